"""Ascending distinct values, each with the number of times that it occurs."""

import numpy as np

from fastmedeval.arrays import Array, Scores
from fastmedeval.kernels.runtime.jit import kernel

u64 = np.uint64


@kernel
def merge_runs(
    first: tuple[Scores, Array], second: tuple[Scores, Array], values: Scores, counts: Array
) -> int:
    """Merge two ascending lists of values and counts, adding up equal values. Return the size."""
    (left, left_counts), (right, right_counts) = first, second
    i = j = size = u64(0)
    previous, total = -np.inf, 0
    for _ in range(len(left) + len(right)):
        takes_left = j == u64(len(right)) or (i < u64(len(left)) and left[i] <= right[j])
        value, count = (left[i], left_counts[i]) if takes_left else (right[j], right_counts[j])
        i, j = i + u64(takes_left), j + u64(not takes_left)
        size, total = size + u64(value != previous), total * (value == previous) + count
        values[size - u64(1)], counts[size - u64(1)], previous = value, total, value
    return int(np.int64(size))
