"""Turn `metrics`, `threshold` and `curves` into each model's requests."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inputs.columns import reject
from fastmedeval.messages import some, suggest
from fastmedeval.study.metric import Registry, Request
from fastmedeval.study.task import Model
from fastmedeval.tasks.binary import (
    bands,
    calibration,
    chosen,
    operating,
    ranking,
    rates,
    recalibration,
)
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.table import PREVALENCE_SHARE, TableScorer
from fastmedeval.tasks.custom import request_metrics

REGISTRY = Registry(
    *ranking.METRICS,
    *operating.METRICS,
    *rates.METRICS,
    chosen.THRESHOLD,
    *calibration.METRICS,
    *recalibration.METRICS,
)
MAX_THRESHOLDS = 10_000
_RANKING = ("auroc", "average_precision")
_AT_A_THRESHOLD = (
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    "accuracy",
    "balanced_accuracy",
    "f1",
    "mcc",
    "recall_rate",
)
_COUNTS = ("tp", "fp", "fn", "tn")
_OF_PROBABILITIES = (
    "brier",
    "scaled_brier",
    "log_loss",
    "observed_expected",
    "calibration_intercept",
    "calibration_slope",
    "ece",
)
Threshold = float | str


def _check_threshold(threshold: object) -> Threshold:
    if isinstance(threshold, str):
        return chosen.RULES.request(threshold).name
    if not isinstance(threshold, Real | np.bool_) or not math.isfinite(threshold):
        raise ValueError(f"a threshold must be a finite number or a rule's name, not {threshold!r}")
    return float(threshold)


def _thresholds(
    threshold: Any, models: Mapping[Model, Predictions], yes_is_one: bool
) -> dict[Model, list[Threshold]]:
    """Each model's thresholds, equally many. Yes/no predictions imply theirs."""
    if not isinstance(threshold, Mapping):
        threshold = dict.fromkeys(models, threshold)
    if unknown := threshold.keys() - models.keys():
        raise ValueError(f"threshold names {some(unknown)}, but the models are {some(models)}")
    found = {}
    for model, data in models.items():
        own = threshold.get(model)
        if own is None:
            own = [1.0] if yes_is_one and data.is_yes_or_no else []
        own = np.ravel(np.asarray(own, object))
        if len(own) > MAX_THRESHOLDS:
            raise ValueError(f"there are {len(own):,} thresholds; the limit is {MAX_THRESHOLDS:,}")
        found[model] = list(dict.fromkeys(map(_check_threshold, own)))
    if len(set(map(len, found.values()))) == 1:
        return found
    if all(own is None for own in threshold.values()):  # only some models are yes/no
        return {model: [] for model in models}
    raise ValueError("threshold must give every model the same number of thresholds")


def _standard_set(
    models: Mapping[Model, Predictions],
    thresholds: Mapping[Model, list[Threshold]],
    notes: list[str],
) -> list[str]:
    cuts = [cut for own in thresholds.values() for cut in own]
    names = [*_RANKING]
    if cuts:
        names += ["threshold"] * all(isinstance(cut, str) for cut in cuts)
        names += [*_AT_A_THRESHOLD, *_COUNTS]
    if not all(data.is_probability for data in models.values()):
        notes.append("Scores lie outside 0 to 1, so calibration and net benefit are left out.")
    elif not any(data.is_yes_or_no for data in models.values()):
        names += ["net_benefit"] * (
            bool(cuts) and all(isinstance(c, float) and 0 < c < 1 for c in cuts)
        )
        names += _OF_PROBABILITIES
    return names


def _require_probabilities(model: Model, data: Predictions, needed_by: str) -> None:
    if not data.is_probability:
        values = data.columns()[1]
        argument = "y_score" if model is None else f"y_score[{model!r}]"
        advice = f"{needed_by} needs probabilities"
        if isinstance(data.design, Aggregated):  # its rows are not the user's
            raise ValueError(f"{argument} has values outside 0 to 1. {advice}")
        reject((values < 0) | (values > 1), argument, "value{s} outside 0 to 1", advice)


def _at_threshold(request: Request, cut: Threshold, model: Model, data: Predictions) -> Request:
    request = replace(request, threshold=cut)
    if request.metric.parameters == (rates.RISK,) and math.isnan(request.arguments[0]):
        _require_probabilities(model, data, request.name)
        if isinstance(cut, str) or not 0 < cut < 1:
            raise ValueError(
                f"{request.name} needs a risk between 0 and 1, and the threshold is {cut!r}; "
                f"state one, as in '{request.metric.name}:0.1'"
            )
        request = replace(request, arguments=(cut,))
    if isinstance(cut, str):
        metric = replace(
            request.metric, scorer=chosen.ChosenScorer, methods=(), chooses_threshold=True
        )
        return replace(request, metric=metric)
    if request.metric is chosen.THRESHOLD:
        raise ValueError("the metric 'threshold' needs a rule, such as threshold='youden'")
    return request


def _expand(
    wanted: Sequence[Request], cuts: Sequence[Threshold], model: Model, data: Predictions
) -> Iterable[Request]:
    for request in wanted:
        if request.metric.needs_probabilities:
            _require_probabilities(model, data, request.name)
        on_table = request.metric.scorer in (TableScorer, chosen.ChosenScorer)
        if not on_table or request.metric.compute is PREVALENCE_SHARE:
            yield request
        elif cuts:
            yield from (_at_threshold(request, cut, model, data) for cut in cuts)
        else:
            raise ValueError(
                f"{request.name} needs a threshold: pass a number, such as threshold=0.5, "
                "or a rule, such as threshold='specificity:0.9'"
            )


def _curve_names(curves: Any, models: Mapping[Model, Predictions]) -> list[str]:
    if curves is True:
        usable = all(data.is_probability for data in models.values())
        return [name for name in bands.CURVES if usable or name not in bands.NEED_PROBABILITIES]
    names = list(dict.fromkeys([curves] if isinstance(curves, str) else curves or ()))
    for name in names:
        if name not in bands.CURVES:
            raise ValueError(
                f"unknown curve {name!r}.{suggest(name, bands.CURVES)} Known: {some(bands.CURVES)}"
            )
        for model, data in models.items() if name in bands.NEED_PROBABILITIES else ():
            _require_probabilities(model, data, f"The {name} curve")
    return names


def select(
    models: Mapping[Model, Predictions],
    metrics: Any,
    threshold: Any,
    curves: Any,
    yes_is_one: bool,
    has_groups: bool,
) -> tuple[dict[Model, list[Request]], list[str]]:
    """Each model's requests, and notes for the reader of the report."""
    notes: list[str] = []
    thresholds = _thresholds(threshold, models, yes_is_one)
    names = metrics
    if metrics is None:
        names = _standard_set(models, thresholds, notes) + ["prevalence", "mean_score"] * has_groups
    wanted = request_metrics(names, REGISTRY, any(d.design.is_weighted for d in models.values()))
    curve_names = _curve_names(curves, models)
    requests = {}
    for model, data in models.items():
        own = list(_expand(wanted, thresholds[model], model, data))
        takes_logarithms = (
            r.metric.name == "log_loss" or r.metric.scorer is recalibration.RecalibrationScorer
            for r in own
        )
        if any(takes_logarithms) and (
            n_moved := data.design.count_rows(data.open_probabilities != data.rows.scores)
        ):
            whose = "" if model is None else f" of {model}"
            notes.append(
                f"Probabilities{whose} at 0 or 1 ({n_moved:,} rows) count as 2.2e-16 from "
                "there in the log loss and the calibration slope and intercept."
            )
        if any(request.metric.chooses_threshold for request in own):
            notes.append(
                "Thresholds marked * were chosen on these data, and again in each replicate. "
                "Expect the results at them to be somewhat worse on new data."
            )
        requests[model] = own + [
            r for name in curve_names for r in bands.curve_requests(name, data, REGISTRY)
        ]
    return requests, notes
