"""Scikit-learn's metrics of predicted classes."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Column, Floats
from fastmedeval.inputs.columns import as_array, as_weights
from fastmedeval.metrics.common import check_option, indicators, is_matrix, target, warn_undefined
from fastmedeval.tasks.multiclass import margins
from fastmedeval.tasks.multiclass.crosstab import Crosstab

ZeroDivision = str | float


def _crosstab(y_true: Column, y_pred: Column, sample_weight: Column | None) -> Crosstab:
    return Crosstab.of(target(y_true, "y_true"), target(y_pred, "y_pred"), sample_weight)


def _multilabel(y_true: Any, y_pred: Any) -> tuple[Array, Array] | None:
    if not (is_matrix(y_true) or is_matrix(y_pred)):
        return None
    if np.shape(y_true) != np.shape(y_pred):
        raise ValueError(f"y_true has shape {np.shape(y_true)}, but y_pred {np.shape(y_pred)}")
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
    check_option("normalize", normalize, ("true", "pred", "all", None))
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
    if both := _multilabel(y_true, y_pred):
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
    check_option("weights", weights, powers)
    matrix = _matrix(_crosstab(y1, y2, sample_weight), labels)
    penalty, value = margins.penalties(np.arange(len(matrix)), powers.index(weights)), math.nan
    if matrix.any():
        sums = matrix.sum(axis=1)[:, None], matrix.sum(axis=0)[:, None]
        value = float(margins.kappa(*sums, np.asarray(np.sum(matrix * penalty)), penalty)[0])
    if math.isnan(value):
        warn_undefined(f"cohen_kappa_score is undefined, and set to {replace_undefined_by}.")
        return replace_undefined_by
    return value


def _label_sums(
    y_true: Any, y_pred: Any, labels: Any, pos_label: Any, average: str | None, weights: Any
) -> tuple[Floats, Floats | None]:
    """The right, true and predicted weight of each label or sample; and the samples' weights."""
    y_true, y_pred = target(y_true, "y_true"), target(y_pred, "y_pred")
    names = None if labels is None else as_array(labels, "labels").tolist()
    if average != "binary" and pos_label not in (None, 1):
        message = f"Note that pos_label (set to {pos_label!r}) is ignored when average != 'binary'."
        warnings.warn(message, stacklevel=4)
    if both := _multilabel(y_true, y_pred):
        if average == "binary":
            raise ValueError("Target is multilabel-indicator but average='binary'")
        if names is not None and not set(names) <= set(range(both[0].shape[1])):
            raise ValueError("All labels must be in [0, n labels) for multilabel targets")
        true, predicted = both if names is None else (side[:, names] for side in both)
        weights, flags = as_weights(weights, len(true)), (true & predicted, true, predicted)
        if average == "samples":
            return np.array([flag.sum(axis=1) for flag in flags], float), weights
        return np.array(
            [flag.sum(axis=0) if weights is None else weights @ flag for flag in flags], float
        ), None

    table = Crosstab.of(y_true, y_pred, weights)
    if average == "samples":
        raise ValueError(
            "Samplewise metrics are not available outside of multilabel classification"
        )
    if average == "binary":
        if len(table.classes) > 2:
            raise ValueError(
                "Target is multiclass but average='binary'. Please choose another average"
            )
        if len(table.classes) == 2 and pos_label not in table.classes:
            raise ValueError(
                f"pos_label={pos_label} is not a valid label. It should be one of {table.classes}"
            )
        names = [pos_label]
    return table.margins(names), None


def _f_score(
    beta: float,
    title: str,
    y_true: Column,
    y_pred: Column,
    options: tuple[Any, Any, str | None, Any, ZeroDivision],
) -> Any:
    """Precision is a beta of 0, and recall an infinite one."""
    labels, pos_label, average, sample_weight, zero_division = options
    check_option("average", average, ("binary", "micro", "macro", "weighted", "samples", None))
    if not (isinstance(zero_division, Real) and math.isnan(zero_division)):
        check_option("zero_division", zero_division, ("warn", 0, 1))
    sums, weights = _label_sums(y_true, y_pred, labels, pos_label, average, sample_weight)
    right, true, predicted = sums.sum(axis=1, keepdims=True) if average == "micro" else sums
    divisor = true if math.isinf(beta) else (beta**2 * true + predicted) / (1 + beta**2)
    scores = np.full(len(right), 0.0 if zero_division == "warn" else float(zero_division))
    np.divide(right, divisor, out=scores, where=divisor > 0)
    if zero_division == "warn" and not divisor.all():
        warn_undefined(
            f"{title} is ill-defined and being set to 0.0. Use `zero_division` to control this.", 3
        )
    if average is None:
        return scores
    defined, weights = ~np.isnan(scores), true if average == "weighted" else weights
    if weights is not None and weights[defined].any():
        return float(scores[defined] @ weights[defined] / weights[defined].sum())
    return float(scores[defined].mean()) if defined.any() else math.nan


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
    return _f_score(
        0, "Precision", y_true, y_pred, (labels, pos_label, average, sample_weight, zero_division)
    )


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
    return _f_score(
        math.inf,
        "Recall",
        y_true,
        y_pred,
        (labels, pos_label, average, sample_weight, zero_division),
    )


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
    return _f_score(
        1, "F-score", y_true, y_pred, (labels, pos_label, average, sample_weight, zero_division)
    )
