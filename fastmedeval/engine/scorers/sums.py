"""Metrics that are smooth functions of weighted sums, which makes their influence free."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import Sampled, Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.engine.scorers.formulas import gradient
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Chunk
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.units import UnitSums
from fastmedeval.kernels.columns.moments import look_up, sum_by_code
from fastmedeval.kernels.resampling.draws import LANES


class SumsScorer[ScorerData: Sampled, Compute](Scorer[ScorerData, Compute]):
    """Each row falls in a bin, and adds its weight and its weighted features to the totals."""

    @property
    def n_bins(self) -> int:
        """The number of bins."""
        return 1

    def bins(self, chunk: Chunk) -> Codes:
        """Give each row of a chunk its bin."""
        return np.zeros(chunk.n_rows, np.int32)

    def features(self, chunk: Chunk) -> list[Floats]:
        """Give further columns to sum; feature 0 is always the weight."""
        return []

    @abstractmethod
    def formulas(self, totals: Array) -> Array:
        """Turn `[bin, feature, lane]` into `[request, lane]`."""

    def _columns(self, chunk: Chunk) -> list[Floats | None]:
        return [chunk.weights, *map(chunk.weigh, self.features(chunk))]

    def _sum(self, chunk: Chunk) -> Floats:
        columns = self._columns(chunk)
        if self.n_bins == 1:
            return np.array(
                [[chunk.n_rows if column is None else column.sum() for column in columns]], float
            )
        bins = self.bins(chunk)
        return np.array([sum_by_code(bins, column, self.n_bins) for column in columns]).T

    @cached_property
    def totals(self) -> Floats:
        """The sums, as `[bin, feature]`."""
        return self.data.design.reduce(self._sum)

    def values(self) -> Floats:
        """Apply the formulas in a single lane."""
        return self.formulas(self.totals[..., None])[:, 0]

    def resampler(self, row_units: Codes) -> Resampler:
        """Sum under the counts, then apply the formulas to all lanes at once."""
        whole = self.data.design.whole
        entries = Entries.sort(self.bins(whole), self.n_bins, row_units, whole.weights)
        others = [whole.weigh(feature)[entries.rows] for feature in self.features(whole)]
        features = np.column_stack([entries.weight_column(), *others]) if others else None

        def score(draws: Draws) -> Floats:
            scores = np.empty((len(self.requests), LANES))
            for first, totals in entries.sums(draws, features):
                scores[:, first : first + totals.shape[-1]] = self.formulas(totals)
            return scores

        return score

    def slopes(self) -> Floats:
        """Differentiate by the totals, as `[request, bin, feature]`."""
        return gradient(self.formulas, self.totals)

    @cached_property
    def _influences(self) -> list[Influence]:
        design, slopes = self.data.design, self.slopes()
        rows = self.snapshot()

        def add_features(chunk: Chunk, out: Floats) -> None:
            for feature, column in enumerate(rows._columns(chunk)):
                chunk.add(column, out[feature:])

        def add_influences(chunk: Chunk, out: Floats) -> None:
            bins, columns = rows.bins(chunk), rows._columns(chunk)
            for index, of_request in enumerate(slopes):
                pairs = zip(of_request.T, columns, strict=True)
                first, *others = (look_up(table.copy(), bins, column) for table, column in pairs)
                chunk.add(sum(others, first), out[index:])

        if self.n_bins == 1:
            sums = UnitSums(design, slopes.shape[2], add_features)
            return [Influence.of(sums, coefficients) for coefficients in slopes[:, 0].tolist()]
        sums = UnitSums(design, len(slopes), add_influences)
        return [Influence.of(sums, [1], index) for index in range(len(slopes))]

    def influence(self, index: int) -> Influence | None:
        """Follow the delta method."""
        return self._influences[index]

    def needs_replicates(self, index: int) -> bool:
        """The variance has a closed form."""
        return False
