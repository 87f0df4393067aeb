"""The cohort as cells, within which no threshold that matters tells rows apart.

The cells are an aggregated cohort, small enough for the ordinary scorers. What depends on the
units, such as a clustered variance or a bootstrap replicate, takes a pass over the partitions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats, Scores, frozen
from fastmedeval.distributed.partitions import Partition, Partitions
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.errors import NeedsRowsError
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inference.bootstrap import Draws, Plan
from fastmedeval.inference.design import Design
from fastmedeval.kernels.columns.moments import look_up, sum_by_code
from fastmedeval.kernels.ranking.sweep import TINY
from fastmedeval.kernels.resampling.draws import LANES

MAX_RESAMPLED_CELLS = 1 << 18  # each partition returns 512 bytes for each, 32 times


@dataclass(frozen=True)
class PerRow:
    """A number for each row, which exists only while a worker uses it."""

    compute: Callable[[Partition], Floats]

    def __mul__(self, factor: float) -> "PerRow":
        return PerRow(lambda part: self.compute(part) * factor)

    def __sub__(self, other: "PerRow") -> "PerRow":
        return PerRow(lambda part: self.compute(part) - other.compute(part))


@dataclass(frozen=True)
class Cells:
    """One model's. Bin `2 k + label` has the rows that reach `k` of the cuts."""

    model: int
    cuts: Scores
    bins: Array  # those that have rows, which are the cells
    counts: Floats
    weights: Floats

    @classmethod
    def count(cls, partitions: Partitions, model: int, cuts: Scores) -> "Cells":
        """In one pass. The lowest score must be a cut."""

        def tally(part: Partition) -> list[Floats]:
            bins, weights = part.predictions(model).bin_by_cuts(cuts), part.get("weight")
            columns = [None] if weights is None else [None, weights]
            return [sum_by_code(bins, column, 2 * len(cuts) + 2) for column in columns]

        totals = partitions.sum(tally)
        bins = np.flatnonzero(totals[0])
        return cls(model, cuts, bins, totals[0, bins], frozen(totals[-1, bins]))

    def locator(self) -> Callable[[Partition], Partition]:
        """A job that adds each row's cell as a column."""
        model, cuts, places = self.model, self.cuts, np.zeros(2 * len(self.cuts) + 2, np.int32)
        places[self.bins] = np.arange(len(self.bins))
        return lambda part: part.with_columns(
            {f"cell {model}": places.take(part.predictions(model).bin_by_cuts(cuts))}
        )


@dataclass(frozen=True)
class Cohort:
    """The partitions, each with whole units and with every model's cells."""

    partitions: Partitions
    n_units: Sequence[int]  # by partition
    cells: Sequence[Cells]
    clustered: bool
    weighted: bool

    def design(self, model: int) -> "SpreadDesign":
        """Of one model's cells."""
        weights = self.cells[model].weights
        return SpreadDesign(len(weights), sum(self.n_units), weights, cohort=self, model=model)


@dataclass(frozen=True, kw_only=True)
class SpreadDesign(Aggregated):
    """Its values per unit are `PerRow`, and are summed within the units by the workers."""

    cohort: Cohort
    model: int
    draws_cells = False  # one plan serves all models, in one pass a block

    @property
    def n_observed(self) -> int:
        """The rows of all partitions."""
        return sum(self.cohort.partitions.lengths)

    @property
    def is_clustered(self) -> bool:
        """As the cohort."""
        return self.cohort.clustered

    @property
    def is_weighted(self) -> bool:  # type: ignore[override]
        """As the cohort."""
        return self.cohort.weighted

    @property
    def is_simple(self) -> bool:  # type: ignore[override]
        """Whether the rows are independent and weigh the same."""
        return self.n_units == self.n_observed and not self.is_weighted

    def unit_totals(self, values: Floats | PerRow) -> Any:
        """A cell's value is shared among its rows by their weights."""
        if isinstance(values, PerRow):
            return values
        table, column = values / (self.weights + TINY), f"cell {self.model}"
        return PerRow(lambda part: look_up(table, part.get(column), part.get("weight")))

    def products(self, x: Any, y: Any) -> tuple[float, float, float]:
        """One pass."""

        def of_partition(part: Partition) -> tuple[float, float, float]:
            first = part.design.unit_totals(x.compute(part))
            second = first if y is x else part.design.unit_totals(y.compute(part))
            return part.design.products(first, second)

        second, third, fourth = self.cohort.partitions.sum(of_partition)
        return second, third, fourth

    def furthest(self, values: Any, side: int) -> float:
        """One pass."""

        def of_partition(part: Partition) -> float:
            return part.design.furthest(part.design.unit_totals(values.compute(part)), side)

        return float(self.cohort.partitions.map(of_partition).reduce(max if side > 0 else min))

    def count_rows(self, rows: Bools) -> int:
        """Those of the flagged cells."""
        return int(self.cohort.cells[self.model].counts[rows].sum())

    def _count_filled(self, rows: Bools, totals: Any) -> int:
        column = f"cell {self.model}"
        partitions = self.cohort.partitions
        return int(partitions.sum(lambda p: p.design.count_and_size(rows[p.get(column)])[0]))

    def plan(self, keys: Sequence[Array]) -> Plan:
        """The partitions draw."""
        return _SpreadPlan(self.cohort)


class _SpreadPlan(Plan):
    """A replicate's draws are dealt among the partitions, and each draws its share of units.

    The counts are of all models' cells, end to end; see `inference.aggregated`.
    """

    count_type = np.float64

    def __init__(self, cohort: Cohort) -> None:
        sizes = [len(own.bins) for own in cohort.cells]
        self.n_units, self._starts = sum(sizes), np.cumsum([0, *sizes])
        if self.n_units > MAX_RESAMPLED_CELLS:
            raise NeedsRowsError("a bootstrap with this many distinct scores of positives")
        self._weights = np.concatenate([own.weights for own in cohort.cells])[:, None] + TINY
        self._n_units = np.array(cohort.n_units)

        def prepare(part: Partition) -> tuple[Plan, list[Entries]]:
            cells = [part.get(f"cell {model}") for model in range(len(sizes))]
            plan, weights = Plan(part.design, cells), part.get("weight")
            pairs = zip(cells, sizes, strict=True)
            return plan, [Entries.sort(*own, plan.row_units, weights) for own in pairs]

        self._prepared = cohort.partitions.map(prepare).persist()

    def units_of(self, design: Design) -> Codes:
        """Each cell is one."""
        assert isinstance(design, SpreadDesign)
        return frozen(np.arange(*self._starts[design.model :][:2], dtype=np.int32))

    def draw(self, seed: int, block: int, counts: Array) -> None:
        """One pass."""
        generator, total = np.random.default_rng([seed, block]), self._n_units.sum()
        shares = generator.multinomial(total, self._n_units / total, LANES).T.astype(np.uint32, "C")
        seeds = generator.integers(2**63, size=len(shares)).tolist()
        counts[:] = self._prepared.map(_draw_share, seeds, list(shares)).reduce() / self._weights


def _draw_share(prepared: tuple[Plan, list[Entries]], seed: int, n_draws: Array) -> Floats:
    """The weight drawn in each cell and lane."""
    plan, by_model = prepared
    draws = Draws(plan.empty_counts(), LANES)
    plan.multinomial.draw(seed, 0, draws.counts, n_draws.copy())
    return np.vstack(
        [
            np.hstack([totals[:, 0].copy() for _, totals in own.sums(draws, own.weight_column())])
            for own in by_model
        ]
    )
