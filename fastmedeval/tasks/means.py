"""The mean of one number a row, such as a loss or a query's precision."""

from dataclasses import dataclass

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.sums import SumsScorer


@dataclass(frozen=True)
class Values:
    """A number for each row."""

    values: Floats
    design: Design


class UnbinnedScorer(SumsScorer):
    """Sums over all rows together."""

    def bin_rows(self) -> tuple[Codes, int]:
        """One bin."""
        return frozen(np.zeros(self.data.design.n_rows, np.int32)), 1

    @cached_property
    def totals(self) -> Floats:
        """Plain sums, which need no bins."""
        n_rows = self.data.design.n_rows
        return np.array([[n_rows if own is None else own.sum() for own in self._columns]], float)


class ValuesScorer(UnbinnedScorer):
    """For metrics with a finite range."""

    data: Values

    def features(self) -> list[Floats]:
        """The values."""
        return [self.data.values]

    def formulas(self, totals: Array) -> Array:
        """Their weighted mean."""
        return np.tile(totals[0, 1] / totals[0, 0], (len(self.requests), 1))

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """No bounded value varies more than a yes or no does, which gives a cautious default."""
        return evidence.scaled_share(evidence.design.size)
