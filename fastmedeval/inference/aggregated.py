"""Cohorts in which one row stands for many equal ones, and its weight is their number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastmedeval.arrays import Array, Bools, Floats, frozen
from fastmedeval.inference.bootstrap import Multinomial, Plan, joint_cells, split_cells
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inputs.columns import MAX_ROWS
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.resampling.draws import LANES


@dataclass(frozen=True, eq=False)
class Aggregated(Design):
    """The rows behind the weights are independent, and they are the units."""

    weights: Floats = None  # type: ignore[assignment]
    is_weighted = False

    @classmethod
    def of(cls, counts: Array, n_jobs: int | None) -> Aggregated:
        """Take each row's count."""
        return cls(len(counts), int(counts.sum()), frozen(counts.astype(float)), n_jobs=n_jobs)

    @property
    def n_observed(self) -> int:
        """The sum of the counts."""
        return self.n_units

    def repeats(self, chunk: Chunk) -> Floats | None:
        """Each row stands for as many units as it weighs."""
        return chunk.weights

    def count_rows(self, rows: Bools) -> int:
        """The rows behind the flagged ones."""
        return int(self.weights[rows].sum())

    def plan(self, keys: Sequence[Array]) -> Plan:
        """The draws that the rows themselves would get."""
        return _CellPlan(self, keys)


class _CellPlan(Plan):
    """One row stands for each cell. Its count times its weight is the rows drawn there."""

    count_type = np.float64

    def __init__(self, design: Aggregated, keys: Sequence[Array]) -> None:
        cells = joint_cells(keys)
        sizes = sum_by_code(cells, design.weights, int(cells.max()) + 1).astype(np.int64)
        rows = np.empty(len(sizes), np.int64)
        rows[cells] = np.arange(design.n_rows)
        rows, self._sizes = rows[sizes > 0], sizes[sizes > 0]
        units = np.full(design.n_rows, -1, np.int32)
        units[rows] = np.arange(len(rows))
        self.n_units, self.row_units = len(rows), frozen(units)
        self._weights, self._total = design.weights[rows, None], design.n_units
        if self._total <= MAX_ROWS:
            self._narrow_type, pieces, self._starts = split_cells(self._sizes)
            self.multinomial = Multinomial(pieces, np.array([0, len(pieces)]))

    def draw(self, seed: int, block: int, counts: Array) -> None:
        """Past the kernel's 32 bits, NumPy draws."""
        if self._total > MAX_ROWS:
            generator = np.random.default_rng([seed, block])
            counts[:] = generator.multinomial(self._total, self._sizes / self._total, LANES).T
        else:
            drawn: Array = np.empty((self._starts[-1], LANES), self._narrow_type)
            self.multinomial.draw(seed, block, drawn)
            counts[:] = drawn[self._starts[:-1]]
            for cell in np.flatnonzero(np.diff(self._starts) > 1):
                counts[cell] = drawn[self._starts[cell] : self._starts[cell + 1]].sum(axis=0)
        counts /= self._weights
