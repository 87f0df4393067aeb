"""Arguments that name the columns of `data=`, a frame of any library."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

lazy import narwhals

from fastmedeval import parallel
from fastmedeval.arrays import Column
from fastmedeval.errors import InputError
from fastmedeval.inputs.dask_columns import is_lazy
from fastmedeval.inputs.rows import PER_ROW_OPTIONS, NamedColumns, map_columns, together
from fastmedeval.messages import some, suggest

_IN_ORDER = ("time",)  # whose two names are a start and an end


class _Frame:
    """Reads only the columns that are asked for, and those of a lazy frame in one query."""

    def __init__(self, data: Any) -> None:
        self._data = data
        self._is_indexed = isinstance(data, Mapping) or is_lazy(data)  # Dask's rows stay put
        if not self._is_indexed:
            self._data = narwhals.from_native(data, pass_through=True)
            if not isinstance(self._data, narwhals.DataFrame | narwhals.LazyFrame):
                raise InputError("data", f"data must be a data frame, not {type(data).__name__}")
        self.names = list(data if self._is_indexed else self._data.collect_schema())

    def read(self, names: Collection[str]) -> Any:
        """Give something that has these columns by name, each in its own library's type."""
        if self._is_indexed:
            return self._data
        is_eager = isinstance(self._data, narwhals.DataFrame)
        return (self._data if is_eager else self._data.select(*names).collect()).to_native()


def _named(argument: str, value: Any, known: Collection[Any], read: Callable[[Any], Column]) -> Any:
    """Give an argument with `read(name)` for each name, and `read(names)` for a list of them."""

    def are_names(given: Any) -> bool:
        if not (isinstance(given, list | tuple) and 0 < len(given) <= len(known)):
            return False
        return all(isinstance(name, str) for name in given)

    def look_up(place: str, given: Any) -> Any:
        for name in [given] if isinstance(given, str) else given if are_names(given) else ():
            if name not in known:
                hint = f"{suggest(name, known)} It has {some(known)}"
                raise InputError(place, f"{place} names {name!r}, which data lacks.{hint}")
        if are_names(given):
            return tuple(map(read, given)) if argument in _IN_ORDER else read(list(given))
        return read(given) if isinstance(given, str) else given

    if argument == "by" and are_names(value):
        value = {name: name for name in value}
    elif argument == "by" and isinstance(value, str):
        value = {value: value}
    return map_columns(look_up, argument, value)


def with_data(arguments: Mapping[str, Any], data: Any) -> dict[str, Any]:
    """Give the arguments with the frame's columns in place of their names."""
    frame, wanted = _Frame(data), dict[str, None]()

    def note(names: Any) -> None:
        wanted.update(dict.fromkeys([names] if isinstance(names, str) else names))

    def read(names: Any) -> Column:
        if isinstance(names, str):
            return columns[names]
        if isinstance(columns, Mapping):
            return NamedColumns({name: columns[name] for name in names})
        return columns.select(names) if hasattr(columns, "select") else columns[names]

    for argument, value in arguments.items():
        _named(argument, value, frame.names, note)
    columns = frame.read(wanted) if wanted else {}
    return {name: _named(name, value, frame.names, read) for name, value in arguments.items()}


def takes_columns[**Parameters, Result](
    *names: str, checks_rows: bool = False
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Let these arguments of a public function, and its per-row options, name columns of `data`.

    They then pass through `together`, unless the function `checks_rows` itself. Every step of the
    call keeps to its `n_jobs`.
    """
    wanted = (*names, *PER_ROW_OPTIONS)

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        parameters = inspect.signature(function).parameters.values()
        positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

        @functools.wraps(function)
        def call(*arguments: Any, data: Any = None, **keywords: Any) -> Any:
            given = dict(zip(positional, arguments, strict=False))
            if len(given) < len(arguments) or given.keys() & keywords.keys():
                return function(*arguments, **keywords)  # for Python's own TypeError
            given |= keywords
            columns = {name: given[name] for name in wanted if name in given}
            columns = columns if data is None else with_data(columns, data)
            with parallel.using(given.get("n_jobs")):
                return function(**given | (columns if checks_rows else together(**columns)))  # type: ignore[call-arg]

        return call

    return decorate
