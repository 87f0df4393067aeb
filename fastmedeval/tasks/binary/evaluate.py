"""`fastmedeval.evaluate`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from fastmedeval.arrays import Array, Column
from fastmedeval.inference.design import Design
from fastmedeval.inputs.columns import as_scores
from fastmedeval.inputs.labels import as_labels, predicted_labels
from fastmedeval.report.report import Report
from fastmedeval.report.results import Outline
from fastmedeval.study import engine
from fastmedeval.study.metric import Request
from fastmedeval.study.options import Settings, StudyOptions, check_options
from fastmedeval.study.task import Model, Task, check_models
from fastmedeval.tasks.binary.outlines import outlines
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.selection import Threshold, select
from fastmedeval.tasks.binary.tally import Rows
from fastmedeval.tasks.custom import AnyMetric

Thresholds = Threshold | Iterable[Threshold]


class BinaryTask(Task):
    """Labels, and one column of scores per model."""

    name = "binary"

    def __init__(
        self,
        models: dict[Model, Predictions],
        settings: Settings,
        metrics: Any,
        threshold: Any,
        curves: Any,
        pos_label: Any,
    ) -> None:
        self.models, self._data, self._standard = list(models), models, metrics is None
        # If the positive class is called 0, a prediction of 1 could mean either class.
        yes_is_one, has_groups = pos_label not in (0, -1), bool(settings.attributes)
        self._requests, self.notes = select(
            models, metrics, threshold, curves, yes_is_one, has_groups
        )

    def requests(self, model: Model) -> Sequence[Request]:
        """Models may differ in their thresholds."""
        return self._requests[model]

    def prepare(self, model: Model, rows: Array | None, design: Design) -> Predictions:
        """Nothing is sorted until a scorer asks."""
        return self._data[model] if rows is None else self._data[model].subset(rows, design)

    def outlines(self) -> Iterable[Outline]:
        """Those that the metrics have to do with."""
        models = {model: {None: data} for model, data in self._data.items()}
        return outlines(models, self._requests[self.models[0]], self._standard)

    def count_events(self, rows: Array | None) -> int:
        """Positive rows."""
        data = self._data[self.models[0]]
        return data.design.count_rows(data.rows.labels if rows is None else data.rows.labels[rows])


def check_task(
    y_true: Column,
    y_score: Any,
    metrics: Any,
    threshold: Any,
    curves: Any,
    pos_label: Any,
    options: StudyOptions,
) -> tuple[BinaryTask, Settings]:
    """Check the arguments of `evaluate`."""
    labels = as_labels(y_true, "y_true", pos_label, options.get("n_jobs"))
    settings = check_options(options, len(labels))
    labels = settings.keep(labels)

    def check(column: Column, argument: str) -> Predictions:
        if isinstance(pos_label, str):
            column = predicted_labels(column, argument, y_true, pos_label)
        scores, ranked = as_scores(column, argument, len(labels), settings.n_jobs)
        rows = Rows(labels, settings.keep(scores), settings.design.weights)
        return Predictions(rows, ranked, settings.design, settings.n_jobs)

    models = check_models(y_score, "y_score", check)
    return BinaryTask(models, settings, metrics, threshold, curves, pos_label), settings


def evaluate(
    y_true: Column,
    y_score: Column | Mapping[str, Column],
    *,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    threshold: Thresholds | Mapping[str, Thresholds] | None = None,
    curves: bool | str | Iterable[str] = False,
    pos_label: Any = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate binary predictions, with intervals.

    Parameters
    ----------
    y_true
        Booleans, 0/1, -1/1, or any two labels with `pos_label`.
    y_score
        Scores, higher for the positive class; yes/no predictions; or a mapping of model
        names to either.
    metrics
        Names from the catalogue, or functions of `(y_true, y_score)`. The default is the
        standard set that the scores and the threshold allow.
    threshold
        A row is called positive when its score is at least this. Also a rule that chooses
        it, such as "youden" or "specificity:0.9"; a list; or a mapping by model.
    curves
        Any of "roc", "pr", "calibration", "decision" and "scores", with bands; True for all.
    cluster
        Each row's independent unit, usually the patient. By default every row is one.
    strata
        Resample within these, such as the outcome in a case-control study.
    sample_weight
        Sampling weights. They stay with their rows and do not add to the sample size.
    by
        Attributes to evaluate each group of, as a mapping of names to columns, `bands` or
        `crossed`.
    reference
        For an attribute, the group that the others are compared with; else, everyone else.
    baseline
        The model that the others are compared with.
    best_by
        A metric by which to pick the best model, and correct its value for the picking.
    ci
        "auto", "percentile", "bca", None, or a closed form: "delong", "wilson", "exact" or
        "wald". Metrics that a closed form does not apply to keep their automatic method.
    n_resamples, confidence_level, seed
        2,000, 0.95 and 0 by default. A seed gives the same result on any number of threads.
    n_jobs
        Threads; by default, as many as the process may use.
    progress
        Called with the replicates done and their total, from any thread.

    Examples
    --------
    >>> report = evaluate([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], threshold=3)
    >>> round(report["auroc"].value, 4), report["sensitivity"].value
    (0.8889, 1.0)

    """
    return engine.run(*check_task(y_true, y_score, metrics, threshold, curves, pos_label, options))
