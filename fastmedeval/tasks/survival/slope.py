"""The calibration slope: Cox's coefficient of log(-log(1 - risk)), up to the horizon."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.errors import InputError
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import Limits, Wald
from fastmedeval.inference.statistic import Statistic
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.survival.cox import (
    AT_RISK,
    FADING,
    MEAN,
    TIED,
    sum_moments,
    sweep_risk_sets,
)
from fastmedeval.tasks.survival.cohort import AtHorizon, CensoredScorer
from fastmedeval.tasks.survival.follow_up import COMPETING, EVENT

MARGIN = 1e-12  # how far from 0 and 1 a risk is kept
_MAX_STEPS = 40


class _Rows(NamedTuple):
    edges: Codes
    kinds: Array
    x: Floats


class _Fit(NamedTuple):
    slope: float
    information: float
    relative_hazards: Floats  # times the rows' weights
    sums: Floats
    hazards: Floats


def _fit(rows: _Rows, data: AtHorizon) -> _Fit | None:
    """Take Newton's steps. There is no fit if the likelihood has no maximum."""
    n_edges, weights = data.stop // 2 + 1, data.design.weigh(rows.kinds == EVENT)
    cases = np.flatnonzero(weights)
    edges, weights = frozen(rows.edges[cases]), frozen(weights[cases])
    by_edge = sum_by_code(edges, None, n_edges), sum_by_code(edges, weights, n_edges)
    observed, slope = np.sum(weights * rows.x[cases]), 1.0
    censoring_weights = data.follow_up.censoring_weights[:n_edges]
    censoring_weights = np.where(censoring_weights > 0, censoring_weights, 1)  # no row is left
    for _ in range(_MAX_STEPS):
        relative = frozen(data.design.weigh(np.exp(slope * rows.x)))
        sums = sum_moments(*rows, relative, n_edges)
        expected, information, hazards = sweep_risk_sets(sums, *by_edge, censoring_weights)
        if not information > 1e-12 * weights.sum() > 0:
            break
        step = (observed - expected) / information
        spread = abs(step) * math.sqrt(information / weights.sum())
        slope += step * (math.log1p(spread) / spread if spread > 0.1 else 1.0)
        if spread < 1e-6:
            return _Fit(slope, information, relative, sums, hazards)
    return None


class SlopeScorer(CensoredScorer[AtHorizon, None]):
    """With competing events, the regression is that of Fine and Gray."""

    def _rows(self) -> _Rows:
        follow_up, stop, risks = self.data.follow_up, self.data.stop, self.data.risks
        x = np.log(-np.log1p(-risks.risks(risks.rows).clip(MARGIN, 1 - MARGIN)))
        kinds = follow_up.status * (follow_up.slots < stop)
        return _Rows(
            frozen(np.minimum(follow_up.slots, stop) // 2), frozen(kinds), frozen(x - x.mean())
        )

    @cached_property
    def _observed(self) -> tuple[float, float, Influence | None]:
        """The slope, the information, and the influence values."""
        if (fit := _fit(rows := self._rows(), self.data)) is None:
            return math.nan, math.nan, None
        return fit.slope, fit.information, self._influence(rows, fit)

    def values(self) -> Floats:
        """Fit once for all requests."""
        return np.full(len(self.requests), self._observed[0])

    def values_of(self, replicate: AtHorizon) -> Floats:
        """A replicate needs no influence values."""
        fit = _fit(self._rows(), replicate)
        return np.full(len(self.requests), math.nan if fit is None else fit.slope)

    def _influence(self, rows: _Rows, fit: _Fit) -> Influence:
        """Take the score residuals, and add what the competing events' fading weights depend on."""
        follow_up, design = self.data.follow_up, self.data.design
        weights = follow_up.censoring_weights[: len(fit.hazards), None]
        at_risk, tied, fading = (fit.hazards[:, i : i + 2] for i in (AT_RISK, TIED, FADING))
        after = weights * (fading.sum(axis=0) - np.cumsum(fading, axis=0))
        met = np.repeat(np.cumsum(at_risk, axis=0)[:, None], 3, axis=1)  # [edge, kind, power]
        met[:, EVENT] += tied - at_risk
        met[:, COMPETING] += after
        places = 3 * rows.edges + rows.kinds
        hazard, mean_hazard = (met[..., power].ravel().take(places) for power in (0, 1))
        residuals = fit.relative_hazards * (mean_hazard - rows.x * hazard)
        cases = np.flatnonzero(rows.kinds == EVENT)
        gaps = rows.x[cases] - fit.hazards[rows.edges[cases], MEAN]
        residuals[cases] += gaps if design.weights is None else gaps * design.weights[cases]
        parts = [Influence.of_rows(residuals, design)]
        if follow_up.has_competing:
            competing, by_slot = fit.sums[:, COMPETING, :2], np.zeros(follow_up.n_slots)
            earlier = np.cumsum(weights * competing, axis=0) - weights * competing
            of_own = competing[:, 0] * after[:, 1] - competing[:, 1] * after[:, 0]
            of_others = earlier[:, 1] * fading[:, 0] - earlier[:, 0] * fading[:, 1]
            by_slot[: 2 * len(weights) : 2] = of_own + of_others
            sums = follow_up.censoring_influence(by_slot, self.data.stop, design)
            parts.append(Influence.of(sums, [1]))
        return Influence.combined(parts, [1 / fit.information] * len(parts))

    def influence(self, index: int) -> Influence | None:
        """There is none without a fit."""
        return self._observed[2]

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Be robust by default, and take the regression's own standard error on request."""
        if method != "wald":
            return statistic.robust()
        if not statistic.design.is_simple or self.data.follow_up.has_competing:
            raise InputError(
                "ci",
                "ci='wald' assumes independent rows without weights or competing events; "
                "use ci='auto'",
            )
        return Wald("model-based Wald", statistic.value, self._observed[1] ** -0.5)
