"""Score 64 replicates at once under `counts[unit, lane]`.

An *entry* is a row, or a row that stands for a cell. It weighs its unit's count times its
own weight. `starts` gives the first entry of each bin.
"""

from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.ranking.sweep import TINY
from fastmedeval.kernels.resampling.draws import LANES, NARROW_RUN
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import convert, count, full, load, prefetch, store, where

u64 = np.uint64
_AHEAD = 64  # entries between asking for a unit's counts and using them
STRIP = 16  # lanes that are handled together where all of them would take too much memory


@helper
def _counts_of(counts: Array, units: Codes, entry: int) -> Any:
    prefetch(counts, units[u64(min(entry + _AHEAD, len(units) - 1))] * LANES)
    return load(counts, units[u64(entry)] * LANES, LANES)


@helper
def _weigh(
    counts: Array,
    units: Codes,
    weights: Floats | None,
    start: int,
    stop: int,
    dtype: type = np.float64,
) -> Any:
    if weights is None:
        drawn = full(np.uint32(0), LANES)
        while stop - start > 3 and counts.itemsize == 1:
            narrow, end = full(np.uint16(0), LANES), min(start + NARROW_RUN, stop)
            for entry in range(start, end):
                narrow += convert(_counts_of(counts, units, entry), np.uint16)
            drawn, start = drawn + convert(narrow, np.uint32), end
        for entry in range(start, stop):
            drawn += convert(_counts_of(counts, units, entry), np.uint32)
        return convert(drawn, dtype)
    total = full(0.0, LANES)
    for entry in range(start, stop):
        total += convert(_counts_of(counts, units, entry), np.float64) * weights[u64(entry)]
    return convert(total, dtype)


@kernel
def weigh_bins(counts: Array, units: Codes, weights: Floats | None, starts: Array) -> Floats:
    """The weight of each bin's entries, as `[bin, lane]`."""
    sums = np.empty((len(starts) - 1, LANES))
    for index in range(len(sums)):
        store(sums, index * LANES, _weigh(counts, units, weights, starts[index], starts[index + 1]))
    return sums


@kernel
def sweep_lanes(
    counts: Array, units: Codes, weights: Floats | None, starts: Array, areas: Floats
) -> None:
    """Each lane's AUROC and average precision. The bins are slots, from the highest down."""
    tp = fp = misordered = precisions = full(0.0, LANES)
    for slot in range(0, len(starts) - 2, 3):
        above, on_edge, tied, below = (
            starts[slot],
            starts[slot + 1],
            starts[slot + 2],
            starts[slot + 3],
        )
        if above < on_edge:
            fp += _weigh(counts, units, weights, above, on_edge)
        found = _weigh(counts, units, weights, on_edge, tied)
        tp += found
        if tied < below:
            tied_negatives = _weigh(counts, units, weights, tied, below)
            fp += tied_negatives
            misordered += found * (fp - tied_negatives * 0.5)
        else:
            misordered += found * fp
        precisions += found * (tp / (tp + fp + TINY))
    pairs = tp * (fp + _weigh(counts, units, weights, starts[-2], starts[-1]))
    auroc, average_precision = (pairs - misordered) / pairs, precisions / tp
    store(areas, 0, where(auroc < 0.0, full(0.0, LANES), auroc))  # weights can round past the ends
    store(areas, LANES, where(average_precision > 1.0, full(1.0, LANES), average_precision))


@helper
def _n_past(values: Any, reach: Floats, side: int) -> Any:
    return count(convert(values, np.float64) > load(reach, side * LANES, LANES))


@helper
def _keep(out: Array, corner: int, first_lane: int, values: Any, scratch: Array) -> None:
    if out.shape[1] == LANES:
        store(out, corner * LANES, values)
        return
    store(scratch, 0, values)
    for lane in range(0, out.shape[1], STRIP):
        store(out, corner * out.shape[1] + lane, load(scratch, first_lane + lane, STRIP))


@kernel
def lane_corners(
    counts: Array,
    units: Codes,
    weights: Floats | None,
    starts: Array,
    reach: Floats,
    first_lane: int,
    out: tuple[Array, Array, Array],
) -> int:
    """Write the arrays of a `Roc` for the lanes from `first_lane` on, and count its corners."""
    (tps, fps, fps_above), dtype = out, out[0].dtype.type
    scratch = np.empty(LANES, dtype)
    tp = fp = full(dtype(0), LANES)
    tps[0] = fps[0] = fps_above[0] = 0
    last_slot = len(starts) - 1  # slots from here on count as empty
    for corner in range(1, len(tps)):
        slot = 3 * (corner - 1)
        above, on_edge = starts[min(slot, last_slot)], starts[min(slot + 1, last_slot)]
        tied, below = starts[min(slot + 2, last_slot)], starts[min(slot + 3, last_slot)]
        fp += _weigh(counts, units, weights, above, on_edge, dtype)
        _keep(fps_above, corner, first_lane, fp, scratch)
        tp += _weigh(counts, units, weights, on_edge, tied, dtype)
        _keep(tps, corner, first_lane, tp, scratch)
        if tied < below:
            fp += _weigh(counts, units, weights, tied, below, dtype)
        _keep(fps, corner, first_lane, fp, scratch)
        if slot >= last_slot:
            return corner + 1
        if corner % 64 == 0 and max(_n_past(tp, reach, 0), _n_past(fp, reach, 1)) == LANES:
            last_slot = slot + 3
    return len(tps)


@kernel
def sum_bins(
    counts: Array, units: Codes, features: Floats, starts: Array, first_lane: int, out: Floats
) -> None:
    """`out[bin, feature, lane]`: the sum of `features[entry, feature]` times the counts.

    `out` may cover any whole number of strips of lanes, from `first_lane` on.
    """
    _, n_features, n_lanes = out.shape
    out[:] = 0.0
    for index in range(len(starts) - 1):
        for entry in range(starts[index], starts[index + 1]):
            prefetch(counts, units[u64(min(entry + _AHEAD, len(units) - 1))] * LANES + first_lane)
            unit_start = units[u64(entry)] * LANES + first_lane
            for lane in range(0, n_lanes, STRIP):
                drawn = convert(load(counts, unit_start + lane, STRIP), np.float64)
                for feature in range(n_features):
                    place = (index * n_features + feature) * n_lanes + lane
                    added = drawn * features[u64(entry), feature]
                    store(out, place, load(out, place, STRIP) + added)


@kernel
def split_bins(
    counts: Array, units: Codes, weights: Floats | None, starts: Array, slots: Codes, stops: Array
) -> Floats:
    """`[side, bin, lane]`: the weight of entries whose slot is before the lane's stop, or not."""
    n_bins = len(starts) - 1
    sums, stop = np.empty((2, n_bins, LANES)), load(stops, 0, LANES)
    for index in range(n_bins):
        before = after = full(0.0, LANES)
        for entry in range(starts[index], starts[index + 1]):
            weight = _weigh(counts, units, weights, entry, entry + 1)
            taken = where(stop > slots[u64(entry)], weight, 0.0)
            before += taken
            after += weight - taken
        store(sums, index * LANES, before)
        store(sums, (n_bins + index) * LANES, after)
    return sums


@kernel
def middle_entries(counts: Array, units: Codes, weights: Floats | None) -> Array:
    """Find each lane's first entry that reaches half the total weight, and the first past it.

    Both are one beyond the last entry where there is no weight.
    """
    half = _weigh(counts, units, weights, 0, len(units)) * 0.5
    short_of, past = where(half > 0.0, half * (1 - 1e-12), 1.0), half * (1 + 1e-12)
    reached, before, not_past = (
        full(0.0, LANES),
        full(np.uint32(0), LANES),
        full(np.uint32(0), LANES),
    )
    for entry in range(len(units)):
        reached += _weigh(counts, units, weights, entry, entry + 1)
        before = where(reached < short_of, before + 1, before)
        not_past = where(reached > past, not_past, not_past + 1)
    middles = np.empty((2, LANES), np.uint32)
    store(middles, 0, before)
    store(middles, LANES, not_past)
    return middles
