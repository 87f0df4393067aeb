"""Limits of a difference that invert its test, so that the interval and the p-value agree."""

import math
from dataclasses import dataclass

import scipy  # `scipy.optimize` is slow to import, and loads on first use
lazy from scipy import special

from fastmedeval.inference.formulas import melded_tail, score_upper, tango_statistic, tango_upper
from fastmedeval.inference.limits import Limits


@dataclass(frozen=True)
class Score(Limits):
    """The score interval of a difference, whose formula is `score_upper`."""

    variance: float
    slope: float  # of the variance, toward higher differences
    degrees_of_freedom: float
    count: float
    stake: float
    most: float  # the largest difference that there can be

    def bound(self, z: float) -> float:
        """A lower limit is the upper limit of the reversed difference."""
        side, sizes = math.copysign(1, z), (self.degrees_of_freedom, self.count, self.stake)
        limit = score_upper(side * self.value, self.variance, side * self.slope, *sizes, abs(z))
        return side * min(float(limit), self.most)

    def tails(self, null: float) -> tuple[float, float]:
        """Against no difference it is the t test, and tiny p-values keep their digits."""
        if null or not self.variance > 0:
            return super().tails(null)
        statistic = self.value / math.sqrt(self.variance)
        greater, less = special.stdtr(self.degrees_of_freedom, [-statistic, statistic])
        return float(greater), float(less)


@dataclass(frozen=True)
class Tango(Limits):
    """Tango's interval for two shares of the same independent trials."""

    discordant: float  # as a share of the trials
    size: float
    scale: float  # the statistic if the share is 1

    def bound(self, z: float) -> float:
        """A lower limit is the upper limit of the reversed difference."""
        side = math.copysign(self.scale, z)
        return side * float(tango_upper(self.value / side, self.discordant, self.size, abs(z)))

    def tails(self, null: float) -> tuple[float, float]:
        """Against no difference it is McNemar's asymptotic test."""
        share = min(max(null / self.scale, -1), 1)
        z = tango_statistic(self.value / self.scale, self.discordant, self.size, share)
        return float(special.ndtr(-z)), float(special.ndtr(z))


@dataclass(frozen=True)
class Melded(Limits):
    """The interval that belongs to McNemar's exact test."""

    won: int
    lost: int
    size: int
    scale: float

    def bound(self, z: float) -> float:
        """Where `melded_tail` falls to the tail of `z`."""
        won, lost = (self.won, self.lost) if z > 0 else (self.lost, self.won)

        def excess(null: float) -> float:
            return melded_tail(won, lost, self.size, null) - float(special.ndtr(-abs(z)))

        ends = (0, 1) if excess(0) >= 0 else (-1, 0)
        limit = 1 if won == self.size else scipy.optimize.brentq(excess, *ends, xtol=1e-10)
        return math.copysign(self.scale, z) * float(limit)

    def tails(self, null: float) -> tuple[float, float]:
        """Against no difference they are binomial."""
        share = null / self.scale
        return (
            melded_tail(self.lost, self.won, self.size, -share),
            melded_tail(self.won, self.lost, self.size, share),
        )


@dataclass(frozen=True)
class Ratio(Limits):
    """Fieller's limits, but no nearer than the difference's, so that both give one test."""

    fieller: Limits
    difference: Limits
    divisor: float

    def bound(self, z: float) -> float:
        """The further of the two."""
        limits = self.fieller.bound(z), 1 + self.difference.bound(z) / self.divisor
        return max(limits) if z > 0 else max(min(limits), 0.0)

    def tails(self, null: float) -> tuple[float, float]:
        """A ratio of 1 is a difference of 0."""
        return self.difference.tails(0.0) if null == 1 else super().tails(null)
