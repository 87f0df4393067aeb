"""How the rows were sampled: their weights, their independent units, and the strata.

Passes over the rows go chunk by chunk. A chunk holds whole units and fits the cache, and the
chunks depend on the data alone, so any number of threads gives the same bits.
"""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Column, Floats, frozen
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import as_weights, reject
from fastmedeval.inputs.ids import as_ids
from fastmedeval.inputs.ordering import take
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.columns.units import add_by_unit, renumber_units

CHUNK_ROWS = 1 << 16
_MOST_JOBS = 32
_ONE_COLUMN, _BY_CLASS = (frozen(np.array(columns, np.uint8)) for columns in ([0], [1, 0]))


class Chunk(NamedTuple):
    """Some whole units of a design."""

    rows: slice | Array
    units: slice | Array
    n_rows: int
    n_units: int
    cluster: Codes | None  # each row's unit, counted from the first row's
    weights: Floats | None
    stratum: Codes | None  # per unit
    columns: Mapping[str, Array] = {}  # where the rows are a partition's

    def weigh(self, values: Array) -> Floats:
        """Multiply one value per row by the row's weight."""
        return frozen(np.asarray(values if self.weights is None else values * self.weights, float))

    def add(
        self,
        values: Floats | None,
        out: Floats,
        bins: Codes | None = None,
        column_of_bin: Array = _ONE_COLUMN,
    ) -> None:
        """Sum each row's value, or 1, into the empty `out[column, unit]`, by its bin's column."""
        if self.cluster is None and bins is None:
            out[0] = 1 if values is None else values
        else:
            values = values if values is None else frozen(values)
            add_by_unit(self.cluster, bins, column_of_bin, values, out)

    def add_by_class(self, values: Floats | None, out: Floats, labels: Bools) -> None:
        """Add the positives' values to the first column, and the negatives' to the second."""
        self.add(values, out, frozen(labels.astype(np.int32)), _BY_CLASS)


@dataclass(frozen=True, eq=False)
class Design:
    """The sampling of a cohort, or of some of its rows."""

    n_rows: int
    n_units: int
    weights: Floats | None = None
    cluster: Codes | None = None  # each row's unit; None if every row is its own
    stratum: Codes | None = None  # per unit
    stratum_sizes: Floats | None = None  # units in the whole cohort
    n_jobs: int | None = 1
    cohort_rows: Codes | None = None  # for a subset, its rows' places in the cohort
    cohort_units: Codes | None = None  # and its units'
    given_cluster: Codes | None = None  # if the cohort was reordered, its units as they came

    @property
    def has_scattered_units(self) -> bool:
        """Whether the rows must be reordered, as chunks and subsets need units in one piece."""
        return self.cluster is not None and bool((self.cluster[1:] < self.cluster[:-1]).any())

    def reordered(self, order: Codes) -> Design:
        """Describe a copy of the cohort's rows in another order."""
        weights, cluster = (
            None if column is None else take(column, order, self.n_jobs)
            for column in (self.weights, self.cluster)
        )
        design = replace(self, weights=weights, cluster=cluster, given_cluster=self.cluster)
        return design._knowing_weights_of(self)

    def subset(self, rows: Codes) -> Design:
        """Describe some of the cohort's rows, which must ascend."""
        cluster, units = None, rows
        if self.cluster is not None:
            cluster, units = np.empty(len(rows), np.int32), np.empty(self.n_units, np.int32)
            units.resize(renumber_units(self.cluster, frozen(rows), cluster, units), refcheck=False)
        return replace(
            self,
            n_rows=len(rows),
            n_units=len(units),
            weights=None if self.weights is None else take(self.weights, rows, self.n_jobs),
            cluster=None if cluster is None else frozen(cluster),
            stratum=None if self.stratum is None else take(self.stratum, units, self.n_jobs),
            cohort_rows=rows,
            cohort_units=units,
        )._knowing_weights_of(self)

    @cached_property
    def _shared(self) -> dict[tuple[object, int], tuple[object, Any]]:
        return {}

    def shared[Result](self, kind: str, source: object, compute: Callable[[], Result]) -> Result:
        """Compute something from a column once, for all the models that have that column."""
        if (key := (kind, id(source))) not in self._shared:
            self._shared[key] = source, compute()  # holding the source keeps its id from reuse
        result: Result = self._shared[key][1]
        return result

    def take_shared(self, column: Array, rows: Codes) -> Array:
        """Take this design's rows from a column."""
        return self.shared("rows", column, lambda: take(column, rows, self.n_jobs))

    def _knowing_weights_of(self, cohort: Design) -> Self:
        self.shared("rows", cohort.weights, lambda: self.weights)
        return self

    def masked(self, counted: Bools | None) -> Design:
        """Keep the units, but give no weight to the rows that do not count."""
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
    def is_stratified(self) -> bool:
        """Whether the units were drawn within strata."""
        return self.stratum_sizes is not None

    @property
    def is_weighted(self) -> bool:
        """Whether the rows carry sampling weights."""
        return self.weights is not None

    @property
    def is_simple(self) -> bool:
        """Whether the rows are independent and weigh the same."""
        return self.n_units == self.n_observed and not self.is_weighted

    @property
    def draws_cells(self) -> bool:
        """Whether the bootstrap merges the rows that no scorer tells apart."""
        return not self.is_clustered

    def repeats(self, chunk: Chunk) -> Floats | None:
        """Say how many equal units each of a chunk's stands for; None if only for itself."""
        return None

    def weigh(self, values: Array) -> Floats:
        """Multiply one value per row by the row's weight."""
        return np.asarray(values if self.weights is None else values * self.weights, float)

    def unit_totals(self, values: Floats) -> Floats:
        """Sum one value per row within the units."""
        if self.cluster is None:
            return values
        return sum_by_code(self.cluster, frozen(values), self.n_units)

    def count_rows(self, rows: Bools) -> int:
        """Count the flagged rows, whatever their weight."""
        return int(np.count_nonzero(rows))

    @cached_property
    def stratum_counts(self) -> Floats:
        """The units that these rows have in each stratum."""
        assert self.stratum_sizes is not None
        return self.reduce(functools.partial(_count_strata, len(self.stratum_sizes)))

    def chunk(self, units: slice | Array) -> Chunk:
        """Cut out a range of units, or some ascending ones."""
        rows, cluster = units, None
        if isinstance(units, slice):
            n_units = n_rows = units.stop - units.start
            if self.cluster is not None:
                ends = self.cluster.searchsorted(np.array([units.start, units.stop], np.int32))
                rows = slice(*ends.tolist())
                cluster, n_rows = self.cluster[rows], rows.stop - rows.start
        else:
            n_units = n_rows = len(units)
            if self.cluster is not None:
                starts, stops = (self.cluster.searchsorted(units + end) for end in (0, 1))
                cluster = frozen(np.arange(n_units, dtype=np.int32).repeat(stops - starts))
                n_rows = len(cluster)
                rows = np.arange(n_rows) + (stops - np.cumsum(stops - starts))[cluster]
        weights = None if self.weights is None else frozen(self.weights[rows])
        stratum = None if self.stratum is None else frozen(self.stratum[units])
        return Chunk(rows, units, n_rows, n_units, cluster, weights, stratum)

    def chunk_like(self, chunk: Chunk, of: Design) -> Chunk:
        """Find the same units as in a chunk `of` a design that may have other rows or weights."""
        is_same = of.weights is self.weights and of.cluster is self.cluster
        return chunk if is_same else self.chunk(chunk.units)

    @property
    def whole(self) -> Chunk:
        """All rows as one chunk."""
        every, sizes = slice(None), (self.n_rows, self.n_units)
        return Chunk(every, every, *sizes, self.cluster, self.weights, self.stratum)

    @cached_property
    def _chunks(self) -> list[Chunk]:
        n_strata = 0 if self.stratum_sizes is None else len(self.stratum_sizes)
        n_places = self.n_rows if self.cluster is None else self.n_units
        least = CHUNK_ROWS if self.cluster is None else CHUNK_ROWS // 2
        # Longer chunks take less time in Python, but must stay a small part of the memory.
        size = min(max(least, self.n_rows // _MOST_JOBS), 2 * CHUNK_ROWS)
        n_chunks = min(-(-self.n_rows // max(size, n_strata)), n_places)
        return list(map(self.chunk, parallel.equal_slices(n_places, n_chunks)))

    def reduce[Result](
        self,
        job: Callable[[Chunk], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """Run a job on every chunk, and add up or `merge` the results."""
        return _fold(job, self._chunks, merge, self.n_jobs)

    def sum_over_shared(
        self, other: Design, job: Callable[[Chunk, Chunk], Floats]
    ) -> Floats | float:
        """Add up a job on the units that two subsets have in common, in a chunk of each."""
        assert self.cohort_units is not None
        assert other.cohort_units is not None
        places = other.cohort_units.searchsorted(self.cohort_units)
        shared = np.flatnonzero(other.cohort_units.take(places, mode="clip") == self.cohort_units)
        if not len(shared):
            return 0.0
        rows_a_unit = max(design.n_rows / design.n_units for design in (self, other))
        n_chunks = min(int(len(shared) * rows_a_unit / CHUNK_ROWS) + 1, len(shared))

        def of_piece(piece: slice) -> Floats:
            units = shared[piece].astype(np.int32), places[shared[piece]].astype(np.int32)
            return job(self.chunk(units[0]), other.chunk(units[1]))

        return np.asarray(
            _fold(of_piece, parallel.equal_slices(len(shared), n_chunks), operator.add, self.n_jobs)
        )


def by_unit(cluster: Codes) -> Codes:
    """List the rows unit by unit, and in their own order within each."""
    return frozen(group_rows(cluster, int(cluster.max()) + 1)[0])


def _count_strata(n_strata: int, chunk: Chunk) -> Floats:
    assert chunk.stratum is not None
    return sum_by_code(chunk.stratum, None, n_strata)


def _fold[Item, Result](
    job: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    n_jobs: int | None,
) -> Result:
    if len(items) == 1:
        return job(items[0])
    runs = parallel.equal_slices(len(items), min(len(items), _MOST_JOBS))
    folded = parallel.run(lambda run: functools.reduce(merge, map(job, items[run])), runs, n_jobs)
    return functools.reduce(merge, folded)


def check_strata(sizes: Floats) -> None:
    """Refuse strata that look like ids."""
    if (alone := np.count_nonzero(sizes == 1)) > max(sizes.sum() / 2, 2):
        raise ValueError(
            f"strata puts {alone:,} of {sizes.sum():,.0f} units in a stratum of their own, where "
            "they cannot vary. If these are patient ids, pass them as cluster"
        )


def strata_of_units(strata: Codes, cluster: Codes, first_rows: Codes) -> Codes:
    """Give each unit the stratum of its rows, which must agree."""
    stratum = frozen(strata[first_rows])
    reject(
        stratum[cluster] != strata,
        "strata",
        "row{s} in another stratum than the rest of their cluster",
        "A cluster is resampled whole, so give it one stratum, such as 'any event'",
    )
    return stratum


def check_design(
    n_rows: int,
    sample_weight: Column | None,
    cluster: Column | None,
    strata: Column | None,
    n_jobs: int | None,
) -> Design:
    """Check the user's columns."""
    weights = as_weights(sample_weight, n_rows)
    units = None if cluster is None else as_ids(cluster, "cluster", n_rows)
    n_units, codes = (n_rows, None) if units is None else (len(units), units.codes)
    if strata is None:
        return Design(n_rows, n_units, weights, codes, n_jobs=n_jobs)

    layers = as_categories(strata, "strata", n_rows)
    stratum = layers.codes
    if units is not None:
        stratum = strata_of_units(stratum, units.codes, units.first_rows)
    sizes = sum_by_code(stratum, None, len(layers))
    check_strata(sizes)
    return Design(n_rows, n_units, weights, codes, stratum, sizes, n_jobs)
