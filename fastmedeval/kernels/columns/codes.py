"""Number distinct values in the order of their first appearance."""

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes
from fastmedeval.kernels.runtime.hashing import GOLDEN
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import load, prefetch, store, where

u64 = np.uint64
_PLACES = np.arange(8, dtype=np.uint8)
_ONES, _TOP_BITS = u64(0x0101010101010101), u64(0x8080808080808080)
_SPACE, _PLUS, _POINT, _ZERO = b" +.0"
_AHEAD = 12  # rows between asking for memory and using it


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
def _same(words: Array, row: int, distinct: Array, code: int) -> bool:
    differences = u64(0)
    for column in range(words.shape[1]):
        differences |= u64(words[u64(row), column] ^ distinct[u64(code), column])
    return bool(differences == 0)


@kernel
def number_hashed(words: Array) -> tuple[Codes, Codes]:
    """Codes, and each code's first row, for values given as rows of unsigned words."""
    n_rows = len(words)
    hashes = np.empty(n_rows, np.uint32)
    for row in range(n_rows):
        mixed = u64(0)
        for column in range(words.shape[1]):
            mixed = (mixed ^ u64(words[row, column])) * GOLDEN
            mixed ^= mixed >> u64(29)
        hashes[row] = (mixed * GOLDEN) >> u64(32)

    size = u64(n_rows + n_rows // 2 + 1)
    seen = np.zeros(np.int64(size), np.int32)  # a value's code, plus 1
    distinct = np.empty(words.shape, words.dtype)  # side by side, so that they stay in the cache
    codes, first_rows = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    n_codes = 0
    for row in range(n_rows):
        prefetch(seen, u64(hashes[min(row + 2 * _AHEAD, n_rows - 1)]) * size >> u64(32))
        likely = max(seen[u64(hashes[min(row + _AHEAD, n_rows - 1)]) * size >> u64(32)] - 1, 0)
        prefetch(distinct, likely * words.shape[1])
        place = u64(hashes[row]) * size >> u64(32)
        while seen[place] and not _same(words, row, distinct, seen[place] - 1):
            place = place + u64(1) if place + u64(1) < size else u64(0)
        if seen[place] == 0:
            for column in range(words.shape[1]):
                distinct[u64(n_codes), column] = words[row, column]
            seen[place], first_rows[u64(n_codes)] = n_codes + 1, row
            n_codes += 1
        codes[row] = seen[place] - 1
    return codes, first_rows[:n_codes].copy()


@kernel
def pad_text(text: Array, starts: Array, gap: int, out: Array) -> None:
    """Copy each row's bytes, which end `gap` before the next row's, and fill up with 255.

    That is no byte of UTF-8. The width of `out` is a multiple of 8.
    """
    for row in range(len(out)):
        start, length = starts[row], starts[row + 1] - starts[row] - gap
        if start + out.shape[1] > len(text):
            for at in range(out.shape[1]):
                out[row, at] = text[start + at] if at < length else 255
            continue
        for at in range(0, out.shape[1], 8):
            is_inside = load(_PLACES, 0, 8) < min(max(length - at, 0), 8)
            store(out, row * out.shape[1] + at, where(is_inside, load(text, start + at, 8), 255))


@kernel
def pad_ascii(signs: Array, width: int, out: Array) -> bool:
    """As `pad_text`, of rows of `width` signs that are filled up with 0. False unless ASCII."""
    every = 0
    for row in range(len(out)):
        for at in range(out.shape[1]):
            sign = signs[u64(row * width + at)] if at < width else 0
            out[row, at] = sign if sign else 255
            every |= sign
    return every < 128


@helper
def _has_odd_ends(text: Array) -> bool:
    """Whether padded text has a space at either end, or ends as 1.0 or 1.2E+12 do."""
    last = len(text) - 1
    while last > 0 and text[last] == 255:
        last -= 1
    if text[0] <= _SPACE or text[last] <= _SPACE or text[max(last - 2, 0)] == _PLUS:
        return True
    point = last
    while point > 0 and text[point] == _ZERO:
        point -= 1
    return bool(point < last and text[point] == _POINT)


@helper
def _bytes_below(word: np.uint64, limit: int) -> np.uint64:
    """Not 0 if any byte of the word is below a limit of up to 128."""
    return (word - _ONES * u64(limit)) & ~word & _TOP_BITS


@kernel
def screen_text(words: Array, text: Array, rows: Codes) -> tuple[bool, bool]:
    """Two reasons why some rows of `pad_text`, as words and as bytes, may be spelt alike.

    The first is an accent or an odd end. The second is a place with letters of both cases.
    """
    lower, upper = np.zeros(words.shape[1], np.uint64), np.zeros(words.shape[1], np.uint64)
    continuations, odd = u64(0), False
    for row in rows:
        marks = u64(0)
        for column in range(words.shape[1]):
            word = words[u64(row), column]
            continuations |= word & ~(word << u64(1))  # 10xxxxxx follows in every sign past ASCII
            letters = ~word & (word << u64(1))  # 01xxxxxx, where the next bit is the case
            lower[column] |= letters & (word << u64(2))
            upper[column] |= letters & ~(word << u64(2))
            marks |= _bytes_below(word, _PLUS + 1) | _bytes_below(word ^ _ONES * u64(_POINT), 1)
        if marks:
            odd |= _has_odd_ends(text[u64(row)])
    both_cases = u64(0)
    for column in range(words.shape[1]):
        both_cases |= lower[column] & upper[column]
    return odd or (continuations & _TOP_BITS) != 0, (both_cases & _TOP_BITS) != 0


@kernel
def checksum(labels: Bools, words: Array, in_order: bool) -> int:
    """A sum over the rows that changes with any label or word, and perhaps with their order."""
    total = u64(0)
    for row in range(len(words)):
        mixed = (u64(words[row]) ^ u64(2 * row * in_order + labels[row]) * GOLDEN) * GOLDEN
        total += mixed ^ (mixed >> u64(29))
    return int(total >> u64(1))
