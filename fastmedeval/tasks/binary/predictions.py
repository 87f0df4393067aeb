"""One model's binary predictions, and what its scorers prepare from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Codes, Scores, frozen
from fastmedeval.kernels.locate import build_index, locate
from fastmedeval.tasks.binary.tally import Band, Rows, join, tally_rows


@dataclass(frozen=True)
class Predictions:
    """Each preparation happens at most once, and only if a scorer asks for it."""

    rows: Rows
    ranked: Array | None  # if the scores are ranks, the value of each
    n_jobs: int | None

    @cached_property
    def bands(self) -> list[Band]:
        """The tally, in pieces."""
        return tally_rows(self.rows, self.n_jobs)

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
