"""Columns of any library as NumPy arrays, and the checks on numbers."""

import contextlib
import functools
import math
import struct
import sys
from collections.abc import Callable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Column, Floats, Scores, frozen
from fastmedeval.errors import InputError, RowError
from fastmedeval.kernels.columns.rows import count_outside

MAX_ROWS = 2**31 - 1
MAX_FILE_BYTES = 4 << 30  # of text or of a workbook, once unpacked
LARGEST = sys.float_info.max
_WEIGHT_RANGE = (1e-100, 1e100)  # products of weight totals must fit a float
_TENSOR_FLOATS = ("torch.float16", "torch.float32", "torch.float64")  # which NumPy has too
KERNEL_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def reject(bad: Bools, argument: str, kind: str, advice: str = "") -> None:
    """Raise if any row is flagged, naming the argument, the count and the first row."""
    if n_bad := int(np.count_nonzero(bad)):
        problem = f"{n_bad:,} {kind.format(s='' if n_bad == 1 else 's')}"
        row = int(np.unravel_index(np.argmax(bad), bad.shape)[0])
        raise RowError(argument, problem, row, f". {advice}" if advice else "")


def reject_missing(missing: Bools, argument: str) -> None:
    """Raise if any value is missing."""
    reject(missing, argument, "missing value{s}")


def is_missing(value: object) -> bool:
    """Whether a Python object is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA refuses to be a boolean
        return True


def find_missing(array: Array) -> Bools:
    """Flag the missing values of an array of any type."""
    if array.dtype.kind == "O":
        return np.fromiter(map(is_missing, array), bool, len(array))
    return np.asarray(array != array)


_spelt = functools.lru_cache(str)  # NumPy takes microseconds to spell a type


def type_name(values: Column) -> str:
    """What a column's own library calls its type."""
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return _spelt(values.dtype)
    return str(values.dtype if hasattr(values, "dtype") else getattr(values, "type", ""))


def by_position(values: Column) -> Any:
    """What to index for rows by their place, which pandas would take for labels."""
    return getattr(values, "iloc", values)


def plain_numbers(values: Column) -> Array | None:
    """A series or a list of plain numbers, far quicker than `np.asarray`. None for the rest."""
    if type(values) is list and values:
        with contextlib.suppress(TypeError, ValueError, OverflowError, struct.error):
            if type(values[0]) is int:
                return np.frombuffer(bytearray(values), np.uint8).astype(np.int64)
            if type(values[0]) is float:
                packed = np.frombuffer(struct.pack(f"{len(values)}d", *values))
                return packed if np.abs(packed).max() < 2**53 else None  # an int might round
    elif type(values).__name__ == "Series":
        is_polars = hasattr(type(values), "to_physical")
        if is_polars and not values.dtype.is_numeric():
            return None
        array = values.to_numpy() if is_polars else values.values
        return array if type(array) is np.ndarray and array.dtype.kind in "biuf" else None
    return None


def is_tensor(values: object) -> bool:
    """Whether it is one of PyTorch's."""
    return hasattr(type(values), "detach")


def _from_tensor(tensor: Any, argument: str) -> Array:
    """Copy from any device, without the gradient."""
    try:
        is_odd = tensor.is_floating_point() and str(tensor.dtype) not in _TENSOR_FLOATS
        array: Array = (tensor.float() if is_odd else tensor).numpy(force=True)
    except (TypeError, RuntimeError) as error:
        raise InputError(
            argument, f"{argument} is a tensor whose values cannot be read: {error}"
        ) from None
    return array


def as_array(values: Column, argument: str) -> Array:
    """A NumPy array of any shape and type, without a copy where possible."""
    if is_tensor(values):
        return _from_tensor(values, argument)
    if (numbers := plain_numbers(values)) is not None:
        return numbers
    if isinstance(values, np.ma.MaskedArray):
        reject_missing(np.ma.getmaskarray(values), argument)
    if isinstance(values, list | tuple) and values and is_tensor(values[0]):
        values = [as_array(tensor, argument) for tensor in values]
    elif hasattr(getattr(values, "type", None), "index_type"):
        values = values.cast(values.type.value_type)  # Arrow would fill a dictionary's nulls
    try:
        array = np.asarray(values)
    except (ValueError, RuntimeError) as error:
        raise InputError(argument, f"{argument} is not a rectangular array: {error}") from None
    if array.dtype == object and array.size and is_tensor(array.flat[0]):
        return as_array(array.tolist(), argument)
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":  # JAX's
        return array.astype(np.float32)
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # NumPy would spell NaN and numbers as text
    return array


def named_columns(table: Any) -> dict[Any, Column] | None:
    """The columns of a mapping or a data frame; None for anything else."""
    if isinstance(table, Mapping):
        return dict(table)
    if not hasattr(table, "columns") or getattr(table, "ndim", 2) == 1:  # as a Dask series has
        return None
    names = list(getattr(table, "column_names", table.columns))
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"a table has several columns of one name, {repeated!r}; rename them")
    return {name: table[name] for name in names}


def several_columns(ids: Any) -> dict[Any, Column] | None:
    """The columns of a table, or of a list of columns; None for one column, even of tuples."""
    first = ids[0] if isinstance(ids, list | tuple) and ids else None
    is_column = (
        isinstance(first, list) or hasattr(first, "null_count") or getattr(first, "ndim", 0) == 1
    )
    is_several = is_column and len(first) != 1  # type: ignore[arg-type]
    return dict(enumerate(ids)) if is_several else named_columns(ids)


def as_column(values: Column, argument: str, n_rows: int | None = None) -> Array:
    """A one-dimensional array that has `n_rows` rows, if that is given."""
    array = values if type(values) is np.ndarray else as_array(values, argument)
    if array.ndim != 1:
        if array.ndim != 2 or array.shape[1] != 1:
            found = f"shape {array.shape}" if array.ndim else f"a single {type(values).__name__}"
            found += "; a column's name needs data=" * isinstance(values, str)
            raise InputError(argument, f"{argument} must hold one value per row, but it is {found}")
        array = array[:, 0]
    check_length(len(array), argument, n_rows)
    return array


def check_length(length: int, argument: str, n_rows: int | None) -> None:
    """Raise unless a column has `n_rows` rows or, for the first column, a usable number."""
    if n_rows is None:
        if length == 0:
            raise InputError(argument, f"{argument} is empty")
        if length > MAX_ROWS:
            raise InputError(argument, f"{argument} has {length:,} rows; the limit is {MAX_ROWS:,}")
    elif length != n_rows:
        raise InputError(
            argument, f"{argument} has length {length:,}, but the truth has {n_rows:,} rows"
        )


def check_number(
    value: Any, argument: str, low: float = -math.inf, high: float = math.inf
) -> float:
    """One finite number in a closed range."""
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        span = "" if math.isinf(low) else f" from {low:g} to {high:g}"
        raise InputError(argument, f"{argument} must be a finite number{span}, not {value!r}")
    return float(value)


def contiguous(array: Array, dtype: Any = None) -> Array:
    """A read-only, contiguous and aligned array, which is what the kernels take."""
    array = np.ascontiguousarray(array, dtype)
    return frozen(array if array.flags.aligned else array.copy())


def scan(count: Callable[[slice], int], n_rows: int) -> int:
    """Sum a cheap count over the rows, on threads if there are very many."""
    if n_rows < parallel.SCAN_ROWS:
        return count(slice(None))
    return sum(parallel.run(count, parallel.chunks(n_rows, n_rows >> 18), None))


def all_within(values: Scores, low: float, high: float) -> bool:
    """Whether every value lies in the closed range."""
    return not scan(lambda rows: count_outside(values[rows], low, high), len(values))


def _as_float(array: Array, argument: str) -> Scores:
    if array.dtype.kind in "OUST":
        objects = array.astype(object)
        numeric = Real | Decimal | np.bool_
        if not all(issubclass(kind, numeric) for kind in set(map(type, objects))):
            reject_missing(find_missing(objects), argument)
            other = np.array([not isinstance(value, numeric) for value in objects])
            advice = f"It is {objects[np.argmax(other)]!r}"
            reject(other, argument, "non-numeric value{s}", advice)
    elif array.dtype.kind not in "biuf":
        raise InputError(argument, f"{argument} must be numeric, not {array.dtype}")
    # Narrow types widen without loss.
    return contiguous(
        array, np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else float
    )


def as_numbers(values: Column, argument: str, n_rows: int | None) -> Scores:
    """Finite float32 or float64 values."""
    array = as_column(values, argument, n_rows)
    numbers = contiguous(array) if array.dtype in KERNEL_FLOATS else _as_float(array, argument)
    if not all_within(numbers, -LARGEST, LARGEST):
        reject(~np.isfinite(numbers), argument, "missing (NaN) or infinite value{s}")
    return numbers


def as_scores(values: Column, argument: str, n_rows: int | None) -> tuple[Scores, Array | None]:
    """Finite floats that tie only where the values tie.

    Where a float64 cannot tell two values apart, as for huge integers, the floats are
    ranks instead, and the second result holds the value of each rank.
    """
    array = as_column(values, argument, n_rows)
    scores = as_numbers(array, argument, n_rows)
    kind = array.dtype.kind
    if (kind == "f" and array.itemsize <= 8) or (
        kind in "biu" and all_within(scores, 1.0 - 2**53, 2**53 - 1.0)
    ):
        return scores, None
    distinct, ranks = np.unique(array, return_inverse=True)
    if np.all(np.diff(distinct.astype(float)) > 0):
        return scores, None
    return contiguous(ranks, float), distinct


def some_weights(values: Column, n_rows: int) -> Floats:
    """Finite, non-negative float64 weights."""
    numbers = _as_float(as_column(values, "sample_weight", n_rows), "sample_weight")
    weights, largest = contiguous(numbers, float), _WEIGHT_RANGE[1]
    if not all_within(weights, 0.0, largest):
        as_numbers(weights, "sample_weight", n_rows)  # for its message, if any is not finite
        reject(weights < 0, "sample_weight", "negative weight{s}")
        reject(weights > largest, "sample_weight", f"weight{{s}} above {largest:g}", "Rescale them")
    return weights


def as_weights(values: Column | None, n_rows: int) -> Floats | None:
    """The weights of a whole cohort, which are not all zero."""
    if values is None:
        return None
    weights, smallest = some_weights(values, n_rows), _WEIGHT_RANGE[0]
    if weights[0] < smallest and weights.max() < smallest:
        found = f"below {smallest:g}; rescale them" if weights.any() else "zero"
        raise ValueError(f"every sample_weight is {found}")
    return weights
