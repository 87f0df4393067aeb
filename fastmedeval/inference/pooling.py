"""Combine independent estimates: their plain mean, their extremes, or a random-effects mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # `scipy.optimize` is slow to import, and loads on first use
lazy from scipy import special

from fastmedeval.arrays import Floats
from fastmedeval.inference.limits import UNBOUNDED, Bounds, Limits, normal_quantile, widen
from fastmedeval.inference.score_limits import LINKS, Link

_NODES = 48  # of the quadrature


@dataclass(frozen=True)
class Averaged(Limits):
    """MOVER for a weighted mean of estimates."""

    parts: tuple[Limits, ...]
    shares: tuple[float, ...]
    stretch: float
    bounds: Bounds

    @classmethod
    def of(
        cls,
        parts: Sequence[Limits],
        method: str,
        shares: Sequence[float] | None = None,
        error: float | None = None,
        bounds: Bounds = UNBOUNDED,
    ) -> Averaged:
        """Equal shares and independent parts, unless the mean's standard error is given."""
        shares = shares or [1 / len(parts)] * len(parts)
        value = math.fsum(share * part.value for share, part in zip(shares, parts, strict=True))
        apart = math.hypot(
            *(s * part.standard_error for s, part in zip(shares, parts, strict=True))
        )
        error = apart if error is None else error
        stretch = error / apart if error > 0 and apart > 0 else 1.0
        return cls(
            method,
            min(max(value, bounds[0]), bounds[1]),
            error,
            tuple(parts),
            tuple(shares),
            stretch,
            bounds,
        )

    def bound(self, z: float) -> float:
        """The parts' margins add like standard errors."""
        margins = (
            s * (part.bound(z) - part.value)
            for s, part in zip(self.shares, self.parts, strict=True)
        )
        limit = self.value + math.copysign(self.stretch * math.hypot(*margins), z)
        return min(max(limit, self.bounds[0]), self.bounds[1])


def _simultaneous(parts: Sequence[Limits], level: float) -> tuple[Floats, Floats]:
    """Intervals that all hold at once, by Bonferroni, however the parts depend on each other."""
    low, high = np.array([part.interval(1 - (1 - level) / len(parts)) for part in parts]).T
    return low, high


def range_interval(parts: Sequence[Limits], level: float) -> Bounds:
    """Give an interval for the largest true value minus the smallest."""
    low, high = _simultaneous(parts, level)
    # The highest limit and the lowest one count only if they belong to different parts.
    top, bottom = np.argsort(-high)[:2], np.argsort(low)[:2]
    widest = np.max([high[i] - low[j] for i in top for j in bottom if i != j])
    return float(np.maximum(low.max() - high.min(), 0)), float(widest)


def extreme_interval(parts: Sequence[Limits], level: float, *, lowest: bool) -> Bounds:
    """For the lowest or the highest true value, whichever part has it."""
    low, high = np.array([part.interval(level) for part in parts]).T
    all_low, all_high = _simultaneous(parts, level)
    return (
        (float(low.min()), float(all_high.min()))
        if lowest
        else (float(all_low.max()), float(high.max()))
    )


@dataclass(frozen=True)
class Pooled:
    """A random-effects summary of sites. `tau` is on the scale that `method` names."""

    value: float
    low: float
    high: float
    prediction_low: float  # for the true value at a new site; NaN with two sites
    prediction_high: float
    tau: float
    i_squared: float
    heterogeneity_pvalue: float
    n_sites: int
    method: str


def _on_scale(part: Limits, link: Link, low: float, width: float) -> tuple[float, float]:
    """A site's value and variance on the link's scale."""
    error = part.standard_error
    if not error > 1e-12 * abs(part.value):  # the data show no variation, but the interval does
        error = (part.bound(1) - part.bound(-1)) / 2
    value, error = (part.value - low) / width, error / width
    if link != "identity" and (value <= 1e-12 or (link == "logit" and value >= 1 - 1e-12)):
        # A perfect result moves halfway to its one-sigma limit, as adding half a count would.
        value = ((part.bound(1 if value < 0.5 else -1) - low) / width + value) / 2
        return float(LINKS[link][0](value)), 2.0
    slope = {"identity": 1.0, "log": value, "logit": value * (1 - value)}[link]
    return float(LINKS[link][0](value)), (error / slope) ** 2


def _fit(values: Floats, variances: Floats, between: float) -> tuple[float, float, float]:
    """The weighted mean, its variance and Cochran's Q, given the variance between sites."""
    weights = 1 / (variances + between)
    mean = np.sum(weights * values) / weights.sum()
    return mean, 1 / weights.sum(), np.sum(weights * (values - mean) ** 2)


def _between(values: Floats, variances: Floats, cochran: float) -> float:
    """The variance between sites at which Q has this value, or 0 if it is lower already."""
    if _fit(values, variances, 0.0)[2] <= cochran:
        return 0.0
    most = 2 * values.var() * len(values) / cochran
    root = scipy.optimize.brentq(
        lambda between: _fit(values, variances, between)[2] - cochran, 0, most, xtol=1e-14 * most
    )
    return float(root)


def prediction_interval(values: Floats, variances: Floats, level: float) -> Bounds:
    """Bound a new site's true value, averaged over what the variance between sites may be.

    That variance has the confidence distribution that follows from Q being chi-squared.
    """
    levels, shares = np.polynomial.legendre.leggauss(_NODES)
    cochrans = special.chdtri(len(values) - 1, (levels + 1) / 2)
    betweens = np.array([_between(values, variances, cochran) for cochran in cochrans])
    means, of_means, _ = np.array([_fit(values, variances, between) for between in betweens]).T
    spreads = np.sqrt(betweens + of_means)
    reach = 40 * spreads.max() + np.ptp(values)

    def quantile(wanted: float) -> float:
        def excess(x: float) -> float:
            return float(np.sum(shares / 2 * special.ndtr((x - means) / spreads)) - wanted)

        return float(scipy.optimize.brentq(excess, means[0] - reach, means[0] + reach))

    return quantile((1 - level) / 2), quantile((1 + level) / 2)


def pool(parts: Sequence[Limits], bounds: Bounds, level: float) -> Pooled:
    """Paule and Mandel's estimate of the variance between sites, with t intervals."""
    low, high = bounds
    link: Link = "identity" if math.isinf(low) else "log" if math.isinf(high) else "logit"
    origin, width = 0.0 if math.isinf(low) else low, high - low if link == "logit" else 1.0
    values, variances = np.array([_on_scale(part, link, origin, width) for part in parts]).T
    n = len(parts)
    cochran = _fit(values, variances, 0.0)[2]
    between = _between(values, variances, n - 1)
    mean, variance, _ = _fit(values, variances, between)
    z = normal_quantile(level)
    margin = widen(z, n - 1) * math.sqrt(variance)
    new_site = prediction_interval(values, variances, level) if n > 2 else (math.nan, math.nan)
    points = origin + width * LINKS[link][1](
        np.array([mean, mean - margin, mean + margin, *new_site])
    )
    value, lower, upper, nearest, farthest = np.clip(points, low, high).tolist()
    return Pooled(
        value,
        lower,
        upper,
        nearest,
        farthest,
        tau=math.sqrt(between),
        i_squared=float(1 - (n - 1) / cochran) if cochran > n - 1 else 0.0,
        heterogeneity_pvalue=float(special.chdtrc(n - 1, cochran)),
        n_sites=n,
        method=f"random effects (Paule-Mandel) on the {link} scale, with a t interval; "
        "a new site by the confidence distribution of the variance between sites, adapted from "
        "Nagashima, Noma and Furukawa (2019); "
        "heterogeneity by the upper tail of Cochran's Q",
    )
