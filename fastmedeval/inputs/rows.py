"""The arguments of one call, which must describe the same rows in the same order."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.inputs.columns import by_position, several_columns
from fastmedeval.inputs.dask_columns import compute_together, is_lazy

PER_ROW_OPTIONS = ("sample_weight", "cluster", "strata", "by")
_IDS = ("cluster", "aggregate")  # which may be a list of columns


def map_columns(function: Callable[[str, Column], Column], argument: str, value: Any) -> Any:
    """An argument with `function(name, column)` in place of each column or frame within it."""
    if argument in _IDS and isinstance(value, list | tuple):
        value = several_columns(value) or value
    if isinstance(value, Mapping):
        return {key: map_columns(function, f"{argument}[{key!r}]", v) for key, v in value.items()}
    if hasattr(type(value), "with_each_column"):  # `bands` and `crossed`
        return value.with_each_column(functools.partial(map_columns, function, argument))
    return value if value is None else function(argument, value)


def columns_of(arguments: Mapping[str, Any]) -> list[tuple[str, Column]]:
    """Every column or frame within the arguments, with its name for messages."""
    found: list[tuple[str, Column]] = []
    for argument, value in arguments.items():
        map_columns(lambda name, column: found.append((name, column)), argument, value)
    return found


def pandas_index(column: Column) -> Any:
    """The labels of the rows, or None for a column that has none."""
    return column.index if hasattr(type(column), "iloc") and not is_lazy(column) else None


def is_default_index(index: Any) -> bool:
    """Whether a pandas index only counts from 0, and so names nothing."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def as_mapping(value: Any) -> Any:
    """A pandas series that names its values as a dictionary; anything else as it is."""
    index = pandas_index(value)
    return value if index is None or is_default_index(index) else value.to_dict()


@dataclass(frozen=True)
class NamedColumns:
    """Named columns that cannot be taken for a mapping of models."""

    columns: Mapping[Any, Column]

    def __getitem__(self, name: Any) -> Column:
        return self.columns[name]

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the columns, as of a data frame."""
        return len(next(iter(self.columns.values()))), len(self.columns)


def as_table(table: Any) -> Any:
    """A mapping of columns as a `NamedColumns`; anything else as it is."""
    return NamedColumns(table) if isinstance(table, Mapping) else table


def take_rows(table: Any, rows: Array | slice) -> Any:
    """Some rows of a column or a table, in its own library, which keeps its types."""
    if isinstance(table, NamedColumns):
        return NamedColumns(take_rows(table.columns, rows))
    if isinstance(table, Mapping):
        return {name: take_rows(column, rows) for name, column in table.items()}
    if isinstance(rows, slice):
        return by_position(table)[rows]
    if isinstance(table, Sequence):
        return [table[row] for row in rows.tolist()]
    is_arrow = type(table).__module__.startswith("pyarrow")
    return table.take(rows) if is_arrow else by_position(table)[rows]


def _disagreement(first: Any, second: Any) -> str | None:
    if first.nlevels != second.nlevels:
        return None
    if first.nlevels > 1 and set(first.names) == set(second.names) != {None}:
        second = second.reorder_levels(first.names)
    if first.equals(second) or not (shared := first.isin(second)).any():
        return None
    if shared.all() and second.isin(first).all():
        return "the same index in another order"
    if is_default_index(first) or is_default_index(second):
        return None
    return f"indexes that share only {shared.sum():,} of {len(first):,} labels"


def check_same_order(arguments: Mapping[str, Any]) -> None:
    """Raise if pandas indexes say that a position means different rows in two columns."""
    indexes: dict[str, Any] = {}
    for name, column in columns_of(arguments):
        index = pandas_index(column)
        if index is not None and not any(map(index.equals, indexes.values())):
            indexes[name + " " * (name in indexes)] = index
    for (a, first), (b, second) in itertools.combinations(indexes.items(), 2):
        if len(first) == len(second) and (problem := _disagreement(first, second)):
            raise ValueError(
                f"{a} and {b} have {problem}. Align them, as with .reindex({a}.index), "
                "or pass .to_numpy() to pair the rows by position"
            )


def gathered(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with their Dask columns in memory, all from one computation."""
    lazy = [column for _, column in columns_of(arguments) if is_lazy(column)]
    if not lazy:
        return dict(arguments)
    computed = iter(compute_together(lazy))

    def swap(_: str, column: Column) -> Column:
        return next(computed) if is_lazy(column) else column

    return {name: map_columns(swap, name, value) for name, value in arguments.items()}


def together(**arguments: Any) -> dict[str, Any]:
    """The arguments in memory, once it is checked that their rows are in one order."""
    arguments = gathered(arguments)
    check_same_order(arguments)
    return arguments
