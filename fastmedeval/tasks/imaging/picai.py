"""The scores of the PI-CAI challenge: lesion average precision, case AUROC, and their mean."""

from functools import cached_property

import numpy as np

from fastmedeval.arrays import Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Request, Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.support import STAKE_OF_A_RANKING, Support
from fastmedeval.tasks.binary import ranking
from fastmedeval.tasks.imaging.lesion_metrics import MarkedCases

_AUROC, _AP = ([Request(metric, metric.name)] for metric in ranking.METRICS)


class PicaiScorer(Scorer[MarkedCases, float]):
    """`Metric.compute` is the case AUROC's share of the score."""

    @cached_property
    def _areas(self) -> tuple[ranking.AreaScorer, ranking.AreaScorer]:
        marks, cases = self.data.marks[0], self.data.by_case
        return ranking.AreaScorer(marks, _AP), ranking.AreaScorer(cases, _AUROC)

    def _scores(self, of_found: Floats, auroc: Floats, missed: Floats, found: Floats) -> Floats:
        """Scale the average precision of the found lesions to all of them."""
        precision = np.where(found > 0, of_found, 0) * found / (found + missed)
        return np.array([precision + (s * (auroc - precision) if s else 0) for s in self.computes])

    def values(self) -> Floats:
        """A model without a hit has no precision."""
        marked, design = self.data.marked, self.data.design
        weights = design.weigh(np.ones(design.n_rows))[marked.lesion_cases]
        missed, found = np.bincount(marked.lesion_scores > -np.inf, weights, 2)[:, None] * 1.0
        of_found = self._areas[0].values() if found else found
        return self._scores(of_found, self._areas[1].values(), missed, found)[:, 0]

    def resampler(self, row_units: Codes) -> Resampler:
        """Marks and lesions count as often as their cases."""
        marked, weights = self.data.marked, self.data.design.weights
        precision = self._areas[0].resampler(frozen(row_units.take(self.data.marks[1])))
        auroc, is_found = self._areas[1].resampler(row_units), marked.lesion_scores > -np.inf
        weights = None if weights is None else weights[marked.lesion_cases]
        lesions = Entries.sort(
            is_found.astype(np.int32), 2, row_units[marked.lesion_cases], weights
        )

        def score(draws: Draws) -> Floats:
            return self._scores(precision(draws)[0], auroc(draws)[0], *lesions.totals(draws))

        return score

    def support(self, index: int) -> Support:
        """Both rest on the units that have lesions."""
        cases = self.data.by_case
        return Support(cases.class_units[0], cases.class_sizes[0], stake=STAKE_OF_A_RANKING)


METRICS = (
    Metric(
        "picai_score",
        "PI-CAI score",
        PicaiScorer,
        0.5,
        "The mean of the next two",
        "picai_eval",
        undefined="there is no normal or no abnormal case",
    ),
    Metric(
        "lesion_average_precision",
        "Lesion average precision",
        PicaiScorer,
        0.0,
        "The average precision of the marks, with recall over all lesions",
        "picai_eval",
        undefined="there are no lesions",
    ),
    Metric(
        "case_auroc",
        "Case AUROC",
        ranking.AreaScorer,
        ranking.AUROC,
        "The AUROC of each case's highest mark, for having a lesion; without marks it is lowest",
        "picai_eval",
        methods=("delong",),
        undefined="there is no normal or no abnormal case",
    ),
)
