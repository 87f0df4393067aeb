"""Logarithms of probabilities, and the sums behind a weighted logistic regression on one.

The regression's rows are `[4, row]`: 1 for a positive and -1 for a negative, the log-odds, the
weight and the odds. Rows without weight make their number a multiple of `WIDTH`.
"""

import math
from typing import Any

import numpy as np

from fastmedeval.arrays import Bools, Floats, frozen
from fastmedeval.kernels.runtime.jit import helper, kernel, series
from fastmedeval.kernels.runtime.simd import full, load, store, where

WIDTH = 8
EPSILON = 2.0**-52
_SATURATED = 100.0  # log-odds past which a probability is 0 or 1 for any purpose
_BIN_SHIFT = 52 - 5  # 32 bins an octave
_FIRST_BIN, N_BINS = (1023 - 52) << 5, (51 << 5) + 1  # from EPSILON up to a half
_ONE, _ROOT_HALF, _WHOLE = np.array([1, 0.5**0.5, 2.0**52]).view(np.uint64).tolist()
_LN2, u64 = math.log(2), np.uint64


@series
def _log(x: float) -> float:
    """Split a positive number as 2^k m, and sum a series for ln m. Unlike libm's, it vectorises."""
    bits = u64(np.float64(x).view(np.uint64) + u64(_ONE - _ROOT_HALF))
    k = u64(bits >> u64(52) | u64(_WHOLE)).view(np.float64) - (2.0**52 + 1023)
    m = u64((bits & u64(2**52 - 1)) + u64(_ROOT_HALF)).view(np.float64)
    s = (m - 1) / (m + 1)
    z, zz = s * s, s * s * (s * s)
    odd = (((zz * (2 / 19) + 2 / 15) * zz + 2 / 11) * zz + 2 / 7) * zz + 2 / 3
    even = (((zz * (2 / 17) + 2 / 13) * zz + 2 / 9) * zz + 2 / 5) * zz + 2
    return float(k * _LN2 + s * (even + z * odd))


@series
def exponential(x: float) -> float:
    """Split log-odds as k ln 2 + r, and sum a series for exp r."""
    x = min(max(x, -_SATURATED), _SATURATED)
    shifted = x * (1 / _LN2) + (2.0**52 + 1023)
    r = x - (shifted - (2.0**52 + 1023)) * _LN2
    z = r * r
    even = ((((z * (1 / 3628800) + 1 / 40320) * z + 1 / 720) * z + 1 / 24) * z + 1 / 2) * z + 1
    odd = ((((z * (1 / 39916800) + 1 / 362880) * z + 1 / 5040) * z + 1 / 120) * z + 1 / 6) * z + 1
    return float(
        (even + r * odd) * u64(np.float64(shifted).view(np.uint64) << u64(52)).view(np.float64)
    )


@kernel
def log_losses(labels: Floats, risks: Floats, margin: float) -> Floats:
    """Give minus the log of each true class's probability, kept a margin away from 0 and 1."""
    losses = np.empty(len(risks))
    for i in range(len(risks)):
        of_truth = risks[i] if labels[i] > 0 else 1 - risks[i]
        losses[i] = -_log(min(max(of_truth, margin), 1 - margin))
    return losses


@kernel
def regression_rows(labels: Bools, risks: Floats, weights: Floats | None) -> Floats:
    """Lay out the rows of the regression on the predicted log-odds."""
    rows = np.empty((4, len(risks) + -len(risks) % WIDTH))
    signs, x, row_weights, odds = rows[0], rows[1], rows[2], rows[3]
    for i in range(len(risks)):
        risk = min(max(risks[i], EPSILON), 1 - EPSILON)
        odds[i] = risk / (1 - risk)
    for i in range(len(risks)):
        x[i] = _log(odds[i])
    for i in range(len(risks)):
        signs[i], row_weights[i] = (
            1.0 if labels[i] else -1.0,
            1.0 if weights is None else weights[i],
        )
    for i in range(len(risks), len(x)):
        signs[i], x[i], row_weights[i], odds[i] = 1.0, 0.0, 0.0, 1.0
    return rows


@kernel
def residuals(rows: Floats, a: float, b: float) -> Floats:
    """Give each row's weighted residual and weighted variance, at intercept `a` and slope `b`."""
    signs, x, weights, given, out = rows[0], rows[1], rows[2], rows[3], np.empty((2, rows.shape[1]))
    residual, odds, factor = out[0], out[1], exponential(a)
    if b == 1:
        for i in range(len(x)):
            odds[i] = given[i] * factor
    else:
        for i in range(len(x)):
            odds[i] = exponential(x[i] * b + a)
    for i in range(len(x)):
        negative = 1 / (odds[i] + 1)
        positive = odds[i] * negative
        residual[i] = (negative if signs[i] > 0 else -positive) * weights[i]
        odds[i] = positive * negative * weights[i]
    return out


@kernel
def derivatives(rows: Floats, a: float, b: float) -> Floats:
    """Give the gradient and then the information, at intercept `a` and slope `b`."""
    terms, n_rows = residuals(rows, a, b), rows.shape[1]
    by_a = by_b = aa = ab = bb = full(0.0, WIDTH)
    for start in range(0, n_rows, WIDTH):
        x, residual = load(rows, n_rows + start, WIDTH), load(terms, start, WIDTH)
        variance = load(terms, n_rows + start, WIDTH)
        by_a += residual
        by_b += residual * x
        aa += variance
        ab += variance * x
        bb += variance * x * x
    lanes, totals = np.empty((5, WIDTH)), np.zeros(5)
    for row, sums in enumerate((by_a, by_b, aa, ab, bb)):
        store(lanes, row * WIDTH, sums)
        for lane in range(WIDTH):
            totals[row] += lanes[row, lane]
    return totals


@helper
def _raised(highest: Any, x: Any, counts: Any) -> Any:
    x = where(counts, x, -math.inf)
    return where(x > highest, x, highest)


@kernel
def extremes(rows: Floats) -> Floats:
    """Find the highest negated log-odds of each class, and then the highest log-odds."""
    n_rows, nothing = rows.shape[1], full(-math.inf, WIDTH)
    negative_low = positive_low = negative_high = positive_high = nothing
    for start in range(0, n_rows, WIDTH):
        x = load(rows, n_rows + start, WIDTH)
        sign = load(rows, start, WIDTH) * load(rows, 2 * n_rows + start, WIDTH)
        negative_low = _raised(negative_low, x * -1.0, sign < 0.0)
        positive_low = _raised(positive_low, x * -1.0, sign > 0.0)
        negative_high = _raised(negative_high, x, sign < 0.0)
        positive_high = _raised(positive_high, x, sign > 0.0)
    lanes, found = np.empty(WIDTH), np.full(4, -math.inf)
    for end, vector in enumerate((negative_low, positive_low, negative_high, positive_high)):
        store(lanes, 0, vector)
        for lane in lanes:
            found[end] = max(found[end], lane)
    return found


@kernel
def sketch(labels: Bools, risks: Floats, weights: Floats | None) -> Floats:
    """Sum the rows in narrow bins of the distance from 0 or 1, as `[label, side, bin, power]`.

    The powers are 0 to 2 of the distance past the bin's lower edge.
    """
    sums = np.zeros((2, 2, N_BINS, 3))
    for i in range(len(risks)):
        distance = max(min(risks[i], 1 - risks[i]), EPSILON)
        leading = u64(np.float64(distance).view(np.uint64) >> u64(_BIN_SHIFT))
        past = distance - u64(leading << u64(_BIN_SHIFT)).view(np.float64)
        powers = sums[u64(labels[i]), u64(risks[i] > 0.5), leading - u64(_FIRST_BIN)]
        weight = 1.0 if weights is None else weights[i]
        powers[0] += weight
        powers[1] += weight * past
        powers[2] += weight * past * past
    return sums


def sketched_rows(sums: Floats) -> Floats:
    """Turn each bin of a `sketch` into two rows with its mean and variance."""
    labels, sides, bins = places = np.nonzero(sums[..., 0])
    total, first, second = sums[places].T
    mean = ((bins + _FIRST_BIN).astype(np.uint64) << u64(_BIN_SHIFT)).view(float) + first / total
    spread = np.sqrt(np.maximum(second / total - (first / total) ** 2, 0))
    distances = np.array([mean - spread, mean + spread])
    columns = (
        np.tile(labels > 0, 2),
        np.where(sides, 1 - distances, distances).ravel(),
        np.tile(total / 2, 2),
    )
    return regression_rows(*map(frozen, columns))
