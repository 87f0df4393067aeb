"""The calibration slope and intercept: a logistic regression on the predicted log-odds."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import Metric, Scorer
from fastmedeval.errors import InputError
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Chunk
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import UNBOUNDED, Limits, Wald
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.units import UnitSums
from fastmedeval.kernels.columns import logistic
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.tasks.binary.predictions import Predictions

_INTERCEPT, _SLOPE = range(2)
_MAX_STEPS = 500
Line = tuple[float, float]  # an intercept and a slope
_UNDEFINED, _CALIBRATED = (math.nan, math.nan), (0.0, 1.0)
_ROWS_WORTH_A_SKETCH = 2048


class Coefficient(NamedTuple):
    """One coefficient of one of the two regressions."""

    with_slope: bool  # fitted, rather than fixed at 1
    which: int


class Fit(NamedTuple):
    """The line of highest likelihood, and the information about it."""

    line: Line
    information: tuple[float, float, float]  # of the intercept, of both, and of the slope


_NO_FIT = Fit(_UNDEFINED, (math.nan,) * 3)


def _newton(
    derivatives: Callable[..., Floats],
    ends: Floats,
    start: Line,
    with_slope: bool,
    tolerance: float,
) -> Fit:
    """Fit by Newton's method. For a slope, the classes' `extremes` must overlap."""
    lowest, highest = (-ends[:2]).tolist(), ends[2:].tolist()
    if math.inf in lowest or (
        with_slope and not (lowest[0] < highest[1] and lowest[1] < highest[0])
    ):
        return _NO_FIT
    (a, b), reach = start, max(*highest, -min(lowest))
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
        if not change > tolerance:
            return Fit((a, b), (aa, ab, bb))
    return _NO_FIT


def _fit_rows(rows: Floats, starts: dict[bool, Line], tolerance: float) -> dict[bool, Fit]:
    derivatives, ends = partial(logistic.derivatives, rows), logistic.extremes(rows)
    return {
        kind: _newton(derivatives, ends, start, kind, tolerance) for kind, start in starts.items()
    }


def log_odds_rows(data: Predictions, chunk: Chunk) -> Floats:
    """Lay out a chunk for a regression on its log-odds."""
    rows = data.read(chunk)
    return logistic.regression_rows(rows.labels, data.risks(rows), chunk.weights)


def sketch_of(data: Predictions) -> Floats:
    """Give a few such rows that stand for all."""

    def sketch(chunk: Chunk) -> Floats:
        rows = data.read(chunk)
        return logistic.sketch(rows.labels, data.risks(rows), chunk.weights)

    return logistic.sketched_rows(data.design.reduce(sketch))


class RecalibrationScorer(Scorer[Predictions, Coefficient]):
    """Fits a sketch of the rows first, so that one pass over them usually ends the search."""

    def _pass(self, lines: list[Line]) -> tuple[Floats, Floats]:
        """Give the derivatives at some lines, and the classes' extremes."""

        def add(chunk: Chunk) -> tuple[Floats, Floats]:
            rows = log_odds_rows(self.data, chunk)
            return np.array(
                [logistic.derivatives(rows, *line) for line in lines]
            ), logistic.extremes(rows)

        return self.data.design.reduce(add, lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1])))

    @cached_property
    def _fits(self) -> dict[bool, Fit]:
        design, starts = (
            self.data.design,
            {compute.with_slope: _CALIBRATED for compute in self.computes},
        )
        if design.n_observed < _ROWS_WORTH_A_SKETCH:
            return _fit_rows(
                np.hstack(design.reduce(lambda chunk: [log_odds_rows(self.data, chunk)])),
                starts,
                1e-7,
            )
        sketch = sketch_of(self.data)
        for kind, fit in _fit_rows(sketch, starts, 1e-5).items():
            starts[kind] = _CALIBRATED if math.isnan(fit.line[0]) else fit.line
        at_starts, ends = self._pass(list(starts.values()))
        known = dict(zip(starts.values(), at_starts, strict=True))

        def derivatives(a: float, b: float) -> Floats:
            return np.asarray(known[a, b] if (a, b) in known else self._pass([(a, b)])[0][0])

        return {
            kind: _newton(derivatives, ends, start, kind, 1e-7) for kind, start in starts.items()
        }

    def _pick(self, fits: dict[bool, Fit]) -> list[float]:
        return [fits[with_slope].line[which] for with_slope, which in self.computes]

    def values(self) -> Floats:
        """Maximise the likelihood."""
        return np.array(self._pick(self._fits))

    def cells(self) -> list[Array]:
        """Only equal rows are alike."""
        return self.data.equal_rows

    def resampler(self, row_units: Codes) -> Resampler:
        """Refit each replicate, starting from the estimate."""
        rows, starts = (
            log_odds_rows(self.data, self.data.design.whole),
            {k: f.line for k, f in self._fits.items()},
        )
        weights = rows[2, : len(row_units)] * (row_units >= 0)

        def score(draws: Draws) -> Floats:
            scores, drawn = np.empty((len(self.requests), LANES)), rows.copy()
            for lane, counts in draws.rows(row_units):
                np.multiply(counts, weights, out=drawn[2, : len(counts)])
                scores[:, lane] = self._pick(_fit_rows(drawn, starts, 1e-5))
            return scores

        return score

    def _inverse_information(self, index: int) -> Line:
        """Give the coefficient's row of the inverse."""
        with_slope, which = self.computes[index]
        aa, ab, bb = self._fits[with_slope].information
        if not with_slope:
            return 1 / aa, 0.0
        determinant = aa * bb - ab * ab
        first, second = (-ab, aa) if which == _SLOPE else (bb, -ab)
        return first / determinant, second / determinant

    @cached_property
    def _sums(self) -> UnitSums:
        """The residuals without the slope, those with it, and the latter times the log-odds."""
        fits, scorer = self._fits, self.snapshot()

        def add(chunk: Chunk, out: Floats) -> None:
            rows, real = log_odds_rows(scorer.data, chunk), slice(chunk.n_rows)
            for with_slope, fit in fits.items():
                residuals = logistic.residuals(rows, *fit.line)[0, real]
                chunk.add(residuals, out[int(with_slope) :])
                if with_slope:
                    chunk.add(residuals * rows[1, real], out[2:])

        return UnitSums(self.data.design, 3, add)

    def influence(self, index: int) -> Influence:
        """Take the sandwich estimate, which holds even where the regression does not fit."""
        first = int(self.computes[index].with_slope)
        return Influence.of(self._sums, self._inverse_information(index), first)

    def needs_replicates(self, index: int) -> bool:
        """The variance has a closed form."""
        return False

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Be robust by default, and take the regression's own standard error on request."""
        if method != "wald":
            return statistic.robust()
        if not statistic.design.is_simple:
            raise InputError(
                "ci", "ci='wald' assumes independent rows without weights; use ci='auto'"
            )
        variance = self._inverse_information(index)[self.computes[index].which]
        return Wald("model-based Wald", statistic.value, variance**0.5)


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
        Coefficient(True, _SLOPE),
        "b in logit P(positive) = a + b logit p; ideally 1",
        undefined=_SEPARATED,
    ),
    _entry(
        "calibration_intercept",
        "Calibration intercept",
        RecalibrationScorer,
        Coefficient(False, _INTERCEPT),
        "a with b fixed at 1, or calibration in the large; ideally 0",
    ),
    _entry(
        "calibration_joint_intercept",
        "Intercept fitted with the slope",
        RecalibrationScorer,
        Coefficient(True, _INTERCEPT),
        "a when b is fitted too",
        undefined=_SEPARATED,
    ),
)
