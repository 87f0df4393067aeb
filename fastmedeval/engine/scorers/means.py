"""The mean of one number a row, such as a loss or a query's precision."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inference.limits import Limits, NoLimits
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import count_and_size


@dataclass(frozen=True)
class Values:
    """A number for each row."""

    values: Floats
    design: Design
    penalty: float = math.inf  # the value of an outright failure, for a metric without a bound

    @classmethod
    def where_defined(cls, values: Floats, design: Design, penalty: float = math.inf) -> Values:
        """A row whose value is NaN gets no weight."""
        defined = ~np.isnan(values)
        return cls(np.where(defined, values, 0.0), design.masked(defined), penalty)


class ValuesScorer[Compute](SumsScorer[Values, Compute]):
    """Scores a mean that has a finite range."""

    def features(self, chunk: Chunk) -> list[Floats]:
        """Sum the values."""
        return [self.data.values[chunk.rows]]

    def formulas(self, totals: Array) -> Array:
        """Take the weighted mean of the values."""
        return np.tile(totals[0, 1] / totals[0, 0], (len(self.requests), 1))

    def fraction(self, index: int) -> tuple[float, float]:
        """The mean is the values' sum over their weight."""
        return self.totals[0, 1], self.totals[0, 0]

    def support(self, index: int) -> Support | None:
        """The mean rests on every row that has a value."""
        low, high = self.bounds(index)
        span = low, min(high, max(self.data.penalty, float(self.data.values.max())))
        return Support.of_all_rows(self.data.design, span) if math.isfinite(span[1] - low) else None


class MeasurementScorer[Compute](ValuesScorer[Compute]):
    """Scores values that mostly vary little, so that a rare failure dominates their mean."""

    def support(self, index: int) -> Support | None:
        """Allow for a whole worst-case patient, as the published bound does."""
        of_mean = super().support(index)
        return of_mean and replace(of_mean, weight=1.0)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Take Student's limits where the range is not finite."""
        if statistic.design.n_units > 1 and (support := self.support(index)):
            return statistic.pseudo_patient(support)
        if (
            count_and_size(self.data.design)[0] > 1
            and statistic.variance > 1e-24 * statistic.value**2
        ):
            return statistic.robust(logarithmic=math.isfinite(statistic.bounds[0]))
        return NoLimits("not estimable", statistic.value, math.nan)


class TotalScorer[Compute](ValuesScorer[Compute]):
    """A count, which is an observation and not an estimate."""

    def formulas(self, totals: Array) -> Array:
        """The values' weighted sum."""
        return np.tile(totals[0, 1], (len(self.requests), 1))

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """A count has no interval."""
        return NoLimits("observed count", statistic.value, math.nan)
