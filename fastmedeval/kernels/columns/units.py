"""Sum rows within their units, and measure how combinations of those sums vary.

The rows come in order of their units.
"""

from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.runtime.jit import kernel
from fastmedeval.kernels.runtime.simd import full, load, store, where

u64 = np.uint64
_TILE, _STRIP, _WIDTH = 128, 32, 8
N_SUMS = 5  # the moments that add up; the two after them are maxima


class Combinations(NamedTuple):
    """Weighted sums of columns. Each is a further column, which the later ones may use."""

    starts: Array  # each one's first term
    columns: Array  # by term
    coefficients: Floats


@kernel
def renumber_units(cluster: Codes, rows: Codes, codes: Codes, units: Codes) -> int:
    """Number the units of some ascending rows from 0, list them, and count them."""
    n_units, previous = u64(0), -1
    for i in range(len(rows)):
        unit = cluster[u64(rows[i])]
        n_units += u64(unit != previous)
        codes[i], units[n_units - u64(1)], previous = n_units - u64(1), unit, unit
    return int(np.int64(n_units))


@kernel
def count_units(cluster: Codes, codes: Codes, n_codes: int) -> Array:
    """Count the units in which each code occurs."""
    counts, last_unit = np.zeros(n_codes, np.int64), np.full(n_codes, -1)
    for row in range(len(codes)):
        code = u64(codes[row])
        counts[code] += last_unit[code] != cluster[row]
        last_unit[code] = cluster[row]
    return counts


@kernel
def add_by_unit(
    units: Codes | None,
    bins: Codes | None,
    column_of_bin: Array,
    values: Floats | None,
    out: Floats,
) -> None:
    """Add each row's value, or 1, to `out[column, unit]`.

    Units count from the first row's. Without `units`, each row is one.
    """
    first = 0 if units is None else units[0]
    for row in range(out.shape[1] if units is None else len(units)):
        column = u64(0) if bins is None else u64(column_of_bin[u64(bins[row])])
        unit = u64(row) if units is None else u64(units[row] - first)
        out[column, unit] += 1.0 if values is None else values[row]


@kernel
def combine(columns: Floats, plan: Combinations, repeats: Floats | None, kept: Floats) -> Floats:
    """Each combination's moments over the units, each of which may occur `repeats` times.

    They are the number above 0, the sums of the first four powers, and the largest
    value and negated value. `kept[combination, unit]` gets the values, unless it is empty.
    """
    (n_columns, n_units), n_results = columns.shape, len(plan.starts) - 1
    tile, times = np.zeros((n_columns + n_results, _TILE)), np.ones(_TILE)
    lanes = np.zeros((n_results, N_SUMS + 2, _WIDTH))
    for first in range(0, n_units, _TILE):
        size = min(n_units - first, _TILE)
        for column in range(n_columns):
            source, target = columns[column, first : first + size], tile[column]
            for unit in range(size):
                target[unit] = source[unit]
            for unit in range(size, _TILE):
                target[unit] = 0.0
        if repeats is not None:
            for unit in range(size):
                times[unit] = repeats[first + unit]
        for result in range(n_results):
            at, result_start = result * (N_SUMS + 2) * _WIDTH, (n_columns + result) * _TILE
            for start in range(0, _TILE, _STRIP):
                value = full(0.0, _STRIP)
                for term in range(u64(plan.starts[result]), u64(plan.starts[result + 1])):
                    addend = load(tile, plan.columns[term] * _TILE + start, _STRIP)
                    value += addend * plan.coefficients[term]
                store(tile, result_start + start, value)
            filled = total = second = third = fourth = full(0.0, _WIDTH)
            highest, lowest = load(lanes, at + 5 * _WIDTH, _WIDTH), full(0.0, _WIDTH)
            for start in range(0, _TILE, _WIDTH):
                x = load(tile, result_start + start, _WIDTH)
                count = full(1.0, _WIDTH) if repeats is None else load(times, start, _WIDTH)
                square = x * x
                filled += where(x > 0.0, count, 0.0)
                total += count * x
                second += count * square
                third += count * square * x
                fourth += count * square * square
                highest, lowest = where(x > highest, x, highest), where(x < lowest, x, lowest)
            for moment, added in enumerate((filled, total, second, third, fourth)):
                place = at + moment * _WIDTH
                store(lanes, place, load(lanes, place, _WIDTH) + added)
            known, lowest = load(lanes, at + 6 * _WIDTH, _WIDTH), lowest * -1.0
            store(lanes, at + 5 * _WIDTH, highest)
            store(lanes, at + 6 * _WIDTH, where(lowest > known, lowest, known))
            for unit in range(size if len(kept) else 0):
                kept[result, first + unit] = tile[n_columns + result, unit]
    moments = np.zeros((n_results, N_SUMS + 2))
    for result in range(n_results):
        for moment in range(N_SUMS + 2):
            for lane in range(_WIDTH):
                known_so_far, more = moments[result, moment], lanes[result, moment, lane]
                is_sum = moment < N_SUMS
                moments[result, moment] = known_so_far + more if is_sum else max(known_so_far, more)
    return moments
