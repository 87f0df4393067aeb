"""The sums behind a weighted logistic regression on one predictor.

The arrays' length must be a multiple of `WIDTH`; rows of padding have no weight. `signs` is 1 for
a positive and -1 for a negative.
"""

import math
from typing import Any

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import full, load, store, where

WIDTH = 16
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
def weigh_residuals(
    signs: Floats, x: Floats, weights: Floats, a: float, b: float, line: Any, out: Floats
) -> None:
    """Each row's weighted residual, times `line[0] + line[1] * x`."""
    for start in range(0, len(x), WIDTH):
        value, residual, _ = _terms(signs, x, weights, a, b, start)
        store(out, start, residual * (value * line[1] + line[0]))


@kernel
def derivatives(signs: Floats, x: Floats, weights: Floats, a: float, b: float) -> Floats:
    """The gradient and then the information, at intercept `a` and slope `b`."""
    by_a = by_b = aa = ab = bb = full(0.0, WIDTH)
    for start in range(0, len(x), WIDTH):
        value, residual, variance = _terms(signs, x, weights, a, b, start)
        by_a += residual
        by_b += residual * value
        aa += variance
        ab += variance * value
        bb += variance * value * value
    lanes, totals = np.empty((5, WIDTH)), np.zeros(5)
    for row, sums in enumerate((by_a, by_b, aa, ab, bb)):
        store(lanes, row * WIDTH, sums)
        for lane in range(WIDTH):
            totals[row] += lanes[row, lane]
    return totals


@kernel
def has_maximum(signs: Floats, x: Floats, weights: Floats, fit_slope: bool) -> bool:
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
