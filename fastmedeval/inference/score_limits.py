"""Score intervals: the values that would not be rejected, were each of them the true one.

Their variance is that of the candidate, not of the estimate, so they keep their width and
their coverage when events are few and the result is close to perfect.
"""

import math
from dataclasses import dataclass

from scipy import optimize, special

from fastmedeval.inference.limits import Bounds, Limits, widen


@dataclass(frozen=True)
class Proportion(Limits):
    """Limits for a share of `size` trials, a number that need not be whole."""

    size: float
    bounds: Bounds = (0.0, 1.0)  # the share's scale
    degrees_of_freedom: float = math.inf

    @property
    def effective_size(self) -> float:
        """The trials."""
        return self.size

    def bound(self, z: float) -> float:
        """By symmetry, an upper limit is the lower limit of the complement."""
        low, high = self.bounds
        share = min(max((self.value - low) / (high - low), 0.0), 1.0)
        z = widen(z, self.degrees_of_freedom)
        if z < 0:
            return low + (high - low) * self._lower(share, -z)
        return high - (high - low) * self._lower(1 - share, z)

    def _lower(self, share: float, z: float) -> float:
        """Wilson's limit, in a form that is exactly 0 at a share of 0."""
        pull = z * z / (2 * self.size)
        spread = math.sqrt(pull * (pull + 2 * share * (1 - share)))
        return share * share / (share + pull + spread) if share else 0.0


@dataclass(frozen=True)
class ModifiedWilson(Proportion):
    """Wilson's limits, but a Poisson limit for up to three successes, where they fall short."""

    def _lower(self, share: float, z: float) -> float:
        wilson, successes = super()._lower(share, z), share * self.size
        if not 0 < successes < 3.5:
            return wilson
        tail = min(2 * special.ndtr(-z), 0.5)
        return min(wilson, float(special.gammaincinv(successes, tail)) / self.size)


@dataclass(frozen=True)
class ClopperPearson(Proportion):
    """The exact binomial limits."""

    def _lower(self, share: float, z: float) -> float:
        successes = share * self.size
        if successes == 0:
            return 0.0
        return float(special.betaincinv(successes, self.size - successes + 1, special.ndtr(-z)))


def concordance_variance(theta: float, m: float, n: float) -> float:
    """Newcombe's form of the Hanley-McNeil variance of P(X > Y), for m and n observations."""
    overlap = (1 - theta) / (2 - theta) + theta / (1 + theta)
    return theta * (1 - theta) * (1 + ((m + n) / 2 - 1) * overlap) / (m * n)


@dataclass(frozen=True)
class Concordance(Limits):
    """Limits for P(X > Y), with the variance function scaled by a design effect."""

    sizes: tuple[float, float]
    design_effect: float

    @property
    def effective_size(self) -> float:
        """The smaller sample."""
        return min(self.sizes)

    def bound(self, z: float) -> float:
        """The variance function is symmetric, so an upper limit mirrors a lower one."""
        return self._lower(self.value, -z) if z < 0 else 1 - self._lower(1 - self.value, z)

    def _lower(self, estimate: float, z: float) -> float:
        def excess(theta: float) -> float:
            variance = self.design_effect * concordance_variance(theta, *self.sizes)
            return estimate - theta - z * math.sqrt(variance)

        top = min(estimate, 1 - 1e-15)  # a perfect estimate is a root itself
        if estimate <= 0 or excess(top) >= 0:
            return estimate
        return float(optimize.brentq(excess, 0.0, top, xtol=1e-14))
