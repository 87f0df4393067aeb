"""Differences and ratios of two statistics, paired or not."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.inference.differences import Ratio, Score, Tango
from fastmedeval.inference.formulas import bessel, welch_degrees
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import (
    UNBOUNDED,
    Bounds,
    Limits,
    NoLimits,
    Wald,
    bootstrap_limits,
    replicate_error,
)
from fastmedeval.inference.limits import Bootstrap as BootstrapLimits
from fastmedeval.inference.mover import Recovered, RecoveredRatio, add_errors
from fastmedeval.inference.paired import Discordance
from fastmedeval.inference.score_limits import PseudoPatient
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support

RESAMPLING = ("percentile", "bca")


@dataclass(frozen=True)
class Contrast:
    """The limits of the difference and of the ratio of two statistics."""

    difference: Limits
    ratio: Limits
    replicates: Floats | None = None  # of the difference
    mcnemar: tuple[Limits, Limits] | None = None  # exact, and asymptotic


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
) -> Contrast:
    """Compare by MOVER or, given degrees of freedom, by the standard errors alone."""
    difference, ratio = first.value - second.value, _ratio(first.value, second.value)
    error = add_errors(first.standard_error, second.standard_error, correlation)
    ratio_error = math.nan
    if not math.isnan(ratio):
        spread = add_errors(first.standard_error, ratio * second.standard_error, correlation)
        ratio_error = spread / second.value
    of_ratio: Limits
    if degrees_of_freedom is None:
        method = f"MOVER on: {first.method}"
        sides = first, second, correlation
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


def _welch(sides: tuple[Limits, Limits], n_units: tuple[int, int]) -> float | None:
    """Give the degrees of freedom for normal limits on different units; None for other limits."""
    first, second = sides
    if not (isinstance(first, Wald) and isinstance(second, Wald)) or first.logarithmic:
        return None
    variances = first.standard_error**2, second.standard_error**2
    sizes = np.minimum(n_units, (first.degrees_of_freedom + 1, second.degrees_of_freedom + 1))
    return float(welch_degrees(variances, sizes)) if sum(variances) > 0 else math.inf


def _resample(
    sides: tuple[Limits, Limits],
    replicates: Sequence[Floats | None],
    method: str | None,
    influences: Sequence[Influence | None] = (None, None),
) -> Contrast | None:
    """Compare by the replicates' quantiles, if that was asked for or gave both sides' limits."""
    both_bootstrap = all(isinstance(side, BootstrapLimits) for side in sides)
    (first, second), (mine, theirs) = replicates, influences
    if first is None or second is None or not (method in RESAMPLING or both_bootstrap):
        return None
    method = method if method in RESAMPLING else "bca"
    value, ratio = sides[0].value - sides[1].value, _ratio(sides[0].value, sides[1].value)
    accelerations: list[float | None] = [None, None]
    if method == "bca" and mine and theirs:
        accelerations = [mine.minus(theirs, weight).acceleration for weight in (1.0, ratio)]
    differences = first - second
    difference = bootstrap_limits(method, value, differences, accelerations[0])
    if not (difference.standard_error > 0 or both_bootstrap):
        return None
    if math.isnan(ratio):
        return Contrast(difference, NoLimits("undefined", ratio, math.nan), differences)
    of_ratio = bootstrap_limits(method, ratio, first / second, accelerations[1])
    return Contrast(difference, of_ratio, differences)


def correlation(covariance: float, first: float, second: float) -> float:
    """Scale a covariance by the two variances. It is 0 if either side does not vary."""
    if not (first > 0 and second > 0):
        return 0.0
    return min(max(covariance / math.sqrt(first * second or math.inf), -1.0), 1.0)


def _correlation_of_replicates(first: Floats | None, second: Floats | None) -> float:
    if first is None or second is None:
        return 0.0
    both = np.isfinite(first) & np.isfinite(second)
    if np.count_nonzero(both) < 2:
        return 0.0
    x, y = (side[both] - side[both].mean() for side in (first, second))
    if any(abs(a).max() <= 1e-13 * abs(b[both][0]) for a, b in ((x, first), (y, second))):
        return 0.0  # a side that varies by rounding alone
    return correlation(np.sum(x * y), np.sum(x * x), np.sum(y * y))


def _with_ratio(
    difference: Limits,
    first: Limits,
    second: Limits,
    correlation: float,
    degrees: float,
    correction: float,
) -> Contrast:
    """Add the ratio whose test of 1 is the difference's test of 0."""
    sides = (
        Wald("", side.value, side.standard_error * math.sqrt(correction), UNBOUNDED, degrees)
        for side in (first, second)
    )
    fieller = combine(next(sides), next(sides), correlation).ratio
    if isinstance(fieller, NoLimits):
        return Contrast(difference, fieller)
    method = f"Fieller's interval, widened to the difference's {difference.method}"
    error = fieller.standard_error / math.sqrt(correction)
    return Contrast(
        difference, Ratio(method, fieller.value, error, fieller, difference, second.value)
    )


def _snapped(first: float, second: float) -> float:
    """A difference in which rounding alone cannot pass for a result."""
    return 0.0 if math.isclose(first, second, rel_tol=1e-13) else first - second


def _replicate_moments(replicates: Floats) -> tuple[float, float]:
    """Give the variance and the third moment."""
    finite = replicates[np.isfinite(replicates)]
    third = float(np.mean((finite - finite.mean()) ** 3)) if len(finite) else math.nan
    return replicate_error(finite) ** 2, third


def _paired(
    first: Statistic,
    limits: tuple[Limits, Limits],
    supports: Sequence[Support],
    spread: Floats | Influence,
    discordance: Discordance | None,
) -> Contrast:
    """Give Tango's interval for shares of independent trials, and else the score interval."""
    support, resampled = (
        min(supports, key=lambda support: support.size),
        not isinstance(spread, Influence),
    )
    variance, third = (
        (spread.variance, spread.third_moment)
        if isinstance(spread, Influence)
        else _replicate_moments(spread)
    )
    known = _snapped(limits[0].value, limits[1].value), math.sqrt(variance)
    if math.isnan(variance) and not support.binomial:  # as with a single event
        return combine(*limits, 0.0, first.bounds)
    width = max(support.span[1] for support in supports) - min(
        support.span[0] for support in supports
    )
    degrees, correction = max(support.sizes[0] - 1, 1), first.correction(support, resampled)
    difference: Limits
    if (
        discordance
        and all(support.binomial for support in supports)
        and not first.design.is_stratified
    ):
        degrees, correction, discordant = math.inf, 1.0, discordance.squares / support.size
        difference = Tango("Tango's score interval", *known, discordant, support.size, width)
        variance /= bessel(first.design.n_units)  # to match the sides' binomial variances
    else:
        method = f"score interval with {first.variance_source(support, resampled)}"
        slope = third / variance if variance > 1e-30 * width**2 else 0.0
        sizes = degrees, support.count, support.stake * width, difference_bounds(first.bounds)[1]
        difference = Score(method, *known, variance * correction, slope, *sizes)
    return _with_ratio(
        difference, *limits, _implied_correlation(limits, variance), degrees, correction
    )


def _implied_correlation(limits: tuple[Limits, Limits], variance: float) -> float:
    """Give the correlation of two statistics whose difference has this variance."""
    a, b = (side.standard_error for side in limits)
    return correlation((a * a + b * b - variance) / 2, a * a, b * b)


def _paired_t(paired: Influence, limits: tuple[Limits, Limits], bounds: Bounds) -> Contrast:
    """Compare statistics that no single patient's failure is bounded in."""
    method = "score interval with robust variance and Satterthwaite's degrees of freedom"
    variance, degrees = paired.variance, paired.degrees_of_freedom
    known = _snapped(limits[0].value, limits[1].value), math.sqrt(variance)
    skewness = paired.skewness
    if any(isinstance(side, Wald) and side.skewness for side in limits):  # outliers may be unseen
        skewness = paired.extreme(1 if known[0] > 0 else -1)
    slope, most = skewness * known[1], difference_bounds(bounds)[1]
    difference = Score(method, *known, variance, slope, degrees, math.inf, 0.0, most)
    return _with_ratio(difference, *limits, _implied_correlation(limits, variance), degrees, 1.0)


def unpaired(
    first: Limits, second: Limits, correlation: float, bounds: Bounds, n_units: tuple[int, int]
) -> Contrast:
    """Compare statistics of different rows: by Welch's test where it holds, and else by MOVER."""
    sides = [side for side in (first, second) if isinstance(side, PseudoPatient)]
    if len(sides) < 2 or not all(
        side.support.has_two_samples and side.variance >= 0 for side in sides
    ):
        return combine(first, second, correlation, bounds, _welch((first, second), n_units))
    error = add_errors(first.standard_error, second.standard_error, correlation)
    degrees = float(
        welch_degrees([side.variance for side in sides], [side.support.size for side in sides])
    )
    support = min((side.support for side in sides), key=lambda support: support.count)
    method = sides[0].method.replace("pseudo-patient", "score") + " and Welch's degrees of freedom"
    known, sizes = (
        (_snapped(first.value, second.value), error),
        (degrees, support.count, support.stake),
    )
    difference = Score(method, *known, error * error, 0.0, *sizes, support.width)
    return _with_ratio(difference, first, second, correlation, degrees, 1.0)


def compare_groups(
    limits: tuple[Limits, Limits],
    replicates: tuple[Floats | None, Floats | None],
    method: str | None,
    known_correlation: float,
    bounds: Bounds,
    n_units: tuple[int, int],
) -> Contrast:
    """Compare two subsets of one study. Where the correlation is NaN, the replicates give it."""
    if contrast := point_values(*limits) or _resample(limits, replicates, method):
        return contrast
    if math.isnan(known_correlation):
        known_correlation = _correlation_of_replicates(*replicates)
    contrast, (first, second) = unpaired(*limits, known_correlation, bounds, n_units), replicates
    if first is None or second is None:
        return contrast
    return replace(contrast, replicates=first - second)


def takes_replicates(first: Statistic, second: Statistic, method: str | None) -> bool:
    """Tell whether the replicates, and not the influence values, say how two statistics covary."""
    if first.influence is None or second.influence is None:
        return True
    wanted = method in RESAMPLING or first.is_bootstrapped or second.is_bootstrapped
    return wanted and first.shared_replicates is not None and second.shared_replicates is not None


@dataclass(frozen=True)
class Pair:
    """Two models' statistics of the same rows."""

    first: Statistic
    second: Statistic
    method: str | None
    influence: Influence | None  # of their difference, unless the replicates are taken
    discordance: Discordance | None

    @classmethod
    def of(
        cls, first: Statistic, second: Statistic, method: str | None, wins: Discordance | None
    ) -> Pair:
        """Write down what the comparison needs to have measured."""
        if takes_replicates(first, second, method) or not (first.influence and second.influence):
            return cls(first, second, method, None, wins)
        return cls(first, second, method, first.influence.minus(second.influence), wins)

    def compare(self, limits: tuple[Limits, Limits], supports: Sequence[Support]) -> Contrast:
        """Compare them by the method that gave their own limits."""
        first, second, influence = self.first, self.second, self.influence
        a, b = first.shared_replicates, second.shared_replicates
        influences = first.influence, second.influence
        if contrast := point_values(*limits) or _resample(limits, (a, b), self.method, influences):
            return contrast
        replicates = None if a is None or b is None else a - b
        spread, are_normal = influence or replicates, all(isinstance(side, Wald) for side in limits)
        if spread is not None and not are_normal and len(supports) == 2:
            contrast = _paired(first, limits, supports, spread, self.discordance)
        elif are_normal and self.method == "auto" and influence:
            contrast = _paired_t(influence, limits, first.bounds)
        else:
            if influence:
                variances = first.variance, second.variance
                known = correlation((sum(variances) - influence.variance) / 2, *variances)
            else:
                known = _correlation_of_replicates(a, b)
            contrast = combine(*limits, known, first.bounds, math.inf if are_normal else None)
        return replace(contrast, replicates=replicates)
