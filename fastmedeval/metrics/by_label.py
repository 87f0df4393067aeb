"""Scikit-learn's scores of each class or label, and their averages."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.metrics.label_counts import LabelCounts, ZeroDivision


def _check_beta(beta: object) -> float:
    if not (isinstance(beta, Real) and float(beta) >= 0):
        raise ValueError(f"beta must be a number from 0 up, not {beta!r}")
    return float(beta)


def precision_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Column | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The share of positive calls that are right, TP / (TP + FP).

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> precision_score([0, 0, 1, 1], [0, 1, 1, 1], average=None).round(2).tolist()
    [1.0, 0.67]
    """
    counts = LabelCounts.to_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    return counts.score(0, average, zero_division)


def recall_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Column | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The share of the positives that are found, TP / (TP + FN).

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> recall_score([0, 0, 1, 1], [0, 1, 1, 0])
    0.5
    """
    counts = LabelCounts.to_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    return counts.score(math.inf, average, zero_division)


def f1_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Column | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The harmonic mean of precision and recall, 2 TP / (2 TP + FP + FN).

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> f1_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.8
    """
    counts = LabelCounts.to_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    return counts.score(1, average, zero_division)


def fbeta_score(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float,
    labels: Column | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The harmonic mean of precision and recall, in which recall weighs `beta` squared.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> round(fbeta_score([0, 0, 1, 1], [0, 1, 1, 1], beta=2), 4)
    0.9091
    """
    counts = LabelCounts.to_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    return counts.score(_check_beta(beta), average, zero_division, 0 < beta < math.inf)


def jaccard_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Column | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The intersection of the true and the predicted rows over their union.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> jaccard_score([0, 1, 1, 1, 0], [1, 1, 1, 1, 0])
    0.75
    """
    counts = LabelCounts.to_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    return counts.score(None, average, zero_division)


def precision_recall_fscore_support(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float = 1.0,
    labels: Column | None = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall and the F-score together, and the true rows of each label.

    Returns
    -------
    tuple
        Four arrays with a value for each label; or with an `average`, three floats and None.

    Examples
    --------
    >>> precision_recall_fscore_support([0, 1, 1], [0, 1, 0], average="binary")[:2]
    (1.0, 0.5)
    """
    counts = LabelCounts.to_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    precision = counts.score(0, average, zero_division, "precision" in warn_for)
    recall = counts.score(math.inf, average, zero_division, "recall" in warn_for)
    warns = 0 < _check_beta(beta) < math.inf and "f-score" in warn_for
    f_score = counts.score(beta, average, zero_division, warns)
    support = counts.as_given(counts.sums[1], sample_weight) if average is None else None
    return precision, recall, f_score, support


def multilabel_confusion_matrix(
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    labels: Column | None = None,
    samplewise: bool = False,
) -> Array:
    """A table [[TN, FP], [FN, TP]] for each class or label or, `samplewise`, for each row.

    Returns
    -------
    numpy.ndarray
        The tables, along the first axis.

    Examples
    --------
    >>> multilabel_confusion_matrix(["a", "b", "c"], ["a", "a", "c"], labels=["a"]).tolist()
    [[[1, 1], [0, 1]]]
    """
    counts = LabelCounts.of(y_true, y_pred, labels, sample_weight, samplewise)
    right, true, predicted = counts.sums
    weights = 1 if counts.row_weights is None else counts.row_weights
    total = len(counts.names) * weights if samplewise else counts.total
    cells = np.stack([total - true - predicted + right, predicted - right, true - right, right], 1)
    return counts.as_given(cells, sample_weight).reshape(-1, 2, 2)
