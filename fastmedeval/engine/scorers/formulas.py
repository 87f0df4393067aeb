"""Differentiate a metric's formula, and the pieces that keep a formula differentiable."""

from collections.abc import Callable

import numpy as np

from fastmedeval.arrays import Array, Floats


def gradient(formula: Callable[[Array], Array], totals: Floats) -> Floats:
    """Differentiate by each total, exactly up to rounding, by the complex-step method.

    `formula` takes totals with a last axis of lanes, and must be analytic in them. The result
    has the totals' axes in place of the lanes.
    """
    step = 1e-20 * (np.abs(totals).max() or 1.0)
    nudges = np.eye(totals.size).reshape(*totals.shape, totals.size)
    nudged = formula(totals[..., None] + 1j * step * nudges)
    return np.asarray(nudged.imag / step).reshape(*nudged.shape[:-1], *totals.shape)


def or_nan(divisor: Floats) -> Floats:
    """A divisor for formulas: NaN unless it is positive, so that the result is undefined."""
    return np.where(np.real(divisor) > 0, divisor, np.nan)


def magnitude(values: Array) -> Array:
    """`abs` for formulas: it keeps the derivative that `gradient` carries."""
    return np.asarray(values * np.sign(values.real))
