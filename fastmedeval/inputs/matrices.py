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
from fastmedeval.kernels.classes import transpose_rows


def as_matrix(values: Any, argument: str) -> Array:
    """A two-dimensional array with a row for each case."""
    matrix = as_array(values.toarray() if hasattr(values, "toarray") else values, argument)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(
            f"{argument} must have a column for each label, but its shape is {matrix.shape}"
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
