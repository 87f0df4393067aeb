"""Variances and covariances from influence values, for any sampling design.

A row's influence is the derivative of a statistic with respect to how often the row is
drawn. Summed within units and scaled for small samples, its squares add up to the variance.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.inference.design import Design
from fastmedeval.inference.units import Moments, PerUnit, UnitSums, cross_products


def unbiasing(size: float) -> float:
    """Give n / (n - 1), or NaN where a single unit has no variance."""
    return size / (size - 1) if size > 1 else math.nan


@dataclass(frozen=True, eq=False)
class Influence:
    """Each unit's share of a statistic's error. Parts after the first only add variance."""

    parts: tuple[PerUnit, ...]
    known_variance: float | None = None  # where the scorer has it without a pass

    @classmethod
    def of(
        cls, sums: UnitSums, slopes: Iterable[float], first: int = 0, variance: float | None = None
    ) -> Influence:
        """Linearise a statistic that has these derivatives by the columns from `first` on."""
        design = sums.design
        scale = 1.0 if design.is_stratified else math.sqrt(unbiasing(design.n_units))
        terms = sums.weighted([slope * scale for slope in slopes], first)
        return cls((PerUnit(terms, design, is_influence=True),), variance)

    @classmethod
    def of_rows(cls, influence: Floats, design: Design) -> Influence:
        """Take each row's influence as it is given."""
        return cls.of(
            UnitSums(design, 1, lambda chunk, out: chunk.add(influence[chunk.rows], out)), [1]
        )

    @classmethod
    def of_two_samples(
        cls, sums: UnitSums, sizes: tuple[int, int], squares: Sequence[float] | None
    ) -> Influence:
        """Take the first two columns as the influence of two samples, of so many units each.

        Each sample gets its own n / (n - 1), and they may share units. For the AUROC this is
        DeLong's variance and, with clusters, Obuchowski's. `squares` are the columns' sums of
        squares, where they are known.
        """
        design, (first, second) = sums.design, map(unbiasing, sizes)
        if design.is_stratified:
            return cls.of(sums, [1, 1])
        factors = [(first, second)]
        if design.is_clustered:
            shared = unbiasing(design.n_units)
            factors = [(shared, shared), (first - shared, 0), (0, second - shared)]
        terms = (sums.weighted(np.sqrt(factor).tolist()) for factor in factors)
        parts = tuple(PerUnit(term, design, is_influence=True) for term in terms)
        return cls(parts, None if squares is None else first * squares[0] + second * squares[1])

    @classmethod
    def combined(cls, influences: Sequence[Influence], weights: Sequence[float]) -> Influence:
        """Give the influence of a weighted sum of statistics of the same units."""
        parts = []
        for place in range(max(len(influence.parts) for influence in influences)):
            pairs = zip(influences, weights, strict=True)
            present = [
                (influence.parts[place], weight)
                for influence, weight in pairs
                if influence.parts[place:]
            ]
            parts.append(PerUnit.combined(*zip(*present, strict=True)))
        return cls(tuple(parts))

    def minus(self, other: Influence, theirs: float = 1.0) -> Influence:
        """Give the influence of this statistic less a multiple of another."""
        return Influence.combined([self, other], [1.0, -theirs])

    @property
    def design(self) -> Design:
        """The sampling of the units."""
        return self.parts[0].design

    @property
    def _moments(self) -> Moments:
        return self.parts[0].moments

    @property
    def variance(self) -> float:
        """The statistic's variance, or NaN if there are too few units to estimate it."""
        if self.known_variance is not None:
            return self.known_variance
        return sum(part.moments.second for part in self.parts)

    @property
    def third_moment(self) -> float:
        """The statistic's third moment about its mean."""
        return self._moments.third

    @property
    def skewness(self) -> float:
        """The skewness of the statistic."""
        moments = self._moments
        return (
            moments.third / moments.second / moments.second**0.5 if moments.second > 1e-100 else 0
        )

    def extreme(self, side: int) -> float:
        """Give the skewness if all variance came from units like the furthest on that side."""
        furthest = self._moments.highest if side > 0 else -self._moments.negated_lowest
        return furthest / math.sqrt(self.variance) if self.variance > 1e-100 else 0.0

    @property
    def acceleration(self) -> float:
        """The acceleration of a BCa interval."""
        return self.skewness / 6

    @property
    def degrees_of_freedom(self) -> float:
        """Satterthwaite's figure, which is low when a few units carry most of the variance."""
        second, n_units = self._moments.second, self.design.n_units
        most, excess = max(n_units - 1, 1), self._moments.fourth - second * second / n_units
        return min(2 * second * second / excess, most) if excess > 0 else most


def covariances(first: Sequence[Influence], second: Sequence[Influence], may_share: bool) -> Floats:
    """Give the covariance of each statistic of one subset with its counterpart in another."""
    if not first:
        return np.zeros(0)
    sides = ([part for influence in side for part in influence.parts] for side in (first, second))
    starts = np.cumsum([0, *(len(influence.parts) for influence in first[:-1])])
    return np.add.reduceat(cross_products(next(sides), next(sides), may_share), starts)
