"""`fastmedeval.evaluate_detection`."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Column
from fastmedeval.engine import pipeline
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import (
    StudyOptions,
    check_integer,
    check_options,
    with_study_options,
)
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.engine.task import Model, Task
from fastmedeval.errors import InputError
from fastmedeval.inference.limits import Bounds
from fastmedeval.inputs.columns import MAX_ROWS
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.headings import BoxFormat, check_box_format
from fastmedeval.inputs.objects import check_same_axes, in_order
from fastmedeval.inputs.ordering import flagged_rows, inverse, take
from fastmedeval.inputs.roster import Roster, gathered_with
from fastmedeval.kernels.imaging.boxes import MAX_THRESHOLDS
from fastmedeval.messages import some
from fastmedeval.report.cases import CaseTable
from fastmedeval.report.report import Report
from fastmedeval.results.rows import MAX_DRAWN_MODELS, PlotData
from fastmedeval.tasks.imaging.box_metrics import COCO, REGISTRY, SIZES, BoxChoice, Detected
from fastmedeval.tasks.imaging.box_tables import list_classes, list_images, read_tables
from fastmedeval.tasks.imaging.matching import ALL_SIZES, BoxMatcher, Placed

_COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10).tolist()
_COCO_SIZES = 32.0**2, 96.0**2
_THREADED_BOXES = 20_000


class DetectionTask(Task[Detected]):
    """The engine's rows are the images."""

    def plot_data(self, cohort: Mapping[Model, Detected]) -> Iterator[PlotData]:
        """Draw each model's precision against its recall."""
        for model, data in self.data.items() if len(cohort) <= MAX_DRAWN_MODELS else ():
            if line := data.mean_curve():
                yield PlotData("box_pr", model, None, *line)


def _case_table(matchers: dict[Model, BoxMatcher], images: list[Any]) -> CaseTable:
    """Count each image's boxes at the lowest IoU threshold, with detections of any score."""
    blocks: dict[tuple[Model, Any], dict[str, Array]] = {}
    for model, matcher in matchers.items():
        matches, count = matcher.matches[ALL_SIZES], partial(np.bincount, minlength=len(images))
        objects, found = count(matcher.objects.images[matches.counted]), matches.found
        blocks[model, None] = {
            "objects": objects,
            "missed": objects - count(take(matcher.images, flagged_rows(found))),
            "false": count(take(matcher.images, flagged_rows(matches.called & ~found))),
        }
    return CaseTable(images, blocks, {"missed": "lower", "false": "lower"})


def _check_thresholds(values: float | Iterable[float]) -> list[float]:
    thresholds = np.ravel(np.asarray(values, float)).tolist()
    if not (thresholds and all(0 < value <= 1 for value in thresholds)):
        raise InputError(
            "iou_thresholds", f"iou_thresholds must be above 0 and at most 1, not {values!r}"
        )
    return list(thresholds)


def _spans(size_limits: Bounds | None, n_axes: int, needed: bool) -> dict[str | None, Bounds]:
    if size_limits is None and n_axes == 3 and needed:
        raise ValueError("COCO's sizes are areas; for volumes, pass size_limits=(small, large)")
    limits = _COCO_SIZES if size_limits is None else np.ravel(size_limits).astype(float).tolist()
    if not (len(limits) == 2 and 0 < limits[0] < limits[1]):
        raise InputError(
            "size_limits", f"size_limits must be two ascending sizes, not {size_limits!r}"
        )
    ends = 0.0, *limits, math.inf
    return {None: ALL_SIZES} | {size: (ends[i], ends[i + 1]) for i, size in enumerate(SIZES)}


def _requests(
    wanted: list[Request],
    usual: list[float],
    spans: dict[str | None, Bounds],
    most: int,
    labels: dict[int, Any],
) -> tuple[list[Request], list[float]]:
    """The mean, then each class if the metric is of all sizes; and the thresholds needed."""
    levels = []
    for request in wanted:
        single = request.metric.compute.threshold or (*request.arguments, math.nan)[0]
        levels.append(usual if math.isnan(single) else [single])
    thresholds = sorted({level for of_request in levels for level in of_request})
    if len(thresholds) > MAX_THRESHOLDS:
        raise ValueError(
            f"there are {len(thresholds):,} IoU thresholds; the limit is {MAX_THRESHOLDS}"
        )
    requests = []
    for request, request_levels in zip(wanted, levels, strict=True):
        kind, _, size, cap = request.metric.compute
        selection = kind, tuple(map(thresholds.index, request_levels)), spans[size], min(cap, most)
        by_class = labels if size is None and cap >= 100 else {}
        rows = {None: None} | by_class if len(by_class) != 1 else by_class
        requests += [
            Request(request.metric, request.name, BoxChoice(*selection, code), label=name)  # type: ignore[arg-type]
            for code, name in rows.items()
        ]
    return requests, thresholds


def _notes(matchers: dict[Model, BoxMatcher], most: int, unmatched: list[Any]) -> Iterator[str]:
    for model, matcher in matchers.items():
        if n_over := np.count_nonzero(matcher.ranks >= most):
            yield (
                f"Detections{'' if model is None else f' of {model}'} beyond the best {most:,} of "
                f"their image and class, which do not count: {n_over:,}."
            )
    if unmatched:
        yield f"Detected classes without objects have no AP, and are in no mean: {some(unmatched)}."


@with_study_options()
@takes_columns("images", checks_rows=True)
def evaluate_detection(
    truth: Any,
    detections: Any,
    *,
    images: Column | None = None,
    box_format: BoxFormat | None = None,
    iou_thresholds: float | Iterable[float] | None = None,
    max_detections: int = 100,
    size_limits: tuple[float, float] | None = None,
    metrics: str | Iterable[str] | Mapping[str, str] | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate boxes in two or three dimensions by COCO's rules. The other options are per image.

    Parameters
    ----------
    truth, detections
        COCO files, or tables of `image_id`, `label`, `box` (the lowest corner, then the
        highest) and, for detections, `score`. The truth may have `crowd` and `area`.
        A row without a box lists an image that has none. Or, as in torchmetrics, a list
        with each image's "boxes", "labels" and "scores". `detections` may also map model
        names to such.
    images
        Every image's id, with or without boxes. By default, those of the COCO file, or else
        those in the tables. Options that are keyed or indexed by these ids are matched by id.
    box_format
        What a table's `box` or `bbox` holds: "xyxy" is two corners, "xywh" the lowest corner
        and the size, and "cxcywh" the centre and the size.
    iou_thresholds
        What `map` and `mar` average over; by default 0.5 to 0.95 in steps of 0.05.
    max_detections
        The best so many of each image and class count.
    size_limits
        The sizes that part small, medium and large; by default 32² and 96².
    metrics
        Names from the catalogue. The default is the task's standard set.

    Returns
    -------
    Report
        The metrics over all classes and by class, and `worst_cases` for the images.

    Examples
    --------
    >>> truth = {"image_id": [1], "label": ["mass"], "box": [[0, 0, 10, 10]]}
    >>> found = {"image_id": [1], "label": ["mass"], "box": [[0, 0, 10, 6]], "score": [0.9]}
    >>> report = evaluate_detection(truth, found, images=[1, 2])
    >>> report["map_50"].value, report["map_75"].value
    (1.0, 0.0)
    """
    box_format = check_box_format(box_format)
    images, options = gathered_with(images, options)
    true, detected_by = read_tables(truth, detections, images, box_format)
    tables = {model: boxes.table for model, boxes in detected_by.items()}
    every = [true.table, *tables.values()]
    known = list_images(images, true, every[1:], options)
    options = Roster("images", [list(known)], images).options(options)
    settings = check_options(options, len(known))
    most = check_integer("max_detections", max_detections, 1, MAX_ROWS)
    names, classes = list_classes(true, every[1:])
    ranks = inverse(np.array([known[name] for name in in_order(known)], np.int32))

    def place(index: int) -> Placed:
        id_codes = every[index].id_codes(known, "images")
        return Placed.of(
            every[index], id_codes, classes[index], len(names), ranks, scored=index > 0
        )

    n_jobs = settings.n_jobs if every[-1].n_rows > _THREADED_BOXES else 1
    objects, *found = parallel.run(place, range(len(every)), n_jobs)
    for table, boxes_found in zip(tables.values(), found, strict=True):
        check_same_axes(
            objects.shapes.boxes, boxes_found.shapes.boxes, (true.table.argument, table.argument)
        )
    sizes = true.table.numbers("area") if "area" in true.table else objects.shapes.volumes
    crowd = (
        true.table.numbers("crowd") != 0 if "crowd" in true.table else np.zeros_like(sizes, bool)
    )
    n_axes = objects.shapes.boxes.shape[1] // 2
    if metrics is None:
        all_sizes = size_limits is not None or (true.images is not None and n_axes == 2)
        metrics = COCO if all_sizes else ["map", "map_50", "map_75", "mar"]
    wanted = named_requests(metrics, REGISTRY)
    spans = _spans(size_limits, n_axes, any(r.metric.compute.size for r in wanted))
    usual = _COCO_THRESHOLDS if iou_thresholds is None else _check_thresholds(iou_thresholds)
    present = np.bincount(classes[0][~crowd], minlength=len(names)) > 0
    labels = {code: names[code] for code in np.flatnonzero(present).tolist()}
    requests, thresholds = _requests(wanted, usual, spans, most, labels)
    needed = list(dict.fromkeys([ALL_SIZES, *(spans[r.metric.compute.size] for r in wanted)]))
    matchers = {
        model: BoxMatcher(objects, sizes, crowd, boxes, thresholds, needed, most, n_jobs)
        for model, boxes in zip(tables, found, strict=True)
    }
    places = np.arange(len(known), dtype=np.int32)
    data = {
        model: Detected(matcher, places, settings.design) for model, matcher in matchers.items()
    }
    task = DetectionTask("detection", data, dict.fromkeys(data, requests))
    task.cases, task.row_cost = _case_table(matchers, list(known)), every[1].n_rows / len(known)
    detected = np.any([np.diff(boxes.class_starts) for boxes in found], axis=0)
    for boxes in (true, *detected_by.values()):
        task.notes += () if boxes.is_coco else boxes.table.notes()
    for table in tables.values():
        if table.n_rows and true.table.n_rows and set(table.ids()).isdisjoint(true.table.ids()):
            task.notes.append(f"No image is in both {table.argument} and {true.table.argument}.")
    task.notes += _notes(matchers, most, [names[i] for i in np.flatnonzero(detected & ~present)])
    if iou_thresholds is not None:
        task.notes.append(f"Means over IoU thresholds are of {some(usual, 64)}.")
    return pipeline.run(task, settings)
