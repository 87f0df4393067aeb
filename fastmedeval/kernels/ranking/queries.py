"""Score each query's ranking. Tied items count as the mean over all their orders."""

import math

import numpy as np

from fastmedeval.arrays import Array, Floats, Scores
from fastmedeval.kernels.runtime.jit import kernel

HITS, PRECISIONS, RECIPROCAL_RANK, GAIN = range(4)


@kernel
def score_queries(relevance: Floats, scores: Scores, starts: Array, depth: int) -> Floats:
    """Sums over the top `depth` of each query's items, which come best first.

    They are the relevant items, their precisions, 1 / the first one's rank, and the DCG.
    """
    sums = np.zeros((4, len(starts) - 1))
    for query in range(len(starts) - 1):
        start, stop = starts[query], starts[query + 1]
        first, found = start, 0
        while first < min(stop, start + depth):
            last, relevant, gain = first, 0, 0.0
            while last < stop and scores[last] == scores[first]:
                relevant += relevance[last] > 0
                gain += relevance[last]
                last += 1
            tied, none_yet = last - first, 1.0 * (found == 0)
            for place in range(min(tied, start + depth - first) if relevant else 0):
                rank = first - start + place + 1
                earlier = found + place * (relevant - 1) / max(tied - 1, 1)
                sums[HITS, query] += relevant / tied
                sums[PRECISIONS, query] += relevant / tied * (earlier + 1) / rank
                sums[GAIN, query] += gain / tied / math.log2(rank + 1)
                is_first = none_yet * relevant / (tied - place)
                sums[RECIPROCAL_RANK, query] += is_first / rank
                none_yet = none_yet - is_first if tied - place > relevant else 0.0
            first, found = last, found + relevant
    return sums
