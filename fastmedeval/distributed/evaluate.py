"""Plan the passes over Dask columns, and hand the cells to the engine."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from fastmedeval.arrays import Column, Scores, frozen
from fastmedeval.distributed import scorers
from fastmedeval.distributed.bands import Pair, quantiles, rank_in_bands
from fastmedeval.distributed.cells import Cells, Cohort
from fastmedeval.distributed.clusters import by_cluster, with_keys
from fastmedeval.distributed.partitions import Partitions
from fastmedeval.distributed.survey import Spread, distinct, survey
from fastmedeval.engine import pipeline
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import Settings, StudyOptions, check_options
from fastmedeval.engine.scorers.custom import name_metrics
from fastmedeval.engine.task import Model, check_models
from fastmedeval.errors import NeedsRowsError
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inputs.columns import as_weights
from fastmedeval.inputs.labels import negative_notes
from fastmedeval.inputs.precision import log_loss_margin, precision_of, rounded
from fastmedeval.inputs.rows import as_mapping
from fastmedeval.inputs.spelling import canonical
from fastmedeval.report.report import Report
from fastmedeval.results.rows import Outline
from fastmedeval.tasks.binary import bands
from fastmedeval.tasks.binary.chosen import ChosenScorer
from fastmedeval.tasks.binary.operating import CurveScorer
from fastmedeval.tasks.binary.predictions import EPSILON, Predictions
from fastmedeval.tasks.binary.ranking import AreaScorer
from fastmedeval.tasks.binary.tally import Rows
from fastmedeval.tasks.binary.task import BinaryTask, check_task

MAX_GATHERED_ROWS = 50_000_000
_DRAWN_POINTS = 2000
_SPREAD, _NOT_SPREAD = ("sample_weight", "cluster"), ("by", "strata", "best_by")


class _SpreadTask(BinaryTask):
    """Each model has cells of its own, so McNemar's test cannot pair their rows."""

    holds_rows = False

    def use_partitions(self, banded: Iterable[Model]) -> None:
        for model, requests in self._requests.items():
            kinds = scorers.BANDED if model in banded else scorers.CALIBRATION
            for place, request in enumerate(requests):
                if kind := kinds.get(request.metric.scorer):
                    requests[place] = replace(request, metric=replace(request.metric, scorer=kind))

    def outlines(self) -> Iterable[Outline]:
        return (own for own in super().outlines() if own.name != "calibration")


def _cuts(spread: Spread, threshold: Any, precision: int) -> Scores:
    """Every score at which a metric or a figure can change, and the next float after it."""
    threshold = as_mapping(threshold)
    given = threshold.values() if isinstance(threshold, Mapping) else [threshold]
    numbers = [
        t
        for own in given
        for t in np.ravel(np.asarray(canonical(own), object))
        if isinstance(t, Real)
    ]
    low, high, kind = spread.extremes.min(), spread.extremes.max(), spread.extremes.dtype
    figures = bands.RISKS, bands.equal_bins(0, 1), bands.equal_bins(float(low), float(high))
    margins = np.array([EPSILON, log_loss_margin(precision)])
    fixed = rounded(np.concatenate([numbers, margins, 1 - margins, *figures]), precision).astype(
        kind
    )
    ranked = (
        quantiles(spread.sample, _DRAWN_POINTS) if spread.positives is None else spread.positives
    )
    cuts = np.concatenate([fixed, spread.extremes, ranked])
    cuts = distinct(cuts, np.nextafter(cuts, kind.type(np.inf)))
    return np.asarray(cuts[(cuts >= low) & (cuts <= high)])


def _require_cells_to_serve(requests: Sequence[Request], is_banded: bool) -> None:
    for request in requests:
        if request.point is not None and request.point.curve == "calibration":
            raise NeedsRowsError("the calibration curve")
        if is_banded and request.metric.scorer in (CurveScorer, ChosenScorer):
            name = f"the {request.point.curve} curve" if request.point else request.name
            raise NeedsRowsError(f"{name} with this many distinct scores of positives")


def _predictions(
    cohort: Cohort, areas: Mapping[int, Pair], precisions: Sequence[int], n_jobs: int | None
) -> Iterator[Predictions]:
    for cells in cohort.cells:
        spread = cohort.design(cells.model)
        # The cells of a single model's independent rows say all there is to know about them.
        self_contained = len(cohort.cells) == 1 and not (cohort.clustered or cohort.weighted)
        design = Aggregated.of(cells.counts) if self_contained else spread
        rows = Rows(
            frozen(cells.bins % 2 > 0), frozen(cells.cuts[cells.bins // 2 - 1]), cells.weights
        )
        yield scorers.CellPredictions(
            rows,
            None,
            design,
            n_jobs,
            precisions[cells.model],
            spread=spread,
            areas=areas.get(cells.model),
        )


def _task(
    partitions: Partitions,
    spreads: dict[Model, Spread],
    precisions: Sequence[int],
    asked: tuple[Any, Any, Any, Any],
    settings: Settings,
    given: Iterable[str],
) -> tuple[BinaryTask, Settings]:
    """`asked` are the metrics, threshold, curves and positive label; `given`, further columns."""
    cells = [
        Cells.count(partitions, place, _cuts(spread, asked[1], precisions[place]))
        for place, spread in enumerate(spreads.values())
    ]
    as_weights(cells[0].weights.clip(max=1), len(cells[0].weights))
    areas: dict[int, Pair] = {}

    def build(partitions: Partitions, n_units: Sequence[int]) -> tuple[_SpreadTask, Settings]:
        cohort = Cohort(partitions, n_units, cells, "cluster" in given, "sample_weight" in given)
        models = dict(
            zip(spreads, _predictions(cohort, areas, precisions, settings.n_jobs), strict=True)
        )
        own = replace(settings, design=next(iter(models.values())).design)
        return _SpreadTask(models, own, *asked), own

    # A draft finds what is wrong with the request before any row is moved.
    draft, n_units = build(partitions, partitions.lengths)[0], partitions.lengths
    banded = [model for model, spread in spreads.items() if spread.positives is None]
    for model in spreads:
        _require_cells_to_serve(draft.requests(model), model in banded)
    if "cluster" in given:
        partitions = partitions.map(with_keys)
    for place, (model, spread) in enumerate(spreads.items()):
        if model in banded and any(r.metric.scorer is AreaScorer for r in draft.requests(model)):
            partitions, areas[place] = rank_in_bands(partitions, place, spread.sample)
            n_units = partitions.lengths
    if "cluster" in given:
        partitions = by_cluster(partitions)
    for own in cells:
        partitions = partitions.map(own.locator())
    if "cluster" in given:
        partitions = partitions.persist()
        n_units = partitions.map(lambda part: part.design.n_units).compute()
    task, settings = build(partitions, n_units)
    task.use_partitions(banded)
    return task, settings


def evaluate_spread(
    y_true: Column,
    y_score: Any,
    metrics: Any,
    threshold: Any,
    curves: Any,
    pos_label: Any,
    options: StudyOptions,
) -> Report:
    """`evaluate`. What cannot be done by partition gathers the rows, if they are few enough."""
    plain = cast(dict[str, Any], options)
    settings = check_options(cast(StudyOptions, plain | dict.fromkeys(_SPREAD + _NOT_SPREAD)), 1)
    given = {name: plain[name] for name in _SPREAD if plain.get(name) is not None}
    models = check_models(y_score, "y_score", lambda column, argument: (argument, column))
    partitions, found = survey(y_true, dict(models.values()), given, pos_label)
    named = None if metrics is None else name_metrics(metrics)
    asked = named, threshold, curves, pos_label
    try:
        for name in (name for name in _NOT_SPREAD if plain.get(name) is not None):
            raise NeedsRowsError(f"{name}=")
        if any(map(callable, (named or {}).values())):
            raise NeedsRowsError("a function as a metric")
        by_model = dict(zip(models, found.spreads, strict=True))
        precisions = [precision_of(column) for _, column in models.values()]
        task, settings = _task(partitions, by_model, precisions, asked, settings, given)
        task.notes += negative_notes({"y_true": found.negative_labels})
        return pipeline.run(task, settings)
    except NeedsRowsError as reason:
        if (n_rows := sum(partitions.lengths)) > MAX_GATHERED_ROWS:
            raise ValueError(
                f"{reason} needs all rows in memory, and there are {n_rows:,}; "
                f"the limit for gathering Dask columns is {MAX_GATHERED_ROWS:,}"
            ) from None
        note = f"The Dask columns were gathered into memory, because {reason} needs the rows."
    gathered, settings = check_task(y_true, y_score, *asked, options)
    gathered.notes.append(note)
    return pipeline.run(gathered, settings)
