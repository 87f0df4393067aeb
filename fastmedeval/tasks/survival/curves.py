"""The figures of censored outcomes: their lines, and the points that get bands."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.engine.metric import Metric, Point, Request
from fastmedeval.engine.task import Model
from fastmedeval.results.rows import PlotData
from fastmedeval.tasks.binary import plot_data as binary
from fastmedeval.tasks.binary.curve_points import calibration_bins, windows
from fastmedeval.tasks.binary.curves import areas
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.roc import Roc, at
from fastmedeval.tasks.binary.table import Formula
from fastmedeval.tasks.binary.thresholds import TableScorer
from fastmedeval.tasks.survival.cohort import Cohort, View
from fastmedeval.tasks.survival.follow_up import from_here_on
from fastmedeval.tasks.survival.metrics import REGISTRY
from fastmedeval.tasks.survival.timeline import Timeline
from fastmedeval.tasks.survival.weighted import weighted

OVER_TIME = "auroc_over_time"
CURVES, NEED_PROBABILITIES = (
    ("roc", "calibration", "decision", OVER_TIME),
    ("calibration", "decision"),
)
_RATES = np.append([0.01, 0.02], np.arange(1, 20) / 20)[:, None]
_N_RISKS, _QUARTILES = 20, (0.25, 0.5, 0.75)


def _at_rate(tp: Floats, fp: Floats, fn: Floats, tn: Floats, rate: Floats, slope: Floats) -> Floats:
    """Follow the curve's tangent to a false positive rate, so that both classes' errors count."""
    return tp / (tp + fn) + slope * (rate - fp / (fp + tn))


_METRICS = {
    "roc": weighted(Metric("roc", "ROC curve", TableScorer, Formula(_at_rate), "")),
    "calibration": REGISTRY.metrics["observed_risk"],
    "decision": REGISTRY.metrics["net_benefit"],
    "treat_all": REGISTRY.metrics["net_benefit_of_treating_all"],
    OVER_TIME: REGISTRY.metrics["auroc"],
}


def _corners(outcomes: Predictions) -> Iterator[tuple[float, float, float]]:
    """Give some corners of the ROC curve: each one's threshold, false positive rate and slope."""
    if not (roc := Roc.of(outcomes.tally)).is_defined:
        return
    corners = np.unique(roc.at_specificity(1 - _RATES))
    corners = corners[(corners > 0) & (corners <= len(outcomes.edges))]
    rates = at(roc.fp, corners[:, None]) / roc.negatives
    reach = np.maximum(np.minimum(rates, 1 - rates) / 2, 0.005)
    left, right = np.maximum(rates - reach, 0), np.minimum(rates + reach, 1)
    rise = roc.height(right * roc.negatives) - roc.height(left * roc.negatives)
    cuts = outcomes.risks(outcomes.rows._replace(scores=outcomes.edges[-corners]))
    slopes = rise / roc.positives / (right - left)
    yield from zip(cuts.tolist(), rates[:, 0].tolist(), slopes[:, 0].tolist(), strict=True)


def _tenths(data: Cohort, view: View) -> Iterator[tuple[float, View]]:
    """Give each tenth of the risks its mean and its rows."""
    cuts, means, _ = calibration_bins(data.risks[view.column])
    for mean, window in zip(means.tolist(), windows(cuts), strict=True):
        if not math.isnan(mean):
            yield mean, view._replace(window=window)


def _looks(data: Cohort, timeline: Timeline) -> Iterator[tuple[float, View]]:
    of_horizons = {view.stop: view for view in data.horizons.values()}
    for time, stop in timeline.looks.items():
        yield time, of_horizons.get(stop, View(stop, 0))


def points(curve: str, data: Cohort, timeline: Timeline) -> Iterator[Request]:
    """List the requests of a curve, at every horizon."""

    def point(name: str, x: float, view: View, **fields: Any) -> Request:
        return Request(_METRICS[name], name, point=Point(name, x), view=view, **fields)

    if curve == OVER_TIME:
        yield from (point(curve, time, view) for time, view in _looks(data, timeline))
        return
    for horizon, view in data.horizons.items():
        if curve == "roc":
            for cut, rate, slope in _corners(data.view(view).outcomes):
                yield point(
                    curve, rate, view, label=horizon, threshold=cut, arguments=(rate, slope)
                )
        elif curve == "calibration":
            yield from (point(curve, x, tenth, label=horizon) for x, tenth in _tenths(data, view))
        else:
            risks = data.risks[view.column]
            top = np.clip(np.quantile(risks.risks(risks.rows), 0.99), 0.01, 0.99)
            cuts = (top * np.arange(1, _N_RISKS + 1) / _N_RISKS).tolist()
            for name, cut in itertools.product((curve, "treat_all"), cuts):
                yield point(name, cut, view, label=horizon, threshold=cut, arguments=(cut,))


def _risk_groups(risks: Predictions, thresholds: Sequence[float]) -> dict[str, tuple[float, float]]:
    """Cut at up to five thresholds, or else at the quartiles."""
    scores = risks.risks(risks.rows)
    if 0 < len(thresholds) <= 5:
        shown = np.unique(thresholds)
        cuts = shown if risks.scale is not None else risks.in_score_terms(shown).astype(float)
    else:
        shown = cuts = np.unique(np.quantile(scores, _QUARTILES, method="higher"))
    spellings = ([f"{cut:.{digits}g}" for cut in shown] for digits in range(3, 18))
    ends = next(ends for ends in spellings if len(set(ends)) == len(ends))
    names = [f"<{ends[0]}", *(f"{a} to <{b}" for a, b in itertools.pairwise(ends)), f"≥{ends[-1]}"]
    sizes = np.bincount(cuts.searchsorted(scores, "right"), minlength=len(names))
    return {n: window for n, window, size in zip(names, windows(cuts), sizes, strict=True) if size}


def _incidence(
    model: Model, data: Cohort, timeline: Timeline, thresholds: Sequence[float]
) -> Iterator[PlotData]:
    """Follow the groups of the last horizon's risks, and count their rows at risk."""
    view, times = max(data.horizons.values()), np.array(list(timeline.grid))
    slots = np.array(list(timeline.grid.values()))
    groups = _risk_groups(data.risks[view.column], thresholds)
    named = {"incidence": view.window} | {f"incidence {name}": w for name, w in groups.items()}
    for name, window in named.items():
        follow_up = data.view(view._replace(window=window)).follow_up
        at_risk = from_here_on(follow_up.sum_by_slot(None))[slots]
        yield PlotData(name, model, None, times, follow_up.incidence()[slots // 2], at_risk)


def lines(
    model: Model, data: Cohort, timeline: Timeline, thresholds: Sequence[float]
) -> Iterator[PlotData]:
    """Give one model's figures, without bands."""
    yield from _incidence(model, data, timeline, thresholds)
    heights = {}
    for horizon, view in data.horizons.items():
        if horizon is None or not data.follow_up.reaches(view.stop):
            continue
        outcomes = data.view(view).outcomes
        heights[horizon] = areas(outcomes.swept)[0]
        drawn = [line for line in binary.ranking_lines(outcomes) if line[0] == "roc"]
        if data.has_probabilities:
            tenths = [
                (mean, data.view(tenth).follow_up.risk_by(view.stop))
                for mean, tenth in _tenths(data, view)
            ]
            means, observed = np.transpose(tenths)
            drawn += [("calibration", means, observed), *binary.decision_lines(outcomes)]
        yield from (PlotData(name, model, horizon, x, y) for name, x, y in drawn)
    if len(heights) > 1:
        yield PlotData(OVER_TIME, model, None, *np.transpose(sorted(heights.items())))
