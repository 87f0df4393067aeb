"""A file's columns, interpreted as numbers, labels or ids."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from fastmedeval.arrays import Array, Column
from fastmedeval.inputs.columns import reject, reject_missing
from fastmedeval.io.delimited import Delimited
from fastmedeval.io.header import find_column, fold

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
_TRUTH_VALUES = {
    **dict.fromkeys(["true", "t", "yes", "y", "positive"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "negative"], 0),
}
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def _matches(column: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(column, pattern))


def _label(text: str) -> str | float:
    """One spelling for each class: 1, 1.0, Yes and TRUE are the same."""
    folded = fold(text)
    try:
        value = float(_TRUTH_VALUES.get(folded, folded.replace(",", ".")))
    except ValueError:
        return folded
    return int(value) if value.is_integer() else value


def _is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string())


@dataclass(frozen=True)
class Table:
    """Arrow columns by the names that the user gave. Errors carry the column and the row."""

    columns: dict[str, Any]
    place_of: Callable[[int], str]

    def _plain(self, name: str) -> Any:
        column = self.columns[name]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        return pc.utf8_trim_whitespace(column) if _is_text(column) else column

    def _complete(self, name: str) -> Any:
        column = self._plain(name)
        missing = column.is_null(nan_is_null=True)
        if _is_text(column):
            missing = pc.or_(missing, pc.is_in(pc.utf8_lower(column), pa.array(_MISSING)))
        if pc.any(missing).as_py():
            reject_missing(np.asarray(missing), f"column {name!r}")
        return column

    def ids(self, name: str) -> Column:
        """Text stays text: 007 is not 7."""
        return self._complete(name)

    def groups(self, name: str) -> Column:
        """An empty cell is a missing value. Text such as NA or None may be a group's name."""
        column = self._plain(name)
        if not _is_text(column):
            return column
        return pc.if_else(pc.equal(column, ""), None, pc.utf8_normalize(column, "NFC"))

    def numbers(self, name: str) -> Array:
        """With a decimal point or a decimal comma, but not both."""
        column, argument = self._complete(name), f"column {name!r}"
        if not _is_text(column):
            return np.asarray(column)
        if pc.any(pc.match_substring(column, ",")).as_py():
            commas = _matches(column, ",")
            if _matches(column, r"\.").any() or _matches(column, _GROUPED)[commas].all():
                advice = "A comma may mark decimals or thousands; save the numbers without commas"
                reject(commas, argument, "ambiguous number{s}", advice)
            column = pc.replace_substring(column, ",", ".")
        try:
            return np.asarray(column.cast(pa.float64()))
        except pa.ArrowInvalid:
            if all(fold(text) in _TRUTH_VALUES for text in column.unique().to_pylist()):
                return np.asarray(self.labels(name))
            bad = ~_matches(column, _NUMBER)
            advice = f"It is {self.columns[name][int(np.argmax(bad))].as_py()!r}"
            reject(bad, argument, "non-numeric value{s}", advice)
            raise

    def labels(self, name: str) -> Column:
        """Classes, in which case and the spelling of yes and no do not matter."""
        column = self._complete(name)
        if not _is_text(column):
            return np.asarray(column)
        spellings = column.unique()
        classes = [_label(text) for text in spellings.to_pylist()]
        codes = np.asarray(pc.index_in(column, spellings))
        mixed = any(isinstance(name, str) for name in classes)
        return np.array(classes, object if mixed else None)[codes]

    @staticmethod
    def label(text: str | None) -> str | float | None:
        """A class that the user typed, spelt as `labels` spells it."""
        return None if text is None else _label(text)


def read_table(path: Path, names: Sequence[str]) -> Table:
    """Read the named columns of a Parquet or delimited file; `-` is standard input."""
    names = list(dict.fromkeys(names))
    if str(path) == "-":
        content = sys.stdin.buffer.read()
    else:
        with path.open("rb") as file:
            if file.peek(4).startswith(b"PAR1"):
                return _read_parquet(path, names)
            content = pa.input_stream(str(path)).read() if path.suffix == ".gz" else file.read()
    delimited = Delimited(content, names)
    return Table(delimited.read(), delimited.place_of)


def _read_parquet(path: Path, names: Sequence[str]) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        header = file.schema_arrow.names
        found = {name: header[find_column(name, header)] for name in names}
        table = file.read(list(set(found.values())))
    return Table({name: table[found[name]] for name in names}, lambda row: f"row {row + 1}")
