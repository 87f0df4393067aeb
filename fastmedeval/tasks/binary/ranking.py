"""AUROC and average precision, which one sweep gives together."""

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits
from fastmedeval.inference.variance import Deviations
from fastmedeval.kernels.lanes import sweep_lanes
from fastmedeval.kernels.moments import look_up
from fastmedeval.kernels.sweep import TINY
from fastmedeval.lazy import cached_property
from fastmedeval.study.metric import Metric, Scorer
from fastmedeval.tasks.binary import curves
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.entries import Entries

_AUROC, _AP = range(2)
_MANY_UNITS = 20_000


def _auroc_influence(descending: Floats, auroc: float) -> Floats:
    """Per slot: the share of the other class that a row outranks, less the AUROC."""
    found, tied = descending[1::3], descending[2::3]
    tp, fp = np.cumsum(found), np.cumsum(descending[:-1:3] + tied)
    positives, negatives = tp[-1], fp[-1] + descending[-1]
    influence = np.empty(len(descending))
    influence[0::3] = (np.append(0.0, tp) / positives - auroc) / negatives
    influence[1::3] = (1 - (fp - tied / 2) / negatives - auroc) / positives
    influence[2::3] = ((tp - found / 2) / positives - auroc) / negatives
    return influence


def _ap_influence(descending: Floats, ap: float) -> Floats:
    """Per slot: a row changes the precision of every positive at or below its score."""
    found = descending[1::3]
    tp = np.cumsum(found)
    called = np.cumsum(descending)[2::3] + TINY
    precision = tp / called
    lost = np.cumsum((found / called * precision)[::-1])[::-1]
    gained = np.cumsum((found / called * (1 - precision))[::-1])[::-1]
    influence = np.zeros(len(descending))
    influence[:-1:3] = influence[2::3] = -lost / tp[-1]
    influence[1::3] = (precision + gained - ap) / tp[-1]
    return influence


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
        return np.array(self._areas)[self._wanted()]

    def cells(self) -> list[Array]:
        """Negatives between two positives are all alike."""
        return [self.data.slots]

    def resampler(self, row_units: Codes) -> Resampler:
        """One vectorised sweep for all lanes."""
        data, wanted = self.data, self._wanted()
        _, units, weights, starts = Entries.sort(
            data.slots, len(data.tally), row_units, data.rows.weights
        )

        def score(draws: Draws) -> Floats:
            return sweep_lanes(draws.counts, units, weights, starts)[wanted]

        return score

    def deviations(self, index: int, design: Design) -> Deviations:
        """From DeLong's placement values, or their counterpart for average precision."""
        area, data = self.requests[index].metric.compute, self.data
        per_slot = (_auroc_influence, _ap_influence)[area]
        table = per_slot(data.tally[::-1].astype(float), self._areas[area])
        influence = look_up(table, data.slots, data.rows.weights)
        if area == _AUROC:
            return Deviations.of_two_samples(influence, data.rows.labels, design)
        return Deviations.of(influence, design)

    def needs_replicates(self, index: int) -> bool:
        """The AUROC's variance has a closed form."""
        return bool(self.requests[index].metric.compute == _AP)

    def outgrows_replicates(self, index: int) -> bool:
        """With many units in both classes."""
        return min(self.data.class_sizes) >= _MANY_UNITS

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """DeLong's interval on request, and score intervals by default."""
        if self.requests[index].metric.compute == _AP:
            return evidence.resampled_share(self.data.class_sizes[0])
        source = "DeLong" if evidence.design.cluster is None else "Obuchowski's clustered DeLong"
        if method == "delong":
            return evidence.normal(source)
        return evidence.concordance(self.data.class_sizes, source)


METRICS = (
    Metric(
        "auroc",
        "AUROC",
        AreaScorer,
        _AUROC,
        "P(positive's score > negative's score) + P(tie) / 2",
        "Hanley and McNeil 1982",
        methods=("delong",),
    ),
    Metric(
        "average_precision",
        "Average precision",
        AreaScorer,
        _AP,
        "Sum over thresholds of the gain in recall times the precision there; no interpolation",
        "scikit-learn",
        undefined="there are no positives",
    ),
)
