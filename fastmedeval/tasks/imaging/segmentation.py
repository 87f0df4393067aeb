"""`fastmedeval.evaluate_segmentation`."""

import inspect
import itertools
import math
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Column, Floats
from fastmedeval.engine.averages import Averages, Labelled
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import (
    StudyOptions,
    check_integer,
    with_study_options,
)
from fastmedeval.engine.scorers.custom import AnyMetric, name_metrics, named_requests
from fastmedeval.engine.scorers.means import Values
from fastmedeval.engine.task import Model, Task, argument_of
from fastmedeval.errors import InputError
from fastmedeval.inference.design import Design
from fastmedeval.inputs.cases import Missing
from fastmedeval.inputs.classes import MAX_LABELS
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.masks import TAKEN_FOR_VOLUMES
from fastmedeval.inputs.regions import check_labels
from fastmedeval.messages import some
from fastmedeval.report.cases import CaseTable
from fastmedeval.report.report import Report
from fastmedeval.tasks.imaging.mask_metrics import REGISTRY, STANDARD, Columns, of_function
from fastmedeval.tasks.imaging.overlap import DISTANCES, Measured, Measurer, OfMasks, Tolerance
from fastmedeval.tasks.imaging.streaming import MaskTask, MeasuredCases

_MOST_AXES = 7  # as in NIfTI


@dataclass(frozen=True)
class Segmented(Labelled):
    """One model's value of each metric, as `[label, case]`. A view is a metric and a label."""

    values: dict[str, Floats]
    penalties: dict[str, float]  # of the distances
    present: Array  # whether either mask has the label
    places: dict[Any, int]
    rows: Array
    design: Design

    def subset(self, rows: Codes, design: Design) -> Segmented:
        """Every case is measured already."""
        return replace(self, rows=self.rows[rows], design=design)

    def view(self, key: tuple[str, Hashable]) -> Values:
        """A case without a value gets no weight."""
        values = self.values[key[0]][self.places[key[1]], self.rows]
        return Values.where_defined(values, self.design, self.penalties.get(key[0], math.inf))

    def positives(self, label: Any, rows: slice | Array) -> tuple[Bools, Floats | None]:
        """Flag the cases that count for a label."""
        weights, present = self.design.weights, self.present[self.places[label], self.rows[rows]]
        return present, None if weights is None else weights[rows]


def _measure(request: Request) -> str:
    """Name what is measured in each case."""
    if not request.metric.definition:  # a user's function
        return f"function {request.name}"
    name = request.metric.name.removeprefix("median_")
    if name == "hd" and request.arguments[0] < 100:
        return f"hd:{request.arguments[0]}"
    return f"within {request.name}" if name.startswith("nsd") else name


def _is_distance(request: Request) -> bool:
    return _measure(request).partition(":")[0] in DISTANCES


def _wanted(metrics: Any) -> tuple[list[Request], dict[str, OfMasks]]:
    """Look up the names, and wrap the functions."""
    requests, functions = [], {}
    for name, metric in name_metrics(metrics).items():
        if callable(metric):
            requests.append(Request(of_function(name), name))
            takes_spacing = "spacing" in inspect.signature(metric).parameters
            functions[_measure(requests[-1])] = OfMasks(name, metric, takes_spacing)
        else:
            requests += named_requests({name: metric}, REGISTRY)
    return list({request.name: request for request in requests}.values()), functions


def _columns(measured: Sequence[Measured], labels: Iterable[int], names: Iterable[str]) -> Columns:
    """`[label, case]`, with no voxels and no distances where neither mask has the label."""
    places = {label: place for place, label in enumerate(labels)}
    empty = dict.fromkeys(names, math.nan) | dict.fromkeys(["true", "predicted", "both"], 0.0)
    columns = {name: np.full((len(places), len(measured)), value) for name, value in empty.items()}
    for case, measurements in enumerate(measured):
        for label, values in measurements.by_label.items():
            for name in values.keys() & columns.keys():
                columns[name][places[label], case] = values[name]
    return columns


def _segmented(
    columns: Columns, labels: Sequence[Any], wanted: Sequence[Request], design: Design
) -> Segmented:
    with np.errstate(all="ignore"):
        values = {r.name: r.metric.compute(columns, _measure(r)) * 1.0 for r in wanted}
    largest = float(np.fmax.reduce(columns["penalty"], axis=None))
    penalties = {r.name: largest for r in wanted if _is_distance(r)}
    present = columns["true"] + columns["predicted"] > 0
    places = {label: place for place, label in enumerate(labels)}
    return Segmented(values, penalties, present, places, np.arange(design.n_rows), design)


def _requests(wanted: Sequence[Request], labels: Sequence[Any]) -> list[Request]:
    """Ask for each metric's average, and then for its labels."""
    requests, averages = [], Averages()
    for request in wanted:
        parts = [replace(request, label=label, view=(request.name, label)) for label in labels]
        requests += averages.of(parts) + parts
    return requests


def _case_table(
    columns: Mapping[Model, Columns],
    data: Mapping[Model, Segmented],
    case_names: Sequence[Any],
    wanted: Sequence[Request],
) -> CaseTable:
    """Make a row for each model, label and case."""
    repeated = {f"median_{r.metric.name}" for r in wanted}
    shown = [r for r in wanted if not r.metric.is_count and r.metric.name not in repeated]
    kinds = np.array(["both empty", "missed", "spurious", "present"])
    blocks = {
        (model, label): {
            "status": kinds[(measured["true"][i] > 0) + 2 * (measured["predicted"][i] > 0)],
            **{r.name: data[model].values[r.name][i] for r in shown},
        }
        for model, measured in columns.items()
        for label, i in data[model].places.items()
    }
    return CaseTable(case_names, blocks, {r.name: r.metric.better for r in shown})


def _check_length(value: Any, argument: str) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < 1e100):
        raise InputError(argument, f"{argument} must be a length of 0 or more, not {value!r}")
    return float(value)


def _tolerances(
    wanted: Sequence[Request], tolerance: Any, names: Mapping[int, Any]
) -> dict[str, tuple[bool, Tolerance]]:
    if isinstance(tolerance, Mapping):
        values = {name: value for value, name in names.items()}
        tolerance = {
            values.get(key, key): _check_length(length, "tolerance")
            for key, length in tolerance.items()
        }
    elif tolerance is not None:
        tolerance = _check_length(tolerance, "tolerance")
    found = {}
    for request in (request for request in wanted if _measure(request).startswith("within ")):
        length = tolerance if math.isnan(request.arguments[0]) else request.arguments[0]
        if length is None:
            raise ValueError(f"{request.name} needs tolerance=, in the units of the spacing")
        found[_measure(request)] = request.metric.name == "nsd", length
    return found


def _labels_found(measured: Iterable[Measured], argument: str) -> dict[int, Any]:
    true, predicted = set[int](), set[int]()
    for measurements in measured:
        true.update(label for label, counts in measurements.by_label.items() if counts["true"])
        predicted.update(
            label for label, counts in measurements.by_label.items() if counts["predicted"]
        )
    if predicted - true and true and (len(true) == 1 or true.isdisjoint(predicted)):
        raise ValueError(
            f"the truths have the labels {some(sorted(true))}, but {argument} has "
            f"{some(sorted(predicted))}. If these are scaled probabilities, apply a threshold "
            "first; if they are meant, list those to evaluate with labels="
        )
    return {label: label for label in sorted(true | predicted) or [1]}


def _notes(
    columns: Mapping[Model, Columns], measurer: Measurer, unspaced: set[int]
) -> Iterator[str]:
    """`unspaced` are the numbers of axes of the masks without a spacing."""
    penalty = "the image's diagonal" if measurer.penalty is None else f"{measurer.penalty:g}"
    for model, model_columns in columns.items():
        n_missed, n_spurious, n_empty = (
            np.count_nonzero(REGISTRY.metrics[name].compute(model_columns, name))
            for name in ("n_missed", "n_spurious", "n_both_empty")
        )
        whose = "" if model is None else f" of {model}"
        if n_missed or n_spurious:
            yield (
                f"Structures{whose} missed: {n_missed:,}; predicted where there is none: "
                f"{n_spurious:,}. Each counts with an overlap of 0"
                + f" and a distance of {penalty}" * bool(measurer.distances)
                + "."
            )
        if n_empty:
            yield f"Structures{whose} that are rightly absent, and in no mean: {n_empty:,}."
    if unspaced:
        yield "Without a spacing, distances and volumes are in voxels."
    if 3 in unspaced and measurer.channel_axis is None:
        yield TAKEN_FOR_VOLUMES
    for name, (_, tolerance) in measurer.tolerances.items():
        yield f"The tolerance of {name.removeprefix('within ')} is {tolerance}."
    if measurer.labels.ignored is not None:
        yield f"Where the truth is {measurer.labels.ignored}, both masks count as background."


class Segmentation(MaskTask[Measured]):
    """Overlaps and distances by label."""

    result = Measured
    measurer: Measurer

    def __init__(
        self,
        labels: Any,
        predicted_labels: Any,
        ignore_label: int | None,
        channel_axis: int | None,
        tolerance: Any,
        penalty: float | None,
        metrics: Any,
        n_jobs: int | None,
    ) -> None:
        if channel_axis is not None:
            channel_axis = check_integer("channel_axis", channel_axis, -_MOST_AXES, _MOST_AXES - 1)
        self.has_channels = channel_axis is not None
        standard = [name for name in STANDARD if name != "nsd" or tolerance is not None]
        self._wanted, functions = _wanted(standard if metrics is None else metrics)
        structures = check_labels(labels, predicted_labels, ignore_label, self.has_channels)
        distances = tuple(dict.fromkeys(map(_measure, filter(_is_distance, self._wanted))))
        tolerances = _tolerances(self._wanted, tolerance, structures.names or {})
        penalty = None if penalty is None else _check_length(penalty, "penalty")
        self.measurer = Measurer(
            structures, distances, tolerances, functions, penalty, n_jobs, channel_axis
        )
        self.measures = ["voxel", "penalty", *distances, *tolerances, *functions]

    def task(self, cases: MeasuredCases[Measured], design: Design) -> Task[Segmented]:
        """Without `labels`, a model has those that occur in its masks or in the truths."""
        columns, data, requests = {}, {}, {}
        for model, measured in cases.by_model.items():
            argument = argument_of("predictions", model)
            labels = self.measurer.labels.names or _labels_found(measured, argument)
            if len(labels) > MAX_LABELS:
                raise ValueError(
                    f"the masks have {len(labels):,} labels; the limit is {MAX_LABELS:,}"
                )
            columns[model] = _columns(measured, labels, self.measures)
            data[model] = _segmented(columns[model], list(labels.values()), self._wanted, design)
            requests[model] = _requests(self._wanted, list(labels.values()))
        every = itertools.chain(*cases.by_model.values())
        notes = _notes(columns, self.measurer, {c.n_axes for c in every if not c.has_spacing})
        table = _case_table(columns, data, cases.names, self._wanted)
        return Task("segmentation", data, requests, [*cases.notes, *notes], cases=table)


@with_study_options()
@takes_columns("truths", "predictions", checks_rows=True)
def evaluate_segmentation(
    truths: Any,
    predictions: Any,
    *,
    spacing: Any = None,
    labels: Iterable[int] | Mapping[Any, Any] | str | os.PathLike[str] | None = None,
    predicted_labels: Mapping[Any, int | Iterable[int]] | None = None,
    ignore_label: int | None = None,
    channel_axis: int | None = None,
    tolerance: float | Mapping[Any, float] | None = None,
    penalty: float | None = None,
    cases: Column | None = None,
    missing: Missing = "error",
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    executor: Executor | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate label maps in two or three dimensions. The other options are per case.

    Parameters
    ----------
    truths, predictions
        One array, image or path a case: in any iterable, a mapping by case, or a folder.
        `predictions` may also map model names to such. 0 is the background. Where the cases
        have names, masks and options that are keyed or indexed by them are matched by name.
    spacing
        A voxel's length along each axis, once or for each case. A file's is in its header.
    labels
        The values to evaluate; by default, all that occur. Or a mapping of values to names, of
        names to the values that each region unites, or nnU-Net's dataset.json.
    predicted_labels
        By a label's name, its values in the predictions, where those are not the truth's.
    ignore_label
        A value of the truth whose voxels count for nothing.
    channel_axis
        The axis of each mask that has a channel for each label. Channel 0 is the background,
        unless `labels` lists it. Channels may overlap.
    tolerance
        Of the surface Dice, in the spacing's units; or a mapping by label.
    penalty
        The distance where just one mask is empty; by default, the image's diagonal.
    cases
        The names of the cases to evaluate, such as those of one fold; by default, all.
    missing
        "miss" takes a named case that a model lacks as an empty prediction.
    executor
        Measures the cases in place of this process's threads.
    metrics
        Names from the catalogue, or functions of two boolean masks. The default is the task's
        standard set.

    Returns
    -------
    Report
        The metrics by label and averaged over the labels, and `worst_cases`.

    Examples
    --------
    >>> truth, predicted = np.zeros((2, 9, 9), int)
    >>> truth[2:6, 2:6] = predicted[2:6, 3:7] = 1
    >>> report = evaluate_segmentation([truth], [predicted], spacing=(1, 2))
    >>> report["dice"].value, report["hd"].value
    (0.75, 2.0)
    """
    task = Segmentation(
        labels=labels,
        predicted_labels=predicted_labels,
        ignore_label=ignore_label,
        channel_axis=channel_axis,
        tolerance=tolerance,
        penalty=penalty,
        metrics=metrics,
        n_jobs=options.get("n_jobs") if executor is None else 1,
    )
    return task.evaluate(task.pair(truths, predictions, spacing, cases, missing), executor, options)
