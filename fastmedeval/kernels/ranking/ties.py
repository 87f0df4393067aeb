"""Count the rows of each score, where scores are few, as ratings and rounded risks are."""

import numpy as np

from fastmedeval.arrays import Array, Bools, Floats, Scores
from fastmedeval.kernels.runtime.hashing import GOLDEN
from fastmedeval.kernels.runtime.jit import kernel
from fastmedeval.kernels.runtime.simd import double_bits

u64 = np.uint64
MOST_SCORES, _SLOT_BITS = 256, 12
_BANKS = 4  # they take turns, or each sum in a pile would wait for the one before


@kernel
def count_by_score(labels: Bools, scores: Scores, distinct: Floats, counts: Array) -> int:
    """List the scores and fill in `counts[place, label]`. Give their number, or -1 if too many."""
    places = np.zeros(1 << _SLOT_BITS, np.uint16)  # a hash table; each is counted from 1
    known, banks = np.empty(MOST_SCORES + 1), np.zeros(2 * _BANKS * (MOST_SCORES + 1), np.uint32)
    known[0], n_distinct = np.nan, 0
    for i in range(len(scores)):
        score = scores[i]
        slot = u64(double_bits(score) + (score < 0)) * GOLDEN >> u64(64 - _SLOT_BITS)
        while known[places[slot]] != score:
            if places[slot]:
                slot = (slot + u64(1)) % u64(len(places))
            elif n_distinct == MOST_SCORES:
                return -1
            else:
                n_distinct += 1
                places[slot], known[n_distinct] = n_distinct, score
        banks[u64((2 * places[slot] + labels[i]) * _BANKS + (i & _BANKS - 1))] += np.uint32(1)
    for place in range(n_distinct):
        distinct[place] = known[place + 1]
        for i in range(2 * _BANKS):
            counts[place, i // _BANKS] += banks[2 * _BANKS * (place + 1) + i]
    return n_distinct
