"""Columns as the truth and the predictions of the tasks that have several classes or labels.

The columns keep their names, by which the tasks match them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastmedeval.arrays import Array
from fastmedeval.cli.files.cells import Cells
from fastmedeval.cli.files.classes import ColumnClasses, naming_classes
from fastmedeval.cli.files.table import InputTable
from fastmedeval.cli.job import Job
from fastmedeval.cli.outcomes import KNOWN

Gaps = Callable[[Cells, Callable[[Cells], Array]], Array]


def _complete(cells: Cells, read: Callable[[Cells], Array]) -> Array:
    return read(cells)


def _holds_classes(columns: Sequence[Cells]) -> bool:
    """One column of a file does, where several would be scores or one-hot."""
    return len({cells.model for cells in columns}) == len(columns) and not columns[0].holds_lists


def with_classes(truth: str | None, labels: list[str] | None) -> Callable[[InputTable], InputTable]:
    """For `Job.read`: a word such as None is a class where `labels` has it."""

    def named(columns: list[Cells]) -> list[Cells]:
        return [naming_classes(c, labels) for c in columns] if _holds_classes(columns) else columns

    def prepare(table: InputTable) -> InputTable:
        given = table.given | ({truth: named(table.given[truth])} if truth else {})
        predicted = {name: named(selected) for name, selected in table.predicted.items()}
        return replace(table, given=given, predicted=predicted)

    return prepare


def classes_of(job: Job, columns: Sequence[Cells], labels: list[str] | None) -> ColumnClasses:
    """The classes that some columns share."""
    classes = ColumnClasses(columns, labels or ())
    if classes.are_codes:
        job.notes.append("Classes with decimals were read as codes, each as it is written.")
    return classes


def _several(
    job: Job,
    argument: str,
    columns: list[Cells],
    read: Callable[[Cells], Array],
    by_position: bool,
) -> Any:
    """Columns by their names, or a plain matrix. A pattern's star names the truth's columns."""
    if len(columns) == 1 and columns[0].holds_lists:
        return job.argument(argument, columns[0], Cells.lists)
    by_stem = argument == "y_true" or len(columns) == 1  # one name shows no shared prefix
    names = [cells.stem if by_stem else cells.name for cells in columns]
    if len(set(names)) < len(names):
        names = [cells.name for cells in columns]
    named = job.by_name(argument, dict(zip(names, columns, strict=True)), read)
    job.alias(argument, replace(columns[0], name=",".join(cells.name for cells in columns)))
    is_lone = argument != "y_true" and len(columns) == 1 and columns[0].stem == columns[0].name
    return np.column_stack(list(named.values())) if by_position or is_lone else named


def multiclass(
    job: Job,
    truth: str | None,
    labels: list[str] | None,
    by_position: bool,
    gaps: Gaps = _complete,
) -> dict[str, Any]:
    """The truth and each model are one column of classes, or have a column for each class."""
    truths = job.table.given[truth] if truth else []
    called = [
        selected[0]
        for selected in (truths, *job.table.predicted.values())
        if selected and _holds_classes(selected)
    ]
    classes = classes_of(job, called, labels)
    if by_position and len(truths) == 1 and labels is None:
        raise ValueError(
            "--by-position needs --labels, which lists the classes in the columns' order"
        )

    def read(argument: str, columns: list[Cells], gaps: Gaps = _complete) -> Any:
        if _holds_classes(columns):
            return job.argument(argument, columns[0], lambda cells: gaps(cells, classes.of))
        plain = by_position and (argument != "y_true" or labels is not None)
        found = _several(
            job, argument, columns, lambda cells: gaps(cells, Cells.finite_numbers), plain
        )
        return pa.table(found) if isinstance(found, dict) else found  # a dict would be models

    y_true = read("y_true", truths, gaps) if truths else None
    names = labels and list(map(classes.name, labels))
    return {"y_true": y_true, "y_score": job.each_predicted("y_score", read), "labels": names}


def multilabel(
    job: Job,
    truth: str | None,
    labels: list[str] | None,
    by_position: bool,
    known: str | None = None,
    gaps: Gaps = _complete,
) -> dict[str, Any]:
    """Every table has a column for each finding."""
    given, keywords = job.table.given, dict[str, Any](y_true=None, labels=labels)
    if known and KNOWN in given:
        raise ValueError("--known and --as-unknown both say where labels are known; give one")
    if truth:
        gaps = Cells.with_gaps if known else gaps
        plain = by_position and labels is not None
        truths = _several(
            job, "y_true", given[truth], lambda cells: gaps(cells, Cells.labels), plain
        )
        keywords["y_true"] = truths
    if known:
        keywords["known"] = _several(job, "known", given[known], Cells.labels, by_position)
    elif KNOWN in given:
        masks = [cells.labels() for cells in given[KNOWN]]
        keywords["known"] = (
            dict(zip(truths, masks, strict=True))
            if isinstance(truths, dict)
            else np.column_stack(masks)
        )
    keywords["y_score"] = job.each_predicted(
        "y_score",
        lambda name, selected: _several(job, name, selected, Cells.finite_numbers, by_position),
    )
    return keywords
