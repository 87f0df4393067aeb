"""Run any task, and gather its estimates, comparisons and curves into a report."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmedeval import __version__, parallel
from fastmedeval.engine.best import correct_best
from fastmedeval.engine.estimating import Estimates, Key, estimate
from fastmedeval.engine.gaps import KeptRows, estimate_groups, subsets_of
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import Settings
from fastmedeval.engine.rivals import Rivals
from fastmedeval.engine.scoring import Scoring, Subset
from fastmedeval.engine.task import Task
from fastmedeval.errors import InputError, warn_undefined
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inference.contrasts import RESAMPLING
from fastmedeval.inference.design import Design, by_unit
from fastmedeval.inputs.ordering import take
from fastmedeval.inputs.spelling import lookalikes
from fastmedeval.messages import some
from fastmedeval.report.ranking import MAX_RANKED
from fastmedeval.report.report import Report
from fastmedeval.results.comparisons import MAX_LISTED_GROUPS, Comparisons, Gaps
from fastmedeval.results.rows import Comparison, Curve, Estimate, Group, Sample, Study

_FEW_UNITS, _FEW_EVENTS, _FEW_CLUSTERS = 30, 10, 15
MAX_ROWS_TO_RANK = 50_000  # a larger cohort's report keeps none

Row = tuple[Request, Estimate]


def _check(task: Task[Any], settings: Settings) -> None:
    if settings.baseline is not None and settings.baseline not in task.data:
        names = "there is only one, without a name" if None in task.data else some(task.data)
        raise InputError(
            "baseline", f"baseline={settings.baseline!r} is not among the models: {names}"
        )
    requests = [request for asked in task.requests.values() for request in asked]
    general = (None, "auto", *RESAMPLING)
    if settings.ci not in general and all(settings.ci not in r.metric.methods for r in requests):
        raise InputError(
            "ci",
            f"ci={settings.ci!r} does not apply to {some(r.name for r in requests)}; "
            "use 'auto', 'percentile' or 'bca'",
        )


def _merged(lists: Iterable[Sequence[object]]) -> list[object]:
    """Join several lists, with each new item placed after the one that it follows."""
    merged: list[object] = []
    known: set[object] = set()
    for items in lists:
        for before, item in itertools.pairwise([None, *items]):
            if item not in known:
                last = not merged or merged[-1] == before
                merged.insert(
                    len(merged) if last else 0 if before is None else merged.index(before) + 1, item
                )
                known.add(item)
    return merged


def _curves(results: Sequence[Row]) -> Iterator[Curve]:
    points = defaultdict(list)
    for request, e in results:
        if request.point is not None and not math.isnan(request.point.x):
            points[request.point.curve, e.model, e.label].append((request.point.x, e))
    for (name, model, label), on_curve in points.items():
        x, y, low, high = np.array([(x, e.value, e.low, e.high) for x, e in on_curve]).T
        yield Curve(name, model, label, x, y, low, high, on_curve[len(on_curve) // 2][1].method)


def _undefined(results: Sequence[Row]) -> tuple[list[str], list[str]]:
    """Write notes on undefined estimates, and on undefined replicates of the others."""
    estimates: dict[str, dict[str, None]] = defaultdict(dict)
    replicates: dict[str, dict[str, None]] = defaultdict(dict)
    for request, result in results:
        if request.point is None and (math.isnan(result.value) or result.n_undefined):
            kind = estimates if math.isnan(result.value) else replicates
            kind[request.metric.undefined][request.name] = None
    return (
        [f"Undefined (NaN) where {why}: {', '.join(names)}." for why, names in estimates.items()],
        [
            f"Replicates where {why} are left out, and counted in n_undefined: {', '.join(names)}."
            for why, names in replicates.items()
        ],
    )


def describe(task: Task[Any], settings: Settings, resampled: bool) -> Study:
    """Say what is being run."""
    design = settings.design
    return Study(
        task=task.name,
        models=tuple(task.data),
        baseline=settings.baseline,
        clustered=design.is_clustered,
        weighted=design.is_weighted,
        n_strata=1 if design.stratum_sizes is None else len(design.stratum_sizes),
        ci=settings.ci,
        confidence_level=settings.confidence_level,
        n_resamples=settings.n_resamples if resampled else 0,
        seed=settings.seed,
        version=__version__,
        readers=tuple(task.readers) or None,
        horizons=tuple(task.horizons) or None,
    )


def count(subset: Subset) -> Sample:
    """Give a subset's size."""
    n_rows, n_units = subset.design.n_observed, subset.design.n_units
    events = (data := next(iter(subset.data.values()))).count_events()
    small = n_units < _FEW_UNITS or (
        events is not None and min(events, n_rows - events) < _FEW_EVENTS
    )
    event_units = data.count_event_units() if subset.design.is_clustered else None
    return Sample(subset.group, n_rows, n_units, events, small, event_units)


def _design_notes(settings: Settings, gaps: Gaps) -> Iterator[str]:
    design = settings.design
    if design.is_clustered and design.n_units < _FEW_CLUSTERS and settings.ci is not None:
        yield (
            f"There are only {design.n_units} clusters. The intervals rest on that few independent "
            "units, so read them with caution."
        )
    sizes = design.stratum_sizes
    if sizes is not None and (alone := np.count_nonzero(sizes == 1)):
        yield f"Strata with a single unit, which adds no variance: {alone}."
    for name, attribute in settings.attributes.items():
        for alike in lookalikes(attribute.groups):
            yield f"The groups {some(alike)} of {name!r} look alike, but are evaluated apart."
        if not gaps.is_listed(name) and len(attribute.groups) > 1:
            yield (
                f"The gaps of {name!r}, with its {len(attribute.groups):,} groups, are not listed; "
                "name a reference group, or ask for one gap at a time."
            )


def _keeps_rows(settings: Settings) -> bool:
    attributes = settings.attributes.values()
    return any(
        attribute.has_all_gaps and len(attribute.groups) > MAX_LISTED_GROUPS
        for attribute in attributes
    )


def _keeps_rivals(task: Task[Any], settings: Settings) -> bool:
    """A ranking needs the rows, unless it follows from the one difference between two models."""
    design, n_models = settings.design, len(task.data)
    is_settled = n_models == 2 and settings.baseline is not None and task.cases is None
    is_small = type(design) is Design and design.n_rows <= MAX_ROWS_TO_RANK
    return is_small and 1 < n_models <= MAX_RANKED and not is_settled


def score(task: Task[Any], settings: Settings) -> Scoring:
    """Put the rows in order of their units, and score the cohort."""
    design, data = settings.design, task.data
    # The caller's rows may change, so a report that keeps them needs a copy.
    has_callers_rows = task.cases is None or design.is_weighted  # measurements are our own
    is_kept = _keeps_rows(settings) or (_keeps_rivals(task, settings) and has_callers_rows)
    if design.has_scattered_units or (is_kept and not isinstance(design, Aggregated)):
        cluster = design.cluster
        order = np.arange(design.n_rows, dtype=np.int32) if cluster is None else by_unit(cluster)
        attributes = {
            name: replace(attribute, codes=take(attribute.codes, order, settings.n_jobs))
            for name, attribute in settings.attributes.items()
        }
        settings = replace(settings, design=design.reordered(order), attributes=attributes)
        data = {model: rows.subset(order, settings.design) for model, rows in data.items()}
    return Scoring(data, task.requests, settings, task.row_cost)


def _estimate_all(scoring: Scoring, gaps: Gaps, same_truth: bool) -> Iterator[Estimates]:
    """Estimate the cohort and then each group, holding few subsets' rows at a time."""
    settings = scoring.settings
    groups = (subsets_of(scoring, name) for name in settings.attributes)
    subsets = scoring.resampled(itertools.chain([scoring.cohort], *groups))
    yield estimate(next(subsets), scoring.batchings, settings, settings.baseline, same_truth)
    for name in settings.attributes:
        yield from estimate_groups(scoring, name, subsets, gaps, same_truth)


class _Found(NamedTuple):
    """What is kept of a subset once its rows are let go."""

    sample: Sample
    estimates: dict[Key, Estimate]
    comparisons: dict[Key, Comparison]
    notes: list[str]
    notes_on_limits: set[str]

    @classmethod
    def of(cls, found: Estimates) -> _Found:
        return cls(count(found.subset), *found[2:])


def run(task: Task[Any], settings: Settings) -> Report:
    """Evaluate a task."""
    _check(task, settings)
    names = {name: list(attribute.groups) for name, attribute in settings.attributes.items()}
    groups = [None, *((name, group) for name, members in names.items() for group in members)]
    gaps = Gaps(names, settings.reference, settings.ci)
    with np.errstate(all="ignore"):  # 0 / 0 is how a metric comes to be undefined
        scoring = score(task, settings)
        scoring.check_size(len(groups))
        best = None if settings.best_by is None else correct_best(scoring, settings.best_by)
        # These are lazy, so that the figures can fill the time in which estimates use one thread.
        stages: list[Iterable[Any]] = [
            map(_Found.of, _estimate_all(scoring, gaps, task.models_share_truth)),
            task.plot_data(scoring.cohort.data),
            task.matrices(scoring.cohort.data),
        ]
        subsets, plot_data, matrices = parallel.run(
            list, stages, scoring.n_threads(settings.design)
        )
    if _keeps_rows(settings):
        gaps.from_rows = KeptRows(scoring)

    found: dict[Group | None, _Found] = {subset.sample.group: subset for subset in subsets}
    requests: dict[Key, Request] = {
        (model, key): request
        for model, batching in scoring.batchings.items()
        for key, request in batching.keyed.items()
    }
    keys = _merged(list(batching.keyed) for batching in dict.fromkeys(scoring.batchings.values()))
    places = [
        (group, (model, key))
        for key, group, model in itertools.product(keys, groups, task.data)
        if (model, key) in found[group].estimates
    ]
    results = [(requests[key], found[group].estimates[key]) for group, key in places]
    undefined, partly_undefined = _undefined(results)
    if undefined:
        warn_undefined(" ".join(undefined))
    notes = [*undefined, *task.notes, *(note for subset in subsets for note in subset.notes)]
    notes += [
        *sorted({note for subset in subsets for note in subset.notes_on_limits}),
        *partly_undefined,
    ]
    of_models = (found[group].comparisons.get(key) for group, key in places)
    comparisons = Comparisons(list(filter(None, of_models)), gaps)
    if _keeps_rivals(task, settings):
        comparisons.rivals = Rivals(
            scoring.cohort.data, task.requests, scoring.settings, task.models_share_truth
        )
    report = Report(
        describe(task, settings, scoring.has_drawn or best is not None),
        [found[group].sample for group in groups],
        [result for request, result in results if request.point is None],
        comparisons,
        list(_curves(results)),
        plot_data,
        matrices,
        task.cases,
        best,
        list(dict.fromkeys([*notes, *_design_notes(settings, gaps)])),
        list(next(iter(scoring.cohort.data.values())).count_labels()),
    )
    for name, columns, section in task.supplements(
        scoring.cohort.data, report.estimates, settings.baseline
    ):
        report.further_tables[name] = columns
        report.supplements += (section,)
    return report
