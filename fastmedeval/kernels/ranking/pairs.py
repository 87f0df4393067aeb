"""What `sweep` gives, for unweighted rows that are neither sorted nor tallied.

Both classes are dealt into the same buckets by their scores' leading bits. A positive lies above
every row of the lower buckets, and one vector comparison a class places it within its own. A
bucket too long for that is dealt again.

One integer holds a number for each class: the negatives' in its lower half, the positives' in its
upper.
"""

from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Scores
from fastmedeval.kernels.ranking.sweep import TINY
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import (
    bit_length,
    count,
    double_bits,
    larger,
    load,
    signed_above,
    smaller,
)

i64: Any = np.int64  # which a kernel cannot tell from `int`
u64 = np.uint64
IN_CACHE, _FEW_BITS = 1 << 17, 8  # more rows than that are first dealt by so few bits
_WINDOW, _LONG = 8, 32  # the keys of one comparison, and of a bucket that is dealt again
_HIGHEST, _HALF, _BOTH = 2**63 - 1, 2**32 - 1, 2**32 + 1
_PAST_WINDOW, _TOO_LONG = ~((_WINDOW - 1) * _BOTH), ~((_LONG - 1) * _BOTH)


def room_for(n_rows: int) -> Array:
    """The working memory of `sweep_split`."""
    return np.empty(2 * n_rows + min(n_rows, IN_CACHE) + 2 * n_rows // _LONG + 3 * _LONG, i64)


@kernel
def split_classes(truth: Array, scores: Scores, out: Scores) -> int:
    """Put the negatives' scores first, and count them. -1 unless all is 0/1 and finite."""
    front, back, n_odd = 0, len(scores) - 1, 0
    for i in range(len(scores)):
        out[u64(front)] = out[u64(back)] = scores[i]
        front, back = front + (truth[i] == 0), back - (truth[i] == 1)
    for i in range(len(scores)):
        n_odd += scores[i] - scores[i] != 0
    return -1 if n_odd or front <= back else front


@helper
def _as_keys(scores: Scores, keys: Array) -> None:
    """Integers in the order of the scores, which skip the unused magnitudes around zero."""
    floor = _HIGHEST
    for i in range(len(scores)):
        floor = smaller(floor, double_bits(scores[i]) - 1 & _HIGHEST)
    for i in range(len(scores)):
        magnitude = larger(double_bits(scores[i]) - floor, 0)
        keys[i] = -magnitude if scores[i] < 0 else magnitude


@helper
def _places(first: int, stop: int, half: int) -> range:
    """Those of the class whose half starts at this bit."""
    return range(u64(first >> half & _HALF), u64(stop >> half & _HALF))


@helper
def _bucket(key: int, lowest: int, shift: int) -> np.uint64:
    return u64(key) - u64(lowest) >> u64(shift)


@helper
def _extent(keys: Array, first: int, stop: int) -> tuple[int, int]:
    lowest, highest = i64(_HIGHEST), i64(-_HIGHEST)
    for half in range(0, 64, 32):
        for at in _places(first, stop, half):
            lowest, highest = smaller(lowest, keys[at]), larger(highest, keys[at])
    return lowest, highest


@helper
def _n_up_to(keys: Array, start: int, key: int) -> Any:
    return _WINDOW - i64(count(signed_above(load(keys, start, _WINDOW), key)))


@helper
def _place_positives(
    dealt: Array, places: range, starts: Array, lowest: int, shift: int, fp_end: int, tp_end: int
) -> tuple[int, float]:
    """Twice the misordered pairs, and the precisions, of the positives in short buckets."""
    twice_misordered, precisions, positives = 0, 0.0, dealt[_LONG:]
    for at in places:
        key = positives[at]
        bucket = _bucket(key, lowest, shift)
        start = starts[bucket]
        sizes = starts[bucket + u64(1)] - start
        false = above = fp_end - (start & _HALF)
        true = tp_end - (start >> 32)
        if sizes & _PAST_WINDOW:
            if sizes & _TOO_LONG:
                continue
            for _ in range(larger(sizes & _HALF, sizes >> 32) // _WINDOW):
                above -= _n_up_to(dealt, start & _HALF, key)
                false -= _n_up_to(dealt, start & _HALF, key - 1)
                true -= _n_up_to(positives, start >> 32, key - 1)
                start += _WINDOW * _BOTH
        above -= _n_up_to(dealt, start & _HALF, key)
        false -= _n_up_to(dealt, start & _HALF, key - 1)
        true -= _n_up_to(positives, start >> 32, key - 1)
        twice_misordered += false + above
        precisions += true / (true + false)
    return twice_misordered, precisions


@kernel
def sweep_split(
    scores: Scores, n_negatives: int, tp: int, fp: int, room: Array
) -> tuple[float, float, float, float]:
    """Sweep scores of which the negatives' come first, below `tp` and `fp` others."""
    n = len(scores)
    keys, dealt, buckets = room[:n], room[n:], room[2 * n + 2 * _LONG :]
    pending = buckets[smaller(n, IN_CACHE) + 1 :]  # the first and the stop of each long bucket
    _as_keys(scores, keys)
    for i in range(_LONG):  # a window may reach past its class
        dealt[n_negatives + i] = dealt[n + _LONG + i] = _HIGHEST
    fp_end, tp_end = fp + n_negatives, tp + n  # less a place, the rows from that place up
    pending[0], pending[1], n_pending = n_negatives << 32, n_negatives + (n << 32), 2
    twice_misordered, precisions = i64(0), 0.0
    while n_pending:
        n_pending -= 2
        first, stop = pending[n_pending], pending[n_pending + 1]
        lowest, highest = _extent(keys, first, stop)
        if lowest >= highest:
            false, true = fp_end - (first & _HALF), tp_end - (first >> 32)
            twice_misordered += (stop - first >> 32) * (false + fp_end - (stop & _HALF))
            precisions += (stop - first >> 32) * (true / (true + false + TINY))
            continue

        size = (stop - first >> 32) + (stop - first & _HALF)
        n_bits = larger(bit_length(size) - 2, 1) if size < IN_CACHE else _FEW_BITS
        shift = larger(bit_length(u64(highest) - u64(lowest)) - n_bits, 0)
        n_buckets = i64(_bucket(highest, lowest, shift)) + 1
        for bucket in range(n_buckets):
            buckets[bucket] = 0
        for half in range(0, 64, 32):
            for at in _places(first, stop, half):
                buckets[_bucket(keys[at], lowest, shift)] += 1 << half

        # Fill each bucket from its end, and take back the keys of the long buckets.
        start, n_before = first, n_pending
        for bucket in range(n_buckets):
            sizes = buckets[bucket]
            if sizes & _TOO_LONG and sizes >> 32:
                pending[n_pending], pending[n_pending + 1] = start, start + sizes
                n_pending += 2
            buckets[bucket] = start = start + sizes
        buckets[n_buckets] = stop
        for half in range(0, 64, 32):
            gap = u64(half // 32 * _LONG)
            for at in _places(first, stop, half):
                key = keys[at]
                own = _bucket(key, lowest, shift)
                buckets[own] = place = buckets[own] - (1 << half)
                dealt[u64(place >> half & _HALF) + gap] = key
            for long in range(n_before, n_pending, 2):
                for at in _places(pending[long], pending[long + 1], half):
                    keys[at] = dealt[at + gap]
        positives = _places(first, stop, 32)
        found = _place_positives(dealt, positives, buckets, lowest, shift, fp_end, tp_end)
        twice_misordered, precisions = twice_misordered + found[0], precisions + found[1]
    return twice_misordered / 2, precisions, tp_end - n_negatives + 0.0, fp_end + 0.0
