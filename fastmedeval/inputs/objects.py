"""Tables of boxes, lesions or marks: their ids, and columns of several numbers a row."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Column, Floats, frozen
from fastmedeval.errors import InputError, RowError
from fastmedeval.inputs import headings
from fastmedeval.inputs.categories import as_categories, number
from fastmedeval.inputs.columns import (
    as_column,
    as_numbers,
    contiguous,
    named_columns,
    reject,
)
from fastmedeval.inputs.coordinates import as_coordinates, as_corners
from fastmedeval.inputs.headings import BoxFormat, Layout
from fastmedeval.inputs.ids import as_ids
from fastmedeval.inputs.precision import precision_of
from fastmedeval.inputs.rows import together
from fastmedeval.inputs.spelling import as_number, canonical
from fastmedeval.messages import some, suggest

_READINGS = {"xywh": "their lowest corner and their size", "cxcywh": "their centre and their size"}


def table_columns(table: Any, argument: str) -> dict[Any, Column]:
    """The columns of a data frame, a mapping of columns or a list of records."""
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        table = {name: [row.get(name) for row in table] for name in names}
    if (columns := named_columns(table)) is None:
        raise InputError(argument, f"{argument} must be a data frame or a mapping of columns")
    return together(**{argument: columns})[argument]  # type: ignore[no-any-return]


class Objects:
    """A table's rows that have a box or a centre. There may be none.

    A row without coordinates only lists its image or case. Columns are asked for by what they
    hold, and go by any of their usual names.
    """

    def __init__(
        self,
        table: Any,
        argument: str,
        id_column: str,
        box_format: BoxFormat | None = None,
        *,
        by_center: bool = False,
    ) -> None:
        self.argument, self._id_column = argument, id_column
        self._columns = table_columns(table, argument)
        self._chosen: dict[str, Any] = {}
        self._categories: dict[Any, tuple[Codes, list[Any]]] = {}
        self._kept: Array | None = None  # the rows with coordinates, unless all have them
        self._layout = Layout([], None)
        ids = self._column(id_column) if self._columns else ()
        if isinstance(ids, str) or not hasattr(ids, "__len__") or getattr(ids, "ndim", 1) == 0:
            raise ValueError(f"{self._name(id_column)} must hold one id a row, not {ids!r}")
        self._n_listed = len(ids)
        self._places = self._read_places(box_format, by_center)
        self.n_rows, self.n_blank = len(self._places), self._n_listed - len(self._places)

    def __contains__(self, role: str) -> bool:
        return bool(self.candidates(role))

    def candidates(self, role: str) -> list[Any]:
        """The names of the columns that may hold something."""
        return headings.candidates(role, self._columns)

    def choose(self, role: str, name: Any) -> None:
        """Say which of the candidates to read."""
        self._chosen[role] = name

    def _heading(self, role: str) -> Any:
        if role not in self._chosen:
            if len(found := self.candidates(role)) > 1:
                raise InputError(
                    self.argument, f"{self.argument} has {some(found)}; rename one to {role!r}"
                )
            self._chosen[role] = found[0] if found else self._lacks(role)
        return self._chosen[role]

    def _lacks(self, name: str, advice: str = "") -> Any:
        hint = suggest(name, self._columns)
        raise InputError(
            self.argument,
            f"{self.argument} has no column {name!r}.{hint} It has {some(self._columns)}{advice}",
        )

    def _column(self, role: str) -> Column:
        return self._columns[self._heading(role)]

    def _name(self, role: str) -> str:
        return f"{self.argument}[{self._heading(role)!r}]"

    def _find_layout(self, box_format: BoxFormat | None, by_center: bool) -> Layout:
        if by_center and (layout := headings.center_layout(self._columns)):
            return layout
        layout = headings.box_layout(self._columns, box_format, self.argument)
        if layout is not None and not by_center:
            return layout
        advice = ". Boxes need min_iou=, the overlap that is a hit" * (layout is not None)
        return self._lacks("center" if by_center else "box", advice)  # type: ignore[no-any-return]

    def _read_places(self, box_format: BoxFormat | None, by_center: bool) -> Floats:
        widths = (2, 3) if by_center else (4, 6)
        if not self._n_listed:
            return frozen(np.empty((0, widths[0])))
        self._layout = self._find_layout(box_format, by_center)
        self.choose("place", self._layout.columns[0])
        columns = {
            f"{self.argument}[{heading!r}]": self._columns[heading]
            for heading in self._layout.columns
        }
        matrix, blank = as_coordinates(columns, self._n_listed, widths)
        if blank is not None:
            self._check_blanks(blank)
            self._kept = np.flatnonzero(~blank)
            matrix = matrix[self._kept]
        return contiguous(matrix, float)

    def _check_blanks(self, blank: Bools) -> None:
        """A row without coordinates must not say that something is there."""
        advice = "Give its coordinates, or remove the row"
        for name in (n for role in ("score", "diameter", "target") for n in self.candidates(role)):
            argument = f"{self.argument}[{name!r}]"
            values = as_column(self._columns[name], argument, self._n_listed)[blank]
            found = blank.copy()
            found[blank] = [bool(as_number(canonical(v))) and v == v for v in values.tolist()]
            reject(found, argument, "row{s} with a value but no coordinates", advice)
        for name in self.candidates("label")[:1]:
            codes, labels = self._all_categories(name, allow_missing=True)
            found = blank & np.isin(codes, codes[~blank]) & (len(labels) > 1)
            kind = "row{s} with a class of objects but no coordinates"
            reject(found, f"{self.argument}[{name!r}]", kind, advice)

    @contextlib.contextmanager
    def _counting_every_row(self) -> Iterator[None]:
        """Errors name the user's row, although blank ones were set aside."""
        try:
            yield
        except RowError as error:
            row = error.row if self._kept is None else int(self._kept[error.row])
            raise RowError(error.argument, error.problem, row, error.advice) from None

    def reject(self, bad: Any, role: str, kind: str, advice: str = "") -> None:
        """Raise if any row of a column is flagged."""
        if bad.any():
            with self._counting_every_row():
                reject(bad, self._name(role), kind, advice)

    def numbers(self, role: str) -> Floats:
        """One finite number a row."""
        if not self.n_rows:
            return frozen(np.empty(0))
        values = as_column(self._column(role), self._name(role), self._n_listed)
        with self._counting_every_row():
            values = values if self._kept is None else values[self._kept]
            return contiguous(as_numbers(values, self._name(role), self.n_rows), float)

    def precision(self, role: str) -> int:
        """Give the precision of a column's own type."""
        if not self.n_rows:
            return precision_of(())
        column = self._column(role)
        if self._kept is not None and isinstance(column, list | tuple):
            column = [column[row] for row in self._kept.tolist()]
        return precision_of(column)

    def centers(self) -> Floats:
        """Give each object's centre, in two or three dimensions."""
        return self._places

    def boxes(self) -> tuple[Floats, Floats]:
        """The lowest corner and then the highest, and each box's area or volume."""
        box_format = self._layout.box_format or "xyxy"
        corners, volumes, inverted = as_corners(self._places, box_format)
        advice = (
            "A box is its lowest corner and then its highest, not a corner and a size; "
            "for that, pass box_format=xywh"
        )
        self.reject(
            inverted, "place", "row{s} with a negative size", advice * (box_format == "xyxy")
        )
        return corners, volumes

    def _all_categories(self, name: Any, allow_missing: bool) -> tuple[Codes, list[Any]]:
        if name not in self._categories:
            column, argument = self._columns[name], f"{self.argument}[{name!r}]"
            found = as_categories(column, argument, self._n_listed, allow_missing=allow_missing)
            self._categories[name] = found.codes, found.names()
        return self._categories[name]

    def ids(self) -> list[Any]:
        """The distinct ids, with those of the rows without coordinates."""
        if not self._n_listed:
            return []
        return self._all_categories(self._heading(self._id_column), False)[1]

    def id_codes(self, known: Mapping[Any, int], among: str) -> Codes:
        """Each row's place among ids that must include its own."""
        if not self._n_listed:
            return frozen(np.empty(0, np.int32))
        codes, ids = self._all_categories(self._heading(self._id_column), False)
        places = _look_up(codes, ids, known, self._name(self._id_column), among)
        return places if self._kept is None else frozen(places[self._kept])

    def labels(self, name: Any = None) -> tuple[Codes, list[Any]]:
        """Each row's code, and the label behind each code; by default, in the chosen column."""
        if not self.n_rows:
            return np.empty(0, np.int32), []
        name = self._heading("label") if name is None else name
        codes, labels = self._all_categories(name, self._kept is not None)
        if self._kept is None:
            return codes, labels
        codes = codes[self._kept]
        with self._counting_every_row():
            missing = np.array([label is None for label in labels])[codes]
            reject(missing, f"{self.argument}[{name!r}]", "missing value{s}")
        numbered, first_rows = number(codes)
        return numbered, [labels[code] for code in codes[first_rows].tolist()]

    def label_codes(self, known: Mapping[Any, int], among: str) -> Codes:
        """Each row's place among labels that must include its own."""
        if not self.n_rows:
            return frozen(np.empty(0, np.int32))
        with self._counting_every_row():
            return _look_up(*self.labels(), known, self._name("label"), among)

    def notes(self) -> Iterator[str]:
        """How the table was read, where its names left a choice."""
        if renamed := [
            f"{name!r} as {role}"
            for role, name in self._chosen.items()
            if role not in (name, "place")
        ]:
            yield f"Columns of {self.argument}: {', '.join(renamed)}."
        for role in (role for role in ("label", "crowd") if self._chosen.get(role) == role):
            if unused := headings.candidates(role, (n for n in self._columns if n != role)):
                yield f"{self.argument} has {role!r}, so {some(unused)} was not used."
        if reading := _READINGS.get(self._layout.box_format or ""):
            yield f"The boxes of {self.argument} were read as {reading}."
        if self.n_blank:
            yield f"Rows of {self.argument} that list an id without coordinates: {self.n_blank:,}."


def _look_up(
    codes: Codes, values: Sequence[Any], known: Mapping[Any, int], argument: str, among: str
) -> Codes:
    places = np.array([known.get(value, -1) for value in values], np.int32).take(codes)
    if places.min() < 0:
        advice = f"It is {values[codes[np.argmin(places)]]!r}, and {among} has {some(known, 3)}"
        reject(places < 0, argument, f"value{{s}} not in {among}", advice)
    return frozen(places)


def in_order(values: Iterable[Any]) -> list[Any]:
    """Distinct values, sorted even if their types differ."""
    distinct = set(values)
    try:
        return sorted(distinct)
    except TypeError:
        return sorted(distinct, key=repr)


def number_ids(ids: Column, argument: str) -> dict[Any, int]:
    """The position of each id in a column that must repeat none."""
    found = as_ids(ids, argument, None)
    reject(found.codes != np.arange(len(found.codes)), argument, "repeated id{s}")
    return {name: position for position, name in enumerate(found.names())}


def check_same_axes(first: Floats, second: Floats, arguments: tuple[str, str]) -> None:
    """Raise unless two tables' boxes or centres have equally many coordinates."""
    if len(first) and len(second) and first.shape[1] != second.shape[1]:
        counts = f"{second.shape[1]} coordinates a row, but {arguments[0]} has {first.shape[1]}"
        raise ValueError(f"{arguments[1]} has {counts}")


def model_tables(tables: Any, argument: str, id_column: str) -> list[tuple[str | None, Any, str]]:
    """Each model's name, its table or file, and how messages call it."""
    if not isinstance(tables, Mapping) or not tables or headings.is_table(tables, id_column):
        return [(None, tables, argument)]
    if not all(isinstance(name, str) for name in tables):
        raise InputError(
            argument, f"{argument} must be a table, or map model names, as text, to tables"
        )
    return [(name, table, f"{argument}[{name!r}]") for name, table in tables.items()]
