"""Turn `metrics`, `threshold` and `curves` into each model's requests."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.engine.metric import Registry, Request
from fastmedeval.engine.scorers.custom import request_metrics
from fastmedeval.engine.task import Model, argument_of, of_model
from fastmedeval.errors import InputError
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inputs.columns import reject
from fastmedeval.inputs.precision import log_loss_margin
from fastmedeval.inputs.rows import as_mapping
from fastmedeval.inputs.spelling import canonical
from fastmedeval.kernels.columns.logistic import EPSILON
from fastmedeval.messages import some, suggest
from fastmedeval.tasks.binary import (
    calibration,
    chosen,
    curve_points,
    operating,
    ranking,
    rates,
    recalibration,
    smooth,
)
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.table import PREVALENCE_SHARE
from fastmedeval.tasks.binary.thresholds import TableScorer

REGISTRY: Registry = Registry(
    "Binary and multilabel",
    *ranking.METRICS,
    *operating.METRICS,
    *rates.METRICS,
    chosen.THRESHOLD,
    *calibration.METRICS,
    *recalibration.METRICS,
    *smooth.METRICS,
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
_YES = 1.0
Threshold = float | str


def _check_threshold(threshold: object) -> Threshold:
    if match := chosen.matched_model(threshold):
        return ":".join(match)
    if isinstance(threshold, str):
        return chosen.RULES.request(threshold).name
    if not isinstance(threshold, Real | np.bool_) or not math.isfinite(threshold):
        raise ValueError(f"a threshold must be a finite number or a rule's name, not {threshold!r}")
    return float(threshold)


def _listed(threshold: Any) -> list[Threshold]:
    given = np.ravel(np.asarray([] if threshold is None else canonical(threshold), object))
    if len(given) > MAX_THRESHOLDS:
        raise ValueError(f"there are {len(given):,} thresholds; the limit is {MAX_THRESHOLDS:,}")
    return list(dict.fromkeys(map(_check_threshold, given)))


def check_thresholds(
    threshold: Any, models: Mapping[Model, Predictions], yes_is_one: bool
) -> dict[Model, list[Threshold]]:
    """Each model's thresholds, which are paired in order. Yes/no predictions need none."""
    if not isinstance(threshold := as_mapping(threshold), Mapping):
        found = dict.fromkeys(models, _listed(threshold))
    elif unknown := threshold.keys() - models.keys():
        raise InputError(
            "threshold", f"threshold names {some(unknown)}, but the models are {some(models)}"
        )
    else:
        found = {model: _listed(threshold.get(model)) for model in models}
    most = max(found.values(), key=len)
    for model, model_cuts in found.items():
        if not model_cuts and yes_is_one and models[model].is_yes_or_no:
            found[model] = most if most[1:] else [_YES]
        elif len(model_cuts) != len(most):
            raise InputError(
                "threshold", "threshold must give every model the same number of thresholds"
            )
    return found


def _standard_set(
    models: Mapping[Model, Predictions],
    thresholds: Mapping[Model, list[Threshold]],
    is_matched: bool,
) -> list[str]:
    cuts = [cut for cuts in thresholds.values() for cut in cuts]
    names = [*_RANKING]
    if cuts:
        names += ["threshold"] * all(isinstance(cut, str) for cut in cuts)
        names += [*_AT_A_THRESHOLD, *_COUNTS]
    if is_matched:  # the area under a reader's single point would understate the reader
        of_scores = [name for name in names if name in (*_RANKING, "threshold")]
        names = [name for name in names if name not in of_scores]
        names += of_scores * (not all(data.is_yes_or_no for data in models.values()))
    if all(data.is_probability and not data.is_yes_or_no for data in models.values()):
        names += ["net_benefit"] * (
            bool(cuts) and all(isinstance(c, float) and 0 < c < 1 for c in cuts)
        )
        names += _OF_PROBABILITIES
    return names


def _require_probabilities(model: Model, data: Predictions, needed_by: str) -> None:
    if not data.is_probability:
        values = data.columns()[1]
        argument = argument_of("y_score", model)
        advice = f"{needed_by} needs probabilities"
        if isinstance(data.design, Aggregated):  # its rows are not the user's
            raise InputError(argument, f"{argument} has values outside 0 to 1. {advice}")
        reject((values < 0) | (values > 1), argument, "value{s} outside 0 to 1", advice)


def _at_threshold(
    request: Request, cut: Threshold, model: Model, data: Predictions, decided: bool
) -> Request:
    request = replace(request, threshold=cut)
    if request.metric.parameters == (rates.RISK,) and math.isnan(request.arguments[0]):
        _require_probabilities(model, data, request.name)
        if isinstance(cut, str) or not 0 < cut < 1:
            raise ValueError(
                f"{request.name} needs a risk between 0 and 1, and the threshold is {cut!r}; "
                f"state one, as in '{request.metric.name}:0.1'"
            )
        request = replace(request, arguments=(cut,))
    if decided and (isinstance(cut, str) or not 0 < cut <= _YES):
        request = replace(request, cut=_YES)
    if isinstance(cut, str) and decided:
        if request.metric is chosen.THRESHOLD:
            return replace(request, metric=replace(request.metric, scorer=chosen.DecidedScorer))
    elif isinstance(cut, str):
        metric = replace(
            request.metric, scorer=chosen.ChosenScorer, methods=(), chooses_threshold=True
        )
        return replace(request, metric=metric)
    elif request.metric is chosen.THRESHOLD:
        raise ValueError("the metric 'threshold' needs a rule, such as threshold='youden'")
    return request


def _expand(
    wanted: Sequence[Request],
    cuts: Sequence[Threshold],
    model: Model,
    data: Predictions,
    yes_is_one: bool,
) -> Iterable[Request]:
    for request in wanted:
        if request.metric.needs_probabilities:
            _require_probabilities(model, data, request.name)
        on_table = request.metric.scorer in (TableScorer, chosen.ChosenScorer)
        if not on_table or request.metric.compute is PREVALENCE_SHARE:
            yield request
        elif cuts:
            decided = yes_is_one and data.is_yes_or_no
            yield from (_at_threshold(request, cut, model, data, decided) for cut in cuts)
        else:
            raise ValueError(
                f"{request.name}{of_model(model)} needs a threshold: pass a number, such as "
                "threshold=0.5, or a rule, such as threshold='specificity:0.9'"
            )


def _curve_names(
    curves: Any, models: Mapping[Model, Predictions], wanted: Sequence[Request]
) -> list[str]:
    if curves is True:
        usable = all(data.is_probability for data in models.values())
        is_smoothed = any(request.metric.scorer is smooth.SmoothScorer for request in wanted)
        return [
            name
            for name in curve_points.CURVES
            if (usable or name not in curve_points.NEED_PROBABILITIES)
            and (is_smoothed or name != smooth.CURVE)
        ]
    names = list(dict.fromkeys([curves] if isinstance(curves, str) else curves or ()))
    for name in names:
        if name not in (known := curve_points.CURVES):
            raise ValueError(f"unknown curve {name!r}.{suggest(name, known)} Known: {some(known)}")
        for model, data in models.items() if name in curve_points.NEED_PROBABILITIES else ():
            _require_probabilities(model, data, f"The {name} curve")
    return names


def _notes(requests: Sequence[Request], model: Model, data: Predictions) -> Iterator[str]:
    whose, margins = of_model(model), defaultdict(list)
    if any(request.metric.name == "log_loss" for request in requests):
        margins[log_loss_margin(data.precision)].append("the log loss")
    if any(request.metric.scorer is recalibration.RecalibrationScorer for request in requests):
        margins[EPSILON].append("the calibration slope and intercept")
    for margin, uses in margins.items():
        if not data.lies_within(margin, 1 - margin):
            risks = data.risks(data.rows)
            n_moved = data.design.count_rows((risks < margin) | (risks > 1 - margin))
            yield (
                f"Probabilities{whose} at 0 or 1 ({n_moved:,} rows), to within {margin:.2g}, "
                f"count as that far from there in {' and '.join(uses)}."
            )
    if any(request.metric.chooses_threshold for request in requests):
        yield (
            "Thresholds marked * were chosen on these data, and again in each replicate. "
            "Expect the results at them to be somewhat worse on new data."
        )
    if any(request.cut is not None for request in requests):
        yield "Yes/no predictions keep their decisions under every threshold."
    given = (r.threshold for r in requests if r.cut is None and isinstance(r.threshold, float))
    if (beyond := [cut for cut in given if not 0 <= cut <= 1]) and data.is_probability:
        yield f"The scores{whose} lie from 0 to 1, and the threshold {some(beyond)} does not."


def select(
    columns: Mapping[Model, Predictions],
    metrics: Any,
    thresholds: Mapping[Model, list[Threshold]],
    curves: Any,
    yes_is_one: bool,
    has_groups: bool,
    is_matched: bool = False,
) -> tuple[dict[Model, list[Request]], list[str]]:
    """The requests of one model's columns of scores, and notes for the reader of the report."""
    names, notes = metrics, []
    if metrics is None:
        names = _standard_set(columns, {name: thresholds[name] for name in columns}, is_matched)
        names += ["prevalence", "mean_score"] * has_groups
        if others := [name for name, data in columns.items() if not data.is_probability]:
            whose = of_model(others[0])
            notes.append(
                f"Scores{whose} lie outside 0 to 1, so calibration and net benefit are left out."
            )
    wanted = request_metrics(names, REGISTRY, any(d.design.is_weighted for d in columns.values()))
    curve_names, requests = _curve_names(curves, columns, wanted), {}
    for name, data in columns.items():
        expanded = list(_expand(wanted, thresholds[name], name, data, yes_is_one))
        notes += _notes(expanded, name, data)
        requests[name] = expanded + [
            r for c in curve_names for r in curve_points.curve_requests(c, data, REGISTRY)
        ]
    return requests, notes
