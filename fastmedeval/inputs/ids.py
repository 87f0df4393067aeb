"""Ids of patients, which must say without doubt who is who."""

import re
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Column
from fastmedeval.errors import InputError
from fastmedeval.inputs.categories import Categories, as_categories, number
from fastmedeval.inputs.columns import as_column, several_columns
from fastmedeval.inputs.precision import DOUBLE, precision_of
from fastmedeval.inputs.spelling import lookalikes
from fastmedeval.messages import some

_SCIENTIFIC = re.compile(r"\d[.,]\d+[eE]\+\d\d")
_SPREADSHEET_DIGITS, _SHORTENED_FROM = 6, 1e11  # as in 1.23457E+12
_REREAD = "Read the ids from their source as text"


def _check_floats(ids: Array, precision: int, argument: str) -> None:
    """Refuse floats that have lost an id's last digits."""
    sizes = np.abs(ids)
    if (largest := sizes.max()) >= 2.0**precision:
        raise InputError(
            argument,
            f"{argument} has ids such as {largest:.0f} as floats, which cannot hold every digit, "
            f"so different ids may have become one. {_REREAD}",
        )
    if len(long := sizes[sizes >= _SHORTENED_FROM]):
        steps = 10 ** (np.floor(np.log10(long)) + 1 - _SPREADSHEET_DIGITS)
        if not (long % steps).any():
            raise ValueError(_rounded(argument, f"{long[0]:G}"))


def _rounded(argument: str, example: str) -> str:
    return (
        f"{argument} has ids such as {example}, which a spreadsheet has rounded, "
        f"so different ids may have become one. {_REREAD}"
    )


def check_spellings(ids: Collection[Any], argument: str) -> None:
    """Refuse distinct ids that were rounded, or that may be two spellings of one."""
    if set(map(type, ids)) <= {int}:
        return
    for text in (text for text in ids if isinstance(text, str) and "+" in text):
        if _SCIENTIFIC.fullmatch(text.strip()):
            raise ValueError(_rounded(argument, repr(text)))
    if floats := [value for value in ids if isinstance(value, float)]:
        _check_floats(np.array(floats), DOUBLE, argument)
    if alike := lookalikes(ids):
        raise InputError(
            argument,
            f"{argument} has ids that may be one: {some(alike[0])}"
            + f", and {len(alike) - 1:,} more such sets" * bool(alike[1:])
            + ". Spell them alike if they are; if they are not, replace the ids by numbers",
        )


def check_ids(ids: Categories, values: Column, argument: str) -> None:
    """`check_spellings` of a numbered column, without a look at each id where that is safe."""
    if ids.is_plain and isinstance(ids.names(1)[0], float):
        floats = as_column(values, argument)[ids.first_rows].astype(float)
        _check_floats(floats, precision_of(values), argument)
    elif not ids.is_plain:
        check_spellings(ids.names(), argument)


def _combined(columns: dict[Any, Column], argument: str, n_rows: int | None) -> Categories:
    if not columns:
        raise InputError(argument, f"{argument} must have at least one column")
    parts: list[Categories] = []
    for name, column in columns.items():
        parts.append(as_ids(column, f"{argument}[{name!r}]", n_rows))
        n_rows = len(parts[0].codes)
    ids = parts[0]
    for part in parts[1:]:
        codes, first_rows = number(ids.codes * np.int64(len(part)) + part.codes)
        ids = Categories(codes, first_rows, None, partial(_tuples_at, parts), is_plain=True)
    return ids


def _tuples_at(parts: list[Categories], rows: Codes) -> list[Any]:
    columns = (map(part.names().__getitem__, part.codes[rows].tolist()) for part in parts)
    return list(zip(*columns, strict=True))


def as_ids(values: Column, argument: str, n_rows: int | None) -> Categories:
    """Number the ids of one column or several, and refuse any that leave in doubt who is who."""
    if (columns := several_columns(values)) is not None:
        return _combined(columns, argument, n_rows)
    ids = as_categories(values, argument, n_rows)
    check_ids(ids, values, argument)
    return ids
