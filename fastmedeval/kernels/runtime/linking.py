"""Optimise a kernel once, as a whole, so that it compiles sooner.

Numba optimises every function and turns it into machine code, and does both again in each of its
callers. What Python cannot call needs neither: it is only ever linked into a kernel.
"""

import functools
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

_ENTRY_POINT = "_ZN7cpython"  # how the name of a wrapper for Python starts


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """A function's code, left unfinished if it has no entry point."""

    @functools.cached_property
    def _is_callable(self) -> bool:
        return any(f.name.startswith(_ENTRY_POINT) for f in self._final_module.functions)

    def _optimize_functions(self, module: Any) -> None:
        defined = [function for function in module.functions if not function.is_declaration]
        super()._optimize_functions(SimpleNamespace(functions=defined))

    def _optimize_final_module(self) -> None:
        if self._is_callable:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_callable:
            super()._finalize_final_module()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        if self._finalized and not self._is_callable:  # no machine code has an address to set
            return SimpleNamespace(set_env=lambda *_: None)
        return self._codegen


class _Compiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        # Numba compiles one function at a time, so this reaches only what the kernel calls.
        codegen = self.state.targetctx.codegen()
        before, codegen._library_class = codegen._library_class, _Library
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = before


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A compiled function. Other kernels call a twin of it that has no entry point."""

    def __init__(self, function: Any, locals: Any, options: dict[str, Any]) -> None:
        super().__init__(function, locals, options, _Compiler)

    @functools.cached_property
    def _twin(self) -> Any:
        return CPUDispatcher(self.py_func, {}, self.targetoptions | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._twin)
