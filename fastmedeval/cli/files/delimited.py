"""Delimited text: find the header, then let Arrow read the wanted columns."""

import contextlib
import csv
import functools
import io
import itertools
import statistics
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmedeval.cli.files.decoding import as_utf8
from fastmedeval.cli.files.header import SEARCHED_RECORDS, count_found, places_of
from fastmedeval.cli.files.quotes import check_quotes, spanning_records

_SEPARATORS = (",", ";", "\t", "|", " ")
_LARGEST_BLOCK = 1 << 30

csv.field_size_limit(2**31 - 1)  # a cell may hold a whole clinical report


class Delimited:
    """A CSV-like file whose header is the first record that names most of the columns.

    Cells stay text. Only the `numeric` ones among the wanted columns become floats, if all can.
    """

    def __init__(
        self,
        content: bytes,
        wanted: Sequence[str],
        encoding: str | None,
        numeric: Sequence[str] = (),
    ) -> None:
        self._content, self.notes = as_utf8(content, encoding)
        candidates = [header for each in _SEPARATORS for header in self._headers(each, wanted)]
        if not candidates:
            raise ValueError("it is empty")
        _, line, self._separator, self.header = max(candidates)
        self._header_line = -line
        if self._separator == " ":  # R's way to write a quote within a cell
            self._content = self._content.replace(b'\\"', b'""')
        self._has_quotes = b'"' in self._content
        self._fit_header()
        others = [name for name in wanted if name not in numeric]
        self._numeric = places_of(numeric, self.header) - places_of(others, self.header)

    def _headers(
        self, separator: str, wanted: Sequence[str]
    ) -> Iterator[tuple[tuple[int, bool, int], int, str, list[str]]]:
        """Each early record, after how well it would serve and minus its line."""
        records = list(itertools.islice(self._records(separator), SEARCHED_RECORDS))
        for (line, fields), (_, following) in itertools.pairwise([*records, (0, [])]):
            n_found = count_found(wanted, fields)
            if separator != " ":
                yield (n_found, len(fields) > 1, len(fields)), -line, separator, fields
            elif n_found and len(fields) > 1 and len(following) >= len(fields):  # not a title
                yield (n_found, False, len(fields)), -line, separator, fields

    def _fit_header(self) -> None:
        """Allow for separators that end only the header or only the rows, and for row names."""
        records = list(itertools.islice(self._data_records(), SEARCHED_RECORDS))
        rows, n_names = [fields for _, fields in records], len(self.header)
        width = statistics.mode(map(len, rows)) if rows else n_names
        if width <= n_names:
            if not "".join(self.header[width:]).strip():
                self.header = self.header[:width]
        elif not any("".join(fields[n_names:]).strip() for fields in rows):
            self.header += [""] * (width - n_names)
        elif width == n_names + 1 and len({fields[0] for fields in rows}) == len(rows):
            # Decimal commas add a field too, but their writers do not quote as R does.
            first = next(itertools.islice(self._lines(), records[0][0] - 1, None))
            if self._separator != "," or first.startswith('"'):
                self.header.insert(0, "row.names")
                self.notes.append("has a first column without a name, taken for R's row names")

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")

    def _records(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """Each record that holds something, with the line on which it ends."""
        reader = csv.reader(self._lines(), delimiter=separator)
        return ((reader.line_num, fields) for fields in reader if "".join(fields).strip())

    def _data_records(self) -> Iterator[tuple[int, list[str]]]:
        return (
            record for record in self._records(self._separator) if record[0] > self._header_line
        )

    def place_of(self, row: int) -> str:
        """Where a row of `read`'s result is in the file."""
        record = next(itertools.islice(self._data_records(), row, None), None)
        return f"data row {row + 1}" if record is None else f"line {record[0]}"

    def _parse(
        self,
        columns: Sequence[str],
        on_ragged: Callable[[Any], str] | None = None,
        numeric: Collection[int] = (),
    ) -> Any:
        types = {
            str(i): pa.float64() if i in numeric else pa.string() for i in range(len(self.header))
        }
        return pyarrow.csv.read_csv(
            pa.BufferReader(self._content),
            pyarrow.csv.ReadOptions(
                skip_rows=self._header_line,
                column_names=list(types),
                use_threads=on_ragged is None,
                block_size=on_ragged
                and min(len(self._content) + 1, _LARGEST_BLOCK),  # for a huge cell
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=self._has_quotes,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, include_columns=columns, null_values=[]),
        )

    def _parse_tidy(self, places: Sequence[int], numeric: Collection[int]) -> Any:
        """None if a row is ragged. Only text can say what else than a number a cell holds."""
        with contextlib.suppress(pa.ArrowInvalid):
            table = self._parse(list(map(str, places)), numeric=numeric)
            floats = (column for column in table.columns if column.type == pa.float64())
            if not any(pc.any(pc.is_nan(column)).as_py() for column in floats):
                return table
        return self._parse_tidy(places, ()) if numeric else None

    def _parse_untidy(self) -> Any:
        """Read every column, to tell an empty row from one with missing values."""
        try:
            table = self._parse([], lambda row: "error" if row.text.strip(" \t,;|") else "skip")
        except pa.ArrowInvalid:
            for line, fields in self._data_records():
                if len(fields) != len(self.header):
                    counts = f"{len(fields)} fields, but the header has {len(self.header)}"
                    raise ValueError(f"line {line} has {counts}") from None
            raise
        return table.filter(pc.invert(_blank_rows(table)))

    def _has_a_row_a_line(self, n_rows: int) -> bool:
        """Whether no quote can have swallowed a line, which is far quicker told than parsed."""
        content, end = self._content, len(self._content)
        newline = b"\n" if b"\n" in content else b"\r"
        while content[end - 1] in b"\r\n":
            end -= 1
        last = content[content.rfind(newline, 0, end) + 1 : end].decode()
        n_lines = content.count(newline, 0, end) + 1 - self._header_line
        return n_lines == n_rows and not any(spanning_records([last], self._separator))

    def read(self, places: Sequence[int]) -> list[Any]:
        """Some columns, without the rows that are empty in every column."""
        if next(self._data_records(), None) is None:
            return [pa.chunked_array([], pa.string()) for _ in places]
        table = self._parse_tidy(places, self._numeric)
        if self._has_quotes and (table is None or not self._has_a_row_a_line(len(table))):
            check_quotes(self._lines(), self._separator, self._header_line)
        if table is None or _has_blank_rows(table):
            table = self._parse_untidy()
        return [table[str(place)] for place in places]


def _has_blank_rows(table: Any) -> bool:
    """Not if one column has no blank cell, which the shortest tells soonest."""
    if pa.float64() in table.schema.types:
        return False
    columns = sorted(table.columns, key=lambda column: column.nbytes)
    return all(pc.any(_blank_cells(column)).as_py() for column in columns) and bool(
        pc.any(_blank_rows(table)).as_py()
    )


def _blank_cells(column: Any) -> Any:
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))


def _blank_rows(table: Any) -> Any:
    return functools.reduce(pc.and_, map(_blank_cells, table.columns))
