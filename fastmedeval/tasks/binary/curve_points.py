"""Curves with pointwise bands: each point is a request like any other."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastmedeval.arrays import Codes, Floats, Scores, frozen
from fastmedeval.engine.metric import Point, Registry, Request
from fastmedeval.inference.design import Chunk
from fastmedeval.inputs.ordering import flagged_rows, sort, stable_order, take
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.tasks.binary import smooth
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.binary.thresholds import WindowScorer

CURVES = ("roc", "pr", "calibration", "decision", "scores", smooth.CURVE)
NEED_PROBABILITIES = ("calibration", "decision", smooth.CURVE)
_STEPS = np.arange(101) / 100
# Screening works at low false positive rates and low risks, so those get finer steps.
_FINE_STEPS = np.union1d(_STEPS, np.arange(1, 10) / 1000)
RISKS = _FINE_STEPS[1:-1]
_TENTHS, _SCORE_BINS, _COARSE_BINS = np.arange(1, 10), 20, 1 << 15


def windows(inner_cuts: Floats) -> list[tuple[float, float]]:
    """Give the ranges of scores between some cuts, and beyond them."""
    cuts = [-math.inf, *inner_cuts.tolist(), math.inf]
    return list(itertools.pairwise(cuts))


def _coarse_bins(scores: Scores) -> Codes:
    """Bin scores by their leading bits, in ascending order."""
    with np.errstate(over="ignore"):
        bits = np.add(scores, 0, dtype=np.float32).view(np.int32)  # -0.0 becomes 0.0
    bits >>= 17
    bits ^= (bits >> 31) & (_COARSE_BINS // 2 - 1)  # the bits of negative floats count down
    bits += _COARSE_BINS // 2
    return frozen(bits)


def _deciles(data: Predictions) -> Scores:
    """Find the coarse bins that hold the deciles, and sort only the rows in those."""

    def weigh(chunk: Chunk) -> Floats:
        return sum_by_code(_coarse_bins(data.read(chunk).scores), chunk.weights, _COARSE_BINS)

    def collect(chunk: Chunk) -> list[Rows]:
        rows = data.read(chunk)
        return [rows.take(flagged_rows(take(holds_one, _coarse_bins(rows.scores))))]

    if data.design.n_observed < _COARSE_BINS:
        holds_one, skipped = np.ones(_COARSE_BINS, bool), np.zeros(1)
    else:
        reached = np.cumsum(sizes := data.design.reduce(weigh))
        holds_one = np.zeros(_COARSE_BINS, bool)
        for slack in (1 - 1e-9, 1 + 1e-9):  # for the rounding of weights
            holds_one[reached.searchsorted(_TENTHS / 10 * slack * reached[-1])] = True
        skipped = np.cumsum(sizes * ~holds_one)
    parts = data.design.reduce(collect)
    scores = np.concatenate([part.scores for part in parts])
    if parts[0].weights is None:
        scores, weights = sort(scores), np.ones(len(scores))
    else:
        order = stable_order(scores)
        scores, weights = scores[order], np.concatenate([part.weights for part in parts])[order]
    reached = np.cumsum(weights) + skipped.take(_coarse_bins(scores), mode="clip")
    places = (reached * 10).searchsorted(_TENTHS * (weights.sum() + skipped[-1]))
    return np.unique(scores.take(places, mode="clip"))


def calibration_bins(data: Predictions) -> tuple[Floats, Floats, Floats]:
    """Give the deciles that cut the scores, and each bin's mean score and share of positives."""

    def measure() -> tuple[Floats, Floats, Floats]:
        sizes, sums = data.sum_by_cuts(cuts := _deciles(data), of_scores=True)
        total = sizes.sum(axis=1)
        return data.scores_of(cuts).astype(float), sums.sum(axis=1) / total, sizes[:, 1] / total

    return data.design.shared("calibration bins", data.rows, measure)


def score_edges(data: Predictions) -> Floats:
    """Equal bins over 0 to 1, or else over the range of the scores."""
    low, high = (0, 1) if data.is_probability else map(float, data.extremes)
    return equal_bins(low, high)


def equal_bins(low: float, high: float) -> Floats:
    """Give the edges of equal bins over a range."""
    steps = np.arange(_SCORE_BINS + 1) / _SCORE_BINS
    return low * (1 - steps) + high * steps if low < high else steps * 0 + low


def curve_requests(name: str, data: Predictions, registry: Registry) -> Iterator[Request]:
    """The points of a curve, or of the pair of curves that a name stands for."""

    def point(curve: str, x: float, metric: str, *arguments: float, at: object = None) -> Request:
        entry = registry.metrics[metric]
        entry = replace(entry, scorer=WindowScorer) if isinstance(at, tuple) else entry
        return Request(entry, metric, arguments, at, point=Point(curve, float(x)))

    if name == "roc":
        yield from (point(name, x, "interpolated_sensitivity", 1 - x) for x in _FINE_STEPS)
    elif name == "pr":
        yield from (point(name, x, "precision_at_recall", x) for x in _STEPS[1:])
    elif name == smooth.CURVE:
        yield from smooth.curve_requests(data)
    elif name == "decision":
        for curve, metric in ((name, "net_benefit"), ("treat_all", "net_benefit_of_treating_all")):
            yield from (point(curve, x, metric, x, at=x) for x in RISKS.tolist())
    elif name == "calibration":
        with np.errstate(invalid="ignore"):  # a bin may be empty
            cuts, means, _ = calibration_bins(data)
        for mean, window in zip(means, windows(cuts), strict=True):
            yield point(name, mean, "ppv", at=window)
    else:
        cuts = score_edges(data)
        for curve, metric in (
            ("positive_scores", "sensitivity"),
            ("negative_scores", "false_positive_rate"),
        ):
            for middle, window in zip(
                cuts[:-1] / 2 + cuts[1:] / 2, windows(cuts[1:-1]), strict=True
            ):
                yield point(curve, middle, metric, at=window)
