"""One model's binary predictions, and what its scorers prepare from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Column, Floats, Scores, frozen
from fastmedeval.engine.task import Data
from fastmedeval.errors import InputError
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inference.units import PerUnit, UnitSums, measure
from fastmedeval.inputs.columns import all_within, as_column, as_scores
from fastmedeval.inputs.labels import standard_labels
from fastmedeval.inputs.ordering import dense_ranks, take
from fastmedeval.inputs.precision import DOUBLE, precision_of, rounded
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.ranking.locate import WINDOW, Index, bin_rows, build_index, locate
from fastmedeval.tasks.binary.rows import Rows, Swept, Tier
from fastmedeval.tasks.binary.scales import Logits, Ranks, ScoreMap
from fastmedeval.tasks.binary.tally import join, sweep_tiers, tally_rows


def slots_among(index: Index, rows: Rows) -> Codes:
    """Give each row its slot among the index's edges, counted from the highest score down."""
    slots = np.empty(len(rows.scores), np.uint32)
    locate(index, rows.labels, rows.scores, slots)
    n_edges = len(index.edges) - WINDOW
    return frozen(np.subtract(3 * n_edges, slots, out=slots).view(np.int32))


def bins_among(index: Index, rows: Rows) -> Codes:
    """Give each row twice the number of the index's edges that it reaches, plus its label."""
    bins = np.empty(len(rows.scores), np.uint32)
    bin_rows(index, rows.labels, rows.scores, bins)
    return frozen(bins.view(np.int32))


@dataclass(frozen=True)
class Predictions(Data):
    """Each preparation happens at most once, and only if a scorer asks for it."""

    rows: Rows
    scale: ScoreMap | None  # None if the rows hold the scores themselves
    design: Design
    given_precision: int = DOUBLE  # which matters where it is less than the floats' own
    # By a rule that matches another model, each row's cell in that model's table.
    matched: Mapping[str, Codes] = field(default_factory=dict)

    @classmethod
    def of(
        cls, labels: Bools, column: Column, argument: str, design: Design, logits: bool = False
    ) -> Self:
        """Check a user's column of scores."""
        array = as_column(column, argument, len(labels))
        scores, distinct = as_scores(array, argument, len(labels))
        precision = min(precision_of(array), precision_of(column))
        data = cls(Rows(labels, scores, design.weights), None, design, precision)
        if distinct is None:
            return replace(data, scale=Logits()) if logits else data
        if logits:
            raise InputError(argument, f"{argument} has logits that a float64 cannot hold exactly")
        return replace(data, scale=Ranks(distinct))

    @property
    def n_jobs(self) -> int | None:
        """The threads that a pass may use."""
        return self.design.n_jobs

    @property
    def precision(self) -> int:
        """The precision of the scores as the user gave them."""
        if self.scale is not None:
            return DOUBLE
        return min(self.given_precision, precision_of(self.rows.scores))

    def subset(self, rows: Codes, design: Design) -> Self:
        """Take some of the rows. Their weights may mask some that the design counts."""
        labels, scores, weights = self.rows
        labels, scores = design.take_shared(labels, rows), take(scores, rows, self.n_jobs)
        weights = None if weights is None else design.take_shared(weights, rows)
        design = design if weights is design.weights else replace(design, weights=weights)
        matched = {rule: take(cells, rows, self.n_jobs) for rule, cells in self.matched.items()}
        return replace(self, rows=Rows(labels, scores, weights), design=design, matched=matched)

    def read(self, chunk: Chunk) -> Rows:
        """Give the rows of a chunk."""
        labels, scores, _ = self.rows
        if isinstance(chunk.rows, slice):
            return Rows(labels[chunk.rows], scores[chunk.rows], chunk.weights)
        return Rows(frozen(labels[chunk.rows]), frozen(scores[chunk.rows]), chunk.weights)

    def scores_of(self, keys: Scores) -> Array:
        """Give the scores that some of the rows' floats stand for."""
        return keys if self.scale is None else self.scale.scores(keys)

    def risks(self, rows: Rows) -> Floats:
        """Give some rows' scores in double precision."""
        return frozen(self.scores_of(rows.scores).astype(float, copy=False))

    @cached_property
    def extremes(self) -> Array:
        """The lowest and the highest score."""
        return self.scores_of(np.array([self.rows.scores.min(), self.rows.scores.max()]))

    def lies_within(self, low: float, high: float) -> bool:
        """Tell whether all scores are in a closed range."""
        if self.scale is None:
            return all_within(self.rows.scores, low, high)
        return bool(low <= self.extremes[0] and self.extremes[1] <= high)

    def count_events(self) -> int:
        """Count the positive rows."""
        return self.design.count_rows(self.rows.labels)

    def count_event_units(self) -> int:
        """Count the clusters with a positive row that has any weight."""
        return self.class_units[0]

    def columns(self) -> tuple[Bools, Array, Floats | None]:
        """The labels, the scores as they were given, and the weights."""
        labels, scores, weights = self.rows
        return labels, self.scores_of(scores), weights

    @cached_property
    def _classes(self) -> list[tuple[int, float]]:
        return self.design.shared("classes", self.rows.labels, self._count_classes)

    def _count_classes(self) -> list[tuple[int, float]]:
        design = self.design
        if design.is_simple:
            return [
                (n, float(n)) for n in (self.count_events(), design.n_units - self.count_events())
            ]

        def add(chunk: Chunk, out: Floats) -> None:
            chunk.add_by_class(chunk.weights, out, self.read(chunk).labels)

        sums = UnitSums(design, 2, add)
        totals = [
            PerUnit(sums.weighted([1], column), design, is_influence=False) for column in (0, 1)
        ]
        measure(totals)
        return [total.count_and_size() for total in totals]

    @property
    def class_sizes(self) -> tuple[float, float]:
        """The effective numbers of positives and of negatives."""
        return self._classes[0][1], self._classes[1][1]

    @property
    def class_units(self) -> tuple[int, int]:
        """The units that have positives, and those that have negatives."""
        return self._classes[0][0], self._classes[1][0]

    @cached_property
    def equal_rows(self) -> list[Array]:
        """Codes that tell rows of different scores or labels apart."""
        return [dense_ranks(self.rows.scores)[0], self.rows.labels.astype(np.int32)]

    @cached_property
    def is_probability(self) -> bool:
        """Whether all scores lie from 0 to 1."""
        return self.lies_within(0.0, 1.0)

    @cached_property
    def is_yes_or_no(self) -> bool:
        """Whether the scores are all 0/1 or all -1/1."""
        scores = self.rows.scores
        return (
            self.scale is None
            and set(scores[:16].tolist()) <= {-1, 0, 1}
            and standard_labels(scores, "y_score") is not None
        )

    def in_score_terms(self, thresholds: Floats) -> Array:
        """Thresholds in the scores' own precision, so that a float32 0.7 reaches 0.7."""
        if self.scale is None:
            return rounded(thresholds, self.precision).astype(self.rows.scores.dtype)
        return self.scale.keys(thresholds, self.rows.scores.dtype)

    def sum_by_cuts(self, cuts: Scores, *, of_scores: bool = False) -> Floats:
        """Sum the weights by `[cuts reached, label]`, and perhaps the weighted scores too."""
        index = build_index(cuts)

        def add(chunk: Chunk) -> Floats:
            bins = bins_among(index, rows := self.read(chunk))
            columns = [chunk.weights, *([chunk.weigh(self.risks(rows))] if of_scores else ())]
            return np.array([sum_by_code(bins, column, 2 * len(cuts) + 2) for column in columns])

        return self.design.reduce(add).reshape(-1, len(cuts) + 1, 2)

    @cached_property
    def tiers(self) -> list[Tier]:
        """The tally, in pieces."""
        return tally_rows(self.rows, self.n_jobs)

    @cached_property
    def swept(self) -> list[Swept]:
        """Each tier's sweep, from the highest down."""
        return sweep_tiers(self.tiers, self.n_jobs)

    @cached_property
    def tally(self) -> Array:
        """The weight in each slot; see `kernels.ranking.locate`."""
        return join(self.tiers)

    @cached_property
    def edges(self) -> Scores:
        """The positives' distinct scores, ascending."""
        return np.concatenate([tier.edges for tier in self.tiers])

    @cached_property
    def index(self) -> Index:
        """The edges, made searchable."""
        if 3 * len(self.edges) >= 2**31:
            raise ValueError("intervals are limited to 715 million distinct scores of positives")
        return build_index(self.edges)

    @cached_property
    def slots(self) -> Codes:
        """Each row's slot, counted from the highest score down."""
        index, pieces = self.index, parallel.chunks(len(self.rows.scores), 16)
        found = parallel.run(
            lambda piece: slots_among(index, self.rows.take(piece)), pieces, self.n_jobs
        )
        return frozen(np.concatenate(found))
