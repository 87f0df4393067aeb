"""One run of a command: columns in as a task's arguments, and its result out."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fastmedeval.arrays import Column
from fastmedeval.cli import console
from fastmedeval.cli.options import Analysis, Files, Output, Sampling, split
from fastmedeval.cli.requirements import Requirement
from fastmedeval.cli.supplements import supplements
from fastmedeval.io.cells import Cells
from fastmedeval.io.table import Selected, Table, read_joined, read_table
from fastmedeval.report import text
from fastmedeval.report.report import Report
from fastmedeval.study import groups

_KEYWORD = re.compile(
    r"\b(threshold|k|labels|ties|baseline|ci|tolerance|cases|images)="
    r"|\b(pos_label|n_resamples|confidence_level|best_by|n_jobs|false_alarm_rate)\b=?"
    r"|\b(min_iou|min_score|size_limits|iou_thresholds|max_detections)\b=?"
)
Read = Callable[[Cells], Column]


def _as_flag(keyword: re.Match[str]) -> str:
    return "--" + keyword[0].replace("_", "-").replace(
        "=", " " * (keyword.string[keyword.end() :][:1] not in ",; ")
    )


def one(selected: Selected, selection: str) -> Cells:
    """The column of a selection that must not name several."""
    if len(columns := selected[selection]) > 1:
        raise ValueError(f"{selection!r} names {len(columns)} columns, where one is needed")
    return columns[0]


class Job:
    """Remembers which column became which argument, to word errors in terms of the file."""

    def __init__(
        self, sampling: Sampling, analysis: Analysis, output: Output, per_case: Path | None = None
    ) -> None:
        self.sampling, self.analysis, self.output = sampling, analysis, output
        self.destinations = output.paths | ({} if per_case is None else {"per_case": per_case})
        self.table = Table({}, {})
        self.progress: Callable[..., None] | None = None
        self.rendered: dict[Path, str] = {}
        self.failures: Sequence[str] = ()
        self.notes: list[str] = []  # on how the input was read; they head the report's own
        self._requirements = list(map(Requirement, analysis.require or ()))
        self._arguments: dict[str, Cells] = {}

    def wanted(self, given: Sequence[str]) -> list[str]:
        """A command's own columns, and those of the shared flags."""
        return list(dict.fromkeys([*given, *self.sampling.columns, *self.analysis.columns]))

    def read(
        self,
        files: Files,
        given: Sequence[str],
        predicted: Sequence[str],
        spared: Sequence[str] = (),
        may_lack_header: bool = False,
    ) -> None:
        """`spared` columns may have missing values, as those of groups may.

        With `may_lack_header`, a file of one column may be a plain list of the first `given`.
        """
        if (files.predictions is None) != (files.on is None):
            raise ValueError("--predictions and --on go together")
        wanted = self.wanted(given)
        if files.predictions is None or files.on is None:
            self.table = read_table(
                files.file, wanted, predicted, files.sheet, files.encoding, may_lack_header
            )
        else:
            paths = files.file, files.predictions
            self.table = read_joined(
                paths, files.on, wanted, predicted, files.sheet, files.encoding
            )
        for columns in (*self.table.given.values(), *self.table.predicted.values()):
            self.notes += columns[0].notes
        if files.drop_missing:
            of_groups = set(self.analysis.columns) - {*given, *self.sampling.columns}
            self.table = self.table.without_missing([*spared, *of_groups])

    def cells(self, name: str) -> Cells:
        """The one column of a name that is no prediction."""
        return one(self.table.given, name)

    def argument(self, argument: str, cells: Cells, read: Read) -> Column:
        """A column as a task's argument. The report gets the notes on its file."""
        self.notes += cells.notes
        self._arguments[argument] = cells
        return read(cells)

    def by_name(self, argument: str, columns: dict[Any, Cells], read: Read) -> dict[Any, Column]:
        """Several columns as one argument."""
        return {n: self.argument(f"{argument}[{n!r}]", own, read) for n, own in columns.items()}

    def models(self, argument: str) -> Column:
        """Every predicted column is a model's numbers. A lone model needs no name."""
        columns = {cells.name: cells for own in self.table.predicted.values() for cells in own}
        if self.analysis.baseline is None and len(columns) == 1:
            return self.argument(argument, next(iter(columns.values())), Cells.numbers)
        return self.by_name(argument, columns, Cells.numbers)

    def design(self) -> dict[str, Any]:
        """The keywords of the sampling flags."""
        options: dict[str, Any] = vars(self.sampling) | {"progress": self.progress}
        reads = {"cluster": Cells.ids, "strata": Cells.ids, "sample_weight": Cells.numbers}
        for name, read in reads.items():
            if options[name] is not None:
                options[name] = self.argument(name, self.cells(options[name]), read)
        return options

    def _grouping(self, cells: Cells) -> Any:
        if (edges := self.analysis.edges.get(cells.name)) is None:
            return cells.groups()
        return groups.bands(cells.with_gaps(Cells.numbers), edges)

    def _reference(self, wording: str, parts: dict[str, list[Cells]]) -> tuple[str, Any]:
        name, equals, group = wording.partition("=")
        if not equals or name not in parts:
            raise ValueError(
                f"write --reference as in sex=M, with a column of --by, not {wording!r}"
            )
        words = group.split(",") if parts[name][1:] else [group]
        values = []
        for word, cells in zip(words, parts[name], strict=False):
            typed = () if cells.is_text else cells.groups().unique().to_pylist()
            values.append({str(value): value for value in typed}.get(word, word))
        return name, tuple(values) if parts[name][1:] else values[0]

    def options(self) -> dict[str, Any]:
        """The keywords of the sampling and analysis flags."""
        analysis, given = self.analysis, self.table.given
        single = {cells.name: cells for name in analysis.attributes for cells in given[name]}
        by = self.by_name("by", single, self._grouping)
        parts = {name: [cells] for name, cells in single.items()}
        for name in analysis.crossed or ():
            by[name], parts[name] = groups.crossed(*map(self._grouping, given[name])), given[name]
        return self.design() | {
            "metrics": split(analysis.metrics),
            "by": by,
            "reference": dict(self._reference(own, parts) for own in analysis.reference or ()),
            "best_by": analysis.best_by,
            "ci": None if analysis.ci.lower() == "none" else analysis.ci.lower(),
            **({} if analysis.baseline is None else {"baseline": analysis.baseline}),
        }

    def reword(self, message: str) -> str:
        """Arguments become columns or flags, and rows become lines."""
        for argument, cells in self._arguments.items():
            if message.startswith(f"{argument} "):
                rest = message.removeprefix(argument)
                if row := re.search(r"(?<= in )row (\d+)(?=$|\.)", rest):
                    rest = rest[: row.start()] + cells.place_of(int(row[1])) + rest[row.end() :]
                message = f"column {cells.name!r}{rest}"
        return _KEYWORD.sub(_as_flag, message).replace("fme.bands", "--bands")

    def deliver(self, result: Any, failures: Sequence[str] = ()) -> None:
        """Add to a result what the flags ask for, and render it."""
        extras: dict[str, Any] = {}
        notes = list(dict.fromkeys(self.notes))
        if n_dropped := self.table.n_dropped:
            extras["dropped_rows"] = n_dropped
            notes.insert(0, f"Rows left out for a missing value: {n_dropped:,}.")
        if notes and isinstance(result, Report):
            result.notes = (*notes, *result.notes)
        elif notes:
            result = dataclasses.replace(result, notes=(*notes, *result.notes))
        if isinstance(result, Report):
            verdicts = [v for own in self._requirements for v in own.verdicts(result)]
            failures = [
                f"{text.joined(v.requirement, v.subject or None)}: it is {text.number(v.value)}"
                for v in verdicts
                if not v.met
            ]
            for own in supplements(result, self.analysis, verdicts):
                extras.setdefault(own.key, []).extend(own.records)
                result.supplements += (own.section,)
        self.rendered = console.render(result, extras, self.destinations, self.output.title)
        self.failures = failures


@contextlib.contextmanager
def supervised(job: Job, inputs: Sequence[Path]) -> Iterator[Job]:
    """Check the destinations, show progress while the caller works, and write the result."""
    console.check_destinations(list(job.destinations.values()), inputs)
    with console.progress_bar() as job.progress:
        try:
            yield job
        except (ValueError, KeyError) as error:
            message = error.args[0] if isinstance(error, KeyError) else error
            raise ValueError(job.reword(str(message))) from None
    console.show(job.rendered, job.failures)


def running(
    inputs: Sequence[Path],
    output: Output,
    sampling: Sampling | None = None,
    analysis: Analysis | None = None,
) -> contextlib.AbstractContextManager[Job]:
    """A new job, `supervised`."""
    return supervised(Job(sampling or Sampling(), analysis or Analysis(), output), inputs)
