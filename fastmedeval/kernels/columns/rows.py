"""Single passes over the rows: counting, selecting and regrouping them."""

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats, Scores
from fastmedeval.kernels.runtime.jit import kernel
from fastmedeval.kernels.runtime.simd import as_word, load, lowest_bit

u64 = np.uint64


@kernel
def count_outside(values: Scores, low: float, high: float) -> int:
    """How many values are NaN or outside the closed range."""
    outside = 0
    for i in range(len(values)):
        outside += not low <= values[i] <= high
    return outside


@kernel
def flag_equal(values: Array, positive: float, negative: float, flags: Bools) -> int:
    """Flag the values equal to `positive`, and count those that equal neither."""
    others = 0
    for i in range(len(values)):
        flags[i] = values[i] == positive
        others += (values[i] != positive) & (values[i] != negative)
    return others


@kernel
def take_flagged(flags: Bools, values: Scores | None, out: Array) -> int:
    """Copy the flagged values, or without values their rows, to `out`, and count them."""
    taken, whole = u64(0), len(flags) - len(flags) % 64
    for start in range(0, whole, 64):
        word = as_word(load(flags, start, 64) > 0)
        while word:
            row = u64(start) + lowest_bit(word)
            out[taken] = row if values is None else values[row]
            taken += u64(1)
            word &= word - u64(1)
    for last in range(whole, len(flags)):
        if flags[last]:
            out[taken] = last if values is None else values[last]
            taken += u64(1)
    return int(np.int64(taken))


@kernel
def scatter(
    bins: Array,
    cursors: Array,
    values: Scores,
    out: Scores,
    weights: Floats | None,
    out_weights: Floats | None,
) -> None:
    """Move each value, and any weight, to the next free place of its bin."""
    for i in range(len(bins)):
        place = cursors[bins[i]]
        cursors[bins[i]] = place + u64(1)
        out[place] = values[i]
        if weights is not None and out_weights is not None:
            out_weights[place] = weights[i]


@kernel
def gather(values: Array, rows: Codes, out: Array) -> None:
    """Copy the values of some rows."""
    for i in range(len(rows)):
        out[i] = values[u64(rows[i])]


@kernel
def group_rows(codes: Codes, n_codes: int) -> tuple[Codes, Array]:
    """The rows in order of their code, and where each code starts. Code -1 is left out."""
    starts = np.zeros(n_codes + 2, np.int64)
    for code in codes:
        if code >= 0:
            starts[u64(code + 2)] += 1
    for code in range(n_codes):
        starts[code + 2] += starts[code + 1]
    order = np.empty(starts[n_codes + 1], np.int32)
    for row in range(len(codes)):
        if codes[row] >= 0:
            cursor = u64(codes[row] + 1)
            order[u64(starts[cursor])] = row
            starts[cursor] += 1
    return order, starts[: n_codes + 1]


@kernel
def count_leading(bits: Array, shift: int, counts: Array) -> None:
    """Count unsigned integers by their leading bits, of which the counts' length keeps the last."""
    for word in bits:
        counts[(word >> u64(shift)) & u64(len(counts) - 1)] += 1


@kernel
def take_leading(bits: Array, shift: int, is_wanted: Bools, out: Array) -> None:
    """Copy those whose leading bits are wanted. `out` has one place to spare."""
    taken = u64(0)
    for word in bits:
        out[taken] = word
        taken += u64(is_wanted[(word >> u64(shift)) & u64(len(is_wanted) - 1)])
