"""An ROC curve as its corners, and the rules that choose a point on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.inference.bootstrap import Draws
from fastmedeval.kernels.ranking.sweep import best_precisions, corners
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.resampling.lanes import STRIP, lane_corners
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.binary.predictions import Predictions

_CORNERS_OF_ALL_LANES = 1 << 16  # they take a kilobyte each
_SLACK = 1e-12  # so that 1 - 0.9 allows one false positive in ten


@dataclass(frozen=True)
class Roc:
    """Corner `2 k` is the threshold at the `k`-th highest score of a positive; 0 is above all.

    The choosing methods return the best such corner, the highest if several tie.
    """

    tp: Floats
    fp: Floats

    @classmethod
    def of(cls, tally: Array) -> "Roc":
        """The curve of a tally."""
        return cls(*corners(tally))

    @property
    def positives(self) -> Any:
        """Their total weight."""
        return self.tp[-1]

    @property
    def negatives(self) -> Any:
        """Their total weight."""
        return self.fp[-1]

    @cached_property
    def best_precision(self) -> Floats:
        """At each threshold, the best precision at that recall or a higher one."""
        precisions = np.empty(len(self.tp) // 2)
        best_precisions(self.tp, self.fp, precisions)
        return precisions

    def table(self, corner: Any) -> tuple[Any, Any, Any, Any]:
        """`tp, fp, fn, tn` at a corner."""
        tp, fp = self.tp[corner], self.fp[corner]
        return tp, fp, self.positives - tp, self.negatives - fp

    def last_within(self, specificity: Any) -> Any:
        """The last corner, of any kind, that has at least this specificity."""
        return self.fp.searchsorted((1 - specificity + _SLACK) * self.negatives, "right") - 1

    def at_specificity(self, specificity: Any) -> Any:
        """The most sensitive threshold that has at least this specificity."""
        return self.tp.searchsorted(self.tp[self.last_within(specificity)])

    def at_sensitivity(self, sensitivity: Any) -> Any:
        """The most specific threshold that has at least this sensitivity."""
        return self.tp.searchsorted((sensitivity - _SLACK) * self.positives)

    def at_least_cost(self, cost: float) -> int:
        """The cheapest threshold, if a miss costs as much as `cost` false alarms."""
        gain = cost * self.tp[::2] - self.fp[::2]
        return 2 * int(np.argmax(gain >= gain.max() - 1e-14 * cost * self.positives))

    def at_youden(self) -> int:
        """The threshold with the highest sensitivity plus specificity."""
        return self.at_least_cost(self.negatives / self.positives)

    @property
    def is_defined(self) -> bool:
        """Whether both classes have weight."""
        return bool(self.positives > 0 and self.negatives > 0)


def replicate_curves(
    data: Predictions, row_units: Codes
) -> Callable[[Draws], Iterator[tuple[int, Roc]]]:
    """A function that yields each lane of a block with its curve."""
    entries = Entries.sort(data.slots, len(data.tally), row_units, data.rows.weights)
    n_corners = 2 * (len(data.tally) // 3) + 2
    width = LANES if n_corners <= _CORNERS_OF_ALL_LANES else STRIP

    def curves(draws: Draws) -> Iterator[tuple[int, Roc]]:
        out = np.empty((width, 2, n_corners))
        for first in range(0, draws.n_lanes, width):
            lane_corners(draws.counts, *entries[1:], first, out)
            for lane in draws.lanes(first, first + width):
                yield lane, Roc(out[lane - first, 0], out[lane - first, 1])

    return curves
