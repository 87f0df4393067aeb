"""Metrics that are smooth functions of weighted sums, which makes their influence free."""

from abc import abstractmethod

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.engine.scorers.formulas import gradient
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.variance import Deviations
from fastmedeval.kernels.columns.moments import add_looked_up, look_up, sum_by_code
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.lazy import cached_property


class SumsScorer(Scorer):
    """Each row falls in a bin, and adds its weight and its weighted features to the totals."""

    @property
    def weights(self) -> Floats | None:
        """The rows' sampling weights."""
        design: Design = self.data.design
        return design.weights

    @abstractmethod
    def bin_rows(self) -> tuple[Codes, int]:
        """Each row's bin, and the number of bins."""

    def features(self) -> list[Floats]:
        """Further columns to sum; feature 0 is always the weight."""
        return []

    @abstractmethod
    def formulas(self, totals: Array) -> Array:
        """`[request, lane]` from `[bin, feature, lane]`."""

    @cached_property
    def bins(self) -> tuple[Codes, int]:
        """`bin_rows`, once."""
        return self.bin_rows()

    @cached_property
    def _columns(self) -> list[Floats | None]:
        weights = self.weights
        return [weights, *(frozen(f if weights is None else f * weights) for f in self.features())]

    @cached_property
    def totals(self) -> Floats:
        """`[bin, feature]`."""
        bins, n_bins = self.bins
        return np.stack([sum_by_code(bins, column, n_bins) for column in self._columns], axis=1)

    def values(self) -> Floats:
        """The formulas in a single lane."""
        return self.formulas(self.totals[..., None])[:, 0]

    def cells(self) -> list[Array] | None:
        """Without features, the rows of a bin are alike."""
        return [self.bins[0]] if len(self._columns) == 1 else None

    def resampler(self, row_units: Codes) -> Resampler:
        """Sum under the counts, then apply the formulas to all lanes at once."""
        entries = Entries.sort(*self.bins, row_units, self.weights)
        others = (column[entries.rows] for column in self._columns[1:] if column is not None)
        features = np.column_stack([entries.weight_column(), *others])

        def score(draws: Draws) -> Floats:
            scores = np.empty((len(self.requests), LANES))
            for first, totals in entries.sums(draws, features):
                scores[:, first : first + totals.shape[-1]] = self.formulas(totals)
            return scores

        return score

    def slopes(self, index: int) -> Floats:
        """A request's derivative by each total."""
        return gradient(lambda totals: self.formulas(totals)[index], self.totals)

    def influence(self, slopes: Floats) -> Floats:
        """Per row, by the chain rule."""
        influence = look_up(slopes[:, 0].copy(), self.bins[0], self.weights)
        for feature, column in enumerate(self._columns[1:], 1):
            if slopes[:, feature].any():
                add_looked_up(slopes[:, feature].copy(), self.bins[0], column, influence)
        return influence

    def deviations(self, index: int, design: Design) -> Deviations | None:
        """The delta method."""
        return Deviations.of(self.influence(self.slopes(index)), design)

    def needs_replicates(self, index: int) -> bool:
        """The variance has a closed form."""
        return False
