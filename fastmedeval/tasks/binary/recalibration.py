"""The calibration slope and intercept: a logistic regression on the predicted log-odds."""

from functools import partial

import numpy as np
from scipy import special

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design, sum_of_products
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import UNBOUNDED, Limits, Wald
from fastmedeval.inference.variance import Deviations
from fastmedeval.kernels import logistic
from fastmedeval.kernels.draws import LANES
from fastmedeval.lazy import cached_property
from fastmedeval.study.metric import Metric, Scorer
from fastmedeval.tasks.binary.predictions import Predictions

_INTERCEPT, _SLOPE = range(2)


def _padded(values: Array) -> Floats:
    padded = np.zeros(len(values) + -len(values) % logistic.WIDTH)
    padded[: len(values)] = values
    return padded


class RecalibrationScorer(Scorer):
    """`Metric.compute` says whether the slope is fitted, and which coefficient is meant."""

    data: Predictions

    @cached_property
    def _columns(self) -> tuple[Floats, Floats, Floats]:
        labels, _, weights = self.data.rows
        risks = self.data.open_probabilities
        signs, ones = labels * 2.0 - 1, np.ones(len(labels))
        logits = np.log(risks / (1 - risks))
        return _padded(signs), _padded(logits), _padded(ones if weights is None else weights)

    @cached_property
    def _reach(self) -> float:
        return float(np.abs(self._columns[1]).max())

    def _fit(
        self, weights: Floats, starts: dict[bool, tuple[float, float]]
    ) -> dict[bool, tuple[float, float]]:
        signs, logits, _ = self._columns
        return {
            with_slope: logistic.fit(signs, logits, weights, self._reach, *start, with_slope)
            for with_slope, start in starts.items()
        }

    @cached_property
    def _fits(self) -> dict[bool, tuple[float, float]]:
        return self._fit(self._columns[2], {r.metric.compute[0]: (0.0, 1.0) for r in self.requests})

    def _pick(self, fits: dict[bool, tuple[float, float]]) -> list[float]:
        return [fits[fit][which] for fit, which in (r.metric.compute for r in self.requests)]

    def values(self) -> Floats:
        """Maximum likelihood."""
        return np.array(self._pick(self._fits))

    def resampler(self, row_units: Codes) -> Resampler:
        """Refit each replicate, starting from the estimate."""
        starts, weights = self._fits, self._columns[2]

        def score(draws: Draws) -> Floats:
            scores, drawn = np.empty((len(self.requests), LANES)), np.zeros(len(weights))
            for lane, counts in draws.rows(row_units):
                np.multiply(counts, weights[: len(counts)], out=drawn[: len(counts)])
                scores[:, lane] = self._pick(self._fit(drawn, starts))
            return scores

        return score

    def _linearise(self, index: int) -> tuple[Floats, float]:
        """Each row's influence, and the information about the coefficient."""
        with_slope, which = self.requests[index].metric.compute
        signs, logits, weights = (c[: len(self.data.rows.labels)] for c in self._columns)
        intercept, slope = self._fits[with_slope]
        wrong = special.expit(-signs * (intercept + slope * logits))
        residuals, variances = weights * signs * wrong, weights * wrong * (1 - wrong)
        information = variances.sum()
        if not with_slope:
            return residuals / information, information
        centre = sum_of_products(variances, logits) / information
        centred = logits - centre
        spread = np.float64(sum_of_products(variances * centred, centred))
        on_slope = residuals * centred / spread
        if which == _SLOPE:
            return on_slope, spread
        return residuals / information - centre * on_slope, 1 / (
            1 / information + centre**2 / spread
        )

    def deviations(self, index: int, design: Design) -> Deviations:
        """The sandwich estimate, which holds even where the regression does not fit."""
        return Deviations.of(self._linearise(index)[0], design)

    def needs_replicates(self, index: int) -> bool:
        """The variance has a closed form."""
        return False

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """Robust by default; the regression's own standard error on request."""
        if method != "wald":
            return evidence.robust()
        if not evidence.design.is_simple:
            raise ValueError("ci='wald' assumes independent rows without weights; use ci='auto'")
        return Wald("model-based Wald", evidence.value, self._linearise(index)[1] ** -0.5)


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
