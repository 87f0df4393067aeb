"""Ids of patients, which must say without doubt who is who."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.inputs.categories import Categories, as_categories
from fastmedeval.inputs.columns import as_column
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
        raise ValueError(
            f"{argument} has ids such as {largest:.0f} as floats, which cannot hold every digit, "
            f"so different ids may have become one. {_REREAD}"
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
    for text in (text for text in ids if isinstance(text, str) and "+" in text):
        if _SCIENTIFIC.fullmatch(text.strip()):
            raise ValueError(_rounded(argument, repr(text)))
    if floats := [value for value in ids if isinstance(value, float)]:
        _check_floats(np.array(floats), DOUBLE, argument)
    if alike := lookalikes(ids):
        raise ValueError(
            f"{argument} has ids that may be one: {some(alike[0])}"
            + f", and {len(alike) - 1:,} more such sets" * bool(alike[1:])
            + ". Spell them alike if they are; if they are not, replace the ids by numbers"
        )


def check_ids(ids: Categories, values: Column, argument: str) -> None:
    """`check_spellings` of a numbered column, without a look at each id where that is safe."""
    if ids.is_plain and isinstance(ids.names(1)[0], float):
        floats = as_column(values, argument)[ids.first_rows].astype(float)
        _check_floats(floats, precision_of(values), argument)
    elif not ids.is_plain:
        check_spellings(ids.names(), argument)


def as_ids(values: Column, argument: str, n_rows: int | None) -> Categories:
    """Number the ids, and refuse any that leave in doubt who is who."""
    ids = as_categories(values, argument, n_rows)
    check_ids(ids, values, argument)
    return ids
