"""ROC curves side by side, and the rules that choose a point on each."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Floats
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.inference.bootstrap import Draws
from fastmedeval.kernels.ranking.sweep import TINY, corners
from fastmedeval.kernels.resampling.curves import cheapest_corners, first_reaching
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.resampling.lanes import STRIP, lane_corners
from fastmedeval.tasks.binary.predictions import Predictions

_CURVES_BUDGET = 1 << 27  # bytes; longer curves come a part of the lanes at a time
SLACK = 1e-12  # so that 1 - 0.9 allows one false positive in ten
WHOLE_CURVES = np.full((2, LANES), math.inf)


def at(values: Array, corner: Array) -> Floats:
    """Each lane's value at its own corner, or at each of `corner[point, lane]`."""
    n_lanes = values.shape[1]
    return np.asarray(values.take(corner * n_lanes + np.arange(n_lanes)), float)


@dataclass(frozen=True)
class Roc:
    """Curves as `[corner, lane]`: a block of replicates, or the observed curve as one lane.

    Corner `k` is the threshold at the `k`-th highest score of a positive. Corner 0 is above
    all scores and the last is below all. The choosing methods return `[point, lane]`: the best
    corner for each parameter in a column of them, and the highest if several tie.
    """

    tp: Array
    fp: Array
    fp_above: Array  # without the negatives that are tied with the threshold

    @classmethod
    def of(cls, tally: Array) -> Roc:
        """The curve of a tally."""
        tp, fp = corners(tally)
        columns = np.append(tp[::2], tp[-1]), np.append(fp[::2], fp[-1]), np.append(0, fp[1::2])
        return cls(*(column.reshape(-1, 1) for column in columns))

    @cached_property
    def positives(self) -> Floats:
        """The positives' total weight in each lane."""
        return self.tp[-1:].astype(float)

    @cached_property
    def negatives(self) -> Floats:
        """The negatives' total weight in each lane."""
        return self.fp[-1:].astype(float)

    @property
    def is_defined(self) -> Bools:
        """Whether both classes have weight in each lane."""
        return (self.positives > 0) & (self.negatives > 0)

    def table(self, corner: Array) -> tuple[Floats, Floats, Floats, Floats]:
        """`tp, fp, fn, tn` at a corner."""
        tp, fp = at(self.tp, corner), at(self.fp, corner)
        return tp, fp, self.positives - tp, self.negatives - fp

    def height(self, false: Floats, slack: Floats | float = 0) -> Floats:
        """The true positives at so many false ones: linear across ties, and level at the end."""
        beyond = first_reaching(self.fp, false + (slack + TINY))
        low, left = at(self.tp, beyond - 1), at(self.fp_above, beyond)
        tied = at(self.fp, beyond) - left
        along = np.maximum(false - left, 0) / np.where(tied, tied, math.inf)
        return low + along * (at(self.tp, beyond) - low)

    def at_specificity(self, specificity: Floats | float) -> Array:
        """The most sensitive threshold that has at least this specificity."""
        beyond = first_reaching(self.fp, (1 - specificity + SLACK) * self.negatives)
        return first_reaching(self.tp, at(self.tp, beyond - 1))

    def at_sensitivity(self, sensitivity: Floats | float) -> Array:
        """The most specific threshold that has at least this sensitivity."""
        return first_reaching(self.tp, (sensitivity - SLACK) * self.positives)

    def at_least_cost(self, cost: Floats | float) -> Array:
        """The cheapest threshold, if a miss costs as much as `cost` false alarms."""
        costs = cost * np.ones_like(self.positives)
        return np.array([cheapest_corners(self.tp, self.fp, of_lanes) for of_lanes in costs])

    def at_recall_rate(self, rate: Floats | float) -> Array:
        """The most sensitive threshold that calls at most this share of the rows positive."""
        allowed = (rate + SLACK) * (self.positives + self.negatives)
        return first_reaching(self.tp, at(self.tp, first_reaching(self.tp + self.fp, allowed) - 1))

    def at_best_f1(self) -> Array:
        """The threshold with the highest F1, found by Dinkelbach's iteration on the least cost."""
        corner, f1 = self.at_youden(), np.zeros_like(self.positives)
        while True:
            tp, fp, fn, _ = self.table(corner)
            found = np.nan_to_num(2 * tp / (2 * tp + fp + fn))
            if not (found > f1 + SLACK).any() and f1.any():
                return corner
            f1 = np.maximum(np.maximum(found, f1), 1e-9)
            corner = self.at_least_cost(2 / f1 - 1)

    def at_youden(self) -> Array:
        """The threshold with the highest sensitivity plus specificity."""
        return self.at_least_cost(self.negatives / self.positives)


def replicate_curves(
    data: Predictions, row_units: Codes
) -> Callable[[Draws, Floats], Iterator[tuple[slice, Roc]]]:
    """A function that yields a block's lanes with their curves, each valid until the next.

    Once every lane has passed its `tp` or `fp` in `reach[:, lane]`, one more corner ends the
    curves without adding any weight.
    """
    _, units, weights, starts = Entries.sort(
        data.slots, len(data.tally), row_units, data.rows.weights
    )
    has_ties = bool((starts[2::3] < starts[3::3]).any())
    shape, dtype = (2 + has_ties, len(starts) // 3 + 2), np.dtype("u4" if weights is None else "f8")
    width = LANES
    while width > STRIP and math.prod(shape) * width * dtype.itemsize > _CURVES_BUDGET:
        width //= 2

    def curves(draws: Draws, reach: Floats) -> Iterator[tuple[slice, Roc]]:
        room = draws.scratch.empty((*shape, width), dtype)
        for first in range(0, LANES, width):
            parallel.stop_if_abandoned()
            out = room[0], room[1], room[-1]  # without ties, the last two are one
            n_corners = lane_corners(draws.counts, units, weights, starts, reach, first, out)
            yield slice(first, first + width), Roc(*(side[:n_corners] for side in out))

    return curves
