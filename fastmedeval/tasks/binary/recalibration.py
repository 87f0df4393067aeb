"""The calibration slope and intercept: a logistic regression on the predicted log-odds."""

from functools import partial

import numpy as np

from fastmedeval.arrays import Codes, Floats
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
        n_rows, terms = len(self.data.rows.labels), np.empty((2, len(self._columns[0])))
        logistic.residuals(*self._columns, *self._fits[with_slope], terms)
        (residuals, variances), logits = terms[:, :n_rows], self._columns[1][:n_rows]
        information = variances.sum()
        if not with_slope:
            return np.divide(residuals, information, out=residuals), information
        centre = sum_of_products(variances, logits) / information
        on_slope = logits - centre
        spread = np.float64(
            sum_of_products(np.multiply(variances, on_slope, out=variances), on_slope)
        )
        on_slope *= residuals
        on_slope /= spread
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
