"""The mean of one number a row, such as a loss or a query's precision."""

import math
from dataclasses import dataclass

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits, NoLimits
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.sums import SumsScorer


@dataclass(frozen=True)
class Values:
    """A number for each row."""

    values: Floats
    design: Design

    @classmethod
    def where_defined(cls, values: Floats, design: Design) -> "Values":
        """A row whose value is NaN gets no weight."""
        defined = ~np.isnan(values)
        return cls(np.where(defined, values, 0.0), design.masked(defined))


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


class MeasurementScorer(ValuesScorer):
    """For values that vary far less than a yes or no, or that have no finite range."""

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """Student's limits, on a scale that keeps them within the range."""
        low, high = evidence.bounds
        if evidence.design.size > 1 + 1e-9 and evidence.variance > 1e-24 * evidence.value**2:
            return evidence.robust(logarithmic=math.isfinite(low))
        if math.isfinite(high - low) and evidence.design.n_units > 1:
            return super().limits(index, method, evidence)
        return NoLimits("not estimable", evidence.value, math.nan)


class TotalScorer(ValuesScorer):
    """A count, which is an observation and not an estimate."""

    def formulas(self, totals: Array) -> Array:
        """The values' weighted sum."""
        return np.tile(totals[0, 1], (len(self.requests), 1))

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """None."""
        return NoLimits("observed count", evidence.value, math.nan)
