"""A logistic regression on a restricted cubic spline of the log-odds, with up to four knots.

Its rows are those of `logistic.regression_rows`. With fewer knots, the last terms are 0.
"""

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.kernels.columns.logistic import WIDTH, exponential
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import full, load, store

N_TERMS = 4


@helper
def _cube_past(x: float, knot: float) -> float:
    past = max(x - knot, 0.0)
    return past * past * past


@kernel
def spline_terms(x: Floats, knots: Floats) -> Floats:
    """Give `[term, row]`: 1, x, and cubics that are straight beyond the outer knots."""
    terms = np.zeros((N_TERMS, len(x)))
    for i in range(len(x)):
        terms[0, i], terms[1, i] = 1.0, x[i]
    before_last, last = knots[-2], knots[-1]
    for term in range(2, len(knots)):
        knot, scale, out = knots[term - 2], (last - knots[0]) ** -2, terms[term]
        first, second = (
            (last - knot) / (last - before_last),
            (before_last - knot) / (last - before_last),
        )
        for i in range(len(x)):
            tails = second * _cube_past(x[i], last) - first * _cube_past(x[i], before_last)
            out[i] = (_cube_past(x[i], knot) + tails) * scale
    return terms


@kernel
def fitted_risks(terms: Floats, coefficients: Floats) -> Floats:
    """Give each row's probability on the curve."""
    risks, (a, b, c, d) = np.empty(terms.shape[1]), coefficients
    x, first, second = terms[1], terms[2], terms[3]
    for i in range(len(risks)):
        odds = exponential(a + b * x[i] + c * first[i] + d * second[i])
        risks[i] = odds / (odds + 1)
    return risks


@kernel
def spline_derivatives(rows: Floats, knots: Floats, coefficients: Floats) -> Floats:
    """Give the information matrix, with the gradient as a further column."""
    terms, n_rows = spline_terms(rows[1], knots), rows.shape[1]
    risks, factors = fitted_risks(terms, coefficients), np.empty((2, n_rows))
    for i in range(n_rows):
        factors[0, i] = rows[2, i] * risks[i] * (1 - risks[i])
        factors[1, i] = rows[2, i] * ((rows[0, i] + 1) / 2 - risks[i])
    sums, lanes = np.zeros((N_TERMS, N_TERMS + 1)), np.empty(WIDTH)
    for first in range(N_TERMS):
        for second in range(first, N_TERMS + 1):
            total, is_gradient = full(0.0, WIDTH), second == N_TERMS
            other, factor = (second % N_TERMS) * n_rows, is_gradient * n_rows  # term 0 is 1
            for start in range(0, n_rows, WIDTH):
                product = load(terms, first * n_rows + start, WIDTH) * load(
                    terms, other + start, WIDTH
                )
                total += product * load(factors, factor + start, WIDTH)
            store(lanes, 0, total)
            sums[first, second] = lanes.sum()
            if not is_gradient:
                sums[second, first] = sums[first, second]
    return sums
