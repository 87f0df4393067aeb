"""Sort and select rows by the quickest means that the processor has. Floats must be finite."""

import functools

import numpy as np
from llvmlite import binding

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, frozen
from fastmedeval.kernels.columns.rows import count_leading, gather, take_flagged, take_leading
from fastmedeval.kernels.ranking.sorting import REACH, flip_floats, sort_keys

_WORTH_A_KERNEL = 900
_LEADING_BITS = {4: 15, 8: 17}  # by a float's bytes: its exponent, and six or seven more
_NO_ROWS = np.empty(0, np.int32)


@functools.cache
def _numpy_sorts_slowly() -> bool:
    """Detect AMD's Zen 4, on which NumPy's AVX-512 sort runs at a fifth of its speed."""
    return bool(binding.get_host_cpu_name() == "znver4")


def _sort(values: Array, rows: Codes | None) -> None:
    keys = values.view(f"u{values.itemsize}")
    if values.dtype.kind == "f":
        flip_floats(keys, True)
    dealt = np.empty(len(keys) + 2 * REACH, keys.dtype)
    sort_keys(keys, dealt, rows, _NO_ROWS if rows is None else np.empty_like(rows))
    if values.dtype.kind == "f" and rows is None:
        flip_floats(keys, False)


def sort(values: Array) -> Array:
    """Sort a contiguous array in place, and return it."""
    if len(values) >= _WORTH_A_KERNEL and _numpy_sorts_slowly():
        _sort(values, None)
    else:
        values.sort()
    return values


def stable_order(values: Array) -> Codes:
    """The rows from the lowest value up, with equal values in their own order."""
    if len(values) < _WORTH_A_KERNEL:
        return np.argsort(values, kind="stable").astype(np.int32)
    rows = np.arange(len(values), dtype=np.int32)
    _sort(values + 0, rows)  # a copy, in which -0.0 is 0.0
    return rows


def dense_ranks(values: Array) -> tuple[Codes, int]:
    """Each value's place among the distinct ones, and their number."""
    order, ranks = stable_order(values), np.zeros(len(values), np.int32)
    ascending = values.take(order)
    ranks[order[1:]] = np.cumsum(ascending[1:] != ascending[:-1], dtype=np.int32)
    return frozen(ranks), int(ranks[order[-1]]) + 1


def order_statistics(values: Array, ranks: Array) -> Array:
    """Give `numpy.sort(values)[ranks]` of floats from 0 up, sorting only the bins around those."""
    n_bits = _LEADING_BITS[values.itemsize]
    if len(values) < 1 << n_bits:
        return sort(values.copy())[ranks]
    bits, shift = frozen(values.view(f"u{values.itemsize}")), 8 * values.itemsize - 1 - n_bits
    pieces = parallel.chunks(len(values), 2)
    counts = np.zeros((len(pieces), 1 << n_bits), np.uint32)
    parallel.run(
        lambda i: count_leading(bits[pieces[i]], shift, counts[i]), range(len(pieces)), None
    )
    used = np.flatnonzero(counts.any(axis=0))
    sizes = counts[:, used].astype(np.int64)
    holders = sizes.sum(axis=0).cumsum().searchsorted(ranks, "right")
    is_wanted = np.zeros(1 << n_bits, bool)
    is_wanted[used[holders]] = True

    def collect(i: int) -> Array:
        out = np.empty(sizes[i] @ is_wanted[used] + 1, bits.dtype)
        take_leading(bits[pieces[i]], shift, is_wanted, out)
        return out[:-1].view(values.dtype)

    near = sort(np.concatenate(parallel.run(collect, range(len(pieces)), None)))
    return np.asarray(near[ranks - (sizes.sum(axis=0) * ~is_wanted[used]).cumsum()[holders]])


def flagged_rows(flags: Bools) -> Array:
    """`np.flatnonzero`, several times as fast where the flags are mixed."""
    rows = np.empty(np.count_nonzero(flags), np.uint32)
    take_flagged(frozen(flags), None, rows)
    return rows.view(np.int32)


def take(values: Array, rows: Codes, n_jobs: int | None = 1) -> Array:
    """Give `values[rows]`, read-only, without NumPy's copy of the rows as 64-bit integers."""
    if values.ndim > 1 or len(rows) < _WORTH_A_KERNEL or not values.flags.c_contiguous:
        return frozen(values.take(rows, axis=0))
    out, word = np.empty(len(rows), values.dtype), f"u{values.itemsize}"
    source, rows = frozen(values.view(word)), frozen(rows.astype(np.int32, copy=False))
    pieces = parallel.chunks(len(rows), 8)
    parallel.run(lambda piece: gather(source, rows[piece], out[piece].view(word)), pieces, n_jobs)
    return frozen(out)


def inverse(order: Codes) -> Codes:
    """Each row's place in an order of all the rows."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=order.dtype)
    return places
