"""McNemar's test of two classifications of the same rows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from fastmedeval.arrays import Bools
from fastmedeval.inference.design import Design, sum_of_products
from fastmedeval.inference.limits import Limits


@dataclass(frozen=True)
class Tested(Limits):
    """A difference's own limits, with the p-values of a separate test of no difference."""

    limits: Limits
    pvalues: tuple[float, float]

    def bound(self, z: float) -> float:
        """Unchanged."""
        return self.limits.bound(z)

    def tails(self, null: float) -> tuple[float, float]:
        """Only for a null value of 0."""
        return self.pvalues


def mcnemar(difference: Limits, first: Bools, second: Bools, design: Design) -> Tested:
    """Exact for independent rows; otherwise a score test on each unit's net discordance."""
    if design.is_simple:
        won, lost = np.count_nonzero(first & ~second), np.count_nonzero(second & ~first)
        greater, less = (
            special.bdtr(k, won + lost, 0.5) if won + lost else 1.0 for k in (lost, won)
        )
        name = "McNemar's exact test"
    else:
        net = design.unit_totals(design.weigh(first.astype(np.int8) - second))
        spread = math.sqrt(sum_of_products(net, net))
        greater, less = (
            special.ndtr([-net.sum() / spread, net.sum() / spread]) if spread else (1, 1)
        )
        name = "McNemar's test on the units' net discordance"
    if math.isnan(difference.value):
        greater = less = math.nan
    method = f"{difference.method}; p by {name}"
    return Tested(
        method,
        difference.value,
        difference.standard_error,
        difference,
        (float(greater), float(less)),
    )
