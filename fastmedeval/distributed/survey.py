"""The first pass: check each partition, and find the scores at which to cut the rows into cells."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Column, Scores
from fastmedeval.distributed.groups import Groupings
from fastmedeval.distributed.partitions import Partition, Partitions
from fastmedeval.errors import InputError, RowError
from fastmedeval.inputs.batches import batch_labels, batch_scores, check_one_negative
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import as_column, check_length, some_weights
from fastmedeval.inputs.dask_columns import blocks_of, cut_like, dask_module, is_lazy
from fastmedeval.inputs.ordering import sort
from fastmedeval.inputs.precision import DOUBLE, precision_of
from fastmedeval.inputs.rows import check_same_order, pandas_index
from fastmedeval.kernels.columns.codes import checksum
from fastmedeval.kernels.ranking.locate import copy_distinct

MAX_GATHERED_POSITIVES = 1 << 21  # distinct scores
_SAMPLE_STRIDE = 4096


def _blocks(column: Column, argument: str) -> list[Any]:
    if is_lazy(column):
        if column.ndim != 1:
            raise InputError(
                argument, f"{argument} must hold one value per row; it has {column.ndim} axes"
            )
        return blocks_of(column)
    whole = column if pandas_index(column) is not None else as_column(column, argument)
    return [dask_module().delayed(whole, traverse=False)]


def _aligned(columns: dict[str, Column]) -> tuple[list[tuple[Any, ...]], bool]:
    """Each partition's blocks, and whether columns had to be cut again like the first lazy one."""
    blocks = {argument: _blocks(column, argument) for argument, column in columns.items()}
    layouts = {
        is_lazy(column) and str(getattr(column, "chunks", ((np.nan,) * column.npartitions,)))
        for column in columns.values()
    }
    if len(layouts) > 1:
        count = dask_module().delayed(len)
        (lengths,) = dask_module().compute(
            {a: list(map(count, pieces)) for a, pieces in blocks.items()}
        )
        wanted = next(lengths[argument] for argument, column in columns.items() if is_lazy(column))
        for argument, sizes in lengths.items():
            check_length(sum(sizes), argument, sum(lengths["y_true"]))
            blocks[argument] = cut_like(blocks[argument], sizes, wanted)
    return list(zip(*blocks.values(), strict=True)), len(layouts) > 1


def _score_type(column: Column) -> type:
    return np.float32 if precision_of(column) < DOUBLE else np.float64


class _Checked(NamedTuple):
    part: Partition
    negative_labels: set[Any]
    examples: dict[str, Column]  # a row of each profile


@parallel.using(1)  # Dask deals out the threads of a worker
def _check(
    arguments: Sequence[str],
    types: Sequence[type],
    pos_label: Any,
    groupings: Groupings,
    blocks: Any,
    place: int,
) -> _Checked:
    given = dict(zip(arguments, blocks, strict=True))
    if not any(map(len, blocks)):
        return _Checked(Partition({"label": np.empty(0, bool)}), set(), {})
    check_same_order(given)
    try:
        labels, negative = batch_labels(given["y_true"], pos_label)
        columns: dict[str, Any] = {"label": labels}
        for model, (argument, kind) in enumerate(zip(arguments[1:], types, strict=False)):
            scores = batch_scores(given[argument], argument, len(labels))
            columns[f"score {model}"] = scores.astype(kind, casting="safe", copy=False)
        if "sample_weight" in given:
            columns["weight"] = some_weights(given["sample_weight"], len(labels))
        if "cluster" in given:
            as_categories(given["cluster"], "cluster", len(labels))
            columns["id"] = given["cluster"]
        examples = {
            name: column for name, column in given.items() if name.startswith(("by[", "strata"))
        }
        for name, example in examples.items():
            check_length(len(example), name.rstrip(), len(labels))
        if examples:
            columns["profile"], examples = groupings.profiles(examples)
    except RowError as error:
        raise ValueError(error.describe(f"row {error.row} of partition {place}")) from None
    return _Checked(Partition(columns), negative, examples)


def _checksums(part: Partition, in_order: bool) -> list[int]:
    numbers = (part.get(name) for name in part.columns if name not in ("label", "id"))
    return [
        checksum(part.get("label"), column.view(f"u{column.itemsize}"), in_order)
        for column in numbers
    ]


def _unchanged(
    in_order: bool, checked: _Checked, expected: list[int], first_profile: int
) -> Partition:
    """Give the partition, if this pass computed the rows that the first one did."""
    part = checked.part
    if _checksums(part, in_order) != expected:
        raise ValueError(
            "the Dask columns give other rows each time they are computed, as after a shuffle, "
            "random noise or a model that is not deterministic; call persist() on them together"
        )
    if checked.examples:
        return part.with_columns({"profile": part.columns["profile"] + first_profile})
    return part


def distinct(*scores: Scores) -> Scores:
    """Give the distinct scores in ascending order."""
    ascending = sort(np.concatenate(scores))
    return ascending[: copy_distinct(ascending, ascending)].copy()


class ScoreSample(NamedTuple):
    """What is gathered of one model's scores."""

    extremes: Scores  # of each class in each partition
    sample: Scores
    positives: Scores | None  # None if they are too many

    @classmethod
    def of(cls, part: Partition, model: int) -> ScoreSample:
        """Look at one partition."""
        labels, scores, _ = part.predictions(model).rows
        positives, negatives = scores[labels], scores[~labels]
        ends = [
            end(scores)
            for scores in (positives, negatives)
            if len(scores)
            for end in (np.min, np.max)
        ]
        sample = scores[:: min(_SAMPLE_STRIDE, len(scores) // 16 + 1)].copy()
        return cls(np.array(ends), sample, _if_few(distinct(positives)))

    def join(self, other: ScoreSample) -> ScoreSample:
        """Combine what two partitions hold."""
        positives = None
        if self.positives is not None and other.positives is not None:
            positives = _if_few(distinct(self.positives, other.positives))
        extremes = distinct(self.extremes, other.extremes)
        return ScoreSample(extremes, np.concatenate([self.sample, other.sample]), positives)


def _if_few(positives: Scores) -> Scores | None:
    return positives if len(positives) <= MAX_GATHERED_POSITIVES else None


class Survey(NamedTuple):
    """What some partitions hold."""

    lengths: list[int]
    checksums: list[list[int]]
    negative_labels: set[Any]
    by_model: list[ScoreSample]  # by model; empty without rows
    examples: list[dict[str, Column]]  # by partition

    def join(self, other: Survey) -> Survey:
        """Combine two surveys."""
        both = list(map(ScoreSample.join, self.by_model, other.by_model, strict=False))
        labels = self.negative_labels | other.negative_labels
        lengths, checksums = self.lengths + other.lengths, self.checksums + other.checksums
        by_model = both or self.by_model or other.by_model
        return Survey(lengths, checksums, labels, by_model, self.examples + other.examples)


def survey(
    y_true: Column,
    models: dict[str, Column],
    others: dict[str, Column],
    pos_label: Any,
    groupings: Groupings,
) -> tuple[Partitions, Survey]:
    """Check the partitions, and say what they hold. `others` are the options' columns."""
    columns = {"y_true": y_true} | models | others
    types = list(map(_score_type, models.values()))
    aligned, by_position = _aligned(columns)
    blocks = Partitions(aligned)
    checked = blocks.map(
        partial(_check, list(columns), types, pos_label, groupings), range(len(blocks.parts))
    )

    def look(result: _Checked) -> Survey:
        part, negative, examples = result
        by_model = [ScoreSample.of(part, model) for model in range(len(types) if len(part) else 0)]
        return Survey([len(part)], [_checksums(part, by_position)], negative, by_model, [examples])

    found = checked.map(look).reduce(Survey.join)
    check_length(min(sum(found.lengths), 1), "y_true", None)
    check_one_negative(found.negative_labels, pos_label)
    n_profiles = (len(next(iter(example.values()), ())) for example in found.examples[:-1])
    firsts = list(itertools.accumulate(n_profiles, initial=0))
    again = checked.map(partial(_unchanged, by_position), found.checksums, firsts)
    return Partitions.filled(again.parts, found.lengths), found
