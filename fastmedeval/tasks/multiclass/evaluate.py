"""`fastmedeval.evaluate_multiclass`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.engine import pipeline
from fastmedeval.engine.averages import Averages, check_averages
from fastmedeval.engine.metric import Metric, Parameter, Registry, Request
from fastmedeval.engine.options import StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric, CustomScorer, name_metrics, request_metrics
from fastmedeval.engine.scorers.means import ValuesScorer
from fastmedeval.engine.task import Model, Task, argument_of, check_models, of_model
from fastmedeval.errors import InputError
from fastmedeval.inference.design import Design
from fastmedeval.inputs.columns import all_within, reject
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.multiclass import check_multiclass
from fastmedeval.inputs.precision import DOUBLE
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.results.rows import Average, AverageName, ConfusionMatrix, PlotData
from fastmedeval.tasks.binary import operating, ranking, rates, recalibration, selection
from fastmedeval.tasks.binary.plot_data import plot_data
from fastmedeval.tasks.binary.thresholds import TableScorer
from fastmedeval.tasks.multiclass import confusion
from fastmedeval.tasks.multiclass.classes import Classes
from fastmedeval.tasks.multiclass.one_vs_one import OneVsOneScorer

MAX_PAIRED_CLASSES = 100
_BINARY = selection.REGISTRY.metrics
_SUM_TOLERANCE = 0.01  # probabilities are often saved with few decimals
_K = Parameter("k", lambda value: value >= 1 and value.is_integer(), "a positive whole number")


def _like(binary: str, name: str, title: str, definition: str, **changes: Any) -> Metric[Any]:
    described: dict[str, Any] = {
        "name": name,
        "title": title,
        "definition": definition,
        "source": "scikit-learn",
    }
    return replace(_BINARY[binary], **described | changes)


# Metrics of the whole prediction, each with the view of `Classes` that it is computed on.
_OVERALL = {
    _like(
        "prevalence",
        "accuracy",
        "Accuracy",
        "The share of rows whose top class is right",
        better="higher",
    ): "hits",
    _like(
        "prevalence",
        "top_k_accuracy",
        "Top-k accuracy",
        "The share whose true class is among the top K",
        better="higher",
        parameters=(_K,),
    ): "hits",
    **dict.fromkeys(confusion.METRICS, "confusion"),
    Metric(
        "auroc_one_vs_one",
        "One-vs-one AUROC",
        OneVsOneScorer,
        None,
        "The mean AUROC over ordered pairs of classes, each on the rows of those two",
        "scikit-learn",
    ): "findings",
    _like("log_loss", "log_loss", "Log loss", _BINARY["log_loss"].definition): "true_class",
    _like(
        "brier",
        "brier",
        "Brier score",
        "The mean over rows of the squared errors of all classes, from 0 to 2",
        scorer=ValuesScorer,
        compute=None,
        bounds=(0, 2),
        source="scikit-learn with scale_by_half=False",
    ): "squared_errors",
    _like(
        "ece",
        "ece",
        "Top-label calibration error",
        "The binary ECE of the top probability, for being right",
        source="Naeini et al. 2015",
    ): "confidence",
}
_BALANCED = _like(
    "sensitivity", "balanced_accuracy", "Balanced accuracy", "The macro average of sensitivity"
)
REGISTRY: Registry = Registry(
    "Multiclass",
    *_OVERALL,
    _BALANCED,
    borrowed=(*ranking.METRICS, *operating.METRICS, *rates.METRICS, *recalibration.METRICS),
)
_VIEWS = {metric.name: view for metric, view in _OVERALL.items()}


class MulticlassTask(Task[Classes]):
    """True classes, and each model's scores or predicted classes."""

    def __init__(
        self, models: dict[Model, Classes], metrics: Any, average: Any, design: Design
    ) -> None:
        requests: dict[Model, list[Request]] = {}
        super().__init__("multiclass", models, requests)
        self._classes = next(iter(models.values())).classes
        self._averages = Averages(check_averages(average))
        metrics = None if metrics is None else name_metrics(metrics)
        for model, data in models.items():
            names = self._standard_set(model) if metrics is None else metrics
            wanted = request_metrics(names, REGISTRY, design.weights is not None)
            requests[model] = [row for request in wanted for row in self._expand(request, model)]
            if self._uses(model, "confusion", "hits", "confidence") and (n_tied := data.ranks[2]):
                self.notes.append(
                    f"In {n_tied:,} rows{of_model(model)} classes tie for the top; "
                    "the first counts."
                )

    def _uses(self, model: Model, *views: str) -> bool:
        parts = (part for request in self.requests[model] for part in request.parts or [request])
        return any(isinstance(part.view, tuple) and part.view[0] in views for part in parts)

    def _improper_rows(self, data: Classes) -> Array:
        """Rows that are not probabilities."""
        if data.are_logits:
            return np.zeros(len(data.truth), bool)
        improper = np.abs(data.summaries[0] - 1) > _SUM_TOLERANCE
        if not all_within(data.predictions.reshape(-1), 0.0, 1.0):
            improper |= ((data.predictions < 0) | (data.predictions > 1)).any(axis=1)
        return np.asarray(improper)

    def _standard_set(self, model: Model) -> list[str]:
        names = [
            "accuracy",
            "balanced_accuracy",
            "mcc",
            "cohen_kappa",
            "sensitivity",
            "specificity",
            "ppv",
            "npv",
            "f1",
        ]
        if (data := self.data[model]).has_scores:
            names = ["auroc", "average_precision", *names]
            if self._improper_rows(data).any():
                self.notes.append(
                    f"The scores{of_model(model)} are not probabilities that sum to 1, "
                    "so calibration is left out."
                )
            else:
                names += ["brier", "log_loss", "ece"]
        return names

    def _require(self, request: Request, model: Model, scores: bool) -> None:
        argument, data = argument_of("y_score", model), self.data[model]
        if scores and not data.has_scores:
            raise ValueError(
                f"{request.name} needs a score for each class, but {argument} holds classes"
            )
        if request.metric.needs_probabilities:
            advice = f"{request.name} needs probabilities that sum to 1"
            reject(self._improper_rows(data), argument, "row{s} of other scores", advice)
        if request.metric in confusion.WEIGHTED_KAPPAS and data.order.grades is None:
            raise ValueError(
                f"{request.name} needs the order of the classes {some(data.classes)}; "
                "list them from lowest to highest with labels="
            )

    def _expand(self, request: Request, model: Model) -> list[Request]:
        metric = request.metric
        if metric.scorer is CustomScorer:
            return [request]
        if view := _VIEWS.get(metric.name):
            self._require(
                request,
                model,
                view not in ("hits", "confusion") or bool(view == "hits" and request.arguments),
            )
            if view == "findings" and len(self._classes) > MAX_PAIRED_CLASSES:
                raise ValueError(f"{request.name} is limited to {MAX_PAIRED_CLASSES} classes")
            if view == "hits":
                return [replace(request, arguments=(), view=(view, *request.arguments))]
            return [replace(request, view=(view,))]
        if metric.scorer is TableScorer:
            if np.isnan(request.arguments).any():
                raise ValueError(f"{request.name} needs a risk, as in '{metric.name}:0.1'")
            of_class = replace(metric, scorer=confusion.ClassTableScorer)
            parts = [
                replace(request, metric=of_class, label=k, view=("confusion",))
                for k in self._classes
            ]
            pooled = replace(request, cut=1.0, view=("pooled_calls",))
        else:
            self._require(request, model, True)
            parts = [replace(request, label=k, view=("one_vs_rest", k)) for k in self._classes]
            pooled = replace(request, view=("one_vs_rest", Average.MICRO))
        averages = self._averages.of(parts, pooled)
        return (averages or parts)[:1] if metric is _BALANCED else averages + parts

    def plot_data(self, cohort: Mapping[Model, Classes]) -> Iterable[PlotData]:
        """Draw each class against the rest, if a metric ranks them."""
        ranked = [model for model in cohort if self._uses(model, "one_vs_rest")]
        models = {model: cohort[model].view(("findings",)).by_label for model in ranked}
        return plot_data(models, self.requests, standard=False)

    def matrices(self, cohort: Mapping[Model, Classes]) -> list[ConfusionMatrix]:
        """Give each model's, if any metric uses the predicted classes."""
        found = []
        for model in (model for model in cohort if self._uses(model, "confusion")):
            confusion, counts = (
                cohort[model].view(("confusion",)),
                np.zeros((len(self._classes),) * 2),
            )
            counts[confusion.true, confusion.predicted] = sum_by_code(
                confusion.cells, confusion.design.weights, len(confusion.true)
            )
            whole = confusion.design.weights is None
            found.append(
                ConfusionMatrix(
                    model, tuple(self._classes), counts.astype(np.int64) if whole else counts
                )
            )
        return found


@with_study_options()
@takes_columns("y_true", "y_score")
def evaluate_multiclass(
    y_true: Column,
    y_score: Any,
    *,
    labels: Column | None = None,
    logits: bool | None = None,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    average: AverageName | Iterable[AverageName] = "macro",
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate a model that picks one of several classes.

    Parameters
    ----------
    y_true
        The classes, or a one-hot table.
    y_score
        A column of scores for each class, or the predicted classes, or a mapping of model names to
        either. Named columns are matched to the classes by name.
    labels
        The order of the classes, and so of a matrix's columns. By default it is that of an ordered
        categorical or an enum, and otherwise ascending.
    logits
        True evaluates the softmax of the scores, and False the scores as they are. It must be
        given where a score is negative, because the two rank a class's rows differently.
    metrics
        Names from the catalogue, or functions of the truth and the predictions. The default is the
        standard set.
    average
        "micro" or "weighted" adds that average over the labels to the macro average.

    Returns
    -------
    Report
        `report.get(metric, label=...)` gives one class against the rest, and no label the macro
        average.

    Examples
    --------
    >>> report = evaluate_multiclass(list("aabbcc"), list("abbbca"), metrics=["accuracy", "ppv"])
    >>> round(report["accuracy"].value, 3), report.get("ppv", label="a").value
    (0.667, 0.5)
    """
    given = check_models(y_score, "y_score", lambda column, argument: (argument, column))
    order, truth, scored, notes = check_multiclass(y_true, dict(given.values()), labels)
    settings = check_options(options, len(truth))
    design, models = settings.design, {}
    for model, (argument, (values, precision)) in zip(given, scored.items(), strict=True):
        is_matrix = values.ndim == 2
        if logits is None and is_matrix and not all_within(values.reshape(-1), 0.0, np.inf):
            advice = "Say whether these are logits, with logits=True or logits=False"
            reject(values < 0, argument, "negative score{s}", advice)
        are_logits = bool(logits) and is_matrix and values.shape[1] > 1
        models[model] = Classes(
            truth, values, order, design, DOUBLE if are_logits else precision, are_logits
        )
    if logits and not any(data.are_logits for data in models.values()):
        raise InputError("logits", "logits=True needs a column of scores for each class")
    notes += ["The scores are the softmax of the given logits."] * bool(logits)
    task = MulticlassTask(models, metrics, average, design)
    task.notes += notes
    return pipeline.run(task, settings)
