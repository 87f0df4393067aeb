"""What is known about one statistic, and the ways to turn that into limits."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from fastmedeval.arrays import Floats
from fastmedeval.inference.design import Design
from fastmedeval.inference.formulas import bessel
from fastmedeval.inference.limits import (
    Bounds,
    Limits,
    Wald,
    bootstrap_limits,
    replicate_bias,
    replicate_error,
)
from fastmedeval.inference.score_limits import (
    ClopperPearson,
    ModifiedWilson,
    Proportion,
    PseudoPatient,
)
from fastmedeval.inference.support import Support
from fastmedeval.inference.variance import Deviations
from fastmedeval.lazy import cached_property

_SHARE_METHODS = {
    "auto": (ModifiedWilson, "modified Wilson score interval"),
    "wilson": (Proportion, "Wilson score interval"),
    "exact": (ClopperPearson, "Clopper-Pearson interval"),
}


@dataclass(frozen=True)
class Evidence:
    """A statistic of one model on one set of rows."""

    value: float
    bounds: Bounds
    design: Design
    replicates: Floats | None
    _deviations: Callable[[], Deviations | None]
    sibling_replicates: Floats | None = None  # of all statistics that were scored with this one
    known_variance: Callable[[], float | None] = lambda: None  # without passing over the rows

    @cached_property
    def deviations(self) -> Deviations | None:
        """None for a statistic without influence values."""
        return self._deviations()

    @cached_property
    def variance(self) -> float:
        """In closed form."""
        if (known := self.known_variance()) is not None:
            return known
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

    def robust(
        self, *, logarithmic: bool = False, skewed: bool = True, long_tail: int = 0
    ) -> Limits:
        """Student's limits from the closed-form variance.

        `long_tail` is the side, 1 or -1, to which outliers that the sample missed would pull.
        """
        deviations = self.deviations
        assert deviations is not None
        scale = "logit" if math.isfinite(self.bounds[1] - self.bounds[0]) else "log"
        method = "t interval with robust variance and Satterthwaite's degrees of freedom"
        return Wald(
            "skewed " * skewed + method + f", {scale} scale" * logarithmic,
            self.value,
            math.sqrt(self.variance),
            self.bounds,
            deviations.degrees_of_freedom,
            logarithmic,
            deviations.extreme(long_tail) if long_tail else deviations.skewness * skewed,
        )

    def variance_source(self, support: Support, resampled: bool) -> str:
        """The variance's name in a method's description."""
        if resampled:
            return "the bootstrap variance"
        if not support.has_two_samples:
            return "robust variance"
        return (
            "Obuchowski's clustered DeLong variance"
            if self.design.is_clustered
            else "DeLong variance"
        )

    def correction(self, support: Support, resampled: bool) -> float:
        """What makes the variance one with n - 1, where n are the units that it rests on."""
        if resampled:
            return float(bessel(support.size))
        if support.has_two_samples:
            return 1.0  # as DeLong's is already
        return float(bessel(support.size) / bessel(self.design.n_units))

    def pseudo_patient(self, support: Support, *, resampled: bool = False) -> PseudoPatient:
        """The automatic limits of a bounded statistic."""
        resampled = resampled and self.replicates is not None
        if self.replicates is not None and resampled:
            error = replicate_error(self.replicates)
            bias = replicate_bias(self.value, self.replicates) * support.is_biased
        else:
            error, bias = math.sqrt(self.variance), 0.0
        method = f"pseudo-patient interval with {self.variance_source(support, resampled)}"
        method += ", less the bootstrap's bias" * support.is_biased * resampled
        variance = error * error * self.correction(support, resampled)
        return PseudoPatient(method, self.value, error, variance, support, self.bounds, bias)

    def share(self, method: str, support: Support) -> Limits:
        """Binomial limits, unless the automatic method is wanted and the trials depend."""
        kind, name = _SHARE_METHODS[method]
        design, size, (low, high) = self.design, support.size, support.span
        if size == 0:  # it could be anything
            return kind(name, (low + high) / 2, 0.0, 1e-9, support.span)
        # Weights that only mask rows leave the others independent trials.
        are_trials = not design.is_clustered and math.isclose(size, support.count)
        if method == "auto" and not are_trials:
            return replace(self.pseudo_patient(support), is_share=True)
        of_one_trial = max((self.value - low) * (high - self.value), 0.0)
        if are_trials and (design.stratum is None or method != "auto"):
            return kind(name, self.value, math.sqrt(of_one_trial / size), size, support.span)
        if self.variance > 1e-24 * of_one_trial > 0:
            # For independent rows, strata can only help.
            size = max(of_one_trial / self.variance, size * are_trials)
        name += " at the effective sample size"
        return kind(name, self.value, math.sqrt(self.variance), size, support.span)
