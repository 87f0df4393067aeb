"""The smooth calibration curve, and how far it lies from the diagonal: ICI, E50 and E90."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np
lazy from scipy import special

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Point, Request, Scorer
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Chunk
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import Limits, Wald
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.units import PerUnit, UnitSums
from fastmedeval.inputs.ordering import sort, stable_order
from fastmedeval.kernels.columns.spline import (
    N_TERMS,
    fitted_risks,
    spline_derivatives,
    spline_terms,
)
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.recalibration import log_odds_rows, sketch_of

CURVE = "smooth_calibration"
_KNOTS, _GRID = np.array([0.05, 0.35, 0.65, 0.95]), (np.arange(200) + 0.5) / 200
_MAX_STEPS, _ROWS_WORTH_A_SKETCH, _N_POINTS = 100, 20_000, 50
_DIAGONAL = np.array([0.0, 1.0, 0.0, 0.0])

Summary = float | Literal["mean", "point"]  # of the gaps: a quantile or their mean; or none


def _quantiles(values: Floats, weights: Floats | None, unit: float, shares: Floats) -> Floats:
    """Interpolate as R and NumPy do, with a row counting as often as its weight holds `unit`."""
    if weights is None:
        return np.interp(shares * (len(values) - 1), np.arange(len(values)), sort(values.copy()))
    order = stable_order(values)
    reached = np.cumsum(weights[order]) / unit
    places = shares * (last := max(reached[-1] - 1, 0))
    ends = np.floor(places + 1e-9), np.minimum(np.floor(places + 1e-9) + 1, last)
    low, high = (values[order.take(reached.searchsorted(end + 1e-9), mode="clip")] for end in ends)
    return np.asarray(low + (high - low) * (places - ends[0]))


class Spline(NamedTuple):
    """A fitted curve. Its coefficients are NaN if the likelihood has no maximum."""

    knots: Floats
    coefficients: Floats
    information: Floats

    def risks(self, log_odds: Floats) -> Floats:
        """Read the curve."""
        return fitted_risks(spline_terms(frozen(log_odds), self.knots), self.coefficients)


def _fit(derivatives: Callable[[Floats], Floats], knots: Floats, start: Floats) -> Spline:
    """Fit by Newton's method, with steps shortened as in `recalibration`."""
    coefficients, used, at_knots = start.copy(), len(knots), spline_terms(knots, knots)
    for _ in range(_MAX_STEPS):
        sums = derivatives(coefficients)
        information = sums[:used, :used]
        if not (np.isfinite(sums).all() and np.linalg.cond(information) < 1e13):
            break
        step = np.linalg.solve(information, sums[:used, -1])
        change = float(np.abs(step @ at_knots[:used]).max())
        coefficients[:used] += step * (math.log1p(change) / change if change > 0.1 else 1.0)
        if change < 1e-5:
            return Spline(knots, coefficients, information)
    return Spline(knots, np.full(N_TERMS, math.nan), np.eye(used))


def _summarise(gaps: Floats, summary: Summary) -> float:
    return float(gaps.mean() if isinstance(summary, str) else np.quantile(gaps, summary))


@dataclass(frozen=True, eq=False)
class WithinBand(Limits):
    """A summary of the gaps, if the curve lay at the near or at the far edge of its band.

    Noise can only add to a gap, so the near edge is that of a band for the whole curve at once.
    """

    gaps: Floats  # at evenly spaced quantiles of the scores
    errors: Floats
    summary: Summary
    n_terms: int

    def bound(self, z: float) -> float:
        """Move every gap by so many of its standard errors."""
        if z < 0:
            z = -math.sqrt(special.chdtri(self.n_terms, 2 * special.ndtr(z)))
        moved = np.clip(self.gaps + z * self.errors, 0, 1)
        if not (nearest := _summarise(moved, self.summary)):
            return 0.0
        return min(max(self.value + nearest - _summarise(self.gaps, self.summary), 0.0), 1.0)


class SmoothScorer(Scorer[Predictions, Summary]):
    """Fits one spline for all requests."""

    def _by_row(self, job: Callable[[Chunk], Floats]) -> Floats:
        return np.concatenate(self.data.design.reduce(lambda chunk: [job(chunk)[: chunk.n_rows]]))

    @cached_property
    def _unit(self) -> float:
        """The weight of one row: the lightest, unless the weights count rows."""
        design, weights = self.data.design, self.data.rows.weights
        return (
            1.0
            if weights is None or not design.is_weighted
            else float(weights.min(where=weights > 0, initial=math.inf))
        )

    @cached_property
    def _log_odds(self) -> tuple[Floats, Floats]:
        """The knots, and the evenly spaced quantiles."""
        log_odds, shares = (
            self._by_row(lambda chunk: log_odds_rows(self.data, chunk)[1]),
            np.append(_KNOTS, _GRID),
        )
        found = _quantiles(log_odds, self.data.rows.weights, self._unit, shares)
        return frozen(np.unique(found[: len(_KNOTS)])), found[len(_KNOTS) :]

    @cached_property
    def _spline(self) -> Spline | None:
        design, knots, start = self.data.design, self._log_odds[0], _DIAGONAL
        if len(knots) < 2:
            return None
        if design.n_rows >= _ROWS_WORTH_A_SKETCH:
            rough = partial(spline_derivatives, sketch_of(self.data), knots)
            found = _fit(rough, knots, start).coefficients
            start = start if np.isnan(found[0]) else found

        def derivatives(at: Floats) -> Floats:
            return design.reduce(
                lambda chunk: spline_derivatives(log_odds_rows(self.data, chunk), knots, at)
            )

        spline = _fit(derivatives, knots, start)
        return None if np.isnan(spline.coefficients[0]) else spline

    def _read(self, spline: Spline, gaps: Callable[[], Floats], weights: Floats | None) -> Floats:
        values = np.empty(len(self.requests))
        points = [i for i, summary in enumerate(self.computes) if summary == "point"]
        values[points] = spline.risks(
            special.logit([self.requests[i].arguments[0] for i in points])
        )
        if len(points) < len(values):
            found, shares = (
                gaps(),
                {i: s for i, s in enumerate(self.computes) if isinstance(s, float)},
            )
            values[[summary == "mean" for summary in self.computes]] = np.average(
                found, weights=weights
            )
            if shares:
                values[list(shares)] = _quantiles(
                    found, weights, self._unit, np.array([*shares.values()])
                )
        return values

    def values(self) -> Floats:
        """Measure each row's gap between the curve and its score."""
        if (spline := self._spline) is None:
            return np.full(len(self.requests), math.nan)

        def gaps(chunk: Chunk) -> Floats:
            on_curve = spline.risks(log_odds_rows(self.data, chunk)[1, : chunk.n_rows])
            return np.abs(on_curve - self.data.risks(self.data.read(chunk)))

        return self._read(spline, partial(self._by_row, gaps), self.data.rows.weights)

    def cells(self) -> list[Array]:
        """Only equal rows are alike."""
        return self.data.equal_rows

    def resampler(self, row_units: Codes) -> Resampler:
        """Place the knots and fit again in each replicate."""
        rows, n_rows = log_odds_rows(self.data, self.data.design.whole), len(row_units)
        log_odds, risks = rows[1, :n_rows], self.data.risks(self.data.rows)
        weights = rows[2, :n_rows] * (row_units >= 0)

        def replicate(drawn: Floats) -> Floats | float:
            counted = drawn[2, :n_rows]
            knots = frozen(np.unique(_quantiles(log_odds, counted, self._unit, _KNOTS)))
            if len(knots) < 2 or not counted.any():
                return math.nan
            spline = _fit(partial(spline_derivatives, drawn, knots), knots, _DIAGONAL)
            if np.isnan(spline.coefficients[0]):
                return math.nan
            return self._read(spline, lambda: np.abs(spline.risks(log_odds) - risks), counted)

        def score(draws: Draws) -> Floats:
            scores, drawn = np.empty((len(self.requests), LANES)), rows.copy()
            for lane, counts in draws.rows(row_units):
                np.multiply(counts, weights, out=drawn[2, :n_rows])
                scores[:, lane] = replicate(drawn)
            return scores

        return score

    def needs_replicates(self, index: int) -> bool:
        """The band has a closed form."""
        return False

    @cached_property
    def _gradients(self) -> dict[tuple[int, int], Influence]:
        """The sums of each pair of the gradient's terms, whose variances give its covariance."""
        if (spline := self._spline) is None:
            return {}
        scorer, used = self.snapshot(), len(spline.knots)

        def add(chunk: Chunk, out: Floats) -> None:
            rows = log_odds_rows(scorer.data, chunk)[:, : chunk.n_rows]
            terms = spline_terms(frozen(rows[1]), spline.knots)
            residuals = rows[2] * ((rows[0] > 0) - fitted_risks(terms, spline.coefficients))
            for term in range(used):
                chunk.add(residuals * terms[term], out[term:])

        sums, pairs = (
            UnitSums(self.data.design, used, add),
            itertools.combinations_with_replacement(range(used), 2),
        )
        return {pair: Influence.of(sums, np.bincount(pair).tolist()) for pair in pairs}

    def auxiliary(self) -> Iterator[PerUnit]:
        """List what the sandwich estimate needs."""
        return (part for influence in self._gradients.values() for part in influence.parts)

    @cached_property
    def _covariance(self) -> Floats:
        assert self._spline is not None
        of_sums = np.zeros_like(self._spline.information)
        for (i, j), influence in self._gradients.items():
            of_sums[i, j] = of_sums[j, i] = influence.variance
        alone, inverse = np.diag(of_sums) / 4, np.linalg.inv(self._spline.information)
        return np.asarray(inverse @ ((of_sums - alone - alone[:, None]) / 2) @ inverse)

    def _errors(self, spline: Spline, log_odds: Floats) -> tuple[Floats, Floats]:
        """Give the curve and its standard errors."""
        terms, risks = (
            spline_terms(frozen(log_odds), spline.knots)[: len(spline.knots)],
            spline.risks(log_odds),
        )
        variances = np.einsum("in,ij,jn->n", terms, self._covariance, terms)
        return risks, np.sqrt(np.maximum(variances, 0)) * risks * (1 - risks)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """A point has Wald's limits on the logit scale, and a summary those that the band gives."""
        spline, summary, value = self._spline, self.computes[index], statistic.value
        assert spline is not None
        if summary == "point":
            _, (error,) = self._errors(spline, special.logit(self.requests[index].arguments))
            method = "Wald interval with robust variance, logit scale"
            return Wald(method, value, float(error), (0, 1), logarithmic=True)
        risks, errors = self._errors(spline, grid := self._log_odds[1])
        method = "range within the robust band of the spline curve"
        gaps = np.abs(risks - special.expit(grid))
        return WithinBand(
            method, value, _summarise(errors, summary), gaps, errors, summary, len(spline.knots)
        )


_entry = partial(
    Metric,
    scorer=SmoothScorer,
    source="R, with Hmisc's spline basis",
    better="lower",
    needs_probabilities=True,
    undefined="too few events or distinct scores allow a smooth curve",
)
METRICS = (
    _entry(
        "ici",
        "Integrated calibration index",
        compute="mean",
        definition="The mean gap between p and the smooth calibration curve: a logistic regression "
        "on a restricted cubic spline of logit p, with knots at its 5th, 35th, 65th and 95th "
        "percentiles",
    ),
    _entry("e50", "E50", compute=0.5, definition="The median of those gaps"),
    _entry("e90", "E90", compute=0.9, definition="Their 90th percentile"),
)
_POINT = _entry(CURVE, "Smooth calibration", compute="point", definition="")


def curve_requests(data: Predictions) -> Iterator[Request]:
    """Space the points evenly in log-odds, from the 1st percentile of the scores to the 99th."""
    ends: Floats = np.quantile(data.risks(data.rows), [0.01, 0.99]).clip(1e-9, 1 - 1e-9)
    low, high = (float(special.logit(end)) for end in ends)
    for risk in special.expit(np.linspace(low, high, _N_POINTS)).tolist():
        yield Request(_POINT, CURVE, (risk,), point=Point(CURVE, risk))
