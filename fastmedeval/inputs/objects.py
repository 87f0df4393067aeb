"""Tables of boxes, lesions or marks: their ids, and columns of several numbers a row."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Codes, Column, Floats, frozen
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import as_array, as_numbers, contiguous, named_columns, reject
from fastmedeval.messages import some, suggest

_FARTHEST = 1e50  # so that a volume fits a float


class Objects:
    """A data frame, a mapping of columns or a list of records. It may have no rows."""

    def __init__(self, table: Any, argument: str, id_column: str) -> None:
        if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
            names = dict.fromkeys(name for row in table for name in row)
            table = {name: [row.get(name) for row in table] for name in names}
        columns = named_columns(table)
        if columns is None:
            raise ValueError(f"{argument} must be a data frame or a mapping of columns")
        self.argument, self._columns = argument, columns
        self.n_rows = len(self._column(id_column)) if columns else 0

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            hint = suggest(name, self._columns)
            raise ValueError(
                f"{self.argument} has no column {name!r}.{hint} It has {some(self._columns)}"
            )
        return self._columns[name]

    def _name(self, column: str) -> str:
        return f"{self.argument}[{column!r}]"

    def numbers(self, name: str) -> Floats:
        """One finite number a row."""
        if not self.n_rows:
            return frozen(np.empty(0))
        return contiguous(as_numbers(self._column(name), self._name(name), self.n_rows), float)

    def vectors(self, name: str, widths: Sequence[int]) -> Floats:
        """`[row, number]`, from a matrix or a column of lists."""
        if not self.n_rows:
            return frozen(np.empty((0, widths[0])))
        problem = ValueError(
            f"{self._name(name)} must have {' or '.join(map(str, widths))} numbers in each of "
            f"{self.n_rows:,} rows"
        )
        array = as_array(self._column(name), self._name(name))
        try:
            matrix = contiguous(
                np.array(array.tolist(), float) if array.dtype == object else array, float
            )
        except (TypeError, ValueError):
            raise problem from None
        if matrix.shape not in ((self.n_rows, width) for width in widths):
            raise problem
        if not max(matrix.max(), -matrix.min()) < _FARTHEST:
            reject(~(np.abs(matrix) < _FARTHEST), self._name(name), "missing or infinite value{s}")
        return matrix

    def boxes(self) -> Floats:
        """The lowest corner, then the highest, in two or three dimensions."""
        boxes = self.vectors("box", (4, 6))
        n_axes = boxes.shape[1] // 2
        inverted = np.logical_or.reduce([boxes[:, n_axes + a] < boxes[:, a] for a in range(n_axes)])
        advice = "A box is its lowest corner and then its highest, not a corner and a size"
        self.reject(inverted, "box", "row{s} with a negative size", advice)
        return boxes

    def categories(self, name: str) -> tuple[Codes, list[Any]]:
        """Each row's code, and the value behind each code."""
        if not self.n_rows:
            return np.empty(0, np.int32), []
        found = as_categories(self._column(name), self._name(name), self.n_rows)
        return found.codes, found.names()

    def reject(self, bad: Any, name: str, kind: str, advice: str = "") -> None:
        """Raise if any row of a column is flagged."""
        reject(bad, self._name(name), kind, advice)

    def codes(self, name: str, known: Mapping[Any, int], among: str) -> Codes:
        """Each row's place among values that must include its own."""
        codes, values = self.categories(name)
        places = np.array([known.get(value, -1) for value in values], np.int32)[codes]
        if len(places) and places.min() < 0:
            advice = f"It is {values[codes[np.argmin(places)]]!r}, and {among} has {some(known, 3)}"
            self.reject(places < 0, name, f"value{{s}} not in {among}", advice)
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
    found = as_categories(ids, argument, None)
    reject(found.codes != np.arange(len(found.codes)), argument, "repeated id{s}")
    return {name: position for position, name in enumerate(found.names())}


def check_same_axes(first: Floats, second: Floats, arguments: tuple[str, str]) -> None:
    """Raise unless two tables' boxes or centres have equally many coordinates."""
    if len(first) and len(second) and first.shape[1] != second.shape[1]:
        counts = f"{second.shape[1]} coordinates a row, but {arguments[0]} has {first.shape[1]}"
        raise ValueError(f"{arguments[1]} has {counts}")


def model_tables(tables: Any, argument: str, id_column: str) -> list[tuple[str | None, Any, str]]:
    """Each model's name, its table or file, and how messages call it."""
    keys = {id_column, "annotations", "score", "box", "center"}
    if not isinstance(tables, Mapping) or not tables or tables.keys() & keys:
        return [(None, tables, argument)]
    if not all(isinstance(name, str) for name in tables):
        raise ValueError(f"{argument} must be a table, or map model names, as text, to tables")
    return [(name, own, f"{argument}[{name!r}]") for name, own in tables.items()]
