"""How good the probabilities are: mean losses, observed over expected, and binned error."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Parameter, Request
from fastmedeval.engine.scorers.formulas import magnitude, or_nan
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import UNBOUNDED, Limits, Overestimated
from fastmedeval.inference.support import Support
from fastmedeval.inputs.precision import log_loss_margin
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.tasks.binary.predictions import Predictions

BINS = Parameter("bins", lambda value: value in range(1, 1001), "a whole number to 1,000", 10)


class _RiskScorer(SumsScorer):
    """Sums of features that follow from a row's score and label."""

    data: Predictions

    def cells(self) -> list[Array]:
        return self.data.equal_rows


class MeanScorer(_RiskScorer):
    """`Metric.compute` is a feature of each row, and a formula of its sum by class."""

    def _wanted(self) -> list[Callable[[Predictions], Floats]]:
        return list(dict.fromkeys(request.metric.compute[0] for request in self.requests))

    def bin_rows(self) -> tuple[Codes, int]:
        """By class."""
        return frozen(self.data.rows.labels.astype(np.int32)), 2

    def features(self) -> list[Floats]:
        """Only those that a request uses."""
        return [feature(self.data) for feature in self._wanted()]

    def formulas(self, totals: Array) -> Array:
        """Each takes the negatives' and the positives' weight, and its feature's sum."""
        sums = dict(zip(self._wanted(), totals[:, 1:].sum(axis=0), strict=True))
        parts = (request.metric.compute for request in self.requests)
        return np.array([formula(*totals[:, 0], sums[feature]) for feature, formula in parts])

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """A few events dominate these means and skew them, hence the log scale."""
        name = self.requests[index].metric.name
        if name == "mean_score":
            return evidence.robust(skewed=False)
        if evidence.variance > 1e-24 or name == "log_loss":
            return evidence.robust(logarithmic=True, skewed=name == "scaled_brier")
        # Without any variation, as when there are no events, the metric is a rescaled count.
        negatives, positives = self.totals[:, 0]
        feature, formula = self.requests[index].metric.compute
        if formula is _observed_over_expected:
            ends = (
                0.0,
                (negatives + positives) / self.totals[:, 1 + self._wanted().index(feature)].sum(),
            )
        else:
            ends = tuple(
                sorted(formula(negatives, positives, s) for s in (0, negatives + positives))
            )
        return replace(evidence, bounds=ends).share(
            "auto", Support.of_all_rows(evidence.design, ends)
        )


def _risk(data: Predictions) -> Floats:
    return data.risks


def _squared_error(data: Predictions) -> Floats:
    return np.square(_risk(data) - data.rows.labels)


def _surprise(data: Predictions) -> Floats:
    margin = log_loss_margin(data.precision)
    of_truth = np.where(data.rows.labels, data.risks, 1 - data.risks)
    return np.asarray(-np.log(of_truth.clip(margin, 1 - margin, out=of_truth)))


def _mean(negatives: Any, positives: Any, total: Any) -> Any:
    return total / (negatives + positives)


def _scaled(negatives: Any, positives: Any, total: Any) -> Any:
    uninformed = negatives * positives / (negatives + positives)
    return 1 - total / or_nan(uninformed)


def _observed_over_expected(negatives: Any, positives: Any, total: Any) -> Any:
    return positives / total


class BinnedScorer(_RiskScorer):
    """The expected calibration error, for one number of bins."""

    @classmethod
    def batch(cls, request: Request) -> object:
        """Each number of bins needs its own pass."""
        return request.arguments

    def bin_rows(self) -> tuple[Codes, int]:
        """Equal widths; a probability of 1 belongs to the last bin."""
        n_bins = int(self.requests[0].arguments[0])
        cuts = np.unique(self.data.in_score_terms(np.arange(1, n_bins) / n_bins))
        return frozen(self.data.bin_by_cuts(cuts) >> 1), len(cuts) + 1

    def features(self) -> list[Floats]:
        """The residual."""
        return [self.data.rows.labels - _risk(self.data)]

    def formulas(self, totals: Array) -> Array:
        """The weighted mean of the bins' absolute gaps."""
        error = magnitude(totals[:, 1]).sum(axis=0) / totals[:, 0].sum(axis=0)
        return np.tile(error, (len(self.requests), 1))

    def slopes(self, index: int) -> Floats:
        """By hand, because the general way takes memory in the square of the bins."""
        total = self.totals[:, 0].sum()
        on_weight = np.full(self.bins[1], -self.values()[index] / total)
        return np.column_stack([on_weight, np.where(self.totals[:, 1] < 0, -1, 1) / total])

    def bin_variances(self, slopes: Floats) -> Floats:
        """Of each bin's sum of residuals if it is calibrated, and of its part of the error."""
        design, risks = self.data.design, _risk(self.data)
        columns = design.weigh(np.sqrt(risks * (1 - risks))), self.influence(slopes)
        bins, n_bins = self.bins
        return np.array([sum_by_code(bins, frozen(design.square(own)), n_bins) for own in columns])

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """Noise in a bin can only add to the error, so the lower limit allows for that bias."""
        total = self.totals[:, 0].sum()
        calibrated, observed = self.bin_variances(self.slopes(index)) / [[total**2], [1]]
        effect = max(1.0, evidence.variance / (observed.sum() or math.inf))
        noise = np.sqrt(effect * np.maximum(observed, calibrated))
        # The bias of |normal|, at the smallest gap that each bin's data leave plausible.
        clear = np.maximum(np.abs(self.totals[:, 1]) / total / (noise + 1e-300) - 2, 0).clip(max=40)
        bias = noise * (
            math.sqrt(2 / math.pi) * np.exp(-(clear**2) / 2) - 2 * clear * special.ndtr(-clear)
        )
        method = "normal interval, with the lower end allowing for binning bias"
        error, spread = math.sqrt(evidence.variance), math.hypot(*noise)
        return Overestimated(
            method, evidence.value, error, evidence.bounds, spread, float(bias.sum())
        )


_entry = partial(
    Metric, better="lower", needs_probabilities=True, undefined="no row has any weight"
)

METRICS = (
    _entry(
        "brier",
        "Brier score",
        MeanScorer,
        (_squared_error, _mean),
        "The mean of (p - y)²",
        "scikit-learn",
    ),
    _entry(
        "scaled_brier",
        "Scaled Brier score",
        MeanScorer,
        (_squared_error, _scaled),
        "1 - Brier / (prevalence x (1 - prevalence))",
        better="higher",
        bounds=(-math.inf, 1),
        undefined="one class is absent",
        source="Steyerberg et al. 2010",
    ),
    _entry(
        "log_loss",
        "Log loss",
        MeanScorer,
        (_surprise, _mean),
        "The mean of -ln(probability given to the true class)",
        "scikit-learn",
        bounds=(0, math.inf),
    ),
    _entry(
        "observed_expected",
        "Observed / expected",
        MeanScorer,
        (_risk, _observed_over_expected),
        "Positives / the sum of p; ideally 1",
        better="neither",
        bounds=(0, math.inf),
        undefined="no event is observed or expected",
        source="Calibration in the large, as a ratio",
    ),
    _entry(
        "mean_score",
        "Mean score",
        MeanScorer,
        (_risk, _mean),
        "The mean of p, on any scale",
        "A description of the sample",
        better="neither",
        bounds=UNBOUNDED,
        needs_probabilities=False,
    ),
    _entry(
        "ece",
        "Expected calibration error",
        BinnedScorer,
        None,
        "The mean over rows of their bin's gap between observed and predicted; "
        "10 equal bins unless stated, closed on the left",
        parameters=(BINS,),
        source="Naeini et al. 2015",
    ),
)
