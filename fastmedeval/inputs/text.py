"""Columns of short text as rows of words, which a kernel numbers faster than their libraries do."""

import contextlib
import operator
import sys
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Column, frozen
from fastmedeval.kernels.codes import pad_text

_LONGEST = 96  # bytes; every row takes the room of the longest
_FEWEST = 1000  # rows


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


def text_words(values: Column) -> Array | None:
    """`[row, word]`, equal where the texts are. None for any other column, or one with gaps."""
    if getattr(values, "ndim", 1) != 1 or operator.length_hint(values) < _FEWEST:
        return None
    if isinstance(values, list | tuple):
        return _of_objects(values)
    if hasattr(values, "dictionary_encode"):
        return _of_arrow(values)
    kind = getattr(values, "dtype", None)
    if getattr(kind, "storage", "") == "pyarrow":  # pandas
        return _of_arrow(getattr(values, "array", values).__arrow_array__())  # type: ignore[union-attr]
    if hasattr(values, "to_arrow") and str(kind) == "String" and "pyarrow" in sys.modules:  # Polars
        return _of_arrow(values.to_arrow())
    has_objects = str(kind) == "object" and hasattr(values, "tolist")
    return _of_objects(values.tolist()) if has_objects else None
