"""Scikit-learn's losses of predicted probabilities."""

import math
import warnings
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Column, Floats, Scores, frozen
from fastmedeval.inputs.classes import discrete, encode_classes
from fastmedeval.inputs.columns import all_within, as_array, as_numbers, as_weights, reject
from fastmedeval.inputs.labels import (
    binary_classes,
    default_positive,
    flag_class,
    is_one,
    standard_labels,
)
from fastmedeval.inputs.matrices import as_number_matrix
from fastmedeval.inputs.precision import log_loss_margin, precision_of
from fastmedeval.kernels.columns.moments import sum_of_products
from fastmedeval.metrics.common import check_option, indicators, is_matrix, target
from fastmedeval.tasks.multiclass.row_losses import row_summaries
from fastmedeval.tasks.regression.residuals import sum_errors


def _probabilities(y_proba: Column, n_rows: int) -> tuple[Scores, float]:
    """The probabilities, and the precision that they came in."""
    array = as_array(y_proba, "y_proba")
    convert = as_number_matrix if is_matrix(array) else as_numbers
    values = convert(array, "y_proba", n_rows)
    if not all_within(values.reshape(-1), 0.0, 1.0):
        reject((values < 0) | (values > 1), "y_proba", "value{s} outside 0 to 1")
    return values, log_loss_margin(precision_of(array))


def _classes(y_true: Any, labels: Column | None, n_columns: int) -> Array:
    """Each row's column among the sorted classes."""
    if labels is None and n_columns == 2:
        flags = standard_labels(y_true, "y_true")
        if flags is not None and 0 < np.count_nonzero(flags) < len(flags):
            return flags
    given = None if labels is None else as_array(labels, "labels").tolist()
    classes, (codes,) = encode_classes(
        {"y_true": y_true}, None if given is None else sorted(set(given))
    )
    if given is not None and given != classes:
        warnings.warn(
            f"Labels passed were {given}, but the columns are taken as {classes}.", stacklevel=3
        )
    if len(classes) == 1:
        raise ValueError(
            f"y_true contains only one label ({classes[0]}). Pass at least two as labels."
        )
    if len(classes) != n_columns:
        raise ValueError(
            f"y_true and y_proba contain different number of classes: {len(classes)} vs {n_columns}"
        )
    return codes


def _summarise(
    y_true: Any, matrix: Scores, epsilon: float, labels: Column | None
) -> tuple[Array, Array]:
    """Give each row's probability of the true class, and its squared error."""
    if is_matrix(y_true):
        flags = indicators(y_true, "y_true")
        if flags.shape != matrix.shape:
            raise ValueError(f"y_true has shape {flags.shape}, but y_proba {matrix.shape}")
        sums, squares = (
            matrix.sum(axis=1, dtype=float),
            np.square(matrix - flags, dtype=float).sum(axis=1),
        )
        of_truth = np.where(flags, matrix, np.nan)
    else:
        codes = frozen(_classes(y_true, labels, matrix.shape[1]).astype(np.int32, copy=False))
        sums, of_truth, squares = row_summaries(matrix, codes, None)
    tolerance = math.sqrt(epsilon) + 1e-8
    if not all_within(frozen(sums), 1 - tolerance, 1 + tolerance):
        warnings.warn(
            "The y_prob values do not sum to one. Make sure to pass probabilities.", stacklevel=3
        )
    return of_truth, squares


def _total(losses: Floats, weights: Floats | None) -> float:
    return float(losses.sum() if weights is None else sum_of_products(losses, weights))


def log_loss(
    y_true: Column,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Column | None = None,
    labels: Column | None = None,
    y_pred: Any = "deprecated",
) -> float:
    """The mean, or without `normalize` the sum, of -ln(probability of the true class).

    Columns follow the sorted classes, and a single column is the greater class's.
    Probabilities are clipped to their type's precision. `y_pred` is `y_proba`'s old name.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> round(log_loss([0, 1], [0.2, 0.8]), 4)
    0.2231
    """
    if not isinstance(y_pred, str):
        if y_proba is not None:
            raise ValueError("Cannot use both `y_pred` and `y_proba`.")
        warnings.warn("`y_pred` was renamed to `y_proba`.", FutureWarning, stacklevel=2)
        y_proba = y_pred
    y_true = target(y_true, "y_true")
    values, epsilon = _probabilities(y_proba, len(y_true))
    weights = as_weights(sample_weight, len(values))
    if values.ndim == 1 and is_matrix(y_true):
        values = frozen(np.column_stack([1 - values, values]))
    is_second = None
    if values.ndim == 1:
        is_second = _classes(y_true, labels, 2)
    else:
        values = _summarise(y_true, values, epsilon, labels)[0]

    def add(rows: slice) -> float:
        of_truth = (
            values[rows]
            if is_second is None
            else np.where(is_second[rows], values[rows], 1 - values[rows])
        )
        logs = np.log(of_truth.astype(float, copy=False).clip(epsilon, 1 - epsilon))
        return _total(
            logs if logs.ndim == 1 else np.nansum(logs, axis=1),
            None if weights is None else weights[rows],
        )

    loss = -sum(parallel.run(add, parallel.chunks(len(values), 256), None))
    return float(loss / (len(values) if weights is None else weights.sum())) if normalize else loss


def _binary_truth(y_true: Any, pos_label: Any) -> Bools:
    if is_one(pos_label) and (flags := standard_labels(y_true, "y_true")) is not None:
        return flags
    classes = discrete(binary_classes(y_true, "y_true"), "y_true")
    if pos_label is None:
        has_text = any(isinstance(name, str) for name in classes.names())
        pos_label = default_positive(classes, "y_true") if has_text else max(classes.names())
    return flag_class(classes, pos_label)


def brier_score_loss(
    y_true: Column,
    y_proba: Any,
    *,
    sample_weight: Column | None = None,
    pos_label: Any = None,
    labels: Column | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared error of the probabilities, summed over the classes.

    By default it is halved for two classes, which gives the usual range of 0 to 1.

    Returns
    -------
    float
        The Brier score.

    Examples
    --------
    >>> round(brier_score_loss([0, 1], [0.2, 0.6]), 4)
    0.1
    """
    check_option("scale_by_half", scale_by_half, (True, False, "auto"))
    y_true = target(y_true, "y_true")
    values, epsilon = _probabilities(y_proba, len(y_true))
    weights = as_weights(sample_weight, len(values))
    if values.ndim == 1:
        total, _, squared, *_ = sum_errors(_binary_truth(y_true, pos_label), values, weights)
        score = 2 * squared / total
    else:
        squares = _summarise(y_true, values, epsilon, labels)[1]
        score = _total(squares, weights) / float(len(values) if weights is None else weights.sum())
    halve = values.shape[1:] in ((), (2,)) if scale_by_half == "auto" else scale_by_half
    return score / 2 if halve else score
