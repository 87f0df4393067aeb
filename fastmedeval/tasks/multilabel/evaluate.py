"""`fastmedeval.evaluate_multilabel`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Bools, Column, frozen
from fastmedeval.engine import pipeline
from fastmedeval.engine.averages import Averages, check_averages
from fastmedeval.engine.metric import Request, keyed
from fastmedeval.engine.options import Settings, StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric, name_metrics
from fastmedeval.engine.task import Model, Task, check_models
from fastmedeval.errors import InputError
from fastmedeval.inputs.classes import check_label_names
from fastmedeval.inputs.columns import as_column, check_length
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.labels import as_labels, negative_class, negative_notes
from fastmedeval.inputs.matrices import as_columns, is_table
from fastmedeval.inputs.names import Pairing, match_names, matches_all
from fastmedeval.inputs.rows import as_mapping
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.report.text import joined
from fastmedeval.results.rows import Average, AverageName, PlotData
from fastmedeval.tasks.binary.chosen import matched_model
from fastmedeval.tasks.binary.plot_data import plot_data
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.scales import BY_SIGMOID
from fastmedeval.tasks.binary.selection import check_thresholds, select
from fastmedeval.tasks.multilabel.findings import Findings


@dataclass(eq=False)
class MultilabelTask(Task[Findings]):
    """Each model has findings."""

    is_standard: bool = False  # whether the metrics are the default ones

    def plot_data(self, cohort: Mapping[Model, Findings]) -> Iterable[PlotData]:
        """Draw each finding."""
        models = {model: data.by_label for model, data in cohort.items()}
        return plot_data(models, self.requests, self.is_standard)


class _Findings:
    """The findings' names, and any table's columns in their order."""

    def __init__(self, y_true: Any, labels: Column | None) -> None:
        self._header, columns = as_columns(y_true, "y_true")
        given = self._header or range(len(columns)) if labels is None else labels
        self.names = check_label_names(given, len(columns))
        stated = Pairing(self.names, "labels", stated=True)
        places = stated.places(self._header, len(columns), "y_true")
        self.truths = [columns[place] for place in places]
        self._header = self._header and [self._header[place] for place in places]
        self._by_name = Pairing(
            self.names, "findings", stated=not self._header and labels is not None
        )
        self._by_header = Pairing(self._header or self.names, "findings")
        self._pairings = stated, self._by_name, self._by_header

    def columns(self, table: Any, argument: str) -> list[Column]:
        """Order a table's columns. They may be named like the truth's, or like its `labels`."""
        names, columns = as_columns(table, argument)
        by_label = not self._header or (names and matches_all(names, self.names))
        pairing = self._by_name if by_label else self._by_header
        return [columns[place] for place in pairing.places(names, len(columns), argument)]

    @property
    def notes(self) -> list[str]:
        """Which column was taken for which finding."""
        return [note for pairing in self._pairings for note in pairing.notes]


def _truth(
    column: Column, known: Bools | None, argument: str, pos_label: Any
) -> tuple[Bools, set[Any]]:
    """True for the positive rows, and the label of the negative ones."""
    if known is None:
        labels = as_labels(column, argument, pos_label)
        return labels, negative_class(column, labels)
    values, labels = as_column(column, argument, len(known)), np.zeros(len(known), bool)
    if known.any():  # an unknown label may be anything, so a known one stands in for it
        labels = as_labels(np.where(known, values, values[known][0]), argument, pos_label) & known
    return frozen(labels), negative_class(values, labels | ~known)


def _by_label(threshold: Any, labels: list[Any]) -> list[Any]:
    if isinstance(threshold := as_mapping(threshold), Mapping):
        places = match_names(list(threshold), labels).places
        if not len(threshold) == len(places) == len(labels):
            raise InputError(
                "threshold", f"threshold names {some(threshold)}, but the labels are {some(labels)}"
            )
        return [list(threshold.values())[places[i]] for i in range(len(labels))]
    if np.ndim(threshold) == 0:
        return [threshold] * len(labels)
    if np.shape(threshold) != (len(labels),):
        raise InputError(
            "threshold", f"threshold must be one value, or one for each of the {len(labels)} labels"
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
    averages, yes_is_one = Averages(check_averages(average)), pos_label not in (0, -1)
    by_model = isinstance(threshold, Mapping) and threshold.keys() == models.keys()
    metrics = None if metrics is None else name_metrics(metrics)
    curves = curves if curves is None or isinstance(curves, bool | str) else list(curves)
    requests: dict[Model, list[Request]] = {model: [] for model in models}
    notes: list[str] = []
    for model, findings in models.items():
        labels = {joined(model, label): label for label in findings.by_label}
        columns: dict[Model, Predictions] = {
            k: findings.by_label[label] for k, label in labels.items()
        }
        given = _by_label(threshold[model] if by_model else threshold, list(labels.values()))
        cuts = check_thresholds(dict(zip(labels, given, strict=True)), columns, yes_is_one)
        if any(matched_model(cut) for listed in cuts.values() for cut in listed):
            raise ValueError(
                "a threshold is matched to a reader for one finding at a time, in evaluate"
            )
        if not all(cuts.values()):  # only some findings are yes or no
            cuts = {name: [] for name in cuts}
        chosen, model_notes = select(columns, metrics, cuts, curves, yes_is_one, False)
        notes += model_notes
        counterparts = defaultdict(list)
        for name, label in labels.items():
            for key, request in keyed(chosen[name]).items():
                counterparts[key].append(replace(request, label=label, view=label))
        for parts in counterparts.values():
            if parts[0].point is not None:
                requests[model] += parts
                continue
            first = parts[0]
            poolable = (
                not isinstance(first.threshold, str)
                and len({(p.threshold, p.cut, p.arguments) for p in parts}) == 1
            )
            if Average.MICRO in averages.kinds and not poolable:
                raise ValueError(
                    "a micro average pools the labels' rows, so it needs one given threshold"
                )
            requests[model] += averages.of(parts, replace(first, view=Average.MICRO)) + parts
    return requests, notes


@with_study_options()
@takes_columns("y_true", "y_score", "known")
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
    logits: bool = False,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate several findings at once, on shared draws.

    Parameters
    ----------
    y_true, y_score
        Matrices or tables with a column for each finding. `y_score` may also map model names to
        such.
    labels
        The names of the findings.
    known
        False where a label is unknown, which leaves that row out for that finding.
    metrics, curves, pos_label, logits
        As in `evaluate`.
    threshold
        One value or rule, or a list or mapping by finding.
    average
        "micro" or "weighted" adds that average over the labels to the macro average.

    Returns
    -------
    Report
        `report.get(metric, label=...)` gives a finding, and no label the macro average.

    Examples
    --------
    >>> y = [[0, 1], [0, 0], [1, 0], [1, 1]]
    >>> scores = [[0.1, 0.9], [0.4, 0.2], [0.3, 0.1], [0.8, 0.7]]
    >>> report = evaluate_multilabel(y, scores, labels=["mass", "edema"], metrics="auroc")
    >>> report.get("auroc", label="mass").value, report["auroc"].value
    (0.75, 0.875)
    """
    asked = metrics, threshold, curves, average, pos_label
    return pipeline.run(*check_findings(y_true, y_score, labels, known, asked, options, logits))


def check_findings(
    y_true: Any,
    y_score: Any,
    labels: Column | None,
    known: Any,
    asked: tuple[Any, ...],
    options: StudyOptions,
    logits: bool = False,
) -> tuple[MultilabelTask, Settings]:
    """Check the arguments. `asked` are those that `_select` takes after the models."""
    metrics, *_, pos_label = asked
    findings = _Findings(y_true, labels)
    names, columns = findings.names, findings.truths
    masks: list[Bools | None] = [None] * len(names)
    if known is not None:
        masks = [as_labels(column, "known") for column in findings.columns(known, "known")]
    checked = {
        (argument := f"y_true[{name!r}]"): _truth(column, mask, argument, pos_label)
        for name, column, mask in zip(names, columns, masks, strict=True)
    }
    truths = [truth for truth, _ in checked.values()]
    notes = negative_notes({argument: negative for argument, (_, negative) in checked.items()})
    n_rows = len(truths[0])
    settings, designs = check_options(options, n_rows), []
    for name, truth, mask in zip(names, truths, masks, strict=True):
        check_length(len(truth), f"y_true[{name!r}]", n_rows)
        designs.append(settings.design.masked(mask))
        if mask is not None and not mask.all():
            notes.append(
                f"{name} is unknown in {np.count_nonzero(~mask):,} rows, which it leaves out."
            )

    def check(table: Any, argument: str) -> Findings:
        columns = zip(names, truths, designs, findings.columns(table, argument), strict=True)
        by_label = {
            name: Predictions.of(truth, column, f"{argument}[{name!r}]", design, logits)
            for name, truth, design, column in columns
        }
        return Findings(by_label, settings.design)

    is_one_model = isinstance(y_score, Mapping) and not any(
        is_table(table, of_tuples=True) or np.ndim(table) > 1 for table in y_score.values()
    )
    models: dict[Model, Findings] = (
        {None: check(y_score, "y_score")}
        if is_one_model
        else check_models(y_score, "y_score", check)
    )
    requests, more_notes = _select(models, *asked)
    notes = findings.notes + notes + more_notes + [BY_SIGMOID] * logits
    task = MultilabelTask("multilabel", models, requests, notes, is_standard=metrics is None)
    return task, settings
