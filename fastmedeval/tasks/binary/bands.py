"""Curves with pointwise bands: each point is a request like any other."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.study.metric import Point, Registry, Request
from fastmedeval.tasks.binary.predictions import Predictions

CURVES = ("roc", "pr", "calibration", "decision", "scores")
NEED_PROBABILITIES = ("calibration", "decision")
_STEPS = np.arange(101) / 100
# Screening works at low false positive rates and low risks, so those get finer steps.
_FINE_STEPS = np.union1d(_STEPS, np.arange(1, 10) / 1000)
_CALIBRATION_BINS, _SCORE_BINS = 10, 20


def _windows(inner_cuts: Floats) -> list[tuple[float, float]]:
    cuts = [-math.inf, *inner_cuts.tolist(), math.inf]
    return list(itertools.pairwise(cuts))


def curve_requests(name: str, data: Predictions, registry: Registry) -> Iterator[Request]:
    """The points of a curve, or of the pair of curves that a name stands for."""

    def point(curve: str, x: float, metric: str, *arguments: float, at: object = None) -> Request:
        return Request(
            registry.metrics[metric], metric, arguments, at, point=Point(curve, float(x))
        )

    _, scores, weights = data.rows
    if name == "roc":
        yield from (point(name, x, "interpolated_sensitivity", 1 - x) for x in _FINE_STEPS)
    elif name == "pr":
        yield from (point(name, x, "precision_at_recall", x) for x in _STEPS[1:])
    elif name == "decision":
        for curve, metric in ((name, "net_benefit"), ("treat_all", "net_benefit_of_treating_all")):
            yield from (point(curve, x, metric, x, at=x) for x in _FINE_STEPS[1:-1].tolist())
    elif name == "calibration":
        levels = np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS
        cuts = np.quantile(scores, levels, method="inverted_cdf", weights=weights).astype(float)
        for low, high in _windows(cuts):
            inside = (scores >= low) & (scores < high)
            mass = inside if weights is None else inside * weights
            mean = np.sum(scores * mass, dtype=float) / total if (total := mass.sum()) else math.nan
            yield point(name, mean, "ppv", at=(low, high))
    else:
        values = scores if data.ranked is None else data.ranked
        ends = (0, 1) if data.is_probability else (float(values.min()), float(values.max()))
        steps = np.arange(_SCORE_BINS + 1) / _SCORE_BINS
        cuts = ends[0] * (1 - steps) + ends[1] * steps if ends[0] < ends[1] else steps * 0 + ends[0]
        for curve, metric in (
            ("positive_scores", "sensitivity"),
            ("negative_scores", "false_positive_rate"),
        ):
            for middle, window in zip(
                cuts[:-1] / 2 + cuts[1:] / 2, _windows(cuts[1:-1]), strict=True
            ):
                yield point(curve, middle, metric, at=window)
