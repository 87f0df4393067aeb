"""Which metrics and curves are wanted of one model, at which horizons and thresholds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmedeval.engine.metric import Request
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.inputs.columns import reject
from fastmedeval.messages import some, suggest
from fastmedeval.tasks.binary.rates import RISK
from fastmedeval.tasks.binary.thresholds import TableScorer
from fastmedeval.tasks.survival import curves
from fastmedeval.tasks.survival.cohort import Cohort
from fastmedeval.tasks.survival.concordance import ConcordanceScorer
from fastmedeval.tasks.survival.metrics import REGISTRY
from fastmedeval.tasks.survival.timeline import Timeline
from fastmedeval.tasks.survival.weighted import IntegratedScorer

_CONCORDANCE = "harrell_c", "uno_c"
_AT_A_THRESHOLD = "sensitivity", "specificity", "ppv", "npv"
_OF_PROBABILITIES = "brier", "scaled_brier", "observed_expected", "calibration_slope"


def _require(data: Cohort, argument: str, needed_by: str, probabilities: bool) -> None:
    if None in data.horizons:
        raise ValueError(f"{needed_by} needs horizon=, the time by which the risks apply")
    if probabilities and len(data.risks) < len(data.horizons):
        raise ValueError(f"{needed_by} needs a column of risks for each horizon, not one for all")
    for risks in (risks for risks in data.risks if probabilities and not risks.is_probability):
        values, advice = risks.columns()[1], f"{needed_by} needs probabilities"
        reject((values < 0) | (values > 1), argument, "value{s} outside 0 to 1", advice)


def _standard_set(data: Cohort, thresholds: Sequence[float]) -> list[str]:
    if None in data.horizons:
        return [*_CONCORDANCE, *_AT_A_THRESHOLD * bool(thresholds)]
    names = ["auroc", *_CONCORDANCE, *_AT_A_THRESHOLD * bool(thresholds), "observed_risk"]
    if data.has_probabilities:
        names += ["net_benefit"] * (bool(thresholds) and all(0 < cut < 1 for cut in thresholds))
        names += [*_OF_PROBABILITIES, *["integrated_brier"] * (len(data.horizons) > 1)]
    return names


def _at_thresholds(
    request: Request, data: Cohort, argument: str, thresholds: Sequence[float]
) -> Iterator[Request]:
    if not thresholds:
        raise ValueError(f"{request.name} needs a threshold, such as threshold=0.03")
    takes_risk = request.metric.parameters == (RISK,) and math.isnan(request.arguments[0])
    for cut in thresholds:
        if takes_risk:
            _require(data, argument, request.name, probabilities=True)
            if not 0 < cut < 1:
                raise ValueError(f"{request.name} needs a risk between 0 and 1, not {cut!r}")
        yield replace(request, threshold=cut, arguments=(cut,) if takes_risk else request.arguments)


def metric_requests(
    data: Cohort, argument: str, metrics: Any, thresholds: Sequence[float]
) -> Iterator[Request]:
    """Ask for each metric at each horizon. `argument` names the model's risks in messages."""
    names = _standard_set(data, thresholds) if metrics is None else metrics
    for request in named_requests(names, REGISTRY):
        metric = request.metric
        if metric.scorer is not ConcordanceScorer:
            _require(data, argument, request.name, metric.needs_probabilities)
        if metric.scorer is IntegratedScorer:
            if len(data.horizons) < 2:
                raise ValueError(f"{request.name} needs several horizons")
            yield request
            continue
        is_table = getattr(metric.compute, "scorer", None) is TableScorer
        asked = [request]
        if is_table and metric.name != "observed_risk":
            asked = list(_at_thresholds(request, data, argument, thresholds))
        for horizon, view in data.horizons.items():
            yield from (replace(each, label=horizon, view=view) for each in asked)


def curve_requests(
    data: Cohort, argument: str, wanted: Any, timeline: Timeline
) -> Iterator[Request]:
    """Ask for the points of the named curves, or with True of all that the risks allow."""
    names = [wanted] if isinstance(wanted, str) else wanted or ()
    if wanted is True:
        names = [curves.OVER_TIME, *["roc"] * (None not in data.horizons)]
        names += curves.NEED_PROBABILITIES * data.has_probabilities
    for name in dict.fromkeys(names):
        if name not in curves.CURVES:
            hint = suggest(name, curves.CURVES)
            raise ValueError(f"unknown curve {name!r}.{hint} Known: {some(curves.CURVES)}")
        if name != curves.OVER_TIME:
            _require(data, argument, f"the {name} curve", name in curves.NEED_PROBABILITIES)
        with np.errstate(all="ignore"):  # a class or a bin may be empty
            found = list(curves.points(name, data, timeline))
        yield from found
