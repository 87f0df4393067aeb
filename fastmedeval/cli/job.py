"""One run of a command: columns in as a task's arguments, and its result out."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fastmedeval import parallel
from fastmedeval.arrays import Column
from fastmedeval.cli import console
from fastmedeval.cli.files.cells import Cells
from fastmedeval.cli.files.join import read_joined
from fastmedeval.cli.files.table import InputTable, Selected, read_table
from fastmedeval.cli.models import Models
from fastmedeval.cli.options import Analysis, Files, Output, Sampling, split
from fastmedeval.cli.outcomes import HOW_TO_MAP
from fastmedeval.cli.requirements import Requirement
from fastmedeval.cli.supplements import supplements
from fastmedeval.engine import groups
from fastmedeval.messages import some
from fastmedeval.report.journal import Journal
from fastmedeval.report.report import Report

Read = Callable[[Cells], Column]
_MOST_ROWS_WITH_BANDS = 1_000_000
NOT_PYTHONS_NONE = ("none", "NONE")  # a likely name of a stratum or a set


def one(selected: Selected, selection: str) -> Cells:
    """The column of a selection that must not name several."""
    if len(columns := selected[selection]) > 1:
        raise ValueError(f"{selection!r} names {len(columns)} columns, where one is needed")
    return columns[0]


def _load(
    files: Files, given: Sequence[str], predicted: Sequence[str], predicts_numbers: bool
) -> InputTable:
    if files.on is not None and files.same_order:
        raise ValueError("give either --on or --same-order")
    if bool(files.predictions) != (files.on is not None or files.same_order):
        raise ValueError(
            "--predictions and --on go together; "
            "for files without ids whose rows are in the same order, give --same-order for --on"
        )
    if files.predictions:
        reading = files.sheet, files.encoding
        return read_joined(files.file, files.models, files.on, given, predicted, *reading)
    return read_table(files.file, given, predicted, files.sheet, files.encoding, predicts_numbers)


class Job:
    """Remembers which column became which argument, to word errors in terms of the file."""

    def __init__(
        self, sampling: Sampling, analysis: Analysis, output: Output, per_case: Path | None = None
    ) -> None:
        self.sampling, self.analysis, self.output = sampling, analysis, output
        self.destinations = output.paths | ({} if per_case is None else {"per_case": per_case})
        self.table = InputTable({}, {})
        self.progress: Callable[..., None] | None = None
        self.rendered: dict[Path, str | bytes] = {}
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
        prepare: Callable[[InputTable], InputTable] | None = None,
        predicts_numbers: bool = False,
    ) -> None:
        """`spared` columns may have missing values, as those of groups may.

        `prepare` says what the cells mean, before any row is dropped.
        """
        table = _load(files, self.wanted(given), predicted, predicts_numbers)
        for columns in (*table.given.values(), *table.predicted.values()):
            self.notes += [note for cells in columns for note in cells.notes]
        self.notes += ["The files' rows were paired by their order."] * files.same_order
        strata = list(filter(None, [self.sampling.strata]))
        table = table.changed(strata, lambda cells: cells.keeping(NOT_PYTHONS_NONE))
        self.table = table if prepare is None else prepare(table)
        if files.drop_missing:
            of_groups = set(self.analysis.columns) - {*given, *self.sampling.columns}
            self.table = self.table.without_missing([*spared, *of_groups])

    def read_models(
        self,
        files: Files,
        given: Sequence[str],
        models: Models,
        spared: Sequence[str] = (),
        prepare: Callable[[InputTable], InputTable] | None = None,
    ) -> None:
        """`read`, and then `name_models`."""
        self.read(files, given, models.selections, spared, prepare, models.column_each)
        self.name_models(models)

    def name_models(self, models: Models) -> None:
        """List the predicted columns by model, and spell the baseline as its model is."""
        predicted, baseline = models.find(self.table.predicted)
        self.table = dataclasses.replace(self.table, predicted=predicted)
        if baseline is not None:
            self.analysis = dataclasses.replace(self.analysis, baseline=baseline)

    def need_one_model(self) -> None:
        """Refuse several models in a command that cannot compare them."""
        if len(self.table.predicted) > 1:
            raise ValueError(
                f"this command takes one model, not {some(self.table.predicted)}; run it for each"
            )

    def cells(self, name: str) -> Cells:
        """The one column of a name that is no prediction."""
        return one(self.table.given, name)

    def alias(self, argument: str, cells: Cells) -> None:
        """Let errors about an argument name this column and its lines."""
        self._arguments[argument] = cells

    def argument(self, argument: str, cells: Cells, read: Read) -> Column:
        """A column as a task's argument. The report gets the notes on its file."""
        self.notes += cells.notes
        self.alias(argument, cells)
        return read(cells)

    def by_name(self, argument: str, columns: dict[Any, Cells], read: Read) -> dict[Any, Column]:
        """Several columns as one argument."""
        return {n: self.argument(f"{argument}[{n!r}]", cells, read) for n, cells in columns.items()}

    def each_model[Given](
        self, argument: str, models: Mapping[str, Given], read: Callable[[str, Given], Any]
    ) -> Any:
        """What was given for every model, as one argument. A lone model needs no name."""
        if len(models) == 1 and self.analysis.baseline is None:
            return read(argument, next(iter(models.values())))
        return {name: read(f"{argument}[{name!r}]", given) for name, given in models.items()}

    def each_predicted(self, argument: str, read: Callable[[str, list[Cells]], Any]) -> Any:
        """`each_model` of the predicted columns."""
        return self.each_model(argument, self.table.predicted, read)

    def models(self, argument: str) -> Column:
        """Every model's one column of numbers."""
        return self.each_predicted(
            argument, lambda name, selected: self.argument(name, selected[0], Cells.numbers)
        )

    def wants_bands(self, asked: bool) -> bool:
        """Figures imply bands, unless those would take longer than all the rest."""
        n_rows = len(next(iter(self.table.given.values()))[0].values)
        if self.output.has_figures and not asked and n_rows > _MOST_ROWS_WITH_BANDS:
            self.notes.append(
                f"Over {_MOST_ROWS_WITH_BANDS:,} rows, curves have bands only with --curves."
            )
            return False
        return asked or self.output.has_figures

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
        references = [
            self._reference(text, parts)
            for text in dict.fromkeys(filter(None, [*(analysis.reference or ()), analysis.arms]))
        ]
        if len(dict(references)) < len(references):
            raise ValueError("--reference is given twice for one column")
        return self.design() | {
            "metrics": split(analysis.metrics),
            "by": by,
            "reference": dict(references),
            "best_by": analysis.best_by,
            "ci": None if analysis.ci.lower() == "none" else analysis.ci.lower(),
            **({} if analysis.baseline is None else {"baseline": analysis.baseline}),
        }

    def reword(self, message: str) -> str:
        """Arguments become columns, and rows become lines."""
        for argument, cells in self._arguments.items():
            if message.startswith(f"{argument} "):
                rest = message.removeprefix(argument)
                if row := re.search(r"(?<= in )row (\d+)(?=$|\.)", rest):
                    rest = rest[: row.start()] + cells.place_of(int(row[1])) + rest[row.end() :]
                message = f"column {cells.name!r}{rest}"
        return message + f". {HOW_TO_MAP}" * (" must be binary, " in message)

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
            verdicts = [
                v
                for requirement in self._requirements
                for v in requirement.verdicts(result, self.analysis)
            ]
            failures = [str(verdict) for verdict in verdicts if not verdict.met]
            for supplement in supplements(
                result, self.analysis, verdicts, Journal(self.output.digits)
            ):
                extras.setdefault(supplement.key, []).extend(supplement.records)
                result.supplements += (supplement.section,)
        self.rendered = console.render(result, extras, self.destinations, self.output)
        self.failures = failures


@contextlib.contextmanager
def supervised(job: Job, inputs: Sequence[Path]) -> Iterator[Job]:
    """Check the destinations, show progress while the caller works, and write the result."""
    console.check_destinations(job.destinations, inputs)
    with console.progress_bar() as job.progress, parallel.using(job.sampling.n_jobs):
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
