"""The sampling of rows that stay with Dask. The engine's passes and draws run on the workers."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats, Scores, frozen
from fastmedeval.distributed.partitions import Partition, Partitions
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.errors import NeedsRowsError
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inference.bootstrap import Draws, Plan, Resampler
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.kernels.ranking.sweep import TINY
from fastmedeval.kernels.resampling.draws import LANES

MAX_RESAMPLED_CELLS = 1 << 18  # each partition returns 512 bytes for each, 32 times


@dataclass(frozen=True, eq=False)
class ScoreCells:
    """Rows that no threshold that matters tells apart. Bin `2 k + label` reaches `k` cuts."""

    model: int
    cuts: Scores
    bins: Array  # those that have rows, which are the cells
    counts: Floats

    def of_rows(self, part: Partition) -> Codes:
        """Give each row its cell."""
        places = np.zeros(2 * len(self.cuts) + 2, np.int32)
        places[self.bins] = np.arange(len(self.bins))
        return frozen(places.take(part.bins(self.model, self.cuts)))


@dataclass(frozen=True, eq=False, kw_only=True)
class DistributedDesign(Aggregated):
    """Its own rows are one model's cells, but its chunks are those of the partitions."""

    partitions: Partitions  # each with whole units
    n_partition_rows: int
    has_clusters: bool
    has_weights: bool
    profiles: Bools | None = None  # for a subset, those that belong to it
    n_profiles: int = 0
    cells: ScoreCells | None = None
    cohort_cells: tuple[ScoreCells, ...] = ()  # of all models
    draws_cells = False  # one plan serves all models, in one pass a block

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"partitions": None}  # jobs may hold it, and go to the workers

    @property
    def n_observed(self) -> int:
        """The rows of all partitions."""
        return self.n_partition_rows

    @property
    def is_clustered(self) -> bool:
        """Whether the units were named."""
        return self.has_clusters

    @property
    def is_weighted(self) -> bool:  # type: ignore[override]
        """Whether the partitions' rows carry weights."""
        return self.has_weights

    def repeats(self, chunk: Chunk) -> None:
        """A partition's units stand only for themselves."""

    def chunk_like(self, chunk: Chunk, of: Design) -> Chunk:
        """All models have the same chunks."""
        return chunk

    def count_rows(self, rows: Bools) -> int:
        """Count the rows of the flagged cells."""
        assert self.cells is not None
        return int(self.cells.counts[rows].sum())

    def subset(self, rows: Codes) -> Self:
        """Describe the rows of some profiles."""
        profiles = np.zeros(self.n_profiles, bool)
        profiles[rows] = True
        narrowed = replace(self, profiles=profiles)
        n_rows, n_units = narrowed.reduce(
            lambda chunk: np.array([chunk.n_rows, chunk.n_units])
        ).tolist()
        return replace(narrowed, n_partition_rows=n_rows, n_units=n_units)

    def reduce[Result](
        self,
        job: Callable[[Chunk], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """Run a job on every chunk of every partition."""
        profiles = self.profiles

        def of_partition(part: Partition) -> Result | None:
            selected = part.of_profiles(profiles)
            return (
                selected.design.reduce(lambda c: job(selected.holding(c)), merge)
                if len(selected)
                else None
            )

        def merge_present(first: Result | None, second: Result | None) -> Result | None:
            return second if first is None else first if second is None else merge(first, second)

        result: Result = self.partitions.map(of_partition).reduce(merge_present)
        return result

    def sum_over_shared(
        self, other: Design, job: Callable[[Chunk, Chunk], Floats]
    ) -> Floats | float:
        """A unit that two subsets share lies in one partition."""
        assert isinstance(other, DistributedDesign)
        sides = self.profiles, other.profiles

        def of_partition(part: Partition) -> Floats | float:
            a, b = map(part.of_profiles, sides)
            if not (len(a) and len(b)):
                return 0.0
            return a.design.sum_over_shared(b.design, lambda x, y: job(a.holding(x), b.holding(y)))

        return self.partitions.sum(of_partition)

    def plan(self, keys: Sequence[Array]) -> Plan:
        """The partitions draw."""
        return _DistributedPlan(self)


class _DistributedPlan(Plan):
    """Each stratum's draws are dealt among the partitions, and each draws its share of units.

    The counts are of all cells that are being resampled, end to end; see `inference.aggregated`.
    """

    count_type = np.float64

    def __init__(self, cohort: DistributedDesign) -> None:
        n_strata = 1 if cohort.stratum_sizes is None else len(cohort.stratum_sizes)
        self._n_units = np.transpose(cohort.partitions.map(lambda p: p.sizes(n_strata)).compute())
        self._cohort, self.n_units = cohort, 0
        self._units: dict[DistributedDesign, Codes] = {}

    def units_of(self, design: Design) -> Codes:
        """Each cell is one."""
        assert isinstance(design, DistributedDesign)
        if design not in self._units:
            self._units[design] = frozen(np.arange(design.n_rows, dtype=np.int32) + self.n_units)
            self.n_units += design.n_rows
        if self.n_units > MAX_RESAMPLED_CELLS:
            raise NeedsRowsError("a bootstrap with this many distinct scores of positives")
        return self._units[design]

    def replicate(
        self, resamplers: Sequence[Resampler], *options: Any, **more: Any
    ) -> list[Floats]:
        """Let the partitions sort their rows into the cells that were asked for, and draw."""
        wanted = [(design.profiles, design.cells) for design in self._units if design.cells]
        cohort_cells, has_profiles = self._cohort.cohort_cells, self._cohort.n_profiles > 0

        def prepare(part: Partition) -> tuple[Plan, list[Entries]]:
            keys = [cells.of_rows(part) for cells in cohort_cells if part.design.draws_cells]
            plan, entries = Plan(part.design, keys + [part.get("profile")] * has_profiles), []
            for profiles, cells in wanted:
                selected = part.of_profiles(profiles)
                units = plan.units_of(selected.design)
                entries.append(
                    Entries.sort(
                        cells.of_rows(selected), len(cells.bins), units, selected.get("weight")
                    )
                )
            return plan, entries

        self._prepared = self._cohort.partitions.map(prepare).persist()
        self._weights = np.concatenate([design.weights for design in self._units])[:, None] + TINY
        replicates = super().replicate(resamplers, *options, **more)
        self._units, self.n_units = {}, 0
        return replicates

    def draw(self, seed: int, block: int, counts: Array) -> None:
        """Make one pass."""
        generator, sizes = np.random.default_rng([seed, block]), self._n_units.sum(axis=1)
        shares = generator.multinomial(sizes, self._n_units / sizes[:, None], (LANES, len(sizes)))
        seeds = generator.integers(2**63, size=len(shares.T)).tolist()
        by_partition = list(shares.T.astype(np.uint32, "C"))
        counts[:] = self._prepared.map(_draw_share, seeds, by_partition).reduce() / self._weights


def _draw_share(prepared: tuple[Plan, list[Entries]], seed: int, n_draws: Array) -> Floats:
    """Give the weight that is drawn in each cell and lane."""
    plan, by_design = prepared
    draws = Draws(plan.empty_counts(), LANES)
    plan.multinomial.draw(seed, 0, draws.counts, n_draws.copy())
    return np.vstack(
        [
            np.hstack([totals[:, 0].copy() for _, totals in entries.sums(draws, None)])
            for entries in by_design
        ]
    )
