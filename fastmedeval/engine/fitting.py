"""Score a task's requests on some subsets of the rows, all under the same draws."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Floats, frozen
from fastmedeval.engine.metric import Request, Scorer, build_scorers
from fastmedeval.engine.options import Settings
from fastmedeval.engine.task import Model, Task
from fastmedeval.inference import contrasts
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inference.bootstrap import Plan
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Bounds, Limits, NoLimits
from fastmedeval.inference.support import Support
from fastmedeval.parallel import Item, Result
from fastmedeval.results.rows import DeLong, Estimate, Group, count_undefined

RESAMPLING = ("percentile", "bca")
MAX_STORED_REPLICATES = 2**28
_THREADED_ROWS = 100_000
_MOST_THREADS = 4  # each holds a few arrays as long as the rows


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
    model: Model
    replicates: Floats | None = None  # under the draws that all models share
    solo_replicates: Floats | None = None  # under those that the model would get by itself

    def evidence(self, index: int, siblings: Floats | None) -> Evidence:
        scorer, design = self.scorer, self.scorer.design(index)
        replicates = None if siblings is None else siblings[index]
        deviations = functools.partial(scorer.deviations, index, design)
        return Evidence(
            float(self.values[index]),
            scorer.bounds(index),
            design,
            replicates,
            deviations,
            siblings,
            functools.partial(scorer.variance, index),
        )


@dataclass(frozen=True, eq=False)
class Fit:
    """One request's estimate, with the evidence that a comparison needs."""

    estimate: Estimate
    request: Request
    evidence: Evidence
    method: str | None
    resampled: bool
    successes: Callable[[], tuple[Array, float] | None]
    support: Callable[[], Support | None]

    def compare(self, other: "Fit", *, same_truth: bool = True) -> contrasts.Contrast:
        """This fit against another of the same study."""
        limits = self.estimate.limits, other.estimate.limits
        if bare := contrasts.point_values(*limits):
            return bare
        assert self.method is not None
        resampled = self.resampled or other.resampled

        def supports() -> list[Support | None]:
            both = self.support(), other.support()
            return [
                own if same_truth or own is None else replace(own, binomial=False) for own in both
            ]

        return contrasts.compare(
            self.evidence, other.evidence, limits, self.method, resampled, supports
        )


def _method(request: Request, settings: Settings) -> str | None:
    """A closed form applies to some metrics only; the others stay automatic."""
    ci = settings.ci
    if ci is None or ci in request.metric.methods or (ci in RESAMPLING and request.point is None):
        return ci
    return "auto"


class Fitter:
    """Prepares the cohort once, then fits it or any subsets of it."""

    def __init__(self, task: Task, settings: Settings) -> None:
        self.task, self.settings = task, settings
        self.cohort = Subset(None, None, settings.design)
        self.notes: list[str] = []
        self.notes_on_limits: set[str] = set()  # threads add them in any order
        self._of_cohort = {model: self._prepare(model, self.cohort) for model in task.models}
        self._resampled = {
            model: found
            for model, own in self._of_cohort.items()
            if (found := self._to_resample([own]))
        }
        self._plans: dict[tuple[Model, ...], Plan] = {}

    @property
    def resamples(self) -> bool:
        """Whether any interval rests on the bootstrap."""
        return bool(self._resampled)

    def side_by_side(
        self, job: Callable[[Item], Result], items: Sequence[Item], subset: Subset
    ) -> list[Result]:
        """Jobs that each pass over a subset's rows, on threads if the rows are many."""
        if subset.design.n_rows * self.task.row_cost < _THREADED_ROWS:
            return list(map(job, items))
        n_threads = min(parallel.thread_count(self.settings.n_jobs), _MOST_THREADS)
        return parallel.run(job, items, n_threads)

    def _prepare(self, model: Model, subset: Subset) -> list[tuple[_Scoring, int]]:
        """Each request's scoring, and its place in it. Only the cohort has curves."""
        data = self.task.prepare(model, subset.rows, subset.design)
        requests = [r for r in self.task.requests(model) if subset.rows is None or r.point is None]
        places = {}
        scorers = build_scorers(data, requests)
        values = self.side_by_side(lambda own: own[0].values(), scorers, subset)
        for (scorer, positions), own_values in zip(scorers, values, strict=True):
            scoring = _Scoring(scorer, subset, own_values, model)
            self.notes += scorer.notes()
            places.update({position: (scoring, i) for i, position in enumerate(positions)})
        return [places[position] for position in range(len(requests))]

    def _needs_replicates(self, scorer: Scorer, index: int) -> bool:
        method = _method(scorer.requests[index], self.settings)
        if method != "auto" or not scorer.needs_replicates(index):
            return method in RESAMPLING
        # Groups may be small, and their draws are planned from the cohort's scorers.
        return bool(self.settings.attributes) or not scorer.outgrows_replicates(index)

    def _to_resample(self, prepared: list[list[tuple[_Scoring, int]]]) -> list[_Scoring]:
        places = (place for own in prepared for place in own)
        return list(dict.fromkeys(s for s, i in places if self._needs_replicates(s.scorer, i)))

    def _plan(self, models: tuple[Model, ...]) -> Plan:
        """The draws of some models, which the order of models, labels or groups does not change."""
        if models not in self._plans:
            own = (scoring for model in models for scoring in self._resampled[model])
            self._plans[models] = self._new_plan(
                sorted(own, key=lambda s: (str(s.model), str(s.scorer.requests[0].label)))
            )
        return self._plans[models]

    def _new_plan(self, scorings: list[_Scoring]) -> Plan:
        design = self.settings.design
        if design.cluster is not None:
            return Plan(design, None)
        keys = [scoring.scorer.cells() for scoring in scorings]
        distinct = {key.ctypes.data: key for own in keys for key in own or ()}
        if isinstance(design, Aggregated):
            return design.plan(list(distinct.values()))
        if any(own is None for own in keys):
            return Plan(design, None)
        # Rows that a model or a label leaves out are not like those that it counts.
        designs = (s.scorer.design(i) for s in scorings for i in range(len(s.values)))
        masked = {id(own): own for own in designs if own.weights is not design.weights}.values()
        counted = [
            (own.weigh(np.ones(own.n_rows)) > 0).astype(np.int32)
            for own in masked
            if own.n_rows == design.n_rows
        ]
        groups = (self.settings.attributes[name].codes for name in sorted(self.settings.attributes))
        return Plan(design, [*distinct.values(), *counted, *groups])

    def check_size(self, n_subsets: int) -> None:
        """Refuse a study whose replicates would not fit in memory."""
        n_statistics = n_subsets * sum(
            len(s.values) for own in self._resampled.values() for s in own
        )
        if n_statistics * self.settings.n_resamples > MAX_STORED_REPLICATES:
            raise ValueError(
                f"{self.settings.n_resamples:,} replicates of {n_statistics:,} statistics exceed "
                f"the limit of {MAX_STORED_REPLICATES:,} values; ask for fewer of either"
            )

    def _resample(self, scorings: list[_Scoring]) -> None:
        """Cells depend on every model, so an automatic interval takes the model's own draws."""
        models, settings = tuple(self._resampled), self.settings
        if models[1:] and settings.ci not in RESAMPLING and settings.design.draws_cells:
            by_model = defaultdict(list)
            for scoring in scorings:
                by_model[scoring.model].append(scoring)
            for model, own in by_model.items():
                for scoring, block in zip(own, self._replicate(own, (model,)), strict=True):
                    scoring.solo_replicates = block
            scorings = [own for own in scorings if own.scorer.requests[0].point is None]
        for scoring, block in zip(scorings, self._replicate(scorings, models), strict=True):
            scoring.replicates = block

    def _replicate(self, scorings: list[_Scoring], models: tuple[Model, ...]) -> list[Floats]:
        if not scorings:
            return []
        plan, settings, resamplers = self._plan(models), self.settings, []
        for scoring in scorings:
            units, rows = plan.units_of(scoring.scorer.data.design), scoring.subset.rows
            resamplers.append(
                scoring.scorer.resampler(units if rows is None else frozen(units[rows]))
            )
        replicates = plan.replicate(
            resamplers, settings.n_resamples, settings.seed, settings.n_jobs, settings.progress
        )
        return list(map(frozen, replicates))

    def fit(self, subsets: Sequence[Subset]) -> Callable[[Model, Subset, int], Fit]:
        """Resample, and return a function that fits a model's request on a subset.

        A fit holds its influence values, one per unit, so it should not be kept.
        """
        prepared = {
            (model, subset): own if subset is self.cohort else self._prepare(model, subset)
            for model, own in self._of_cohort.items()
            for subset in subsets
        }
        guides = [s for own in self._resampled.values() for s in own if s.scorer.guides_subsets]
        if scorings := list(dict.fromkeys(guides + self._to_resample(list(prepared.values())))):
            self._resample(scorings)
        return lambda model, subset, position: self._fit(model, *prepared[model, subset][position])

    def _ends(self, limits: Limits) -> Bounds | None:
        """The interval, if it has any width."""
        low, high = limits.interval(self.settings.confidence_level)
        rounding = 1e-13 * abs(limits.value) if math.isfinite(limits.value) else 0
        return (low, high) if high - low > rounding or limits.may_be_a_point else None

    def _limits(
        self, scorer: Scorer, index: int, method: str | None, evidence: Evidence
    ) -> tuple[Limits, Bounds | None]:
        if method is None or math.isnan(evidence.value):
            reason = "none" if method is None else "undefined"
            return NoLimits(reason, evidence.value, math.nan), None
        request = scorer.requests[index]
        if method != "auto":
            resampled = method in RESAMPLING
            limits = (
                evidence.bootstrap(method) if resampled else scorer.limits(index, method, evidence)
            )
            if ends := self._ends(limits):
                return limits, ends
        limits = scorer.limits(index, "auto", evidence)
        if isinstance(limits, NoLimits):
            return limits, None
        if not (ends := self._ends(limits)):
            self.notes_on_limits.add(
                f"Where the data show no variation in {request.name}, it has no interval."
            )
            return NoLimits("not estimable", evidence.value, math.nan), None
        if method != "auto":
            self.notes_on_limits.add(
                f"Where ci={method!r} gave {request.name} an interval of no width, "
                "the automatic method stands in."
            )
        return limits, ends

    def _fit(self, model: Model, scoring: _Scoring, index: int) -> Fit:
        scorer, evidence = scoring.scorer, scoring.evidence(index, scoring.replicates)
        request, design, replicates = scorer.requests[index], evidence.design, evidence.replicates
        method = _method(request, self.settings)
        solo = scoring.solo_replicates
        alone = evidence if solo is None else scoring.evidence(index, solo)
        limits, ends = self._limits(scorer, index, method, alone)
        low, high = ends or (math.nan, math.nan)
        estimate = Estimate(
            metric=request.name,
            model=model,
            group=scoring.subset.group,
            label=request.label,
            threshold=request.threshold,
            threshold_chosen=request.metric.chooses_threshold,
            value=evidence.value,
            low=low,
            high=high,
            standard_error=limits.standard_error,
            method=limits.method,
            n_undefined=count_undefined(alone.replicates),
            replicates=replicates,
            delong=DeLong.of(limits, self.settings.confidence_level) if method == "auto" else None,
            title=request.title,
            better=request.metric.better,
            is_count=request.metric.is_count,
            bounds=evidence.bounds,
            n_units=design.n_units,
            confidence_level=self.settings.confidence_level,
            limits=limits,
        )
        resampled = self._needs_replicates(scorer, index)
        return Fit(
            estimate,
            request,
            evidence,
            method,
            resampled,
            functools.partial(scorer.successes, index),
            functools.partial(scorer.support, index),
        )
