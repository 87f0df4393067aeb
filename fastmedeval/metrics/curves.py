"""Scikit-learn's curves over thresholds, and the area under any curve."""

import warnings
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Column, Floats
from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import as_column
from fastmedeval.kernels.columns.moments import sum_of_products
from fastmedeval.kernels.ranking.sweep import DROP_EQUAL_STEPS, DROP_FLAT, KEEP_ALL
from fastmedeval.metrics.common import positives, warn_undefined
from fastmedeval.metrics.ranking import NO_POSITIVES, scored_rows
from fastmedeval.tasks.binary.curves import counts_at_thresholds


def _curve(
    truth: Bools, y_score: Column, sample_weight: Column | None, drop: int
) -> tuple[Floats, Floats, Floats]:
    rows, ranked = scored_rows(truth, y_score, sample_weight)
    tp, fp, thresholds = counts_at_thresholds(rows, drop, None)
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
    tp, fp, thresholds = _curve(positives(y_true, pos_label)[0], y_score, sample_weight, drop)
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
    tp, precision, thresholds = _curve(
        positives(y_true, pos_label)[0], y_score, sample_weight, drop
    )
    precision += tp
    np.divide(tp[1:], precision[1:], out=precision[1:])
    precision[0] = 1.0
    if tp[-1] == 0:
        warnings.warn(NO_POSITIVES, stacklevel=2)
        tp[1:] = 1.0
    tp /= tp[-1]
    kind = y_score.dtype if y_score.dtype.kind in "biuf" else float
    return precision[::-1], tp[::-1], thresholds[:0:-1].astype(kind, copy=False)


def det_curve(
    y_true: Column,
    y_score: Column,
    pos_label: Any = None,
    sample_weight: Column | None = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """False positive and false negative rates, and their ascending thresholds.

    The curve runs from the highest threshold that misses nothing to the lowest with no false
    positive. `drop_intermediate` leaves out points that miss as many as both neighbours.

    Returns
    -------
    tuple of numpy.ndarray
        The false positive rates, the false negative rates and the thresholds.

    Examples
    --------
    >>> fpr, fnr, thresholds = det_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> fpr.tolist(), fnr.tolist()
    ([0.5, 0.5, 0.0], [0.0, 0.5, 0.5])
    """
    truth, n_classes = positives(y_true, pos_label)
    if n_classes != 2:
        raise InputError(
            "y_true", f"y_true must have two classes for a DET curve, but it has {n_classes:,}"
        )
    curve = _curve(truth, y_score, sample_weight, DROP_FLAT if drop_intermediate else KEEP_ALL)
    if drop_intermediate and len(curve[0]) > 2 and curve[0][2] == 0:  # flat from the origin
        curve = np.delete(curve[0], 1), np.delete(curve[1], 1), np.delete(curve[2], 1)
    tp, fp, thresholds = curve
    n_positives, n_negatives = tp[-1], fp[-1]
    kept = slice(fp.searchsorted(0, "right") - 1, tp.searchsorted(n_positives) + 1)
    fp, missed = fp[kept], np.subtract(n_positives, tp[kept], out=tp[kept])
    fp /= n_negatives
    missed /= n_positives
    return fp[::-1], missed[::-1], thresholds[kept][::-1]


def auc(x: Column, y: Column) -> float:
    """The area under the straight lines between points whose `x` only rises or only falls.

    Returns
    -------
    float
        The area.

    Examples
    --------
    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    x = as_column(x, "x").astype(float, copy=False)
    y = as_column(y, "y", len(x)).astype(float, copy=False)
    if len(x) < 2:
        raise ValueError("x must have at least 2 points for an area")
    steps = x[1:] - x[:-1]
    falls = bool((steps < 0).any())
    if falls and not (steps <= 0).all():
        raise ValueError("x is neither increasing nor decreasing")
    return (sum_of_products(steps, y[1:]) + sum_of_products(steps, y[:-1])) / (-2 if falls else 2)
