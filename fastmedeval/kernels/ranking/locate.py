"""Place scores among sorted distinct values, the edges, without sorting the scores.

A score's bits say roughly where it lies. A coarse table interpolates that into a bucket
of about two edges, a fine table gives the bucket's first edge, and one vector comparison
finishes the search. The tables only decide where the search starts: the answer is exact.

A row's *slot* is `3 * rank` if it lies between edge `rank - 1` and edge `rank`,
`3 * rank + 1` if it is a negative on that edge, and `3 * rank + 2` if it is a positive.
A positive between edges gets `3 * rank + 1`. A *tally* holds the weight in each slot, and
needs every positive to lie on an edge.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Bools, Floats, Scores
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import (
    as_word,
    convert,
    count,
    float_bits,
    full,
    larger,
    load,
    lowest_bit,
    smaller,
    store,
    where,
)

WINDOW = 8
BLOCK = 512  # short passes over a block overlap their cache misses; one long pass cannot
_MAX_CELLS = 4096
FEW_EDGES = 20
_BANKS, _FEW_SLOTS, _ROWS_TO_BANK = 4, 1024, 32
_PILE = 64  # the middle half of the edges is so many times narrower than all, and than its size
i32, u32, u64 = np.int32, np.uint32, np.uint64
Scratch = tuple[Scores, Array]  # for a block: the edge above each row, and the unfinished rows


class KeyMap(NamedTuple):
    """A map from scores to integers that keeps their order and spreads the edges out.

    It is logarithmic toward the origin and toward the top edge, where probabilities pile up.
    """

    origin: float  # zero, unless the edges pile up elsewhere
    middle: float  # where the two logarithms meet
    top: float
    floor: int  # the bits of the smallest distance from the origin to an edge
    top_floor: int  # and from the top
    shift: int  # the last bits that keys do without, so as to fit


class Index(NamedTuple):
    """The edges and the tables that find them."""

    edges: Scores  # ascending, then WINDOW infinities
    coarse: Array  # the first bucket of each cell of the key range
    fine: Array  # the first edge of each bucket
    key_map: KeyMap
    longest: Array  # one number: the edges of the longest bucket


@helper
def _spread(distance: float, floor: np.int32, shift: np.int32) -> np.int32:
    key = i32(larger(i32(float_bits(distance) - floor), i32(0)) >> shift)
    return i32(-key) if distance < 0 else key


@helper
def _key(score: Any, origin: Any, middle: Any, top: Any, key_map: KeyMap) -> np.int32:
    shift = i32(key_map.shift & 3)
    lower = _spread(smaller(score, middle) - origin, i32(key_map.floor), shift)
    upper = _spread(top - larger(score, middle), i32(key_map.top_floor), shift)
    return i32(lower - upper)


@helper
def _fit_keys(edges: Scores) -> KeyMap:
    """Fit the map to distinct, ascending edges, of which there is at least one."""
    float_type, size = edges.dtype.type, len(edges)
    bottom, median, top = edges[0], edges[size // 2], edges[-1]
    origin, middle = float_type(0), larger(float_type(smaller(top / 2, top * 2)), bottom)
    if (edges[3 * size // 4] - edges[size // 4]) * _PILE < smaller(abs(median), top - bottom):
        origin, middle = median, smaller(float_type(median / 2 + top / 2), top)
    smallest: Any = i32(2**31 - 1)
    for edge in edges:
        magnitude = float_bits(edge - origin)
        smallest = smaller(smallest, magnitude if magnitude else smallest)
    top_floor = larger(float_bits(top - edges[larger(size - 2, 0)]) - 1, 0)
    widest = larger(float_bits(bottom - origin), float_bits(top - origin))
    widest = larger(widest, float_bits(top - middle))
    shift = 0 if widest - smaller(smallest - 1, top_floor) < 1 << 29 else 2
    return KeyMap(
        np.float64(origin), np.float64(middle), np.float64(top), smallest - 1, top_floor, shift
    )


@helper
def positions(index: Index, scores: Scores, out: Array) -> None:
    """Each score's cell in the upper bits, and its place in that cell in the lower 16."""
    key_map, float_type = index.key_map, index.edges.dtype.type  # narrow types fill more lanes
    origin, middle, top = (
        float_type(key_map.origin),
        float_type(key_map.middle),
        float_type(key_map.top),
    )
    bottom = smaller(index.edges[0], top)
    lowest = _key(bottom, origin, middle, top, key_map)
    span = _key(top, origin, middle, top, key_map) - lowest
    stretch = np.float32((len(index.coarse) - 1) * 65535.0 / (span + 1))
    for i in range(len(scores)):
        key = _key(
            smaller(larger(float_type(scores[i]), bottom), top), origin, middle, top, key_map
        )
        out[i] = i32(np.float32(i32(key - lowest)) * stretch)


@helper
def _bucket(coarse: Array, position: np.uint32) -> np.uint64:
    cell, fraction = u64(position) >> u64(16), u64(position) & u64(0xFFFF)
    first = u64(coarse[cell])
    return first + ((u64(coarse[cell + u64(1)]) - first) * fraction >> u64(16))


@kernel
def copy_distinct(ascending: Scores, out: Scores) -> int:
    """Copy the distinct values of a sorted array, in place if need be, and count them."""
    size, previous = u64(0), -np.inf
    for i in range(len(ascending)):
        score = ascending[i]
        out[size] = score
        size += u64(score != previous)
        previous = score
    return int(np.int64(size))


@kernel
def build_index(ascending: Scores) -> Index:
    """Index the distinct values of a sorted array."""
    edges = np.empty(len(ascending) + WINDOW, ascending.dtype)
    size = copy_distinct(ascending, edges)
    for i in range(WINDOW):
        edges[size + i] = np.inf

    key_map = _fit_keys(edges[:size]) if size else KeyMap(0.0, 0.0, 0.0, 0, 0, 0)
    coarse = np.zeros(smaller(size // 4 + 1, _MAX_CELLS) + 1, np.uint32)
    fine = np.zeros(size // 2 + 2, np.uint32)
    index = Index(edges[: size + WINDOW], coarse, fine, key_map, np.zeros(1, np.uint32))
    places = np.empty(size, np.uint32)
    positions(index, edges[:size], places)
    for i in range(size):
        coarse[(u64(places[i]) >> u64(16)) + u64(1)] = (i + 1) >> 1
    _fill_forward(coarse)
    for i in range(size):
        fine[_bucket(coarse, places[i]) + u64(1)] = i + 1
    _fill_forward(fine)
    longest = u32(0)
    for i in range(len(fine) - 1):
        longest = larger(longest, u32(fine[i + 1] - fine[i]))
    index.longest[0] = longest
    return index


@helper
def _fill_forward(table: Array) -> None:
    running = table[0]
    for i in range(len(table)):
        running = larger(running, table[i])
        table[i] = running


@helper
def _bisect(index: Index, scores: Scores, rows: Array, ranks: Array) -> None:
    """Finish the search of rows in long buckets, in step, so that their loads overlap."""
    edges, step = index.edges, u64(1)
    while step + step < index.longest[0]:
        step += step
    while step:
        for row in rows:
            ahead = smaller(u64(ranks[row]) + step, u64(len(edges) - 1))
            ranks[row] += step * u64(edges[ahead] < scores[row])
        step >>= u64(1)


@helper
def _slots_by_comparison(edges: Scores, labels: Bools, scores: Scores, slots: Array) -> None:
    """Compare every score with every edge, which beats the tables for a few edges."""
    for i in range(len(scores)):
        slots[i] = labels[i]
    for edge in edges[:-WINDOW]:
        for i in range(len(scores)):
            slots[i] += 3 if scores[i] > edge else scores[i] == edge


@helper
def _slots_by_table(
    index: Index, labels: Bools, scores: Scores, slots: Array, scratch: Scratch
) -> None:
    edges, (above, unfinished), n_unfinished = index.edges, scratch, 0
    positions(index, scores, slots)
    for i in range(len(scores)):
        slots[i] = index.fine[_bucket(index.coarse, slots[i])]
    for i in range(len(scores)):
        rank = u64(slots[i]) + count(load(edges, slots[i], WINDOW) < scores[i])
        slots[i], above[i] = rank, edges[rank]
    for start in range(0, len(scores), 64):
        short = ~u64(0) >> u64(larger(start + 64 - len(scores), 0))
        if start + 64 <= len(scores):
            short = as_word(load(above, start, 64) < load(scores, start, 64))
        while short:  # the few whose bucket is longer than the window
            row = start + np.int64(lowest_bit(short))
            unfinished[n_unfinished] = row
            n_unfinished += above[row] < scores[row]
            short &= short - u64(1)
    _bisect(index, scores, unfinished[:n_unfinished], slots)
    for row in unfinished[:n_unfinished]:
        slots[row] += u32(1)
        above[row] = edges[slots[row]]
    for i in range(len(scores)):
        slots[i] = u32(u32(3) * slots[i]) + u32(above[i] == scores[i]) + u32(labels[i])


@helper
def _locate_block(
    index: Index, labels: Bools, scores: Scores, slots: Array, scratch: Scratch
) -> None:
    if len(index.edges) <= FEW_EDGES + WINDOW:
        _slots_by_comparison(index.edges, labels, scores, slots)
    else:
        _slots_by_table(index, labels, scores, slots, scratch)


@kernel
def locate(index: Index, labels: Bools, scores: Scores, slots: Array) -> None:
    """Write each row's slot."""
    scratch = np.empty(BLOCK, scores.dtype), np.empty(BLOCK, np.uint32)
    for start in range(0, len(scores), BLOCK):
        stop = start + BLOCK
        _locate_block(index, labels[start:stop], scores[start:stop], slots[start:stop], scratch)


def bin_rows(index: Index, labels: Bools, scores: Scores, bins: Array) -> None:
    """Write twice the number of edges that each score reaches, plus the label."""
    if len(index.edges) <= FEW_EDGES + WINDOW:
        _bins_by_comparison(index.edges[:-WINDOW], labels, scores, bins)
    else:
        locate(index, labels, scores, bins)
        _slots_to_bins(labels, bins)


@kernel
def bin_by_position(
    index: Index, table: Array, shift: int, ends: Scores, labels: Bools, scores: Scores, bins: Array
) -> None:
    """Write `table[position >> shift]` plus the label, which needs no search.

    Scores pile up at their `ends`, so those there or beyond get 0 or `table[-1] + 2` instead.
    """
    places, bottom, top, last = np.empty(BLOCK, np.uint32), ends[0], ends[1], table[-1] + 2
    for start in range(0, len(scores), BLOCK):
        stop = start + BLOCK
        block, positive, found = scores[start:stop], labels[start:stop], bins[start:stop]
        positions(index, block, places)
        for i in range(len(block)):
            found[i] = table[u64(places[i]) >> u64(shift)]
        for i in range(len(block)):
            inner = found[i] * (block[i] > bottom)
            found[i] = (last if block[i] >= top else inner) + positive[i]


@kernel
def edge_positions(index: Index) -> Array:
    """The `positions` of the edges."""
    places = np.empty(len(index.edges) - WINDOW, np.uint32)
    positions(index, index.edges[:-WINDOW], places)
    return places


@kernel
def _slots_to_bins(labels: Bools, slots: Array) -> None:
    for i in range(len(slots)):
        slots[i] = u32(slots[i] + u32(2) - labels[i]) // u32(3) * u32(2) + labels[i]


@kernel
def _bins_by_comparison(edges: Scores, labels: Bools, scores: Scores, bins: Array) -> None:
    whole = len(scores) - len(scores) % 16
    for start in range(0, whole, 16):
        block, reached = load(scores, start, 16), full(scores.dtype.type(0), 16)
        for edge in edges:
            reached = where(block >= edge, reached + 2, reached)
        store(
            bins, start, convert(reached, np.uint32) + convert(load(labels, start, 16), np.uint32)
        )
    for i in range(whole, len(scores)):
        bins[i] = labels[i]
        for edge in edges:
            bins[i] += 2 * (scores[i] >= edge)


@kernel
def add_rows(
    index: Index, labels: Bools, scores: Scores, weights: Floats | None, tally: Array
) -> None:
    """Add each row's weight, or 1, to its slot of the tally."""
    slots = np.empty(BLOCK, np.uint32)
    scratch = np.empty(BLOCK, scores.dtype), np.empty(BLOCK, np.uint32)
    # Among few slots, each sum would wait for the one before; several banks take turns.
    has_banks = len(tally) * _ROWS_TO_BANK < len(scores) and len(tally) < _FEW_SLOTS
    sums = np.zeros(_BANKS * len(tally), tally.dtype) if has_banks else tally
    for start in range(0, len(scores), BLOCK):
        block = scores[start : start + BLOCK]
        _locate_block(index, labels[start : start + BLOCK], block, slots, scratch)
        for i in range(len(block) * has_banks):
            slots[i] = u32(slots[i] * u32(_BANKS)) + u32(i % _BANKS)
        for i in range(len(block)):
            if weights is None:
                sums[slots[i]] += np.uint32(1)
            else:
                sums[slots[i]] += weights[u64(start + i)]
    for i in range(len(sums) * has_banks):
        tally[i // _BANKS] += sums[i]


@kernel
def count_on_edges(ascending: Scores, only_positives: bool, tally: Array) -> None:
    """Count the scores that gave the edges, which needs no search.

    If they are of both classes, the tally must hold the positives already.
    """
    slot, run, previous = -1, 0, -np.inf
    for score in ascending:
        is_new = score != previous
        slot, run, previous = slot + 3 * is_new, run * (not is_new) + 1, score
        if only_positives:
            tally[u64(slot)] = run
        else:
            tally[u64(slot - 1)] = run - tally[u64(slot)]
