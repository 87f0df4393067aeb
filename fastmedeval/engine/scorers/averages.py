"""Score a metric for each label, and average it, with the scorers that serve one label."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, get_args

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import Request, Scorer, build_scorers
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Bounds, Limits, NoLimits, replicate_error
from fastmedeval.inference.pooling import Averaged
from fastmedeval.inference.score_limits import PseudoPatient
from fastmedeval.inference.support import Support
from fastmedeval.inference.variance import Deviations
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.lazy import cached_property
from fastmedeval.messages import some
from fastmedeval.results.rows import Average, AverageName


class Labelled(Protocol):
    """What a task's data must offer."""

    design: Design

    def positives(self, label: Any) -> tuple[Array, Floats | None]:
        """The rows that have a label, and their weights."""


class LabelsScorer(Scorer):
    """A request's `parts` are one label's own request, or those of all labels to average.

    Labels without positives or without a value are left out of an average. A replicate that
    loses one of the others is undefined, so that every replicate averages the same labels.
    """

    data: Labelled

    @classmethod
    def batch(cls, request: Request) -> object:
        """By the kinds of scorer inside, so that only those that need it are resampled."""
        return request.metric.compute

    @cached_property
    def _parts(self) -> list[Request]:
        return list(
            {id(part): part for request in self.requests for part in request.parts}.values()
        )

    @cached_property
    def _members(self) -> list[list[int]]:
        """Each request's places in `_parts`."""
        places = {id(part): place for place, part in enumerate(self._parts)}
        return [[places[id(part)] for part in request.parts] for request in self.requests]

    @cached_property
    def _children(self) -> list[tuple[Scorer, list[int]]]:
        return build_scorers(self.data, self._parts)

    @cached_property
    def _owners(self) -> dict[int, tuple[Scorer, int]]:
        return {
            place: (child, i) for child, places in self._children for i, place in enumerate(places)
        }

    def _owner(self, index: int) -> tuple[Scorer, int]:
        return self._owners[self._members[index][0]]

    def _is_average(self, index: int) -> bool:
        return len(self._members[index]) > 1

    @property
    def guides_subsets(self) -> bool:
        """If any label's scorer does."""
        return any(child.guides_subsets for child, _ in self._children)

    @cached_property
    def _positives(self) -> dict[Any, tuple[Array, Floats | None]]:
        averaged = (
            part for request in self.requests if request.parts[1:] for part in request.parts
        )
        return {
            label: self.data.positives(label) for label in dict.fromkeys(p.label for p in averaged)
        }

    @cached_property
    def _sizes(self) -> dict[Any, float]:
        return {
            label: len(r) if w is None else w.sum() for label, (r, w) in self._positives.items()
        }

    def _gather(self, results: Iterable[Floats]) -> Floats:
        order = np.argsort([place for _, places in self._children for place in places])
        return np.concatenate(list(results))[order]

    @cached_property
    def _part_values(self) -> Floats:
        return self._gather(child.values() for child, _ in self._children)

    def _included(self, index: int) -> list[int]:
        return [
            place
            for place in self._members[index]
            if self._sizes[self._parts[place].label] > 0
            and not math.isnan(self._part_values[place])
        ]

    def _shares(self, index: int, sizes: dict[Any, Any]) -> Floats:
        """Each included label's share of an average; NaN where one of them is absent."""
        own = np.array([sizes[self._parts[place].label] for place in self._included(index)], float)
        counted = own if self.requests[index].label is Average.WEIGHTED else 1.0
        weights = np.where(own > 0, counted, math.nan)
        return np.asarray(weights / weights.sum(axis=0))

    def _combine(self, parts: Floats, sizes: dict[Any, Any]) -> Floats:
        results = np.full((len(self.requests), *parts.shape[1:]), math.nan)
        for index, members in enumerate(self._members):
            if not self._is_average(index):
                results[index] = parts[members[0]]
            elif included := self._included(index):
                mean = (self._shares(index, sizes) * parts[included]).sum(axis=0)
                results[index] = np.clip(mean, *self.bounds(index))
        return results

    def values(self) -> Floats:
        """Each label's, and their averages."""
        return self._combine(self._part_values, self._sizes)

    def notes(self) -> Iterable[str]:
        """Name the labels that an average leaves out."""
        for index, request in enumerate(self.requests):
            if self._is_average(index) and len(self._included(index)) < len(request.parts):
                labels = (
                    self._parts[p].label
                    for p in self._members[index]
                    if p not in self._included(index)
                )
                left_out = f"{some(labels)}: no positives or no value"
                yield f"An average of {request.name} leaves out {left_out}."

    def cells(self) -> list[Array] | None:
        """Those of every label, in an order that the order of the columns does not change."""
        keys = []
        for child, _ in sorted(self._children, key=lambda own: str(own[0].requests[0].label)):
            if (own := child.cells()) is None:
                return None
            keys += [row for key in own for row in key.reshape(-1, self.data.design.n_rows)]
        return keys

    def resampler(self, row_units: Codes) -> Resampler:
        """All labels under the same counts."""
        resamplers = []
        for child, _ in self._children:
            copies = child.data.design.n_rows // len(row_units)  # a micro average stacks the labels
            resamplers.append(
                child.resampler(np.tile(row_units, copies) if copies > 1 else row_units)
            )
        positives = {
            label: Entries.sort(np.zeros(len(rows), np.int32), 1, row_units[rows], weights)
            for label, (rows, weights) in self._positives.items()
        }
        columns = {label: entries.weight_column() for label, entries in positives.items()}

        def score(draws: Draws) -> Floats:
            sizes = {
                k: next(own.sums(draws, columns[k]))[1].reshape(LANES)
                for k, own in positives.items()
            }
            return self._combine(self._gather(own(draws) for own in resamplers), sizes)

        return score

    def design(self, index: int) -> Design:
        """A label's own may have weights that mask rows."""
        return self.data.design if self._is_average(index) else self._owner(index)[0].data.design

    def deviations(self, index: int, design: Design) -> Deviations | None:
        """The labels' own, averaged, plus the effect of their shares changing."""
        if not self._is_average(index):
            child, place = self._owner(index)
            return child.deviations(place, design)
        included, shares = self._included(index), self._shares(index, self._sizes)
        parts: list[Floats] = []
        for place, share in zip(included, shares, strict=True):
            child, i = self._owners[place]
            if (own := child.deviations(i, child.design(i))) is None:
                return None
            parts = parts or [np.zeros(len(part)) for part in own.parts]
            for total, part in zip(parts, own.parts, strict=True):
                total += share * part
        if self.requests[index].label is Average.WEIGHTED:
            values, influence = self._part_values[included], np.zeros(design.n_rows)
            for place, share, excess in zip(
                included, shares, values - shares @ values, strict=True
            ):
                label = self._parts[place].label
                rows, weights = self._positives[label]
                influence[rows] += (
                    excess * share / self._sizes[label] * (1 if weights is None else weights)
                )
            parts[0] += Deviations.of(influence, design).parts[0]
        return Deviations(tuple(parts), design)

    def support(self, index: int) -> Support | None:
        """A label's own, or that of the labels together."""
        if not self._is_average(index):
            child, place = self._owner(index)
            return child.support(place)
        owners = map(self._owners.__getitem__, self._included(index))
        supports = [child.support(place) for child, place in owners]
        if len(parts := list(filter(None, supports))) < len(supports):
            return None
        return Support.of_mean(parts, self._shares(index, self._sizes).tolist(), self.data.design)

    def successes(self, index: int) -> tuple[Array, float] | None:
        """A single label's."""
        child, place = self._owner(index)
        return None if self._is_average(index) else child.successes(place)

    def needs_replicates(self, index: int) -> bool:
        """If any of its labels does."""
        owners = map(self._owners.__getitem__, self._members[index])
        return any(child.needs_replicates(place) for child, place in owners)

    def outgrows_replicates(self, index: int) -> bool:
        """If every label does, because they are resampled together."""
        return self._all_outgrow

    @cached_property
    def _all_outgrow(self) -> bool:
        owners = self._owners.values()
        return all(own.outgrows_replicates(i) for own, i in owners if own.needs_replicates(i))

    def bounds(self, index: int) -> Bounds:
        """As for one label."""
        child, place = self._owner(index)
        return child.bounds(place)

    @cached_property
    def _automatic(self) -> dict[int, Limits]:
        return {}

    def _part_limits(self, place: int, asking: Evidence) -> Limits:
        """A label's automatic limits, which its own row and the averages share."""
        if place not in self._automatic:
            child, i = self._owners[place]
            replicates = None
            if asking.sibling_replicates is not None and [place] in self._members:
                replicates = asking.sibling_replicates[self._members.index([place])]
            deviations = partial(child.deviations, i, child.design(i))
            value = float(self._part_values[place])
            evidence = Evidence(value, child.bounds(i), child.design(i), replicates, deviations)
            self._automatic[place] = child.limits(i, "auto", evidence)
        return self._automatic[place]

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """An average has a pseudo-patient of its own, or else MOVER on the labels' limits."""
        if not self._is_average(index):
            child, i = self._owner(index)
            if method == "auto":
                return self._part_limits(self._members[index][0], evidence)
            return child.limits(i, method, evidence)
        if method == "delong":
            return evidence.normal(
                "DeLong" if evidence.design.cluster is None else "clustered DeLong"
            )
        parts = [self._part_limits(place, evidence) for place in self._included(index)]
        if any(isinstance(part, NoLimits) for part in parts) or math.isinf(evidence.value):
            return NoLimits("not estimable", evidence.value, math.nan)
        if self.needs_replicates(index) and evidence.replicates is not None:
            error = replicate_error(evidence.replicates)
        else:
            error = math.sqrt(evidence.variance)
        shares = self._shares(index, self._sizes).tolist()
        supports = [part.support for part in parts if isinstance(part, PseudoPatient)]
        if len(supports) == len(parts):
            apart = math.hypot(*np.multiply(shares, [part.standard_error for part in parts]))
            effect = (error / apart) ** 2 if error > apart > 0 else 1.0
            support = Support.of_mean(supports, shares, self.data.design, effect)
            return evidence.pseudo_patient(support, resampled=self.needs_replicates(index))
        name = f"MOVER across labels on: {parts[0].method}"
        return Averaged.of(parts, name, shares, error, evidence.bounds)


def check_averages(average: Any) -> list[Average | None]:
    """The averages besides the macro one, which is always given, with None for that one."""
    names = [average] if isinstance(average, str) else list(average or ())
    if not set(names) <= set(get_args(AverageName)):
        raise ValueError(f"average must be among {get_args(AverageName)}, not {average!r}")
    return [None, *(Average[name.upper()] for name in dict.fromkeys(names) if name != "macro")]


def across_labels(
    parts: Sequence[Request], averages: Sequence[Average | None], pooled: Request | None
) -> list[Request]:
    """The report's rows for one metric: its averages, then each label.

    `pooled` is the metric of all labels' rows together, which is the micro average.
    """
    kinds = frozenset(part.metric.scorer for part in parts)

    def wrap(members: Sequence[Request], label: Any) -> Request:
        first, chooses = members[0], any(own.metric.chooses_threshold for own in members)
        metric = replace(
            first.metric, scorer=LabelsScorer, compute=kinds, chooses_threshold=chooses
        )
        if members[1:]:
            metric = replace(metric, methods=tuple({"delong"} & set(metric.methods)))
        threshold = first.threshold if len({m.threshold for m in members}) == 1 else None
        return Request(metric, first.name, (), threshold, label, parts=tuple(members))

    rows = []
    if len(parts) > 1 and not parts[0].metric.is_count and parts[0].metric.name != "threshold":
        for average in averages:
            if average is not Average.MICRO:
                rows.append(wrap(parts, average))
            elif pooled is not None:
                rows.append(wrap([pooled], average))
    return rows + [wrap([part], part.label) for part in parts]
