"""Copy many rows into tiers of scores, each small enough for the processor's cache."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Floats, Scores, frozen
from fastmedeval.inputs.ordering import sort
from fastmedeval.kernels.columns.rows import count_leading, scatter
from fastmedeval.kernels.ranking import locate
from fastmedeval.kernels.ranking.pairs import room_for, sweep_split
from fastmedeval.kernels.ranking.sweep import sweep
from fastmedeval.tasks.binary.rows import Rows, Swept, Tier

_TIER_SIZE = 1 << 14
_FEWEST_TIERS, _MOST_TIERS = 16, 125  # with one at each end, two bins each must fit a byte
_TABLE_BITS = 14


class Regrouped(NamedTuple):
    """Each tier's negatives, then its positives, in ascending tiers."""

    scores: Scores
    weights: Floats | None
    bounds: list[int]

    def _one_class(self, tier: int, positive: bool) -> Rows:
        part = slice(*self.bounds[2 * tier + positive :][:2])
        weights = None if self.weights is None else frozen(self.weights[part])
        return Rows(
            frozen(np.full(part.stop - part.start, positive)), frozen(self.scores[part]), weights
        )

    def _anchors(self, tier: int, every_score: bool) -> Scores:
        """The scores that give a tier's edges."""
        return self.scores[self.bounds[2 * tier + (not every_score)] : self.bounds[2 * tier + 2]]

    def _tally(self, tier: int, every_score: bool, room: Array) -> Tier:
        anchors = self._anchors(tier, every_score)
        ascending = anchors if self.weights is None and not every_score else anchors.copy()
        index = locate.build_index(sort(ascending))
        edges = index.edges[: -locate.WINDOW]
        tally = room[: 3 * len(edges) + 1]
        tally[:] = 0
        locate.add_rows(index, *self._one_class(tier, positive=every_score), tally)
        if self.weights is None:
            locate.count_on_edges(ascending, not every_score, tally)
        else:
            locate.add_rows(index, *self._one_class(tier, positive=not every_score), tally)
        return Tier(edges, tally)

    def _each_tier[Result](self, job: Callable[[int], Result], n_jobs: int | None) -> list[Result]:
        largest_first = np.argsort(-np.diff(self.bounds[::2])).tolist()
        results = parallel.run(job, largest_first, n_jobs)
        return [results[i] for i in np.argsort(largest_first)]

    def keep_tiers(self, every_score: bool, dtype: type, n_jobs: int | None) -> list[Tier]:
        """Tally each tier, with the positives' scores or all as the edges."""
        # One large allocation gets huge pages; one per tier would fault page by page.
        sizes = (len(self._anchors(tier, every_score)) for tier in range(len(self.bounds) // 2))
        offsets = np.cumsum([0, *(3 * size + 1 for size in sizes)])
        room: Array = np.empty(offsets[-1], dtype)

        def keep(tier: int) -> Tier:
            edges, tally = self._tally(tier, every_score, room[offsets[tier] :])
            kept = self._anchors(tier, every_score)[: len(edges)]
            kept[:] = edges
            return Tier(kept, tally)

        return self._each_tier(keep, n_jobs)

    def sweep_tiers(self, n_jobs: int | None) -> list[Swept]:
        """Sweep each tier while it is in the cache, from the highest down, and keep no tally."""
        sizes: Array = np.diff(self.bounds)
        if (weights := self.weights) is not None:
            sizes = np.array(parallel.run(np.sum, np.split(weights, self.bounds[1:-1]), n_jobs))
        above = np.cumsum([(0, 0), *sizes.reshape(-1, 2)[:0:-1, ::-1]], axis=0)[::-1].tolist()

        def sweep_tier(tier: int) -> Swept:
            first, middle, stop = self.bounds[2 * tier : 2 * tier + 3]
            tp, fp = above[tier]
            if weights is None:
                room = room_for(stop - first)
                return sweep_split(self.scores[first:stop], middle - first, tp, fp, room)
            return sweep(self._tally(tier, False, np.empty(3 * (stop - middle) + 1)).tally, tp, fp)

        return self._each_tier(sweep_tier, n_jobs)[::-1]


def _binning(sample: Scores, n_tiers: int) -> Callable[[Bools, Scores, Array], None]:
    """A function that writes twice each row's tier, plus its label."""
    tops = sample[((np.arange(n_tiers) + 0.9) * (len(sample) / n_tiers)).astype(int)]
    index = locate.build_index(tops)
    shift = max((len(index.coarse) << 16).bit_length() - _TABLE_BITS, 0)
    cells = locate.edge_positions(index) >> shift
    if 4 * np.count_nonzero(np.diff(cells) == 0) > len(cells):  # positions are too coarse
        few = locate.build_index(tops[:: len(tops) // locate.FEW_EDGES + 1].copy())
        return lambda *rows: locate.bin_rows(few, *rows)
    table = (2 * np.arange(len(cells), dtype=np.uint8) + 2).repeat(np.diff(cells + 1, prepend=0))
    ends = sample[[0, -1]]
    return lambda *rows: locate.bin_by_position(index, table, shift, ends, *rows)


def regroup(rows: Rows, sample: Scores, n_sampled: int, n_jobs: int | None) -> Regrouped:
    """The ascending `sample` stands for so many scores, which the tiers share equally."""
    n_tiers = min(max(n_sampled // _TIER_SIZE, _FEWEST_TIERS), _MOST_TIERS)
    assign, chunks = _binning(sample, n_tiers), parallel.chunks(len(rows.scores), 32)
    bins, sizes = np.empty(len(rows.scores), np.uint8), np.zeros((len(chunks), 256), np.uint32)

    def count(i: int) -> None:
        assign(rows.labels[chunks[i]], rows.scores[chunks[i]], bins[chunks[i]])
        count_leading(frozen(bins[chunks[i]]), 0, sizes[i])

    parallel.run(count, range(len(chunks)), n_jobs)
    cursors = np.cumsum(sizes.T).reshape(256, -1).T - sizes

    scores = np.empty_like(rows.scores)
    weights = None if rows.weights is None else np.empty_like(rows.weights)

    def move(i: int) -> None:
        part = rows.take(chunks[i])
        scatter(bins[chunks[i]], cursors[i].copy(), part.scores, scores, part.weights, weights)

    parallel.run(move, range(len(chunks)), n_jobs)
    starts = cursors[0].reshape(-1, 2)[sizes.reshape(len(chunks), -1, 2).any(axis=(0, 2))]
    return Regrouped(scores, weights, [*starts.ravel().tolist(), len(bins)])
