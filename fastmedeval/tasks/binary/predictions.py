"""One model's binary predictions, and what its scorers prepare from them."""

from dataclasses import dataclass, replace

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Column, Floats, Scores, frozen
from fastmedeval.engine.options import Settings
from fastmedeval.inference.design import Design
from fastmedeval.inputs.columns import all_within, as_column, as_scores
from fastmedeval.inputs.labels import standard_labels
from fastmedeval.inputs.ordering import dense_ranks
from fastmedeval.inputs.precision import DOUBLE, precision_of, rounded
from fastmedeval.kernels.columns.rows import slots_to_bins
from fastmedeval.kernels.ranking.locate import build_index, locate
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.binary.tally import Band, Rows, Swept, join, sweep_bands, tally_rows

EPSILON = 2.0**-52


@dataclass(frozen=True)
class Predictions:
    """Each preparation happens at most once, and only if a scorer asks for it."""

    rows: Rows
    ranked: Array | None  # if the scores are ranks, the value of each
    design: Design
    n_jobs: int | None
    given_precision: int = DOUBLE  # which matters where it is less than the floats' own
    part_of: "tuple[Predictions, Array] | None" = None  # the cohort, and which rows of it

    @classmethod
    def of(
        cls, labels: Bools, column: Column, argument: str, design: Design, settings: Settings
    ) -> "Predictions":
        """Check a user's column of scores."""
        array = as_column(column, argument, len(labels))
        scores, ranked = as_scores(array, argument, len(labels), settings.n_jobs)
        rows = Rows(labels, settings.keep(scores), design.weights)
        precision = min(precision_of(array), precision_of(column))
        return cls(rows, ranked, design, settings.n_jobs, precision)

    @property
    def precision(self) -> int:
        """That of the scores as the user gave them."""
        return min(self.given_precision, precision_of(self.rows.scores))

    def subset(self, rows: Array, design: Design) -> "Predictions":
        """Some of the rows, with their own preparations."""
        own = self.rows.take(rows)
        design = replace(design, weights=own.weights)
        return Predictions(own, self.ranked, design, self.n_jobs, self.precision, (self, rows))

    def columns(self) -> tuple[Bools, Array, Floats | None]:
        """The labels, the scores as they were given, and the weights."""
        labels, scores, weights = self.rows
        return labels, scores if self.ranked is None else self.ranked[scores.astype(int)], weights

    @cached_property
    def chosen_corners(self) -> dict[str, int | None]:
        """Where each threshold rule landed, kept for the subsets that share it."""
        return {}

    @cached_property
    def _classes(self) -> tuple[tuple[int, float], tuple[int, float]]:
        labels = self.rows.labels
        return self.design.count_and_size(labels), self.design.count_and_size(~labels)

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
        if self.ranked is not None:
            return bool(self.ranked[0] >= 0 and self.ranked[-1] <= 1)
        return all_within(self.rows.scores, 0.0, 1.0, self.n_jobs)

    @cached_property
    def is_yes_or_no(self) -> bool:
        """Whether the scores are all 0/1 or all -1/1."""
        scores = self.rows.scores
        return (
            self.ranked is None
            and set(scores[:16].tolist()) <= {-1, 0, 1}
            and standard_labels(scores, "y_score", self.n_jobs) is not None
        )

    @cached_property
    def risks(self) -> Floats:
        """The scores as they were given, in double precision."""
        return frozen(self.columns()[1].astype(float, copy=False))

    @cached_property
    def open_probabilities(self) -> Floats:
        """Probabilities that have a logit."""
        if all_within(self.risks, EPSILON, 1 - EPSILON, self.n_jobs):
            return self.risks
        return self.risks.clip(EPSILON, 1 - EPSILON)

    def in_score_terms(self, thresholds: Floats) -> Array:
        """Thresholds in the scores' own precision, so that a float32 0.7 reaches 0.7."""
        if self.ranked is None:
            return rounded(thresholds, self.precision).astype(self.rows.scores.dtype)
        ranks = np.searchsorted(self.ranked.astype(object), thresholds.astype(object))
        return np.where(np.isfinite(thresholds), ranks, thresholds)

    def bin_by_cuts(self, cuts: Scores) -> Codes:
        """Twice the number of ascending cuts that each score reaches, plus its label."""
        labels, scores, _ = self.rows
        bins = np.empty(len(scores), np.uint32)
        index = build_index(cuts)

        def place(rows: slice) -> None:
            locate(index, labels[rows], scores[rows], bins[rows])
            slots_to_bins(labels[rows], bins[rows])

        parallel.run(place, parallel.chunks(len(scores), 16), self.n_jobs)
        return frozen(bins.view(np.int32))

    @cached_property
    def bands(self) -> list[Band]:
        """The tally, in pieces."""
        return tally_rows(self.rows, self.n_jobs)

    @cached_property
    def swept(self) -> list[Swept]:
        """Each band's sweep, from the highest down."""
        return sweep_bands(self.bands, self.n_jobs)

    @cached_property
    def tally(self) -> Array:
        """The weight in each slot; see `kernels.locate`."""
        return join(self.bands)

    @cached_property
    def edges(self) -> Scores:
        """The positives' distinct scores, ascending."""
        return np.concatenate([band.edges for band in self.bands])

    @cached_property
    def slots(self) -> Codes:
        """Each row's slot, counted from the highest score down."""
        labels, scores, _ = self.rows
        if 3 * len(self.edges) >= 2**31:
            raise ValueError("intervals are limited to 715 million distinct scores of positives")
        index, slots = build_index(self.edges), np.empty(len(scores), np.uint32)

        def place(rows: slice) -> None:
            locate(index, labels[rows], scores[rows], slots[rows])
            np.subtract(3 * len(self.edges), slots[rows], out=slots[rows])

        parallel.run(place, parallel.chunks(len(scores), 16), self.n_jobs)
        return frozen(slots.view(np.int32))
