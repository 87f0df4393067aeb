"""AUROC and average precision, which one sweep gives together."""

from functools import cached_property

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import MANY_UNITS, Metric, Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Chunk
from fastmedeval.inference.influence import Influence, unbiasing
from fastmedeval.inference.limits import Limits
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import STAKE_OF_A_RANKING, Support
from fastmedeval.inference.units import UnitSums
from fastmedeval.kernels.columns.moments import look_up
from fastmedeval.kernels.ranking.influence import Surroundings, ap_influence, auroc_influence
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.resampling.lanes import sweep_lanes
from fastmedeval.tasks.binary import curves
from fastmedeval.tasks.binary.predictions import Predictions, slots_among

AUROC, AP = range(2)


def slot_influence(area: int, tally: Array, around: Surroundings) -> Floats:
    """Give the influence on an area of a row in each slot, from the highest down."""
    table = np.empty(len(tally))
    (auroc_influence, ap_influence)[area](tally, around, table)
    return table


class AreaScorer(Scorer[Predictions, int]):
    """`Metric.compute` says which of the two areas is meant."""

    @cached_property
    def _areas(self) -> tuple[float, float]:
        return curves.areas(self.data.swept)

    def values(self) -> Floats:
        """Take the areas from the tally, which the intervals need too."""
        return np.array([self._areas[area] for area in self.computes])

    def cells(self) -> list[Array]:
        """Negatives between two positives are all alike."""
        return [self.data.slots]

    def resampler(self, row_units: Codes) -> Resampler:
        """One vectorised sweep for all lanes."""
        data, wanted = self.data, np.array(self.computes)
        _, units, weights, starts = Entries.sort(
            data.slots, len(data.tally), row_units, data.rows.weights
        )

        def score(draws: Draws) -> Floats:
            areas = np.empty((2, LANES))
            sweep_lanes(draws.counts, units, weights, starts, areas)
            return areas.take(wanted, axis=0)

        return score

    @cached_property
    def _tables(self) -> dict[int, Floats]:
        around = Surroundings(self._areas, self.data.swept[-1][2:])
        return {area: slot_influence(area, self.data.tally, around) for area in self.computes}

    def row_influences(self, chunk: Chunk) -> dict[int, Floats]:
        """Give the influence of a chunk's rows on each area that is wanted."""
        slots = slots_among(self.data.index, self.data.read(chunk))
        return {area: look_up(table, slots, chunk.weights) for area, table in self._tables.items()}

    @cached_property
    def _sums(self) -> UnitSums:
        """The influence of each class on the AUROC, and of all rows on average precision."""
        self._tables  # noqa: B018 - once, and not on each thread
        rows = self.snapshot()

        def add(chunk: Chunk, out: Floats) -> None:
            found = rows.row_influences(chunk)
            if AUROC in found:
                chunk.add_by_class(found[AUROC], out, rows.data.read(chunk).labels)
            if AP in found:
                chunk.add(found[AP], out[2:])

        return UnitSums(self.data.design, 2 + (AP in self.computes), add)

    def squares(self, area: int) -> tuple[float, float] | None:
        """Sum each class's squared influence values, if the tally says all about the rows."""
        design = self.data.design
        if not design.is_simple or design.is_clustered or design.is_stratified:
            return None
        squares = self.data.tally[::-1] * self._tables[area] ** 2
        return float(squares[1::3].sum()), float(squares[::3].sum() + squares[2::3].sum())

    def influence(self, index: int) -> Influence:
        """Take DeLong's placement values, or their counterpart for average precision."""
        squares = self.squares(self.computes[index])
        if self.computes[index] == AUROC:
            return Influence.of_two_samples(self._sums, self.data.class_units, squares)
        variance = None if squares is None else sum(squares) * unbiasing(self.data.design.n_units)
        return Influence.of(self._sums, [1], 2, variance)

    def needs_replicates(self, index: int) -> bool:
        """The AUROC's variance has a closed form."""
        return self.computes[index] == AP

    def outgrows_replicates(self, index: int) -> bool:
        """The bootstrap adds nothing once both classes have many units."""
        return min(self.data.class_sizes) >= MANY_UNITS

    def support(self, index: int) -> Support:
        """The AUROC rests on both classes, and average precision on the positives."""
        counts, sizes = self.data.class_units, self.data.class_sizes
        if self.computes[index] == AUROC:
            return Support.of_two_samples(counts, sizes)
        return Support(counts[0], sizes[0], stake=STAKE_OF_A_RANKING)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """DeLong's interval on request."""
        if method != "delong":
            return super().limits(index, method, statistic)
        clustered = statistic.design.is_clustered
        return statistic.normal("Obuchowski's clustered DeLong" if clustered else "DeLong")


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
