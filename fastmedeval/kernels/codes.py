"""Number distinct values in the order of their first appearance."""

import numpy as np

from fastmedeval.arrays import Array, Codes
from fastmedeval.kernels.jit import helper, kernel
from fastmedeval.kernels.simd import prefetch

u64 = np.uint64
_GOLDEN = u64(0x9E3779B97F4A7C15)


@kernel
def number_dense(values: Array, lowest: int, span: int) -> tuple[Codes, Codes]:
    """Codes, and each code's first row, for integers from `lowest` to `lowest + span - 1`."""
    seen = np.zeros(span, np.int32)
    codes, first_rows = np.empty(len(values), np.int32), np.empty(len(values), np.int32)
    n_codes = 0
    for row in range(len(values)):
        place = u64(values[row] - lowest)
        known = seen[place]
        first_rows[u64(n_codes)] = row
        n_codes += known == 0
        seen[place] = known if known else n_codes
        codes[row] = seen[place] - 1
    return codes, first_rows[:n_codes].copy()


@helper
def _same(words: Array, row: int, other: int) -> bool:
    differences = u64(0)
    for column in range(words.shape[1]):
        differences |= u64(words[u64(row), column] ^ words[u64(other), column])
    return bool(differences == 0)


@kernel
def number_hashed(words: Array) -> tuple[Codes, Codes]:
    """Codes, and each code's first row, for values given as rows of unsigned words."""
    n_rows = len(words)
    hashes = np.empty(n_rows, np.uint32)
    for row in range(n_rows):
        mixed = u64(0)
        for column in range(words.shape[1]):
            mixed = (mixed ^ u64(words[row, column])) * _GOLDEN
            mixed ^= mixed >> u64(29)
        hashes[row] = (mixed * _GOLDEN) >> u64(32)

    size = u64(n_rows + n_rows // 2 + 1)
    seen = np.zeros(np.int64(size), np.int32)
    codes, first_rows = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    n_codes = 0
    for row in range(n_rows):
        prefetch(seen, u64(hashes[min(row + 16, n_rows - 1)]) * size >> u64(32))
        place = u64(hashes[row]) * size >> u64(32)
        while seen[place] and not _same(words, row, first_rows[u64(seen[place] - 1)]):
            place = place + u64(1) if place + u64(1) < size else u64(0)
        if seen[place] == 0:
            first_rows[n_codes] = row
            n_codes += 1
            seen[place] = n_codes
        codes[row] = seen[place] - 1
    return codes, first_rows[:n_codes].copy()
