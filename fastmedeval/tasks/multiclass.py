"""`fastmedeval.evaluate_multiclass`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.inference.design import Design
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.classes import codes_into, discrete, sorted_classes
from fastmedeval.inputs.columns import all_within, named_columns, reject
from fastmedeval.inputs.matrices import as_number_matrix, match_names
from fastmedeval.kernels.moments import sum_by_code
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.report.results import Average, AverageName, ConfusionMatrix, Outline
from fastmedeval.study import engine
from fastmedeval.study.metric import Metric, Parameter, Registry, Request
from fastmedeval.study.options import StudyOptions, check_options
from fastmedeval.study.task import Model, Task, check_models
from fastmedeval.tasks import confusion
from fastmedeval.tasks.averages import across_labels, check_averages
from fastmedeval.tasks.binary import operating, ranking, rates, recalibration, selection
from fastmedeval.tasks.binary.outlines import outlines
from fastmedeval.tasks.binary.table import TableScorer
from fastmedeval.tasks.classes import Classes
from fastmedeval.tasks.custom import AnyMetric, CustomScorer, request_metrics
from fastmedeval.tasks.findings import check_label_names
from fastmedeval.tasks.means import ValuesScorer
from fastmedeval.tasks.one_vs_one import OneVsOneScorer

MAX_PAIRED_CLASSES = 100
_BINARY = selection.REGISTRY.metrics
_SUM_TOLERANCE = 0.01  # probabilities are often saved with few decimals
_K = Parameter("k", lambda value: value >= 1 and value.is_integer(), "a positive whole number")


def _like(binary: str, name: str, title: str, definition: str, **changes: Any) -> Metric:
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
OWN_METRICS = Registry(*_OVERALL, _BALANCED)
REGISTRY = Registry(
    *ranking.METRICS,
    *operating.METRICS,
    *rates.METRICS,
    *recalibration.METRICS,
    *_OVERALL,
    _BALANCED,
)
_VIEWS = {metric.name: view for metric, view in _OVERALL.items()}


class MulticlassTask(Task):
    """True classes, and each model's scores or predicted classes."""

    name = "multiclass"

    def __init__(
        self, models: dict[Model, Classes], metrics: Any, average: Any, design: Design
    ) -> None:
        self.models, self.notes, self._data = list(models), [], models
        self._classes, self._averages = next(iter(models.values())).classes, check_averages(average)
        wanted = request_metrics(
            self._standard_set() if metrics is None else metrics,
            REGISTRY,
            design.weights is not None,
        )
        self._requests = [row for request in wanted for row in self._expand(request)]
        self.uses_calls = any(
            row.view == ("confusion",) for r in self._requests for row in (r, *r.parts)
        )
        for model, data in models.items():
            if self.uses_calls and (n_tied := data.ranks[2]):
                whose = "" if model is None else f" of {model}"
                self.notes.append(
                    f"In {n_tied:,} rows{whose} classes tie for the top; the first counts."
                )

    def _improper_rows(self, data: Classes) -> Array:
        """Rows that are not probabilities."""
        improper = np.abs(data.summaries[0] - 1) > _SUM_TOLERANCE
        if not all_within(data.predictions.reshape(-1), 0.0, 1.0, data.n_jobs):
            improper |= ((data.predictions < 0) | (data.predictions > 1)).any(axis=1)
        return np.asarray(improper)

    def _standard_set(self) -> list[str]:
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
        if all(data.has_scores for data in self._data.values()):
            names = ["auroc", "average_precision", *names]
            if any(self._improper_rows(data).any() for data in self._data.values()):
                self.notes.append(
                    "The scores are not probabilities that sum to 1, so calibration is left out."
                )
            else:
                names += ["brier", "log_loss", "ece"]
        return names

    def _require(self, request: Request, scores: bool) -> None:
        for model, data in self._data.items():
            argument = "y_score" if model is None else f"y_score[{model!r}]"
            if scores and not data.has_scores:
                raise ValueError(
                    f"{request.name} needs a score for each class, but {argument} holds classes"
                )
            if request.metric.needs_probabilities:
                advice = f"{request.name} needs probabilities that sum to 1"
                reject(self._improper_rows(data), argument, "row{s} of other scores", advice)

    def _expand(self, request: Request) -> list[Request]:
        metric = request.metric
        if metric.scorer is CustomScorer:
            return [request]
        if view := _VIEWS.get(metric.name):
            self._require(
                request,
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
            pooled = replace(request, threshold=1.0, view=("pooled_calls",))
        else:
            self._require(request, True)
            parts = [replace(request, label=k, view=("one_vs_rest", k)) for k in self._classes]
            pooled = replace(request, view=("one_vs_rest", Average.MICRO))
        rows = across_labels(parts, [None] if metric is _BALANCED else self._averages, pooled)
        return [replace(row, threshold=None) for row in rows[: 1 if metric is _BALANCED else None]]

    def requests(self, model: Model) -> Sequence[Request]:
        """The same for every model."""
        return self._requests

    def prepare(self, model: Model, rows: Array | None, design: Design) -> Classes:
        """Nothing is derived until a scorer asks."""
        return self._data[model] if rows is None else self._data[model].subset(rows, design)

    def outlines(self) -> Iterable[Outline]:
        """Each class against the rest, if a metric ranks them."""
        ranked = [r for r in self._requests if r.parts and r.parts[0].view[0] == "one_vs_rest"]
        if not ranked:
            return ()
        models = {m: data.view(("findings",)).by_label for m, data in self._data.items()}
        return outlines(models, ranked, standard=False)

    def matrices(self) -> list[ConfusionMatrix]:
        """Each model's, if any metric uses the predicted classes."""
        found = []
        for model, data in self._data.items() if self.uses_calls else ():
            own, counts = data.view(("confusion",)), np.zeros((len(self._classes),) * 2)
            counts[own.true, own.predicted] = sum_by_code(
                own.cells, own.design.weights, len(own.true)
            )
            whole = own.design.weights is None
            found.append(
                ConfusionMatrix(
                    model, tuple(self._classes), counts.astype(np.int64) if whole else counts
                )
            )
        return found


def evaluate_multiclass(
    y_true: Column,
    y_score: Any,
    *,
    labels: Column | None = None,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    average: AverageName | Iterable[AverageName] = "macro",
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate a model that picks one of several classes.

    `y_score` has a column of scores for each class, or holds the predicted classes, or maps
    model names to either. `labels` names the columns in order; by default they are a data
    frame's column names if those include the true classes, and otherwise the sorted classes.
    `report.get(metric, label=...)` gives one class against the rest, and no label the macro
    average. The other arguments are those of `evaluate`.

    >>> report = evaluate_multiclass(list("aabbcc"), list("abbbca"), metrics=["accuracy", "ppv"])
    >>> round(report["accuracy"].value, 3), report.get("ppv", label="a").value
    (0.667, 0.5)
    """
    truth = discrete(as_categories(y_true, "y_true", None), "y_true")
    n_rows = len(truth.codes)
    settings = check_options(options, n_rows)
    given = check_models(y_score, "y_score", lambda own, argument: (own, argument))
    called = {
        model: discrete(as_categories(own, argument, n_rows), argument)
        for model, (own, argument) in given.items()
        if named_columns(own) is None and np.ndim(own) < 2
    }
    tables = {model: named_columns(own) for model, (own, _) in given.items()}
    if labels is None:
        headed = (list(t) for t in tables.values() if t and set(truth.names()) <= t.keys())
        labels = next(headed, None) or sorted_classes(truth, *called.values())
    classes = check_label_names(labels, len(labels))
    codes = codes_into(truth, classes, "y_true")

    models = {}
    for model, (own, argument) in given.items():
        predictions: Array
        if model in called:
            predictions = codes_into(called[model], classes, argument)
        else:
            if (table := tables[model]) and (places := match_names(list(table), classes)):
                columns = list(table.values())
                own = np.column_stack([columns[place] for place in places])
            predictions = settings.keep(as_number_matrix(own, argument, n_rows))
            if predictions.shape[1] != len(classes):
                raise ValueError(
                    f"{argument} has {predictions.shape[1]} columns for the classes "
                    f"{some(classes)}; pass labels= to name every column"
                )
        models[model] = Classes(codes, predictions, classes, settings.design, settings.n_jobs)
    return engine.run(MulticlassTask(models, metrics, average, settings.design), settings)
