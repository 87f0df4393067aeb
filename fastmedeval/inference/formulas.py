"""The formulas of the automatic intervals, as pure functions of numbers or of arrays.

A limit lies `z` normal deviates out. docs/intervals.md explains each, and gives its source.
"""

import math
from typing import Any

import numpy as np
import scipy  # `scipy.optimize` is slow to import, and loads on first use
lazy from scipy import special

type Numbers = Any
"""A float, or an array of them."""

_TINY = 1e-300


def at_least(value: Numbers, floor: Numbers) -> Numbers:
    """Give `numpy.maximum`, which takes ten times as long for single numbers."""
    are_single = type(value) is not np.ndarray and type(floor) is not np.ndarray
    return max(value, floor) if are_single else np.maximum(value, floor)


def at_most(value: Numbers, ceiling: Numbers) -> Numbers:
    """Give `numpy.minimum` in the same way."""
    are_single = type(value) is not np.ndarray and type(ceiling) is not np.ndarray
    return min(value, ceiling) if are_single else np.minimum(value, ceiling)


def student(z: Numbers, degrees_of_freedom: Numbers) -> Numbers:
    """Student's quantile for the tail that `z` cuts off a normal distribution."""
    return special.stdtrit(degrees_of_freedom, special.ndtr(-abs(z))) * (1 - 2 * (z > 0))


def bessel(size: Numbers) -> Numbers:
    """The factor n / (n - 1), and no more than its value for two units."""
    return 1 + 1 / at_least(size - 1.0, 1.0)


def welch_degrees(variances: Numbers, sizes: Numbers) -> Numbers:
    """The degrees of freedom of a sum of independent variances, along the first axis."""
    spread = np.sum(np.square(variances) / np.maximum(np.subtract(sizes, 1), 1), axis=0)
    return np.maximum(np.sum(variances, axis=0) ** 2 / (spread + _TINY), 1)


def wilson_lower(share: Numbers, size: Numbers, z: Numbers) -> Numbers:
    """Wilson's lower limit, in a form that is exactly 0 at a share of 0."""
    pull = z * z / (2 * size)
    spread = (pull * (pull + 2 * share * (1 - share))) ** 0.5
    return share * share / (share + pull + spread + _TINY)


def pseudo_patient_lower(
    share: Numbers, variance: Numbers, sizes: tuple[Numbers, ...], weight: Numbers, z: Numbers
) -> Numbers:
    """The lower limit of a statistic from 0 to 1, had each sample a part of a failing patient.

    It is a quantile of the Beta distribution with the mean and the variance that the statistic
    has under Dirichlet weights on the patients, where the failing one has the given `weight`.
    """
    kept, growth = 1.0, 0.0
    for size in sizes:
        added = weight / (size * (size + weight + 1))
        kept, growth = kept * size / (size + weight), growth + added + growth * added
    mean = share * kept
    spread = mean * mean * growth + variance * kept * kept * (1 + growth)
    trials = at_least(mean * (1 - mean) / (spread + _TINY) - 1, 1e-3)
    tail = at_least(special.ndtr(-z), 1e-16)  # further out, the quantile may not converge
    limit = special.betaincinv(mean * trials + _TINY, (1 - mean) * trials, tail)
    return at_most(limit, share)


def skewed_margin(margin: Numbers, pull: Numbers, start: Numbers = 0.0) -> Numbers:
    """The u at which u² = margin² + pull (u - start): a margin whose variance grows on the way."""
    half = at_least(pull, 0.0) / 2
    return half + at_least(half * (half - 2 * start) + margin * margin, 0.0) ** 0.5


def score_upper(
    difference: Numbers,
    variance: Numbers,
    slope: Numbers,
    degrees_of_freedom: Numbers,
    count: Numbers,
    stake: Numbers,
    z: Numbers,
) -> Numbers:
    """The upper limit of a difference, by a t test whose variance is that of the candidate.

    From 0 to the estimate the variance is the observed one, so the test of no difference is
    the plain one. Beyond, it grows by `slope` a unit. There the limit also allows for as many
    unseen failures as Wilson's limit does for none in `count`, which together cost `stake`.
    """
    t = student(z, degrees_of_freedom)
    plain, to_zero = t * variance**0.5, at_least(-difference, 0.0)
    skewed = skewed_margin(plain, t * t * slope, to_zero)
    unseen = stake * z * z / (count + z * z)
    return difference + np.where(plain < to_zero, plain, at_least(skewed, unseen))


def tango_statistic(
    difference: Numbers, discordant: Numbers, size: Numbers, null: Numbers
) -> Numbers:
    """Tango's z for paired shares, where `discordant` is the share of pairs that disagree."""
    lost = (discordant - difference) / 2
    half = (discordant - (2 - difference) * null) / 2
    lost_if_null = (half + at_least(half * half + 2 * lost * null * (1 - null), 0.0) ** 0.5) / 2
    variance = at_least(2 * lost_if_null + null * (1 - null), _TINY) / size
    return (difference - null) / variance**0.5


def _tango_upper(difference: float, discordant: float, size: float, z: float) -> float:
    def excess(null: float) -> float:
        return float(max(tango_statistic(difference, discordant, size, null) + z, -1.0))

    if difference >= 1 or z == 0:
        return difference
    return float(scipy.optimize.brentq(excess, difference, 1, xtol=1e-14))


tango_upper = np.vectorize(_tango_upper, otypes=[float])
"""The difference at which `tango_statistic` falls to `-z`."""


def melded_tail(won: int, lost: int, size: int, null: float) -> float:
    """Fay and Lumbard's p-value for a difference of paired shares below `null`.

    It is the chance that T (2 B - 1) reaches `null`, for the upper confidence distributions of
    the discordant share T and of the share B of those that were won. At 0 it is McNemar's.
    """
    if not lost and null <= 0:
        return 1.0
    discordant = won + lost
    if null == 0:
        return float(special.bdtr(won, discordant, 0.5))
    successes = discordant + (null > 0)
    failures = size + 1 - successes

    def share_above(value: Numbers) -> Numbers:
        return 1 - special.betainc(successes, failures, value) if failures else 1.0 * (value < 1)

    if not lost:
        return float(share_above(null))

    def chance_given(level: float) -> float:
        share = special.betaincinv(successes, failures, level) if failures else 1.0
        needed = min(max((1 + null / max(share, _TINY)) / 2, 0.0), 1.0)
        return float(special.betainc(lost, won + 1, 1 - needed))

    start = 1 - float(share_above(abs(null)))  # below it, B cannot decide
    integral = scipy.integrate.quad(chance_given, start, 1, epsabs=1e-11, full_output=True)[0]
    return float(integral + start * (null < 0))


def median_rank_share(size: Numbers, z: Numbers) -> Numbers:
    """Which quantile of a sample is the lower limit of the median; 0 where none is.

    The sign test excludes the median from below the sample's k-th value, for the largest k at
    which fewer than k values of `size` fall below the median with no more than the tail's chance.
    """
    tail = special.ndtr(-z)
    rank = np.floor(np.nan_to_num(special.bdtrik(tail, size, 0.5)) + 1e-9) + 1
    return np.where(tail < np.exp(-math.log(2) * size), 0.0, np.minimum(rank / size, 0.5))
