"""Plan the passes over Dask columns, and hand the cells to the engine."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from fastmedeval.arrays import Codes, Column, Scores
from fastmedeval.distributed.cells import CellPredictions, TieredAreaScorer, count_cells
from fastmedeval.distributed.clusters import by_cluster, with_keys
from fastmedeval.distributed.design import DistributedDesign
from fastmedeval.distributed.groups import MAX_PROFILES, Groupings, joined
from fastmedeval.distributed.survey import ScoreSample, Survey, distinct, survey
from fastmedeval.distributed.tiers import quantiles, rank_in_tiers
from fastmedeval.engine import pipeline
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import Settings, StudyOptions, check_options, check_reference
from fastmedeval.engine.scorers.custom import calls_functions, name_metrics
from fastmedeval.engine.task import Model, check_models
from fastmedeval.errors import NeedsRowsError
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inference.design import Design, check_strata
from fastmedeval.inputs.columns import as_weights
from fastmedeval.inputs.labels import negative_notes
from fastmedeval.inputs.precision import log_loss_margin, precision_of, rounded
from fastmedeval.inputs.rows import PER_ROW_OPTIONS, as_mapping
from fastmedeval.inputs.spelling import canonical
from fastmedeval.kernels.columns.logistic import EPSILON
from fastmedeval.report.report import Report
from fastmedeval.results.rows import PlotData
from fastmedeval.tasks.binary import curve_points
from fastmedeval.tasks.binary.calibration import BinnedScorer, EqualCountScorer, MeanScorer
from fastmedeval.tasks.binary.chosen import ChosenScorer
from fastmedeval.tasks.binary.operating import CurveScorer
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.ranking import AreaScorer
from fastmedeval.tasks.binary.recalibration import RecalibrationScorer
from fastmedeval.tasks.binary.selection import REGISTRY
from fastmedeval.tasks.binary.smooth import SmoothScorer
from fastmedeval.tasks.binary.task import BinaryTask, check_task

MAX_GATHERED_ROWS = 50_000_000
_DRAWN_POINTS = 2000
_COLUMNS = "sample_weight", "cluster"
_OF_EXACT_SCORES = MeanScorer, BinnedScorer, RecalibrationScorer


class _DistributedTask(BinaryTask):
    def plot_data(self, cohort: Mapping[Model, Predictions]) -> Iterable[PlotData]:
        """Draw from the cells, which are too coarse for the calibration figure."""
        cells = {
            model: replace(
                data, design=Design(data.design.n_rows, data.design.n_rows, data.rows.weights)
            )
            for model, data in cohort.items()
        }
        return (line for line in super().plot_data(cells) if line.name != "calibration")


def _on_partitions(request: Request, is_tiered: bool) -> Request:
    """Send a request to the rows or the tiers where cells cannot serve it."""
    if request.metric.scorer in (EqualCountScorer, SmoothScorer):
        raise NeedsRowsError(request.name)
    if is_tiered and request.metric.scorer in (CurveScorer, ChosenScorer):
        name = f"the {request.point.curve} curve" if request.point else request.name
        raise NeedsRowsError(f"{name} with this many distinct scores of positives")
    if is_tiered and request.metric.scorer is AreaScorer:
        return replace(request, metric=replace(request.metric, scorer=TieredAreaScorer))
    is_binned = request.point is not None and request.point.curve == "calibration"
    is_exact = is_binned or request.metric.scorer in _OF_EXACT_SCORES
    return replace(request, view="rows") if is_exact else request


def _cuts(gathered: ScoreSample, threshold: Any, precision: int) -> Scores:
    """Every score at which a metric or a figure can change, and the next float after it."""
    threshold = as_mapping(threshold)
    given = threshold.values() if isinstance(threshold, Mapping) else [threshold]
    numbers = [
        t
        for item in given
        for t in np.ravel(np.asarray(canonical(item), object))
        if isinstance(t, Real)
    ]
    low, high, kind = gathered.extremes.min(), gathered.extremes.max(), gathered.extremes.dtype
    figures = (
        curve_points.RISKS,
        curve_points.equal_bins(0, 1),
        curve_points.equal_bins(float(low), float(high)),
    )
    margins = np.array([EPSILON, log_loss_margin(precision)])
    fixed = rounded(np.concatenate([numbers, margins, 1 - margins, *figures]), precision).astype(
        kind
    )
    ranked = (
        quantiles(gathered.sample, _DRAWN_POINTS)
        if gathered.positives is None
        else gathered.positives
    )
    cuts = np.concatenate([fixed, gathered.extremes, ranked])
    cuts = distinct(cuts, np.nextafter(cuts, kind.type(np.inf)))
    return np.asarray(cuts[(cuts >= low) & (cuts <= high)])


def _by_unit(design: DistributedDesign, strata: Codes | None) -> DistributedDesign:
    """Keep each unit's rows together on the workers, and count the units."""
    partitions = design.partitions
    if strata is not None:
        partitions = partitions.map(lambda p: p.with_columns({"stratum": strata[p.get("profile")]}))
    if not (design.has_clusters or design.n_profiles):
        return design
    # Each group takes several passes, which would read and check the columns again.
    partitions = (by_cluster(partitions) if design.has_clusters else partitions).persist()
    n_strata = 1 if strata is None else int(strata.max()) + 1
    sizes = partitions.sum(lambda part: part.sizes(n_strata)).astype(float)
    if strata is not None:
        check_strata(sizes)
        design = replace(design, stratum_sizes=sizes)
    return replace(design, partitions=partitions, n_units=int(sizes.sum()))


def _task(
    design: DistributedDesign,
    found: Survey,
    precisions: dict[Model, int],
    groupings: Groupings,
    asked: tuple[Any, Any, Any, Any],
    settings: Settings,
) -> tuple[BinaryTask, Settings]:
    """`asked` are the metrics, threshold, curves and positive label."""
    examples = joined(list(filter(None, found.examples)))
    if (n_profiles := len(next(iter(examples.values()), ()))) > MAX_PROFILES:
        raise NeedsRowsError("this many groups or strata")
    attributes = groupings.attributes(examples, design.n_units)
    settings = replace(settings, attributes=attributes)
    settings = replace(settings, reference=check_reference(settings.reference, attributes))
    counted = {
        model: count_cells(design, place, _cuts(found.by_model[place], asked[1], precision))
        for place, (model, precision) in enumerate(precisions.items())
    }
    as_weights((weights := next(iter(counted.values()))[1]).clip(max=1), len(weights))

    def predictions(design: DistributedDesign) -> dict[Model, CellPredictions]:
        return {m: CellPredictions.of_cells(*counted[m], design, precisions[m]) for m in counted}

    # The requests come first, to find what is wrong with them before any row is moved.
    task = _DistributedTask(dict(predictions(design)), settings, *asked)
    is_tiered = {m: seen.positives is None for m, seen in zip(counted, found.by_model, strict=True)}
    task.requests = {
        m: [_on_partitions(r, is_tiered[m]) for r in task.requests[m]] for m in counted
    }
    partitions, areas = design.partitions, {}
    partitions = partitions.map(with_keys) if design.has_clusters else partitions
    for place, (model, requests) in enumerate(task.requests.items()):
        if any(request.metric.scorer is TieredAreaScorer for request in requests):
            if attributes:
                raise NeedsRowsError("by= with this many distinct scores of positives")
            partitions, areas[model] = rank_in_tiers(
                partitions, place, found.by_model[place].sample
            )
    design = replace(design, partitions=partitions, n_profiles=n_profiles)
    design = _by_unit(design, groupings.strata(examples))
    design = replace(design, cohort_cells=tuple(cells for cells, _ in counted.values()))
    data = {m: replace(data, areas=areas.get(m)) for m, data in predictions(design).items()}
    task.data, (model, *others) = data, data
    if design.is_simple and not (others or examples or areas):
        # The cells of a single model's independent rows say all that ranks and draws need.
        alone = Aggregated.of(counted[model][0].counts, settings.n_jobs)
        task.data = {model: replace(data[model], design=alone)}
        return task, replace(settings, design=alone)
    return task, replace(settings, design=design)


def evaluate_distributed(
    y_true: Column,
    y_score: Any,
    metrics: Any,
    threshold: Any,
    curves: Any,
    pos_label: Any,
    options: StudyOptions,
) -> Report:
    """Evaluate Dask columns. What partitions cannot do gathers the rows, if they are few enough."""
    plain = cast(dict[str, Any], options)
    in_memory = plain | dict.fromkeys([*PER_ROW_OPTIONS, "reference"])
    settings = replace(
        check_options(cast(StudyOptions, in_memory), 1), reference=plain.get("reference") or {}
    )
    given = {name: plain[name] for name in _COLUMNS if plain.get(name) is not None}
    groupings, grouped = Groupings.of(plain.get("by"), plain.get("strata"))
    models = check_models(y_score, "y_score", lambda column, argument: (argument, column))
    partitions, found = survey(y_true, dict(models.values()), given | grouped, pos_label, groupings)
    n_rows = sum(partitions.lengths)
    design = DistributedDesign(
        0,
        n_rows,
        partitions=partitions,
        n_partition_rows=n_rows,
        has_clusters="cluster" in given,
        has_weights="sample_weight" in given,
        n_jobs=settings.n_jobs,
    )
    named = None if metrics is None else name_metrics(metrics)
    asked = named, threshold, curves, pos_label
    try:
        if settings.best_by is not None:
            raise NeedsRowsError("best_by=")
        if calls_functions(named, REGISTRY):
            raise NeedsRowsError("a function as a metric")
        precisions = {model: precision_of(column) for model, (_, column) in models.items()}
        task, settings = _task(design, found, precisions, groupings, asked, settings)
        task.notes += negative_notes({"y_true": found.negative_labels})
        return pipeline.run(task, settings)
    except NeedsRowsError as reason:
        if n_rows > MAX_GATHERED_ROWS:
            raise ValueError(
                f"{reason} needs all rows in memory, and there are {n_rows:,}; "
                f"the limit for gathering Dask columns is {MAX_GATHERED_ROWS:,}"
            ) from None
        note = f"The Dask columns were gathered into memory, because {reason} needs the rows."
    gathered, settings = check_task(y_true, y_score, *asked, options)
    gathered.notes.append(note)
    return pipeline.run(gathered, settings)
