"""Binary predictions as a task for the engine."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from fastmedeval.arrays import Column
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import Settings, StudyOptions, check_options
from fastmedeval.engine.scorers.custom import name_metrics
from fastmedeval.engine.task import Model, Task, check_models
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inputs.labels import as_labels, negative_class, negative_notes, predicted_labels
from fastmedeval.inputs.rows import PER_ROW_OPTIONS, together
from fastmedeval.report.layout import Supplement
from fastmedeval.results.rows import Estimate, PlotData
from fastmedeval.tasks.binary.against_readers import default_rule, detections, with_matched_tables
from fastmedeval.tasks.binary.aggregation import Aggregation, aggregated
from fastmedeval.tasks.binary.chosen import matched_model
from fastmedeval.tasks.binary.plot_data import plot_data
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.scales import BY_SIGMOID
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
        default = (
            default_rule(models, settings.baseline) if threshold is None and yes_is_one else None
        )
        thresholds = check_thresholds(default or threshold, models, yes_is_one)
        is_matched = any(matched_model(cut) for cuts in thresholds.values() for cut in cuts)
        metrics = None if metrics is None else name_metrics(metrics)
        curves = curves if curves is None or isinstance(curves, bool | str) else list(curves)
        requests: dict[Model, list[Request]] = {}
        super().__init__("binary", models, requests)
        for model, data in models.items():
            selected, notes = select(
                {model: data}, metrics, thresholds, curves, yes_is_one, has_groups, is_matched
            )
            requests |= selected
            self.notes += notes
        self.data = with_matched_tables(models, requests, thresholds)
        if default and any(data.matched for data in self.data.values()):
            self.notes.append(
                f"{settings.baseline} is yes or no; scores are compared with it at its specificity."
            )
        readers = [
            str(model)
            for model, data in models.items()
            if data.is_yes_or_no and any(asked.threshold is not None for asked in requests[model])
        ] * yes_is_one
        self.readers = readers if len(readers) < len(models) else []
        self._counts_detections = is_matched or settings.baseline in self.readers

    def supplements(
        self, cohort: Mapping[Model, Predictions], estimates: Sequence[Estimate], baseline: Model
    ) -> Iterable[Supplement]:
        """Against a reader, count the positives that each side finds."""
        if (
            baseline is None
            or not self._counts_detections
            or isinstance(cohort[baseline].design, Aggregated)
        ):
            return ()
        return detections(cohort, estimates, baseline)

    def plot_data(self, cohort: Mapping[Model, Predictions]) -> Iterable[PlotData]:
        """Draw what the metrics have to do with."""
        models = {
            model: {None: data} for model, data in cohort.items() if model not in self.readers
        }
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
    logits: bool = False,
) -> tuple[BinaryTask, Settings]:
    """Check the arguments of `evaluate`."""
    per_row = {name: column for name, column in options.items() if name in PER_ROW_OPTIONS}
    ids, _, of_model = aggregation or (None, None, None)
    columns = together(y_true=y_true, y_score=y_score, aggregate=ids, model=of_model, **per_row)
    ids, of_model = columns.pop("aggregate"), columns.pop("model")
    y_true, y_score = columns.pop("y_true"), columns.pop("y_score")
    options = cast(StudyOptions, options | columns)
    labels = as_labels(y_true, "y_true", pos_label)
    settings = check_options(options, len(labels))

    def check(column: Column, argument: str) -> Predictions:
        if isinstance(pos_label, str):
            column = predicted_labels(column, argument, y_true, pos_label)
        data = Predictions.of(labels, column, argument, settings.design, logits)
        if logits and isinstance(y_score, Mapping):  # a reader may stand beside the models
            return calls if (calls := replace(data, scale=None)).is_yes_or_no else data
        return data

    models = check_models(y_score, "y_score", check)
    notes = negative_notes({"y_true": negative_class(y_true, labels)})
    notes += [BY_SIGMOID] * logits
    if aggregation is not None:
        aggregation = aggregation._replace(ids=ids, model=of_model)
        models, settings, note = aggregated(labels, models, settings, aggregation)
        notes.append(note)
    task = BinaryTask(models, settings, metrics, threshold, curves, pos_label)
    task.notes += notes
    return task, settings
