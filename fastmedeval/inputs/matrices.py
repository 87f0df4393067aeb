"""Matrices and tables as contiguous columns."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Column, frozen
from fastmedeval.errors import RowError
from fastmedeval.inputs.columns import (
    KERNEL_FLOATS,
    as_array,
    as_numbers,
    check_length,
    named_columns,
)
from fastmedeval.inputs.dask_columns import is_lazy
from fastmedeval.kernels.classes import transpose_rows

MAX_COLUMNS = 100_000


def as_matrix(values: Any, argument: str) -> Array:
    """A two-dimensional array with a row for each case."""
    matrix = as_array(values.toarray() if hasattr(values, "toarray") else values, argument)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(
            f"{argument} must have a column for each label, but its shape is {matrix.shape}"
        )
    check_length(max(len(matrix), 1), argument, None)
    if matrix.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"{argument} has {matrix.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}"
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
    """The names, if there are any, and the unchecked columns."""
    if named := named_columns(table):
        return list(named), list(named.values())
    return None, list(transposed(as_matrix(table, argument)))


def as_models(y_score: Any) -> Any:
    """A data frame or a matrix of several models as a mapping by name; anything else as it is."""
    shape: Sequence[int] = getattr(y_score, "shape", [])
    if len(shape) != 2 or shape[1] < 2:
        return y_score
    if is_lazy(y_score) and not hasattr(y_score, "columns"):
        names, columns = None, list(y_score.T)
    else:
        names, columns = as_columns(y_score, "y_score")
    models = dict(zip(map(str, names or range(len(columns))), columns, strict=True))
    if list(models) == ["0", "1"]:
        raise ValueError(
            "y_score has two unnamed columns, as from predict_proba: pass the positive class's, "
            "y_score[:, 1], or name two models, as in {'old': a, 'new': b}"
        )
    if len(models) < shape[1]:
        raise ValueError("y_score has several columns of one name")
    return models


def _texts(names: Sequence[Any]) -> list[str]:
    return [str(name).casefold() for name in names]


def _stems(names: Sequence[Any]) -> list[str]:
    """Names without what they all start or end with, such as `y_` and `prob_`."""
    texts = _texts(names)
    start, end = (
        sum(
            1
            for _ in itertools.takewhile(lambda same: len(set(same)) == 1, zip(*own, strict=False))
        )
        for own in (texts, map(reversed, texts))
    )
    return [text[start : len(text) - end] for text in texts]


def match_names(names: Sequence[Any], wanted: Sequence[Any]) -> list[int] | None:
    """The place of each wanted name, if the two lists name the same things."""
    for spell in (list, _texts, _stems):
        places, keys = {key: place for place, key in enumerate(spell(names))}, spell(wanted)
        if len(places) == len(names) == len(keys) and places.keys() == set(keys):
            return [places[key] for key in keys]
    return None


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
