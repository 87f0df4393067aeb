"""The precision that scores came in, which thresholds and clipping follow.

It is counted in bits of the significand, because NumPy has no type for bfloat16.
"""

import functools
import re
from typing import Any

import numpy as np

from fastmedeval.arrays import Column, Described, Floats
from fastmedeval.inputs.columns import type_name

DOUBLE, SINGLE, HALF, BFLOAT = 53, 24, 11, 8
_SEQUENCES = list, tuple  # a union would be built again for each of many small batches
_OF_SIZE = {2: HALF, 4: SINGLE}
_NAMES = {"bfloat16": BFLOAT, "float16|halffloat": HALF, r"float32|\bfloat\b": SINGLE}


def precision_of(values: Column) -> int:
    """Give a column's or a matrix's precision. Anything but a narrow float counts as double."""
    if isinstance(values, _SEQUENCES):
        first = precision_of(values[0]) if values else DOUBLE
        return first if first == DOUBLE else max(map(precision_of, values))
    if isinstance(values, Described) and values.precision:
        return values.precision
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind != "V":
        return _OF_SIZE.get(dtype.itemsize, DOUBLE) if dtype.kind == "f" else DOUBLE
    return _of_type(type_name(values).lower())


@functools.lru_cache
def _of_type(name: str) -> int:
    return next((bits for pattern, bits in _NAMES.items() if re.search(pattern, name)), DOUBLE)


def rounded(thresholds: Any, precision: int) -> Floats:
    """The nearest values that such scores can hold, so that a float16 0.1 reaches 0.1."""
    values = np.asarray(thresholds, float)
    if precision == BFLOAT:
        fractions, exponents = np.frexp(values)
        return np.asarray(np.ldexp(np.rint(fractions * 2**BFLOAT), exponents - BFLOAT))
    with np.errstate(over="ignore"):
        narrow = values.astype({HALF: np.float16, SINGLE: np.float32}.get(precision, float))
    return narrow.astype(float)


def log_loss_margin(precision: int) -> float:
    """How far from 0 and 1 the log loss keeps a probability: the type's epsilon.

    That is scikit-learn's rule. It has no bfloat16, which counts as the float32 that it widens to.
    """
    return 2.0 ** (1 - (SINGLE if precision == BFLOAT else precision))
