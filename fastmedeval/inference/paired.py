"""McNemar's test of two classifications of the same rows, with the interval that agrees with it."""

import math

import numpy as np

from fastmedeval.arrays import Bools
from fastmedeval.inference.design import Design, sum_of_products
from fastmedeval.inference.differences import Melded, Score, Tango
from fastmedeval.inference.limits import Limits, NoLimits
from fastmedeval.inference.support import Support


def mcnemar(
    difference: Limits, first: Bools, second: Bools, design: Design, support: Support, total: float
) -> tuple[Limits, Limits]:
    """The exact and the asymptotic form, for trials of that `total` weight.

    With clusters or weights there is only a test on each unit's net discordance.
    """
    known, scale = (difference.value, difference.standard_error), support.width
    if math.isnan(difference.value):
        return (NoLimits("undefined", *known),) * 2
    if design.is_simple:
        won, lost = (int(np.count_nonzero(a & ~b)) for a, b in ((first, second), (second, first)))
        exact = "McNemar's exact test, with Fay and Lumbard's interval"
        asymptotic = "McNemar's asymptotic test, with Tango's score interval"
        return (
            Melded(exact, *known, won, lost, round(total), scale),
            Tango(asymptotic, *known, (won + lost) / total, total, scale),
        )
    net = design.unit_totals(design.weigh(first.astype(np.int8) - second))
    variance = sum_of_products(net, net) * (scale / total) ** 2
    method = "McNemar's test on the units' net discordance, with its score interval"
    return (Score(method, *known, variance, 0.0, math.inf, support.count, scale, scale),) * 2
