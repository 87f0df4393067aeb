"""The wanted columns of one file, or of two that are joined on an id."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmedeval.arrays import Array, Column
from fastmedeval.io.cells import Cells
from fastmedeval.io.header import count_found, select
from fastmedeval.io.sources import Source, as_list, open_source

Selected = dict[str, list[Cells]]  # by what the user typed


@contextlib.contextmanager
def about(path: Path) -> Iterator[None]:
    """Put a file's name before the errors in reading it."""
    try:
        yield
    except (ValueError, OSError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


@dataclass(frozen=True)
class Table:
    """Predictions are kept apart, as another file may give them the truth's column names."""

    given: Selected
    predicted: Selected
    n_dropped: int = 0

    def without_missing(self, spared: Sequence[str]) -> "Table":
        """The rows that have a value in every column but the `spared` ones."""
        needed = [own for name, own in self.given.items() if name not in spared]
        flags = (cells.missing for own in (*needed, *self.predicted.values()) for cells in own)
        missing = functools.reduce(np.logical_or, flags)
        if missing.all():
            raise ValueError("every row has a missing value")
        rows = np.flatnonzero(~missing)
        return Table(_take(self.given, rows), _take(self.predicted, rows), len(missing) - len(rows))


def _take(selected: Selected, rows: Array) -> Selected:
    return {name: [cells.take(rows) for cells in own] for name, own in selected.items()}


def _read(
    source: Source, selections: Sequence[str], path: Path, may_be_empty: bool = False
) -> Selected:
    def place_of(row: int) -> str:
        return f"{source.place_of(row)} of {path}"

    with about(path):
        matches = {selection: select(selection, source.header) for selection in selections}
        places = list(dict.fromkeys(match.place for own in matches.values() for match in own))
        columns = dict(zip(places, source.read(places), strict=True))
        if not (len(columns[places[0]]) or may_be_empty):
            raise ValueError("it has a header but no rows")
    notes = [f"{path} {note}." for note in source.notes]
    return {
        selection: [
            Cells(match.name, match.stem, columns[match.place], place_of, notes) for match in own
        ]
        for selection, own in matches.items()
    }


def read_source(
    source: Source,
    given: Sequence[str],
    predicted: Sequence[str],
    path: Path,
    may_be_empty: bool = False,
) -> Table:
    """Both kinds of column from one source."""
    found = _read(source, [*given, *predicted], path, may_be_empty)
    return Table({name: found[name] for name in given}, {name: found[name] for name in predicted})


def read_table(
    path: Path,
    given: Sequence[str],
    predicted: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    may_lack_header: bool = False,
) -> Table:
    """Read the named columns of a file. A list of one given column `may_lack_header`."""
    with about(path):
        source = open_source(path, [*given, *predicted], sheet, encoding)
    if may_lack_header:
        source = as_list(source, given[0])
    return read_source(source, given, predicted, path)


def joint_ids(parts: Sequence[Cells]) -> Column:
    """One text a row, whatever types the columns have."""
    for part in parts:
        part.reject(part.missing, "missing id{s}")
    texts = [part.ids().cast(pa.large_string()) for part in parts]
    return pc.binary_join_element_wise(*texts, pa.scalar("\0", pa.large_string()))


def _places(ids: Column, among: Column) -> Array:
    return np.asarray(pc.index_in(ids, among.combine_chunks()).fill_null(-1))


def _match(first: Sequence[Cells], second: Sequence[Cells], paths: tuple[Path, Path]) -> Array:
    """For each row of the first file, its row in the second."""
    ids = joint_ids(first), joint_ids(second)
    for own, parts in zip(ids, (first, second), strict=True):
        repeated = _places(own, own) != np.arange(len(own))
        advice = "--on needs the columns that tell every row apart"
        parts[0].reject(repeated, "repeated id{s}", advice, quote=True)
    rows = _places(*ids)
    first[0].reject(rows < 0, "id{s} without a match", f"It is not in {paths[1]}", quote=True)
    unused = np.bincount(rows, minlength=len(ids[1])) == 0
    second[0].reject(unused, "id{s} without a match", f"It is not in {paths[0]}", quote=True)
    return rows


def read_joined(
    paths: tuple[Path, Path],
    on: str,
    given: Sequence[str],
    predicted: Sequence[str],
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Predictions from the second file; other columns from the first, if it has them."""
    with about(paths[0]):
        first = open_source(paths[0], [on, *given], sheet, encoding)
    with about(paths[1]):
        second = open_source(paths[1], [on, *predicted], sheet, encoding)
    borrowed = [
        name
        for name in given
        if count_found([name], second.header) and not count_found([name], first.header)
    ]
    own = _read(first, [on, *(name for name in given if name not in borrowed)], paths[0])
    other = _read(second, [on, *borrowed, *predicted], paths[1])
    other = _take(other, _match(own[on], other[on], paths))
    return Table(
        {name: (other if name in borrowed else own)[name] for name in given},
        {name: other[name] for name in predicted},
    )
