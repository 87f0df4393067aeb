"""How the clusters' 2x2 tables vary, at all thresholds from one pass over the rows."""

from collections.abc import Sequence

import numpy as np

from fastmedeval.arrays import Codes, Floats, frozen
from fastmedeval.inference.design import Design
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.ranking.tables import sweep_unit_tables

_SETS = np.arange(16)
_ROUNDING = 1e-14  # of a sum whose terms cancel, as a share of their sizes


class UnitTables:
    """Without strata or weights. A threshold is named by the lowest level that it calls."""

    def __init__(self, bins: Codes, n_bins: int, design: Design) -> None:
        assert design.cluster is not None
        rows, starts = group_rows(bins, n_bins)
        self._n_units = design.n_units
        units = frozen(design.cluster.take(rows))
        self._products, self._filled = sweep_unit_tables(starts, units, design.n_units)

    def variance(self, level: int, slopes: Floats) -> float:
        """Of a statistic with these derivatives by the cells, by the delta method."""
        if self._n_units < 2:
            return np.nan
        terms = self._products[level] * slopes * slopes[:, None]
        total = float(terms.sum())
        is_rounding = total < _ROUNDING * np.abs(terms).sum()
        return 0.0 if is_rounding else total * self._n_units / (self._n_units - 1)

    def count_and_size(self, level: int, cells: Sequence[int], total: float) -> tuple[int, float]:
        """The units with rows in these cells, which hold `total`, and Kish's effective number."""
        count = self._filled[level, _SETS & sum(1 << cell for cell in cells) > 0].sum()
        squares = self._products[level].take(cells, 0).take(cells, 1).sum()
        return int(count), float(total * total / (squares or 1.0))
