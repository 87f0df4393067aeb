"""Limits of bounded statistics, which keep their width when the result is close to perfect."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
lazy from scipy import special

from fastmedeval.arrays import Floats
from fastmedeval.inference.formulas import (
    Numbers,
    at_least,
    at_most,
    pseudo_patient_lower,
    wilson_lower,
)
from fastmedeval.inference.limits import Bounds, Limits
from fastmedeval.inference.support import Support


@dataclass(frozen=True)
class Proportion(Limits):
    """Limits for a share of `size` trials, a number that need not be whole."""

    size: float
    bounds: Bounds = (0.0, 1.0)  # the share's scale

    @property
    def _share(self) -> float:
        low, high = self.bounds
        return min(max((self.value - low) / (high - low), 0.0), 1.0)

    def bound(self, z: float) -> float:
        """By symmetry, an upper limit is the lower limit of the complement."""
        (low, high), share = self.bounds, self._share
        if z < 0:
            return low + (high - low) * self._lower(share, -z)
        return high - (high - low) * self._lower(1 - share, z)

    def _lower(self, share: float, z: float) -> float:
        return float(wilson_lower(share, self.size, z))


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


@dataclass(frozen=True)
class PseudoPatient(Limits):
    """The automatic limits of a bounded statistic, whose formula is `pseudo_patient_lower`."""

    variance: float
    support: Support
    bounds: Bounds  # which may lie within the support's span
    bias: float
    is_share: bool = False

    def bound(self, z: float) -> Numbers:
        """An upper limit is the lower limit of the complement. The value may be an array."""
        support, width = self.support, self.support.width
        if not width > 0:
            return self.value
        start, side = (support.span[0], 1) if z < 0 else (support.span[1], -1)
        share = at_most(at_least(side * (self.value - self.bias - start) / width, 0.0), 1.0)
        # A single unit has no variance, and no statistic varies more than a yes or no.
        variance = at_most(share * (1 - share), self.variance / width**2)
        weight = support.weight + support.rarity * (z < 0)
        limit = pseudo_patient_lower(share, variance, support.sizes, weight, abs(z))
        if self.is_share:  # more rows of the same patients cannot rule out more unseen failures
            limit = min(limit, share * wilson_lower(1.0, support.count, abs(z)))
        low, high = (self.bounds[0], self.value) if z < 0 else (self.value, self.bounds[1])
        return at_most(at_least(start + side * width * limit, low), high)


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
    parts: tuple[Limits, ...]
    link: Link
    bounds: Bounds
    stretch: float

    @staticmethod
    def error_if_independent(function: Callable[[Floats], Any], parts: Sequence[Limits]) -> float:
        """The delta method's standard error."""
        values = np.array([part.value for part in parts])
        slopes = np.imag(function(values[:, None] + 1e-30j * np.eye(len(parts)))) / 1e-30
        return math.hypot(*(slopes * [part.standard_error for part in parts]))

    def bound(self, z: float) -> float:
        """At an infinite estimate no change can be measured, so all parts move at once."""
        ends = [end for part in self.parts for end in part.ends(abs(z) * self.stretch)]
        forward, back = LINKS[self.link]
        with np.errstate(all="ignore"):
            centre = float(forward(self.value))
            if math.isinf(centre):
                corners = np.array(list(itertools.product(*np.reshape(ends, (-1, 2))))).T
                return float(
                    (np.fmin if z < 0 else np.fmax).reduce([self.value, *self.function(corners)])
                )
            moved = [[part.value] * len(ends) for part in self.parts]
            for place, end in enumerate(ends):
                moved[place // 2][place] = end
            found = forward(self.function(np.array(moved))).tolist()
            changes = [end - centre if z > 0 else centre - end for end in found]
            worst = (max(0.0, *pair) for pair in zip(changes[::2], changes[1::2], strict=True))
            limit = float(back(centre + math.copysign(math.hypot(*worst), z)))
        return min(max(limit, self.bounds[0]), self.bounds[1])
