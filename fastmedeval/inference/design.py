"""How the rows were sampled: their weights, their independent units, and the strata."""

from dataclasses import dataclass, replace

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Column, Floats, frozen
from fastmedeval.inputs.categories import as_categories, number
from fastmedeval.inputs.columns import as_weights, reject
from fastmedeval.inputs.ids import as_ids
from fastmedeval.kernels.columns.moments import product_moments, sum_by_code
from fastmedeval.lazy import cached_property


@dataclass(frozen=True)
class Design:
    """The sampling of a cohort, or of some of its rows."""

    n_rows: int
    n_units: int
    weights: Floats | None = None
    cluster: Codes | None = None  # each row's unit; None if every row is its own
    stratum: Codes | None = None  # per unit
    stratum_sizes: Floats | None = None  # units in the whole cohort
    cohort_units: Array | None = None  # for a subset, its units' numbers in the cohort

    def subset(self, rows: Array) -> "Design":
        """The design of some of the cohort's rows."""
        cluster, units = None, rows
        if self.cluster is not None:
            cluster, first_rows = number(self.cluster[rows])
            units = self.cluster[rows[first_rows]]
        weights = None if self.weights is None else frozen(self.weights[rows])
        stratum = None if self.stratum is None else frozen(self.stratum[units])
        return Design(len(rows), len(units), weights, cluster, stratum, self.stratum_sizes, units)

    def masked(self, counted: Bools | None) -> "Design":
        """The same units, with no weight on the rows that do not count."""
        if counted is None or counted.all():
            return self
        return replace(self, weights=frozen(self.weigh(counted)))

    @property
    def n_observed(self) -> int:
        """The cohort's rows, which are more than `n_rows` once they are aggregated."""
        return self.n_rows

    @property
    def is_clustered(self) -> bool:
        """Whether the units were named."""
        return self.cluster is not None

    @property
    def draws_cells(self) -> bool:
        """Whether the bootstrap merges the rows that no scorer tells apart."""
        return not self.is_clustered

    @property
    def is_weighted(self) -> bool:
        """Whether the rows carry sampling weights."""
        return self.weights is not None

    @cached_property
    def of_all_rows(self) -> tuple[int, float]:
        """`count_and_size` of every row."""
        return self.count_and_size(np.ones(self.n_rows, bool))

    def same_rows(self, other: "Design") -> bool:
        """Whether two designs of one cohort differ in their weights at most."""
        return self.cohort_units is other.cohort_units

    def unit_totals(self, values: Floats) -> Floats:
        """Sum one value per row within the units."""
        if self.cluster is None:
            return values
        return sum_by_code(self.cluster, frozen(values), self.n_units)

    def products(self, x: Floats, y: Floats) -> tuple[float, float, float]:
        """Over the units, the sums of `xy`, `x * xy` and `xy * xy`."""
        return product_moments(frozen(x), frozen(y))

    def furthest(self, values: Floats, side: int) -> float:
        """The largest of one value per unit or, on side -1, the smallest."""
        return float(values.max() if side > 0 else values.min())

    def square(self, weighted: Floats) -> Floats:
        """What each row's weighted value adds to a sum of squares."""
        return weighted * weighted

    def weigh(self, values: Array) -> Floats:
        """One value per row, times the row's weight."""
        return np.asarray(values if self.weights is None else values * self.weights, float)

    def stratum_totals(self, values: Floats | None) -> Floats:
        """Sum one value per unit within the strata, or count the units."""
        assert self.stratum is not None
        assert self.stratum_sizes is not None
        return sum_by_code(self.stratum, values, len(self.stratum_sizes))

    @cached_property
    def is_simple(self) -> bool:
        """Whether the rows are independent and weigh the same."""
        return self.n_units == self.n_rows and self.weights is None

    def count_rows(self, rows: Bools) -> int:
        """The flagged rows, whatever their weight."""
        return int(np.count_nonzero(rows))

    def count_and_size(self, rows: Bools) -> tuple[int, float]:
        """The units in which the flagged rows have any weight, and Kish's effective number."""
        if self.is_simple:
            return (count := self.count_rows(rows)), float(count)
        weights = self.weigh(rows)
        totals = self.unit_totals(weights)
        size = weights.sum() ** 2 / (self.products(totals, totals)[0] or 1.0)
        return self._count_filled(rows, totals), float(size)

    def _count_filled(self, rows: Bools, totals: Floats) -> int:
        return int(np.count_nonzero(totals))


def sum_of_products(x: Floats, y: Floats) -> float:
    """A dot product whose last bits, unlike BLAS's, do not depend on a thread count."""
    return product_moments(frozen(x), frozen(y))[0]


def check_design(
    n_rows: int,
    sample_weight: Column | None,
    cluster: Column | None,
    strata: Column | None,
    n_jobs: int | None,
) -> Design:
    """Check the user's columns."""
    weights = as_weights(sample_weight, n_rows, n_jobs)
    units = None if cluster is None else as_ids(cluster, "cluster", n_rows)
    n_units, codes = (n_rows, None) if units is None else (len(units), units.codes)
    if strata is None:
        return Design(n_rows, n_units, weights, codes)

    layers = as_categories(strata, "strata", n_rows)
    stratum = layers.codes
    if units is not None:
        stratum = frozen(layers.codes[units.first_rows])
        reject(
            stratum[units.codes] != layers.codes,
            "strata",
            "row{s} in another stratum than the rest of their cluster",
            "A cluster is resampled whole, so give it one stratum, such as 'any event'",
        )
    sizes = sum_by_code(stratum, None, len(layers))
    if (alone := np.count_nonzero(sizes == 1)) > max(n_units / 2, 2):
        raise ValueError(
            f"strata puts {alone:,} of {n_units:,} units in a stratum of their own, where "
            "they cannot vary. If these are patient ids, pass them as cluster"
        )
    return Design(n_rows, n_units, weights, codes, stratum, sizes)
