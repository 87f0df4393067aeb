"""The keywords of all tasks together, so that editors and type checkers know a collector's."""

from concurrent.futures import Executor
from typing import Any, Literal, TypedDict

from fastmedeval.arrays import Column
from fastmedeval.engine.options import StudyOptions

TaskName = Literal[
    "binary",
    "multiclass",
    "multilabel",
    "regression",
    "survival",
    "pathway",
    "agreement",
    "retrieval",
    "values",
    "segmentation",
    "instances",
    "detection",
    "froc",
]


class TaskOptions(StudyOptions, total=False):
    """The keywords of the tasks' functions that hold for all batches.

    metrics, threshold, curves, pos_label, logits, labels, average, combine, horizon, k
        As in the task's function.
    pathway, unarbitrated, low_risk, better, bounds
        As in `evaluate_pathway` and `evaluate_values`.
    spacing, predicted_labels, ignore_label, channel_axis, tolerance, penalty, missing, instances
        As in `evaluate_segmentation` and `evaluate_instances`.
    min_iou, size_limits, box_format, iou_thresholds, max_detections
        As in `evaluate_instances` and `evaluate_detection`.
    distance, min_score, matching, max_marks
        As in `evaluate_froc`.
    """

    metrics: Any
    threshold: Any
    curves: Any
    pos_label: Any
    logits: bool | None
    labels: Any
    average: Any
    combine: str
    horizon: Any
    k: int | None
    better: str
    bounds: tuple[float, float]
    pathway: str
    unarbitrated: str | None
    low_risk: str
    spacing: Any
    predicted_labels: Any
    ignore_label: int | None
    channel_axis: int | None
    tolerance: Any
    penalty: float | None
    missing: str
    instances: str | None
    min_iou: float | None
    size_limits: Any
    box_format: str | None
    iou_thresholds: Any
    max_detections: int
    distance: float | None
    min_score: float | None
    matching: str
    max_marks: int | None


class BatchColumns(TypedDict, total=False):
    """The keywords of the tasks' functions that come with each batch.

    cluster, by, sample_weight, strata, data
        As in every task, for this batch's rows or cases.
    aggregate, model, known, query, first, second, arbiter, images, cases, ignore, spacing, executor
        As in the task's function.
    """

    cluster: Column | None
    by: Any
    sample_weight: Column | None
    strata: Column | None
    data: Any
    aggregate: Column | None
    model: Column | None
    known: Column | None
    query: Column | None
    first: Column | None
    second: Column | None
    arbiter: Column | None
    images: Column | None
    cases: Column | None
    ignore: Any
    spacing: Any
    executor: Executor | None
