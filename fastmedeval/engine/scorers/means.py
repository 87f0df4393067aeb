"""The mean of one number a row, such as a loss or a query's precision."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits, NoLimits
from fastmedeval.inference.support import Support
from fastmedeval.lazy import cached_property


@dataclass(frozen=True)
class Values:
    """A number for each row."""

    values: Floats
    design: Design
    penalty: float = math.inf  # the value of an outright failure, for a metric without a bound

    @classmethod
    def where_defined(cls, values: Floats, design: Design, penalty: float = math.inf) -> "Values":
        """A row whose value is NaN gets no weight."""
        defined = ~np.isnan(values)
        return cls(np.where(defined, values, 0.0), design.masked(defined), penalty)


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

    def support(self, index: int) -> Support | None:
        """Every row that has a value."""
        low, high = self.bounds(index)
        span = low, min(high, max(self.data.penalty, float(self.data.values.max())))
        return Support.of_all_rows(self.data.design, span) if math.isfinite(span[1] - low) else None


class MeasurementScorer(ValuesScorer):
    """For values that mostly vary little, so that a rare failure dominates their mean."""

    def support(self, index: int) -> Support | None:
        """With a whole worst-case patient, as in the published bound."""
        own = super().support(index)
        return own and replace(own, weight=1.0)

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """Without a finite range, Student's limits."""
        if evidence.design.n_units > 1 and (support := self.support(index)):
            return evidence.pseudo_patient(support)
        if evidence.design.of_all_rows[0] > 1 and evidence.variance > 1e-24 * evidence.value**2:
            return evidence.robust(logarithmic=math.isfinite(evidence.bounds[0]))
        return NoLimits("not estimable", evidence.value, math.nan)


class TotalScorer(ValuesScorer):
    """A count, which is an observation and not an estimate."""

    def formulas(self, totals: Array) -> Array:
        """The values' weighted sum."""
        return np.tile(totals[0, 1], (len(self.requests), 1))

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """None."""
        return NoLimits("observed count", evidence.value, math.nan)
