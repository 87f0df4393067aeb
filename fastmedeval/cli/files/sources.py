"""Open a file of any supported kind, which its first bytes tell."""

import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

import pyarrow as pa

from fastmedeval.cli.files.header import count_found
from fastmedeval.cli.files.parquet import MAGIC as _PARQUET
from fastmedeval.cli.files.parquet import Parquet, ParquetParts
from fastmedeval.inputs.columns import MAX_FILE_BYTES
from fastmedeval.messages import some
lazy from fastmedeval.cli.files.delimited import Delimited
lazy from fastmedeval.cli.files.workbook import Workbook

_GZIP, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PIECE = 1 << 26
_WORKBOOK_MEMBERS = ("[Content_Types].xml", "xl/", "content.xml")


class Source(Protocol):
    """A table whose columns can be read one by one."""

    header: list[str]

    @property
    def notes(self) -> Sequence[str]:
        """What a report should say of the file, each worded to follow its name."""

    def read(self, places: Sequence[int]) -> list[Any]:
        """Distinct columns, as Arrow arrays."""

    def place_of(self, row: int) -> str:
        """Where the user would look for a row."""


class InMemory:
    """Columns that are at hand already."""

    notes: Sequence[str] = ()

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.header, self._columns = list(columns), columns

    def read(self, places: Sequence[int]) -> list[Any]:
        """Read columns as Arrow arrays."""
        return [pa.chunked_array([self._columns[self.header[place]]]) for place in places]

    def place_of(self, row: int) -> str:
        """Name a row by its number, counted from 1."""
        return f"row {row + 1}"


class Headless:
    """A one-column list, whose first record is a value like the others."""

    def __init__(self, source: Source, name: str) -> None:
        self._source, self.header, self._first = source, [name], source.header[0]
        note = f"has no column {name!r}, so it was read as a list that begins with {self._first!r}"
        self.notes = [*source.notes, note]

    def read(self, places: Sequence[int]) -> list[Any]:
        """Give the list as a column."""
        (rest,) = self._source.read(places)
        return [pa.chunked_array([[self._first], *rest.chunks], pa.string())]

    def place_of(self, row: int) -> str:
        """Where a value is in the file."""
        return self._source.place_of(row - 1) if row else "the first row"


def as_list(source: Source, name: str) -> Source:
    """The source, or else, if it is one column without that name, a list without a header."""
    has_header = isinstance(source, Parquet | ParquetParts) or count_found([name], source.header)
    return source if has_header or source.header[1:] else Headless(source, name)


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise ValueError(f"it holds more than {MAX_FILE_BYTES >> 30} GiB; save it as Parquet")


def _read_whole(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(_PIECE):
        _check_size(content.tell() + len(piece))
        content.write(piece)
    return content.getvalue()


def _members(archive: zipfile.ZipFile) -> list[str]:
    """The files of an archive that is not too large, without those that macOS adds."""
    _check_size(sum(entry.file_size for entry in archive.infolist()))
    files = (entry.filename for entry in archive.infolist() if not entry.is_dir())
    return [name for name in files if not Path(name).name.startswith(".")]


def _unzipped(content: bytes) -> bytes:
    """An archive's one file. A workbook, which is an archive too, stays as it is."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    names = _members(archive)
    if any(name.startswith(_WORKBOOK_MEMBERS) for name in names):
        return content
    if len(names) != 1:
        raise ValueError(f"it is an archive of {len(names)} files ({some(names)}); unpack one")
    try:
        return _read_whole(archive.open(names[0]))
    except RuntimeError:
        raise ValueError("it has a password or an unusual compression; unpack it first") from None


def _open_content(
    content: bytes,
    wanted: Sequence[str],
    sheet: str | None,
    encoding: str | None,
    numeric: Sequence[str],
) -> Source:
    if content.startswith(_GZIP):
        content = _read_whole(gzip.GzipFile(fileobj=io.BytesIO(content)))
    if content.startswith(_ZIP):
        content = _unzipped(content)
    if content.startswith(_PARQUET):
        return Parquet(pa.py_buffer(content))
    if content.startswith(_ZIP):
        _members(zipfile.ZipFile(io.BytesIO(content)))  # checks the size of a zipped workbook
    if content.startswith((_ZIP, _OLD_EXCEL)):
        return Workbook(content, wanted, sheet)
    return Delimited(content, wanted, encoding, numeric)


def open_source(
    path: Path,
    wanted: Sequence[str],
    sheet: str | None = None,
    encoding: str | None = None,
    numeric: Sequence[str] = (),
) -> Source:
    """`wanted` helps to find the header, and those that are `numeric` need not be kept as text.

    `-` is standard input.
    """
    if str(path) == "-":
        if sys.stdin is None:
            raise ValueError("standard input is closed")
        content = _read_whole(sys.stdin.buffer)
    elif path.is_dir():
        return ParquetParts(path)
    else:
        with path.open("rb") as file:
            if file.seekable() and file.peek(4).startswith(_PARQUET):
                return Parquet(path)
            _check_size(path.stat().st_size)
            content = path.read_bytes() if path.is_file() else _read_whole(file)
    try:
        return _open_content(content, wanted, sheet, encoding, numeric)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ValueError(f"it is damaged or cut short: {error}") from None
