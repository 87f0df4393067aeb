"""AUROC and average precision, which one sweep gives together."""

from collections.abc import Callable

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import MANY_UNITS, Metric, Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits
from fastmedeval.inference.support import STAKE_OF_A_RANKING, Support
from fastmedeval.inference.variance import Deviations
from fastmedeval.kernels.columns.moments import look_up
from fastmedeval.kernels.ranking.influence import Surroundings, ap_influence, auroc_influence
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.resampling.lanes import sweep_lanes
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.binary import curves
from fastmedeval.tasks.binary.predictions import Predictions

AUROC, AP = range(2)


def slot_influence(area: int, tally: Array, around: Surroundings) -> Floats:
    """See `kernels.influence`."""
    table = np.empty(len(tally))
    (auroc_influence, ap_influence)[area](tally, around, table)
    return table


class AreaScorer(Scorer):
    """`Metric.compute` says which of the two areas is meant."""

    data: Predictions

    def _wanted(self) -> list[int]:
        return [request.metric.compute for request in self.requests]

    @cached_property
    def _areas(self) -> tuple[float, float]:
        return curves.areas(self.data.swept)

    def values(self) -> Floats:
        """From the tally, which the intervals need too."""
        return np.array([self._areas[area] for area in self._wanted()])

    def cells(self) -> list[Array]:
        """Negatives between two positives are all alike."""
        return [self.data.slots]

    def resampler(self, row_units: Codes) -> Resampler:
        """One vectorised sweep for all lanes."""
        data, wanted = self.data, np.array(self._wanted())
        _, units, weights, starts = Entries.sort(
            data.slots, len(data.tally), row_units, data.rows.weights
        )

        def score(draws: Draws) -> Floats:
            areas = np.empty((2, LANES))
            sweep_lanes(draws.counts, units, weights, starts, areas)
            return areas.take(wanted, axis=0)

        return score

    def influence(self, area: int) -> Callable[[float, float], Floats]:
        """Per row, given a factor for the positives and one for the negatives."""
        data = self.data
        table = slot_influence(area, data.tally, Surroundings(self._areas, data.swept[-1][2:]))

        def scaled(positives: float, negatives: float) -> Floats:
            own = table * negatives
            own[1::3] = table[1::3] * positives
            return look_up(own, data.slots, data.rows.weights)

        return scaled

    def deviations(self, index: int, design: Design) -> Deviations:
        """From DeLong's placement values, or their counterpart for average precision."""
        area = self.requests[index].metric.compute
        if area == AUROC:
            return Deviations.of_two_samples(self.influence(area), self.data.class_units, design)
        return Deviations.of(self.influence(area)(1, 1), design)

    def needs_replicates(self, index: int) -> bool:
        """The AUROC's variance has a closed form."""
        return bool(self.requests[index].metric.compute == AP)

    def outgrows_replicates(self, index: int) -> bool:
        """With many units in both classes."""
        return min(self.data.class_sizes) >= MANY_UNITS

    def support(self, index: int) -> Support:
        """Both classes for the AUROC, and the positives for average precision."""
        counts, sizes = self.data.class_units, self.data.class_sizes
        if self.requests[index].metric.compute == AUROC:
            return Support.of_two_samples(counts, sizes)
        return Support(counts[0], sizes[0], stake=STAKE_OF_A_RANKING)

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """DeLong's interval on request."""
        if method != "delong":
            return super().limits(index, method, evidence)
        clustered = evidence.design.is_clustered
        return evidence.normal("Obuchowski's clustered DeLong" if clustered else "DeLong")


METRICS = (
    Metric(
        "auroc",
        "AUROC",
        AreaScorer,
        AUROC,
        "P(positive's score > negative's score) + P(tie) / 2",
        "Hanley and McNeil 1982",
        methods=("delong",),
    ),
    Metric(
        "average_precision",
        "Average precision",
        AreaScorer,
        AP,
        "Sum over thresholds of the gain in recall times the precision there; no interpolation",
        "scikit-learn",
        undefined="there are no positives",
    ),
)
