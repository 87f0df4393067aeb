"""Keywords that many functions share, shown in each one's signature and docstring."""

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from typing import Any

_AFTER_PARAMETERS = re.compile(r"^(Returns|Examples)\n-+\n", re.MULTILINE)


def _with_parameters(docstring: str, entries: str) -> str:
    end = found.start() if (found := _AFTER_PARAMETERS.search(docstring)) else len(docstring)
    head = docstring[:end].rstrip()
    head += "" if "\nParameters\n---" in head else "\n\nParameters\n----------"
    return f"{head}\n{entries}\n\n{docstring[end:]}".rstrip()


def spelt_out[Function: Callable[..., Any]](
    keywords: Any, defaults: Mapping[str, object] = {}, without: tuple[str, ...] = ()
) -> Callable[[Function], Function]:
    """List a `TypedDict`'s keys in place of `**`, with the entries of its docstring.

    Type checkers read `Unpack` for themselves; `help`, notebooks and the manual do not.
    """
    shared = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=defaults.get(name), annotation=kind
        )
        for name, kind in typing.get_type_hints(keywords).items()
        if name not in without
    ]
    docstrings = (
        kind.__doc__ for kind in (*keywords.__orig_bases__, keywords) if typing.is_typeddict(kind)
    )
    described = "\n".join(inspect.cleandoc(text or "").partition("\n\n")[2] for text in docstrings)
    every = re.split(r"\n(?=\w)", described)
    entries = "\n".join(entry for entry in every if entry.partition("\n")[0] not in without)

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        function.__signature__ = signature.replace(parameters=[*named, *shared])  # type: ignore[attr-defined]
        function.__doc__ = _with_parameters(inspect.cleandoc(function.__doc__ or ""), entries)
        return function

    return decorate
