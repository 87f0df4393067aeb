"""The names of a study's cases or images, by which other arguments are put in their order."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fastmedeval.arrays import Column
from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import named_columns
from fastmedeval.inputs.rows import (
    PER_ROW_OPTIONS,
    check_same_order,
    gathered,
    is_default_index,
    pandas_index,
)
from fastmedeval.inputs.spelling import as_number, canonical, loose
from fastmedeval.messages import some

Names = list[Any]


def as_names(values: Iterable[Any]) -> Names:
    """Each name in the one form that is compared."""
    return list(map(canonical, values))


def index_names(column: Column) -> Names | None:
    """The labels of a pandas column's rows, unless they only count from 0."""
    index = pandas_index(column)
    if index is None or (index.name is None and is_default_index(index)):
        return None
    return as_names(index.tolist())


def is_row_count(index: Any) -> bool:
    """Whether a pandas index may be what is left of a frame's own numbering."""
    return index.name is None and index.dtype.kind in "iu"


def gathered_with[Options: Mapping[str, Any]](
    listing: Column, options: Options
) -> tuple[Column, Options]:
    """A list of cases and the options in memory, with their Dask columns computed together."""
    columns = gathered({"": listing} | {n: options[n] for n in PER_ROW_OPTIONS if n in options})
    return columns.pop(""), {**options, **columns}  # type: ignore[return-value]


def _resemblance(name: Any) -> Any:
    number = as_number(name)
    return loose(name) if number is None else number


class Roster:
    """A file, for one, goes by several names, so there may be several ways to name the cases."""

    def __init__(
        self,
        argument: str,
        namings: Sequence[Names],
        listing: Column = None,
        *,
        is_subset: bool = False,
    ) -> None:
        """`listing` is the user's column of the cases, whose frame may hold other columns.

        If the cases are a subset, other arguments may name further ones.
        """
        self.argument, self._namings, self._listing = argument, namings, listing
        self._is_subset = is_subset

    def find(self, names: Names) -> Sequence[int] | None:
        """Each case's place among some names, if they are just those of the cases."""
        places = {name: place for place, name in enumerate(names)}
        for naming in self._namings:
            if naming == names:
                return range(len(names))
            fits = len(naming) == len(names) or self._is_subset
            is_distinct = len(names) == len(places) and len(naming) == len(set(naming))
            if fits and is_distinct and places.keys() >= set(naming):
                return [places[name] for name in naming]
        return None

    def mismatch(self, names: Names, argument: str, *, in_place_is_fine: bool = False) -> str:
        """What is wrong with names that are partly those of the cases. Empty if none is."""
        theirs = list(map(_resemblance, names))
        for naming in self._namings:
            ours = list(map(_resemblance, naming))
            if len(set(naming)) < len(naming):
                if Counter(naming) == Counter(names):
                    return f"{argument} has the names of {self.argument} in another order"
                continue
            shared = set(ours).intersection(theirs)
            pairs = zip(ours, theirs, strict=False)
            if shared and not (
                in_place_is_fine and all(a == b or a not in shared for a, b in pairs)
            ):
                return self._difference(naming, names, argument)
        return ""

    def _difference(self, naming: Names, names: Names, argument: str) -> str:
        ours, theirs = set(naming), Counter(names)
        absent = some((name for name in naming if name not in theirs), 5)
        extra = some((name for name in names if name not in ours), 5)
        if absent:
            instead = f", and has {extra} instead" * bool(extra and not self._is_subset)
            return f"{argument} lacks the cases {absent}{instead}"
        if extra:
            return f"{self.argument} lacks the cases {extra} of {argument}"
        return f"{argument} repeats the cases {some((n for n in theirs if theirs[n] > 1), 5)}"

    def keys_in_order(self, mapping: Mapping[Any, Any], argument: str) -> Names:
        """A mapping's key for each case. Cases without names go by their positions."""
        keys = list(mapping)
        names = as_names(keys)
        roster = self if self._namings else Roster(self.argument, [list(range(len(keys)))])
        if (places := roster.find(names)) is not None:
            return [keys[place] for place in places]
        if not self._namings:
            raise InputError(
                argument, f"{argument} names its cases, so {self.argument} must name them too"
            )
        problem = self.mismatch(names, argument)
        raise ValueError(
            f"{problem or self._difference(self._namings[0], names, argument)}; "
            "give both the same cases, spelt alike"
        )

    def shares_index(self, column: Column) -> bool:
        """Whether it is, by its index, a column of the frame that lists the cases."""
        ours, theirs = pandas_index(self._listing), pandas_index(column)
        if ours is None or theirs is None or not ours.equals(theirs):
            return False
        return bool(ours.names == theirs.names or not is_default_index(ours))

    def _is_shuffled_frame(self, column: Column, names: Names) -> bool:
        """Spot a frame whose row numbers may be ids by chance, as when both count from 0."""
        ours, theirs = pandas_index(self._listing), pandas_index(column)
        if ours is None or not is_row_count(theirs) or len(ours) != len(names):
            return False
        return ours.tolist() != self._namings[0] and set(ours.tolist()) == set(names)

    def aligned(self, argument: str, column: Column) -> Column:
        """A mapping, or a pandas column whose index names the cases, in the cases' order."""
        if isinstance(column, Mapping):
            return [column[key] for key in self.keys_in_order(column, argument)]
        if not self._namings or self.shares_index(column):
            return column
        if (names := index_names(column)) is None or self._is_shuffled_frame(column, names):
            return column
        if (places := self.find(names)) is not None:
            column, index = column.iloc[list(places)], pandas_index(self._listing)
            return column.reset_index(drop=True) if index is None else column.set_axis(index)
        if problem := self.mismatch(names, argument):
            raise ValueError(
                f"{problem}. Give its index the same cases, as with .reindex(cases), "
                "or pass .to_numpy() to pair the rows by position"
            )
        return column

    def _within(self, argument: str, value: Any) -> Any:
        """Here a mapping is a column, by case, so only `bands` and `crossed` are entered."""
        if hasattr(type(value), "with_each_column"):
            return value.with_each_column(lambda part: self._within(argument, part))
        return self.aligned(argument, value)

    def _attributes(self, by: Any) -> Any:
        """A lone column by case needs no name."""
        if isinstance(by, Mapping) and by and self.find(as_names(by)) is not None:
            by = {"group": by} if all(map(_is_single, by.values())) else by
        elif pandas_index(by) is not None and by.ndim == 1:
            by = {"group" if by.name is None else by.name: by}
        if (columns := named_columns(by)) is None:
            return by
        return {name: self._within(f"by[{name!r}]", column) for name, column in columns.items()}

    def options[Options: Mapping[str, Any]](
        self, options: Options, others: Mapping[str, Column] | None = None
    ) -> Options:
        """The options, with a value for each case in the cases' order.

        What stays paired by position, with the `others` too, must not disagree in its index.
        """
        options = gathered_with(None, options)[1]
        given = {name: options[name] for name in PER_ROW_OPTIONS if options.get(name) is not None}
        for name, value in given.items():
            given[name] = self._attributes(value) if name == "by" else self.aligned(name, value)
        check_same_order({self.argument: self._listing, **(others or {}), **given})
        return {**options, **given}  # type: ignore[return-value]


def _is_single(value: Any) -> bool:
    return isinstance(value, str) or not (
        isinstance(value, Iterable) or hasattr(value, "attribute")
    )
