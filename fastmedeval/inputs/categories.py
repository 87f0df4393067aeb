"""Ids, strata, groups and classes of any type as integer codes.

Codes follow first appearance, so the type and the spelling of an id never affect a result.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Column, frozen
from fastmedeval.inputs.columns import (
    as_column,
    check_length,
    contiguous,
    is_lazy,
    is_missing,
    reject_missing,
    type_name,
)
from fastmedeval.inputs.text import text_words
from fastmedeval.kernels.codes import number_dense, number_hashed

_WHOLE = ("int8", "int16", "int32", "int64")  # as NumPy, pandas and Arrow name them


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value


@dataclass(frozen=True)
class Categories:
    """A code per row, and the first row that has each code."""

    codes: Codes
    first_rows: Codes
    missing: Bools | None  # per row; such rows share one code
    _values_at: Callable[[Codes], list[Any]]

    def __len__(self) -> int:
        return len(self.first_rows)

    def names(self, most: int | None = None) -> list[Any]:
        """The values behind the first codes as plain Python objects; None if missing."""
        rows = self.first_rows[:most]
        values = self._values_at(rows)
        if any(issubclass(kind, np.generic) for kind in set(map(type, values))):
            values = [_plain(value) for value in values]
        if self.missing is None:
            return values
        return [
            None if absent else value
            for value, absent in zip(values, self.missing[rows], strict=True)
        ]


def number(values: Array) -> tuple[Codes, Codes]:
    """The codes of an array of integers or fixed-width text, and each code's first row."""
    if values.dtype.kind in "US":
        word = next(f"u{size}" for size in (8, 4, 1) if values.itemsize % size == 0)
        codes, first_rows = number_hashed(contiguous(values).view(word).reshape(len(values), -1))
        return frozen(codes), first_rows
    integers = contiguous(values, np.int64)
    lowest = int(integers.min())
    span = int(integers.max()) - lowest + 1
    if span <= 4 * len(integers) + 1024:
        codes, first_rows = number_dense(integers, lowest, span)
    else:
        codes, first_rows = number_hashed(integers.view(np.uint64).reshape(-1, 1))
    return frozen(codes), first_rows


def _keys_of_objects(objects: Any, argument: str) -> tuple[Array, Bools]:
    first_seen: dict[object, int] = {}
    try:
        rows = map(first_seen.setdefault, objects, range(len(objects)))
        keys = np.fromiter(rows, np.int64, len(objects))
    except TypeError as error:
        raise ValueError(f"{argument} must hold one plain value per row: {error}") from None
    missing = np.zeros(len(objects), bool)
    if set(map(type, first_seen)) != {str}:
        missing[[row for value, row in first_seen.items() if is_missing(value)]] = True
    return keys, missing[keys]


def _keys_of_list(values: Sequence[Any], argument: str) -> tuple[Array, Bools | None]:
    if type(values[0]) is int and set(map(type, values)) == {int}:
        with contextlib.suppress(OverflowError):
            return np.array(values, np.int64), None
    return _keys_of_objects(values, argument)


def _keys_of_array(array: Array, argument: str) -> tuple[Array, Bools | None]:
    kind = array.dtype.kind
    if kind in "biuUS":
        return array, None
    if kind in "mM":
        return array.astype(np.int64), np.isnat(array)
    if kind == "f" and array.itemsize <= 8:
        return (array.astype(float) + 0.0).view(np.int64), np.isnan(array)  # -0.0 is 0.0
    return _keys_of_objects(array.tolist(), argument)


def _values_at(values: Column, rows: Codes) -> list[Any]:
    if isinstance(values, list | tuple):
        return [values[row] for row in rows.tolist()]
    if hasattr(values, "dictionary_encode"):
        return list(values.take(rows).to_pylist())
    return list(
        values[rows].to_list() if hasattr(values, "to_physical") else values.take(rows).tolist()
    )


def _keys(
    values: Column, argument: str
) -> tuple[Array, Bools | None, Callable[[Codes], list[Any]]]:
    """Keys that are equal where the values are, the missing rows, and a way back."""
    if (
        type(values) is not np.ndarray
        and type_name(values) in _WHOLE
        and not getattr(values, "null_count", 0)
    ):
        values = as_column(values, argument)  # quicker to number than by their library
    if hasattr(values, "factorize"):  # pandas
        keys, distinct = values.factorize()
        return keys, keys < 0, lambda rows: list(distinct[keys[rows]]) if len(distinct) else [None]
    if hasattr(values, "dictionary_encode"):  # Arrow
        if hasattr(values.type, "value_type"):
            values = values.cast(values.type.value_type)
        encoded = values.dictionary_encode()
        encoded = encoded.combine_chunks() if hasattr(encoded, "combine_chunks") else encoded
        missing = np.asarray(values.is_null(nan_is_null=True))
        return (
            np.asarray(encoded.indices.fill_null(-1)),
            missing,
            partial(_values_at, values),
        )
    if hasattr(values, "to_physical") and not values.dtype.is_float():  # Polars
        keys = values.to_physical()
        if not keys.dtype.is_integer() or str(keys.dtype).endswith("128"):
            keys = _polars_keys(keys)
        return (
            keys.fill_null(0).to_numpy(),
            values.is_null().to_numpy(),
            partial(_values_at, values),
        )
    if isinstance(values, list | tuple) and values and not isinstance(values[0], list | np.ndarray):
        return *_keys_of_list(values, argument), partial(_values_at, values)
    array = as_column(values, argument)
    unpack: Callable[[Array], list[Any]] = list if array.dtype.kind in "mM" else np.ndarray.tolist
    return *_keys_of_array(array, argument), lambda rows: unpack(array[rows])


def _polars_keys(series: Any) -> Any:
    """Hashes, which are far quicker than ranks, unless two values share one."""
    hashes = series.hash()
    return hashes if hashes.n_unique() == series.n_unique() else series.rank("dense")


def as_categories(
    values: Column, argument: str, n_rows: int | None, *, allow_missing: bool = False
) -> Categories:
    """Encode a column. A missing value is an error, unless it may form a category."""
    values = values.compute() if is_lazy(values) else values
    if (words := text_words(values)) is not None:
        check_length(len(words), argument, n_rows)
        codes, first_rows = number_hashed(words)
        return Categories(frozen(codes), first_rows, None, partial(_values_at, values))
    keys, missing, values_at = _keys(values, argument)
    check_length(len(keys), argument, n_rows)
    if missing is None or not missing.any():
        return Categories(*number(keys), None, values_at)
    if not allow_missing:
        reject_missing(missing, argument)
    return Categories(*number(np.where(missing, -1, number(keys)[0])), missing, values_at)
