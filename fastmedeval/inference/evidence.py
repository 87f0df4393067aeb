"""What is known about one statistic, and the ways to turn that into limits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fastmedeval.arrays import Bools, Floats
from fastmedeval.inference.design import Design
from fastmedeval.inference.limits import Bounds, Limits, Wald, bootstrap_limits, replicate_error
from fastmedeval.inference.score_limits import (
    Concordance,
    ModifiedWilson,
    concordance_variance,
)
from fastmedeval.inference.variance import Deviations

# Set by benchmarks/coverage.py: the sample size at which an estimated design effect and
# its cautious default count equally.
_TRUSTED_EVENTS = 80.0


@dataclass(frozen=True)
class Evidence:
    """A statistic of one model on one set of rows."""

    value: float
    bounds: Bounds
    design: Design
    replicates: Floats | None
    _deviations: Callable[[], Deviations | None]

    @cached_property
    def deviations(self) -> Deviations | None:
        """None for a statistic without influence values."""
        return self._deviations()

    @property
    def variance(self) -> float:
        """In closed form."""
        assert self.deviations is not None
        return self.deviations.variance

    def bootstrap(self, method: str) -> Limits:
        """Percentile or BCa limits."""
        assert self.replicates is not None
        smooth = self.deviations if method == "bca" else None
        acceleration = None if smooth is None else smooth.acceleration
        return bootstrap_limits(method, self.value, self.replicates, acceleration)

    def normal(self, method: str) -> Limits:
        """Normal limits from the closed-form variance."""
        return Wald(method, self.value, math.sqrt(self.variance), self.bounds)

    def concordance(self, first: Bools, source: str) -> Limits:
        """Score limits for P(X > Y), where `first` flags the rows of X."""
        sizes = self.design.effective_size(first), self.design.effective_size(~first)
        expected = concordance_variance(self.value, *sizes)
        effect = self.variance / expected if expected > 0 and self.variance > 0 else 1.0
        if effect < 1:  # few events often understate it, so it is believed only gradually
            effect **= 1 / (1 + (_TRUSTED_EVENTS / min(sizes)) ** 2)
        method = f"Newcombe score interval, scaled by {source} variance"
        return Concordance(method, self.value, math.sqrt(self.variance), sizes, effect)

    def resampled_share(self, trials: Bools) -> Limits:
        """Limits for a statistic that behaves like a share of the flagged rows."""
        assert self.replicates is not None
        error = replicate_error(self.replicates)
        size = self.design.effective_size(trials)
        low, high = self.bounds
        expected = (self.value - low) * (high - self.value) / size
        effect = error**2 / expected if expected > 0 and error > 0 else 1.0
        if effect < 1:
            effect **= 1 / (1 + (_TRUSTED_EVENTS / size) ** 2)
        method = "Wilson score interval, scaled by the bootstrap variance"
        return ModifiedWilson(method, self.value, error, size / effect, self.bounds)
