"""Weigh the pairs of a case and a row that outlasted it, in n log n.

One sweep through time keeps weights in a tree over the scores' ranks. A node has 16 children,
so the many rows touch one node a level, and only the few cases pass over a node's siblings.
"""

from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.resampling.lanes import STRIP
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import convert, full, load, prefetch, store

u64 = np.uint64
_BITS, _CHILDREN = 4, 16
_AHEAD = 16  # rows between asking for their memory and using it


class Pairs(NamedTuple):
    """Cases and rows in the order of a sweep. Equal ranks are equal scores."""

    case_ranks: Codes
    firsts: Codes  # each case is compared with the rows from this place on; ascending
    ranks: Codes
    levels: Array  # where each level of the tree starts, and then its size


def tree_levels(n_ranks: int) -> Array:
    """Lay out a tree with a leaf for each rank."""
    sizes = [n_ranks]
    while sizes[-1] > _CHILDREN or len(sizes) < 2:
        sizes.append(-(-sizes[-1] // _CHILDREN))
    return np.cumsum([0, *sizes]).astype(np.uint64)


@helper
def _node(levels: Array, level: int, rank: int) -> np.uint64:
    return u64(levels[level] + (u64(rank) >> u64(_BITS * level)))


@helper
def _lower_siblings(levels: Array, level: int, rank: int) -> tuple[np.uint64, np.uint64]:
    """The range of nodes that hold the lower ranks which no level above or below holds."""
    node = _node(levels, level, rank)
    return u64(node - ((node - levels[level]) & u64(_CHILDREN - 1))), node


@helper
def _expect(tree: Floats, levels: Array, ranks: Codes, place: int) -> None:
    """Ask for the nodes of a rank that comes soon, in the levels that outgrow the cache."""
    rank = ranks[u64(min(max(place, 0), len(ranks) - 1))]
    prefetch(tree, u64(rank))
    prefetch(tree, _lower_siblings(levels, 0, rank)[0])
    prefetch(tree, _node(levels, 1, rank))


@kernel
def weigh_outranked(pairs: Pairs, weights: Floats | None) -> Floats:
    """Give `[2, case]`: the weight of its rows with a lower score, ties by half, and of all."""
    case_ranks, firsts, ranks, levels = pairs
    tree, found = np.zeros(levels[-1]), np.empty((2, len(firsts)))
    total, stop = 0.0, len(ranks)
    for case in range(len(firsts) - 1, -1, -1):
        _expect(tree, levels, case_ranks, case - _AHEAD)
        for row in range(stop - 1, firsts[case] - 1, -1):
            prefetch(tree, ranks[u64(max(row - _AHEAD, 0))])
            weight = 1.0 if weights is None else weights[u64(row)]
            total += weight
            for level in range(len(levels) - 1):
                tree[_node(levels, level, ranks[u64(row)])] += weight
        stop, lower = firsts[case], tree[u64(case_ranks[case])] / 2
        for level in range(len(levels) - 1):
            start, own = _lower_siblings(levels, level, case_ranks[case])
            for node in range(start, own):
                lower += tree[node]
        found[0, case], found[1, case] = lower, total
    return found


@kernel
def add_outranking(
    pairs: Pairs,
    case_weights: Floats,
    weights: Floats | None,
    centre: float,
    rows: Codes,
    out: Floats,
) -> None:
    """Add to `out[rows]` each row's pairs with a higher case, less `centre` times all its pairs."""
    case_ranks, firsts, ranks, levels = pairs
    tree, total = np.zeros(levels[-1]), 0.0
    for case in range(len(firsts)):
        _expect(tree, levels, case_ranks, case + _AHEAD)
        weight = case_weights[case]
        total += weight
        tree[u64(case_ranks[case])] += weight / 2
        for level in range(len(levels) - 1):
            start, own = _lower_siblings(levels, level, case_ranks[case])
            for node in range(start, own):
                tree[node] += weight
        for row in range(firsts[case], firsts[case + 1] if case + 1 < len(firsts) else len(ranks)):
            ahead = u64(min(row + _AHEAD, len(rows) - 1))
            prefetch(out, rows[ahead])
            prefetch(tree, ranks[ahead])
            higher = -centre * total
            for level in range(len(levels) - 1):
                higher += tree[_node(levels, level, ranks[u64(row)])]
            out[u64(rows[u64(row)])] += higher * (1.0 if weights is None else weights[u64(row)])


@kernel
def concordance_lanes(
    counts: Array,
    pairs: Pairs,
    units: tuple[Codes, Codes],
    case_weights: Floats,
    weights: Floats | None,
    tree: Floats,
) -> Floats:
    """Give each lane's concordance. `units` are the cases' and the rows', and `tree` is room."""
    (case_ranks, firsts, ranks, levels), (case_units, row_units) = pairs, units
    found = np.empty(LANES)
    for lane in range(0, LANES, STRIP):
        tree[:] = 0.0
        total = concordant = comparable = full(0.0, STRIP)
        stop = len(ranks)
        for case in range(len(firsts) - 1, -1, -1):
            for row in range(stop - 1, firsts[case] - 1, -1):
                ahead = u64(max(row - _AHEAD, 0))
                prefetch(counts, np.int64(row_units[ahead]) * LANES)
                prefetch(tree, np.int64(ranks[ahead]) * STRIP)
                prefetch(tree, np.int64(ranks[ahead]) * STRIP + STRIP // 2)
                drawn = load(counts, np.int64(row_units[u64(row)]) * LANES + lane, STRIP)
                weight = convert(drawn, np.float64) * (1.0 if weights is None else weights[row])
                total += weight
                for level in range(len(levels) - 1):
                    place = _node(levels, level, ranks[u64(row)]) * u64(STRIP)
                    store(tree, place, load(tree, place, STRIP) + weight)
            stop, lower = firsts[case], load(tree, np.int64(case_ranks[case]) * STRIP, STRIP) * 0.5
            for level in range(len(levels) - 1):
                start, own = _lower_siblings(levels, level, case_ranks[case])
                for node in range(start, own):
                    lower += load(tree, node * u64(STRIP), STRIP)
            drawn = load(counts, np.int64(case_units[case]) * LANES + lane, STRIP)
            weight = convert(drawn, np.float64) * case_weights[case]
            concordant += weight * lower
            comparable += weight * total
        store(found, lane, concordant / comparable)
    return found
