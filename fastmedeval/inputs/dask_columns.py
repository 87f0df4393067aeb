"""Dask columns as blocks that come from one computation.

Optimised apart, two columns of one frame would each compute it, and after a merge or a shuffle
in another order. So no graph is optimised here.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Column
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


def compute_together(columns: Sequence[Column]) -> list[Column]:
    """Several columns or frames in memory."""
    return list(map(join_blocks, dask_module().compute(*map(blocks_of, columns))))
