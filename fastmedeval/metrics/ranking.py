"""Scikit-learn's ranking metrics."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Column, Floats
from fastmedeval.errors import UndefinedMetricWarning
from fastmedeval.inputs.categories import Categories, as_categories
from fastmedeval.inputs.columns import as_column, as_scores, as_weights
from fastmedeval.inputs.labels import (
    as_labels,
    binary_classes,
    default_positive,
    flag_class,
    is_one,
    standard_labels,
)
from fastmedeval.kernels.sweep import DROP_EQUAL_STEPS, DROP_FLAT, KEEP_ALL
from fastmedeval.tasks.binary import curves
from fastmedeval.tasks.binary.tally import Rows, join, tally_rows

_AVERAGES = ("macro", "micro", "samples", "weighted", None)
_NO_POSITIVES = "No positive class found in y_true, recall is set to one for all thresholds."


def _check_option(argument: str, value: object, options: tuple[object, ...]) -> None:
    if value not in options:
        raise ValueError(f"{argument} must be one of {options}, not {value!r}")


def _discrete(classes: Categories) -> Categories:
    names = classes.names()
    if any(isinstance(name, float) and not name.is_integer() for name in names):
        raise ValueError("y_true is continuous, but it must hold class labels")
    return classes


def _rows(labels: Bools, y_score: Column, sample_weight: Column) -> tuple[Rows, Array | None]:
    scores, ranked = as_scores(y_score, "y_score", len(labels))
    return Rows(labels, scores, as_weights(sample_weight, len(labels))), ranked


def roc_auc_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    sample_weight: Column | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Column | None = None,
) -> float:
    """The area under the ROC curve: P(positive > negative) + P(tie) / 2.

    The greater of the two labels is the positive class. With `max_fpr`, the result is the
    area up to that false positive rate on McClish's scale, where chance is 0.5. If one
    class is absent, it is NaN with a warning. `average`, `multi_class` and `labels` have no
    effect on binary input.

    Reference: Hanley and McNeil (1982), Radiology 143:29-36.

    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    _check_option("average", average, _AVERAGES)
    _check_option("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None and not (isinstance(max_fpr, Real) and 0 < max_fpr <= 1):
        raise ValueError(f"max_fpr must be in the range (0, 1], not {max_fpr!r}")
    if sample_weight is None and max_fpr is None:
        small = curves.small_areas(y_true, y_score)
        if small and not math.isnan(small[0]):
            return small[0]
    truth = standard_labels(y_true, "y_true")
    if truth is None:
        classes = _discrete(binary_classes(y_true, "y_true"))
        truth = flag_class(classes, max(classes.names()))
    bands = tally_rows(_rows(truth, y_score, sample_weight)[0], None)
    if max_fpr is None or max_fpr == 1:
        area = curves.areas(bands, None)[0]
    else:
        partial = curves.partial_area(*curves.roc_corners(join(bands)), 0.0, float(max_fpr))
        area = curves.standardise(partial, 0.0, float(max_fpr))
    if math.isnan(area):
        message = "Only one class is present in y_true. ROC AUC score is not defined in that case."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
    return area


def average_precision_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Column | None = None,
) -> float:
    """The mean over the positives of the precision at their score, without interpolation.

    With no positives it is 0 with a warning, as in scikit-learn; `fastmedeval.evaluate`
    reports NaN instead. `average` has no effect on binary input.

    >>> round(average_precision_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 4)
    0.8333
    """
    _check_option("average", average, _AVERAGES)
    if sample_weight is None and pos_label == 1:
        small = curves.small_areas(y_true, y_score)
        if small and not math.isnan(small[1]):
            return small[1]
    rows, _ = _rows(as_labels(y_true, "y_true", pos_label), y_score, sample_weight)
    area = curves.areas(tally_rows(rows, None), None)[1]
    if math.isnan(area):
        warnings.warn(_NO_POSITIVES, stacklevel=2)
        return 0.0
    return area


def _curve(
    y_true: Column, y_score: Column, pos_label: Any, sample_weight: Column | None, drop: int
) -> tuple[Floats, Floats, Floats]:
    truth = standard_labels(y_true, "y_true") if is_one(pos_label) else None
    if truth is None:  # with pos_label, every other class is negative
        classes = _discrete(as_categories(y_true, "y_true", None))
        positive = default_positive(classes, "y_true") if pos_label is None else pos_label
        truth = flag_class(classes, positive)
    rows, ranked = _rows(truth, y_score, sample_weight)
    tp, fp, thresholds = curves.counts_at_thresholds(rows, drop, None)
    if ranked is not None:
        thresholds[1:] = ranked[thresholds[1:].astype(np.intp)]
    return tp, fp, thresholds


def _to_rate(counts: Floats, warning: str) -> Floats:
    if counts[-1] == 0:
        warnings.warn(warning, UndefinedMetricWarning, stacklevel=3)
        return np.full(len(counts), np.nan)
    counts /= counts[-1]
    return counts


def roc_curve(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Any = None,
    sample_weight: Column | None = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """False positive rates, true positive rates and their descending thresholds.

    A row is called positive when its score is at least the threshold. The first threshold
    is infinite, so the curve starts at the origin. `drop_intermediate` leaves out points
    that lie midway between their neighbours.

    >>> fpr, tpr, thresholds = roc_curve([1, 0, 1, 0], [1, 1, 0.6, 0.2])
    >>> fpr.tolist(), tpr.tolist()
    ([0.0, 0.5, 0.5, 1.0], [0.0, 0.5, 1.0, 1.0])
    """
    drop = DROP_EQUAL_STEPS if drop_intermediate else KEEP_ALL
    tp, fp, thresholds = _curve(y_true, y_score, pos_label, sample_weight, drop)
    return (
        _to_rate(fp, "No negative samples in y_true, false positive value should be meaningless"),
        _to_rate(tp, "No positive samples in y_true, true positive value should be meaningless"),
        thresholds,
    )


def precision_recall_curve(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Any = None,
    sample_weight: Column | None = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Array]:
    """Precisions, recalls and their ascending thresholds.

    The last point, precision 1 at recall 0, has no threshold. `drop_intermediate` leaves
    out points whose recall equals both neighbours'.

    >>> precision, recall, thresholds = precision_recall_curve([0, 1, 1], [0.2, 0.1, 0.9])
    >>> precision.round(2).tolist(), recall.tolist()
    ([0.67, 0.5, 1.0, 1.0], [1.0, 0.5, 0.5, 0.0])
    """
    drop = DROP_FLAT if drop_intermediate else KEEP_ALL
    y_score = as_column(y_score, "y_score")
    tp, precision, thresholds = _curve(y_true, y_score, pos_label, sample_weight, drop)
    precision += tp
    np.divide(tp[1:], precision[1:], out=precision[1:])
    precision[0] = 1.0
    if tp[-1] == 0:
        warnings.warn(_NO_POSITIVES, stacklevel=2)
        tp[1:] = 1.0
    tp /= tp[-1]
    kind = y_score.dtype if y_score.dtype.kind in "biuf" else float
    return precision[::-1], tp[::-1], thresholds[:0:-1].astype(kind, copy=False)
