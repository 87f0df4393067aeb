"""A job whose input is several files: masks or objects, and a table of the cases."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastmedeval.cli.job import Job, one, supervised
from fastmedeval.cli.options import Analysis, Files, Output, Sampling
from fastmedeval.inputs.cases import SUFFIXES, list_folder
from fastmedeval.inputs.objects import number_ids
from fastmedeval.io.cells import Cells
from fastmedeval.io.header import count_found
from fastmedeval.io.sources import open_source
from fastmedeval.io.table import about, read_source
from fastmedeval.messages import some


def holds_masks(path: Path) -> bool:
    """Whether it is a folder or a NIfTI file."""
    return path.is_dir() or path.name.lower().endswith(SUFFIXES)


def _id(value: object) -> object:
    """COCO's ids are numbers, so 7 in any table is that number; 007 stays text."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return int(text) if text.isascii() and text.isdecimal() and str(int(text)) == text else text


def _ids(cells: Cells) -> Any:
    return cells.recode(list(map(_id, cells.spellings)))


class ScansJob(Job):
    """`paths` are the models' predictions, by name."""

    paths: dict[str, Path]

    def each_model(self, argument: str, read: Callable[[str, Path], Any]) -> Any:
        """A lone model needs no name."""
        if len(self.paths) == 1 and self.analysis.baseline is None:
            return read(argument, next(iter(self.paths.values())))
        return {name: read(f"{argument}[{name!r}]", path) for name, path in self.paths.items()}

    def case_ids(self, path: Path | None, name: str) -> Any:
        """Read the table of cases, which has the columns of the shared flags too."""
        if path is None:
            if columns := self.wanted([]):
                raise ValueError(f"the columns {some(columns)} need a table of --cases")
            return None
        self.read(Files(path), [name], [])
        self._arguments["images"] = self.cells(name)  # detection's name for the same ids
        return self.argument("cases", self.cells(name), _ids)

    def masks(self, truths: Path, ids: Any) -> tuple[Any, Any]:
        """The truths in the order of the table of cases, and the predictions."""
        if not truths.is_dir():
            return [truths], self.each_model("", lambda _, path: [path])
        files = list_folder(truths)
        if ids is not None:
            listed = list(map(str, number_ids(ids, "cases")))
            if odd := sorted(files.keys() ^ set(listed)):
                raise ValueError(f"{some(odd)} must be both in {truths} and in --cases")
            files = {name: files[name] for name in listed}
        return files, self.each_model("", lambda _, path: path)

    def objects(
        self, argument: str, path: Path, columns: dict[str, str], optional: Sequence[str] = ()
    ) -> dict[str, Any]:
        """A table of boxes, lesions or marks, which may have no rows."""
        with about(path):
            source = open_source(path, list(columns.values()))
        columns = {
            key: own
            for key, own in columns.items()
            if key not in optional or count_found([own], source.header)
        }
        found = read_source(source, list(columns.values()), [], path, may_be_empty=True).given
        table = {}
        for key, name in columns.items():
            if key in ("box", "center"):
                self.argument(f"{argument}[{key!r}]", found[name][0], Cells.ids)
                table[key] = np.column_stack([cells.numbers() for cells in found[name]])
            else:
                read = _ids if key in ("case_id", "image_id", "label") else Cells.numbers
                table[key] = self.argument(f"{argument}[{key!r}]", one(found, name), read)
        return table

    def boxes(
        self, argument: str, path: Path, columns: dict[str, str], optional: Sequence[str]
    ) -> Any:
        """A COCO file goes to the task as it is."""
        return (
            path
            if path.suffix.lower() == ".json"
            else self.objects(argument, path, columns, optional)
        )


@contextlib.contextmanager
def running(
    inputs: Sequence[Path | None],
    models: Sequence[str],
    output: Output,
    per_case: Path | None,
    sampling: Sampling,
    analysis: Analysis,
) -> Iterator[ScansJob]:
    """As `job.running`. A model is named after its file or folder, unless it is NAME=PATH."""
    job = ScansJob(sampling, analysis, output, per_case)
    job.paths = {}
    for text in models:
        name, equals, rest = text.partition("=")
        named = equals and not Path(text).exists()
        job.paths[name if named else Path(text).resolve().name.partition(".")[0]] = Path(
            rest if named else text
        )
    if len(job.paths) < len(models):
        raise ValueError("two models have one name; write them as NAME=PATH")
    paths = [*filter(None, inputs), *job.paths.values()]
    files = [
        file for path in paths for file in (list_folder(path).values() if path.is_dir() else [path])
    ]
    with supervised(job, files):
        yield job
