"""Tally or sweep rows that arrive in order of their scores, which needs no search."""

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


@kernel
def sweep_in_order(
    labels: Bools, scores: Scores, direction: int
) -> tuple[float, float, float, float]:
    """`sweep` of unweighted rows that ascend (1) or descend (-1). NaN first if they do not."""
    row = len(scores) - 1 if direction > 0 else 0
    tp = tp_before = fp_before = twice_misordered = 0
    precisions = 0.0
    for n_called in range(1, len(scores) + 1):
        score, tp, row = scores[u64(row)], tp + labels[u64(row)], row - direction
        following = scores[u64(row)] if n_called < len(scores) else -np.inf
        if following < score:
            found, fp = tp - tp_before, n_called - tp
            twice_misordered += found * (fp + fp_before)
            precisions += found * tp / n_called
            tp_before, fp_before = tp, fp
        elif following > score:
            return np.nan, 0.0, 0.0, 0.0
    return twice_misordered / 2, precisions, tp + 0.0, fp_before + 0.0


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
