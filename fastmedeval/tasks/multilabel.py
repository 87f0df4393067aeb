"""`fastmedeval.evaluate_multilabel`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Array, Bools, Column, frozen
from fastmedeval.inference.design import Design
from fastmedeval.inputs.columns import as_column, as_scores, check_length, named_columns
from fastmedeval.inputs.labels import as_labels
from fastmedeval.inputs.matrices import as_columns, match_names
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.report.results import Average, AverageName, Outline
from fastmedeval.study import engine
from fastmedeval.study.metric import Request
from fastmedeval.study.options import StudyOptions, check_options
from fastmedeval.study.task import Model, Task, check_models
from fastmedeval.tasks.averages import across_labels, check_averages
from fastmedeval.tasks.binary.outlines import outlines
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.selection import select
from fastmedeval.tasks.binary.tally import Rows
from fastmedeval.tasks.custom import AnyMetric
from fastmedeval.tasks.findings import Findings, check_label_names


class MultilabelTask(Task):
    """Findings for each model."""

    name = "multilabel"

    def __init__(
        self,
        models: dict[Model, Findings],
        requests: dict[Model, list[Request]],
        notes: list[str],
        standard: bool,
    ) -> None:
        self._standard = standard
        self.models, self.notes, self._data, self._requests = list(models), notes, models, requests

    def requests(self, model: Model) -> Sequence[Request]:
        """Models and findings may differ in their thresholds."""
        return self._requests[model]

    def prepare(self, model: Model, rows: Array | None, design: Design) -> Findings:
        """Nothing is sorted until a scorer asks."""
        return self._data[model] if rows is None else self._data[model].subset(rows, design)

    def outlines(self) -> Iterable[Outline]:
        """Each finding's."""
        models = {model: data.by_label for model, data in self._data.items()}
        return outlines(models, self._requests[self.models[0]], self._standard)


def _aligned(
    table: Any, argument: str, truth_names: list[Any] | None, n_labels: int
) -> list[Column]:
    """A table's columns in the truth's order: by name where the names allow it."""
    names, columns = as_columns(table, argument)
    if len(columns) != n_labels:
        raise ValueError(f"{argument} has {len(columns)} columns, but y_true has {n_labels}")
    if names is None or truth_names is None:
        return columns
    if places := match_names(names, truth_names):
        return [columns[place] for place in places]
    if set(names) & set(truth_names):
        raise ValueError(
            f"{argument} has the columns {some(names)}, but y_true has {some(truth_names)}"
        )
    return columns


def _truth(column: Column, known: Bools | None, argument: str, pos_label: Any) -> Bools:
    if known is None:
        return as_labels(column, argument, pos_label)
    values, labels = as_column(column, argument, len(known)), np.zeros(len(known), bool)
    if known.any():  # an unknown label may be anything, so a known one stands in for it
        labels = as_labels(np.where(known, values, values[known][0]), argument, pos_label) & known
    return frozen(labels)


def _by_label(threshold: Any, labels: list[Any]) -> list[Any]:
    if isinstance(threshold, Mapping):
        if threshold.keys() != set(labels):
            raise ValueError(
                f"threshold names {some(threshold)}, but the labels are {some(labels)}"
            )
        return [threshold[label] for label in labels]
    if np.ndim(threshold) == 0:
        return [threshold] * len(labels)
    if np.shape(threshold) != (len(labels),):
        raise ValueError(
            f"threshold must be one value, or one for each of the {len(labels)} labels"
        )
    return list(threshold)


def _select(
    models: dict[Model, Findings],
    metrics: Any,
    threshold: Any,
    curves: Any,
    average: Any,
    pos_label: Any,
) -> tuple[dict[Model, list[Request]], list[str]]:
    """Let the binary task choose for every finding, then add the averages."""
    averages = check_averages(average)
    by_model = isinstance(threshold, Mapping) and threshold.keys() == models.keys()
    keys: dict[Model, dict[Any, str]] = {}
    columns: dict[Model, Predictions] = {}
    cuts = {}
    for model, findings in models.items():
        labels = list(findings.by_label)
        keys[model] = {
            label: str(label) if model is None else f"{model}, {label}" for label in labels
        }
        for label, cut in zip(
            labels, _by_label(threshold[model] if by_model else threshold, labels), strict=True
        ):
            columns[keys[model][label]], cuts[keys[model][label]] = findings.by_label[label], cut
    chosen, notes = select(columns, metrics, cuts, curves, pos_label not in (0, -1), False)

    requests: dict[Model, list[Request]] = {model: [] for model in models}
    for model, own in keys.items():
        for same in zip(*(chosen[key] for key in own.values()), strict=True):
            parts = [
                replace(r, label=label, view=label) for r, label in zip(same, own, strict=True)
            ]
            if parts[0].point is not None:
                requests[model] += parts
                continue
            first = parts[0]
            poolable = (
                not isinstance(first.threshold, str)
                and len({(p.threshold, p.arguments) for p in parts}) == 1
            )
            if Average.MICRO in averages and not poolable:
                raise ValueError(
                    "a micro average pools the labels' rows, so it needs one given threshold"
                )
            requests[model] += across_labels(parts, averages, replace(first, view=Average.MICRO))
    return requests, notes


def evaluate_multilabel(
    y_true: Any,
    y_score: Any,
    *,
    labels: Column | None = None,
    known: Any = None,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    threshold: Any = None,
    average: AverageName | Iterable[AverageName] = "macro",
    curves: bool | str | Iterable[str] = False,
    pos_label: Any = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate several findings at once, on shared draws.

    `y_true` and `y_score` are matrices or tables with a column for each finding; `y_score`
    may also map model names to such. `labels` names the findings. `known` is False where a
    label is unknown, which leaves that row out for that finding. `threshold` is one value,
    or a list or mapping by finding. `report.get(metric, label=...)` gives a finding, and no
    label the macro average. The other arguments are those of `evaluate`.

    >>> y = [[0, 1], [0, 0], [1, 0], [1, 1]]
    >>> scores = [[0.1, 0.9], [0.4, 0.2], [0.3, 0.1], [0.8, 0.7]]
    >>> report = evaluate_multilabel(y, scores, labels=["mass", "edema"], metrics="auroc")
    >>> report.get("auroc", label="mass").value, report["auroc"].value
    (0.75, 0.875)
    """
    truth_names, columns = as_columns(y_true, "y_true")
    names = check_label_names(
        labels if labels is not None else truth_names or range(len(columns)), len(columns)
    )
    if labels is not None:
        places = match_names(truth_names or names, names)
        if places:
            columns, truth_names = [columns[place] for place in places], names
    masks: list[Bools | None] = [None] * len(names)
    if known is not None:
        masks = [
            as_labels(own, "known") for own in _aligned(known, "known", truth_names, len(names))
        ]
    truths = [
        _truth(column, mask, f"y_true[{name!r}]", pos_label)
        for name, column, mask in zip(names, columns, masks, strict=True)
    ]
    n_rows = len(truths[0])
    settings, designs, notes = check_options(options, n_rows), [], []
    for name, truth, mask in zip(names, truths, masks, strict=True):
        check_length(len(truth), f"y_true[{name!r}]", n_rows)
        designs.append(settings.design.masked(mask))
        if mask is not None and not mask.all():
            notes.append(
                f"{name} is unknown in {np.count_nonzero(~mask):,} rows, which it leaves out."
            )
    truths = list(map(settings.keep, truths))

    def check(table: Any, argument: str) -> Findings:
        by_label = {}
        own = _aligned(table, argument, truth_names, len(names))
        for name, truth, design, column in zip(names, truths, designs, own, strict=True):
            scores, ranked = as_scores(column, f"{argument}[{name!r}]", n_rows, settings.n_jobs)
            rows = Rows(truth, settings.keep(scores), design.weights)
            by_label[name] = Predictions(rows, ranked, design, settings.n_jobs)
        return Findings(by_label, settings.design)

    is_table = isinstance(y_score, Mapping) and not any(
        named_columns(own) is not None or np.ndim(own) > 1 for own in y_score.values()
    )
    models: dict[Model, Findings] = (
        {None: check(y_score, "y_score")} if is_table else check_models(y_score, "y_score", check)
    )
    requests, more_notes = _select(models, metrics, threshold, curves, average, pos_label)
    return engine.run(
        MultilabelTask(models, requests, notes + more_notes, metrics is None), settings
    )
