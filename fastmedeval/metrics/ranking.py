"""Scikit-learn's ranking metrics."""

import math
import warnings
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Column, Floats
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.classes import discrete, encode_classes
from fastmedeval.inputs.columns import as_column, as_scores, as_weights
from fastmedeval.inputs.labels import (
    as_labels,
    binary_classes,
    default_positive,
    flag_class,
    is_one,
    standard_labels,
)
from fastmedeval.inputs.matrices import as_number_matrix
from fastmedeval.kernels.ranking.sweep import DROP_EQUAL_STEPS, DROP_FLAT, KEEP_ALL
from fastmedeval.metrics import averaging
from fastmedeval.metrics.common import check_option, indicators, is_matrix, target, warn_undefined
from fastmedeval.tasks.binary import curves
from fastmedeval.tasks.binary.tally import Rows, join, sweep_once, tally_rows

_AVERAGES = ("macro", "micro", "samples", "weighted", None)
_ONE_COLUMN = "y_score should be a 1d array for a binary y_true; pass y_score[:, 1]"
_NO_POSITIVES = "No positive class found in y_true, recall is set to one for all thresholds."


def _rows(labels: Bools, y_score: Column, sample_weight: Column) -> tuple[Rows, Array | None]:
    scores, ranked = as_scores(y_score, "y_score", len(labels))
    return Rows(labels, scores, as_weights(sample_weight, len(labels))), ranked


def _binary_auroc(
    y_true: Column, y_score: Column, sample_weight: Column | None, max_fpr: float | None = None
) -> float:
    small = (
        curves.small_areas(y_true, y_score) if sample_weight is None and max_fpr is None else None
    )
    if small:
        area = small[0]
    else:
        truth = standard_labels(y_true, "y_true")
        if truth is None:
            classes = discrete(binary_classes(y_true, "y_true"), "y_true")
            truth = flag_class(classes, max(classes.names()))
        rows, _ = _rows(truth, y_score, sample_weight)
        if max_fpr is None or max_fpr == 1:
            area = curves.areas(sweep_once(rows, None))[0]
        else:
            corners = curves.roc_corners(join(tally_rows(rows, None)))
            raw = curves.partial_area(*corners, 0.0, float(max_fpr))
            area = curves.standardise(raw, 0.0, float(max_fpr))
    if math.isnan(area):
        warn_undefined(
            "Only one class is present in y_true. ROC AUC score is not defined in that case.", 3
        )
    return area


def _binary_ap(
    y_true: Column, y_score: Column, sample_weight: Column | None, pos_label: Any = 1
) -> float:
    areas = (
        curves.small_areas(y_true, y_score) if sample_weight is None and pos_label == 1 else None
    )
    if areas is None:
        rows, _ = _rows(as_labels(y_true, "y_true", pos_label), y_score, sample_weight)
        areas = curves.areas(sweep_once(rows, None))
    if math.isnan(areas[1]):
        warnings.warn(_NO_POSITIVES, stacklevel=3)
        return 0.0
    return areas[1]


def _has_columns(y_score: Column) -> bool:
    """Whether there are several scores a row, judged without converting a long list."""
    shape = getattr(y_score, "shape", None)
    if shape is None and isinstance(y_score, list | tuple) and y_score:
        shape = (len(y_score), *np.shape(y_score[0]))
    return shape is not None and len(shape) == 2 and bool(shape[1] > 1)


def _matrix(
    y_true: Column, y_score: Column, sample_weight: Column | None
) -> tuple[Any, Array, Floats | None]:
    truth = target(y_true, "y_true")
    return (
        truth,
        as_number_matrix(y_score, "y_score", len(truth)),
        as_weights(sample_weight, len(truth)),
    )


def roc_auc_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    sample_weight: Column | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Column | None = None,
) -> Any:
    """The area under the ROC curve: P(positive > negative) + P(tie) / 2.

    The greater of the two labels is the positive class. With `max_fpr`, the result is the
    area up to that false positive rate on McClish's scale, where chance is 0.5. If one
    class is absent, it is NaN with a warning. With a column of scores for each label or
    class, it is averaged as `average` and `multi_class` say.

    Reference: Hanley and McNeil (1982), Radiology 143:29-36.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    check_option("average", average, _AVERAGES)
    check_option("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None and not (isinstance(max_fpr, Real) and 0 < max_fpr <= 1):
        raise ValueError(f"max_fpr must be in the range (0, 1], not {max_fpr!r}")
    if not _has_columns(y_score):
        return _binary_auroc(y_true, y_score, sample_weight, max_fpr)
    truth, scores, weights = _matrix(y_true, y_score, sample_weight)
    if is_matrix(truth):
        metric = partial(_binary_auroc, max_fpr=max_fpr)
        return averaging.average_labels(
            metric, indicators(truth, "y_true").T, scores, weights, average
        )
    if scores.shape[1] == 2:
        raise ValueError(_ONE_COLUMN)
    if max_fpr not in (None, 1):
        raise ValueError("Partial AUC computation not available in multiclass setting")
    check_option("multi_class", multi_class, ("ovo", "ovr"))
    check_option(
        "average", average, ("macro", "weighted", None, *["micro"] * (multi_class == "ovr"))
    )
    codes = averaging.class_codes(truth, scores, labels)
    if multi_class == "ovr":
        return averaging.average_labels(
            _binary_auroc, averaging.one_hot(codes, scores.shape[1]), scores, weights, average
        )
    if average is None:
        raise NotImplementedError("average=None is not implemented for multi_class='ovo'.")
    if weights is not None:
        raise ValueError("sample_weight is not supported for multiclass one-vs-one ROC AUC")
    return averaging.average_pairs(_binary_auroc, codes, scores, average == "weighted")


def average_precision_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Column | None = None,
) -> Any:
    """The mean over the positives of the precision at their score, without interpolation.

    With no positives it is 0 with a warning, as in scikit-learn; `fastmedeval.evaluate`
    reports NaN instead. With a column of scores for each label or class, it is averaged.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> round(average_precision_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 4)
    0.8333
    """
    check_option("average", average, _AVERAGES)
    if not _has_columns(y_score):
        return _binary_ap(y_true, y_score, sample_weight, pos_label)
    if pos_label != 1:
        raise ValueError("Parameter pos_label is fixed to 1 for multiclass and multilabel y_true")
    truth, scores, weights = _matrix(y_true, y_score, sample_weight)
    if is_matrix(truth):
        return averaging.average_labels(
            _binary_ap, indicators(truth, "y_true").T, scores, weights, average
        )
    classes, (codes,) = encode_classes({"y_true": truth})
    if len(classes) < 3:
        raise ValueError(_ONE_COLUMN)
    return averaging.average_labels(
        _binary_ap, averaging.one_hot(codes, len(classes)), scores, weights, average
    )


def _curve(
    y_true: Column, y_score: Column, pos_label: Any, sample_weight: Column | None, drop: int
) -> tuple[Floats, Floats, Floats]:
    truth = standard_labels(y_true, "y_true") if is_one(pos_label) else None
    if truth is None:  # with pos_label, every other class is negative
        classes = discrete(as_categories(y_true, "y_true", None), "y_true")
        positive = default_positive(classes, "y_true") if pos_label is None else pos_label
        truth = flag_class(classes, positive)
    rows, ranked = _rows(truth, y_score, sample_weight)
    tp, fp, thresholds = curves.counts_at_thresholds(rows, drop, None)
    if ranked is not None:
        thresholds[1:] = ranked[thresholds[1:].astype(np.intp)]
    return tp, fp, thresholds


def _to_rate(counts: Floats, warning: str) -> Floats:
    if counts[-1] == 0:
        warn_undefined(warning, 3)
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

    Returns
    -------
    tuple of numpy.ndarray
        The false positive rates, the true positive rates and the thresholds.

    Examples
    --------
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

    Returns
    -------
    tuple of numpy.ndarray
        The precisions, the recalls and the thresholds.

    Examples
    --------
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
