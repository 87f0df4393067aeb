"""Dask columns as blocks that come from one computation.

Optimised apart, two columns of one frame would each compute it, and after a merge or a shuffle
in another order. So no graph is optimised here.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Column
from fastmedeval.inputs.columns import by_position
from fastmedeval.messages import optional


def dask_module(name: str = "dask") -> Any:
    """Dask or a part of it."""
    return optional(name, "'fastmedeval[dask]'")


def is_lazy(values: object) -> bool:
    """Whether it is a Dask array, series or frame."""
    return hasattr(type(values), "to_delayed")


def blocks_of(column: Column) -> list[Any]:
    """One delayed value for each run of rows."""
    if column.ndim > 1 and hasattr(column, "chunks"):
        column = column.rechunk(dict.fromkeys(range(1, column.ndim), -1))
    blocks = column.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if isinstance(blocks, np.ndarray) else blocks)


def join_blocks(blocks: Sequence[Any]) -> Column:
    """Computed blocks end to end."""
    if not hasattr(blocks[0], "iloc"):
        joins = dask_module("dask.array.dispatch").concatenate_lookup
        return joins.dispatch(type(blocks[0]))(blocks)
    return dask_module("dask.dataframe.dispatch").concat(list(blocks))


def _cut(block: Column, start: int, stop: int) -> Column:
    return by_position(block)[start:stop]


def cut_like(blocks: Sequence[Any], lengths: Sequence[int], wanted: Sequence[int]) -> list[Any]:
    """The same rows in delayed blocks of the `wanted` lengths."""
    if list(lengths) == list(wanted):
        return list(blocks)
    delayed, starts, result = dask_module().delayed, np.cumsum([0, *lengths]), []
    for start, stop in itertools.pairwise(np.cumsum([0, *wanted]).tolist()):
        first = min(int(starts.searchsorted(start, "right")), len(blocks)) - 1
        last = max(int(starts.searchsorted(stop)), first + 1)
        pieces = [
            delayed(_cut)(blocks[i], max(start - starts[i], 0), stop - starts[i])
            for i in range(first, last)
        ]
        result.append(delayed(join_blocks)(pieces))
    return result


def compute_together(columns: Sequence[Column]) -> list[Column]:
    """Several columns or frames in memory."""
    return list(map(join_blocks, dask_module().compute(*map(blocks_of, columns))))
