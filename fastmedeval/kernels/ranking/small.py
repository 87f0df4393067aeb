"""The steps of a sweep fused into two calls, for inputs so small that calls dominate."""

import numpy as np

from fastmedeval.arrays import Array, Bools, Scores
from fastmedeval.kernels.columns.rows import count_outside, flag_equal, take_flagged
from fastmedeval.kernels.ranking.locate import WINDOW, add_rows, build_index
from fastmedeval.kernels.ranking.sweep import sweep
from fastmedeval.kernels.runtime.jit import kernel

_LARGEST = np.finfo(np.float64).max


@kernel
def take_plain_positives(truth: Array, scores: Scores, labels: Bools, out: Scores) -> int:
    """Fill `labels` and copy the positives' scores. -1 unless all is 0/1 and finite."""
    if flag_equal(truth, 1, 0, labels) or count_outside(scores, -_LARGEST, _LARGEST):
        return -1
    return take_flagged(labels, scores, out)


@kernel
def sweep_rows(
    ascending_positives: Scores, labels: Bools, scores: Scores
) -> tuple[float, float, float, float]:
    """Index, tally and sweep."""
    index = build_index(ascending_positives)
    tally = np.zeros(3 * (len(index.edges) - WINDOW) + 1, np.uint32)
    add_rows(index, labels, scores, None, tally)
    return sweep(tally, 0.0, 0.0)
