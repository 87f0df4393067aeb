"""The third stage: measure a subset's influence values in one pass, and give each interval."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from fastmedeval.engine.averages import LabelAverage
from fastmedeval.engine.metric import AnyScorer, Request
from fastmedeval.engine.options import Settings
from fastmedeval.engine.scoring import Batching, Block, Subset, method_of
from fastmedeval.engine.task import Model
from fastmedeval.inference.contrasts import RESAMPLING, Pair
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import Bounds, Limits, NoLimits
from fastmedeval.inference.paired import Discordance
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import PerUnit, measure
from fastmedeval.results.rows import Comparison, DeLong, Estimate, count_undefined

Key = tuple[Model, object]  # a model, and what `keyed` calls a request


class FromScorer:
    """A statistic that comes straight from a scorer."""

    def __init__(self, scorer: AnyScorer, index: int, statistic: Statistic) -> None:
        self._scorer, self._index, self.statistic = scorer, index, statistic

    def support(self) -> Support | None:
        """Describe the units that it rests on."""
        return self._scorer.support(self._index)

    def successes(self) -> tuple[PerUnit, float] | None:
        """Give what McNemar's test counts."""
        return self._scorer.successes(self._index)

    def fraction(self) -> tuple[int, int] | None:
        """Give the counts that a share is of. They mean nothing under sampling weights."""
        sides = self._scorer.fraction(self._index)
        return sides and (round(sides[0]), round(sides[1]))

    def threshold_value(self) -> float | None:
        """Give the threshold that a rule chose."""
        return self._scorer.threshold_value()

    @cached_property
    def automatic(self) -> Limits:
        """The default limits, which an average over labels needs too."""
        return self.limits("auto")

    def limits(self, method: str) -> Limits:
        """Give the limits by a closed form."""
        return self._scorer.limits(self._index, method, self.statistic)


Source = FromScorer | LabelAverage


class Estimates(NamedTuple):
    """Everything about one subset."""

    subset: Subset
    statistics: dict[Key, Statistic]
    estimates: dict[Key, Estimate]
    comparisons: dict[Key, Comparison]  # with the baseline
    notes: list[str]
    notes_on_limits: set[str]


def _statistics(block: Block, with_intervals: bool) -> Iterator[tuple[Request, FromScorer]]:
    scorer, alone, shared = block.scorer, block.replicates, block.shared_replicates
    for index, (request, value) in enumerate(
        zip(scorer.requests, block.values.tolist(), strict=True)
    ):
        is_wanted = with_intervals and not math.isnan(value)
        statistic = Statistic(
            value,
            scorer.bounds(index),
            scorer.data.design,
            scorer.influence(index) if is_wanted else None,
            None if alone is None else alone[index],
            None if shared is None else shared[index],
            alone is not None
            and scorer.needs_replicates(index)
            and not scorer.outgrows_replicates(index),
        )
        yield request, FromScorer(scorer, index, statistic)


def _ends(limits: Limits, level: float) -> Bounds | None:
    """Give the interval, if it has any width."""
    low, high = limits.interval(level)
    rounding = 1e-13 * abs(limits.value) if math.isfinite(limits.value) else 0
    return (low, high) if high - low > rounding or limits.may_be_a_point else None


def _limits(
    source: Source, request: Request, settings: Settings, notes: set[str]
) -> tuple[Limits, Bounds | None]:
    statistic, method = source.statistic, method_of(request, settings)
    if method is None or math.isnan(statistic.value):
        return NoLimits("none" if method is None else "undefined", statistic.value, math.nan), None
    if method != "auto":
        limits = statistic.bootstrap(method) if method in RESAMPLING else source.limits(method)
        if ends := _ends(limits, settings.confidence_level):
            return limits, ends
    if isinstance(limits := source.automatic, NoLimits):
        return limits, None
    if not (ends := _ends(limits, settings.confidence_level)):
        notes.add(f"Where the data show no variation in {request.name}, it has no interval.")
        return NoLimits("not estimable", statistic.value, math.nan), None
    if method != "auto":
        notes.add(
            f"Where ci={method!r} gave {request.name} an interval of no width, "
            "the automatic method stands in."
        )
    return limits, ends


def _unmeasured(influence: Influence | None, method: str | None) -> tuple[PerUnit, ...]:
    """Pick the influence values that a method will want the moments of."""
    is_wanted = influence and (method == "bca" or influence.known_variance is None)
    return influence.parts if influence and is_wanted and method != "percentile" else ()


def _pair(source: Source, baseline: Source, method: str | None, same_truth: bool) -> Pair:
    discordance = None
    if same_truth and (ours := source.successes()) and (theirs := baseline.successes()):
        discordance = Discordance(PerUnit.combined([ours[0], theirs[0]], [1.0, -1.0]), ours[1])
    return Pair.of(source.statistic, baseline.statistic, method, discordance)


def estimate(
    subset: Subset,
    batchings: Mapping[Model, Batching],
    settings: Settings,
    baseline: Model = None,
    same_truth: bool = True,
) -> Estimates:
    """Give every request its interval, and compare it with the baseline's if there is one."""
    sources: dict[Model, dict[Request, Source]] = {model: {} for model in batchings}
    wanted: list[PerUnit] = []
    for block in subset.blocks:
        sources[block.model].update(_statistics(block, settings.ci is not None))
        wanted += block.scorer.auxiliary() if settings.ci not in (None, *RESAMPLING) else ()
    requests: dict[Key, Request] = {}
    notes: list[str] = []
    for model, batching in batchings.items():
        model_sources = sources[model]
        for request in batching.averages:
            model_sources[request] = average = LabelAverage(
                request, model_sources, subset.data[model].design
            )
            notes += average.notes()
        requests |= {(model, key): r for key, r in batching.keyed.items() if r in model_sources}
        for request, source in model_sources.items():
            if not source.statistic.is_bootstrapped or settings.ci == "bca":
                wanted += _unmeasured(source.statistic.influence, method_of(request, settings))

    reported = {key: sources[key[0]][request] for key, request in requests.items()}
    pairs = {
        key: _pair(reported[key], against, method_of(request, settings), same_truth)
        for key, request in requests.items()
        if baseline not in (None, key[0]) and request.point is None
        if (against := reported.get((baseline, key[1])))
    }
    for pair in pairs.values():
        wanted += _unmeasured(pair.influence, pair.method)
        wanted += [pair.discordance.net] if pair.discordance else ()
    measure(wanted)

    statistics = {key: source.statistic for key, source in reported.items()}
    found = Estimates(subset, statistics, {}, {}, notes, set())
    for key, request in requests.items():
        limits, ends = _limits(reported[key], request, settings, found.notes_on_limits)
        (low, high), statistic = ends or (math.nan, math.nan), statistics[key]
        is_automatic = method_of(request, settings) == "auto"
        direct = source if isinstance(source := reported[key], FromScorer) else None
        has_counts = request.metric.is_share and not (settings.design.is_weighted or request.point)
        found.estimates[key] = Estimate(
            metric=request.name,
            model=key[0],
            group=subset.group,
            label=request.label,
            threshold=request.threshold,
            threshold_chosen=request.metric.chooses_threshold,
            value=statistic.value,
            low=low,
            high=high,
            standard_error=limits.standard_error,
            method=limits.method,
            n_undefined=count_undefined(statistic.replicates),
            replicates=statistic.shared_replicates,
            delong=DeLong.of(limits, settings.confidence_level) if is_automatic else None,
            fraction=direct.fraction() if direct and has_counts else None,
            threshold_value=direct.threshold_value() if direct else None,
            is_share=request.metric.is_share,
            title=request.title,
            better=request.metric.better,
            is_count=request.metric.is_count,
            bounds=statistic.bounds,
            n_units=statistic.design.n_units,
            confidence_level=settings.confidence_level,
            limits=limits,
        )
    for key, pair in pairs.items():
        sides = key, (baseline, key[1])
        first, second = (found.estimates[side].limits for side in sides)
        has_limits = not (isinstance(first, NoLimits) or isinstance(second, NoLimits))
        supports = [
            support if same_truth else replace(support, binomial=False)
            for side in (sides if has_limits or pair.discordance else ())
            if (support := reported[side].support())
        ]
        contrast = pair.compare((first, second), supports)
        if pair.discordance:
            tests = pair.discordance.mcnemar(contrast.difference, supports[0])
            contrast = replace(contrast, mcnemar=tests)
        family = "model", subset.group, key[1]
        found.comparisons[key] = Comparison(found.estimates[key], str(baseline), family, contrast)
    return found
