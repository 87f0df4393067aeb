"""What the scikit-learn-compatible functions share: option checks, targets and warnings."""

import functools
import sys
import warnings
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Column, Floats
from fastmedeval.errors import InputError, UndefinedMetricWarning
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.classes import discrete
from fastmedeval.inputs.columns import as_array, check_length
from fastmedeval.inputs.labels import (
    default_positive,
    flag_class,
    is_one,
    numeric_column,
    standard_labels,
)
from fastmedeval.kernels.columns.moments import sum_of_products


@functools.cache
def _also(theirs: type) -> type[Warning]:
    return type("UndefinedMetricWarning", (UndefinedMetricWarning, theirs), {})


def warn_undefined(message: str, stacklevel: int = 2) -> None:
    """Warn with our class and, if it is loaded, scikit-learn's, so that filters keep working."""
    theirs = sys.modules.get("sklearn.exceptions")
    category = UndefinedMetricWarning if theirs is None else _also(theirs.UndefinedMetricWarning)
    warnings.warn(message, category, stacklevel=stacklevel + 1)


def target(values: Column, argument: str) -> Any:
    """Lists, frames and sparse matrices as arrays. A text series stays as it is."""
    if hasattr(values, "toarray"):
        return values.toarray()
    is_series = len(getattr(values, "shape", ())) == 1 or hasattr(values, "null_count")
    if not is_series or hasattr(values, "columns"):
        return as_array(values, argument)
    numbers = numeric_column(values, argument)
    return values if numbers is None else numbers


def is_matrix(values: Any) -> bool:
    """Whether a `target` has several columns."""
    return isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1] > 1


def indicators(matrix: Array, argument: str, n_rows: int | None = None) -> Bools:
    """A multilabel matrix as booleans."""
    check_length(len(matrix), argument, n_rows)
    flags = standard_labels(matrix.ravel(), argument)
    if flags is None:
        raise InputError(
            argument, f"{argument} has several columns, so it must hold 0/1 indicators"
        )
    return flags.reshape(matrix.shape)


def weighted_sum(values: Floats, weights: Floats | None) -> float:
    """Sum the values, each times its weight if there are any."""
    return float(values.sum() if weights is None else sum_of_products(values, weights))


def positives(y_true: Column, pos_label: Any) -> tuple[Bools, int]:
    """Flag the rows of `pos_label`, against every other class; and count the classes."""
    flags = standard_labels(y_true, "y_true") if is_one(pos_label) else None
    if flags is not None:
        return flags, 2 if 0 < np.count_nonzero(flags) < len(flags) else 1
    classes = discrete(as_categories(y_true, "y_true", None), "y_true")
    positive = default_positive(classes, "y_true") if pos_label is None else pos_label
    return flag_class(classes, positive), len(classes)
