"""Follow each unit's own 2x2 table as a threshold falls."""

import numpy as np

from fastmedeval.arrays import Array, Codes
from fastmedeval.kernels.runtime.jit import helper, kernel

TP, FP, FN, TN = range(4)
u64 = np.uint64


@helper
def _filled_cells(table: Array) -> int:
    return int((table[0] > 0) + 2 * (table[1] > 0) + 4 * (table[2] > 0) + 8 * (table[3] > 0))


@helper
def _change(table: Array, cell: int, step: int, products: Array, filled: Array) -> None:
    """Add a row to a cell of a unit's table, or take one away, and keep the sums up to date."""
    filled[_filled_cells(table)] -= 1
    for other in range(4):
        products[4 * cell + other] += step * table[other]
    table[cell] += step
    for other in range(4):
        products[4 * other + cell] += step * table[other]
    filled[_filled_cells(table)] += 1


@kernel
def sweep_unit_tables(starts: Array, units: Codes, n_units: int) -> Array:
    """Sum exactly over the units, for a threshold below each level of scores and one above all.

    The rows come in bins `2 * level + label`, which begin at `starts`. The result holds the
    products of the cells as `[0, threshold, 4 * cell + cell]`, and in `[1, threshold, cells]` the
    number of units that have rows in just these cells, as bits.
    """
    n_levels = len(starts) // 2
    tables, sums = np.zeros((n_units, 4), np.int64), np.zeros((2, n_levels + 1, 16), np.int64)
    products, filled = np.zeros(16, np.int64), np.zeros(16, np.int64)
    for row_bin in range(2 * n_levels):
        for row in range(starts[row_bin], starts[row_bin + 1]):
            tables[u64(units[row]), TN - row_bin % 2] += 1
    for table in tables:
        filled[_filled_cells(table)] += 1
        for cell in (FN, TN):
            for other in (FN, TN):
                products[4 * cell + other] += table[cell] * table[other]
    for level in range(n_levels, -1, -1):
        for label in range(2 * (level < n_levels)):
            for row in range(starts[2 * level + label], starts[2 * level + label + 1]):
                _change(tables[u64(units[row])], TN - label, -1, products, filled)
                _change(tables[u64(units[row])], FP - label, 1, products, filled)
        for i in range(16):
            sums[0, level, i], sums[1, level, i] = products[i], filled[i]
    return sums
