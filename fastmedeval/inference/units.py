"""Numbers that each unit has, and one pass over the rows that measures how they all vary.

A scorer says how to sum a few columns within each unit. Influence values, and the totals that
effective sizes come from, are weighted sums of such columns. They exist for one chunk at a time.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Floats, frozen
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.columns.units import N_SUMS, Combinations, combine

_MOST_COLUMNS = 96  # that a chunk holds at a time
_KEEP_NOTHING = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class UnitSums:
    """Columns with a sum for each unit. `add` fills in `[column, unit]`, which starts at 0."""

    design: Design
    width: int
    add: Callable[[Chunk, Floats], None]

    def weighted(self, coefficients: Iterable[float], first: int = 0) -> list[Term]:
        """Write down a weighted sum of the columns from `first` on."""
        return [
            (self, i, coefficient)
            for i, coefficient in enumerate(coefficients, first)
            if coefficient
        ]


class Moments(NamedTuple):
    """Sums over the units; with strata, of influence values less their stratum's mean."""

    n_positive: float
    total: float
    second: float
    third: float
    fourth: float
    highest: float
    negated_lowest: float
    stratum_means: Floats | None = None


class PerUnit:
    """A number for each unit: a weighted sum of columns, or of other such numbers."""

    __slots__ = ("design", "is_influence", "measured", "sums", "terms")

    def __init__(self, terms: Sequence[Term], design: Design, *, is_influence: bool) -> None:
        self.terms, self.design, self.is_influence = terms, design, is_influence
        self.measured: Moments | None = None
        self.sums: dict[UnitSums, None] = {}
        for source, _, _ in terms:
            self.sums |= source.sums if isinstance(source, PerUnit) else {source: None}

    @classmethod
    def combined(cls, values: Sequence[PerUnit], weights: Sequence[float]) -> PerUnit:
        """Add up some numbers. If they take too many columns, they become one column."""
        design, is_influence = values[0].design, values[0].is_influence
        terms: list[Term] = [
            (value, 0, weight) for value, weight in zip(values, weights, strict=True)
        ]
        if _width((total := cls(terms, design, is_influence=is_influence)).sums) <= _MOST_COLUMNS:
            return total
        weight_of = dict(zip(values, weights, strict=True))
        passes = [(_Pass(batch), [[weight_of[v]] for v in batch]) for batch in _batches(values)]

        def add(chunk: Chunk, out: Floats) -> None:
            for sweep, factors in passes:
                out += (sweep.values(sweep.columns(chunk, design)) * factors).sum(axis=0)

        return cls([(UnitSums(design, 1, add), 0, 1.0)], design, is_influence=is_influence)

    @property
    def moments(self) -> Moments:
        """The moments from an earlier `measure`, or else from a pass of their own."""
        if self.measured is None:
            measure([self])
        assert self.measured is not None
        return self.measured

    def by_row(self) -> Floats:
        """Give each row's part of its unit's number."""
        sweep, parts = _Pass([self]), np.empty(self.design.n_rows)

        def fill(chunk: Chunk) -> int:
            rows_as_units = chunk._replace(cluster=None, n_units=chunk.n_rows)
            parts[chunk.rows] = sweep.values(sweep.columns(rows_as_units, self.design))[0]
            return 0

        self.design.reduce(fill)
        return parts

    def count_and_size(self) -> tuple[int, float]:
        """For totals of weights, count the units that have any and give Kish's effective size."""
        moments = self.moments
        return int(moments.n_positive), moments.total**2 / (moments.second or 1.0)


Term = tuple[UnitSums | PerUnit, int, float]  # a source, its column, and a coefficient


def _width(sums: Iterable[UnitSums]) -> int:
    return sum(columns.width for columns in sums)


def _batches(values: Iterable[PerUnit]) -> Iterator[list[PerUnit]]:
    """Split the numbers into few passes, keeping together those that need the same columns."""
    by_sums = defaultdict(list)
    for value in values:
        by_sums[tuple(value.sums)].append(value)
    batch: list[PerUnit] = []
    held: set[UnitSums] = set()
    for sums, alike in by_sums.items():
        if batch and _width(held.union(sums)) > _MOST_COLUMNS:
            yield batch
            batch, held = [], set()
        batch += alike
        held.update(sums)
    yield batch


class _Pass:
    """Computes some numbers, and those that they are made of, on any chunk."""

    def __init__(self, wanted: Sequence[PerUnit]) -> None:
        sums = list(dict.fromkeys(source for value in wanted for source in value.sums))
        *firsts, self._width = itertools.accumulate((source.width for source in sums), initial=0)
        self._sums = list(zip(sums, firsts, strict=True))
        places: dict[UnitSums | PerUnit, int] = dict(self._sums)
        self.computed: list[PerUnit] = []
        self._wanted = [self._place(value, places) - self._width for value in wanted]
        terms = [term for value in self.computed for term in value.terms]
        self._plan = Combinations(
            np.cumsum([0, *(len(value.terms) for value in self.computed)]),
            np.array([places[source] + column for source, column, _ in terms], np.int64),
            np.array([coefficient for _, _, coefficient in terms], float),
        )

    def _place(self, value: PerUnit, places: dict[UnitSums | PerUnit, int]) -> int:
        if value not in places:
            for source, _, _ in value.terms:
                if isinstance(source, PerUnit):
                    self._place(source, places)
            places[value] = self._width + len(self.computed)
            self.computed.append(value)
        return places[value]

    def columns(self, chunk: Chunk, design: Design) -> Floats:
        """Sum the rows of a chunk of this design within their units."""
        columns = np.zeros((self._width, chunk.n_units))
        for sums, first in self._sums:
            sums.add(sums.design.chunk_like(chunk, design), columns[first : first + sums.width])
        return columns

    def _all_values(self, columns: Floats) -> Floats:
        values = np.empty((len(self.computed), columns.shape[1]))
        combine(columns, self._plan, None, values)
        return values

    def values(self, columns: Floats) -> Floats:
        """Give the wanted numbers as `[number, unit]`."""
        return self._all_values(columns)[self._wanted]

    def _moments(self, design: Design, columns_of: Callable[[Chunk], Floats]) -> Floats:
        def of_chunk(chunk: Chunk) -> Floats:
            columns, repeats = columns_of(chunk), design.repeats(chunk)
            columns = columns if repeats is None else columns / repeats
            return combine(columns, self._plan, repeats, _KEEP_NOTHING)

        return design.reduce(of_chunk, _merge_moments)

    def measure(self, design: Design) -> Iterable[Moments]:
        """Give the moments of everything that is computed."""
        moments = self._moments(design, functools.partial(self.columns, design=design))
        return itertools.starmap(Moments, moments.tolist())

    def measure_within_strata(self, design: Design) -> Iterable[Moments]:
        """Do so about the strata's means, which takes a pass of its own."""
        sizes, scale = design.stratum_sizes, _stratum_scale(design)
        assert sizes is not None

        def stratum_totals(chunk: Chunk) -> Floats:
            assert chunk.stratum is not None
            columns = frozen(self.columns(chunk, design))
            totals = [sum_by_code(chunk.stratum, column, len(scale)) for column in columns]
            return np.reshape(totals, (self._width, len(scale)))

        def centred(chunk: Chunk) -> Floats:
            assert chunk.stratum is not None
            return self.columns(chunk, design) * scale[chunk.stratum] - means.take(chunk.stratum, 1)

        means = design.reduce(stratum_totals) * scale / sizes
        moments = self._moments(design, centred)
        # The cohort's other units have no influence, but they could have been drawn instead.
        absent = frozen(sizes - design.stratum_counts)
        moments[:, :N_SUMS] += combine(-means, self._plan, absent, _KEEP_NOTHING)[:, :N_SUMS]
        pairs = zip(moments.tolist(), self._all_values(means), strict=True)
        return (Moments._make([*found, of_strata]) for found, of_strata in pairs)


def _stratum_scale(design: Design) -> Floats:
    """Give each stratum the root of n / (n - 1)."""
    return np.sqrt(design.stratum_counts / np.maximum(design.stratum_counts - 1, 1))


def _merge_moments(first: Floats, second: Floats) -> Floats:
    merged = first + second
    merged[:, N_SUMS:] = np.maximum(first[:, N_SUMS:], second[:, N_SUMS:])
    return merged


def measure(values: Iterable[PerUnit]) -> None:
    """Find the moments of numbers of the same units, in as few passes as memory allows."""
    kinds = defaultdict(list)
    for value in values:
        if value.measured is None:
            kinds[type(value.design), value.is_influence and value.design.is_stratified].append(
                value
            )
    for (_, within_strata), of_kind in kinds.items():
        for batch in _batches(of_kind):
            sweep = _Pass(batch)
            run = sweep.measure_within_strata if within_strata else sweep.measure
            for value, moments in zip(sweep.computed, run(batch[0].design), strict=True):
                value.measured = value.measured or moments


def cross_products(first: Sequence[PerUnit], second: Sequence[PerUnit], may_share: bool) -> Floats:
    """Sum the products of pairs of influence values, from two subsets of one cohort."""
    sums, designs = dict.fromkeys(first, 0.0), (first[0].design, second[0].design)
    partner = dict(zip(first, second, strict=True))
    scales = [_stratum_scale(design) for design in designs if design.is_stratified]

    def of_chunks(passes: Sequence[_Pass], *chunks: Chunk) -> Floats:
        sides = zip(passes, chunks, designs, strict=True)
        a, b = (sweep.values(sweep.columns(chunk, design)) for sweep, chunk, design in sides)
        if scales:
            a *= (scales[0] * scales[1])[chunks[0].stratum]
        return np.asarray(np.einsum("ij,ij->i", a, b))

    for batch in _batches(first) if may_share else ():
        job = functools.partial(
            of_chunks, (_Pass(batch), _Pass([partner[value] for value in batch]))
        )
        shared = np.broadcast_to(designs[0].sum_over_shared(designs[1], job), len(batch))
        sums |= dict(zip(batch, shared.tolist(), strict=True))
    products = np.array([sums[value] for value in first])
    if scales:
        means = [
            np.array([value.moments.stratum_means for value in side]) for side in (first, second)
        ]
        products -= np.sum(means[0] * means[1] * designs[0].stratum_sizes, axis=1)
    return products


def count_and_size(design: Design) -> tuple[int, float]:
    """Count the units that have any weight, and give Kish's effective number of them."""
    if design.is_simple:
        return design.n_units, float(design.n_units)
    weights = UnitSums(design, 1, lambda chunk, out: chunk.add(chunk.weights, out))
    totals = PerUnit(weights.weighted([1]), design, is_influence=False)
    return design.shared("size", None, totals.count_and_size)
