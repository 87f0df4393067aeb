"""The attributes of `by=`: plain columns, bands of a number, and intersections."""

import contextlib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Column, frozen
from fastmedeval.errors import InputError
from fastmedeval.inference.design import Design
from fastmedeval.inputs.categories import as_categories, number
from fastmedeval.inputs.class_order import ascending, declared_order
from fastmedeval.inputs.columns import as_column, as_numbers, find_missing, named_columns
from fastmedeval.inputs.ordering import flagged_rows, take
from fastmedeval.inputs.precision import precision_of, rounded
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.columns.rows import group_rows

MAX_GROUPS = 10_000
_FEW_GROUPS, _UNITS_OF_AN_ID = 100, 4


@dataclass(frozen=True)
class Attribute:
    """A code per row, and each group's range of codes. Ranges overlap in rolling windows."""

    codes: Array
    groups: dict[Any, range]
    has_all_gaps: bool = True  # whether any group may be asked for as the reference

    @classmethod
    def of(cls, codes: Array, names: Sequence[Any]) -> Attribute:
        """One group for each code that occurs."""
        codes = frozen(codes.astype(np.int32, copy=False))
        present = np.flatnonzero(sum_by_code(codes, None, len(names))).tolist()
        groups = {names[code]: range(code, code + 1) for code in present}
        return cls(frozen(codes.astype(np.uint8 if len(names) < 256 else np.int32)), groups)

    def members(self) -> Iterator[tuple[Any, Codes]]:
        """Give each group with its rows, in ascending order."""
        n_codes = max(int(self.codes.max()) + 1, *(span.stop for span in self.groups.values()))
        order, starts = group_rows(self.codes, n_codes)
        for name, span in self.groups.items():
            rows = order[starts[span.start] : starts[span.stop]]
            yield name, frozen(np.sort(rows) if span[1:] else rows)

    def others(self, name: Any) -> Codes:
        """Give the rows that are not in a group."""
        codes, span = self.codes, self.groups[name]
        return flagged_rows((codes < span.start) | (codes >= span.stop))

    def splits_units(self, design: Design) -> bool:
        """Tell whether a unit of the cohort's design may be in several groups."""
        if any(span[1:] for span in self.groups.values()):
            return True
        if design.cluster is None:
            return design.is_clustered
        codes, same_unit = self.codes, design.cluster[1:] == design.cluster[:-1]
        return bool((same_unit & (codes[1:] != codes[:-1])).any())


class Grouping(ABC):
    """A value for `by=` that is more than a column."""

    @abstractmethod
    def attribute(self, argument: str, design: Design) -> Attribute:
        """Check it against the rows."""

    def with_each_column(self, function: Callable[[Column], Column]) -> Grouping:
        """The same grouping of `function(column)`, for each of the user's columns in it."""
        return self


def _refuse_ids(n_groups: int, argument: str, design: Design) -> None:
    advice = "If this is an id, pass it as cluster; if it is a measurement, use fme.bands"
    if n_groups > MAX_GROUPS:
        raise InputError(
            argument, f"{argument} has {n_groups:,} groups; the limit is {MAX_GROUPS:,}. {advice}"
        )
    if n_groups > _FEW_GROUPS and n_groups * _UNITS_OF_AN_ID >= design.n_units:
        raise InputError(
            argument, f"{argument} has {n_groups:,} groups for {design.n_units:,} units. {advice}"
        )


def _as_attribute(column: Column | Grouping, argument: str, design: Design) -> Attribute:
    if isinstance(column, Grouping):
        return column.attribute(argument, design)
    categories = as_categories(column, argument, design.n_rows, allow_missing=True)
    _refuse_ids(len(categories), argument, design)
    names = categories.names()
    present = [name for name in names if name is not None]
    with contextlib.suppress(TypeError):  # values of mixed types stay in order of appearance
        present = declared_order(column, categories) or ascending(present)
    places = {name: place for place, name in enumerate(present)}
    order = sorted(range(len(names)), key=lambda code: places.get(names[code], len(places)))
    ranks = take(np.argsort(order).astype(np.int32), categories.codes)
    return Attribute.of(ranks, [names[code] for code in order])


@dataclass(frozen=True)
class Bands(Grouping):
    """What `bands` gives."""

    values: Column
    edges: tuple[float, ...]

    def with_each_column(self, function: Callable[[Column], Column]) -> Grouping:
        """Keep the edges."""
        return Bands(function(self.values), self.edges)

    def attribute(self, argument: str, design: Design) -> Attribute:
        """Missing values form a band of their own."""
        values = as_column(self.values, argument, design.n_rows)
        missing = find_missing(values)
        numbers = as_numbers(np.where(missing, 0, values), argument, design.n_rows)
        cuts = rounded(self.edges, precision_of(self.values)).astype(numbers.dtype)
        codes = np.searchsorted(cuts, numbers, side="right")
        edges = [f"{edge:.12g}" for edge in self.edges]
        inner = (f"{low} to <{high}" for low, high in itertools.pairwise(edges))
        names = [f"<{edges[0]}", *inner, f">={edges[-1]}", None]
        return Attribute.of(np.where(missing, len(names) - 1, codes), names)


def bands(values: Column, edges: Sequence[float]) -> Grouping:
    """Group a number, such as age, for `by=`.

    Parameters
    ----------
    values
        A number for each row.
    edges
        The ascending cuts. Each band includes its lower edge.

    Returns
    -------
    Grouping
        A value for `by=` or `crossed`.

    Examples
    --------
    >>> import fastmedeval as fme
    >>> by = {"age": bands([45, 49, 50, 69, 70, 85], [50, 70])}
    >>> fme.evaluate([0, 1] * 3, range(6), metrics="auroc", by=by).samples[2].group
    ('age', '50 to <70')
    """
    cuts = tuple(map(float, edges))
    ascending = all(low < high for low, high in itertools.pairwise((-math.inf, *cuts, math.inf)))
    if not (ascending and 0 < len(cuts) < MAX_GROUPS):
        raise InputError(
            "edges", f"edges must be 1 to {MAX_GROUPS - 1:,} finite numbers in ascending order"
        )
    return Bands(values, cuts)


@dataclass(frozen=True)
class Crossed(Grouping):
    """What `crossed` gives."""

    parts: tuple[Column | Grouping, ...]

    def with_each_column(self, function: Callable[[Column], Column]) -> Grouping:
        """Keep the order of the parts."""
        return Crossed(tuple(map(function, self.parts)))

    def attribute(self, argument: str, design: Design) -> Attribute:
        """Make a group of each combination that occurs."""
        codes: Array = np.zeros(design.n_rows, np.int64)
        names: list[tuple[Any, ...]] = [()]
        for part in self.parts:
            checked = _as_attribute(part, argument, design)
            values = {span.start: name for name, span in checked.groups.items()}
            width = max(values) + 1
            joint = codes * width + checked.codes
            appearance, first_rows = number(joint)
            _refuse_ids(len(first_rows), argument, design)
            found, ranks = np.unique(joint[first_rows], return_inverse=True)
            names = [(*names[key // width], values[key % width]) for key in found.tolist()]
            codes = ranks[appearance]
        return Attribute.of(codes, names)


def crossed(*columns: Column | Grouping) -> Grouping:
    """Group by the intersections of several attributes, for `by=`.

    Parameters
    ----------
    *columns
        Two or more columns or `bands`.

    Returns
    -------
    Grouping
        A value for `by=`, whose groups are named by tuples.

    Examples
    --------
    >>> import fastmedeval as fme
    >>> by = {"both": crossed(list("FFFFMM"), list("AABBAA"))}
    >>> report = fme.evaluate([0, 1] * 3, range(6), metrics="auroc", by=by)
    >>> report.get("auroc", group=("both", ("F", "B"))).value
    1.0
    """
    if len(columns) < 2:
        raise ValueError("crossed needs at least two columns")
    return Crossed(columns)


def check_attributes(by: Any, design: Design) -> dict[str, Attribute]:
    """Check `by=`: a mapping of names to columns, or a data frame."""
    if by is None:
        return {}
    columns = named_columns(by)
    if columns is None:
        raise InputError("by", 'by must map names to columns, as in by={"sex": sex}')
    return {
        str(name): _as_attribute(column, f"by[{name!r}]", design)
        for name, column in columns.items()
    }
