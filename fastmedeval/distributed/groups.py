"""Groups and strata of rows that stay with Dask.

Rows of a partition that share all their groups and their stratum have one *profile*. One row of
each profile is gathered, and checking those as in memory gives the groups, in their usual order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmedeval.arrays import Codes, Column
from fastmedeval.engine.groups import Attribute, check_attributes
from fastmedeval.inference.bootstrap import joint_cells
from fastmedeval.inference.design import Design
from fastmedeval.inputs.categories import as_categories, number
from fastmedeval.inputs.columns import named_columns
from fastmedeval.inputs.dask_columns import dask_module
from fastmedeval.inputs.ordering import inverse
from fastmedeval.inputs.rows import map_columns, pandas_index, take_rows

MAX_PROFILES = 1 << 20  # over all partitions
_COUNTLESS = 2**62  # a partition's units cannot tell whether a column is an id


@dataclass(frozen=True)
class Groupings:
    """`by` with the name of a column in place of each, and whether there are strata."""

    by: Any
    has_strata: bool

    @classmethod
    def of(cls, by: Any, strata: Column | None) -> tuple[Groupings, dict[str, Column]]:
        """Take the columns out of the options."""
        columns = {} if strata is None else {"strata": strata}

        def take_out(name: str, column: Column) -> str:
            name += " " * sum(known.rstrip() == name for known in columns)
            columns[name] = column
            return name

        if by is not None and named_columns(by) is None:
            check_attributes(by, Design(0, 0))  # for its message
        named = None if by is None else map_columns(take_out, "by", named_columns(by))
        return cls(named, strata is not None), columns

    def attributes(self, columns: Mapping[str, Column], n_units: int) -> dict[str, Attribute]:
        """Check the columns' groups."""
        by = map_columns(lambda _, name: columns[name], "by", self.by)
        return check_attributes(by, Design(len(next(iter(columns.values()), ())), n_units))

    def strata(self, columns: Mapping[str, Column]) -> Codes | None:
        """Number the strata."""
        return as_categories(columns["strata"], "strata", None).codes if self.has_strata else None

    def profiles(self, columns: Mapping[str, Column]) -> tuple[Codes, dict[str, Column]]:
        """Number a partition's profiles, whatever the rows' order, and take a row of each."""
        keys = [attribute.codes for attribute in self.attributes(columns, _COUNTLESS).values()]
        if self.has_strata:
            strata = as_categories(columns["strata"], "strata", None)
            keys.append(
                inverse(np.argsort(list(map(repr, strata.names()))).astype(np.int32))[strata.codes]
            )
        _, first_rows = number(joint := joint_cells(keys))
        places = np.zeros(joint.max() + 1, np.int32)
        first_rows = first_rows[np.argsort(joint[first_rows])]
        places[joint[first_rows]] = np.arange(len(first_rows))
        return places[joint], take_rows(columns, first_rows)


def joined(examples: Sequence[Mapping[str, Column]]) -> dict[str, Column]:
    """Put the partitions' first rows end to end, keeping their types."""

    def join(pieces: list[Column]) -> Column:
        if pandas_index(pieces[0]) is None:
            return np.concatenate(pieces)
        return dask_module("pandas").concat(pieces, ignore_index=True)

    return (
        {name: join([example[name] for example in examples]) for name in examples[0]}
        if examples
        else {}
    )
