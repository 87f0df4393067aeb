"""The calibration slope and intercept: a logistic regression on the predicted log-odds."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import Metric, Scorer
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import UNBOUNDED, Limits, Wald
from fastmedeval.inference.variance import Deviations
from fastmedeval.kernels.columns import logistic
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.binary.predictions import Predictions

_INTERCEPT, _SLOPE = range(2)
_MAX_STEPS = 500
Line = tuple[float, float]  # an intercept and a slope
_UNDEFINED = math.nan, math.nan


def newton(derivatives: Callable[..., Floats], reach: float, start: Line, with_slope: bool) -> Line:
    """The line of highest likelihood, where no predictor is further from 0 than `reach`."""
    a, b = start
    for _ in range(_MAX_STEPS):
        by_a, by_b, aa, ab, bb = derivatives(a, b)
        centre = ab / aa
        step_b = (by_b - centre * by_a) / (bb - centre * ab) if with_slope else 0.0
        step_a = by_a / aa - centre * step_b
        # Shrinking a step by log(1 + m) / m, where m bounds its change to any log-odds,
        # guarantees that the likelihood rises.
        change = abs(step_a) + abs(step_b) * reach
        damping = math.log1p(change) / change if change > 0 else 1.0
        a, b = a + damping * step_a, b + damping * step_b
        if not change > 1e-5:
            return a, b
    return _UNDEFINED


class RecalibrationScorer(Scorer):
    """`Metric.compute` says whether the slope is fitted, and which coefficient is meant."""

    data: Predictions

    @cached_property
    def _columns(self) -> tuple[Floats, Floats, Floats]:
        labels, _, weights = self.data.rows
        risks, n_rows = self.data.open_probabilities, len(labels)
        padded = np.zeros((3, n_rows + -n_rows % logistic.WIDTH))
        signs, logits, own_weights = padded[:, :n_rows]
        np.subtract(labels, 0.5, out=signs)
        signs *= 2
        np.log(np.divide(risks, np.subtract(1, risks, out=logits), out=logits), out=logits)
        own_weights[:] = 1 if weights is None else weights
        return padded[0], padded[1], padded[2]

    @cached_property
    def _reach(self) -> float:
        return float(max(self._columns[1].max(), -self._columns[1].min()))

    def _fit(self, weights: Floats, starts: dict[bool, Line]) -> dict[bool, Line]:
        rows = *self._columns[:2], weights
        return {
            with_slope: newton(partial(logistic.derivatives, *rows), self._reach, start, with_slope)
            if logistic.has_maximum(*rows, with_slope)
            else _UNDEFINED
            for with_slope, start in starts.items()
        }

    @cached_property
    def fits(self) -> dict[bool, Line]:
        """With the slope, without it, or both."""
        return self._fit(self._columns[2], {r.metric.compute[0]: (0.0, 1.0) for r in self.requests})

    def derivatives(self, a: float, b: float) -> Floats:
        """See `kernels.logistic`."""
        return logistic.derivatives(*self._columns, a, b)

    def residuals(self, fit: Line, factors: Line) -> Floats:
        """Each row's, times a line in its log-odds."""
        out = np.empty(len(self._columns[0]))
        logistic.weigh_residuals(*self._columns, *fit, factors, out)
        return out[: len(self.data.rows.labels)]

    def _pick(self, fits: dict[bool, Line]) -> list[float]:
        return [fits[fit][which] for fit, which in (r.metric.compute for r in self.requests)]

    def values(self) -> Floats:
        """Maximum likelihood."""
        return np.array(self._pick(self.fits))

    def cells(self) -> list[Array]:
        """Equal rows."""
        return self.data.equal_rows

    def resampler(self, row_units: Codes) -> Resampler:
        """Refit each replicate, starting from the estimate."""
        starts, weights = self.fits, self._columns[2].copy()
        weights[: len(row_units)] *= row_units >= 0

        def score(draws: Draws) -> Floats:
            scores, drawn = np.empty((len(self.requests), LANES)), np.zeros(len(weights))
            for lane, counts in draws.rows(row_units):
                np.multiply(counts, weights[: len(counts)], out=drawn[: len(counts)])
                scores[:, lane] = self._pick(self._fit(drawn, starts))
            return scores

        return score

    def _inverse_information(self, index: int) -> Line:
        """The coefficient's row of it."""
        with_slope, which = self.requests[index].metric.compute
        *_, aa, ab, bb = self.derivatives(*self.fits[with_slope])
        if not with_slope:
            return 1 / aa, 0.0
        determinant = aa * bb - ab * ab
        first, second = (-ab, aa) if which == _SLOPE else (bb, -ab)
        return first / determinant, second / determinant

    def deviations(self, index: int, design: Design) -> Deviations:
        """The sandwich estimate, which holds even where the regression does not fit."""
        fit = self.fits[self.requests[index].metric.compute[0]]
        return Deviations.of(self.residuals(fit, self._inverse_information(index)), design)

    def needs_replicates(self, index: int) -> bool:
        """The variance has a closed form."""
        return False

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """Robust by default; the regression's own standard error on request."""
        if method != "wald":
            return evidence.robust()
        if not evidence.design.is_simple:
            raise ValueError("ci='wald' assumes independent rows without weights; use ci='auto'")
        variance = self._inverse_information(index)[self.requests[index].metric.compute[1]]
        return Wald("model-based Wald", evidence.value, variance**0.5)


_entry = partial(
    Metric,
    source="Steyerberg et al. 2010",
    better="neither",
    bounds=UNBOUNDED,
    methods=("wald",),
    needs_probabilities=True,
)
_SEPARATED = "the classes' scores do not overlap"

METRICS = (
    _entry(
        "calibration_slope",
        "Calibration slope",
        RecalibrationScorer,
        (True, _SLOPE),
        "b in logit P(positive) = a + b logit p; ideally 1",
        undefined=_SEPARATED,
    ),
    _entry(
        "calibration_intercept",
        "Calibration intercept",
        RecalibrationScorer,
        (False, _INTERCEPT),
        "a with b fixed at 1, or calibration in the large; ideally 0",
    ),
    _entry(
        "calibration_joint_intercept",
        "Intercept fitted with the slope",
        RecalibrationScorer,
        (True, _INTERCEPT),
        "a when b is fitted too",
        undefined=_SEPARATED,
    ),
)
