"""Differences and ratios of two statistics, paired or not."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.inference.differences import Ratio, Score, Tango
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.formulas import bessel, welch_degrees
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
from fastmedeval.inference.score_limits import PseudoPatient
from fastmedeval.inference.support import Support
from fastmedeval.inference.variance import Deviations


@dataclass(frozen=True)
class Contrast:
    """Two statistics compared."""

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
        Wald("", own.value, own.standard_error * math.sqrt(correction), UNBOUNDED, degrees)
        for own in (first, second)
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


def _moments(first: Evidence, second: Evidence, resampled: bool) -> tuple[float, float]:
    """The variance and the third moment of a paired difference."""
    if not resampled and first.deviations and second.deviations:
        paired = first.deviations.minus(second.deviations)
        return paired.variance, paired.third_moment
    assert first.replicates is not None
    assert second.replicates is not None
    differences = first.replicates - second.replicates
    finite = differences[np.isfinite(differences)]
    third = float(np.mean((finite - finite.mean()) ** 3)) if len(finite) else math.nan
    return replicate_error(finite) ** 2, third


def _paired(
    first: Evidence,
    second: Evidence,
    limits: tuple[Limits, Limits],
    supports: Sequence[Support],
    resampled: bool,
) -> Contrast:
    """Tango's interval for shares of independent trials, and else the score interval."""
    support = min(supports, key=lambda own: own.size)
    variance, third = _moments(first, second, resampled)
    known = _snapped(first.value, second.value), math.sqrt(variance)
    if math.isnan(variance) and not support.binomial:  # as with a single event
        return combine(*limits, 0.0, first.bounds)
    width = max(own.span[1] for own in supports) - min(own.span[0] for own in supports)
    degrees, correction = max(support.sizes[0] - 1, 1), first.correction(support, resampled)
    difference: Limits
    if all(own.binomial for own in supports) and first.design.stratum is None:
        degrees, correction, share = math.inf, 1.0, known[0] / width
        of_one_trial = (
            np.nan_to_num(variance) / width**2 / bessel(first.design.n_units) * support.size
        )
        discordant = round((of_one_trial + share**2) * support.size) / support.size
        difference = Tango("Tango's score interval", *known, discordant, support.size, width)
    else:
        method = f"score interval with {first.variance_source(support, resampled)}"
        slope, most = (
            third / variance if variance > 1e-30 * width**2 else 0.0,
            difference_bounds(first.bounds)[1],
        )
        sizes = degrees, support.count, support.stake * width
        difference = Score(method, *known, variance * correction, slope, *sizes, most)
    if isinstance(difference, Tango):  # whose variance must match the sides' binomial ones
        variance /= bessel(first.design.n_units)
    return _with_ratio(
        difference, *limits, _implied_correlation(limits, variance), degrees, correction
    )


def _implied_correlation(limits: tuple[Limits, Limits], variance: float) -> float:
    """Of two statistics whose difference has this variance."""
    a, b = (own.standard_error for own in limits)
    return min(max((a * a + b * b - variance) / (2 * a * b), -1), 1) if a * b > 0 else 0.0


def _paired_t(paired: Deviations, limits: tuple[Limits, Limits], bounds: Bounds) -> Contrast:
    """For statistics that no single patient's failure is bounded in."""
    method = "score interval with robust variance and Satterthwaite's degrees of freedom"
    variance, degrees = paired.variance, paired.degrees_of_freedom
    known = _snapped(limits[0].value, limits[1].value), math.sqrt(variance)
    skewness = paired.skewness
    if any(getattr(own, "skewness", 0) for own in limits):  # outliers may have been missed
        skewness = paired.extreme(1 if known[0] > 0 else -1)
    slope, most = skewness * known[1], difference_bounds(bounds)[1]
    difference = Score(method, *known, variance, slope, degrees, math.inf, 0.0, most)
    return _with_ratio(difference, *limits, _implied_correlation(limits, variance), degrees, 1.0)


def unpaired(
    first: Limits, second: Limits, correlation: float, bounds: Bounds, n_units: tuple[int, int]
) -> Contrast:
    """Compare statistics of different rows: by Welch's test where it holds, and else by MOVER."""
    sides = [own for own in (first, second) if isinstance(own, PseudoPatient)]
    if len(sides) < 2 or not all(
        own.support.has_two_samples and own.variance >= 0 for own in sides
    ):
        return combine(first, second, correlation, bounds, welch(first, second, *n_units))
    error = add_errors(first.standard_error, second.standard_error, correlation)
    degrees = float(
        welch_degrees([own.variance for own in sides], [own.support.size for own in sides])
    )
    support = min((own.support for own in sides), key=lambda own: own.count)
    method = sides[0].method.replace("pseudo-patient", "score") + " and Welch's degrees of freedom"
    known, sizes = (
        (_snapped(first.value, second.value), error),
        (degrees, support.count, support.stake),
    )
    difference = Score(method, *known, error * error, 0.0, *sizes, support.width)
    return _with_ratio(difference, first, second, correlation, degrees, 1.0)


def compare(
    first: Evidence,
    second: Evidence,
    limits: tuple[Limits, Limits],
    method: str,
    resampled: bool,
    supports: Callable[[], Sequence[Support | None]],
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

    replicates = None
    if first.replicates is not None and second.replicates is not None:
        replicates = first.replicates - second.replicates
    resampled = resampled and replicates is not None
    measurable = resampled or bool(first.deviations and second.deviations)
    are_normal = all(isinstance(side, Wald) for side in limits)
    if not first.design.same_rows(second.design):
        n_units = first.design.n_units, second.design.n_units
        contrast = unpaired(*limits, _correlation(first, second, resampled), first.bounds, n_units)
    elif measurable and not are_normal and len(known := list(filter(None, supports()))) == 2:
        contrast = _paired(first, second, limits, known, resampled)
    elif are_normal and method == "auto" and first.deviations and second.deviations:
        contrast = _paired_t(first.deviations.minus(second.deviations), limits, first.bounds)
    else:
        degrees = math.inf if are_normal else None
        contrast = combine(*limits, _correlation(first, second, resampled), first.bounds, degrees)
    return replace(contrast, replicates=replicates)
