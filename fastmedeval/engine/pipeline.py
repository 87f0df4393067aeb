"""Run any task, and gather its estimates, comparisons and curves into a report."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fastmedeval import __version__
from fastmedeval.engine.best import correct_best
from fastmedeval.engine.fitting import RESAMPLING, Fit, Fitter, Subset
from fastmedeval.engine.gaps import Gaps
from fastmedeval.engine.metric import Request, keyed
from fastmedeval.engine.options import Settings
from fastmedeval.engine.task import Task
from fastmedeval.errors import warn_undefined
from fastmedeval.inference.paired import mcnemar
from fastmedeval.inputs.spelling import lookalikes
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.results.comparisons import Comparisons
from fastmedeval.results.rows import Comparison, Curve, Estimate, Sample, Study

_FEW_UNITS, _FEW_EVENTS, _FEW_CLUSTERS = 30, 10, 15

Row = tuple[Request, Estimate, Comparison | None]


def _check(task: Task, settings: Settings) -> None:
    if settings.baseline is not None and settings.baseline not in task.models:
        names = "there is only one, without a name" if None in task.models else some(task.models)
        raise ValueError(f"baseline={settings.baseline!r} is not among the models: {names}")
    requests = [request for model in task.models for request in task.requests(model)]
    general = (None, "auto", *RESAMPLING)
    if settings.ci not in general and all(settings.ci not in r.metric.methods for r in requests):
        raise ValueError(
            f"ci={settings.ci!r} does not apply to {some(r.name for r in requests)}; "
            "use 'auto', 'percentile' or 'bca'"
        )


def _against_baseline(task: Task, fit: Fit, baseline: Fit, key: object) -> Comparison:
    contrast = fit.compare(baseline, same_truth=task.models_share_truth)
    pairs_rows = task.models_share_truth and task.holds_rows
    if pairs_rows and (own := fit.successes()) and (theirs := baseline.successes()):
        support = fit.support()
        assert support is not None
        tests = mcnemar(
            contrast.difference, own[0], theirs[0], fit.evidence.design, support, own[1]
        )
        contrast = replace(contrast, mcnemar=tests)
    family = "model", fit.estimate.group, key
    return Comparison(fit.estimate, str(baseline.estimate.model), family, contrast)


def _merged(lists: Iterable[Sequence[object]]) -> list[object]:
    """The items of several lists, each new one placed after the item that it follows."""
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


def _results(fitter: Fitter, subsets: Sequence[Subset]) -> list[Row]:
    task, baseline, fit_one = fitter.task, fitter.settings.baseline, fitter.fit(subsets)
    positions = {model: keyed(task.requests(model)) for model in task.models}

    def rows(key: object) -> Iterator[Row]:
        places = {model: own[key] for model, own in positions.items() if key in own}
        first = next(iter(places))
        is_point = task.requests(first)[places[first]].point is not None
        compares = baseline is not None and baseline in places and not is_point
        for subset in subsets[:1] if is_point else subsets:
            against = fit_one(baseline, subset, places[baseline]) if compares else None
            for model, position in places.items():
                if against and model == baseline:
                    yield against.request, against.estimate, None
                else:
                    fit = fit_one(model, subset, position)
                    versus = _against_baseline(task, fit, against, key) if against else None
                    yield fit.request, fit.estimate, versus

    keys = _merged(map(list, positions.values()))
    found = fitter.side_by_side(lambda key: list(rows(key)), keys, fitter.cohort)
    return [row for own in found for row in own]


def _curves(results: Sequence[Row]) -> Iterator[Curve]:
    points = defaultdict(list)
    for request, e, _ in results:
        if request.point is not None and not math.isnan(request.point.x):
            points[request.point.curve, e.model, e.label].append((request.point.x, e))
    for (name, model, label), own in points.items():
        x, y, low, high = np.array([(x, e.value, e.low, e.high) for x, e in own]).T
        yield Curve(name, model, label, x, y, low, high, own[len(own) // 2][1].method)


def _undefined(results: Sequence[Row]) -> tuple[list[str], list[str]]:
    """Notes on undefined estimates, and on undefined replicates of the others."""
    estimates: dict[str, dict[str, None]] = defaultdict(dict)
    replicates: dict[str, dict[str, None]] = defaultdict(dict)
    for request, estimate, _ in results:
        if request.point is None and (math.isnan(estimate.value) or estimate.n_undefined):
            kind = estimates if math.isnan(estimate.value) else replicates
            kind[request.metric.undefined][request.name] = None
    return (
        [f"Undefined (NaN) where {why}: {', '.join(names)}." for why, names in estimates.items()],
        [
            f"Replicates where {why} are left out, and counted in n_undefined: {', '.join(names)}."
            for why, names in replicates.items()
        ],
    )


def describe(task: Task, settings: Settings, resampled: bool) -> Study:
    """What is being run."""
    design = settings.design
    return Study(
        task=task.name,
        models=tuple(task.models),
        baseline=settings.baseline,
        clustered=design.is_clustered,
        weighted=design.is_weighted,
        n_strata=1 if design.stratum_sizes is None else len(design.stratum_sizes),
        ci=settings.ci,
        confidence_level=settings.confidence_level,
        n_resamples=settings.n_resamples if resampled else 0,
        seed=settings.seed,
        version=__version__,
    )


def _groups(settings: Settings) -> Iterator[Subset]:
    for name, attribute in settings.attributes.items():
        for value, rows in attribute.members():
            yield Subset((name, value), rows, settings.design.subset(rows))


def count(task: Task, subset: Subset) -> Sample:
    """A subset's size."""
    n_rows, n_units = subset.design.n_observed, subset.design.n_units
    events = task.count_events(subset.rows)
    small = n_units < _FEW_UNITS or (
        events is not None and min(events, n_rows - events) < _FEW_EVENTS
    )
    return Sample(subset.group, n_rows, n_units, events, small)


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
        if name not in gaps.listed and len(attribute.groups) > 1:
            yield (
                f"The gaps of {name!r}, with its {len(attribute.groups):,} groups, are not listed; "
                "name a reference group, or ask for one gap at a time."
            )


def run(task: Task, settings: Settings) -> Report:
    """Evaluate a task."""
    _check(task, settings)
    with np.errstate(all="ignore"):  # 0 / 0 is how a metric comes to be undefined
        fitter = Fitter(task, settings)
        fitter.check_size(1 + sum(len(own.groups) for own in settings.attributes.values()))
        best = None if settings.best_by is None else correct_best(fitter, settings.best_by)
        subsets = [fitter.cohort, *_groups(settings)]
        results = _results(fitter, subsets)
        outlines = list(task.outlines())

    undefined, partly_undefined = _undefined(results)
    if undefined:
        warn_undefined(" ".join(undefined))
    gaps = Gaps(fitter, subsets)
    notes = [
        *undefined,
        *task.notes,
        *fitter.notes,
        *sorted(fitter.notes_on_limits),
        *partly_undefined,
        *_design_notes(settings, gaps),
    ]
    of_models = [comparison for *_, comparison in results if comparison is not None]
    return Report(
        describe(task, settings, fitter.resamples or best is not None),
        [count(task, subset) for subset in subsets],
        [estimate for request, estimate, _ in results if request.point is None],
        Comparisons(of_models, gaps if settings.attributes else None),
        list(_curves(results)),
        outlines,
        task.matrices(),
        task.cases(),
        best,
        list(dict.fromkeys(notes)),
    )
