"""Differences and ratios of two statistics, paired or not."""

import math
import re
from dataclasses import dataclass

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import (
    UNBOUNDED,
    Bounds,
    Limits,
    NoLimits,
    Wald,
    bootstrap_limits,
)
from fastmedeval.inference.limits import Bootstrap as BootstrapLimits


@dataclass(frozen=True)
class Recovered(Limits):
    """MOVER: limits of a difference from each side's own limits and their correlation.

    It inherits the skew and the small-sample caution of the two intervals.
    """

    first: Limits
    second: Limits
    correlation: float

    def _margins(self, z: float) -> tuple[float, float]:
        return (
            abs(float(self.first.bound(z)) - self.first.value),
            abs(float(self.second.bound(-z)) - self.second.value),
        )

    def bound(self, z: float) -> float:
        """The two margins add like standard errors."""
        a, b = self._margins(z)
        if math.isinf(a) or math.isinf(b):
            return math.copysign(math.inf, z)
        return self.value + math.copysign(_add_errors(a, b, self.correlation), z)


@dataclass(frozen=True)
class RecoveredRatio(Recovered):
    """Fieller's method on MOVER's margins: ratios r where first - r * second may be 0."""

    def bound(self, z: float) -> float:
        """An upper limit is the reciprocal of the reversed ratio's lower limit."""
        x, y = self.first.value, self.second.value
        dx, dy = self._margins(z)
        if z <= 0:
            return self._lower(x, y, dx, dy)
        reverse = self._lower(y, x, dy, dx)
        return 1 / reverse if reverse > 0 else math.inf

    def _lower(self, x: float, y: float, dx: float, dy: float) -> float:
        if x == dx or math.isinf(dy):
            return 0.0
        a, b, c = y * y - dy * dy, x * y - self.correlation * dx * dy, x * x - dx * dx
        divisor = b + math.sqrt(max(b * b - a * c, 0.0))
        return c / divisor if divisor > 0 and (c > 0 or a > 0) else -math.inf


def _add_errors(a: float, b: float, correlation: float) -> float:
    """The standard error of a difference whose sides have these standard errors."""
    return math.hypot(a - b, math.sqrt(2 * (1 - correlation) * a) * math.sqrt(b))


@dataclass(frozen=True)
class Contrast:
    """Two statistics compared."""

    difference: Limits
    ratio: Limits
    replicates: Floats | None = None  # of the difference
    mcnemar: Limits | None = None


def _ratio(first: float, second: float) -> float:
    """Defined where it means 'times as much'."""
    return first / second if 0 <= first < math.inf and 0 < second < math.inf else math.nan


def difference_bounds(bounds: Bounds) -> Bounds:
    """The range of a difference between two values in this range."""
    return bounds[0] - bounds[1], bounds[1] - bounds[0]


def point_values(first: Limits, second: Limits) -> Contrast | None:
    """The contrast without limits, if either side is infinite or has none."""
    for side in (first, second):
        if isinstance(side, NoLimits) or math.isinf(side.value):
            method = side.method if isinstance(side, NoLimits) else "undefined"
            values = first.value - second.value, _ratio(first.value, second.value)
            return Contrast(
                NoLimits(method, values[0], math.nan), NoLimits(method, values[1], math.nan)
            )
    return None


def combine(
    first: Limits,
    second: Limits,
    correlation: float,
    bounds: Bounds = UNBOUNDED,
    degrees_of_freedom: float | None = None,
    trust: float = 1.0,
) -> Contrast:
    """Compare by MOVER or, given degrees of freedom, by the standard errors alone.

    `trust` shrinks the correlation in MOVER's limits.
    """
    difference, ratio = first.value - second.value, _ratio(first.value, second.value)
    error = _add_errors(first.standard_error, second.standard_error, correlation)
    ratio_error = math.nan
    if not math.isnan(ratio):
        spread = _add_errors(first.standard_error, ratio * second.standard_error, correlation)
        ratio_error = spread / second.value
    of_ratio: Limits
    if degrees_of_freedom is None:
        method = f"MOVER on: {first.method}"
        sides = first, second, correlation * trust
        of_difference: Limits = Recovered(method, difference, error, *sides)
        of_ratio = RecoveredRatio(method, ratio, ratio_error, *sides)
    else:
        method, span = re.sub(r", log(it)? scale$", "", first.method), difference_bounds(bounds)
        of_difference = Wald(method, difference, error, span, degrees_of_freedom)
        of_ratio = Wald(
            f"{method}, log scale", ratio, ratio_error, (0, math.inf), degrees_of_freedom, True
        )
    if math.isnan(ratio):
        of_ratio = NoLimits("undefined", ratio, math.nan)
    return Contrast(of_difference, of_ratio)


def welch(first: Limits, second: Limits, n_first: int, n_second: int) -> float | None:
    """Degrees of freedom for normal limits on different units; None for other limits."""
    if not (isinstance(first, Wald) and isinstance(second, Wald)) or first.logarithmic:
        return None
    a, b = first.standard_error**2, second.standard_error**2
    spread = a * a / max(min(n_first - 1, first.degrees_of_freedom), 1)
    spread += b * b / max(min(n_second - 1, second.degrees_of_freedom), 1)
    return (a + b) ** 2 / spread if spread > 0 else math.inf


def _resample(first: Evidence, second: Evidence, method: str) -> Contrast:
    assert first.replicates is not None
    assert second.replicates is not None
    ratio = _ratio(first.value, second.value)
    accelerations: list[float | None] = [None, None]
    if (
        method == "bca"
        and first.design.same_rows(second.design)
        and first.deviations
        and second.deviations
    ):
        accelerations = [
            first.deviations.minus(second.deviations, theirs=weight).acceleration
            for weight in (1.0, ratio)
        ]
    differences = first.replicates - second.replicates
    return Contrast(
        bootstrap_limits(method, first.value - second.value, differences, accelerations[0]),
        NoLimits("undefined", ratio, math.nan)
        if math.isnan(ratio)
        else bootstrap_limits(
            method, ratio, first.replicates / second.replicates, accelerations[1]
        ),
        differences,
    )


def _correlation(first: Evidence, second: Evidence, resampled: bool) -> float:
    if (not resampled or first.replicates is None or second.replicates is None) and (
        first.deviations and second.deviations
    ):
        covariance = first.deviations.covariance(second.deviations)
        variances = first.variance, second.variance
    elif first.replicates is None or second.replicates is None:
        return 0.0
    else:
        both = np.isfinite(first.replicates) & np.isfinite(second.replicates)
        if np.count_nonzero(both) < 2:
            return 0.0
        x, y = (side[both] - side[both].mean() for side in (first.replicates, second.replicates))
        covariance, variances = np.sum(x * y), (np.sum(x * x), np.sum(y * y))
    if not min(variances) > 0:
        return 0.0
    return float(np.clip(covariance / math.sqrt(variances[0] * variances[1]), -1, 1))


def compare(
    first: Evidence, second: Evidence, limits: tuple[Limits, Limits], method: str, resampled: bool
) -> Contrast:
    """Compare two statistics of one study by the method that gave their own limits."""
    if method in ("percentile", "bca"):
        contrast = _resample(first, second, method)
        if contrast.difference.standard_error > 0 or all(
            isinstance(side, BootstrapLimits) for side in limits
        ):
            return contrast
    elif all(isinstance(side, BootstrapLimits) for side in limits):
        return _resample(first, second, "bca")

    correlation, degrees = _correlation(first, second, resampled), None
    if not first.design.same_rows(second.design):
        degrees = welch(*limits, first.design.n_units, second.design.n_units)
    elif all(isinstance(side, Wald) for side in limits) and first.deviations and second.deviations:
        paired = first.deviations.minus(second.deviations) if method == "auto" else None
        degrees = math.inf if paired is None else paired.degrees_of_freedom
    # A few events can agree by chance in both models, so their correlation is discounted.
    size = min(side.effective_size for side in limits)
    contrast = combine(*limits, correlation, first.bounds, degrees, 1 - 2 / (2 + size))
    if first.replicates is None or second.replicates is None:
        return contrast
    return Contrast(contrast.difference, contrast.ratio, first.replicates - second.replicates)
