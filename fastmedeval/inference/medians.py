"""Limits of a median that hold whatever the distribution: two of the sample's own values."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.inference.formulas import median_rank_share
from fastmedeval.inference.limits import FARTHEST, Bounds, Limits, normal_quantile, widen


@dataclass(frozen=True, eq=False)
class OrderStatistics(Limits):
    """The sign test inverted, at an effective size as in Woodruff's method."""

    middle: Floats  # the values that a limit can be, ascending
    edges: Floats  # the share of the weight below each of them, and then up to the last
    size: float
    degrees_of_freedom: float
    bounds: Bounds
    varies: bool

    @property
    def may_be_a_point(self) -> bool:
        """The interval may be a point if many values tie, but not all."""
        return self.varies

    @classmethod
    def of(
        cls,
        median: float,
        ascending: Floats,
        shares: Floats,
        size: float,
        degrees_of_freedom: float,
        bounds: Bounds,
    ) -> OrderStatistics:
        """Keep only the values near the middle, and measure the standard error on them."""
        edges = np.append(0, np.cumsum(shares))
        reach = widen(FARTHEST, degrees_of_freedom) / math.sqrt(size)
        first, stop = edges.searchsorted([0.5 - reach, 0.5 + reach])
        first = max(first - 1, 0)
        method = "distribution-free interval from order statistics"
        method += ", at Woodruff's effective size" * math.isfinite(degrees_of_freedom)
        middle, edges = ascending[first:stop].copy(), edges[first : stop + 1].copy()
        sizes, varies = (size, degrees_of_freedom), bool(ascending[0] < ascending[-1])
        limits = cls(method, median, math.nan, middle, edges, *sizes, bounds, varies)
        low, high = np.clip(limits.interval(0.95), middle[0], middle[-1])
        return replace(limits, standard_error=float(high - low) / (2 * normal_quantile(0.95)))

    def bound(self, z: float) -> float:
        """The end of the range, if the sample is too small to exclude any value."""
        share = float(median_rank_share(self.size, widen(abs(z), self.degrees_of_freedom)))
        if share == 0:
            return self.bounds[z > 0]
        if z > 0:
            place = int(self.edges.searchsorted(1 - share + 1e-10, "right")) - 1
            return max(float(self.middle[min(place, len(self.middle) - 1)]), self.value)
        place = int(self.edges.searchsorted(share - 1e-10)) - 1
        return min(float(self.middle[max(place, 0)]), self.value)
