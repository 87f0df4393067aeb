"""The wanted columns of a file."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fastmedeval.arrays import Array
from fastmedeval.cli.files.cells import Cells
from fastmedeval.cli.files.header import select
from fastmedeval.cli.files.sources import Source, open_source

Selected = dict[str, list[Cells]]  # by what the user typed


@contextlib.contextmanager
def about(path: Path) -> Iterator[None]:
    """Put a file's name before the errors in reading it."""
    try:
        yield
    except (ValueError, OSError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


@dataclass(frozen=True)
class InputTable:
    """Predictions are kept apart, as another file may give them the truth's column names."""

    given: Selected
    predicted: Selected
    n_dropped: int = 0

    def changed(self, names: Sequence[str], change: Callable[[Cells], Cells]) -> InputTable:
        """Give a copy in which some columns are read in another way."""
        return replace(
            self, given=self.given | {n: list(map(change, self.given[n])) for n in names}
        )

    def take(self, rows: Array) -> InputTable:
        """Keep some of the rows."""
        return replace(self, given=take(self.given, rows), predicted=take(self.predicted, rows))

    def without_missing(self, spared: Sequence[str]) -> InputTable:
        """The rows that have a value in every column but the `spared` ones."""
        needed = [selected for name, selected in self.given.items() if name not in spared]
        flags = (
            cells.missing for selected in (*needed, *self.predicted.values()) for cells in selected
        )
        missing = functools.reduce(np.logical_or, flags)
        if missing.all():
            raise ValueError("every row has a missing value")
        rows = np.flatnonzero(~missing)
        return replace(self.take(rows), n_dropped=len(missing) - len(rows))


def take(selected: Selected, rows: Array) -> Selected:
    """Some rows of every column."""
    return {name: [cells.take(rows) for cells in columns] for name, columns in selected.items()}


def read_columns(
    source: Source, selections: Sequence[str], path: Path, may_be_empty: bool = False
) -> Selected:
    """The columns of each name, list or pattern."""

    def place_of(row: int) -> str:
        return f"{source.place_of(row)} of {path}"

    with about(path):
        matches = {selection: select(selection, source.header) for selection in selections}
        places = list(dict.fromkeys(match.place for found in matches.values() for match in found))
        columns = dict(zip(places, source.read(places), strict=True))
        if not (len(columns[places[0]]) or may_be_empty):
            raise ValueError("it has a header but no rows")
    notes = [f"{path} {note}." for note in source.notes]
    return {
        selection: [
            Cells(name, stem, columns[place], place_of, notes, source.header[place])
            for place, name, stem in found
        ]
        for selection, found in matches.items()
    }


def read_source(
    source: Source,
    given: Sequence[str],
    predicted: Sequence[str],
    path: Path,
    may_be_empty: bool = False,
) -> InputTable:
    """Read both the predictions and the other columns from one source."""
    found = read_columns(source, [*given, *predicted], path, may_be_empty)
    return InputTable(
        {name: found[name] for name in given}, {name: found[name] for name in predicted}
    )


def read_table(
    path: Path,
    given: Sequence[str],
    predicted: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    predicts_numbers: bool = False,
) -> InputTable:
    """Read the named columns of a file."""
    numeric = [name for name in predicted if predicts_numbers and name not in given]
    with about(path):
        source = open_source(path, [*given, *predicted], sheet, encoding, numeric)
    return read_source(source, given, predicted, path)
