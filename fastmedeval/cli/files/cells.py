"""One column of a file, interpreted as numbers, labels, ids or dates."""

import unicodedata
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Column, frozen
from fastmedeval.cli.files import calendar
from fastmedeval.cli.files.header import fold
from fastmedeval.cli.files.missing import FORMULA_ERROR, WORDS
from fastmedeval.errors import RowError
from fastmedeval.inputs.columns import reject
from fastmedeval.kernels.columns.rows import flag_equal

_TRUTH_VALUES = {
    **dict.fromkeys(["true", "t", "yes", "y", "positive"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "negative"], 0),
}
_TEXT = pa.string(), pa.large_string(), pa.string_view()
_GLIMPSE = 100  # rows
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def _matches(column: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(column, pattern))


def number_or(text: str, otherwise: str) -> str | float:
    """The finite number that a text spells, if it does."""
    try:
        value = float(text.replace(",", ".").replace("_", "?"))  # Python would read 1_0 as 10
    except ValueError:
        return otherwise
    return int(value) if value.is_integer() else value if np.isfinite(value) else otherwise


def label(text: str) -> str | float:
    """One spelling for each of two classes: 1, 1.0, Yes and TRUE are the same."""
    return _TRUTH_VALUES.get(fold(text), number_or(text, fold(text)))


def _respelt(column: Any, spell: Callable[[list[Any]], list[str | None]]) -> Any:
    """Text for each row, given a function of the distinct values."""
    distinct = pc.unique(column)
    texts = pa.array(spell(distinct.to_pylist()), pa.large_string())
    return texts.take(pc.index_in(column, distinct))


def composed(text: Any) -> Any:
    """Accents in one form, and null if empty."""
    return _respelt(
        text, lambda all_: [unicodedata.normalize("NFC", t) if t else None for t in all_]
    )


def _spell_bytes(values: list[bytes | None]) -> list[str | None]:
    """As text if all are text, and else as a file of text would have a UUID or a hash."""
    texts = [None if raw is None else raw.decode(errors="surrogateescape") for raw in values]
    if all(text.isprintable() and text == text.strip() for text in filter(None, texts)):
        return texts
    return [
        (str(uuid.UUID(bytes=raw)) if len(raw) == 16 else raw.hex()) if raw else None
        for raw in values
    ]


@dataclass(frozen=True)
class Cells:
    """Errors name the column and the place in the file."""

    name: str
    stem: str  # what a wildcard stood for, or else the name
    values: Any  # an Arrow array
    place_of: Callable[[int], str]
    notes: Sequence[str] = ()  # what a report that uses the column should say of its file
    heading: str = ""  # as the file spells the name
    model: str | None = None  # the name of its file of predictions
    kept: Sequence[str] = ()  # words such as None that are values here
    if_missing: str = "--drop-missing leaves such rows out"

    def take(self, rows: Array) -> Cells:
        """Some rows, which keep their places in the file."""
        return replace(
            self, values=self.values.take(rows), place_of=lambda row: self.place_of(int(rows[row]))
        )

    def keeping(self, words: Sequence[str]) -> Cells:
        """The column, in which these spellings are not missing values."""
        return replace(self, kept=[*self.kept, *words]) if words else self

    def present(self) -> Cells:
        """The rows that have a value."""
        return self.take(np.flatnonzero(~self.missing)) if self.missing.any() else self

    def as_text(self) -> Cells:
        """The column as a file of text would have it. The float 101.0 becomes 101."""
        if self.is_text:
            return self
        column = self._plain
        if pa.types.is_floating(column.type):
            numbers = np.asarray(column)
            exact = np.abs(numbers) <= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
            if (exact & (np.trunc(numbers) == numbers)).all():  # Arrow would write 1e+10
                column = pa.chunked_array([numbers.astype(np.int64)])
        return replace(self, values=column.cast(pa.large_string()))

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
        if isinstance(column.type, pa.BaseExtensionType):
            column = column.cast(column.type.storage_type)
        if pa.types.is_nested(column.type):
            raise ValueError(f"column {self.name!r} holds {column.type}, not one value a row")
        if "binary" in str(column.type):
            return _respelt(column.cast(pa.large_binary()), _spell_bytes)
        if column.type in _TEXT:
            return pc.utf8_trim_whitespace(column.cast(pa.large_string()))
        return column

    @property
    def holds_lists(self) -> bool:
        """Whether each cell is a list, such as the scores of every class."""
        return "list<" in str(self.values.type).partition(":")[0]

    @property
    def is_text(self) -> bool:
        """The columns of a CSV or a workbook are, but for bare scores."""
        return self.values.type in _TEXT or (not self.holds_lists and self._plain.type in _TEXT)

    @cached_property
    def _tidy_numbers(self) -> Array | None:
        """A column of text in which every cell is a bare number, as most are; else None."""
        if self.values.type not in _TEXT[:2]:
            return None
        numbers = np.empty(len(self.values))

        def convert(rows: slice) -> None:
            numbers[rows] = np.asarray(self.values[rows].cast(pa.float64()))

        try:
            convert(slice(_GLIMPSE))  # Arrow is slow to refuse a whole column
            parallel.run(convert, parallel.chunks(len(numbers)), None)
        except pa.ArrowInvalid:
            return None
        return None if np.isnan(numbers).any() else numbers

    def spelt(self, words: Sequence[str]) -> Bools:
        """The cells of a column of text that are one of these words."""
        return np.asarray(pc.is_in(self._plain, pa.array(words, pa.large_string())))

    @cached_property
    def missing(self) -> Bools:
        """The empty cells, and those that say NA or the like."""
        if self._tidy_numbers is not None:
            return np.zeros(len(self.values), bool)
        missing = (self.values if self.holds_lists else self._plain).is_null(nan_is_null=True)
        if self.is_text:
            words = pa.array(WORDS, pa.large_string())
            missing = pc.or_(missing, pc.is_in(pc.ascii_lower(self._plain), words))
        if not pc.any(missing).as_py():
            return np.zeros(len(missing), bool)
        flags = np.asarray(missing)
        return flags & ~self.spelt(self.kept) if self.kept and self.is_text else flags

    @property
    def missing_words(self) -> list[str]:
        """How a column of text spells its missing values."""
        return list(self._plain.filter(self.missing).drop_null().unique().to_pylist())

    def _reject_missing(self) -> None:
        if self.missing.any():
            words = self.missing_words if self.is_text else []
            is_name = any(fold(word) == "none" and word != "None" for word in words)
            advice = "If none is a name, spell it otherwise" if is_name else self.if_missing
            advice = "The column is empty" if self.missing.all() and not any(words) else advice
            first = self.values[int(np.argmax(self.missing))].as_py()
            is_word = isinstance(first, str) and bool(first.strip())
            self.reject(self.missing, "missing value{s}", advice, quote=is_word)

    def _without_formula_errors(self) -> Column:
        if self.is_text and pc.any(pc.starts_with(self._plain, "#")).as_py():
            failed = _matches(self._plain.fill_null(""), FORMULA_ERROR)
            advice = "Mend the formula, or empty the cell"
            self.reject(failed, "spreadsheet error{s}", advice, quote=True)
        return self._plain

    def ids(self) -> Column:
        """Text stays text: 007 is not 7."""
        self._reject_missing()
        return self._without_formula_errors()

    def groups(self) -> Column:
        """An empty cell is a missing value. Text such as NA or None may be a group's name."""
        return composed(self._without_formula_errors()) if self.is_text else self._plain

    def lists(self) -> Column:
        """A list a row, as Arrow holds them."""
        self._reject_missing()
        return self.values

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
        """Read numbers with a decimal point or a decimal comma, but not both."""
        if self._tidy_numbers is not None:
            return self._tidy_numbers
        self._reject_missing()
        if pa.types.is_temporal(self._plain.type):
            raise ValueError(f"column {self.name!r} must be numeric, not {self._plain.type}")
        return self._as_text_numbers(self._plain) if self.is_text else np.asarray(self._plain)

    def numbers_or_durations(self) -> Column:
        """Numbers, unless the file has a type for lengths of time."""
        return self.ids() if pa.types.is_duration(self._plain.type) else self.numbers()

    def finite_numbers(self) -> Array:
        """Refuse missing numbers here, where the task's own error would not name the column."""
        numbers = self.numbers()
        self.reject((numbers == np.inf) | (numbers == -np.inf), "infinite value{s}")
        return numbers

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
        numbers, is_one = self._tidy_numbers, np.empty(len(self.values), bool)
        if numbers is not None and not flag_equal(frozen(numbers), 1, 0, is_one):
            return np.asarray(is_one.view(np.int8))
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

    def with_gaps(self, read: Callable[[Cells], Array]) -> Array:
        """`read` for a column that may have missing values, which become NaN."""
        if not self.missing.any():
            return read(self)
        known = np.flatnonzero(~self.missing)
        values = read(self.take(known)) if len(known) else np.empty(0)
        filled = np.full(len(self.missing), np.nan, object if values.dtype.kind == "O" else float)
        filled[known] = values
        return filled
