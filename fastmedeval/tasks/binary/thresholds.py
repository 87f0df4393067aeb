"""Score 2x2 tables at fixed thresholds. One pass over the rows serves every threshold."""

import math
from functools import cached_property

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Request
from fastmedeval.inference.design import Chunk
from fastmedeval.inference.units import UnitSums
from fastmedeval.kernels.ranking.locate import WINDOW, Index, build_index
from fastmedeval.kernels.ranking.tables import FN, TN
from fastmedeval.tasks.binary.predictions import Predictions, bins_among
from fastmedeval.tasks.binary.table import TablesScorer
from fastmedeval.tasks.binary.unit_tables import UnitTables

_WORTH_A_SWEEP = 4  # thresholds
Window = tuple[float, float]
"""Scores from the first value up to, but without, the second are called positive."""


class TableScorer(TablesScorer[Predictions]):
    """Bin `2 k + label` holds the rows whose scores reach `k` of the cuts."""

    @staticmethod
    def _window(request: Request) -> Window:
        if request.cut is not None:
            return request.cut, math.inf
        if isinstance(request.threshold, tuple):
            return request.threshold
        return -math.inf if request.threshold is None else request.threshold, math.inf

    def in_score_terms(self, thresholds: Floats) -> Array:
        """Turn thresholds into values that the prepared scores can be compared with."""
        return self.data.in_score_terms(thresholds)

    @cached_property
    def _cuts(self) -> tuple[Index, Array, list[int]]:
        """The distinct cuts, the range of levels that each table calls positive, and `table_of`."""
        windows = self.in_score_terms(np.array(list(map(self._window, self.requests))))
        cuts = np.unique(windows[np.isfinite(windows)])
        levels = np.searchsorted(cuts, windows, side="right") + (windows == math.inf)
        tables: dict[tuple[int, ...], int] = {}
        table_of = [tables.setdefault(tuple(window), len(tables)) for window in levels.tolist()]
        return build_index(cuts), np.array(list(tables)), table_of

    @property
    def table_of(self) -> list[int]:
        """Requests that call the same scores positive share a table."""
        return self._cuts[2]

    @property
    def n_bins(self) -> int:
        """Two for each level of scores."""
        return 2 * (len(self._cuts[0].edges) - WINDOW) + 2

    def bins(self, chunk: Chunk) -> Codes:
        """Bin the rows by level and class."""
        return bins_among(self._cuts[0], self.data.read(chunk))

    def tables(self, totals: Array) -> Array:
        """Take only sums, so that an empty cell is exactly 0."""
        levels, (first, stop) = totals.reshape(-1, 2, totals.shape[-1])[:, ::-1], self._cuts[1].T
        nothing = np.zeros_like(levels[:1])
        below = np.concatenate([nothing, np.cumsum(levels, axis=0)])
        above = np.concatenate([np.cumsum(levels[::-1], axis=0)[::-1], nothing])
        called = above[first]
        for table in np.flatnonzero(stop < len(levels)).tolist():
            called[table] = levels[first[table] : stop[table]].sum(axis=0)
        return np.concatenate([called, below[first] + above[stop]], axis=1).swapaxes(0, 1)

    def cell_of_bin(self, table: int) -> Array:
        """The levels within the table's window are called positive."""
        first, stop = self._cuts[1][table].tolist()
        cells = np.full(self.n_bins, TN, np.uint8)
        cells[1::2] = FN
        cells[2 * first : 2 * stop] -= 2
        return cells

    @classmethod
    def batch(cls, request: Request) -> bool:
        """The points of curves go apart, because they are never resampled."""
        return request.point is None

    @cached_property
    def swept(self) -> UnitTables | None:
        """The sweep serves many thresholds of clustered rows without weights or strata."""
        design, (first, stop) = self.data.design, self._cuts[1].T
        applies = design.is_clustered and not (design.is_stratified or design.is_weighted)
        if not applies or len(first) < _WORTH_A_SWEEP or stop.min() < self.n_bins // 2:
            return None
        return UnitTables(self.bins, self.n_bins, first, design)


class WindowScorer(TableScorer):
    """Scores shares within narrow windows of scores, from each unit's sums by class and by bin."""

    @cached_property
    def _by_bin(self) -> UnitSums:
        rows, columns = self.snapshot(), frozen(np.arange(2, 2 + self.n_bins, dtype=np.uint8))

        def add(chunk: Chunk, out: Floats) -> None:
            chunk.add_by_class(chunk.weights, out, rows.data.read(chunk).labels)
            chunk.add(chunk.weights, out, rows.bins(chunk), columns)

        return UnitSums(self.data.design, 2 + self.n_bins, add)

    def in_columns(self, table: int, by_cell: list[float]) -> tuple[UnitSums, list[float], int]:
        """All rows count as called negative, and those in the window make up the difference."""
        (tp, fp, fn, tn), (first, stop) = by_cell, self._cuts[1][table].tolist()
        return self._by_bin, [fn, tn, *[0.0] * (2 * first), *[fp - tn, tp - fn] * (stop - first)], 0
