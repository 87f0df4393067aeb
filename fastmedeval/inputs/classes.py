"""Columns of class labels as codes into one sorted list of classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Column, frozen
from fastmedeval.errors import InputError
from fastmedeval.inputs.categories import Categories, as_categories
from fastmedeval.inputs.columns import contiguous, reject
from fastmedeval.kernels.columns.classes import integer_range
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.messages import some

MAX_LABELS = 1000


def check_label_names(labels: Any, n_columns: int) -> list[Any]:
    """Distinct names, one for each column, as plain Python values."""
    if n_columns > MAX_LABELS:
        raise ValueError(f"there are over {MAX_LABELS:,} labels, which is the limit")
    names = as_categories(labels, "labels", None)
    if not len(set(map(str, names.names()))) == len(names.codes) == n_columns:
        raise InputError(
            "labels", f"labels must hold {n_columns} different names, one for each column of scores"
        )
    return names.names()


def discrete(classes: Categories, argument: str) -> Categories:
    """Refuse fractions, which are scores or measurements passed as labels."""
    if any(isinstance(name, float) and not name.is_integer() for name in classes.names(1000)):
        raise InputError(argument, f"{argument} is continuous, but it must hold class labels")
    return classes


def sorted_classes(*columns: Categories) -> list[Any]:
    """Every class that occurs, ascending."""
    names = {name for column in columns for name in column.names()}
    try:
        return sorted(names)
    except TypeError:
        raise ValueError(f"the labels mix text and numbers: {some(names)}") from None


def codes_into(column: Categories, classes: Sequence[Any], argument: str) -> Codes:
    """Each row's place in `classes`, which must hold all of the column's."""
    places = {name: place for place, name in enumerate(classes)}
    table = np.array([places.get(name, -1) for name in column.names()], np.int32)
    codes = table.take(column.codes)
    if table.min() < 0:
        advice = (
            f"It is {column.names()[int(np.argmin(table))]!r}, and the labels are {some(classes)}"
        )
        reject(codes < 0, argument, "value{s} outside the labels", advice)
    return frozen(codes)


def small_integers(*columns: Column) -> tuple[list[Array], int, int] | None:
    """Equally long integer arrays of a narrow range, its lowest value and its width; or None."""
    if (
        not all(
            type(c) is np.ndarray
            and c.dtype.kind in "bi"
            and c.dtype.isnative
            and c.ndim == 1
            and len(c)
            for c in columns
        )
        or len({len(c) for c in columns}) > 1
    ):
        return None
    arrays = [contiguous(c.view(np.uint8) if c.dtype.kind == "b" else c) for c in columns]
    ends = [end for array in arrays for end in integer_range(array)]
    lowest, width = min(ends), max(ends) - min(ends) + 1
    return (arrays, lowest, width) if width <= 256 and abs(lowest) < 2**30 else None


def encode_classes(
    columns: Mapping[str, Column], labels: Sequence[Any] | None = None
) -> tuple[list[Any], list[Codes]]:
    """The classes, and each column's codes. Without `labels` they are those that occur."""
    if labels is None and len(columns) == 1 and (narrow := small_integers(*columns.values())):
        (values,), lowest, width = narrow  # usually the classes are 0, 1, 2... already
        codes = frozen(np.subtract(values, lowest, dtype=np.int32, casting="unsafe"))
        if sum_by_code(codes, None, width).all():
            return list(range(lowest, lowest + width)), [codes]
    found: dict[str, Categories] = {}
    for argument, column in columns.items():
        n_rows = next((len(categories.codes) for categories in found.values()), None)
        found[argument] = discrete(as_categories(column, argument, n_rows, as_spelt=True), argument)
    classes = sorted_classes(*found.values()) if labels is None else list(labels)
    return classes, [
        codes_into(categories, classes, argument) for argument, categories in found.items()
    ]
