"""MOVER, the method of variance estimates recovery: a contrast's limits from its sides'."""

import math
from dataclasses import dataclass

from fastmedeval.inference.limits import Limits


@dataclass(frozen=True)
class Recovered(Limits):
    """MOVER: limits of a difference from each side's own limits and their correlation.

    It inherits the skew and the small-sample caution of the two intervals.
    """

    first: Limits
    second: Limits
    correlation: float

    def _margins(self, z: float) -> tuple[float, float]:
        return (
            abs(self.first.end(z) - self.first.value),
            abs(self.second.end(-z) - self.second.value),
        )

    def bound(self, z: float) -> float:
        """The two margins add like standard errors."""
        a, b = self._margins(z)
        if math.isinf(a) or math.isinf(b):
            return math.copysign(math.inf, z)
        return self.value + math.copysign(add_errors(a, b, self.correlation), z)


@dataclass(frozen=True)
class RecoveredRatio(Recovered):
    """Fieller's method on MOVER's margins: ratios r where first - r * second may be 0."""

    def bound(self, z: float) -> float:
        """An upper limit is the reciprocal of the reversed ratio's lower limit."""
        x, y = self.first.value, self.second.value
        dx, dy = self._margins(z)
        if z <= 0:
            return self._lower(x, y, dx, dy)
        reverse = self._lower(y, x, dy, dx)
        return 1 / reverse if reverse > 0 else math.inf

    def _lower(self, x: float, y: float, dx: float, dy: float) -> float:
        if x == dx or math.isinf(dy):
            return 0.0
        a, b, c = y * y - dy * dy, x * y - self.correlation * dx * dy, x * x - dx * dx
        divisor = b + math.sqrt(max(b * b - a * c, 0.0))
        return c / divisor if divisor > 0 and (c > 0 or a > 0) else -math.inf


def add_errors(a: float, b: float, correlation: float) -> float:
    """The standard error of a difference whose sides have these standard errors."""
    return math.hypot(a - b, math.sqrt(2 * (1 - correlation) * a) * math.sqrt(b))
