"""The Numba policy: how every kernel is compiled and cached."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Threads come from `parallel`, because Numba's own layers do not survive forks or
# concurrent callers. Without fast-math, NaN stays NaN and sums keep their order.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A disk cache whose failures cost a compilation, never the answer."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba watches only the kernel's own file, but helpers live in others.
        key = super()._index_key(signature, codegen)
        return (*key, _source_digest(), numba.config.BOUNDSCHECK)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk where that is possible."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError, OSError):  # no writable folder
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, inlined into each of them."""
    # Helpers allocate nothing, so they can do without reference counts on their arrays.
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))
