"""By what factor a sample must grow for an interval's width, or for a test's power."""

import math
from collections.abc import Callable
from dataclasses import replace

import scipy  # `scipy.optimize` is slow to import, and loads on first use
lazy from scipy import special

from fastmedeval.inference.differences import Score, Tango
from fastmedeval.inference.limits import Limits, Stretched, Wald, normal_quantile
from fastmedeval.inference.score_limits import Proportion, PseudoPatient

_MOST_DOUBLINGS = 60


def scaled(limits: Limits, factor: float, value: float) -> Limits:
    """Give the limits that the same method would put around a value, in a larger sample."""
    error = limits.standard_error / math.sqrt(factor)
    limits = replace(limits, value=value, standard_error=error)
    match limits:
        case PseudoPatient(support=support):
            count, size, other = (
                factor * n for n in (support.count, support.size, support.other_size)
            )
            support = replace(support, count=count, size=size, other_size=other)
            return replace(limits, variance=limits.variance / factor, support=support, bias=0.0)
        case Proportion():
            return replace(limits, size=limits.size * factor)
        case Tango():
            value = min(max(value, -limits.scale), limits.scale)
            discordant = max(limits.discordant, abs(value) / limits.scale)
            return replace(limits, value=value, size=limits.size * factor, discordant=discordant)
        case Score():
            degrees = max((limits.degrees_of_freedom + 1) * factor - 1, 1)
            variance, slope, count = (
                limits.variance / factor,
                limits.slope / factor,
                limits.count * factor,
            )
            return replace(
                limits, variance=variance, slope=slope, degrees_of_freedom=degrees, count=count
            )
        case Stretched():
            return replace(limits, limits=scaled(limits.limits, factor, value), optimism=0.0)
    return Wald(limits.method, value, error)


def _smallest(suffices: Callable[[float], float], guess: float, least: float) -> float:
    """Find the factor from which a function is no longer negative."""
    low = high = max(guess, least)
    while suffices(low) >= 0:
        if low <= least:
            return least
        low, high = max(low / 2, least), low
    for _ in range(_MOST_DOUBLINGS):
        if suffices(high) >= 0:
            return float(scipy.optimize.brentq(suffices, low, high, rtol=1e-9))
        low, high = high, 2 * high
    raise ValueError("no sample size would suffice, by what the pilot shows of the variation")


def factor_for_width(limits: Limits, width: float, level: float, least: float) -> float:
    """Find the factor at which the interval is that wide, from end to end."""

    def to_spare(factor: float) -> float:
        low, high = scaled(limits, factor, limits.value).interval(level)
        return width - (high - low)

    return _smallest(
        to_spare, (2 * normal_quantile(level) * limits.standard_error / width) ** 2, least
    )


def factor_for_power(
    limits: Limits, effect: float, null: float, power: float, level: float, least: float
) -> float:
    """Find the factor at which an interval excludes `null` that often, if the truth is `effect`."""
    side, z, unlucky = math.copysign(1, effect - null), normal_quantile(level), special.ndtri(power)

    def to_spare(factor: float) -> float:
        observed = effect - side * unlucky * limits.standard_error / math.sqrt(factor)
        return float(side * (scaled(limits, factor, observed).bound(-side * z) - null))

    return _smallest(
        to_spare, ((z + unlucky) * limits.standard_error / (effect - null)) ** 2, least
    )
