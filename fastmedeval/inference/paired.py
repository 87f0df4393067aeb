"""McNemar's test of two classifications of the same rows, with the interval that agrees with it."""

import math
from dataclasses import dataclass

from fastmedeval.inference.differences import Melded, Score, Tango
from fastmedeval.inference.limits import Limits, NoLimits
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import PerUnit


@dataclass(frozen=True)
class Discordance:
    """Each unit's successes under one model less those under another."""

    net: PerUnit
    trials: float  # their total weight

    @property
    def squares(self) -> float:
        """The sum of squares: for independent rows, the number on which the models disagree."""
        return self.net.moments.second

    def mcnemar(self, difference: Limits, support: Support) -> tuple[Limits, Limits]:
        """Give the exact and the asymptotic form. With clusters or weights both are the latter."""
        known, scale, total = (
            (difference.value, difference.standard_error),
            support.width,
            self.trials,
        )
        if math.isnan(difference.value):
            return (NoLimits("undefined", *known),) * 2
        if self.net.design.is_simple:
            won = round(self.net.moments.n_positive)
            exact = "McNemar's exact test, with Fay and Lumbard's interval"
            asymptotic = "McNemar's asymptotic test, with Tango's score interval"
            return (
                Melded(exact, *known, won, round(self.squares) - won, round(total), scale),
                Tango(asymptotic, *known, self.squares / total, total, scale),
            )
        variance = self.squares * (scale / total) ** 2
        method = "McNemar's test on the units' net discordance, with its score interval"
        return (Score(method, *known, variance, 0.0, math.inf, support.count, scale, scale),) * 2
