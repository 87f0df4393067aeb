"""A job whose input is several files: masks or objects, and a table of the cases."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastmedeval.cli.files.cells import Cells
from fastmedeval.cli.files.header import count_found
from fastmedeval.cli.files.sources import Source, as_list, open_source
from fastmedeval.cli.files.table import about, read_source
from fastmedeval.cli.job import NOT_PYTHONS_NONE, Job, Read, one, supervised
from fastmedeval.cli.options import Analysis, Output, Sampling, Selection, name_paths
from fastmedeval.inputs import headings
from fastmedeval.inputs.cases import list_folder
from fastmedeval.inputs.formats import SUFFIXES
from fastmedeval.inputs.headings import BoxFormat
from fastmedeval.inputs.ids import check_spellings
from fastmedeval.inputs.objects import number_ids
from fastmedeval.messages import some

Flags = Mapping[str, str | None]  # by what a column holds: its name, or None for the usual ones
_WHOLE = re.compile(r"(0|-?[1-9]\d{0,99})(\.0+)?", re.ASCII)
_CODE = re.compile(r"(?=.*\d)\S+")  # one word with a digit
_EXACT_FLOATS = 1e11  # a larger id stays a float, for the check on rounded ids
_LIST_HEADERS = ("id", "ids", "uid", "name", "file", "cases", "images")


def holds_masks(path: Path) -> bool:
    """Whether it is a mask's file, or a folder other than one of Parquet parts."""
    if path.is_dir():
        return not any(path.rglob("*.parquet")) or any(path.glob("*.nii*"))
    return path.name.lower().endswith(SUFFIXES)


def _id(value: object) -> object:
    """COCO's ids are numbers, so 7 or 7.0 in any table is that number; 007 stays text."""
    if isinstance(value, float) and abs(value) >= _EXACT_FLOATS:
        return value
    return int(whole[1]) if (whole := _WHOLE.fullmatch(str(value))) else str(value)


def _ids(cells: Cells) -> Any:
    meanings = np.array(list(map(_id, cells.spellings)), object)
    return meanings[cells.recode(range(len(meanings))).astype(int)]


def _labels(cells: Cells) -> Any:
    return cells.keeping(NOT_PYTHONS_NONE).with_gaps(_ids)


def _numbers(cells: Cells) -> Any:
    """A row without a box has blank cells; the task refuses them elsewhere."""
    return cells.with_gaps(Cells.numbers)


def _id_column(source: Source, role: str, path: Path) -> str:
    """Find the ids by their usual names. A single column may have a vaguer one."""
    found = headings.candidates(role, source.header)
    if not source.header[1:] and source.header[0].strip().casefold() in _LIST_HEADERS:
        found = source.header
    if found[1:]:
        raise ValueError(f"{path} has {some(found)}; say which is the id with --id")
    return str((*found, role)[0])


def _check_first(ids: Cells, path: Path) -> None:
    """In a list that seems to have no header, a first line unlike the rest is one after all."""
    first, *rest = (bool(_CODE.fullmatch(str(spelling))) for spelling in ids.spellings)
    if not first and 2 * sum(rest) > len(rest):
        raise ValueError(
            f"{path} begins with {ids.spellings[0]!r}, which looks like a header; "
            f"name that column with --id, or put a line {ids.name!r} above the list"
        )


class ScansJob(Job):
    """`paths` are the models' predictions, by name."""

    paths: dict[str, Path]
    encoding: str | None

    def each_path(self, argument: str, read: Callable[[str, Path], Any]) -> Any:
        """`each_model` of the models' files."""
        return self.each_model(argument, self.paths, read)

    def _open(self, path: Path, role: str, named: Sequence[str]) -> Source:
        with about(path):
            return open_source(path, [*named, *headings.header_words(role)], encoding=self.encoding)

    def case_ids(self, path: Path | None, role: str, name: str | None) -> Any:
        """Read the table of cases, which has the columns of the shared flags too."""
        if path is None:
            if columns := self.wanted([]):
                raise ValueError(f"the columns {some(columns)} need a table of --cases")
            return None
        source = self._open(path, role, self.wanted([name] if name else []))
        if name is None or not (source.header[1:] or count_found([name], source.header)):
            usual = _id_column(source, role, path)
            name = usual if name is None or usual in source.header else name
        listed = as_list(source, name)
        table = read_source(listed, self.wanted([name]), [], path)
        strata = list(filter(None, [self.sampling.strata]))
        self.table = table.changed(strata, lambda cells: cells.keeping(NOT_PYTHONS_NONE))
        if listed is not source:
            _check_first(self.cells(name), path)
        self.alias("images", self.cells(name))  # detection's name for the same ids
        return self.argument("cases", self.cells(name), _ids)

    def masks(
        self, truths: Path, ids: Any, selection: Selection
    ) -> tuple[Any, Any, dict[str, Any]]:
        """The truths in the order of the table of cases, the predictions, and their keywords."""
        keywords: dict[str, Any] = {"missing": selection.missing}
        if selection.subset and (ids is None or not truths.is_dir()):
            raise ValueError(
                "--subset needs a folder of masks, and --cases to list those that count"
            )
        if not truths.is_dir():
            return [truths], self.each_path("", lambda _, path: [path]), keywords
        files = list_folder(truths)
        if ids is not None:
            listed, names = number_ids(ids, "cases"), {_id(name): name for name in files}
            check_spellings(files, str(truths))
            odd = listed.keys() - names.keys() if selection.subset else listed.keys() ^ names.keys()
            if odd:
                advice = "; --subset evaluates only those listed" * (odd <= names.keys())
                raise ValueError(
                    f"{some(sorted(map(str, odd)))} must be both in {truths} and in --cases{advice}"
                )
            files = {names[case]: files[names[case]] for case in listed}
            keywords["cases"] = list(files) if selection.subset else None
        return files, self.each_path("", lambda _, path: path), keywords

    def objects(
        self, argument: str, path: Path, flags: Flags, box_format: BoxFormat | None
    ) -> dict[str, Any]:
        """A table of boxes, lesions or marks, which may have no rows. `flags` begin with the id.

        A column that no flag names keeps its own name, for the task to recognise.
        """
        id_role, place = next(iter(flags)), "box" if "box" in flags else "center"
        source = self._open(path, id_role, list(filter(None, flags.values())))
        wanted: dict[str, tuple[str, Read]] = {}
        for role in (role for role in flags if role != place):
            read = _ids if role == id_role else _labels if role in ("label", "target") else _numbers
            if name := flags[role]:
                wanted[role] = name, read
            elif role == id_role:
                name = _id_column(source, role, path)
                wanted[name] = name, read
            else:
                wanted |= {
                    heading: (heading, read) for heading in headings.candidates(role, source.header)
                }
        places = flags[place] or _usual_place(source.header, place, box_format, path)
        selections = [places] if isinstance(places, str) else places
        names = [*(name for name, _ in wanted.values()), *selections]
        found = read_source(source, names, [], path, may_be_empty=True).given
        columns = {key: (one(found, name), read) for key, (name, read) in wanted.items()}
        parts = [cells for name in selections for cells in found[name]]
        keys = _place_names(parts, place, box_format) if flags[place] else selections
        columns |= {key: (cells, _numbers) for key, cells in zip(keys, parts, strict=True)}
        return {key: self.argument(f"{argument}[{key!r}]", *pair) for key, pair in columns.items()}

    def boxes(self, argument: str, path: Path, flags: Flags, box_format: BoxFormat | None) -> Any:
        """A COCO file goes to the task as it is."""
        if path.suffix.lower() == ".json":
            return path
        return self.objects(argument, path, flags, box_format)


def _usual_place(
    header: Sequence[str], place: str, box_format: BoxFormat | None, path: Path
) -> list[str]:
    """The columns of a box or a centre, by their usual names."""
    if place == "box":
        layout = headings.box_layout(header, box_format, str(path))
    else:
        layout = headings.center_layout(header)
    if layout is None or not layout.columns[1:]:
        has_boxes = place == "center" and headings.box_layout(header, "xyxy", str(path))
        raise ValueError(
            f"{path}: name the columns of the {place} with --{place}, one for each number"
            + ", or match boxes with --min-iou" * bool(has_boxes)
            + f". The columns are {some(header, 40)}"
        )
    return layout.columns


def _place_names(parts: Sequence[Cells], place: str, box_format: BoxFormat | None) -> list[str]:
    """The names under which the task reads the columns of --box or --center as they are meant."""
    names, per_axis = [cells.name for cells in parts], 2 if place == "box" else 1
    if len(names) not in (2 * per_axis, 3 * per_axis):
        counts = f"{2 * per_axis} or {3 * per_axis} columns"
        raise ValueError(f"--{place} takes {counts}, not {some(names)}")
    meant = headings.format_of(names, box_format) if place == "box" else None
    return headings.usual_names(meant, len(names) // per_axis)


@contextlib.contextmanager
def running(
    inputs: Sequence[Path | None],
    models: Sequence[str],
    output: Output,
    per_case: Path | None,
    encoding: str | None,
    sampling: Sampling,
    analysis: Analysis,
) -> Iterator[ScansJob]:
    """Run as `job.running` does. A model is named after its path, unless it is NAME=PATH."""
    job = ScansJob(sampling, analysis, output, per_case)
    job.paths, job.encoding = name_paths(models), encoding
    paths = [*filter(None, inputs), *job.paths.values()]
    files = [
        file
        for path in paths
        for file in (list_folder(path).values() if path.is_dir() and holds_masks(path) else [path])
    ]
    with supervised(job, files):
        yield job
