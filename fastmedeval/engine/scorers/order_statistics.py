"""Metrics that depend on the order of the values, which is found once."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Sampled, Scorer
from fastmedeval.engine.scorers.custom import Columns
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import Limits, NoLimits
from fastmedeval.inference.medians import OrderStatistics
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.units import count_and_size
from fastmedeval.inputs.ordering import dense_ranks, stable_order, take
from fastmedeval.kernels.columns.moments import look_up, sum_by_code, sum_of_products
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.resampling.lanes import middle_entries

_THREADED_ROWS = 1 << 16


class HasValues(Sampled, Protocol):
    """Data with one number for each row."""

    @property
    def values(self) -> Floats:
        """The number that each row has."""


class MedianScorer[Compute](Scorer[HasValues, Compute]):
    """The weighted median of `data.values`; midway where exactly half lies on each side."""

    @cached_property
    def _order(self) -> Array:
        return stable_order(self.data.values)

    def _medians(self, units: Codes) -> Callable[[Array], Floats]:
        weights = self.data.design.weights
        weights = None if weights is None else weights[self._order]
        ascending = np.append(self.data.values[self._order], math.nan)
        return lambda counts: ascending[middle_entries(counts, units, weights)].mean(axis=0)

    @cached_property
    def _median(self) -> float:
        n_rows = len(self._order)
        if self.data.design.weights is None:
            return float(self.data.values[self._order[[(n_rows - 1) // 2, n_rows // 2]]].mean())
        return float(self._medians(np.zeros(n_rows, np.int32))(np.ones((1, LANES), np.uint8))[0])

    def values(self) -> Floats:
        """Count every row once."""
        return np.full(len(self.requests), self._median)

    def resampler(self, row_units: Codes) -> Resampler:
        """One pass for the totals and one for their middles."""
        medians = self._medians(row_units[self._order])
        return lambda draws: np.tile(medians(draws.counts), (len(self.requests), 1))

    @cached_property
    def _shares(self) -> Floats:
        design: Design = self.data.design
        weights = design.weigh(np.ones(design.n_rows))
        return np.asarray(weights / weights.sum())

    @cached_property
    def _above(self) -> tuple[float, Influence]:
        """The share that lies above the median, and its influence values."""
        above = self.data.values > self._median
        share = float(self._shares[above].sum())
        return share, Influence.of_rows(self._shares * (above - share), self.data.design)

    @cached_property
    def _limits(self) -> OrderStatistics:
        (count, size), degrees = count_and_size(self.data.design), math.inf
        counted, shares = self._order, self._shares
        if self.data.design.weights is not None:
            counted = counted[shares[counted] > 0]
            shares = shares[counted]
        if count < len(counted) or not math.isclose(count, size):
            (share, influence), degrees = self._above, max(size - 1, 1)
            if influence.variance > 1e-24:
                size = share * (1 - share) / influence.variance
        ascending = take(self.data.values, counted, self.data.design.n_jobs)
        return OrderStatistics.of(self._median, ascending, shares, size, degrees, self.bounds(0))

    def influence(self, index: int) -> Influence:
        """Scale that of the share above the median to the median's error, as Woodruff does."""
        second_side = self._above[1]
        scale = (
            self._limits.standard_error / math.sqrt(second_side.variance)
            if second_side.variance > 0
            else 0.0
        )
        return Influence.combined([second_side], [scale])

    def needs_replicates(self, index: int) -> bool:
        """The limits are values of the sample."""
        return False

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """They hold whatever the distribution."""
        if statistic.design.n_units > 1:
            return self._limits
        return NoLimits("not estimable", statistic.value, math.nan)


_RankMoments = tuple[Floats, Floats, Floats, np.float64, np.float64, np.float64]


class SpearmanScorer(Scorer[Columns, None]):
    """The weighted correlation of weighted mid-ranks."""

    @cached_property
    def _levels(self) -> list[tuple[Codes, int]]:
        columns = self.data.columns()[:2]
        return self._each_side(lambda side: dense_ranks(columns[side]))

    def _each_side[Result](self, job: Callable[[int], Result]) -> list[Result]:
        design = self.data.design
        return parallel.run(job, (0, 1), design.n_jobs if design.n_rows > _THREADED_ROWS else 1)

    def _above(self, side: int, values: Floats) -> Floats:
        """Sum, for each row, the values of rows that outrank it, and half those of its ties."""
        codes, n_levels = self._levels[side]
        sums = sum_by_code(codes, frozen(values), n_levels)
        return look_up(np.cumsum(sums[::-1])[::-1] - sums / 2, codes, None)

    def _moments(self, weights: Floats) -> _RankMoments:
        """The rows' shares, their centred ranks, and the covariance and variances of those."""
        shares = weights / weights.sum()
        self._levels  # noqa: B018 - once, and not on each thread
        u, v = self._each_side(lambda side: 0.5 - self._above(side, shares))
        uv, uu, vv = (
            np.float64(sum_of_products(a * shares, b)) for a, b in ((u, v), (u, u), (v, v))
        )
        uu, vv = (square if square > 1e-20 else np.float64("nan") for square in (uu, vv))
        return shares, u, v, uv, uu, vv

    @staticmethod
    def _correlation(moments: _RankMoments) -> float:
        *_, uv, uu, vv = moments
        return float(np.clip(uv / np.sqrt(uu * vv), -1, 1))

    @cached_property
    def _weights(self) -> Floats:
        design: Design = self.data.design
        return design.weigh(np.ones(design.n_rows))

    @cached_property
    def _observed(self) -> _RankMoments:
        return self._moments(self._weights)

    def values(self) -> Floats:
        """NaN if either side is constant."""
        return np.full(len(self.requests), self._correlation(self._observed))

    def resampler(self, row_units: Codes) -> Resampler:
        """Rank again in each replicate."""

        def score(draws: Draws) -> Floats:
            scores = np.full((len(self.requests), LANES), math.nan)
            for lane, counts in draws.rows(row_units):
                scores[:, lane] = self._correlation(self._moments(counts * self._weights))
            return scores

        return score

    def influence(self, index: int) -> Influence:
        """A row acts through its own ranks, and by moving the ranks of those above it."""
        shares, u, v, uv, uu, vv = self._observed
        influences = u * v - uv / 2 * (u * u / uu + v * v / vv)
        sides = (v, u, uu), (u, v, vv)

        def move(side: int) -> Floats:
            other, ranks, variance = sides[side]
            return self._above(side, shares * (other - uv / variance * ranks))

        moved = np.add(*self._each_side(move))
        slopes = (influences + moved) / np.sqrt(uu * vv)
        return Influence.of_rows(
            shares * (slopes - sum_of_products(shares, slopes)), self.data.design
        )

    def needs_replicates(self, index: int) -> bool:
        """The variance has a closed form."""
        return False

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Take Student's limits on Fisher's scale."""
        return statistic.robust(logarithmic=True)
