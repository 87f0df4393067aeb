"""Tally rows that arrive in order of their scores, which needs no search."""

import numpy as np

from fastmedeval.arrays import Array, Bools, Floats, Scores
from fastmedeval.kernels.columns.rows import take_flagged
from fastmedeval.kernels.runtime.jit import helper, kernel

u64 = np.uint64


@kernel
def is_ascending(scores: Scores) -> bool:
    """Whether no score is lower than the one before it."""
    falls = 0
    for i in range(len(scores) - 1):
        falls += scores[u64(i + 1)] < scores[i]
    return falls == 0


@kernel
def tally_ascending(
    labels: Bools, scores: Scores, weights: Floats | None, edges: Scores, tally: Array
) -> int:
    """Fill the edges and the tally, slot for slot as `locate` would. Count the edges."""
    positives = np.empty(len(labels), np.uint32)
    n_positives = take_flagged(labels, None, positives)

    one, end = u64(1), u64(len(labels))
    rank = done = u64(0)
    for i in range(n_positives):
        first = u64(positives[i])
        if first < done:
            continue
        score, stop = scores[first], first + one
        while first > 0 and scores[first - one] == score:
            first -= one
        while stop < end and scores[stop] == score:
            stop += one
        slot = u64(3) * rank
        if weights is None and stop == first + one:
            tally[slot], tally[slot + one], tally[slot + u64(2)] = first - done, 0, 1
        else:
            tally[slot] = _weigh(labels, weights, done, first)[0]
            tally[slot + one], tally[slot + u64(2)] = _weigh(labels, weights, first, stop)
        edges[rank] = score
        rank, done = rank + one, stop
    tally[u64(3) * rank] = _weigh(labels, weights, done, end)[0]
    return int(np.int64(rank))


@helper
def _weigh(
    labels: Bools, weights: Floats | None, start: np.uint64, stop: np.uint64
) -> tuple[float, float]:
    """The weight of the negatives and of the positives in a range of rows."""
    if weights is None:
        n_positive = 0
        for row in range(start, stop):
            n_positive += labels[row]
        return float(stop - start) - n_positive, float(n_positive)
    negative = positive = 0.0
    for row in range(start, stop):
        negative += 0.0 if labels[row] else weights[row]
        positive += weights[row] if labels[row] else 0.0
    return negative, positive
