"""Matrices and tables as contiguous columns."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Column, frozen
from fastmedeval.errors import InputError, RowError
from fastmedeval.inputs.columns import (
    KERNEL_FLOATS,
    as_array,
    as_numbers,
    check_length,
    is_missing,
    named_columns,
    reject_missing,
    type_name,
)
from fastmedeval.inputs.dask_columns import is_lazy
from fastmedeval.inputs.names import is_default_header
from fastmedeval.inputs.precision import BFLOAT, precision_of
from fastmedeval.kernels.columns.classes import transpose_rows

MAX_COLUMNS = 100_000


def is_table(values: Any, *, of_tuples: bool = False) -> bool:
    """Whether it has several values a row: a frame, a matrix or a column of lists."""
    if len(shape := getattr(values, "shape", ())) > 1:
        return shape[1:] != (1,)
    if re.match(r"(?i)(large_|fixed_size_)?(list|array)\b", type_name(values)):
        return True
    if not (isinstance(values, list | tuple) or type_name(values) == "object"):
        return isinstance(values, Mapping) or hasattr(values, "columns")
    first = next((value for value in values if value is not None), None)
    is_row = isinstance(first, list) or (of_tuples and isinstance(first, tuple))
    return len(first) > 1 if is_row else math.prod(getattr(first, "shape", ())) > 1  # type: ignore[arg-type]


def as_matrix(values: Any, argument: str) -> Array:
    """A two-dimensional array with a row for each case."""
    matrix = as_array(values.toarray() if hasattr(values, "toarray") else values, argument)
    if matrix.dtype == object and matrix.ndim == 1:  # a column of lists
        reject_missing(
            np.array([np.ndim(row) == 0 and is_missing(row) for row in matrix]), argument
        )
        matrix = as_array(matrix.tolist(), argument)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(
            argument,
            f"{argument} must have a column for each label, but its shape is {matrix.shape}",
        )
    check_length(max(len(matrix), 1), argument, None)
    if matrix.shape[1] > MAX_COLUMNS:
        raise InputError(
            argument, f"{argument} has {matrix.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}"
        )
    return matrix


def transposed(matrix: Array) -> Array:
    """`matrix.T` with contiguous rows, in one pass over the matrix rather than one a column."""
    if not (matrix.flags.c_contiguous and matrix.flags.aligned and matrix.dtype in KERNEL_FLOATS):
        return np.ascontiguousarray(matrix.T)
    out, source = np.empty(matrix.shape[::-1], matrix.dtype), frozen(matrix)
    chunks = parallel.chunks(len(matrix), 16)
    parallel.run(lambda rows: transpose_rows(source, rows.start, rows.stop, out), chunks, None)
    return out


def as_columns(table: Any, argument: str) -> tuple[list[Any] | None, list[Column]]:
    """The names, unless there are none or a frame only numbers them, and the unchecked columns."""
    if named := named_columns(table):
        numbered = is_default_header(list(named)) and next(iter(named)) != "0"
        return None if numbered and not isinstance(table, Mapping) else list(named), [
            *named.values()
        ]
    matrix = as_matrix(table, argument)
    if precision_of(table) == BFLOAT:  # which NumPy would widen
        return None, list(table.T if getattr(table, "ndim", 1) == 2 else zip(*table, strict=True))
    return None, list(transposed(matrix))


def as_models(y_score: Any) -> Any:
    """A data frame or a matrix of several models as a mapping by name; anything else as it is."""
    shape: Sequence[int] = getattr(y_score, "shape", [])
    if len(shape) != 2 or shape[1] < 2:
        return y_score
    if is_lazy(y_score) and not hasattr(y_score, "columns"):
        names, columns = None, list(y_score.T)
    else:
        names, columns = named_columns(y_score), as_columns(y_score, "y_score")[1]
    models = dict(zip(map(str, names or range(len(columns))), columns, strict=True))
    if list(models) == ["0", "1"]:
        raise InputError(
            "y_score",
            "y_score has two unnamed columns, as from predict_proba: pass the positive class's, "
            "y_score[:, 1], or name two models, as in {'old': a, 'new': b}",
        )
    if len(models) < shape[1]:
        raise InputError("y_score", "y_score has several columns of one name")
    return models


def as_number_matrix(values: Any, argument: str, n_rows: int | None) -> Array:
    """A finite, contiguous float matrix."""
    matrix = as_matrix(values, argument)
    check_length(len(matrix), argument, n_rows)
    try:
        return as_numbers(matrix.ravel(), argument, matrix.size).reshape(matrix.shape)
    except RowError as error:
        raise RowError(
            argument, error.problem, error.row // matrix.shape[1], error.advice
        ) from None
