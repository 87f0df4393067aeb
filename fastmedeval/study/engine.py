"""Run any task: estimate, resample once for all that need it, and compare."""

import functools
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fastmedeval import __version__
from fastmedeval.arrays import Array, Floats, frozen
from fastmedeval.errors import UndefinedMetricWarning
from fastmedeval.inference import contrasts
from fastmedeval.inference.bootstrap import Plan
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits, NoLimits
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.report.results import Comparison, Estimate, Group, Sample, Study
from fastmedeval.study.metric import Request, Scorer
from fastmedeval.study.options import Settings
from fastmedeval.study.task import Model, Task

_RESAMPLING = ("percentile", "bca")


@dataclass(frozen=True, eq=False)
class Subset:
    """The cohort, or some of its rows."""

    group: Group | None
    rows: Array | None
    design: Design


@dataclass(eq=False)
class _Scoring:
    """One scorer at work on one model and one subset."""

    scorer: Scorer
    subset: Subset
    values: Floats
    replicates: Floats | None = None


@dataclass(frozen=True, eq=False)
class _Fit:
    """One request of a scoring, with its limits."""

    request: Request
    evidence: Evidence
    limits: Limits
    method: str | None
    resampled: bool


class _Run:
    def __init__(self, task: Task, settings: Settings) -> None:
        self.task, self.settings = task, settings
        self.subsets = [Subset(None, None, settings.design)]
        self.notes = list(task.notes)
        self.undefined: dict[str, list[str]] = defaultdict(list)
        # Per model and subset, each request's scoring and its place in it.
        self.places = {
            (model, subset): self._prepare(model, subset)
            for model in task.models
            for subset in self.subsets
        }

    def _prepare(self, model: Model, subset: Subset) -> list[tuple[_Scoring, int]]:
        data = self.task.prepare(model, subset.rows, subset.design)
        requests = self.task.requests(model)
        by_scorer: dict[type[Scorer], list[int]] = defaultdict(list)
        for position, request in enumerate(requests):
            by_scorer[request.metric.scorer].append(position)
        places = {}
        for kind, positions in by_scorer.items():
            scorer = kind(data, [requests[position] for position in positions])
            scoring = _Scoring(scorer, subset, scorer.values())
            places.update({position: (scoring, i) for i, position in enumerate(positions)})
        return [places[position] for position in range(len(requests))]

    def _method(self, request: Request) -> str | None:
        """A closed form applies to some metrics only; the others stay automatic."""
        ci = self.settings.ci
        return ci if ci is None or ci in (*_RESAMPLING, *request.metric.methods) else "auto"

    def _needs_replicates(self, scorer: Scorer, index: int) -> bool:
        method = self._method(scorer.requests[index])
        return method in _RESAMPLING or (method == "auto" and scorer.needs_replicates(index))

    def resample(self) -> bool:
        """Give replicates to every scoring that needs them, and say whether any did."""
        wanted = list(
            dict.fromkeys(
                scoring
                for places in self.places.values()
                for scoring, index in places
                if self._needs_replicates(scoring.scorer, index)
            )
        )
        if not wanted:
            return False
        settings = self.settings
        plan = Plan(settings.design, self._cell_keys(wanted))
        resamplers = [
            scoring.scorer.resampler(
                plan.row_units
                if scoring.subset.rows is None
                else plan.row_units[scoring.subset.rows]
            )
            for scoring in wanted
        ]
        replicates = plan.replicate(
            resamplers, settings.n_resamples, settings.seed, settings.n_jobs, settings.progress
        )
        for scoring, block in zip(wanted, replicates, strict=True):
            scoring.replicates = frozen(block)
        return True

    def _cell_keys(self, scorings: Sequence[_Scoring]) -> list[Array] | None:
        if self.settings.design.cluster is not None:
            return None
        keys = {}
        for scoring in scorings:
            if scoring.subset.rows is None:
                key = scoring.scorer.cells()
                if key is None:
                    return None
                keys[id(key)] = key
        return list(keys.values())

    def _fit(self, scoring: _Scoring, index: int) -> _Fit:
        scorer, design = scoring.scorer, scoring.subset.design
        request, value = scorer.requests[index], float(scoring.values[index])
        evidence = Evidence(
            value,
            scorer.bounds(index),
            design,
            None if scoring.replicates is None else scoring.replicates[index],
            functools.partial(scorer.deviations, index, design),
        )
        method = self._method(request)
        limits: Limits
        if math.isnan(value) or method is None:
            limits = NoLimits("none" if method is None else "undefined", value, math.nan)
            method = None
        elif method in _RESAMPLING:
            limits = evidence.bootstrap(method)
        else:
            limits = scorer.limits(index, method, evidence)
        if method not in (None, "auto") and not self._has_width(limits):
            automatic = scorer.limits(index, "auto", evidence)
            if self._has_width(automatic):
                limits = automatic
                self.notes.append(
                    f"Where ci={method!r} gave {request.name} an interval of no width, "
                    "the automatic method stands in."
                )
        return _Fit(request, evidence, limits, method, self._needs_replicates(scorer, index))

    def _has_width(self, limits: Limits) -> bool:
        low, high = limits.interval(self.settings.confidence_level)
        return high - low > 1e-13 * abs(limits.value)

    def _estimate(self, fit: _Fit, model: Model, group: Group | None) -> Estimate:
        request, limits, replicates = fit.request, fit.limits, fit.evidence.replicates
        n_undefined = 0 if replicates is None else int(np.count_nonzero(np.isnan(replicates)))
        if math.isnan(limits.value):
            self.undefined[request.metric.undefined].append(request.name)
        elif n_undefined:
            self.notes.append(
                f"Some replicates of {request.name} are undefined, as when "
                f"{request.metric.undefined}; n_undefined counts them."
            )
        return Estimate(
            request.name,
            model,
            group,
            request.label,
            request.threshold,
            limits.value,
            *limits.interval(self.settings.confidence_level),
            limits.standard_error,
            limits.method,
            n_undefined,
            replicates,
            request.metric.better,
            limits,
        )

    def results(self) -> Iterator[Estimate | Comparison]:
        """Work through one request at a time, so that its influence values can be dropped."""
        baseline = self.settings.baseline
        for position in range(len(self.task.requests(self.task.models[0]))):
            for subset in self.subsets:
                against = (
                    None
                    if baseline is None
                    else self._fit(*self.places[baseline, subset][position])
                )
                for model in self.task.models:
                    is_baseline = against is not None and model == baseline
                    fit = (
                        against
                        if against and is_baseline
                        else self._fit(*self.places[model, subset][position])
                    )
                    estimate = self._estimate(fit, model, subset.group)
                    yield estimate
                    if against is not None and not is_baseline:
                        yield Comparison(estimate, "model", str(baseline), _compare(fit, against))


def _compare(first: _Fit, second: _Fit) -> contrasts.Contrast:
    if first.method is None or second.method is None:
        method = (second if first.method else first).limits.method
        return contrasts.without_limits(first.limits.value, second.limits.value, method)
    limits = first.limits, second.limits
    return contrasts.compare(first.evidence, second.evidence, limits, first.method, first.resampled)


def _check(task: Task, settings: Settings) -> None:
    if settings.baseline is not None and settings.baseline not in task.models:
        names = "there is only one, without a name" if None in task.models else some(task.models)
        raise ValueError(f"baseline={settings.baseline!r} is not among the models: {names}")
    requests = task.requests(task.models[0])
    general = (None, "auto", *_RESAMPLING)
    if settings.ci not in general and all(settings.ci not in r.metric.methods for r in requests):
        raise ValueError(
            f"ci={settings.ci!r} does not apply to {some(r.name for r in requests)}; "
            "use 'auto', 'percentile' or 'bca'"
        )


def run(task: Task, settings: Settings) -> Report:
    """Evaluate a task."""
    _check(task, settings)
    design = settings.design
    with np.errstate(all="ignore"):  # 0 / 0 is how a metric comes to be undefined
        state = _Run(task, settings)
        resampled = state.resample()
        results = list(state.results())

    undefined = [
        f"Undefined (NaN) where {why}: {', '.join(dict.fromkeys(names))}."
        for why, names in state.undefined.items()
    ]
    if undefined:
        warnings.warn(" ".join(undefined), UndefinedMetricWarning, stacklevel=3)
    if design.stratum_sizes is not None and (alone := np.count_nonzero(design.stratum_sizes == 1)):
        state.notes.append(f"Strata with a single unit, which adds no variance: {alone}.")
    study = Study(
        task=task.name,
        models=tuple(task.models),
        baseline=settings.baseline,
        clustered=design.cluster is not None,
        weighted=design.weights is not None,
        n_strata=1 if design.stratum_sizes is None else len(design.stratum_sizes),
        ci=settings.ci,
        confidence_level=settings.confidence_level,
        n_resamples=settings.n_resamples if resampled else 0,
        seed=settings.seed,
        version=__version__,
    )
    return Report(
        study,
        [
            Sample(s.group, s.design.n_rows, s.design.n_units, task.count_events(s.rows))
            for s in state.subsets
        ],
        [result for result in results if isinstance(result, Estimate)],
        [result for result in results if isinstance(result, Comparison)],
        list(dict.fromkeys(undefined + state.notes)),
    )
