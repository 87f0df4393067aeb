"""Delimited text: find the header, then let Arrow read the wanted columns as text."""

import csv
import functools
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmedeval.io.decoding import as_utf8
from fastmedeval.io.header import SEARCHED_RECORDS, count_found

_SEPARATORS = (",", ";", "\t", "|")


class Delimited:
    """A CSV-like file whose header is the first record that names most of the columns."""

    def __init__(self, content: bytes, wanted: Sequence[str], encoding: str | None) -> None:
        self._content, self.notes = as_utf8(content, encoding)
        candidates = [
            (count_found(wanted, fields), len(fields), -line, separator, fields)
            for separator in _SEPARATORS
            for line, fields in itertools.islice(self._records(separator), SEARCHED_RECORDS)
        ]
        if not candidates:
            raise ValueError("it is empty")
        _, _, line, self._separator, self.header = max(candidates)
        self._header_line = -line

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")

    def _records(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """Each record that holds something, with the line on which it ends."""
        reader = csv.reader(self._lines(), delimiter=separator)
        try:
            yield from ((reader.line_num, fields) for fields in reader if "".join(fields).strip())
        except csv.Error:  # a field too long for the csv module; Arrow has no such limit
            return

    def _data_records(self) -> Iterator[tuple[int, list[str]]]:
        return (
            record for record in self._records(self._separator) if record[0] > self._header_line
        )

    def place_of(self, row: int) -> str:
        """Where a row of `read`'s result is in the file."""
        record = next(itertools.islice(self._data_records(), row, None), None)
        return f"data row {row + 1}" if record is None else f"line {record[0]}"

    def _parse(self, columns: Sequence[str], on_ragged: Callable[[Any], str] | None = None) -> Any:
        names = [str(place) for place in range(len(self.header))]
        return pyarrow.csv.read_csv(
            pa.BufferReader(self._content),
            pyarrow.csv.ReadOptions(
                skip_rows=self._header_line, column_names=names, use_threads=on_ragged is None
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), include_columns=columns
            ),
        )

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

    def _check_quotes(self) -> None:
        """A quote that never closes would swallow the rows after it."""
        if self._content.count(b'"') % 2 == 0:
            return
        reader, line = csv.reader(self._lines(), delimiter=self._separator, strict=True), 0
        try:
            for _ in reader:
                line = reader.line_num
        except csv.Error:
            raise ValueError(f"line {line + 1} has a quotation mark that is not closed") from None

    def read(self, places: Sequence[int]) -> list[Any]:
        """Some columns, without the rows that are empty in every column."""
        if next(self._data_records(), None) is None:
            return [pa.chunked_array([], pa.string()) for _ in places]
        self._check_quotes()
        try:
            table = self._parse(list(map(str, places)))
        except pa.ArrowInvalid:
            table = None
        if table is None or pc.any(_blank_rows(table)).as_py():
            table = self._parse_untidy()
        return [table[str(place)] for place in places]


def _blank_rows(table: Any) -> Any:
    blanks = (pc.equal(pc.utf8_trim_whitespace(column), "") for column in table.columns)
    return functools.reduce(pc.and_, blanks)
