"""Excel and OpenDocument workbooks, whose cells become the text that a CSV would hold."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported

from fastmedeval.cli.files.header import SEARCHED_RECORDS, count_found, fold
from fastmedeval.messages import some, suggest


def _text(cell: object) -> str:
    """Workbooks hold every number as a float, but 7.0 is the id 7."""
    if isinstance(cell, CellError):
        return cell.value
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _holds_something(record: Sequence[object]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in record)


@contextlib.contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook: {error}") from None


def _load(book: CalamineWorkbook, name: str) -> tuple[Any, Any]:
    """A sheet and its merged cells, which OpenDocument's reader does not give."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), ()
    return sheet, sheet.merged_cell_ranges


def _find_header(sheet: Any, wanted: Sequence[str]) -> tuple[int, int, int]:
    """How much of `wanted` the best record has, its filled cells, and minus its row."""
    top = (sheet.start or (0,))[0]
    records = sheet.to_python(skip_empty_area=False, nrows=top + SEARCHED_RECORDS)
    names = ([_text(cell) for cell in record if cell != ""] for record in records)
    rated = (
        (count_found(wanted, row_names), len(row_names), -row)
        for row, row_names in enumerate(names)
        if row_names
    )
    return max(rated, default=(-1, 0, 0))


class Workbook:
    """The one sheet that has the wanted columns, or the sheet that the user names."""

    notes: Sequence[str] = ()

    def __init__(self, content: bytes, wanted: Sequence[str], sheet: str | None) -> None:
        with _readable():
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            names = [name for name in book.sheet_names if not sheet or fold(name) == fold(sheet)]
            if not names:
                known = book.sheet_names
                raise ValueError(
                    f"there is no sheet {sheet!r}.{suggest(sheet, known)} It has {some(known)}"
                )
            sheets = {name: _load(book, name) for name in names}
        headers = {name: _find_header(rows, wanted) for name, (rows, _) in sheets.items()}
        self._name = max(names, key=lambda name: headers[name][:2])
        n_found, _, row = headers[self._name]
        rivals = [name for name in names if headers[name][0] == n_found]
        if n_found < 0:
            raise ValueError("it is empty")
        if n_found and rivals[1:]:
            raise ValueError(f"the sheets {some(rivals)} have such columns; name one with --sheet")
        chosen, self._merged = sheets[self._name]
        self._records = chosen.to_python(skip_empty_area=False, preserve_errors=True)
        self._rows = [
            i for i in range(1 - row, len(self._records)) if _holds_something(self._records[i])
        ]
        self.header = list(map(_text, self._records[-row]))

    def place_of(self, row: int) -> str:
        """Where a row of `read`'s result is in the file."""
        return f"row {self._rows[row] + 1} of sheet {self._name!r}"

    def _column(self, place: int) -> Any:
        cells = [record[place] for record in self._records]
        # A cell merged down a column, as a patient's id may be, belongs to each of its rows.
        for (top, left), (bottom, _) in self._merged:
            if left == place:
                for row in range(top + 1, min(bottom + 1, len(cells))):
                    cells[row] = cells[top]
        return pa.chunked_array([[_text(cells[row]) for row in self._rows]], pa.string())

    def read(self, places: Sequence[int]) -> list[Any]:
        """Some columns, without the rows that are empty in every column."""
        return list(map(self._column, places))
