"""Spare most rows the search, where positives are rare.

The index's range is cut into many more *meshes* than there are edges, and one bit says whether a
mesh holds an edge. A row in an empty mesh is a negative, and the set bits below it tell its slot.
"""

from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Bools, Floats, Scores
from fastmedeval.kernels.columns.rows import take_flagged
from fastmedeval.kernels.ranking.locate import (
    BLOCK,
    WINDOW,
    Index,
    add_rows,
    edge_positions,
    positions,
)
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import (
    convert,
    count_bits,
    load,
    prefetch,
    smaller,
    store,
    where,
)

u32, u64 = np.uint32, np.uint64
_MESHES_PER_EDGE = 24  # at least, and fewer than twice as many
_WIDTH, _LINE = 16, 8  # lanes, and the doubles of a cache line


class Sieve(NamedTuple):
    """Which meshes hold an edge. A *gap* is the empty meshes between two that do."""

    words: Array  # 32 meshes in the lower half, and the set bits of earlier words in the upper
    gap_slots: Array
    shift: int  # from a position to its mesh


def build_sieve(index: Index) -> Sieve:
    """Fit a sieve to an index that has edges."""
    n_edges, n_positions = len(index.edges) - WINDOW, len(index.coarse) << 16
    shift = max((n_positions // (_MESHES_PER_EDGE * n_edges)).bit_length() - 1, 0)
    words, gap_slots = np.zeros((n_positions >> shift + 5) + 1, u64), np.empty(n_edges + 1, u32)
    n_gaps = _mark_edges(edge_positions(index), Sieve(words, gap_slots, shift))
    return Sieve(words, gap_slots[:n_gaps], shift)


@kernel
def _mark_edges(places: Array, sieve: Sieve) -> int:
    (words, gap_slots, shift), n_marked, previous = sieve, 0, np.int64(-1)
    for rank in range(len(places)):
        mesh = np.int64(places[rank]) >> shift
        words[mesh >> 5] |= u64(1) << u64(mesh & 31)
        gap_slots[n_marked] = 3 * rank
        n_marked, previous = n_marked + (mesh != previous), mesh
    gap_slots[n_marked], n_before = 3 * len(places), u64(0)
    for i in range(len(words)):
        bits = words[i]
        words[i], n_before = bits | n_before << u64(32), n_before + count_bits(bits)
    return n_marked + 1


@helper
def _find_gaps(sieve: Sieve, places: Array, gaps: Array, words: Array) -> None:
    """Number each position's gap from 1, with 0 for a mesh that holds an edge."""
    for start in range(0, BLOCK, _WIDTH):
        store(gaps, start, load(places, start, _WIDTH) >> sieve.shift + 5)
    for i in range(BLOCK):
        words[i] = sieve.words[gaps[i]]
    for start in range(0, BLOCK, _WIDTH):
        word, mesh = load(words, start, _WIDTH), load(places, start, _WIDTH) >> sieve.shift
        up_to_mesh = convert(word, u32) << ((mesh & 31) ^ 31)
        gap = convert(word >> 32, u32) + count_bits(up_to_mesh) + 1
        store(gaps, start, where(up_to_mesh < 1 << 31, gap, 0))


@kernel
def add_sifted_rows(
    index: Index, sieve: Sieve, labels: Bools, scores: Scores, weights: Floats | None, tally: Array
) -> int:
    """As `add_rows`, to which it leaves only the rows in a mesh with an edge. Count those."""
    places, gaps, words = np.zeros(BLOCK, u32), np.empty(BLOCK, u32), np.empty(BLOCK, u64)
    is_near, near = np.empty(BLOCK, np.bool_), np.empty(BLOCK, u32)
    room = len(index.edges) // 2 + 2 * BLOCK  # for enough rows to bring the index into the cache
    kept_labels, kept_scores = np.empty(room, np.bool_), np.empty(room, scores.dtype)
    kept_weights, sums = np.empty(room), np.zeros(len(sieve.gap_slots) + 1, tally.dtype)
    n_kept = n_searched = 0
    for start in range(0, len(scores), BLOCK):
        size = smaller(len(scores) - start, BLOCK)
        positions(index, scores[start : start + size], places)
        for ahead in range(start + size, smaller(start + 2 * BLOCK, len(scores)), _LINE):
            prefetch(scores, ahead)
        for ahead in range(start + size, smaller(start + 2 * BLOCK, len(scores)), 8 * _LINE):
            prefetch(labels, ahead)
        _find_gaps(sieve, places, gaps, words)
        for i in range(size):
            is_near[i] = gaps[i] == 0
        for i in range(size):
            sums[gaps[i]] += u32(1) if weights is None else weights[u64(start + i)]
        for i in range(take_flagged(is_near[:size], None, near)):
            row, place = u64(start + near[i]), u64(n_kept)
            kept_labels[place], kept_scores[place] = labels[row], scores[row]
            if weights is not None:
                kept_weights[place] = weights[row]
            n_kept += 1
        if n_kept > room - BLOCK or start + size == len(scores):
            of_kept = None if weights is None else kept_weights
            add_rows(index, kept_labels, kept_scores[:n_kept], of_kept, tally)
            n_kept, n_searched = 0, n_searched + n_kept
    for gap, slot in enumerate(sieve.gap_slots):
        tally[slot] += sums[gap + 1]
    return n_searched
