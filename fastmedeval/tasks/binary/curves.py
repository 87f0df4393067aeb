"""ROC and precision-recall curves, and the areas under them, from tallies."""

import math
import operator

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.inputs.columns import KERNEL_FLOATS, contiguous, plain_numbers
from fastmedeval.kernels.ranking.sweep import area_between, corners, extend_curve
from fastmedeval.tasks.binary.rows import Rows, Swept
from fastmedeval.tasks.binary.sweeps import FEW_ROWS, sweep_few
from fastmedeval.tasks.binary.tally import tally_rows

_PLAIN_LABELS = frozenset(map(np.dtype, "?bBilqfd"))


def _normalise(
    misordered: float, precisions: float, positives: float, negatives: float
) -> tuple[float, float]:
    pairs = positives * negatives
    return (
        max((pairs - misordered) / pairs, 0.0) if pairs else math.nan,
        min(precisions / positives, 1.0) if positives else math.nan,
    )


def areas(tiers: list[Swept]) -> tuple[float, float]:
    """AUROC and average precision; NaN where a class that they need has no weight."""
    misordered, precisions = (math.fsum(tier[i] for tier in tiers) for i in (0, 1))
    return _normalise(misordered, precisions, *tiers[-1][2:])


def small_areas(y_true: object, y_score: object) -> tuple[float, float] | None:
    """`areas` of a few rows of plain 0/1 labels and finite floats; None for other input.

    On so few rows the general checks and calls take longer than the sweep.
    """
    if type(y_true) is not np.ndarray and operator.length_hint(y_true, FEW_ROWS) < FEW_ROWS:
        y_true = plain_numbers(y_true)
    if type(y_score) is not np.ndarray and operator.length_hint(y_score, FEW_ROWS) < FEW_ROWS:
        y_score = plain_numbers(y_score)
    if not (
        type(y_true) is np.ndarray
        and type(y_score) is np.ndarray
        and y_true.dtype in _PLAIN_LABELS
        and y_score.dtype in KERNEL_FLOATS
        and y_true.ndim == y_score.ndim == 1
        and 0 < len(y_true) == len(y_score) < FEW_ROWS
    ):
        return None
    swept = sweep_few(contiguous(y_true), contiguous(y_score))
    return swept and _normalise(*swept)


def roc_corners(tally: Array) -> tuple[Floats, Floats]:
    """The false and true positive rates at the corners of the ROC curve."""
    tp, fp = corners(tally)
    with np.errstate(invalid="ignore"):
        return fp / fp[-1], tp / tp[-1]


def partial_area(x: Floats, y: Floats, low: float, high: float) -> float:
    """The area under a curve of rates between two values of `x`; NaN if it has no rates."""
    return area_between(x, y, low, high) if x[-1] == x[-1] and y[-1] == y[-1] else math.nan


def standardise[Area: (float, Floats)](area: Area, low: Area, high: Area) -> Area:
    """McClish's scale for the area over false positive rates: chance 0.5, perfect 1."""
    chance = (high * high - low * low) / 2
    return 0.5 * (1 + (area - chance) / (high - low - chance))


def counts_at_thresholds(
    rows: Rows, drop: int, n_jobs: int | None
) -> tuple[Floats, Floats, Floats]:
    """True and false positives at each distinct score, descending from infinity."""
    tiers = tally_rows(rows, n_jobs, every_score=True)
    most = sum(len(tier.edges) for tier in tiers) + 1
    tp, fp, thresholds = np.empty(most), np.empty(most), np.empty(most)
    tp[0], fp[0], thresholds[0] = 0.0, 0.0, np.inf
    state = np.zeros(3)
    while tiers:
        extend_curve(*tiers.pop(), drop, (tp, fp, thresholds), state)
    for array in (tp, fp, thresholds):
        array.resize(int(state[0]) + 1, refcheck=False)
    return tp, fp, thresholds
