"""Scikit-learn's metrics of predicted classes."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Column, Floats
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inputs.columns import as_array, as_weights
from fastmedeval.metrics.common import indicators, is_matrix, target, warn_undefined
from fastmedeval.tasks.multiclass import margins
from fastmedeval.tasks.multiclass.crosstab import Crosstab


def _crosstab(y_true: Column, y_pred: Column, sample_weight: Column | None) -> Crosstab:
    return Crosstab.of(target(y_true, "y_true"), target(y_pred, "y_pred"), sample_weight)


def multilabel(y_true: Any, y_pred: Any) -> tuple[Array, Array] | None:
    """Give two `target`s as boolean matrices, or None if they are columns of classes."""
    if not (is_matrix(y_true) or is_matrix(y_pred)):
        return None
    if np.shape(y_true) != np.shape(y_pred):
        raise InputError(
            "y_true", f"y_true has shape {np.shape(y_true)}, but y_pred {np.shape(y_pred)}"
        )
    return indicators(y_true, "y_true"), indicators(y_pred, "y_pred")


def _matrix(table: Crosstab, labels: Column | None) -> Floats:
    names = table.classes if labels is None else as_array(labels, "labels").tolist()
    if labels is not None and not {table.classes[k] for k in table.true.tolist()} & set(names):
        raise ValueError("At least one label specified must be in y_true")
    if len(names) == 1:
        message = "A single label was found in 'y_true' and 'y_pred'. Pass all known labels."
        warnings.warn(message, stacklevel=3)
    return table.matrix(names)


def confusion_matrix(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Column | None = None,
    sample_weight: Column | None = None,
    normalize: str | None = None,
) -> Array:
    """Counts by true class down and predicted class across, in the order of `labels`.

    `normalize` divides by each "true" row, each "pred" column, or "all".

    Returns
    -------
    numpy.ndarray
        A square matrix of counts or shares.

    Examples
    --------
    >>> confusion_matrix([0, 0, 1, 2], [0, 1, 1, 1]).tolist()
    [[1, 1, 0], [0, 1, 0], [0, 1, 0]]
    """
    check_choice("normalize", normalize, ("true", "pred", "all", None))
    matrix = _matrix(_crosstab(y_true, y_pred, sample_weight), labels)
    if normalize is not None:
        totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
        return np.asarray(matrix / np.where(totals, totals, 1))
    whole = sample_weight is None or as_array(sample_weight, "sample_weight").dtype.kind in "biu"
    return matrix.astype(np.int64) if whole else matrix


def accuracy_score(
    y_true: Column, y_pred: Column, *, normalize: bool = True, sample_weight: Column | None = None
) -> float:
    """The share, or without `normalize` the number, of rows that are entirely right.

    Returns
    -------
    float
        The share or the number of right rows.

    Examples
    --------
    >>> accuracy_score([0, 1, 2, 3], [0, 2, 1, 3])
    0.5
    """
    y_true, y_pred = target(y_true, "y_true"), target(y_pred, "y_pred")
    if both := multilabel(y_true, y_pred):
        y_true, y_pred = np.ones(len(both[0]), bool), (both[0] == both[1]).all(axis=1)
    table = Crosstab.of(y_true, y_pred, sample_weight)
    right = table.weights[table.true == table.predicted].sum()
    return float(right / table.weights.sum() if normalize else right)


def balanced_accuracy_score(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, adjusted: bool = False
) -> float:
    """The mean recall of the true classes. `adjusted` rescales it so that chance is 0.

    Returns
    -------
    float
        The mean recall.

    Examples
    --------
    >>> balanced_accuracy_score([0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 1, 0])
    0.75
    """
    table = _crosstab(y_true, y_pred, sample_weight)
    right, true, _ = table.margins()
    if len(true) == 1:
        _matrix(table, None)
    if not true.all():
        warnings.warn("y_pred contains classes not in y_true", stacklevel=2)
    recalls = right[true > 0] / true[true > 0]
    score, chance = recalls.mean(), 1 / len(recalls)
    return float((score - chance) / (1 - chance) if adjusted else score)


def matthews_corrcoef(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None
) -> float:
    """The correlation of true and predicted classes; 0 if either side has only one.

    Returns
    -------
    float
        The correlation, from -1 to 1.

    Examples
    --------
    >>> round(matthews_corrcoef([1, 1, 1, -1], [1, -1, 1, 1]), 4)
    -0.3333
    """
    table = _crosstab(y_true, y_pred, sample_weight)
    _, true, predicted = table.margins()
    if len(true) == 1:
        _matrix(table, None)
    wrong = table.weights[table.true != table.predicted].sum()
    value = float(margins.mcc(true, predicted, wrong, None))
    return 0.0 if math.isnan(value) else value


def cohen_kappa_score(
    y1: Column,
    y2: Column,
    *,
    labels: Column | None = None,
    weights: str | None = None,
    sample_weight: Column | None = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """Agreement beyond chance. `weights` is "linear" or "quadratic" for ordered classes.

    Returns
    -------
    float
        Kappa, from -1 to 1.

    Examples
    --------
    >>> round(cohen_kappa_score([0, 0, 1, 1, 1], [0, 1, 1, 1, 1]), 4)
    0.5455
    """
    powers = (None, "linear", "quadratic")
    check_choice("weights", weights, powers)
    matrix = _matrix(_crosstab(y1, y2, sample_weight), labels)
    penalty, value = margins.penalties(np.arange(len(matrix)), powers.index(weights)), math.nan
    if matrix.any():
        sums = matrix.sum(axis=1)[:, None], matrix.sum(axis=0)[:, None]
        value = float(margins.kappa(*sums, np.asarray(np.sum(matrix * penalty)), penalty)[0])
    if math.isnan(value):
        warn_undefined(f"cohen_kappa_score is undefined, and set to {replace_undefined_by}.")
        return replace_undefined_by
    return value


def hamming_loss(y_true: Column, y_pred: Column, *, sample_weight: Column | None = None) -> float:
    """The share of the rows' classes, or of all their labels, that are wrong.

    Returns
    -------
    float
        The share.

    Examples
    --------
    >>> hamming_loss([[0, 1], [1, 1]], [[0, 0], [1, 1]])
    0.25
    """
    y_true, y_pred = target(y_true, "y_true"), target(y_pred, "y_pred")
    if both := multilabel(y_true, y_pred):
        wrong, weights = both[0] != both[1], as_weights(sample_weight, len(y_true))
        if weights is None:
            return float(np.count_nonzero(wrong) / wrong.size)
        return float(np.einsum("i,ij->", weights, wrong) / weights.sum() / wrong.shape[1])
    table = Crosstab.of(y_true, y_pred, sample_weight)
    return float(table.weights[table.true != table.predicted].sum() / table.weights.sum())


def class_likelihood_ratios(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Column | None = None,
    sample_weight: Column | None = None,
    replace_undefined_by: float | Mapping[str, float] = math.nan,
) -> tuple[float, float]:
    """How a positive call, and a negative one, multiply the odds of the positive class.

    `labels` are the negative and the positive class. `replace_undefined_by` is NaN, 1, or a
    mapping of "LR+" and "LR-"; it stands for a ratio without false positives or true negatives.

    Returns
    -------
    tuple of float
        The positive and the negative likelihood ratio.

    Examples
    --------
    >>> class_likelihood_ratios([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1])
    (4.0, 0.0)
    """
    given = replace_undefined_by
    others = given if isinstance(given, Mapping) else {"LR+": given, "LR-": given}
    if not {"LR+", "LR-"} <= others.keys() or others["LR+"] < 1 or abs(others["LR-"] - 0.5) > 0.5:
        raise ValueError(
            f"replace_undefined_by needs 'LR+' from 1 up and 'LR-' from 0 to 1, not {given!r}"
        )
    table = _crosstab(y_true, y_pred, sample_weight)
    if len(table.classes) > 2 or (matrix := _matrix(table, labels)).shape != (2, 2):
        raise ValueError("class_likelihood_ratios needs two classes, in the data or in labels")
    (tn, fp), (fn, tp) = matrix.tolist()
    if not (tp + fn and fp and tn):
        warn_undefined("A likelihood ratio is undefined. See `replace_undefined_by`.")
    negatives_a_positive = (tn + fp) / (tp + fn) if tp + fn else math.nan
    return (
        float(tp / fp * negatives_a_positive if fp else others["LR+"]),
        float(fn / tn * negatives_a_positive if tn else others["LR-"]),
    )
