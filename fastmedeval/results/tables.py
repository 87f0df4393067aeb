"""Results as plain records, for JSON and data frames."""

import csv
import functools
import io
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from fastmedeval.results.rows import Average

FORMAT_VERSION = 1
_WHERE_PRESENT = ("delong", "fraction", "threshold_value", "event_units", "readers", "horizons")
_FORMULA_STARTS = ("=", "+", "-", "@")

Columns = dict[str, list[Any]]
Builder = Callable[[], Columns]


@functools.cache
def _names(kind: Any) -> list[str]:
    names = [field.name for field in fields(kind) if field.repr]
    if "group" in names:
        names.insert(names.index("group"), "attribute")
    return names


def record(row: Any) -> dict[str, Any]:
    """A dataclass's shown fields, with a group split into its attribute and its value."""
    values = {name: getattr(row, name, None) for name in _names(row.__class__)}
    if group := values.get("group"):
        values["attribute"], values["group"] = group
    for name in _WHERE_PRESENT:
        if (value := getattr(row, name, None)) is not None:
            values[name] = value
    return values


def strict(value: Any) -> Any:
    """Convert to JSON's types: NaN becomes None, and infinities and other objects become text."""
    if isinstance(value, np.generic) and value.dtype.kind in "iub":  # a duration is an np.integer
        return value.item()
    if isinstance(value, float | np.floating):
        if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        return None if math.isnan(value) else float(value)
    if value is None or isinstance(value, (int, str)):
        return value
    if is_dataclass(value):
        value = record(value)
    if isinstance(value, dict):
        return {str(name): strict(item) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        return strict(value.tolist())
    return list(map(strict, value)) if isinstance(value, list | tuple) else str(value)


def stored(content: Any) -> dict[str, Any]:
    """The stored form of a dictionary or a dataclass."""
    return {"format_version": FORMAT_VERSION, **strict(content)}


def as_json(document: dict[str, Any]) -> str:
    """Of a dictionary that is `strict`."""
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def columns(kind: Any, rows: Sequence[Any]) -> Columns:
    """A table by column. A column that mixes text with other types becomes text."""
    records = [record(row) for row in rows]
    table = {name: [record[name] for record in records] for name in _names(kind)}
    for name, column in table.items():
        kinds = {type(value) for value in column if value is not None}
        if kinds & {tuple, Average} or (
            len(kinds) > 1 and not all(issubclass(k, float) for k in kinds)
        ):
            table[name] = [None if value is None else str(value) for value in column]
    return table


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else float(value)
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r")
    ):
        return f"'{value}"
    return value


def as_csv(table: Columns) -> str:
    """Numbers in full, NaN as an empty cell, and text that stays text in a spreadsheet."""
    content = io.StringIO()
    rows = [table.keys(), *zip(*table.values(), strict=True)]
    csv.writer(content).writerows(map(_cell, row) for row in rows)
    return content.getvalue()
