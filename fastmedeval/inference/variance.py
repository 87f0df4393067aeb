"""Variances and covariances from influence values, for any sampling design.

A row's influence is the derivative of a statistic with respect to how often the row is
drawn. Summed within units and scaled for small samples, its squares add up to the variance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.inference.design import Design
from fastmedeval.lazy import cached_property


def _bessel(size: float) -> float:
    return size / (size - 1) if size > 1 else math.nan


@dataclass(frozen=True)
class Deviations:
    """Per unit, its share of a statistic's error. Further parts only add variance."""

    parts: tuple[Floats, ...]
    design: Design

    @classmethod
    def of(cls, influence: Floats, design: Design) -> "Deviations":
        """The linearisation (sandwich) estimate, with n / (n - 1) in each stratum."""
        totals = design.unit_totals(influence)
        if design.stratum is None:
            return cls((totals * math.sqrt(_bessel(design.n_units)),), design)
        present = design.stratum_totals(None)
        scale = np.sqrt(present / np.maximum(present - 1, 1))
        return cls((totals * scale[design.stratum],), design)

    @classmethod
    def of_two_samples(
        cls, influence: Callable[[float, float], Floats], sizes: tuple[int, int], design: Design
    ) -> "Deviations":
        """The same with n / (n - 1) for each of two samples, which may share units.

        `influence` takes a factor for each sample's rows, and `sizes` count their units. For
        the AUROC this is DeLong's variance and, with clusters, Obuchowski's.
        """
        if design.stratum is not None:
            return cls.of(influence(1, 1), design)
        factors = list(map(_bessel, sizes))
        if not design.is_clustered:
            return cls((design.unit_totals(influence(*map(math.sqrt, factors))),), design)
        shared = _bessel(design.n_units)
        own, both = design.unit_totals(influence(1, 0)), design.unit_totals(influence(1, 1))
        samples = zip((own, both - own), factors, strict=True)
        extras = (part * np.sqrt(factor - shared) for part, factor in samples)
        return cls((both * math.sqrt(shared), *extras), design)

    def minus(self, other: "Deviations", theirs: float = 1.0) -> "Deviations":
        """The deviations of a weighted difference of two statistics of the same rows."""
        pairs = zip(self.parts, other.parts, strict=True)
        parts = (a - (b if theirs == 1 else b * theirs) for a, b in pairs)
        return Deviations(tuple(parts), self.design)

    @cached_property
    def _stratum_means(self) -> Floats:
        assert self.design.stratum_sizes is not None
        return self.design.stratum_totals(self.parts[0]) / self.design.stratum_sizes

    @cached_property
    def _moments(self) -> Array:
        """Sums of the second to fourth powers, about the strata's means."""
        design, centred = self.design, self.parts[0]
        if design.stratum is None:
            return np.array(design.products(centred, centred))
        assert design.stratum_sizes is not None
        means = self._stratum_means
        centred = centred - means[design.stratum]
        # The cohort's other units have no influence, but they could have been drawn instead.
        absent = design.stratum_sizes - design.stratum_totals(None)
        outside = [np.sum(absent * (-means) ** power) for power in (2, 3, 4)]
        return np.add(design.products(centred, centred), outside)

    @cached_property
    def variance(self) -> float:
        """NaN if there are too few units to estimate it."""
        return float(self._moments[0] + sum(self.design.products(a, a)[0] for a in self.parts[1:]))

    @property
    def third_moment(self) -> float:
        """Of the statistic, about its mean."""
        return float(self._moments[1])

    @property
    def skewness(self) -> float:
        """Of the statistic."""
        second, third, _ = self._moments
        return float(third / second**1.5) if second > 1e-100 else 0.0

    def extreme(self, side: int) -> float:
        """The skewness if all the variance came from units like the furthest one on that side."""
        furthest = self.design.furthest(self.parts[0], side)
        return float(furthest / self.variance**0.5) if self.variance > 1e-100 else 0.0

    @property
    def acceleration(self) -> float:
        """BCa's."""
        return self.skewness / 6

    @property
    def degrees_of_freedom(self) -> float:
        """Satterthwaite's figure: low when a few units carry most of the variance."""
        second, _, fourth = self._moments
        most = max(self.design.n_units - 1, 1)
        excess = fourth - second * second / self.design.n_units
        return float(min(2 * second * second / excess, most)) if excess > 0 else most

    @cached_property
    def _over_cohort(self) -> Floats:
        units = self.design.cohort_units
        assert units is not None
        spread = np.zeros((len(self.parts), int(units.max()) + 2))  # the last stays zero
        spread[:, units] = self.parts
        return spread

    def covariance(self, other: "Deviations") -> float:
        """With a statistic of the same rows, or of another subset of the cohort."""
        theirs: tuple[Floats, ...] | Floats = other.parts
        if not self.design.same_rows(other.design):
            assert self.design.cohort_units is not None
            theirs = other._over_cohort.take(self.design.cohort_units, axis=1, mode="clip")
        total = sum(sums[0] for sums in map(self.design.products, self.parts, theirs))
        if self.design.stratum_sizes is not None:
            total -= np.sum(self.design.stratum_sizes * self._stratum_means * other._stratum_means)
        return float(total)
