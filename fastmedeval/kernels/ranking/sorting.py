"""A stable sort of unsigned keys, which may carry their rows along.

Keys are dealt into buckets by their leading bits, again wherever a bucket is still long. Each
key is then within `REACH` places of its own, which two vector comparisons find.
"""

from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import bit_length, count, load

u64 = np.uint64
REACH = 16
_IN_CACHE, _WIDE_BUCKETS = 1 << 16, 1 << 11


@kernel
def flip_floats(bits: Array, to_keys: bool) -> None:
    """Turn the bits of floats into keys in the same order, or back."""
    ones = bits.dtype.type(np.iinfo(bits.dtype).max)
    sign = bits.dtype.type(ones - (ones >> u64(1)))
    for i in range(len(bits)):
        bits[i] ^= ones if (bits[i] >= sign) == to_keys else sign


@helper
def _scale(keys: Array, n_buckets: int) -> tuple[Any, np.uint64, np.uint64]:
    """The lowest key, the shift that gives a bucket, and the last bucket."""
    lowest = highest = keys[0]
    for i in range(len(keys)):
        lowest, highest = min(lowest, keys[i]), max(highest, keys[i])
    span = u64(highest - lowest)
    shift = u64(bit_length(span // u64(n_buckets)))
    return lowest, shift, span >> shift


@kernel
def sort_keys(keys: Array, dealt: Array, rows: Codes | None, dealt_rows: Codes) -> None:
    """Sort in place. `dealt` is room for the keys and `REACH` more at each end."""
    cursors = np.empty(min(len(keys), _IN_CACHE) + 2, np.uint32)
    pending = np.empty((len(keys) // REACH + 1, 2), np.int64)
    pending[0, 0], pending[0, 1], n_pending = 0, len(keys), min(len(keys), 1)
    while n_pending:
        n_pending -= 1
        first, stop = pending[n_pending, 0], pending[n_pending, 1]
        bucket_keys = keys[first:stop]
        lowest, shift, last = _scale(
            bucket_keys, len(bucket_keys) if len(bucket_keys) <= _IN_CACHE else _WIDE_BUCKETS
        )
        for bucket in range(last + u64(1)):
            cursors[bucket] = 0
        for key in bucket_keys:
            cursors[u64(key - lowest) >> shift] += np.uint32(1)
        start, n_before = first, n_pending
        for bucket in range(last + u64(1)):
            size, cursors[bucket] = np.int64(cursors[bucket]), start
            if size > REACH and shift:  # without a shift, a bucket's keys are equal
                pending[n_pending, 0], pending[n_pending, 1] = start, start + size
                n_pending += 1
            start += size
        for i in range(len(bucket_keys)):
            cursor = u64(bucket_keys[i] - lowest) >> shift
            place = u64(cursors[cursor])
            cursors[cursor], dealt[place + u64(REACH)] = place + u64(1), bucket_keys[i]
            if rows is not None:
                dealt_rows[place] = rows[u64(first + i)]
        for long in range(n_before, n_pending):
            for at in range(u64(pending[long, 0]), u64(pending[long, 1])):
                keys[at] = dealt[at + u64(REACH)]
                if rows is not None:
                    rows[at] = dealt_rows[at]
    for i in range(REACH):
        dealt[i], dealt[len(keys) + REACH + i] = 0, np.iinfo(keys.dtype).max
    for i in range(len(keys)):
        key = dealt[u64(i + REACH)]
        place = u64(i) + count(load(dealt, i + REACH + 1, REACH) < key)
        place -= count(load(dealt, i, REACH) > key)
        keys[place] = key
        if rows is not None:
            rows[place] = dealt_rows[i]
