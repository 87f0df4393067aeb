"""What is known about one statistic, and the ways to turn that into limits."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from fastmedeval.arrays import Floats
from fastmedeval.inference.design import Design
from fastmedeval.inference.limits import Bounds, Limits, Wald, bootstrap_limits, replicate_error
from fastmedeval.inference.score_limits import (
    ClopperPearson,
    Concordance,
    ModifiedWilson,
    Proportion,
    concordance_variance,
)
from fastmedeval.inference.variance import Deviations
from fastmedeval.lazy import cached_property

# A small sample often understates its own variance, so a design effect below the cautious
# default of 1 is raised by a factor that is 2 at these sizes and fades quickly beyond them.
# benchmarks/coverage.py checks the result.
_DOUBTED_EVENTS = 70.0
_DOUBTED_OUTCOMES = 15.0  # the fewer of a share's successes and failures
_SHARE_METHODS = {
    "auto": (ModifiedWilson, "modified Wilson score interval"),
    "wilson": (Proportion, "Wilson score interval"),
    "exact": (ClopperPearson, "Clopper-Pearson interval"),
}


def _design_effect(variance: float, expected: float, size: float, doubted: float) -> float:
    if not (expected > 0 and variance > 1e-24 * expected):
        return 1.0
    effect = variance / expected
    return max(effect, min(effect * (1 + (doubted / max(size, 1e-9)) ** 4), 1.0))


@dataclass(frozen=True)
class Evidence:
    """A statistic of one model on one set of rows."""

    value: float
    bounds: Bounds
    design: Design
    replicates: Floats | None
    _deviations: Callable[[], Deviations | None]
    sibling_replicates: Floats | None = None  # of all statistics that were scored with this one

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

    def robust(self, *, logarithmic: bool = False) -> Limits:
        """Student's limits from the closed-form variance."""
        assert self.deviations is not None
        scale = "logit" if math.isfinite(self.bounds[1] - self.bounds[0]) else "log"
        method = "t interval with robust variance and Satterthwaite's degrees of freedom"
        return Wald(
            method + f", {scale} scale" * logarithmic,
            self.value,
            math.sqrt(self.variance),
            self.bounds,
            self.deviations.degrees_of_freedom,
            logarithmic,
        )

    def _effect(
        self, variance: float, expected: float, events: float, skew_caution: float
    ) -> float:
        """As Student's t does, allow for the variance resting on few events or few units."""
        degrees = math.inf if self.deviations is None else self.deviations.degrees_of_freedom
        allowance = 1 + max(4 / events, skew_caution / degrees)
        return _design_effect(variance * allowance, expected, events, _DOUBTED_EVENTS)

    def concordance(self, sizes: tuple[float, float], source: str) -> Limits:
        """Score limits for P(X > Y), given the effective sizes of the two samples."""
        expected = concordance_variance(self.value, *sizes)
        effect = self._effect(self.variance, expected, min(sizes), skew_caution=1)
        method = f"Newcombe score interval, scaled by {source} variance"
        return Concordance(method, self.value, math.sqrt(self.variance), sizes, effect)

    def _binomial_variance(self, size: float) -> float:
        low, high = self.bounds
        return max((self.value - low) * (high - self.value), 0.0) / size

    def share(self, method: str, size: float) -> Proportion:
        """Binomial limits for a share of `size` effective trials."""
        kind, name = _SHARE_METHODS[method]
        if size == 0:  # it could be anything
            return kind(name, sum(self.bounds) / 2, 0.0, 1e-9, self.bounds)
        expected = self._binomial_variance(size)
        if self.design.is_simple and (self.design.stratum is None or method != "auto"):
            return kind(name, self.value, math.sqrt(expected), size, self.bounds)
        limits = self.scaled_share(size, method)
        # For independent rows, strata can only help.
        return replace(limits, size=max(limits.size, size)) if self.design.is_simple else limits

    def scaled_share(self, size: float, method: str = "auto") -> Proportion:
        """Binomial limits, with `size` divided by the design effect of the closed-form variance."""
        kind, name = _SHARE_METHODS[method]
        low, high = self.bounds
        outcomes = size * min(self.value - low, high - self.value) / (high - low)
        effect = _design_effect(
            self.variance, self._binomial_variance(size), outcomes, _DOUBTED_OUTCOMES
        )
        name += " at the effective sample size"
        return kind(name, self.value, math.sqrt(self.variance), size / effect, self.bounds)

    def beyond_chance(self, chance: float) -> Limits:
        """Limits for 1 - share / chance, as kappa is of the share of disagreements."""
        scale = min(1 - 1 / chance, self.value), 1.0
        limits = replace(self, bounds=scale).scaled_share(self.design.size)
        return replace(limits, floor=self.bounds[0])

    def resampled_share(self, size: float) -> Limits:
        """Limits for a statistic that behaves like a share of `size` effective trials."""
        if self.replicates is None:
            source, error = "robust", math.sqrt(self.variance)
        else:
            source, error = "bootstrap", replicate_error(self.replicates)
        effect = self._effect(error**2, self._binomial_variance(size), size, skew_caution=6)
        method = f"modified Wilson score interval, scaled by the {source} variance"
        return ModifiedWilson(method, self.value, error, size / effect, self.bounds)
