"""One column of a file, interpreted as numbers, labels, ids or dates."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmedeval.arrays import Array, Bools, Column
from fastmedeval.errors import RowError
from fastmedeval.inputs.columns import reject
from fastmedeval.io import calendar
from fastmedeval.io.header import fold
from fastmedeval.lazy import cached_property

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
_TRUTH_VALUES = {
    **dict.fromkeys(["true", "t", "yes", "y", "positive"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "negative"], 0),
}
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def _matches(column: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(column, pattern))


def _number_or(text: str, otherwise: str) -> str | float:
    try:
        value = float(text.replace(",", ".").replace("_", "?"))  # Python would read 1_0 as 10
    except ValueError:
        return otherwise
    return int(value) if value.is_integer() else value if np.isfinite(value) else otherwise


def label(text: str) -> str | float:
    """One spelling for each of two classes: 1, 1.0, Yes and TRUE are the same."""
    return _TRUTH_VALUES.get(fold(text), _number_or(text, fold(text)))


@dataclass(frozen=True)
class Cells:
    """Errors name the column and the place in the file."""

    name: str
    stem: str  # what a wildcard stood for, or else the name
    values: Any  # an Arrow array
    place_of: Callable[[int], str]
    notes: Sequence[str] = ()  # what a report that uses the column should say of its file

    def take(self, rows: Array) -> "Cells":
        """Some rows, which keep their places in the file."""
        return replace(
            self, values=self.values.take(rows), place_of=lambda row: self.place_of(int(rows[row]))
        )

    def reject(self, bad: Bools, kind: str, advice: str = "", *, quote: bool = False) -> None:
        """Raise if any row is flagged."""
        try:
            reject(bad, f"column {self.name!r}", kind)
        except RowError as error:
            found = f"It is {self.values[error.row].as_py()!r}" * quote
            parts = error.describe(self.place_of(error.row)), found, advice
            raise ValueError(". ".join(filter(None, parts))) from None

    @cached_property
    def _plain(self) -> Any:
        column = self.values
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_nested(column.type):
            raise ValueError(f"column {self.name!r} holds {column.type}, not one value a row")
        if column.type in (pa.string(), pa.large_string(), pa.string_view()):
            return pc.utf8_trim_whitespace(column.cast(pa.large_string()))
        return column

    @property
    def is_text(self) -> bool:
        """Every column of a CSV or a workbook is."""
        return bool(self._plain.type == pa.large_string())

    @cached_property
    def missing(self) -> Bools:
        """The empty cells, and those that say NA or the like."""
        missing = self._plain.is_null(nan_is_null=True)
        if self.is_text:
            words = pa.array(_MISSING, pa.large_string())
            missing = pc.or_(missing, pc.is_in(pc.utf8_lower(self._plain), words))
        return np.asarray(missing) if pc.any(missing).as_py() else np.zeros(len(missing), bool)

    def ids(self) -> Column:
        """Text stays text: 007 is not 7."""
        self.reject(
            self.missing,
            "missing value{s}",
            "In a table of predictions, --drop-missing leaves such rows out",
        )
        return self._plain

    def groups(self) -> Column:
        """An empty cell is a missing value. Text such as NA or None may be a group's name."""
        if not self.is_text:
            return self._plain
        names = pc.unique(self._plain)  # before version 26, Arrow cannot compose letters itself
        composed = [unicodedata.normalize("NFC", own) if own else None for own in names.to_pylist()]
        return pa.array(composed, pa.large_string()).take(pc.index_in(self._plain, names))

    def _as_text_numbers(self, column: Any) -> Array:
        if pc.any(pc.match_substring(column, ",")).as_py():
            commas = _matches(column, ",")
            if _matches(column, r"\.").any() or _matches(column, _GROUPED)[commas].all():
                advice = "A comma may mark decimals or thousands; save the numbers without commas"
                self.reject(commas, "ambiguous number{s}", advice, quote=True)
            column = pc.replace_substring(column, ",", ".")
        try:
            return np.asarray(column.cast(pa.float64()))
        except pa.ArrowInvalid:
            if all(fold(text) in _TRUTH_VALUES for text in column.unique().to_pylist()):
                return np.asarray(self.labels())
            self.reject(~_matches(column, _NUMBER), "non-numeric value{s}", quote=True)
            raise

    def numbers(self) -> Array:
        """With a decimal point or a decimal comma, but not both."""
        column = self.ids()
        return self._as_text_numbers(column) if self.is_text else np.asarray(column)

    @cached_property
    def spellings(self) -> list[Any]:
        """The distinct values, in order of appearance."""
        return list(self.ids().unique().to_pylist())

    def recode(self, meanings: Sequence[Any]) -> Array:
        """Each row's meaning, given those of the `spellings`."""
        codes = np.asarray(pc.index_in(self._plain, pa.array(self.spellings, self._plain.type)))
        mixed = any(isinstance(meaning, str) for meaning in meanings)
        return np.asarray(np.array(meanings, object if mixed else None)[codes])

    def labels(self) -> Array:
        """Two classes, in which case and the spelling of yes and no do not matter."""
        if not self.is_text:
            return np.asarray(self.ids())
        return self.recode(list(map(label, self.spellings)))

    def days(self, date_format: str | None) -> Column:
        """Dates in any spelling that allows only one reading."""
        if pa.types.is_temporal(self._plain.type):
            return self.ids()
        text = self.ids().cast(pa.large_string())
        if date_format is None:  # far fewer days than moments
            text = pc.replace_substring_regex(text, calendar.TIME, "")
        dates = replace(self, values=text)
        advice = "State the order with --date-format, such as %d/%m/%Y"
        try:
            days = calendar.read_days(dates.spellings, date_format)
        except calendar.AmbiguousDateError as error:
            first = dates.recode(np.arange(len(dates.spellings)).tolist()) == error.place
            self.reject(first, "date{s} that can be read in two ways", advice, quote=True)
        found = dates.recode(np.array(days, "datetime64[D]"))  # type: ignore[arg-type]
        self.reject(np.isnat(found), "value{s} that cannot be read as a date", advice, quote=True)
        return found

    def with_gaps(self, read: Callable[["Cells"], Array]) -> Array:
        """`read` for a column that may have missing values, which become NaN."""
        if not self.missing.any():
            return read(self)
        known = np.flatnonzero(~self.missing)
        values = read(self.take(known)) if len(known) else np.empty(0)
        filled = np.full(len(self.missing), np.nan, object if values.dtype.kind == "O" else float)
        filled[known] = values
        return filled


class Classes:
    """One name for each class across several columns: the first spelling that was met.

    Case matters only in single letters, where schemes such as ECG beats use both.
    """

    def __init__(self, columns: Sequence[Cells]) -> None:
        self._names: dict[object, Any] = {}
        present = (
            own.take(np.flatnonzero(~own.missing)) if own.missing.any() else own for own in columns
        )
        spellings = [{fold(str(text)) for text in own.spellings} for own in present]
        self._yes_or_no = len(columns) > 1 and all(
            set(map(label, own)) <= {0, 1} and len(set(map(label, own))) == len(own)
            for own in spellings
        )

    def name(self, value: object) -> Any:
        """Of a cell, a column's name or a word that the user typed."""
        text = str(value).strip()
        key = _number_or(text, fold(text) if text[1:] else text)
        first = value if isinstance(value, bool) else text if isinstance(key, str) else key
        return self._names.setdefault(label(text) if self._yes_or_no else key, first)

    def of(self, column: Cells) -> Array:
        """Each row's class."""
        return column.recode(list(map(self.name, column.spellings)))

    @property
    def met(self) -> list[Any]:
        """The classes so far."""
        return list(self._names.values())
