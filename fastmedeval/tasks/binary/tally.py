"""Reduce rows to tallies: the weight of each class between and on the distinct scores.

Only the positives' scores are sorted; `kernels.ranking.locate` places the rows among them. How the
work is cut up depends on the data alone, so any number of threads gives the same bits.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Floats, Scores, frozen
from fastmedeval.inputs.columns import contiguous
from fastmedeval.inputs.ordering import sort
from fastmedeval.kernels.columns.rows import assign_bins, scatter, take_flagged
from fastmedeval.kernels.ranking import locate, presorted
from fastmedeval.kernels.ranking.sieve import Sieve, add_sifted_rows, build_sieve
from fastmedeval.kernels.ranking.sweep import class_totals, sweep

SMALL = 1 << 15  # rows, below which choosing a strategy costs more than it saves
_SAMPLE = 1 << 12
_EDGES_IN_CACHE = 1 << 15
_EDGES_TO_TIER = 1 << 17
_MOST_EDGES = 1 << 19  # in one index, beyond which nearly every search misses the cache
_MAX_TIERS = 127  # two bins each must fit a byte
_ROWS_TO_SIFT = 1 << 17
_MOST_SEARCHED = 0.25  # of the rows, beyond which a sieve costs more than it saves
_WEIGHTED_CHUNKS = 8
_THREADED_SLOTS = 1 << 18

Swept = tuple[float, float, float, float]


class Rows(NamedTuple):
    """The labels, scores and weights of binary predictions, once they are checked."""

    labels: Bools
    scores: Scores
    weights: Floats | None

    def take(self, rows: slice | Array) -> Rows:
        """A subset of the rows."""
        weights = None if self.weights is None else contiguous(self.weights[rows])
        return Rows(contiguous(self.labels[rows]), contiguous(self.scores[rows]), weights)


class Tier(NamedTuple):
    """The edges and the tally of one range of scores."""

    edges: Scores
    tally: Array


def _sorted_edges(labels: Bools, scores: Scores, every_score: bool) -> Scores:
    if every_score:
        edges = scores.copy()
    else:
        edges = np.empty(np.count_nonzero(labels), scores.dtype)
        take_flagged(labels, scores, edges)
    return sort(edges)


def index_rows(rows: Rows, n_jobs: int | None, every_score: bool = False) -> locate.Index:
    """Index the positives' scores, or every score."""
    if len(rows.scores) < SMALL:
        return locate.build_index(_sorted_edges(rows.labels, rows.scores, every_score))

    def distinct(chunk: slice) -> Scores:
        edges = _sorted_edges(rows.labels[chunk], rows.scores[chunk], every_score)
        return edges[: locate.copy_distinct(edges, edges)].copy()

    chunks = parallel.chunks(len(rows.scores), max(len(rows.scores) >> 18, 2))
    pieces = parallel.run(distinct, chunks, n_jobs)
    return locate.build_index(sort(np.concatenate(pieces)) if pieces[1:] else pieces[0])


def _tally_type(rows: Rows) -> type[np.uint32 | np.float64]:
    return np.uint32 if rows.weights is None else np.float64


def _empty_tier(index: locate.Index, rows: Rows) -> Tier:
    edges = index.edges[: -locate.WINDOW]
    return Tier(edges, np.zeros(3 * len(edges) + 1, _tally_type(rows)))


def _place(index: locate.Index, rows: Rows, sieve: Sieve | None = None) -> Tier:
    tier = _empty_tier(index, rows)
    if sieve is None:
        locate.add_rows(index, *rows, tier.tally)
    else:
        add_sifted_rows(index, sieve, *rows, tier.tally)
    return tier


def _sieve_for(index: locate.Index, rows: Rows) -> Sieve | None:
    """None unless it spares most rows of a sample the search."""
    n_rows, n_edges = len(rows.scores), len(index.edges) - locate.WINDOW
    if n_rows < _ROWS_TO_SIFT or not locate.FEW_EDGES < n_edges < n_rows * _MOST_SEARCHED / 2:
        return None
    sieve, sample = build_sieve(index), rows.take(slice(None, None, n_rows // _SAMPLE | 1))
    n_searched = add_sifted_rows(index, sieve, *sample, _empty_tier(index, rows).tally)
    return sieve if n_searched < _MOST_SEARCHED * len(sample.scores) else None


def _tally_in_chunks(rows: Rows, every_score: bool, n_jobs: int | None) -> Tier:
    """Threads share one index and add up their tallies: best when edges are few."""
    index = index_rows(rows, n_jobs, every_score)
    # Counts add up exactly in any grouping, but float sums need a fixed one.
    most = 2 * parallel.thread_count(n_jobs) - 1 if rows.weights is None else _WEIGHTED_CHUNKS
    chunks = parallel.chunks(len(rows.scores), most)
    sieve = _sieve_for(index, rows)
    first, *others = parallel.run(
        lambda part: _place(index, rows.take(part), sieve), chunks, n_jobs
    )
    for other in others:
        np.add(first.tally, other.tally, out=first.tally)
    return first


class _Regrouped(NamedTuple):
    """Each tier's negatives, then its positives, so that a tier's edges fit the cache."""

    scores: Scores
    weights: Floats | None
    bounds: list[int]

    def one_class(self, tier: int, positive: bool) -> Rows:
        part = slice(*self.bounds[2 * tier + positive :][:2])
        weights = None if self.weights is None else frozen(self.weights[part])
        return Rows(
            frozen(np.full(part.stop - part.start, positive)), frozen(self.scores[part]), weights
        )

    def anchors(self, tier: int, every_score: bool) -> Scores:
        """The scores that give a tier's edges."""
        return self.scores[self.bounds[2 * tier + (not every_score)] : self.bounds[2 * tier + 2]]

    def tally(self, tier: int, every_score: bool, room: Array) -> Tier:
        anchors = self.anchors(tier, every_score)
        ascending = anchors if self.weights is None and not every_score else anchors.copy()
        index = locate.build_index(sort(ascending))
        edges = index.edges[: -locate.WINDOW]
        tally = room[: 3 * len(edges) + 1]
        tally[:] = 0
        locate.add_rows(index, *self.one_class(tier, positive=every_score), tally)
        if self.weights is None:
            locate.count_on_edges(ascending, not every_score, tally)
        else:
            locate.add_rows(index, *self.one_class(tier, positive=not every_score), tally)
        return Tier(edges, tally)

    def each_tier[Result](self, job: Callable[[int], Result], n_jobs: int | None) -> list[Result]:
        largest_first = np.argsort(-np.diff(self.bounds[::2])).tolist()
        results = parallel.run(job, largest_first, n_jobs)
        return [results[i] for i in np.argsort(largest_first)]

    def keep_tiers(self, every_score: bool, dtype: type, n_jobs: int | None) -> list[Tier]:
        # One large allocation gets huge pages; one per tier would fault page by page.
        sizes = (len(self.anchors(tier, every_score)) for tier in range(len(self.bounds) // 2))
        offsets = np.cumsum([0, *(3 * size + 1 for size in sizes)])
        room: Array = np.empty(offsets[-1], dtype)

        def keep(tier: int) -> Tier:
            edges, tally = self.tally(tier, every_score, room[offsets[tier] :])
            kept = self.anchors(tier, every_score)[: len(edges)]
            kept[:] = edges
            return Tier(kept, tally)

        return self.each_tier(keep, n_jobs)

    def sweep_tiers(self, dtype: type, n_jobs: int | None) -> list[Swept]:
        """Sweep each tier while it is in the cache, and keep no tally."""
        sizes: Array = np.diff(self.bounds)
        if (weights := self.weights) is not None:
            sizes = np.array(parallel.run(np.sum, np.split(weights, self.bounds[1:-1]), n_jobs))
        above = np.cumsum([(0.0, 0.0), *sizes.reshape(-1, 2)[:0:-1, ::-1]], axis=0)[::-1]

        def sweep_tier(tier: int) -> Swept:
            room: Array = np.empty(3 * len(self.anchors(tier, False)) + 1, dtype)
            return sweep(self.tally(tier, False, room).tally, *above[tier])

        return self.each_tier(sweep_tier, n_jobs)[::-1]


def _regroup(rows: Rows, sample: Scores, n_tiers: int, n_jobs: int | None) -> _Regrouped:
    index = locate.build_index(sample)
    shift = (len(sample) // n_tiers).bit_length()
    n_bins = 2 * (len(sample) >> shift) + 2
    if index.longest[0] >> shift:  # rough ranks would put too much into one tier
        index, shift = locate.build_index(sample[(1 << shift) - 1 :: 1 << shift].copy()), 0
    chunks = parallel.chunks(len(rows.scores), 32)
    bins = np.empty(len(rows.scores), np.uint8)

    def assign(chunk: slice) -> Array:
        sizes = np.zeros(n_bins, np.uint64)
        assign_bins(index, shift, rows.labels[chunk], rows.scores[chunk], bins[chunk], sizes)
        return sizes

    sizes = np.array(parallel.run(assign, chunks, n_jobs))
    cursors = np.cumsum(sizes.T).reshape(n_bins, -1).T - sizes

    def move(values: Array) -> Array:
        out = np.empty_like(values)
        parallel.run(
            lambda i: scatter(bins[chunks[i]], cursors[i].copy(), values[chunks[i]], out),
            range(len(chunks)),
            n_jobs,
        )
        return out

    weights = None if rows.weights is None else move(rows.weights)
    return _Regrouped(move(rows.scores), weights, [*cursors[0].tolist(), len(bins)])


def _tally_presorted(rows: Rows, direction: int, n_jobs: int | None) -> list[Tier] | None:
    """Tally ascending (1) or descending (-1) rows; None if they turn out not to be."""
    weights = None if rows.weights is None else rows.weights[::direction]
    rows = Rows(rows.labels[::direction], rows.scores[::direction], weights)
    scores = rows.scores
    cuts = [0, len(scores)]
    for chunk in parallel.chunks(len(scores))[1:]:
        if scores[chunk.start - 1] < scores[chunk.start]:  # a cut must not split a tie
            cuts.insert(-1, chunk.start)
        elif scores[chunk.start - 1] > scores[chunk.start]:
            return None

    def tally(i: int) -> Tier | None:
        chunk = rows.take(slice(cuts[i], cuts[i + 1]))
        if not presorted.is_ascending(chunk.scores):
            return None
        most = np.count_nonzero(chunk.labels)
        edges, tally = np.empty(most, scores.dtype), np.empty(3 * most + 1, _tally_type(rows))
        n_edges = presorted.tally_ascending(*chunk, edges, tally)
        return Tier(edges[:n_edges], tally[: 3 * n_edges + 1])

    tiers = parallel.run(tally, range(len(cuts) - 1), n_jobs)
    return None if any(tier is None for tier in tiers) else [tier for tier in tiers if tier]


def _organise(rows: Rows, n_jobs: int | None, every_score: bool) -> list[Tier] | _Regrouped:
    """Choose a strategy from a sample of the rows."""
    n_rows = len(rows.scores)
    if n_rows < SMALL:
        return [_place(index_rows(rows, n_jobs, every_score), rows)]

    glimpse = rows.scores[:: n_rows // 64]
    if not every_score:
        for direction in (1, -1):
            if presorted.is_ascending(contiguous(glimpse[::direction])):
                tiers = _tally_presorted(rows, direction, n_jobs)
                if tiers is not None:
                    return tiers

    stride = n_rows // _SAMPLE | 1
    n_sorted = n_rows if every_score else np.count_nonzero(rows.labels[::stride]) * stride
    # Regrouping costs for every row, and a sieve serves the rarest positives.
    if n_sorted > min(_EDGES_TO_TIER + n_rows // 16, _MOST_EDGES + n_rows // 128):
        labels, scores = contiguous(rows.labels[::stride]), contiguous(rows.scores[::stride])
        sample = _sorted_edges(labels, scores, every_score)
        n_distinct = locate.copy_distinct(sample, sample)
        if 2 * n_distinct > len(sample):
            n_tiers = min(n_distinct * stride // _EDGES_IN_CACHE + 1, _MAX_TIERS)
            return _regroup(rows, sample[:n_distinct], n_tiers, n_jobs)
    return [_tally_in_chunks(rows, every_score, n_jobs)]


def tally_rows(rows: Rows, n_jobs: int | None, every_score: bool = False) -> list[Tier]:
    """Tally the rows in ascending tiers, with the positives' scores or all as the edges."""
    found = _organise(rows, n_jobs, every_score)
    return (
        found
        if isinstance(found, list)
        else found.keep_tiers(every_score, _tally_type(rows), n_jobs)
    )


def sweep_tiers(tiers: list[Tier], n_jobs: int | None) -> list[Swept]:
    """Each tier's `sweep`, from the highest tier down."""
    if len(tiers) == 1:
        return [sweep(tiers[0].tally, 0.0, 0.0)]
    tallies = [tier.tally for tier in reversed(tiers)]
    n_jobs = n_jobs if sum(map(len, tallies)) > _THREADED_SLOTS else 1
    above = np.cumsum([(0.0, 0.0), *map(class_totals, tallies[:-1])], axis=0)
    return parallel.run(lambda i: sweep(tallies[i], *above[i]), range(len(tiers)), n_jobs)


def sweep_once(rows: Rows, n_jobs: int | None) -> list[Swept]:
    """`sweep_tiers` of `tally_rows`, for a caller with no other use for the tallies."""
    found = _organise(rows, n_jobs, False)
    if isinstance(found, list):
        return sweep_tiers(found, n_jobs)
    return found.sweep_tiers(_tally_type(rows), n_jobs)


def join(tiers: list[Tier]) -> Array:
    """One tally for all the tiers."""
    if len(tiers) == 1:
        return tiers[0].tally
    joined = np.zeros(sum(len(tier.tally) - 1 for tier in tiers) + 1, tiers[0].tally.dtype)
    start = 0
    for tier in tiers:
        joined[start : start + len(tier.tally)] += tier.tally
        start += len(tier.tally) - 1
    return joined
