"""Ids, strata, groups and classes of any type as integer codes.

Values are the same whatever their container, numeric type or Unicode form. Codes follow first
appearance, so renaming the ids never affects a result.
"""

import contextlib
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Column, frozen
from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import (
    as_column,
    check_length,
    contiguous,
    is_missing,
    reject_missing,
    type_name,
)
from fastmedeval.inputs.spelling import canonical
from fastmedeval.inputs.text import is_plain_text, text_words
from fastmedeval.kernels.columns.codes import number_dense, number_hashed

_WHOLE = ("int8", "int16", "int32", "int64")  # as NumPy, pandas and Arrow name them
_NOT_TEXT = re.compile(r"(?i)u?int|float|double|bool|date|time|extension<arrow.uuid")
_UNWRAPPED = {str, int, float, bool, bytes, type(None)}


@dataclass(frozen=True)
class Categories:
    """A code per row, and the first row that has each code."""

    codes: Codes
    first_rows: Codes
    missing: Bools | None  # per row; such rows share one code
    _values_at: Callable[[Codes], list[Any]]
    is_plain: bool = False  # known to hold no two spellings of one value

    def __len__(self) -> int:
        return len(self.first_rows)

    def renamed(self, names: Sequence[Any]) -> Categories:
        """Give a copy with these values behind the codes."""
        codes = self.codes
        return replace(self, _values_at=lambda rows: [names[code] for code in codes[rows].tolist()])

    def names(self, most: int | None = None) -> list[Any]:
        """The values behind the first codes as plain Python objects; None if missing."""
        rows = self.first_rows[:most]
        values = self._values_at(rows)
        if not _UNWRAPPED.issuperset(map(type, values)):
            values = [value if type(value) is str else canonical(value) for value in values]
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
        rows = map(first_seen.setdefault, objects, range(len(objects)), strict=False)
        keys = np.fromiter(rows, np.int64, len(objects))
        kinds = set(map(type, first_seen))
        if not kinds <= _UNWRAPPED:  # a tensor, for one, is a key that equals only itself
            wrapped, first_seen, merged = first_seen, {}, np.empty_like(keys)
            for value, row in wrapped.items():
                merged[row] = first_seen.setdefault(canonical(value), row)
            keys = merged[keys]
    except TypeError as error:
        raise InputError(
            argument, f"{argument} must hold one plain value per row: {error}"
        ) from None
    missing = np.zeros(len(objects), bool)
    if kinds != {str}:
        missing[[row for value, row in first_seen.items() if is_missing(value)]] = True
    return keys, missing[keys]


def _unboxed(values: Column, argument: str) -> Column:
    """Python's integers as an array, and other objects of pandas as NumPy's."""
    if hasattr(values, "factorize") and type_name(values) == "object":
        values = as_column(values, argument)
    boxed = isinstance(values, list | tuple) or (type_name(values) == "object" and values.ndim == 1)
    if boxed and len(values) and type(values[0]) is int and set(map(type, values)) == {int}:
        with contextlib.suppress(OverflowError):
            return np.array(values, np.int64)
    return values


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
        if hasattr(values.type, "index_type"):
            values = values.cast(values.type.value_type)
        if values.type.num_fields:
            raise InputError(
                argument, f"{argument} must hold one plain value per row, not {values.type}"
            )
        stored = values.cast(getattr(values.type, "storage_type", values.type))
        encoded = stored.dictionary_encode()
        encoded = encoded.combine_chunks() if hasattr(encoded, "combine_chunks") else encoded
        missing = np.asarray(stored.is_null(nan_is_null=True))
        return np.asarray(encoded.indices.fill_null(-1)), missing, partial(_values_at, values)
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
        return *_keys_of_objects(values, argument), partial(_values_at, values)
    array = as_column(values, argument)
    unpack: Callable[[Array], list[Any]] = list if array.dtype.kind in "mM" else np.ndarray.tolist
    return *_keys_of_array(array, argument), lambda rows: unpack(array[rows])


def _polars_keys(series: Any) -> Any:
    """Hashes, which are far quicker than ranks, unless two values share one."""
    hashes = series.hash()
    return hashes if hashes.n_unique() == series.n_unique() else series.rank("dense")


def _distinct(values: Column, found: Categories) -> Column:
    """A column that holds each value, left to its own library where that is quicker."""
    if type_name(values) == "category":  # pandas
        return values.dtype.categories
    if hasattr(values, "dictionary_encode"):
        taken = values.take(found.first_rows)
        return taken.cast(taken.type.value_type) if hasattr(taken.type, "index_type") else taken
    if type_name(values).startswith(("Categorical", "Enum")):  # Polars
        return values.gather(found.first_rows).cast(str)
    return found.names()


def _is_plain(values: Column, found: Categories) -> bool:
    if _NOT_TEXT.match(type_name(values)):
        return True
    distinct = _distinct(values, found)
    if (words := text_words(distinct)) is not None:
        return is_plain_text(words, np.arange(len(words), dtype=np.int32))
    return bool(_NOT_TEXT.match(type_name(distinct)))


def _number_values(
    values: Column, argument: str, n_rows: int | None, allow_missing: bool
) -> Categories:
    keys, missing, values_at = _keys(values, argument)
    check_length(len(keys), argument, n_rows)
    if missing is None or not missing.any():
        return Categories(*number(keys), None, values_at)
    if not allow_missing:
        reject_missing(missing, argument)
    return Categories(*number(np.where(missing, -1, number(keys)[0])), missing, values_at)


def _composed(found: Categories) -> Categories:
    """Give one code to all the Unicode forms of a text."""
    spellings = found.names()
    names = [canonical(name) if isinstance(name, str) else name for name in spellings]
    if all(map(operator.is_, names, spellings, strict=False)):
        return found
    merged, firsts = number(_keys_of_objects(names, "")[0])
    codes, first_rows = frozen(merged[found.codes]), found.first_rows[firsts]
    return replace(found, codes=codes, first_rows=first_rows).renamed([names[i] for i in firsts])


def as_categories(
    values: Column,
    argument: str,
    n_rows: int | None,
    *,
    allow_missing: bool = False,
    as_spelt: bool = False,
) -> Categories:
    """Encode a column. A missing value is an error, unless it may form a category.

    `as_spelt` keeps the Unicode forms of a text apart, as scikit-learn does.
    """
    if (words := text_words(values)) is not None:
        check_length(len(words), argument, n_rows)
        codes, first_rows = number_hashed(words)
        found = Categories(frozen(codes), first_rows, None, partial(_values_at, values))
        is_plain = is_plain_text(words, first_rows)
    else:
        values = _unboxed(values, argument)
        found = _number_values(values, argument, n_rows, allow_missing)
        is_plain = _is_plain(values, found)
    return replace(found, is_plain=is_plain) if is_plain or as_spelt else _composed(found)
