"""How the clusters' 2x2 tables vary, at all thresholds from one pass over the rows."""

from collections.abc import Callable, Sequence

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.ranking.tables import sweep_unit_tables

_SETS = np.arange(16)
_ROUNDING = 1e-14  # of a sum whose terms cancel, as a share of their sizes


class UnitTables:
    """Sums over units without strata or weights, for the tables at some levels of scores."""

    def __init__(
        self, bins: Callable[[Chunk], Codes], n_bins: int, levels: Array, design: Design
    ) -> None:
        def sweep(chunk: Chunk) -> Array:
            assert chunk.cluster is not None
            rows, starts = group_rows(bins(chunk), n_bins)
            units = frozen(chunk.cluster.take(rows) - chunk.cluster[0])
            return sweep_unit_tables(starts, units, chunk.n_units)

        products, self._filled = design.reduce(sweep)[:, levels]
        self._products = products.reshape(-1, 4, 4).astype(float)

    def sums_of_squares(self, tables: Array, slopes: Floats) -> Floats:
        """Square and add up the units' influence, given its derivatives by some tables' cells."""
        terms = self._products[tables] * slopes[:, None] * slopes[:, :, None]
        totals = terms.sum(axis=(1, 2))
        return np.where(totals < _ROUNDING * np.abs(terms).sum(axis=(1, 2)), 0.0, totals)

    def counts_and_squares(self, cells: Sequence[int]) -> tuple[Array, Floats]:
        """For each table, count the units with rows in these cells, and square their numbers."""
        counts = self._filled[:, _SETS & sum(1 << cell for cell in cells) > 0].sum(axis=1)
        return counts, self._products.take(cells, 1).take(cells, 2).sum(axis=(1, 2))
