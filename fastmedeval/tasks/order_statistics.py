"""Regression metrics that depend on the order of the values, which is found once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design, sum_of_products
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits
from fastmedeval.inference.variance import Deviations
from fastmedeval.inputs.ordering import dense_ranks, stable_order
from fastmedeval.kernels.draws import LANES
from fastmedeval.kernels.lanes import middle_entries
from fastmedeval.kernels.moments import look_up, sum_by_code
from fastmedeval.lazy import cached_property
from fastmedeval.study.metric import MANY_UNITS, Scorer

_DISTINCT_AROUND_MEDIAN = 100


class MedianScorer(Scorer):
    """The weighted median of `data.absolute`; midway where exactly half lies on each side."""

    @cached_property
    def _order(self) -> Array:
        return stable_order(self.data.absolute)

    def _medians(self, units: Codes) -> Callable[[Array], Floats]:
        weights = self.data.design.weights
        weights = None if weights is None else weights[self._order]
        ascending = np.append(self.data.absolute[self._order], math.nan)
        return lambda counts: ascending[middle_entries(counts, units, weights)].mean(axis=0)

    @property
    def _plain_median(self) -> float:
        n_rows = len(self._order)
        return float(self.data.absolute[self._order[[(n_rows - 1) // 2, n_rows // 2]]].mean())

    def values(self) -> Floats:
        """Under a count of 1 for every row."""
        if self.data.design.weights is None:
            return np.full(len(self.requests), self._plain_median)
        medians = self._medians(np.zeros(self.data.design.n_rows, np.int32))
        return np.full(len(self.requests), medians(np.ones((1, LANES), np.uint8))[0])

    def resampler(self, row_units: Codes) -> Resampler:
        """One pass for the totals and one for their middles."""
        medians = self._medians(row_units[self._order])
        return lambda draws: np.tile(medians(draws.counts), (len(self.requests), 1))

    @cached_property
    def _influence(self) -> Floats | None:
        """Woodruff's: that of the share below the median, times the slope of the quantiles.

        None unless the units are many, and the errors around the median hardly tie.
        """
        design, errors = self.data.design, self.data.absolute
        if design.n_units < MANY_UNITS or design.size < MANY_UNITS:
            return None
        shares = design.weigh(np.ones(design.n_rows))
        shares /= shares.sum()
        on_share = np.sign(errors - self.values()[0]) * shares / 2
        reach = 2 * math.sqrt(Deviations.of(on_share, design).variance)
        low, high = np.cumsum(shares[self._order]).searchsorted([0.5 - reach, 0.5 + reach])
        around = errors[self._order[low : high + 1]]
        if np.count_nonzero(np.diff(around)) < _DISTINCT_AROUND_MEDIAN:
            return None
        return np.asarray(on_share * (around[-1] - around[0]) / (2 * reach))

    def deviations(self, index: int, design: Design) -> Deviations | None:
        """In a large sample only."""
        return None if self._influence is None else Deviations.of(self._influence, design)

    def outgrows_replicates(self, index: int) -> bool:
        """Where it has influence values."""
        return self._influence is not None

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """The percentiles of replicates, or else normal limits."""
        if evidence.replicates is None:
            return evidence.normal("normal interval with Woodruff's variance")
        return evidence.bootstrap("percentile")


class SpearmanScorer(Scorer):
    """The weighted correlation of weighted mid-ranks."""

    @cached_property
    def _levels(self) -> list[tuple[Codes, int]]:
        return list(map(dense_ranks, self.data.columns()[:2]))

    def _above(self, side: int, values: Floats) -> Floats:
        """Per row, the sum of the values of rows that outrank it, and half that of its ties."""
        codes, n_levels = self._levels[side]
        sums = sum_by_code(codes, frozen(values), n_levels)
        return look_up(np.cumsum(sums[::-1])[::-1] - sums / 2, codes, None)

    def _moments(self, weights: Floats) -> tuple[Any, ...]:
        """The rows' shares, their centred ranks, and the covariance and variances of those."""
        shares = weights / weights.sum()
        u, v = (0.5 - self._above(side, shares) for side in (0, 1))
        uv, uu, vv = (
            np.float64(sum_of_products(a * shares, b)) for a, b in ((u, v), (u, u), (v, v))
        )
        return shares, u, v, uv, *(own if own > 1e-20 else np.float64("nan") for own in (uu, vv))

    @staticmethod
    def _correlation(moments: tuple[Any, ...]) -> float:
        *_, uv, uu, vv = moments
        return float(np.clip(uv / np.sqrt(uu * vv), -1, 1))

    @cached_property
    def _weights(self) -> Floats:
        design: Design = self.data.design
        return design.weigh(np.ones(design.n_rows))

    @cached_property
    def _observed(self) -> tuple[Any, ...]:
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

    def deviations(self, index: int, design: Design) -> Deviations:
        """A row acts through its own ranks, and by moving the ranks of those above it."""
        shares, u, v, uv, uu, vv = self._observed
        own = u * v - uv / 2 * (u * u / uu + v * v / vv)
        moved = self._above(0, shares * (v - uv / uu * u)) + self._above(
            1, shares * (u - uv / vv * v)
        )
        slopes = (own + moved) / np.sqrt(uu * vv)
        return Deviations.of(shares * (slopes - sum_of_products(shares, slopes)), design)

    def needs_replicates(self, index: int) -> bool:
        """The variance has a closed form."""
        return False

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """On Fisher's scale."""
        return evidence.robust(logarithmic=True)
