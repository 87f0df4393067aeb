"""The ratings of a reader study as the models of one task: a model for each reader and modality."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.arrays import Bools, Column
from fastmedeval.engine.options import Settings, StudyOptions
from fastmedeval.engine.task import Task
from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import as_column, find_missing, named_columns
from fastmedeval.messages import some
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.task import check_task
from fastmedeval.tasks.multilabel.evaluate import check_findings

MAX_READERS, MAX_MODALITIES = 500, 10


@dataclass(frozen=True)
class Panels:
    """Who read in which modality. A model on its own stands in for every reader."""

    readers: dict[str, list[Any]]  # of the modalities that have a panel
    columns: dict[str, Column]  # each distinct one, by a name
    names: dict[str, list[str]]  # of each modality's columns, reader by reader

    @classmethod
    def of(cls, ratings: Any, has_findings: bool) -> Panels:
        """Check `ratings`. With several findings, a table is one reader's or one model's."""
        if not (isinstance(ratings, Mapping) and 1 <= len(ratings) <= MAX_MODALITIES):
            raise InputError(
                "ratings",
                f"ratings must map 1 to {MAX_MODALITIES} modalities to {{reader: ratings}}",
            )
        panels = {
            name: panel
            for name, table in ratings.items()
            if (isinstance(table, Mapping) or not has_findings)
            and (panel := named_columns(table)) is not None
        }
        readers = list(next(iter(panels.values()), ()))
        if not 2 <= len(readers) <= MAX_READERS:
            raise ValueError(
                f"one modality must be a panel of 2 to {MAX_READERS} readers: {{reader: ratings}}"
            )
        columns: dict[str, Column] = {}
        names = {}
        for modality, readings in ratings.items():
            if modality not in panels:
                columns[str(modality)], names[modality] = readings, [str(modality)] * len(readers)
            elif absent := set(readers) ^ panels[modality].keys():
                raise ValueError(
                    f"every reader must rate in every modality, but not {some(absent)}; otherwise "
                    "a difference of modalities could be one of readers"
                )
            else:
                named = {
                    f"{modality}, reader {reader!r}": panels[modality][reader] for reader in readers
                }
                columns, names[modality] = columns | named, list(named)
        return cls(dict.fromkeys(panels, readers), columns, names)


def _by_column(threshold: Any, sides: Mapping[str, list[str]]) -> Any:
    """A threshold for each modality as one for each of its columns."""
    if not isinstance(threshold, Mapping):
        return threshold
    if unknown := threshold.keys() - sides.keys():
        raise InputError(
            "threshold", f"threshold names {some(unknown)}, but the modalities are {some(sides)}"
        )
    return {name: threshold.get(side) for side, names in sides.items() for name in names}


def _check_one_scale(
    threshold: Real, sides: Mapping[str, list[str]], data: Mapping[Any, Predictions]
) -> None:
    """Refuse one threshold for probabilities and for ratings on another scale."""
    scales = {}
    for side, names in sides.items():
        if scored := [
            predictions
            for predictions in map(data.__getitem__, dict.fromkeys(names))
            if not predictions.is_yes_or_no
        ]:
            scales[all(predictions.is_probability for predictions in scored)] = side
    if len(scales) > 1:
        raise ValueError(
            f"{scales[True]!r} gives probabilities and {scales[False]!r} does not, so the "
            f"threshold {threshold} cannot serve both; pass threshold= for each, by name"
        )


def _filled(column: Column, name: str) -> tuple[Column, Bools]:
    """Put one of the reader's own ratings in the gaps, and flag the cases that were read."""
    ratings = as_column(column, name)
    if not (is_read := ~find_missing(ratings)).any():
        raise ValueError(f"{name} has read no case")
    return np.array(np.where(is_read, ratings, ratings[is_read][0]).tolist()), is_read


def _only_where(data: Predictions, is_read: Bools) -> Predictions:
    design = data.design.masked(is_read)
    return replace(data, rows=data.rows._replace(weights=design.weights), design=design)


def has_findings(y_true: Any) -> bool:
    """Tell a table of several findings from one column."""
    shape: tuple[int, ...] = getattr(y_true, "shape", ())
    return isinstance(y_true, Mapping) or (len(shape) == 2 and shape[1] > 1)


def check_study(
    y_true: Any,
    panels: Panels,
    asked: tuple[Any, Any, Any],
    incomplete: bool,
    options: StudyOptions,
) -> tuple[Task[Any], Settings]:
    """Build the task. `asked` are the metric, the threshold and the positive label."""
    metric, threshold, pos_label = asked
    cuts, columns, masks = _by_column(threshold, panels.names), dict(panels.columns), {}
    if has_findings(y_true):
        if incomplete:
            raise ValueError("with incomplete=True, analyse one finding at a time")
        findings, settings = check_findings(
            y_true, columns, None, None, ([metric], cuts, False, "macro", pos_label), options
        )
        requests = next(iter(findings.requests.values()))
        if isinstance(threshold, Real) and any(r.threshold is not None for r in requests):
            for label in next(iter(findings.data.values())).by_label:
                of_label = {name: data.by_label[label] for name, data in findings.data.items()}
                _check_one_scale(threshold, panels.names, of_label)
        return findings, settings
    for name in columns if incomplete else ():
        columns[name], masks[name] = _filled(columns[name], name)
    task, settings = check_task(y_true, columns, [metric], cuts, False, pos_label, options)
    request, *others = next(iter(task.requests.values()))
    if isinstance(threshold, Real) and request.threshold is not None:
        _check_one_scale(threshold, panels.names, task.data)
    if others:
        raise ValueError("a reader study takes one threshold")
    if n_unread := sum(np.count_nonzero(~is_read) for is_read in masks.values()):
        task.data = {name: _only_where(task.data[name], is_read) for name, is_read in masks.items()}
        n_all = len(masks) * settings.design.n_rows
        task.notes.append(
            f"Of {n_all:,} possible readings, {n_unread:,} were not made. Each reader is scored on "
            "the cases that they read, which must not have been chosen by their difficulty."
        )
    return task, settings
