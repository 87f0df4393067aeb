"""Parquet, as one file or as a folder of parts."""

import bisect
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet
lazy import pyarrow.dataset as ds

from fastmedeval.inputs.columns import MAX_ROWS

MAGIC = b"PAR1"
_SUFFIXES = (".parquet", ".parq", ".pq")


def _check_rows(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(f"it has {n_rows:,} rows; the limit is {MAX_ROWS:,}")


class Parquet:
    """A Parquet file, of which only the wanted columns leave the disk."""

    notes: Sequence[str] = ()

    def __init__(self, file: Any) -> None:
        self._file = file
        with pyarrow.parquet.ParquetFile(file) as opened:
            self.header: list[str] = opened.schema_arrow.names
            _check_rows(opened.metadata.num_rows)

    def read(self, places: Sequence[int]) -> list[Any]:
        """Read columns with the file's own types."""
        names = [self.header[place] for place in places]
        with pyarrow.parquet.ParquetFile(self._file) as opened:
            table = opened.read(names)
        return [table[name] for name in names]

    def place_of(self, row: int) -> str:
        """Name a row by its number, counted from 1."""
        return f"row {row + 1}"


def _is_part(path: Path, folder: Path) -> bool:
    """Writers keep their own records under names that begin with `_` or a full stop."""
    if not path.is_file() or any(name[0] in "._" for name in path.relative_to(folder).parts):
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in _SUFFIXES or file.read(len(MAGIC)) == MAGIC


def list_parts(folder: Path) -> list[Path]:
    """The Parquet files at any depth, with part 2 before part 10."""
    parts = sorted(path for path in folder.rglob("*") if _is_part(path, folder))
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


class ParquetParts:
    """A folder of parts. A subfolder such as `site=A` gives its rows a column of text."""

    notes: Sequence[str] = ()

    def __init__(self, folder: Path) -> None:
        if (folder / "_delta_log").exists():
            raise ValueError("it is a Delta table, whose parts hold old rows too; export it first")
        if not (parts := list_parts(folder)):
            raise ValueError("it is a folder without Parquet files; name a file")
        self._names = [path.relative_to(folder) for path in parts]
        footers = list(map(pyarrow.parquet.read_metadata, parts))
        self._starts = [0, *itertools.accumulate(footer.num_rows for footer in footers)]
        _check_rows(self._starts[-1])
        schemas = [footer.schema.to_arrow_schema() for footer in footers]
        stored = pa.unify_schemas(schemas, promote_options="permissive")
        levels = (level for name in self._names for level in name.parent.parts if "=" in level)
        keys = dict.fromkeys(level.partition("=")[0] for level in levels)
        # Arrow would infer numbers, and take the id 007 for 7.
        of_folders = pa.schema([(key, pa.string()) for key in keys if key not in stored.names])
        self._dataset = ds.dataset(
            [path.as_posix() for path in parts],
            pa.unify_schemas([stored, of_folders]),
            format="parquet",
            partitioning=ds.partitioning(of_folders, flavor="hive"),
            partition_base_dir=folder.as_posix(),
        )
        self.header: list[str] = self._dataset.schema.names

    def read(self, places: Sequence[int]) -> list[Any]:
        """Read columns in the order of the parts."""
        return list(self._dataset.to_table([self.header[place] for place in places]).columns)

    def place_of(self, row: int) -> str:
        """The part, and the row in it."""
        part = bisect.bisect_right(self._starts, row) - 1
        return f"row {row - self._starts[part] + 1} of {self._names[part]}"
