"""Columns of short text as rows of words, which a kernel numbers faster than their libraries do."""

import contextlib
import operator
import sys
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Column, frozen
from fastmedeval.inputs.columns import type_name
from fastmedeval.kernels.columns.codes import number_hashed, pad_ascii, pad_text, screen_text

_LONGEST = 96  # bytes; every row takes the room of the longest
_FEWEST = 1000  # rows
_LOWER_CASE = np.uint64(0x2020202020202020)


def _words(text: Any, starts: Array, gap: int) -> Array | None:
    longest = int(np.diff(starts).max()) - gap
    if not 0 < longest <= _LONGEST:
        return None
    padded = np.empty((len(starts) - 1, longest + -longest % 8), np.uint8)
    pad_text(frozen(np.frombuffer(text, np.uint8)), frozen(starts), gap, padded)
    return frozen(padded.view(np.uint64))


def _of_arrow(column: Any) -> Array | None:
    if column.null_count or "string" not in str(column.type) or "<" in str(column.type):
        return None
    column = column.cast("large_string")
    if hasattr(column, "chunks"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    _, offsets, text = column.buffers()
    return _words(text, np.frombuffer(offsets, np.int64)[column.offset :][: len(column) + 1], 0)


def _of_objects(values: Any) -> Array | None:
    if type(values[0]) is str:
        with contextlib.suppress(TypeError, UnicodeError):  # not all of them are text
            text = "\0".join(values).encode()
            gaps = np.flatnonzero(np.frombuffer(text, np.uint8) == 0)
            if len(gaps) == len(values) - 1:
                return _words(text, np.concatenate([[-1], gaps, [len(text)]]) + 1, 1)
    return None


def _of_fixed_width(array: Array) -> Array | None:
    """NumPy's text, if it is ASCII, at a byte a sign."""
    sign = np.dtype(np.uint32 if array.dtype.kind == "U" else np.uint8)
    width = array.itemsize // sign.itemsize
    signs = frozen(np.ascontiguousarray(array).view(sign))
    padded = np.empty((len(array), width + -width % 8), np.uint8)
    return frozen(padded.view(np.uint64)) if width and pad_ascii(signs, width, padded) else None


def text_words(values: Column) -> Array | None:
    """`[row, word]`, equal where the texts are. None for any other column, or one with gaps."""
    if getattr(values, "ndim", 1) != 1 or operator.length_hint(values) < _FEWEST:
        return None
    if isinstance(values, list | tuple):
        return _of_objects(values)
    if hasattr(values, "dictionary_encode"):
        return _of_arrow(values)
    kind = getattr(values, "dtype", None)
    if isinstance(values, np.ndarray) and values.dtype.kind in "US":
        return None if np.ma.is_masked(values) else _of_fixed_width(values)
    if getattr(kind, "storage", "") == "pyarrow":  # pandas
        return _of_arrow(getattr(values, "array", values).__arrow_array__())  # type: ignore[union-attr]
    if hasattr(values, "to_arrow") and str(kind) == "String" and "pyarrow" in sys.modules:  # Polars
        return _of_arrow(values.to_arrow())
    has_objects = type_name(values) == "object" and hasattr(values, "tolist")
    return _of_objects(values.tolist()) if has_objects else None


def is_plain_text(words: Array, rows: Codes) -> bool:
    """Whether it is certain that no two of these distinct texts are spellings of one."""
    odd, both_cases = screen_text(words, words.view(np.uint8), frozen(rows))
    if both_cases and not odd:
        return len(number_hashed(frozen(words[rows] | _LOWER_CASE))[1]) == len(rows)
    return not odd
