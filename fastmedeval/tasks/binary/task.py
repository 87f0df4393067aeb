"""Binary predictions as a task for the engine."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from fastmedeval.arrays import Column
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import Settings, StudyOptions, check_options
from fastmedeval.engine.scorers.custom import name_metrics
from fastmedeval.engine.task import Model, Task, check_models
from fastmedeval.inputs.labels import as_labels, negative_class, negative_notes, predicted_labels
from fastmedeval.inputs.rows import PER_ROW_OPTIONS, together
from fastmedeval.results.rows import PlotData
from fastmedeval.tasks.binary.aggregation import Aggregation, aggregated
from fastmedeval.tasks.binary.plot_data import plot_data
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.selection import Threshold, check_thresholds, select

Thresholds = Threshold | Iterable[Threshold]


class BinaryTask(Task[Predictions]):
    """Labels, and one column of scores per model."""

    def __init__(
        self,
        models: dict[Model, Predictions],
        settings: Settings,
        metrics: Any,
        threshold: Any,
        curves: Any,
        pos_label: Any,
    ) -> None:
        self._standard = metrics is None
        # If the positive class is called 0, a prediction of 1 could mean either class.
        yes_is_one, has_groups = pos_label not in (0, -1), bool(settings.attributes)
        thresholds = check_thresholds(threshold, models, yes_is_one)
        metrics = None if metrics is None else name_metrics(metrics)
        curves = curves if curves is None or isinstance(curves, bool | str) else list(curves)
        requests: dict[Model, list[Request]] = {}
        super().__init__("binary", models, requests)
        for model, data in models.items():
            selected, notes = select(
                {model: data}, metrics, thresholds, curves, yes_is_one, has_groups
            )
            requests |= selected
            self.notes += notes

    def plot_data(self, cohort: Mapping[Model, Predictions]) -> Iterable[PlotData]:
        """Draw what the metrics have to do with."""
        models = {model: {None: data} for model, data in cohort.items()}
        return plot_data(models, self.requests, self._standard)


def check_task(
    y_true: Column,
    y_score: Any,
    metrics: Any,
    threshold: Any,
    curves: Any,
    pos_label: Any,
    options: StudyOptions,
    aggregation: Aggregation | None = None,
) -> tuple[BinaryTask, Settings]:
    """Check the arguments of `evaluate`."""
    per_row = {name: column for name, column in options.items() if name in PER_ROW_OPTIONS}
    ids, _, of_model = aggregation or (None, None, None)
    columns = together(y_true=y_true, y_score=y_score, aggregate=ids, model=of_model, **per_row)
    ids, of_model = columns.pop("aggregate"), columns.pop("model")
    y_true, y_score = columns.pop("y_true"), columns.pop("y_score")
    options = cast(StudyOptions, options | columns)
    labels = as_labels(y_true, "y_true", pos_label, options.get("n_jobs"))
    settings = check_options(options, len(labels))

    def check(column: Column, argument: str) -> Predictions:
        if isinstance(pos_label, str):
            column = predicted_labels(column, argument, y_true, pos_label)
        return Predictions.of(labels, column, argument, settings.design)

    models = check_models(y_score, "y_score", check)
    notes = negative_notes({"y_true": negative_class(y_true, labels)})
    if aggregation is not None:
        aggregation = aggregation._replace(ids=ids, model=of_model)
        models, settings, note = aggregated(labels, models, settings, aggregation)
        notes.append(note)
    task = BinaryTask(models, settings, metrics, threshold, curves, pos_label)
    task.notes += notes
    return task, settings
