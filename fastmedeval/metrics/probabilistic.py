"""Scikit-learn's losses of predicted probabilities, and its calibration curve."""

import math
import warnings
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Column, Floats, Scores, frozen
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inputs.classes import discrete, encode_classes
from fastmedeval.inputs.columns import (
    all_within,
    as_array,
    as_column,
    as_numbers,
    as_weights,
    reject,
)
from fastmedeval.inputs.labels import (
    binary_classes,
    default_positive,
    flag_class,
    is_one,
    standard_labels,
)
from fastmedeval.inputs.matrices import as_number_matrix
from fastmedeval.inputs.ordering import order_statistics
from fastmedeval.inputs.precision import log_loss_margin, precision_of
from fastmedeval.metrics.common import (
    indicators,
    is_matrix,
    positives,
    target,
    weighted_sum,
)
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.multiclass.row_losses import row_summaries
from fastmedeval.tasks.regression.residuals import sum_errors
lazy from fastmedeval.inference.design import Design
lazy from fastmedeval.tasks.binary.predictions import Predictions


def _probabilities(y_proba: Column, n_rows: int, argument: str = "y_proba") -> tuple[Scores, float]:
    """The probabilities, and the epsilon of the type that they came in."""
    array = as_array(y_proba, argument)
    convert = as_number_matrix if is_matrix(array) else as_numbers
    values = convert(array, argument, n_rows)
    if not all_within(values.reshape(-1), 0.0, 1.0):
        reject((values < 0) | (values > 1), argument, "value{s} outside 0 to 1")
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
            raise InputError(
                "y_true", f"y_true has shape {flags.shape}, but y_proba {matrix.shape}"
            )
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
        return weighted_sum(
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
    check_choice("scale_by_half", scale_by_half, (True, False, "auto"))
    y_true = target(y_true, "y_true")
    values, epsilon = _probabilities(y_proba, len(y_true))
    weights = as_weights(sample_weight, len(values))
    if values.ndim == 1:
        total, _, squared, *_ = sum_errors(_binary_truth(y_true, pos_label), values, weights)
        score = 2 * squared / total
    else:
        squares = _summarise(y_true, values, epsilon, labels)[1]
        score = weighted_sum(squares, weights) / float(
            len(values) if weights is None else weights.sum()
        )
    halve = values.shape[1:] in ((), (2,)) if scale_by_half == "auto" else scale_by_half
    return score / 2 if halve else score


def _quantiles(values: Scores, shares: Floats) -> Floats:
    """Interpolate as `numpy.percentile` does, to the last bit, so that ties fall alike."""
    places = (len(values) - 1) * (shares * 100 / 100)
    ranks, parts = places.astype(np.int64), places % 1
    low, high = order_statistics(values, np.array([ranks, np.minimum(ranks + 1, len(values) - 1)]))
    gaps = high - low
    return np.asarray(np.where(parts < 0.5, low + gaps * parts, high - gaps * (1 - parts)))


def calibration_curve(
    y_true: Column,
    y_prob: Column,
    *,
    pos_label: Any = None,
    n_bins: int | str = 5,
    strategy: str = "uniform",
) -> tuple[Floats, Floats]:
    """The share of positives and the mean probability in each bin that has any rows.

    The bins have equal widths or, with `strategy="quantile"`, equal counts. Each includes its
    upper edge. `n_bins` may be "cube_root", of the number of rows.

    Returns
    -------
    tuple of numpy.ndarray
        The shares of positives and the mean probabilities.

    Examples
    --------
    >>> observed, predicted = calibration_curve([0, 0, 1, 1], [0.25, 0.75, 0.75, 0.75], n_bins=2)
    >>> observed.round(2).tolist(), predicted.tolist()
    ([0.0, 0.67], [0.25, 0.75])
    """
    check_choice("strategy", strategy, ("uniform", "quantile"))
    truth, n_classes = positives(y_true, pos_label)
    if n_classes > 2:
        raise InputError("y_true", f"y_true must be binary, but it has {n_classes:,} classes")
    risks, _ = _probabilities(as_column(y_prob, "y_prob"), len(truth), "y_prob")
    n_bins = math.ceil(len(risks) ** (1 / 3)) if n_bins == "cube_root" else n_bins
    if not (isinstance(n_bins, int | np.integer) and n_bins >= 1):
        raise ValueError(f"n_bins must be a positive integer or 'cube_root', not {n_bins!r}")
    edges = np.linspace(0.0, 1.0, n_bins + 1)[1:-1]
    edges = _quantiles(risks, edges) if strategy == "quantile" else edges
    cuts = edges.astype(risks.dtype)  # the first float past each edge starts a bin
    cuts = np.unique(np.where(cuts > edges, cuts, np.nextafter(cuts, 2)))
    design = Design(len(risks), len(risks))
    data = Predictions(Rows(truth, risks, None), None, design)
    counts, sums = data.sum_by_cuts(cuts, of_scores=True)
    sizes = counts.sum(axis=1)
    used = sizes > 0
    return counts[used, 1] / sizes[used], sums.sum(axis=1)[used] / sizes[used]
