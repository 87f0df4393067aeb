"""Checked rows that stay with Dask, and passes over them."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Scores
from fastmedeval.inference.design import Chunk, Design, strata_of_units
from fastmedeval.inputs.columns import contiguous
from fastmedeval.inputs.dask_columns import dask_module
from fastmedeval.inputs.ordering import flagged_rows, stable_order, take
from fastmedeval.kernels.ranking.locate import build_index
from fastmedeval.tasks.binary.predictions import Predictions, bins_among
from fastmedeval.tasks.binary.rows import Rows

_FAN_IN = 4
_SHUFFLED_ROWS = 1 << 21  # a shuffle holds several copies of the partition that it is moving


@dataclass(frozen=True)
class Partition:
    """Columns by name: `label`, `score 0` and so on, and perhaps others.

    Those are `weight`, `profile`, `stratum`, and `id` or, once it is numbered, `cluster`.
    """

    columns: dict[str, Any]
    subset: Design | None = None  # if these are some of a partition's rows

    def __len__(self) -> int:
        return len(self.columns["label"])

    def __sizeof__(self) -> int:  # by which a worker decides what to spill
        return sum(column.nbytes for column in self.columns.values())

    def get(self, name: str) -> Any:
        """Give a column as the kernels take it, or None."""
        return contiguous(self.columns[name]) if name in self.columns else None

    def with_columns(self, columns: dict[str, Any]) -> Partition:
        """Add some columns."""
        return Partition(self.columns | columns)

    @cached_property
    def design(self) -> Design:
        """The sampling of these rows, on one thread, because Dask runs partitions side by side."""
        if self.subset is not None:
            return self.subset
        cluster, stratum = self.get("cluster"), self.get("stratum")
        if cluster is not None and stratum is not None:
            stratum = strata_of_units(
                stratum, cluster, flagged_rows(np.diff(cluster, prepend=-1) > 0)
            )
        n_units = len(self) if cluster is None else int(cluster[-1]) + 1
        return Design(len(self), n_units, self.get("weight"), cluster, stratum)

    def sizes(self, n_strata: int) -> Array:
        """Count the units in each stratum."""
        if self.design.stratum is None:
            return np.array([self.design.n_units])
        return np.bincount(self.design.stratum, minlength=n_strata)

    def of_profiles(self, profiles: Bools | None) -> Partition:
        """Keep the rows of some profiles, or all."""
        if profiles is None:
            return self
        rows = flagged_rows(profiles.take(self.columns["profile"]))
        columns = {name: take(self.get(name), rows) for name in self.columns}
        return Partition(columns, self.design.subset(rows))

    def holding(self, chunk: Chunk) -> Chunk:
        """Give one of its design's chunks the columns that it is cut from."""
        return chunk._replace(columns=self.columns)

    def predictions(self, model: int) -> Predictions:
        """Give one model's predictions in this partition."""
        rows = Rows(self.get("label"), self.get(f"score {model}"), self.get("weight"))
        return Predictions(rows, None, self.design)

    def bins(self, model: int, cuts: Scores) -> Codes:
        """Bin one model's rows; see `bins_among`."""
        return bins_among(build_index(cuts), self.predictions(model).rows)


def _call(job: Callable[..., Any], *arguments: Any) -> Any:
    return job(*arguments)


def _as_frame(part: Partition, first_row: int, rows: slice) -> Any:
    columns = {
        name: getattr(column, "array", column)[rows] for name, column in part.columns.items()
    }
    columns.setdefault("row", np.arange(len(columns["label"])) + (first_row + rows.start))
    return dask_module("pandas").DataFrame(columns)


def _from_frame(frame: Any) -> Partition:
    """A shuffle delivers rows in any order, which must not reach the sums or the draws."""
    frame = frame.take(stable_order(frame["row"].to_numpy().view(np.uint64))).reset_index(drop=True)
    return Partition(
        {name: column if name == "id" else column.to_numpy() for name, column in frame.items()}
    )


@dataclass(frozen=True)
class Partitions:
    """Dask's delayed values, one for each partition."""

    parts: Sequence[Any]
    lengths: Sequence[int] = ()

    @classmethod
    def filled(cls, parts: Sequence[Any], lengths: Sequence[int]) -> Partitions:
        """Those that have rows."""
        return cls(list(itertools.compress(parts, lengths)), list(filter(None, lengths)))

    def map(self, job: Callable[..., Any], *each: Sequence[Any]) -> Partitions:
        """Lazily, with further arguments for each partition. The job is sent only once."""
        delayed = dask_module().delayed
        shared = delayed(functools.partial(_call, job), traverse=False)
        arguments = zip(self.parts, *each, strict=True)
        return Partitions([delayed(_call)(shared, *values) for values in arguments], self.lengths)

    def compute(self) -> list[Any]:
        """Bring small results here."""
        return list(dask_module().compute(*self.parts))

    def persist(self) -> Partitions:
        """Keep the results on the workers."""
        return Partitions(dask_module().persist(*self.parts), self.lengths)

    def reduce(self, combine: Callable[[Any, Any], Any] = operator.add) -> Any:
        """Combine the results on the workers, in a fixed order."""
        parts, fold = self.parts, dask_module().delayed(functools.reduce)
        while parts[1:]:
            parts = [fold(combine, parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        return parts[0].compute()

    def sum(self, job: Callable[[Partition], Any]) -> Array:
        """One pass, whose results are numbers or arrays."""
        return np.asarray(self.map(lambda part: np.asarray(job(part))).reduce())

    @property
    def n_shuffled(self) -> int:
        """The partitions that go into a shuffle."""
        return sum(-(-length // _SHUFFLED_ROWS) for length in self.lengths)

    def shuffle(self, move: Callable[[Any], Any]) -> Partitions:
        """The partitions of the Dask frame that `move` makes of these."""
        first_rows, as_frame = (
            itertools.accumulate(self.lengths, initial=0),
            dask_module().delayed(_as_frame),
        )
        frames = [
            as_frame(part, first_row, slice(start, start + _SHUFFLED_ROWS))
            for part, length, first_row in zip(self.parts, self.lengths, first_rows, strict=False)
            for start in range(0, length, _SHUFFLED_ROWS)
        ]
        meta = as_frame(self.parts[0], 0, slice(0, 0)).compute()
        moved = move(dask_module("dask.dataframe").from_delayed(frames, meta, verify_meta=False))
        kept = Partitions(moved.to_delayed()).map(_from_frame).persist()
        return Partitions.filled(kept.parts, kept.map(len).compute())
