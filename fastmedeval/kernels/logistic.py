"""Weighted logistic regression on one predictor, by damped Newton steps.

The arrays' length must be a multiple of `WIDTH`; rows of padding have no weight.
"""

import math
from typing import Any

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.kernels.jit import helper, kernel
from fastmedeval.kernels.simd import full, load, store, where

WIDTH = 16
_MAX_STEPS = 500
_SATURATED = 60.0  # log-odds past which a probability is 0 or 1 for any purpose


@helper
def _exp(x: Any) -> Any:
    """exp(x / 256) by its series, squared eight times. Unlike the library's, it vectorises."""
    x = where(x > _SATURATED, full(_SATURATED, WIDTH), x)
    x = where(x < -_SATURATED, full(-_SATURATED, WIDTH), x) * (1 / 256)
    power = full(1.0, WIDTH)
    for term in range(11, 0, -1):
        power = power * (x * (1 / term)) + 1.0
    for _ in range(8):
        power *= power
    return power


@helper
def _terms(signs: Floats, x: Floats, weights: Floats, a: float, b: float, start: int) -> Any:
    """Some rows' predictor, weighted residual and weighted variance."""
    sign, value = load(signs, start, WIDTH), load(x, start, WIDTH)
    odds = _exp(sign * (value * b + a))
    wrong = full(1.0, WIDTH) / (odds + 1.0)
    weighted = wrong * load(weights, start, WIDTH)
    return value, weighted * sign, weighted * (odds * wrong)


@kernel
def residuals(signs: Floats, x: Floats, weights: Floats, a: float, b: float, out: Floats) -> None:
    """Each row's weighted residual in `out[0]`, and its weighted variance in `out[1]`."""
    for start in range(0, len(x), WIDTH):
        _, residual, variance = _terms(signs, x, weights, a, b, start)
        store(out, start, residual)
        store(out, len(x) + start, variance)


@helper
def _sums(signs: Floats, x: Floats, weights: Floats, a: float, b: float, scratch: Floats) -> None:
    """The gradient and the information at intercept `a` and slope `b`, in column 0."""
    by_a = by_b = aa = ab = bb = full(0.0, WIDTH)
    for start in range(0, len(x), WIDTH):
        value, residual, variance = _terms(signs, x, weights, a, b, start)
        by_a += residual
        by_b += residual * value
        aa += variance
        ab += variance * value
        bb += variance * value * value
    for row, sums in enumerate((by_a, by_b, aa, ab, bb)):
        store(scratch, row * WIDTH, sums)
        for lane in range(1, WIDTH):
            scratch[row, 0] += scratch[row, lane]


@helper
def _has_maximum(signs: Floats, x: Floats, weights: Floats, fit_slope: bool) -> bool:
    """Whether both classes are present and, for a slope, overlap."""
    positive_low = negative_low = math.inf
    positive_high = negative_high = -math.inf
    for row in range(len(x)):
        if weights[row] > 0:
            value = x[row]
            if signs[row] > 0:
                positive_low, positive_high = min(positive_low, value), max(positive_high, value)
            else:
                negative_low, negative_high = min(negative_low, value), max(negative_high, value)
            if positive_low < negative_high and negative_low < positive_high:
                return True
            if not fit_slope and max(positive_low, negative_low) < math.inf:
                return True
    return False


@kernel
def fit(
    signs: Floats, x: Floats, weights: Floats, reach: float, a: float, b: float, fit_slope: bool
) -> tuple[float, float]:
    """The intercept and slope, starting from `a` and `b`; NaN if there is no maximum.

    `signs` is 1 for a positive and -1 for a negative, and `reach` is the largest `abs(x)`.
    """
    sums = np.empty((5, WIDTH))
    for _ in range(_MAX_STEPS if _has_maximum(signs, x, weights, fit_slope) else 0):
        _sums(signs, x, weights, a, b, sums)
        by_a, by_b, aa, ab, bb = sums[0, 0], sums[1, 0], sums[2, 0], sums[3, 0], sums[4, 0]
        centre = ab / aa
        step_b = (by_b - centre * by_a) / (bb - centre * ab) if fit_slope else 0.0
        step_a = by_a / aa - centre * step_b
        # Shrinking a step by log(1 + m) / m, where m bounds its change to any log-odds,
        # guarantees that the likelihood rises.
        change = abs(step_a) + abs(step_b) * reach
        damping = math.log1p(change) / change if change > 0 else 1.0
        a, b = a + damping * step_a, b + damping * step_b
        if not change > 1e-5:
            return a, b
    return math.nan, math.nan
