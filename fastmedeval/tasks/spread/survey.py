"""The first pass: check each partition, and find the scores at which to cut the rows into cells."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Column, Scores
from fastmedeval.errors import RowError
from fastmedeval.inputs.batches import batch_labels, batch_scores, check_one_negative
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import as_column, check_length, some_weights
from fastmedeval.inputs.dask_columns import dask_module, is_lazy
from fastmedeval.inputs.ordering import sort
from fastmedeval.kernels.locate import copy_distinct
from fastmedeval.tasks.spread.partitions import Partition, Partitions

MAX_GATHERED_POSITIVES = 1 << 21  # distinct scores
_SAMPLE_STRIDE = 4096


def _as_array(column: Column, argument: str) -> Any:
    """A Dask array whose chunks are known."""
    if not is_lazy(column):
        return dask_module("dask.array").from_array(as_column(column, argument), -1, name=False)
    if hasattr(column, "to_dask_array"):
        return column.to_dask_array(lengths=True)
    return column.copy().compute_chunk_sizes() if np.isnan(column.size) else column


def _aligned(columns: dict[str, Column]) -> list[tuple[Any, ...]]:
    """Each partition's blocks. Columns that are cut differently are cut again like the first."""
    for argument, column in columns.items():
        if is_lazy(column) and column.ndim != 1:
            raise ValueError(f"{argument} must hold one value per row; it has {column.ndim} axes")
    layouts = {
        is_lazy(own) and str(getattr(own, "chunks", ((np.nan,) * own.npartitions,)))
        for own in columns.values()
    }
    blocks = list(columns.values())
    if len(layouts) > 1:
        blocks = [_as_array(own, argument) for argument, own in columns.items()]
        for argument, own in zip(columns, blocks, strict=True):
            check_length(len(own), argument, len(blocks[0]))
        chunks = next(
            own.chunks
            for own, given in zip(blocks, columns.values(), strict=True)
            if is_lazy(given)
        )
        blocks = [own.rechunk(chunks) for own in blocks]
    # Optimised apart, two columns of one frame would each compute it, perhaps in another order.
    return list(zip(*(own.to_delayed(optimize_graph=False) for own in blocks), strict=True))


def _score_type(column: Column) -> type:
    declared = getattr(column, "dtype", None)
    is_narrow = getattr(declared, "kind", "") == "f" and getattr(declared, "itemsize", 8) <= 4
    return np.float32 if is_narrow else np.float64


def _check(
    arguments: Sequence[str], types: Sequence[type], pos_label: Any, blocks: Any, place: int
) -> tuple[Partition, set[Any]]:
    """The partition, and its label for the negatives."""
    given = dict(zip(arguments, blocks, strict=True))
    if not any(map(len, blocks)):
        return Partition({"label": np.empty(0, bool)}), set()
    try:
        labels, negative = batch_labels(given["y_true"], pos_label, 1)
        columns: dict[str, Any] = {"label": labels}
        for model, (argument, kind) in enumerate(zip(arguments[1:], types, strict=False)):
            scores = batch_scores(given[argument], argument, len(labels), 1)
            columns[f"score {model}"] = scores.astype(kind, casting="safe", copy=False)
        if "sample_weight" in given:
            columns["weight"] = some_weights(given["sample_weight"], len(labels), 1)
        if "cluster" in given:
            as_categories(given["cluster"], "cluster", len(labels))
            ids = dask_module("pandas").Series(given["cluster"]).reset_index(drop=True)
            columns["id"] = ids.astype(ids.cat.categories.dtype) if hasattr(ids, "cat") else ids
    except RowError as error:
        raise ValueError(error.describe(f"row {error.row} of partition {place}")) from None
    return Partition(columns), negative


def distinct(*scores: Scores) -> Scores:
    """Ascending."""
    ascending = sort(np.concatenate(scores))
    return ascending[: copy_distinct(ascending, ascending)].copy()


class Spread(NamedTuple):
    """What is gathered of one model's scores."""

    extremes: Scores  # of each class in each partition
    sample: Scores
    positives: Scores | None  # None if they are too many

    @classmethod
    def of(cls, part: Partition, model: int) -> "Spread":
        """Of one partition."""
        labels, scores, _ = part.predictions(model).rows
        positives, negatives = scores[labels], scores[~labels]
        ends = [end(own) for own in (positives, negatives) if len(own) for end in (np.min, np.max)]
        sample = scores[:: min(_SAMPLE_STRIDE, len(scores) // 16 + 1)].copy()
        return cls(np.array(ends), sample, _if_few(distinct(positives)))

    def join(self, other: "Spread") -> "Spread":
        """Of both."""
        positives = None
        if self.positives is not None and other.positives is not None:
            positives = _if_few(distinct(self.positives, other.positives))
        extremes = distinct(self.extremes, other.extremes)
        return Spread(extremes, np.concatenate([self.sample, other.sample]), positives)


def _if_few(positives: Scores) -> Scores | None:
    return positives if len(positives) <= MAX_GATHERED_POSITIVES else None


class Survey(NamedTuple):
    """Of some partitions."""

    lengths: list[int]
    negative_labels: set[Any]
    spreads: list[Spread]  # by model; empty without rows

    def join(self, other: "Survey") -> "Survey":
        """Of both."""
        both = list(map(Spread.join, self.spreads, other.spreads))
        labels = self.negative_labels | other.negative_labels
        return Survey(self.lengths + other.lengths, labels, both or self.spreads or other.spreads)


def survey(
    y_true: Column, models: dict[str, Column], others: dict[str, Column], pos_label: Any
) -> tuple[Partitions, list[Spread]]:
    """The checked partitions and each model's spread. `others` are the weights and clusters."""
    columns = {"y_true": y_true} | models | others
    types = list(map(_score_type, models.values()))
    blocks = Partitions(_aligned(columns))
    checked = blocks.map(partial(_check, list(columns), types, pos_label), range(len(blocks.parts)))

    def look(result: tuple[Partition, set[Any]]) -> Survey:
        part, negative = result
        spreads = [Spread.of(part, model) for model in range(len(types) if len(part) else 0)]
        return Survey([len(part)], negative, spreads)

    found = checked.map(look).reduce(Survey.join)
    check_length(min(sum(found.lengths), 1), "y_true", None)
    check_one_negative(found.negative_labels, pos_label)
    return Partitions.filled([own[0] for own in checked.parts], found.lengths), found.spreads
