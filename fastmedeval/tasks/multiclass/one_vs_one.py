"""Hand and Till's AUROC: the mean over ordered pairs of classes, on those classes' rows."""

import itertools
import math
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import Request, Scorer
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.support import STAKE_OF_A_RANKING, Support
from fastmedeval.inference.units import count_and_size
from fastmedeval.inputs.ordering import flagged_rows
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.tasks.binary import ranking
from fastmedeval.tasks.multilabel.findings import Findings

_AUROC = [Request(ranking.METRICS[0], "auroc")]


class OneVsOneScorer(Scorer[Findings, None]):
    """Classes without weight are left out; a replicate that loses another is undefined."""

    @cached_property
    def _members(self) -> dict[Hashable, Array]:
        sides = {label: self.data.positives(label, slice(None)) for label in self.data.by_label}
        return {
            k: flags for k, (flags, w) in sides.items() if (flags if w is None else w[flags]).any()
        }

    @cached_property
    def _pairs(self) -> list[tuple[ranking.AreaScorer, Array]]:
        pairs = []
        for first, second in itertools.combinations(self._members, 2):
            rows = flagged_rows(self._members[first] | self._members[second])
            design = self.data.design.subset(rows)
            pairs += [
                (ranking.AreaScorer(self.data.view(k).subset(rows, design), _AUROC), rows)
                for k in (first, second)
            ]
        return pairs

    def values(self) -> Floats:
        """Average over the pairs. With fewer than two classes there are none, and it is NaN."""
        areas = [scorer.values()[0] for scorer, _ in self._pairs] or [math.nan]
        return np.full(len(self.requests), np.mean(areas))

    def resampler(self, row_units: Codes) -> Resampler:
        """Every pair under the same counts."""
        resamplers = [scorer.resampler(row_units[rows]) for scorer, rows in self._pairs]

        def score(draws: Draws) -> Floats:
            total = sum((resampler(draws)[0] for resampler in resamplers), np.zeros(LANES))
            return np.tile(total / len(resamplers), (len(self.requests), 1))

        return score

    def support(self, index: int) -> Support:
        """Treat it like a mean of one share for each class."""
        classes = (self.data.view(label) for label in self._members)
        parts = [
            Support(data.class_units[0], data.class_sizes[0], stake=STAKE_OF_A_RANKING)
            for data in classes
        ]
        return Support.of_mean(
            parts, [1 / len(parts)] * len(parts), count_and_size(self.data.design)
        )
