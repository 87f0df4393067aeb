"""The Numba policy: how every kernel is compiled and cached."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from fastmedeval.kernels.runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Threads come from `parallel`, because Numba's own layers do not survive forks or
# concurrent callers. Without fast-math, NaN stays NaN and sums keep their order.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk where that is possible."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def helper(function: Function, **options: object) -> Function:
    """Compile a function that only kernels call, inlined into each of them."""
    # Helpers allocate nothing, so they can do without reference counts on their arrays.
    options |= {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**_OPTIONS | options)(function))


def series(function: Function) -> Function:
    """Compile a helper whose products and sums may fuse, which makes a polynomial twice as fast."""
    return helper(function, fastmath={"contract"})
