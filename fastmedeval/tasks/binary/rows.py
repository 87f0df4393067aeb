"""Checked binary predictions, and their tally."""

from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Bools, Floats, Scores
from fastmedeval.inputs.columns import contiguous

Swept = tuple[float, float, float, float]


class Rows(NamedTuple):
    """The labels, scores and weights of binary predictions, once they are checked."""

    labels: Bools
    scores: Scores
    weights: Floats | None

    def take(self, rows: slice | Array) -> Rows:
        """A subset of the rows."""
        weights = None if self.weights is None else contiguous(self.weights[rows])
        return Rows(contiguous(self.labels[rows]), contiguous(self.scores[rows]), weights)

    @property
    def tally_type(self) -> type[np.uint32 | np.float64]:
        """Counts, or sums of weights."""
        return np.uint32 if self.weights is None else np.float64


class Tier(NamedTuple):
    """The edges and the tally of one range of scores."""

    edges: Scores
    tally: Array
