"""Average a metric over labels, from the statistics that each label has."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol, get_args

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats
from fastmedeval.engine.metric import Metric, Request, Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.engine.task import Data
from fastmedeval.errors import InputError
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inference.formulas import Numbers
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import Limits, NoLimits, replicate_error
from fastmedeval.inference.pooling import Averaged
from fastmedeval.inference.score_limits import PseudoPatient
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import UnitSums, count_and_size
from fastmedeval.inputs.ordering import flagged_rows
from fastmedeval.messages import some
from fastmedeval.results.rows import Average, AverageName


class Labelled(Data):
    """Data with several labels, such as classes, findings or structures."""

    @abstractmethod
    def positives(self, label: Hashable, rows: slice | Array) -> tuple[Bools, Floats | None]:
        """Flag those of some rows that have a label, and give the rows' weights."""


class _PositivesScorer(Scorer[Labelled, None]):
    """The weight of each label's positives."""

    def _entries(self, row_units: Codes) -> Iterator[Entries]:
        for request in self.requests:
            flags, weights = self.data.positives(request.label, slice(None))
            rows = flagged_rows(flags)
            weights = None if weights is None else weights[rows]
            yield Entries.sort(np.zeros(len(rows), np.int32), 1, row_units[rows], weights)

    def values(self) -> Floats:
        sides = (self.data.positives(request.label, slice(None)) for request in self.requests)
        return np.array([np.count_nonzero(f) if w is None else w[f].sum() for f, w in sides], float)

    def cells(self) -> list[Array]:
        return []  # the labels' own scorers tell these rows apart

    def resampler(self, row_units: Codes) -> Resampler:
        labels = [(entries, entries.weight_column()) for entries in self._entries(row_units)]

        def score(draws: Draws) -> Floats:
            return np.array(
                [next(entries.sums(draws, column))[1][0, 0] for entries, column in labels]
            )

        return score

    def influence(self, index: int) -> Influence | None:
        def add(chunk: Chunk, out: Floats) -> None:
            flags, weights = self.data.positives(self.requests[index].label, chunk.rows)
            chunk.add(np.where(flags, 1.0 if weights is None else weights, 0.0), out)

        return Influence.of(UnitSums(self.data.design, 1, add), [1], variance=math.nan)

    def needs_replicates(self, index: int) -> bool:
        return False


_POSITIVES = Metric("positives", "Positives", _PositivesScorer, None, "")


class Part(Protocol):
    """One label's statistic."""

    statistic: Statistic

    @property
    def automatic(self) -> Limits:
        """The default limits."""

    def support(self) -> Support | None:
        """Describe the units that it rests on."""


Labels = list[tuple[Request, Request]]  # each one's metric, and the weight of its positives


def counted_labels(average: Request, values: Mapping[Request, float]) -> Labels:
    """Leave out the labels without positives or without a value."""
    labels = zip(average.parts, average.positives, strict=True)
    return [
        (part, size) for part, size in labels if values[size] > 0 and not math.isnan(values[part])
    ]


def _shares(average: Request, labels: Labels, values: Mapping[Request, Numbers]) -> Floats:
    sizes = np.array([values[size] for _, size in labels], float)
    weights = np.where(sizes > 0, sizes if average.label is Average.WEIGHTED else 1.0, np.nan)
    return np.asarray(weights / weights.sum(axis=0))


def mean_of_labels(average: Request, labels: Labels, values: Mapping[Request, Numbers]) -> Numbers:
    """Average values or replicates. One that has lost a label is NaN, so that all are alike."""
    if not labels:
        return values[average.parts[0]] * math.nan
    parts = np.array([values[part] for part, _ in labels])
    mean = (_shares(average, labels, values) * parts).sum(axis=0)
    return np.clip(mean, parts.min(axis=0), parts.max(axis=0))  # against rounding


class LabelAverage:
    """A statistic that is an average of others."""

    def __init__(self, request: Request, known: Mapping[Request, Part], design: Design) -> None:
        statistics = {part: known[part].statistic for part in request.needs()}
        values = {part: statistic.value for part, statistic in statistics.items()}
        labels = counted_labels(request, values)
        self._request, self._design, self._parts = request, design, {p: known[p] for p, _ in labels}
        self._shares = _shares(request, labels, values).tolist()
        value = float(mean_of_labels(request, labels, values))

        def mean(replicates: Mapping[Request, Floats | None]) -> Floats | None:
            is_whole = all(drawn is not None for drawn in replicates.values())
            return mean_of_labels(request, labels, replicates) if is_whole else None

        alone = mean({part: s.replicates for part, s in statistics.items()})
        shared = mean({part: s.shared_replicates for part, s in statistics.items()})
        weights = dict(zip(self._parts, self._shares, strict=True))
        if request.label is Average.WEIGHTED:  # the shares vary too
            total = sum(values[size] for _, size in labels)
            weights |= {size: (values[part] - value) / total for part, size in labels}
        influences, influence = [i for part in weights if (i := statistics[part].influence)], None
        if len(influences) == len(weights) and not math.isnan(value):
            influence = Influence.combined(influences, list(weights.values()))
        bootstrapped = any(statistics[part].is_bootstrapped for part in self._parts)
        bounds = statistics[request.parts[0]].bounds
        self.statistic = Statistic(value, bounds, design, influence, alone, shared, bootstrapped)

    def notes(self) -> Iterator[str]:
        """Name the labels that are left out."""
        if labels := [part.label for part in self._request.parts if part not in self._parts]:
            left_out = f"{some(labels)}: no positives or no value"
            yield f"An average of {self._request.name} leaves out {left_out}."

    def successes(self) -> None:
        """An average is not a share of rows, so it has no McNemar's test."""

    def support(self) -> Support | None:
        """Describe the units that the labels rest on together."""
        supports = [
            part_support for part in self._parts.values() if (part_support := part.support())
        ]
        if len(supports) < len(self._parts):
            return None
        return Support.of_mean(supports, self._shares, count_and_size(self._design))

    def limits(self, method: str) -> Limits:
        """Give normal limits, for a closed form that holds for averages too."""
        return self.statistic.normal("clustered " * self._design.is_clustered + "DeLong")

    @cached_property
    def automatic(self) -> Limits:
        """The limits with a pseudo-patient of its own, or else MOVER on the labels' limits."""
        statistic, parts = self.statistic, [part.automatic for part in self._parts.values()]
        if any(isinstance(part, NoLimits) for part in parts) or math.isinf(statistic.value):
            return NoLimits("not estimable", statistic.value, math.nan)
        if statistic.is_bootstrapped and statistic.replicates is not None:
            error = replicate_error(statistic.replicates)
        else:
            error = math.sqrt(statistic.variance)
        supports = [part.support for part in parts if isinstance(part, PseudoPatient)]
        if len(supports) == len(parts):
            apart = math.hypot(*np.multiply(self._shares, [part.standard_error for part in parts]))
            effect = (error / apart) ** 2 if error > apart > 0 else 1.0
            most = count_and_size(self._design)
            return statistic.pseudo_patient(Support.of_mean(supports, self._shares, most, effect))
        name = f"MOVER across labels on: {parts[0].method}"
        return Averaged.of(parts, name, self._shares, error, statistic.bounds)


def check_averages(average: Any) -> list[Average | None]:
    """List the averages. The macro average is always among them, as None."""
    names = [average] if isinstance(average, str) else list(average or ())
    if not set(names) <= set(get_args(AverageName)):
        raise InputError(
            "average", f"average must be among {get_args(AverageName)}, not {average!r}"
        )
    return [None, *(Average[name.upper()] for name in dict.fromkeys(names) if name != "macro")]


class Averages:
    """Writes the requests that average over labels."""

    def __init__(self, kinds: Sequence[Average | None] = (None,)) -> None:
        self.kinds = kinds
        self._positives: dict[Hashable, Request] = {}

    def of(self, parts: Sequence[Request], pooled: Request | None = None) -> list[Request]:
        """Average one metric. `pooled` is that of all labels' rows, or the micro average."""
        first = parts[0]
        if len(parts) < 2 or not first.metric.has_average:
            return []
        chooses = any(part.metric.chooses_threshold for part in parts)
        methods = tuple({"delong"} & set(first.metric.methods))
        average = Request(
            replace(first.metric, chooses_threshold=chooses, methods=methods),
            first.name,
            threshold=first.threshold if len({part.threshold for part in parts}) == 1 else None,
            parts=tuple(parts),
            positives=tuple(
                self._positives.setdefault(part.label, Request(_POSITIVES, "", label=part.label))
                for part in parts
            ),
        )
        requests = ((pooled if kind is Average.MICRO else average, kind) for kind in self.kinds)
        return [replace(request, label=kind) for request, kind in requests if request]
