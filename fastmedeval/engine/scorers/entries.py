"""The rows that count in a replicate, sorted into bins for the lane kernels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.inference.bootstrap import Draws
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.resampling.lanes import STRIP, sum_bins, weigh_bins

_SUMS_IN_CACHE = 1 << 12


class Entries(NamedTuple):
    """The rows that stand for units, in order of their bins, as the lane kernels take them."""

    rows: Codes
    units: Codes
    weights: Floats | None
    starts: Array

    @classmethod
    def sort(cls, bins: Codes, n_bins: int, row_units: Codes, weights: Floats | None) -> Entries:
        """Keep the rows that stand for a unit, in order of their bins."""
        rows, starts = group_rows(frozen(np.where(row_units < 0, np.int32(-1), bins)), n_bins)
        return cls(rows, row_units.take(rows), None if weights is None else weights[rows], starts)

    def weight_column(self) -> Floats:
        """The weights as the only feature."""
        return (np.ones(len(self.rows)) if self.weights is None else self.weights)[:, None]

    def totals(self, draws: Draws) -> Floats:
        """Each bin's weight, as `[bin, lane]`."""
        return weigh_bins(draws.counts, self.units, self.weights, self.starts)

    def sums(self, draws: Draws, features: Floats | None) -> Iterator[tuple[int, Floats]]:
        """`[bin, feature, lane]` totals and their first lane: in strips, if they are many.

        Without `features`, the weight is the only one.
        """
        if features is None:
            if len(self.starts) <= _SUMS_IN_CACHE:
                yield 0, self.totals(draws)[:, None]
                return
            features = self.weight_column()
        shape = len(self.starts) - 1, features.shape[1]
        width = LANES if shape[0] * shape[1] <= _SUMS_IN_CACHE else STRIP
        totals = np.empty((*shape, width))
        for first_lane in range(0, draws.n_lanes, width):
            sum_bins(draws.counts, self.units, features, self.starts, first_lane, totals)
            yield first_lane, totals
