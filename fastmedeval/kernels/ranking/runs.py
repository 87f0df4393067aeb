"""Ascending distinct values, each with the number of times that it occurs."""

import numpy as np

from fastmedeval.arrays import Array, Scores
from fastmedeval.kernels.runtime.jit import kernel
from fastmedeval.kernels.runtime.simd import smaller

u64 = np.uint64
_LAST = np.float32(np.inf)  # the values are finite


@kernel
def merge_runs(
    first: tuple[Scores, Array], second: tuple[Scores, Array], values: Scores, counts: Array
) -> int:
    """Merge two ascending lists of values and counts, adding up equal values. Return the size."""
    (left, left_counts), (right, right_counts) = first, second
    i = j = size = u64(0)
    previous, total = -np.inf, 0
    n_left, n_right = u64(len(left)), u64(len(right))
    for _ in range(len(left) + len(right)):
        # Both sides are read, because a branch on their order would be guessed wrongly.
        a, a_count = (left[i], left_counts[i]) if i < n_left else (_LAST, 0)
        b, b_count = (right[j], right_counts[j]) if j < n_right else (_LAST, 0)
        takes_left = u64(a <= b)
        value, count = smaller(a, b), b_count + np.int64(takes_left) * (a_count - b_count)
        i, j = i + takes_left, j + u64(1) - takes_left
        size, total = size + u64(value != previous), total * (value == previous) + count
        values[size - u64(1)], counts[size - u64(1)], previous = value, total, value
    return int(np.int64(size))
