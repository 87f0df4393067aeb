"""The disk cache of compiled kernels. Its failures cost a compilation, never the answer.

Numba's own would not do: it ignores a folder that it cannot write to, misses changes to helpers
in other files, and can hand one signature another's code when two processes compile at once.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import AppDirs

_KERNELS = Path(__file__).parents[1]
_PRIVATE_PARTS = (
    (NullCache, "load_overload"),
    (NullCache, "save_overload"),
    (CompileResult, "_reduce"),
    (CompileResult, "_rebuild"),
    (IndexDataCacheFile, "load"),
    (IndexDataCacheFile, "save"),
)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@functools.cache
def _edition() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(_KERNELS.rglob("*.py")))
    return f"{_digest(sources)} {sys.version_info[:2]} {numba.__version__}"


def folders() -> list[Path]:
    """Kernels are read from any of these, and written to the first that allows it."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "fastmedeval"]
    return [_KERNELS / "__pycache__", Path(AppDirs("numba", False).user_cache_dir) / "fastmedeval"]


class KernelCache(NullCache):  # type: ignore[misc]
    """One index and one data file for each signature, so that no two writers disagree."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__.rpartition(".")[2], function.__name__

    @staticmethod
    def fits(dispatcher: Any) -> bool:
        """Whether this Numba has the private parts that the cache relies on."""
        return hasattr(dispatcher, "_cache") and all(hasattr(*part) for part in _PRIVATE_PARTS)

    def _file(self, folder: Path, signature: Any, codegen: Any) -> Any:
        key = f"{signature} {codegen.magic_tuple()} {numba.config.BOUNDSCHECK} {_edition()}"
        name = f"{self._module}.{self._name}.{_digest(key.encode())[:24]}"
        return IndexDataCacheFile(str(folder), name, None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """None if no sound copy is stored."""
        for folder in folders():
            with contextlib.suppress(Exception):  # a damaged file can raise anything
                file = self._file(folder, signature, context.codegen())
                checksum, content = file.load(None)
                if checksum == _digest(content):
                    rtsys.initialize(context)  # all that stored code needs of Numba's start-up
                    return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Where that is possible."""
        for folder in folders():
            with contextlib.suppress(Exception):
                if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
                    return
                content = serialize.dumps(compiled._reduce())
                file = self._file(folder, signature, compiled.codegen)
                folder.mkdir(parents=True, exist_ok=True)
                file.flush()
                file.save(None, (_digest(content), content))
                return
