"""Follow each unit's own 2x2 table as a threshold falls."""

import numpy as np

from fastmedeval.arrays import Array, Codes
from fastmedeval.kernels.runtime.jit import kernel

TP, FP, FN, TN = range(4)


@kernel
def sweep_unit_tables(starts: Array, units: Codes, n_units: int) -> tuple[Array, Array]:
    """Exact sums over the units, for a threshold below each level of scores and one above all.

    The rows come in bins `2 * level + label`, which begin at `starts`. The results are the
    products of the cells `[threshold, cell, cell]`, and `[threshold, cells]`: the number of units
    that have rows in just these cells, as bits.
    """
    n_levels = len(starts) // 2
    tables = np.zeros((n_units, 4), np.int32)
    products, filled = (
        np.zeros((n_levels + 1, 4, 4), np.int64),
        np.zeros((n_levels + 1, 16), np.int64),
    )

    def count(unit: int, level: int, sign: int) -> None:
        cells = 0
        for cell in range(4):
            cells |= (tables[unit, cell] > 0) << cell
            for other in range(4):
                products[level, cell, other] += sign * tables[unit, cell] * tables[unit, other]
        filled[level, cells] += sign

    for own in range(2 * n_levels):
        for row in range(starts[own], starts[own + 1]):
            tables[units[row], TN - own % 2] += 1
    for unit in range(n_units):
        count(unit, n_levels, 1)
    for level in range(n_levels - 1, -1, -1):
        for cell in range(16):
            filled[level, cell] = filled[level + 1, cell]
            products[level, cell // 4, cell % 4] = products[level + 1, cell // 4, cell % 4]
        for label in range(2):
            for row in range(starts[2 * level + label], starts[2 * level + label + 1]):
                count(units[row], level, -1)
                tables[units[row], TN - label] -= 1
                tables[units[row], FP - label] += 1
                count(units[row], level, 1)
    return products, filled
