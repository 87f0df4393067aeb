"""What is known about one statistic, and the ways to turn that into limits."""

import math
from dataclasses import dataclass

from fastmedeval.arrays import Floats
from fastmedeval.inference.design import Design
from fastmedeval.inference.formulas import bessel
from fastmedeval.inference.influence import Influence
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

_SHARE_METHODS = {
    "auto": (ModifiedWilson, "modified Wilson score interval"),
    "wilson": (Proportion, "Wilson score interval"),
    "exact": (ClopperPearson, "Clopper-Pearson interval"),
}


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value of one model on one set of rows."""

    value: float
    bounds: Bounds
    design: Design
    influence: Influence | None = None
    replicates: Floats | None = None  # under the draws that its model would get alone
    shared_replicates: Floats | None = None  # under those of all models, for comparisons
    is_bootstrapped: bool = False  # whether its automatic interval takes the replicates' variance

    @property
    def variance(self) -> float:
        """The variance in closed form."""
        assert self.influence is not None
        return self.influence.variance

    def bootstrap(self, method: str) -> Limits:
        """Percentile or BCa limits."""
        assert self.replicates is not None
        smooth = self.influence if method == "bca" else None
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
        influence = self.influence
        assert influence is not None
        scale = "logit" if math.isfinite(self.bounds[1] - self.bounds[0]) else "log"
        method = "t interval with robust variance and Satterthwaite's degrees of freedom"
        return Wald(
            "skewed " * skewed + method + f", {scale} scale" * logarithmic,
            self.value,
            math.sqrt(self.variance),
            self.bounds,
            influence.degrees_of_freedom,
            logarithmic,
            influence.extreme(long_tail) if long_tail else influence.skewness * skewed,
        )

    def variance_source(self, support: Support, resampled: bool) -> str:
        """The variance's name in a method's description."""
        if resampled:
            return "the bootstrap variance"
        if not support.is_delong:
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

    def pseudo_patient(self, support: Support, *, is_share: bool = False) -> PseudoPatient:
        """The automatic limits of a bounded statistic."""
        resampled = self.is_bootstrapped
        if self.replicates is not None and resampled:
            error = replicate_error(self.replicates)
            bias = replicate_bias(self.value, self.replicates) * support.is_biased
        else:
            error, bias = math.sqrt(self.variance), 0.0
        method = f"pseudo-patient interval with {self.variance_source(support, resampled)}"
        method += ", less the bootstrap's bias" * support.is_biased * resampled
        variance = error * error * self.correction(support, resampled)
        return PseudoPatient(
            method, self.value, error, variance, support, self.bounds, bias, is_share
        )

    def share(self, method: str, support: Support) -> Limits:
        """Binomial limits, unless the automatic method is wanted and the trials depend."""
        kind, name = _SHARE_METHODS[method]
        design, size, (low, high) = self.design, support.size, support.span
        if size == 0:  # it could be anything
            return kind(name, (low + high) / 2, 0.0, 1e-9, support.span)
        # Weights that only mask rows leave the others independent trials.
        are_trials = not design.is_clustered and math.isclose(size, support.count)
        if method == "auto" and not are_trials:
            return self.pseudo_patient(support, is_share=True)
        of_one_trial = max((self.value - low) * (high - self.value), 0.0)
        if are_trials and (not design.is_stratified or method != "auto"):
            return kind(name, self.value, math.sqrt(of_one_trial / size), size, support.span)
        if self.variance > 1e-24 * of_one_trial > 0:
            # For independent rows, strata can only help.
            size = max(of_one_trial / self.variance, size * are_trials)
        name += " at the effective sample size"
        return kind(name, self.value, math.sqrt(self.variance), size, support.span)
