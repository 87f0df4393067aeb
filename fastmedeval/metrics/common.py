"""What the scikit-learn-compatible functions share: option checks, targets and warnings."""

import functools
import sys
import warnings
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Column
from fastmedeval.errors import UndefinedMetricWarning
from fastmedeval.inputs.columns import as_array, check_length
from fastmedeval.inputs.labels import numeric_column, standard_labels


def check_option(argument: str, value: object, options: tuple[object, ...]) -> None:
    """Raise unless the value is one of the options."""
    if value not in options:
        raise ValueError(f"{argument} must be one of {options}, not {value!r}")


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
        raise ValueError(f"{argument} has several columns, so it must hold 0/1 indicators")
    return flags.reshape(matrix.shape)
