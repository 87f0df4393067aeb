"""Columns as the truth and the predictions of the tasks that have several classes or labels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Array
from fastmedeval.cli.job import Job
from fastmedeval.io.cells import Cells, Classes
from fastmedeval.io.header import fold
from fastmedeval.messages import some

Gaps = Callable[[Cells, Callable[[Cells], Array]], Array]


def name_models(scores: Sequence[str], baseline: str | None) -> dict[str, str]:
    """Each model's columns, from `[NAME=]COLUMNS`. The baseline is a name, or more columns."""
    models = {text.split("=", 1)[0]: text.split("=", 1)[-1] for text in scores}
    if len(models) < len(scores):
        raise ValueError(f"two models have one name: {some(scores)}")
    return models if baseline in (None, *models) else {str(baseline): str(baseline)} | models


def _each_model(job: Job, models: dict[str, str], read: Callable[[str, list[Cells]], Any]) -> Any:
    if len(models) == 1 and job.analysis.baseline is None:
        return read("y_score", job.table.predicted[next(iter(models.values()))])
    return {n: read(f"y_score[{n!r}]", job.table.predicted[own]) for n, own in models.items()}


def _complete(cells: Cells, read: Callable[[Cells], Array]) -> Array:
    return read(cells)


def multiclass(
    job: Job,
    truth: str | None,
    models: dict[str, str],
    labels: list[str] | None,
    gaps: Gaps = _complete,
) -> dict[str, Any]:
    """A model is one column of classes, or a column of scores for each class."""
    called = [own[0] for own in job.table.predicted.values() if len(own) == 1]
    classes = Classes([job.cells(truth), *called] if truth else called)
    y_true = truth and job.argument("y_true", job.cells(truth), lambda own: gaps(own, classes.of))
    true_classes = classes.met
    names = labels and list(map(classes.name, labels))
    order = list(names or ())

    def read(argument: str, columns: list[Cells]) -> Any:
        if len(columns) == 1:
            return job.argument(argument, columns[0], classes.of)
        own = names or [classes.name(cells.stem) for cells in columns]
        if len(set(own)) != len(columns):
            raise ValueError(f"{len(columns)} columns of scores cannot be the classes {some(own)}")
        if unknown := [name for name in true_classes if name not in own]:
            raise ValueError(
                f"no column of scores is named for the classes {some(unknown)}; "
                f"name those of {some(cells.name for cells in columns)} with --labels"
            )
        order[:] = order or own
        if set(own) != set(order):
            raise ValueError(f"one model has the classes {some(order)}, but another {some(own)}")
        return np.column_stack([columns[own.index(name)].numbers() for name in order])

    return {"y_true": y_true, "y_score": _each_model(job, models, read), "labels": order or None}


def _in_order(columns: list[Cells], truths: list[Cells], by_pattern: bool) -> list[Cells]:
    """Columns go with the findings by name where they share any, and else by position."""
    by_stem, stems = {fold(own.stem): own for own in columns}, [fold(own.stem) for own in truths]
    if len(columns) == len(truths):
        if by_stem.keys() == set(stems):
            return [by_stem[stem] for stem in stems]
        if not (by_pattern or by_stem.keys() & set(stems)):
            return columns
    raise ValueError(
        f"the columns {some(own.name for own in columns)} do not match the findings "
        f"{some(own.name for own in truths)}; list both in the same order, with commas"
    )


def multilabel(
    job: Job,
    truth: str | None,
    models: dict[str, str],
    labels: list[str] | None,
    known: str | None = None,
    gaps: Gaps = _complete,
) -> dict[str, Any]:
    """Every table has a column for each finding."""
    truths = job.table.given[truth] if truth else next(iter(job.table.predicted.values()))
    names = labels or [cells.stem for cells in truths]
    if not len(truths) == len(names) == len(set(names)):
        raise ValueError(f"{len(truths)} columns cannot be the findings {some(names)}")

    def table(argument: str, columns: list[Cells], read: Any = Cells.numbers) -> Any:
        by_pattern = any(own.stem != own.name for own in (*columns, *truths))
        ordered = _in_order(columns, truths, by_pattern)
        return job.by_name(argument, dict(zip(names, ordered, strict=True)), read)

    gaps = Cells.with_gaps if known else gaps
    return {
        "y_true": truth and table("y_true", truths, lambda own: gaps(own, Cells.labels)),
        "y_score": _each_model(job, models, table),
        **({"known": table("known", job.table.given[known], Cells.labels)} if known else {}),
    }
