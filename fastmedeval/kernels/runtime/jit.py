"""The Numba policy: how every kernel is compiled and cached."""

from collections.abc import Callable
from typing import Any, cast

import numba

from fastmedeval.kernels.runtime.cache import KernelCache

# Threads come from `parallel`, because Numba's own layers do not survive forks or
# concurrent callers. Without fast-math, NaN stays NaN and sums keep their order.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk where that is possible."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def helper[Function: Callable[..., Any]](function: Function, **options: object) -> Function:
    """Compile a function that only kernels call, inlined into each of them."""
    # Helpers allocate nothing, so they can do without reference counts on their arrays.
    options |= {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**_OPTIONS | options)(function))


def series[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper whose products and sums may fuse, which makes a polynomial twice as fast."""
    return helper(function, fastmath={"contract"})
