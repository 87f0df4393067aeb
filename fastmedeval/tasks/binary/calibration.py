"""How good the probabilities are: mean losses, observed over expected, and binned error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
lazy from scipy import special

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Parameter, Request
from fastmedeval.engine.scorers.formulas import magnitude, or_nan
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Chunk
from fastmedeval.inference.limits import UNBOUNDED, Bounds, Limits, Overestimated
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support
from fastmedeval.inputs.ordering import stable_order
from fastmedeval.inputs.precision import log_loss_margin
from fastmedeval.kernels.columns.logistic import log_losses
from fastmedeval.kernels.columns.moments import bin_noise
from fastmedeval.kernels.ranking.locate import WINDOW, Index, build_index
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.tasks.binary.predictions import Predictions, bins_among

BINS = Parameter("bins", lambda value: value in range(1, 1001), "a whole number to 1,000", 10)


class _RiskScorer[Compute](SumsScorer[Predictions, Compute]):
    """Sums features that follow from a row's score and label."""

    def cells(self) -> list[Array]:
        return self.data.equal_rows


Feature = Callable[[Floats, Floats, int], Floats]  # of the labels, the scores and their precision


@dataclass(frozen=True)
class OfMean:
    """A feature of each row, and a formula of the classes' weights and the feature's sum."""

    feature: Feature
    formula: Callable[..., Array]
    logarithmic: bool = True  # a few events dominate these means and skew them
    skewed: bool = False
    # Its range, for a metric that is a rescaled count where the rows do not vary.
    span: Callable[[Floats, Floats, Floats], Bounds] | None = None
    more: tuple[Feature, ...] = ()  # further features, whose sums the formula takes too


class MeanScorer(_RiskScorer[OfMean]):
    """Feature 1 is the label, and the requests' own follow."""

    @cached_property
    def _wanted(self) -> list[Feature]:
        return list(
            dict.fromkeys(f for compute in self.computes for f in (compute.feature, *compute.more))
        )

    def features(self, chunk: Chunk) -> list[Floats]:
        """Give only those that a request uses."""
        rows, precision = self.data.read(chunk), self.data.precision
        labels, risks = rows.labels.astype(float), self.data.risks(rows)
        return [labels, *(feature(labels, risks, precision) for feature in self._wanted)]

    def _arguments(self, totals: Array, compute: OfMean) -> tuple[Array, ...]:
        weight, positives, *sums = totals[0]
        features = compute.feature, *compute.more
        return weight - positives, positives, *(sums[self._wanted.index(f)] for f in features)

    def formulas(self, totals: Array) -> Array:
        """Each takes the negatives' and the positives' weight, and its feature's sum."""
        return np.array(
            [compute.formula(*self._arguments(totals, compute)) for compute in self.computes]
        )

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Give Student's limits or, where nothing varies, as without events, binomial ones."""
        compute = self.computes[index]
        if compute.span is None or statistic.variance > 1e-24:
            return statistic.robust(logarithmic=compute.logarithmic, skewed=compute.skewed)
        span = compute.span(*self._arguments(self.totals, compute))
        support = Support.of_all_rows(statistic.design, span)
        return replace(statistic, bounds=span).share("auto", support)


def _risk(labels: Floats, risks: Floats, precision: int) -> Floats:
    return risks


def _risk_if_positive(labels: Floats, risks: Floats, precision: int) -> Floats:
    return labels * risks


def _squared_error(labels: Floats, risks: Floats, precision: int) -> Floats:
    errors = risks - labels
    return np.square(errors, out=errors)


def _surprise(labels: Floats, risks: Floats, precision: int) -> Floats:
    return log_losses(labels, risks, log_loss_margin(precision))


def _mean(negatives: Floats, positives: Floats, total: Floats) -> Floats:
    return total / (negatives + positives)


def _scaled(negatives: Floats, positives: Floats, total: Floats) -> Floats:
    uninformed = negatives * positives / (negatives + positives)
    return 1 - total / or_nan(uninformed)


def _observed_over_expected(negatives: Floats, positives: Floats, total: Floats) -> Floats:
    return positives / total


def _between_classes(
    negatives: Floats, positives: Floats, total: Floats, of_positives: Floats
) -> Floats:
    return of_positives / or_nan(positives) - (total - of_positives) / or_nan(negatives)


class BinnedScorer(_RiskScorer[None]):
    """The expected calibration error, for one number of bins."""

    @classmethod
    def batch(cls, request: Request) -> object:
        """Each number of bins needs its own pass."""
        return request.arguments

    @cached_property
    def _cuts(self) -> Index:
        """Equal widths; a probability of 1 belongs to the last bin."""
        n_bins = int(self.requests[0].arguments[0])
        return build_index(np.unique(self.data.in_score_terms(np.arange(1, n_bins) / n_bins)))

    @property
    def n_bins(self) -> int:
        """Fewer than were asked for, if the scores' precision cannot tell some apart."""
        return len(self._cuts.edges) - WINDOW + 1

    def bins(self, chunk: Chunk) -> Codes:
        """Bin the rows by their scores."""
        return frozen(bins_among(self._cuts, self.data.read(chunk)) >> 1)

    def features(self, chunk: Chunk) -> list[Floats]:
        """Sum the residuals."""
        rows = self.data.read(chunk)
        return [rows.labels - self.data.risks(rows)]

    def formulas(self, totals: Array) -> Array:
        """The weighted mean of the bins' absolute gaps."""
        error = magnitude(totals[:, 1]).sum(axis=0) / totals[:, 0].sum(axis=0)
        return np.tile(error, (len(self.requests), 1))

    def slopes(self) -> Floats:
        """Differentiate by hand, because the general way takes memory in the square of the bins."""
        total = self.totals[:, 0].sum()
        on_weight = np.full(self.n_bins, -self.values()[0] / total)
        slopes = np.column_stack([on_weight, np.where(self.totals[:, 1] < 0, -1, 1) / total])
        return np.broadcast_to(slopes, (len(self.requests), *slopes.shape))

    def _bin_variances(self) -> Floats:
        """Give the variance of each bin's residuals if calibrated, and of its part of the error."""
        design, slopes = self.data.design, self.slopes()[0].copy()

        def add(chunk: Chunk) -> Floats:
            rows, repeats = self.data.read(chunk), design.repeats(chunk)
            squares = (
                chunk.weights if chunk.weights is None or repeats is not None else chunk.weights**2
            )
            return bin_noise(self.bins(chunk), rows.labels, self.data.risks(rows), squares, slopes)

        return np.asarray(design.reduce(add).sum(axis=0).T)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Noise in a bin can only add to the error, so the lower limit allows for that bias."""
        total = self.totals[:, 0].sum()
        calibrated, observed = self._bin_variances() / [[total**2], [1]]
        effect = max(1.0, statistic.variance / (observed.sum() or math.inf))
        noise = np.sqrt(effect * np.maximum(observed, calibrated))
        # The bias of |normal|, at the smallest gap that each bin's data leave plausible.
        clear = np.maximum(np.abs(self.totals[:, 1]) / total / (noise + 1e-300) - 2, 0).clip(max=40)
        bias = noise * (
            math.sqrt(2 / math.pi) * np.exp(-(clear**2) / 2) - 2 * clear * special.ndtr(-clear)
        )
        method = "normal interval, with the lower end allowing for binning bias"
        error, spread = math.sqrt(statistic.variance), math.hypot(*noise)
        return Overestimated(
            method, statistic.value, error, statistic.bounds, spread, float(bias.sum())
        )


class EqualCountScorer(BinnedScorer):
    """The same error, in bins that hold equal shares of the rows."""

    @cached_property
    def _ascending(self) -> tuple[Codes, Array]:
        order = stable_order(self.data.rows.scores)
        return order, self.data.rows.scores[order]

    def _cut_scores(self, weights: Floats) -> Array:
        """Give the first score past each share of the weights, which are in order of score."""
        n_bins, reached = int(self.requests[0].arguments[0]), np.cumsum(weights)
        places = reached.searchsorted(np.arange(1, n_bins) / n_bins * reached[-1] * (1 + 1e-12))
        return np.unique(self._ascending[1].take(places, mode="clip"))

    @cached_property
    def _cuts(self) -> Index:
        weights = self.data.design.weigh(np.ones(self.data.design.n_rows))
        return build_index(self._cut_scores(weights[self._ascending[0]]))

    def resampler(self, row_units: Codes) -> Resampler:
        """Each replicate has bins of its own."""
        (order, scores), rows = self._ascending, self.data.rows
        weights = self.data.design.weigh(row_units >= 0)[order]
        residuals, units = (rows.labels - self.data.risks(rows))[order], row_units[order]

        def score(draws: Draws) -> Floats:
            errors = np.empty((len(self.requests), LANES))
            for lane, counts in draws.rows(units):
                drawn = counts * weights
                starts = np.union1d(0, scores.searchsorted(self._cut_scores(drawn)))
                errors[:, lane] = (
                    abs(np.add.reduceat(drawn * residuals, starts)).sum() / drawn.sum()
                )
            return errors

        return score


_entry = partial(
    Metric, better="lower", needs_probabilities=True, undefined="no row has any weight"
)

METRICS = (
    _entry(
        "brier",
        "Brier score",
        MeanScorer,
        OfMean(_squared_error, _mean, span=lambda *_: (0.0, 1.0)),
        "The mean of (p - y)²",
        "scikit-learn",
    ),
    _entry(
        "scaled_brier",
        "Scaled Brier score",
        MeanScorer,
        OfMean(
            _squared_error,
            _scaled,
            skewed=True,
            span=lambda n, p, _: (float(_scaled(n, p, n + p)), 1.0),
        ),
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
        OfMean(_surprise, _mean),
        "The mean of -ln(probability given to the true class)",
        "scikit-learn",
        bounds=(0, math.inf),
    ),
    _entry(
        "observed_expected",
        "Observed / expected",
        MeanScorer,
        OfMean(
            _risk, _observed_over_expected, span=lambda n, p, total: (0.0, float((n + p) / total))
        ),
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
        OfMean(_risk, _mean, logarithmic=False),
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
    _entry(
        "ece_equal_count",
        "Expected calibration error, equal counts",
        EqualCountScorer,
        None,
        "The same in bins that hold equal shares of the rows; equal scores share a bin",
        parameters=(BINS,),
        source="A sort of all rows",
    ),
    _entry(
        "discrimination_slope",
        "Discrimination slope",
        MeanScorer,
        OfMean(_risk, _between_classes, logarithmic=False, skewed=True, more=(_risk_if_positive,)),
        "The positives' mean p less the negatives'",
        "The two means",
        better="higher",
        bounds=(-1, 1),
        undefined="one class is absent",
    ),
)
