"""The numbers of boxes and centres, from one column of lists or from a column for each."""

import contextlib
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from fastmedeval.arrays import Bools, Column, Floats, frozen
from fastmedeval.inputs.columns import as_array, find_missing, reject
from fastmedeval.inputs.headings import BoxFormat

_FARTHEST = 1e50  # so that a volume fits a float


def _floats(values: Column, argument: str) -> Floats:
    """Convert to floats, with NaN for a missing value."""
    array = as_array(values, argument)
    if array.dtype == object and array.ndim:
        missing = find_missing(array.reshape(-1)).reshape(array.shape)
        array = np.where(missing, np.nan, array)
    return np.asarray(array, float)


def _matrix(column: Column, argument: str) -> Floats:
    """Stack rows of numbers. A row that is None, NaN or empty is NaN throughout."""
    with contextlib.suppress(TypeError, ValueError):
        array = as_array(column, argument)
        return (
            np.array(array.tolist(), float) if array.dtype == object else _floats(array, argument)
        )
    rows = [_floats(row, argument) for row in getattr(column, "to_pylist", lambda: column)()]
    is_blank = [np.isnan(row).all() for row in rows]
    width = next((row.size for row, blank in zip(rows, is_blank, strict=True) if not blank), 0)
    return np.array(
        [np.full(width, np.nan) if b else r for r, b in zip(rows, is_blank, strict=True)]
    )


def as_coordinates(
    columns: Mapping[str, Column], n_rows: int, widths: Sequence[int]
) -> tuple[Floats, Bools | None]:
    """`[row, number]` of columns by their names in messages, and the rows that are blank."""
    name, first = next(iter(columns.items()))
    try:
        if len(columns) > 1:
            matrix = np.column_stack([_floats(column, name) for column in columns.values()])
        else:
            matrix = _matrix(first, name)
    except TypeError, ValueError:
        matrix = np.empty(0)
    if matrix.shape[:1] == (n_rows,) and np.isnan(matrix[0]).all() and np.isnan(matrix).all():
        return np.full((n_rows, widths[0]), np.nan), np.ones(n_rows, bool)
    if matrix.shape not in ((n_rows, width) for width in widths):
        raise ValueError(
            f"{', '.join(columns)} must have {' or '.join(map(str, widths))} numbers in each of "
            f"{n_rows:,} rows"
        )
    if max(matrix.max(), -matrix.min()) < _FARTHEST:
        return matrix, None
    blank = np.asarray(np.isnan(matrix).all(axis=1))
    unusable = ~(np.abs(matrix) < _FARTHEST) & ~blank[:, None]
    for name, flags in zip(columns, np.hsplit(unusable, len(columns)), strict=True):
        advice = "Give every coordinate, or none where there is nothing"
        reject(flags, name, "missing or infinite value{s}", advice)
    return matrix, blank


def as_corners(boxes: Floats, box_format: BoxFormat) -> tuple[Floats, Floats, Bools]:
    """The lowest corner and the highest, the area or volume, and where a side is negative."""
    first, second = boxes.reshape(len(boxes), 2, boxes.shape[1] // 2).swapaxes(0, 1)
    # Sizes that are given stay as they are, because rounding could move an IoU of 0.5.
    sides = [b - a if box_format == "xyxy" else b for a, b in zip(first.T, second.T, strict=True)]
    if box_format != "xyxy":
        lowest = first - second / 2 if box_format == "cxcywh" else first
        boxes = frozen(np.hstack([lowest, lowest + second]))
    inverted = functools.reduce(np.minimum, sides) < 0
    return boxes, frozen(functools.reduce(np.multiply, sides)), inverted
