"""Score 2x2 tables at fixed thresholds. One pass over the rows serves every threshold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import Request
from fastmedeval.engine.scorers.formulas import gradient
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits, NoLimits, Wald
from fastmedeval.inference.score_limits import Link, Propagated
from fastmedeval.inference.support import Support
from fastmedeval.inference.variance import Deviations
from fastmedeval.kernels.ranking.tables import FN, FP, TN, TP
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.unit_tables import UnitTables

_WORTH_A_SWEEP = 4  # thresholds
Window = tuple[float, float]
"""Scores from the first value up to, but without, the second are called positive."""


@dataclass(frozen=True)
class Count:
    """One cell of the table."""

    cell: int

    def __call__(self, *table: Any) -> Any:
        """Its weight."""
        return table[self.cell]


@dataclass(frozen=True)
class Share:
    """Some cells as a share of others."""

    successes: tuple[int, ...]
    trials: tuple[int, ...]
    scale: float = 1.0

    @property
    def has_fixed_trials(self) -> bool:
        """Whether the trials are the same rows whatever the model calls positive."""
        return (TP in self.trials) == (FN in self.trials)

    def __call__(self, *table: Any) -> Any:
        """NaN without trials."""
        successes = sum(table[cell] for cell in self.successes)
        return self.scale * successes / sum(table[cell] for cell in self.trials)


@dataclass(frozen=True)
class Formula:
    """Any other function of the table, and the scale on which its errors add."""

    function: Callable[..., Any]
    link: Link = "identity"

    def __call__(self, *table_and_arguments: Any) -> Any:
        """The function's value."""
        return self.function(*table_and_arguments)


PREVALENCE_SHARE = Share((TP, FN), (TP, FP, FN, TN))
# Prevalence, sensitivity and specificity determine a table, and are nearly independent.
_FACTORS = PREVALENCE_SHARE, Share((TP,), (TP, FN)), Share((TN,), (FP, TN))


def _from_factors(formula: Formula, arguments: Sequence[float], factors: Array) -> Any:
    prevalence, sensitivity, specificity = factors
    tp, fn = prevalence * sensitivity, prevalence * (1 - sensitivity)
    tn, fp = (1 - prevalence) * specificity, (1 - prevalence) * (1 - specificity)
    return formula(tp, fp, fn, tn, *arguments)


class TableScorer(SumsScorer):
    """Bin `2 k + label` holds the rows whose scores reach `k` of the cuts."""

    data: Predictions

    def window(self, request: Request) -> Window:
        """The scores that a request calls positive."""
        if request.cut is not None:
            return request.cut, math.inf
        if isinstance(request.threshold, tuple):
            return request.threshold
        return -math.inf if request.threshold is None else request.threshold, math.inf

    @cached_property
    def _cuts(self) -> tuple[Array, list[tuple[int, int]]]:
        """The distinct cuts, and per request the range of levels that it calls positive."""
        windows = self.in_score_terms(np.array([self.window(r) for r in self.requests]))
        cuts = np.unique(windows[np.isfinite(windows)])
        levels = np.searchsorted(cuts, windows, side="right") + (windows == math.inf)
        return cuts, [(first, stop) for first, stop in levels.tolist()]

    @cached_property
    def keys(self) -> list[Any]:
        """Which table each request is of."""
        return self._cuts[1]

    def in_score_terms(self, thresholds: Floats) -> Array:
        """Thresholds as values that the prepared scores can be compared with."""
        return self.data.in_score_terms(thresholds)

    def bin_rows(self) -> tuple[Codes, int]:
        """By level and class."""
        cuts = self._cuts[0]
        return self.data.bin_by_cuts(cuts), 2 * len(cuts) + 2

    def tables(self, totals: Array) -> dict[Any, Array]:
        """`[cell, lane]` per window. Only sums, so that an empty cell is exactly 0."""
        levels = totals.reshape(-1, 2, totals.shape[-1])[:, ::-1]
        nothing = np.zeros_like(levels[:1])
        below = np.concatenate([nothing, np.cumsum(levels, axis=0)])
        above = np.concatenate([np.cumsum(levels[::-1], axis=0)[::-1], nothing])
        return {
            (first, stop): np.concatenate(
                [
                    above[first] if stop == len(levels) else levels[first:stop].sum(axis=0),
                    below[first] + above[stop],
                ]
            )
            for first, stop in set(self.keys)
        }

    def formulas(self, totals: Array) -> Array:
        """Each request's metric of its own table."""
        tables = self.tables(totals)
        return np.array(
            [
                request.metric.compute(*tables[window], *request.arguments)
                for request, window in zip(self.requests, self.keys, strict=True)
            ]
        )

    @cached_property
    def _observed(self) -> dict[Any, Array]:
        return self.tables(self.totals[..., None])

    def _table(self, index: int) -> Floats:
        return self._observed[self.keys[index]][:, 0]

    def cell_of_bin(self, index: int) -> Array:
        """Where each bin falls in a request's table."""
        first, stop = self.keys[index]
        cells = np.tile([TN, FN], self.bins[1] // 2)
        cells[2 * first : 2 * stop] -= 2
        return cells

    def _rows_in(self, index: int, cells: Sequence[int]) -> Array:
        wanted = np.array([cell in cells for cell in range(4)])
        return wanted[self.cell_of_bin(index)].take(self.bins[0])

    def _slopes(self, index: int, compute: Callable[..., Any], *arguments: float) -> Floats:
        return gradient(lambda table: compute(*table, *arguments), self._table(index))

    def _deviations(
        self, index: int, design: Design, compute: Callable[..., Any], *arguments: float
    ) -> Deviations:
        slopes = self._slopes(index, compute, *arguments)
        return Deviations.of(self.influence(slopes[self.cell_of_bin(index), None]), design)

    @cached_property
    def _unit_tables(self) -> UnitTables:
        return UnitTables(*self.bins, self.data.design)

    def is_swept(self, index: int) -> bool:
        """Whether one sweep over all thresholds is quicker than a pass for this request."""
        design, n_levels = self.data.design, self.bins[1] // 2
        applies = design.cluster is not None and design.stratum is None and design.weights is None
        return applies and n_levels > _WORTH_A_SWEEP and self.keys[index][1] == n_levels

    def _variance(self, index: int, compute: Callable[..., Any], *arguments: float) -> float | None:
        if not self.is_swept(index):
            return None
        slopes = self._slopes(index, compute, *arguments)
        return self._unit_tables.variance(self.keys[index][0], slopes)

    def variance(self, index: int) -> float | None:
        """From the sweep, if there is one."""
        request = self.requests[index]
        return self._variance(index, request.metric.compute, *request.arguments)

    def deviations(self, index: int, design: Design) -> Deviations | None:
        """None for a count, which is an observation and not an estimate."""
        request = self.requests[index]
        if isinstance(request.metric.compute, Count):
            return None
        return self._deviations(index, design, request.metric.compute, *request.arguments)

    def successes(self, index: int) -> tuple[Array, float] | None:
        """For shares of a class or of all rows, which two models have in common."""
        share = self.requests[index].metric.compute
        if not (isinstance(share, Share) and share.has_fixed_trials):
            return None
        return self._rows_in(index, share.successes), self._table(index)[list(share.trials)].sum()

    @cached_property
    def _known_trials(self) -> dict[bytes, tuple[float, float]]:
        return {}

    def _share_support(self, index: int, share: Share) -> Support:
        design, span = self.design(index), (0.0, share.scale)
        total = float(self._table(index)[list(share.trials)].sum())
        if design.is_simple:
            return Support(total, total, span, binomial=share.has_fixed_trials)
        if self.is_swept(index):
            level = self.keys[index][0]
            return Support(*self._unit_tables.count_and_size(level, share.trials, total), span)
        key = np.isin(self.cell_of_bin(index), share.trials).tobytes()
        if key not in self._known_trials:  # a class is the same at every threshold
            self._known_trials[key] = design.count_and_size(self._rows_in(index, share.trials))
        return Support(*self._known_trials[key], span)

    def support(self, index: int) -> Support | None:
        """A share's trials. For a formula, the class in which one failure would move it most."""
        request = self.requests[index]
        compute = request.metric.compute
        if isinstance(compute, Share):
            return self._share_support(index, compute)
        if isinstance(compute, Count) or compute.link == "log":
            return None
        observed = np.array([share(*self._table(index)) for share in _FACTORS])
        supports = []
        for place in (1, 2):
            factors = np.tile(observed[:, None], 2)
            factors[place] = 1e-9, 1 - 1e-9
            ends = _from_factors(compute, request.arguments, factors)
            own = self._share_support(index, _FACTORS[place])
            if np.isfinite(ends).all() and own.count:
                supports.append(replace(own, span=(ends.min(), ends.max()), binomial=False))
        return max(supports, key=lambda own: own.width / own.count, default=None)

    def _share(self, index: int, share: Share, method: str, evidence: Evidence) -> Limits:
        return evidence.share(method, self._share_support(index, share))

    @cached_property
    def _factor_limits(self) -> dict[Any, tuple[Limits, ...]]:
        return {}

    def _factors(self, index: int, design: Design) -> tuple[Limits, ...]:
        window = self.keys[index]
        if window not in self._factor_limits:
            limits = []
            for share in _FACTORS:
                deviations = partial(self._deviations, index, design, share)
                value, variance = share(*self._table(index)), partial(self._variance, index, share)
                evidence = Evidence(value, (0, 1), design, None, deviations, None, variance)
                limits.append(self._share(index, share, "auto", evidence))
            prevalence = limits[0]
            if (
                design.stratum is not None
                and prevalence.standard_error < 1e-12 < prevalence.value < 1
            ):
                limits[0] = Wald("fixed by the strata", prevalence.value, 0.0)
            self._factor_limits[window] = tuple(limits)
        return self._factor_limits[window]

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """Binomial limits for a share; for a formula, those of its three factors."""
        request = self.requests[index]
        compute = request.metric.compute
        if isinstance(compute, Count):
            return NoLimits("observed count", evidence.value, math.nan)
        if isinstance(compute, Share):
            return self._share(index, compute, method, evidence)
        function = partial(_from_factors, compute, request.arguments)
        factors = self._factors(index, evidence.design)
        error, stretch = Propagated.error_if_independent(function, factors), 1.0
        if not evidence.design.is_simple or evidence.design.stratum is not None:
            # The design can make the factors correlate.
            robust = math.sqrt(evidence.variance)
            stretch = robust / error if error > 0 and robust > 0 else 1.0
            error = robust
        method = "MOVER on the intervals of prevalence, sensitivity and specificity"
        return Propagated(
            method, evidence.value, error, function, factors, compute.link, evidence.bounds, stretch
        )
