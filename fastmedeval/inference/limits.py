"""Confidence limits at every level, so that an interval and its test always agree."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # `scipy.optimize` is slow to import, and loads on first use
lazy from scipy import special

from fastmedeval.arrays import Floats
from fastmedeval.inference.formulas import skewed_margin, student
from fastmedeval.inputs.ordering import sort
from fastmedeval.kernels.columns.moments import sum_of_products

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)
_MOST_SECANTS = 6
FARTHEST = 8.0  # standard deviations; past this, 1 - p is no longer a distinct float


@functools.lru_cache(maxsize=64)
def normal_quantile(confidence_level: float) -> float:
    """The z of a two-sided interval."""
    return float(-special.ndtri((1 - confidence_level) / 2))


def widen(z: float, degrees_of_freedom: float) -> float:
    """Student's quantile for the tail that `z` cuts off a normal distribution."""
    if math.isinf(degrees_of_freedom):
        return z
    return float(student(z, degrees_of_freedom))


@dataclass(frozen=True)
class Limits(ABC):
    """An estimate and what one method says of its uncertainty."""

    method: str
    value: float
    standard_error: float

    @property
    def may_be_a_point(self) -> bool:
        """Whether an interval of no width would be a finding, and not a lack of one."""
        return False

    @abstractmethod
    def bound(self, z: float) -> float:
        """The limit `z` normal deviates out: a lower one if `z` is negative."""

    def interval(self, confidence_level: float) -> Bounds:
        """Give the two-sided interval."""
        return self.ends(normal_quantile(confidence_level))

    def ends(self, z: float) -> Bounds:
        """Give both limits. The last are remembered, because every contrast asks for them again."""
        known: tuple[float, Bounds] | None = self.__dict__.get("_ends")
        if known is None or known[0] != z:
            known = self.__dict__["_ends"] = z, (float(self.bound(-z)), float(self.bound(z)))
        return known[1]

    def end(self, z: float) -> float:
        """Give `bound(z)`, from memory if it is one of the last `ends`."""
        known: tuple[float, Bounds] | None = self.__dict__.get("_ends")
        return known[1][z > 0] if known and known[0] == abs(z) else float(self.bound(z))

    def _deviates(self, null: float) -> float:
        """Find the z whose limit is `null`."""

        def excess(z: float) -> float:
            return min(max(self.bound(z) - null, -1e300), 1e300)

        if self.standard_error > 0 and self.value != null:  # nearly linear, so secants are quick
            z, before = (null - self.value) / self.standard_error, (0.0, self.value - null)
            for _ in range(_MOST_SECANTS):
                if not abs(z) < FARTHEST:
                    break
                step = (found := excess(z)) * (z - before[0]) / (before[1] - found or math.nan)
                if abs(step) < 1e-7 and abs(z - before[0]) < 0.01:
                    return z + step
                z, before = z + step, (z, found)
        lowest, highest = excess(-FARTHEST), excess(FARTHEST)
        if math.isnan(lowest) or math.isnan(highest):
            return math.nan
        if self.value == null or lowest >= 0 or highest <= 0:
            return math.copysign(FARTHEST, null - self.value) * (self.value != null)
        return float(scipy.optimize.brentq(excess, -FARTHEST, FARTHEST, xtol=1e-9))

    def tails(self, null: float) -> tuple[float, float]:
        """The p-values for a true value greater than `null`, and for one less than it."""
        z = self._deviates(null)
        return float(special.ndtr(z)), float(special.ndtr(-z))


@dataclass(frozen=True)
class NoLimits(Limits):
    """Stands in where an estimate is undefined, or where no interval was wanted."""

    def bound(self, z: float) -> float:
        """There is no limit, so this is NaN."""
        return math.nan


@dataclass(frozen=True)
class Wald(Limits):
    """The estimate plus or minus so many standard errors, perhaps on the log scale."""

    bounds: Bounds = UNBOUNDED
    degrees_of_freedom: float = math.inf
    logarithmic: bool = False  # of the distance from a bound; between two, the logit
    skewness: float = 0.0  # of the estimate; the variance is taken to grow toward its long tail

    def bound(self, z: float) -> float:
        """Give a limit that never lies outside the bounds."""
        low, high = self.bounds
        t = widen(z, self.degrees_of_freedom)
        if self.skewness * t > 0:
            t = math.copysign(skewed_margin(t, t * t * abs(self.skewness)), t)
        step = t * self.standard_error
        if not (self.logarithmic and low < self.value < high):
            return min(max(self.value + step, low), high)
        if math.isfinite(high - low):
            share = min((self.value - low) / (high - low), math.nextafter(1, 0))
            step /= (high - low) * share * (1 - share)
            return low + (high - low) * float(special.expit(special.logit(share) + step))
        distance = self.value - (low if math.isfinite(low) else high)
        return self.value + distance * math.expm1(min(step / distance, 700))

    def tails(self, null: float) -> tuple[float, float]:
        """Use a closed form where there is one, so that tiny p-values keep their digits."""
        if self.logarithmic or self.skewness or not self.standard_error > 0:
            return super().tails(null)
        statistic = (self.value - null) / self.standard_error
        greater, less = special.stdtr(self.degrees_of_freedom, [-statistic, statistic])
        return float(greater), float(less)


@dataclass(frozen=True)
class Recorded(Limits):
    """An interval that was read from a file. Each margin is taken to grow in proportion to z."""

    recorded: Bounds
    confidence_level: float
    bounds: Bounds

    def bound(self, z: float) -> float:
        """Scale the margin on that side."""
        margin = (self.recorded[z > 0] - self.value) if z else 0.0
        limit = self.value + margin * abs(z) / normal_quantile(self.confidence_level)
        return min(max(limit, self.bounds[0]), self.bounds[1])

    def interval(self, confidence_level: float) -> Bounds:
        """Refuse another level, at which a skewed method's limits cannot be known."""
        if confidence_level != self.confidence_level:
            raise KeyError("this needs intervals at another level than the file's; evaluate again")
        return self.recorded


@dataclass(frozen=True)
class Overestimated(Limits):
    """Normal limits for an estimate that may be too high by up to `bias`."""

    bounds: Bounds
    spread: float  # a cautious standard error
    bias: float

    def bound(self, z: float) -> float:
        """The allowance sets in gradually, which keeps the limits continuous."""
        limit = self.value + z * self.spread + self.bias * min(max(z, -1), 0)
        return min(max(limit, self.bounds[0]), self.bounds[1])


@dataclass(frozen=True)
class Stretched(Limits):
    """Other limits, for a standard error `stretch` times as large, and an optimistic estimate."""

    limits: Limits
    stretch: float
    optimism: float  # by how much the estimate is too high; negative if it is too low
    bounds: Bounds

    def bound(self, z: float) -> float:
        """Further out on the same scale, and the limit on the sober side further still."""
        limit = self.limits.bound(z * self.stretch) - self.optimism * (z * self.optimism < 0)
        return min(max(limit, self.bounds[0]), self.bounds[1])


@dataclass(frozen=True, eq=False)
class Inverted(Limits):
    """The candidates that a test rejects first on either side of those that it does not."""

    sides: tuple[tuple[Floats, Floats], ...]  # below and above: deviates, and the limits there

    @classmethod
    def of(
        cls, method: str, value: float, error: float, candidates: Floats, too_high: Floats
    ) -> Inverted:
        """`candidates` ascend, and have one more at each end than there are tests."""
        sides = []
        for outward, deviates in ((candidates, -too_high), (candidates[::-1], too_high[::-1])):
            rejected = np.minimum.accumulate(np.append(np.inf, deviates))
            last = np.append(rejected[1:] < np.minimum(rejected[:-1], FARTHEST), True)
            last[1:] &= rejected[:-1] > 0
            sides.append((-rejected[last], outward[:-1][last]))
        return cls(method, value, error, tuple(sides))

    def bound(self, z: float) -> float:
        """Give a limit that never falls short of the estimate."""
        deviates, limits = self.sides[z > 0]
        limit = float(limits[max(int(deviates.searchsorted(-abs(z))) - 1, 0)])
        return max(limit, self.value) if z > 0 else min(limit, self.value)


@dataclass(frozen=True, eq=False)
class Bootstrap(Limits):
    """Quantiles of the replicates: the percentile interval or, with an acceleration, BCa."""

    replicates: Floats
    acceleration: float | None = None

    @cached_property
    def _ascending(self) -> Floats:
        return sort(self.replicates[~np.isnan(self.replicates)])

    def _below_and_above(self, value: float) -> tuple[int, int]:
        """Replicates on either side. One that differs by rounding alone is on neither."""
        slack = 1e-12 * abs(value) + 1e-15 if math.isfinite(value) else 0.0
        return (
            int(np.count_nonzero(self._ascending < value - slack)),
            int(np.count_nonzero(self._ascending > value + slack)),
        )

    @cached_property
    def _bias(self) -> float:
        below, above = self._below_and_above(self.value)
        n = len(self._ascending)
        return float(special.ndtri(np.clip((n + below - above) / (2 * n), 0.5 / n, 1 - 0.5 / n)))

    def bound(self, z: float) -> float:
        """Interpolated between order statistics, as `numpy.quantile` does."""
        if len(self._ascending) < 2:
            return math.nan
        if self.acceleration is not None:
            shifted = self._bias + z
            z = self._bias + shifted / max(1 - self.acceleration * shifted, 1e-9)
        place = float(special.ndtr(z)) * (len(self._ascending) - 1)
        left, right = self._ascending[math.floor(place)], self._ascending[math.ceil(place)]
        if math.isinf(left) or math.isinf(right):
            return float(left if z < 0 else right)
        return float(left + (right - left) * (place % 1))

    def tails(self, null: float) -> tuple[float, float]:
        """Shares of the replicates, never under 1 / (replicates + 1)."""
        n = len(self._ascending)
        if n < 2:
            return math.nan, math.nan
        below, above = self._below_and_above(null)
        greater, less = (n - above + 1) / (n + 1), (n - below + 1) / (n + 1)
        if self.acceleration is None:
            return greater, less

        def corrected(share: float, sign: int) -> float:
            shifted = sign * special.ndtri(min(share, n / (n + 1))) - self._bias
            z = shifted / max(1 + (self.acceleration or 0.0) * shifted, 1e-9) - self._bias
            return max(float(special.ndtr(sign * z)), 1 / (n + 1))

        return corrected(greater, 1), corrected(less, -1)


def replicate_error(replicates: Floats) -> float:
    """The standard deviation of the finite replicates."""
    finite = replicates[np.isfinite(replicates)]
    if len(finite) < 2:
        return math.nan
    finite -= finite[0]  # so that equal replicates give exactly 0
    finite -= finite.sum() / len(finite)
    return math.sqrt(sum_of_products(finite, finite) / (len(finite) - 1))


def replicate_bias(value: float, replicates: Floats) -> float:
    """Say by how much the finite replicates lie above the estimate on average."""
    finite = replicates[np.isfinite(replicates)]
    return float(finite.mean() - value) if len(finite) and math.isfinite(value) else 0.0


def bootstrap_limits(
    method: str, value: float, replicates: Floats, acceleration: float | None = None
) -> Bootstrap:
    """Percentile or BCa limits. Without an acceleration, BCa estimates one."""
    error = replicate_error(replicates)
    if method == "percentile":
        return Bootstrap("percentile bootstrap", value, error, replicates)
    if acceleration is not None:
        return Bootstrap("BCa bootstrap", value, error, replicates, acceleration)
    finite = replicates[np.isfinite(replicates)]
    skewness = float(np.mean(((finite - finite.mean()) / error) ** 3)) if error > 0 else 0.0
    name = "BCa bootstrap, acceleration from the replicates' skewness"
    return Bootstrap(name, value, error, replicates, skewness / 6)
