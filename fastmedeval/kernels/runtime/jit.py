"""The Numba policy: how every kernel is compiled and cached."""

import contextlib
from collections.abc import Callable
from typing import Any, NoReturn, cast

import numba

lazy from fastmedeval.kernels.runtime import linking

try:
    from fastmedeval.kernels.runtime.cache import KernelCache
except ImportError:  # it stands on private parts of Numba, which a release may change
    KernelCache = None  # type: ignore[assignment,misc]

# Threads come from `parallel`, because Numba's own layers do not survive forks or
# concurrent callers. Without fast-math, NaN stays NaN and sums keep their order.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CHECKED_RELEASES = [(0, 68)]


def _without_compiler(*_: object) -> NoReturn:
    raise RuntimeError(
        "fastmedeval's kernels use vector instructions, which only Numba's compiler has; "
        "unset NUMBA_DISABLE_JIT"
    )


def _dispatcher(function: Callable[..., Any]) -> Any:
    # `linking` reaches so deep into Numba that another release could crash, not just fail.
    if numba.version_info.short in _CHECKED_RELEASES:
        return linking.Kernel(function, {}, _OPTIONS | {"nopython": True})
    return numba.njit(**_OPTIONS)(function)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk where that is possible."""
    if numba.config.DISABLE_JIT:
        return cast(Function, _without_compiler)
    dispatcher = _dispatcher(function)
    if KernelCache is not None and KernelCache.fits(dispatcher):
        dispatcher._cache = KernelCache(function)
    else:
        with contextlib.suppress(RuntimeError):  # no folder is writable
            dispatcher = numba.njit(**_OPTIONS, cache=True)(function)
    return cast(Function, dispatcher)


def helper[Function: Callable[..., Any]](function: Function, **options: object) -> Function:
    """Compile a function that only kernels call, inlined into each of them."""
    # Helpers allocate nothing, so they can do without reference counts on their arrays.
    options |= {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**_OPTIONS | options)(function))


def series[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper whose products and sums may fuse, which makes a polynomial twice as fast."""
    return helper(function, fastmath={"contract"})
