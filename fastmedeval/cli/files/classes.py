"""Columns of classes: which cells name one, and one name for each class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastmedeval.arrays import Array
from fastmedeval.cli.files.cells import Cells, label, number_or
from fastmedeval.cli.files.header import fold

_FEW_CLASSES = 20


def _key(value: object) -> str | float:
    """Case matters only in single letters, where schemes such as ECG beats use both."""
    text = str(value).strip()
    return number_or(text, fold(text) if text[1:] else text)


def naming_classes(cells: Cells, labels: Sequence[str] | None) -> Cells:
    """The column, in which a word such as None or NA is a class if `labels` has it.

    Without `labels`, none is an error: it is a usual grade, and also Python's missing value.
    """
    if not (cells.is_text and cells.missing.any()):
        return cells
    words = [word for word in cells.missing_words if word]
    if labels:
        return cells.keeping([word for word in words if fold(word) in map(fold, labels)])
    has_names = any(isinstance(label(text), str) for text in cells.present().spellings)
    doubtful = [w for w in words if fold(w) == "none" and (has_names or w != "None")]
    advice = "List every class with --labels; it is a missing value only if the list lacks it"
    cells.reject(cells.spelt(doubtful), "value{s} that may be a class", advice, quote=True)
    hint = "If that is a class, list every class with --labels. Otherwise, "
    return replace(cells, if_missing=hint + cells.if_missing) if words else cells


def naming_outcomes(cells: Cells, named: Sequence[str]) -> Cells:
    """A binary column, in which none is a class if it is `named`, or is one of only two words."""
    if not (cells.is_text and cells.missing.any()):
        return cells
    others = set(map(label, cells.present().spellings))
    is_second = len(others) == 1 and isinstance(others.pop(), str)
    classes = {*map(fold, named), *["none"] * is_second}
    return cells.keeping([word for word in cells.missing_words if fold(word) in classes])


def _are_codes(columns: Sequence[Cells], labels: Sequence[str]) -> bool:
    """Whether numbers such as 250.1 name classes. Measurements seldom repeat."""
    if any(isinstance(_key(text), float) for text in labels):
        return True
    repeat = all(
        len(cells.spellings) <= max(_FEW_CLASSES, len(cells.values) / 2) for cells in columns
    )
    return repeat and any(
        isinstance(_key(v), float) for cells in columns[:1] for v in cells.spellings
    )


class ColumnClasses:
    """One name for each class across several columns: the first spelling that was met."""

    def __init__(self, columns: Sequence[Cells], labels: Sequence[str] = ()) -> None:
        self._names: dict[object, Any] = {}
        present = [column.present() for column in columns]
        spellings = [{fold(str(text)) for text in cells.spellings} for cells in present]
        self._yes_or_no = len(columns) > 1 and all(
            set(map(label, spelling)) <= {0, 1} and len(set(map(label, spelling))) == len(spelling)
            for spelling in spellings
        )
        self.are_codes = _are_codes(present, labels)
        # Among codes, 1 in one column is still 1.0 in another, unless some column has both.
        wholes = [
            [k for k in map(_key, texts) if isinstance(k, int)] for texts in (*spellings, labels)
        ]
        self._whole_codes_differ = any(len(set(whole)) < len(whole) for whole in wholes)

    def name(self, value: object) -> Any:
        """Name the class that a cell, or a word that the user typed, stands for."""
        text, key = str(value).strip(), _key(value)
        if self.are_codes:
            as_written = isinstance(key, float) or (
                isinstance(key, int) and self._whole_codes_differ
            )
            return self._names.setdefault(text if as_written else key, text)
        first = value if isinstance(value, bool) else text if isinstance(key, str) else key
        return self._names.setdefault(label(text) if self._yes_or_no else key, first)

    def of(self, column: Cells) -> Array:
        """Give each row's class."""
        column = column.as_text() if self.are_codes else column
        return column.recode(list(map(self.name, column.spellings)))
