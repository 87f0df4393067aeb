"""Score intervals: the values that would not be rejected, were each of them the true one.

Their variance is that of the candidate, not of the estimate, so they keep their width and
their coverage when events are few and the result is close to perfect.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import special

from fastmedeval.arrays import Floats
from fastmedeval.inference.limits import Bounds, Limits


def _wilson_lower(share: float, z: float, size: float) -> float:
    """Wilson's limit, in a form that is exactly 0 at a share of 0."""
    pull = z * z / (2 * size)
    spread = math.sqrt(pull * (pull + 2 * share * (1 - share)))
    return share * share / (share + pull + spread) if share else 0.0


@dataclass(frozen=True)
class Proportion(Limits):
    """Limits for a share of `size` trials, a number that need not be whole."""

    size: float
    bounds: Bounds = (0.0, 1.0)  # the share's scale
    floor: float = -math.inf  # for a statistic that cannot reach the bottom of that scale

    @property
    def effective_size(self) -> float:
        """The trials, discounted as the successes or the failures become rare."""
        return 4 * self.size * self._share * (1 - self._share)

    @property
    def _share(self) -> float:
        low, high = self.bounds
        return min(max((self.value - low) / (high - low), 0.0), 1.0)

    def bound(self, z: float) -> float:
        """By symmetry, an upper limit is the lower limit of the complement."""
        (low, high), share = self.bounds, self._share
        if z < 0:
            return max(low + (high - low) * self._lower(share, -z), self.floor)
        return high - (high - low) * self._lower(1 - share, z)

    def _lower(self, share: float, z: float) -> float:
        return _wilson_lower(share, z, self.size)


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


Link = Literal["identity", "log", "logit"]
LINKS: dict[Link, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "identity": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "logit": (special.logit, special.expit),
}


@dataclass(frozen=True)
class Propagated(Limits):
    """MOVER for a function of independent proportions.

    Each proportion moves to its own limit in turn, and the changes add like standard errors.
    """

    function: Callable[[Floats], Any]  # of `[proportion, lane]`
    parts: tuple[Proportion, ...]
    link: Link
    bounds: Bounds
    stretch: float

    @staticmethod
    def error_if_independent(
        function: Callable[[Floats], Any], parts: Sequence[Proportion]
    ) -> float:
        """The delta method's standard error."""
        values = np.array([part.value for part in parts])
        slopes = np.imag(function(values[:, None] + 1e-30j * np.eye(len(parts)))) / 1e-30
        return math.hypot(*(slopes * [part.standard_error for part in parts]))

    @property
    def effective_size(self) -> float:
        """The smallest part's."""
        return min(part.effective_size for part in self.parts)

    def bound(self, z: float) -> float:
        """At an infinite estimate no change can be measured, so all parts move at once."""
        ends = np.array(
            [[part.bound(side * z * self.stretch) for side in (-1, 1)] for part in self.parts]
        )
        forward, back = LINKS[self.link]
        with np.errstate(all="ignore"):
            centre = forward(self.value)
            if math.isinf(centre):
                corners = self.function(np.array(list(itertools.product(*ends))).T)
                return float((np.fmin if z < 0 else np.fmax).reduce([self.value, *corners]))
            moved = np.array([[part.value] * ends.size for part in self.parts])
            moved[np.arange(ends.size) // 2, np.arange(ends.size)] = ends.ravel()
            changes = np.sign(z) * (forward(self.function(moved)) - centre)
            worst = np.fmax.reduce(changes.reshape(-1, 2), axis=1, initial=0.0)
            return float(np.clip(back(centre + math.copysign(math.hypot(*worst), z)), *self.bounds))


def _concordance_trials(theta: float, m: float, n: float) -> float:
    """The size of a binomial sample whose share varies as much as P(X > Y) does."""
    overlap = (1 - theta) / (2 - theta) + theta / (1 + theta)
    return m * n / (1 + ((m + n) / 2 - 1) * overlap)


def concordance_variance(theta: float, m: float, n: float) -> float:
    """Newcombe's form of the Hanley-McNeil variance of P(X > Y), for m and n observations."""
    return theta * (1 - theta) / _concordance_trials(theta, m, n)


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
        """Wilson's limit at the trials of that limit, which change little from round to round."""
        limit, previous = estimate, math.inf
        while abs(limit - previous) > 1e-14:
            trials = _concordance_trials(limit, *self.sizes) / self.design_effect
            limit, previous = _wilson_lower(estimate, z, trials), limit
        return limit
