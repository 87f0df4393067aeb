"""Scikit-learn's regression metrics."""

import math
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Column, Floats
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inputs.columns import (
    KERNEL_FLOATS,
    as_array,
    as_numbers,
    as_weights,
    check_length,
    contiguous,
)
from fastmedeval.inputs.matrices import transposed
from fastmedeval.inputs.ordering import order_statistics, stable_order, take
from fastmedeval.kernels.columns.moments import error_sizes
from fastmedeval.metrics.common import warn_undefined, weighted_sum
from fastmedeval.tasks.regression.residuals import sum_errors

_AVERAGES = ("raw_values", "uniform_average")
_EPSILON = math.ulp(1.0)


def _outputs(values: Column, argument: str, n_rows: int | None) -> list[Array]:
    """Give float columns. They are checked for missing values only if a sum is not finite."""
    array = values if type(values) is np.ndarray else as_array(values, argument)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(
            argument, f"{argument} must have one or more values per row, not shape {array.shape}"
        )
    check_length(len(array), argument, n_rows)
    columns = [array] if array.ndim == 1 else transposed(array)
    return [
        contiguous(c) if c.dtype in KERNEL_FLOATS else as_numbers(c, argument, None)
        for c in columns
    ]


class _Outputs:
    """The true and the predicted column of each output, and the rows' weights."""

    def __init__(self, y_true: Column, y_pred: Column, sample_weight: Column | None) -> None:
        self.truths = _outputs(y_true, "y_true", None)
        self.predictions = _outputs(y_pred, "y_pred", len(self.truths[0]))
        if len(self.truths) != len(self.predictions):
            sizes = f"{len(self.truths)}!={len(self.predictions)}"
            raise ValueError(f"y_true and y_pred have different number of output ({sizes})")
        self.weights = as_weights(sample_weight, len(self.truths[0]))
        self._given = y_true, y_pred

    def check(self, output: int, total: float) -> None:
        """Look for the missing value behind a sum that is not finite."""
        if not math.isfinite(total):
            as_numbers(self.truths[output], "y_true", None)
            as_numbers(self.predictions[output], "y_pred", None)

    def average(self, values: Floats, multioutput: Any) -> Any:
        if isinstance(multioutput, str):
            check_choice("multioutput", multioutput, _AVERAGES)
            if multioutput == "uniform_average":
                return float(values.sum() / len(values))
            kinds = (as_array(column, "y_true").dtype for column in self._given)
            return values.astype(
                np.result_type(*[k for k in kinds if k.kind == "f"] or [values.dtype])
            )
        weights = (
            None if multioutput is None else as_numbers(multioutput, "multioutput", len(values))
        )
        if weights is not None and len(values) == 1:
            raise ValueError("Custom weights are useful only in multi-output cases.")
        return float(np.average(values, weights=weights))

    def sizes(self, output: int, least_truth: float | None) -> tuple[Floats, float]:
        """Give an output's `error_sizes`, and their weighted sum."""
        truth, predicted = self.truths[output], self.predictions[output]
        sizes = np.empty(len(truth))

        def measure(rows: slice) -> float:
            error_sizes(truth[rows], predicted[rows], least_truth, sizes[rows])
            return weighted_sum(sizes[rows], None if self.weights is None else self.weights[rows])

        total = sum(parallel.run(measure, parallel.chunks(len(sizes)), None))
        self.check(output, total)
        return sizes, total


class _Errors(_Outputs):
    """The sums of `error_sums` for each output."""

    def __init__(self, y_true: Column, y_pred: Column, sample_weight: Column | None) -> None:
        super().__init__(y_true, y_pred, sample_weight)
        heaviest = 0 if self.weights is None else self.weights.argmax()
        self.centres = [float(truth[heaviest]) for truth in self.truths]
        self.total, self.absolute, self.squared, self.offset, self.spread = self.sum(self.centres)
        for output, total in enumerate(self.absolute):
            self.check(output, total)

    def sum(self, centres: Any) -> Floats:
        columns = zip(self.truths, self.predictions, centres, strict=True)
        return np.array([sum_errors(a, b, self.weights, centre) for a, b, centre in columns]).T


def mean_absolute_error(
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean size of the error.

    `multioutput` is "uniform_average", "raw_values" for one value an output, or weights.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `multioutput="raw_values"` one for each output.

    Examples
    --------
    >>> mean_absolute_error([3, -0.5, 2, 7], [2.5, 0.0, 2, 8])
    0.5
    """
    errors = _Errors(y_true, y_pred, sample_weight)
    return errors.average(errors.absolute / errors.total, multioutput)


def _median(sizes: Floats, weights: Floats | None) -> float:
    """Where exactly half of the weight lies below a gap, the median is the middle of the gap."""
    if weights is None:
        return float(order_statistics(sizes, np.array([len(sizes) - 1, len(sizes)]) // 2).mean())
    order = stable_order(sizes)
    reached = np.cumsum(take(weights, order, None))
    lower = upper = reached.searchsorted(reached[-1] / 2)
    if reached[lower] <= reached[-1] / 2 * (1 + _EPSILON):
        upper = reached.searchsorted(reached[lower], "right")
    return float(sizes[order[[lower, upper]]].mean())


def median_absolute_error(
    y_true: Column,
    y_pred: Column,
    *,
    multioutput: Any = "uniform_average",
    sample_weight: Column | None = None,
) -> Any:
    """The median size of the error.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `multioutput="raw_values"` one for each output.

    Examples
    --------
    >>> median_absolute_error([1, 2, 3], [2, 2, 30])
    1.0
    """
    outputs = _Outputs(y_true, y_pred, sample_weight)
    sizes = (outputs.sizes(output, None)[0] for output in range(len(outputs.truths)))
    return outputs.average(np.array([_median(s, outputs.weights) for s in sizes]), multioutput)


def mean_absolute_percentage_error(
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean of the error's size over the truth's, where 1 is 100%.

    A truth of 0 counts as float64's epsilon, which makes the result huge.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `multioutput="raw_values"` one for each output.

    Examples
    --------
    >>> mean_absolute_percentage_error([2, 4], [3, 4])
    0.25
    """
    outputs = _Outputs(y_true, y_pred, sample_weight)
    sums = [outputs.sizes(output, _EPSILON)[1] for output in range(len(outputs.truths))]
    total = len(outputs.truths[0]) if outputs.weights is None else outputs.weights.sum()
    return outputs.average(np.array(sums) / total, multioutput)


def mean_squared_error(
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean squared error.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `multioutput="raw_values"` one for each output.

    Examples
    --------
    >>> mean_squared_error([1, 2], [2, 5])
    5.0
    """
    errors = _Errors(y_true, y_pred, sample_weight)
    return errors.average(errors.squared / errors.total, multioutput)


def root_mean_squared_error(
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The square root of the mean squared error, taken for each output.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `multioutput="raw_values"` one for each output.

    Examples
    --------
    >>> root_mean_squared_error([1, 2], [4, -1])
    3.0
    """
    errors = _Errors(y_true, y_pred, sample_weight)
    return errors.average(np.sqrt(errors.squared / errors.total), multioutput)


def r2_score(
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """1 - the squared error over the truth's variation.

    For a constant truth, `force_finite` gives 1 for a perfect fit and 0 for any other.
    `multioutput` may also be "variance_weighted".

    Returns
    -------
    float or numpy.ndarray
        One value, or with `multioutput="raw_values"` one for each output.

    Examples
    --------
    >>> r2_score([1, 2, 3], [1, 2, 4])
    0.5
    """
    errors = _Errors(y_true, y_pred, sample_weight)
    variation = errors.spread - errors.offset**2 / errors.total
    if np.any(variation < 1e-3 * errors.spread):  # the centre was far from the mean
        variation = errors.sum(errors.centres + errors.offset / errors.total)[-1]
    if force_finite:
        scores = 1 - errors.squared / np.where(variation, variation, 1)
        scores = np.where(variation, scores, errors.squared == 0)
    else:
        scores = 1 - errors.squared / variation
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        result = float(np.average(scores, weights=variation if variation.any() else None))
    else:
        result = errors.average(scores, multioutput)
    if len(errors.truths[0]) < 2:
        warn_undefined("R^2 score is not well-defined with less than two samples.")
        return math.nan
    return result
