"""Reduce rows to tallies: the weight of each class between and on the distinct scores.

Only the positives' scores are sorted; `kernels.ranking.locate` places the rows among them. How the
work is cut up depends on the data alone, so any number of threads gives the same bits.
"""

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Scores
from fastmedeval.inputs.columns import contiguous
from fastmedeval.inputs.ordering import sort
from fastmedeval.kernels.columns.rows import take_flagged
from fastmedeval.kernels.ranking import locate, presorted
from fastmedeval.kernels.ranking.sieve import Sieve, add_sifted_rows, build_sieve
from fastmedeval.kernels.ranking.sweep import class_totals, sweep
from fastmedeval.tasks.binary.rows import Rows, Swept, Tier
from fastmedeval.tasks.binary.tiers import Regrouped, regroup

SMALL = 1 << 15  # rows, below which choosing a strategy costs more than it saves
_SAMPLE, _GLIMPSE = 1 << 12, 64
_EDGES_TO_TIER = 1 << 17
_MOST_EDGES = 1 << 19  # in one index, beyond which nearly every search misses the cache
_CROWDED = 1 << 10  # edges in one bucket of an index, beyond which tiers are quicker
_ROWS_TO_SIFT = 1 << 17
_ROWS_TO_SIFT_KEPT = 1 << 21  # a smaller report would not notice the sieve, but for its compilation
_MOST_SEARCHED = 0.25  # of the rows, beyond which a sieve costs more than it saves
_WEIGHTED_CHUNKS = 8
_THREADED_SLOTS = 1 << 18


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


def _empty_tier(index: locate.Index, rows: Rows) -> Tier:
    edges = index.edges[: -locate.WINDOW]
    return Tier(edges, np.zeros(3 * len(edges) + 1, rows.tally_type))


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
    if not locate.FEW_EDGES < n_edges < n_rows * _MOST_SEARCHED / 2:
        return None
    sieve, sample = build_sieve(index), rows.take(slice(None, None, n_rows // _SAMPLE | 1))
    n_searched = add_sifted_rows(index, sieve, *sample, _empty_tier(index, rows).tally)
    return sieve if n_searched < _MOST_SEARCHED * len(sample.scores) else None


def _tally_in_chunks(
    rows: Rows, index: locate.Index, sieve: Sieve | None, n_jobs: int | None
) -> Tier:
    """Threads share one index and add up their tallies: best when edges are few."""
    # Counts add up exactly in any grouping, but float sums need a fixed one.
    most = 2 * parallel.thread_count(n_jobs) - 1 if rows.weights is None else _WEIGHTED_CHUNKS
    chunks = parallel.chunks(len(rows.scores), most)
    first, *others = parallel.run(
        lambda part: _place(index, rows.take(part), sieve), chunks, n_jobs
    )
    for other in others:
        np.add(first.tally, other.tally, out=first.tally)
    return first


def glimpse(column: Array) -> Array:
    """A few evenly spaced rows of many."""
    return column[:: len(column) // _GLIMPSE]


def likely_direction(scores: Scores) -> int:
    """1 if a glimpse of many scores ascends, -1 if it descends, and otherwise 0."""
    few = glimpse(scores)
    return next((d for d in (1, -1) if presorted.is_ascending(contiguous(few[::d]))), 0)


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
        edges, tally = np.empty(most, scores.dtype), np.empty(3 * most + 1, rows.tally_type)
        n_edges = presorted.tally_ascending(*chunk, edges, tally)
        return Tier(edges[:n_edges], tally[: 3 * n_edges + 1])

    tiers = parallel.run(tally, range(len(cuts) - 1), n_jobs)
    return None if any(tier is None for tier in tiers) else [tier for tier in tiers if tier]


def organise(
    rows: Rows, n_jobs: int | None, *, every_score: bool, is_kept: bool
) -> list[Tier] | Regrouped:
    """Choose a strategy from a sample of the rows. Unless it `is_kept`, no tally need be made."""
    n_rows, counts_pairs = len(rows.scores), rows.weights is None and not is_kept
    if n_rows < SMALL:
        return [_place(index_rows(rows, n_jobs, every_score), rows)]

    if not every_score and (direction := likely_direction(rows.scores)):
        tiers = _tally_presorted(rows, direction, n_jobs)
        if tiers is not None:
            return tiers

    stride = n_rows // _SAMPLE | 1
    n_sorted = n_rows if every_score else np.count_nonzero(rows.labels[::stride]) * stride
    # Regrouping costs for every row, and a sieve serves the rarest positives.
    most = n_rows // 10 if counts_pairs else _EDGES_TO_TIER + n_rows // 16
    if n_sorted > min(most, _MOST_EDGES + n_rows // 128):
        labels, scores = contiguous(rows.labels[::stride]), contiguous(rows.scores[::stride])
        sample = _sorted_edges(labels, scores, every_score or counts_pairs)
        distinct = sample[: locate.copy_distinct(sample, sample)]
        if 3 * len(distinct) > len(sample):
            return regroup(rows, distinct, len(distinct) * stride, n_jobs)
    index = index_rows(rows, n_jobs, every_score)
    if index.longest[0] > _CROWDED:
        return regroup(rows, edges := index.edges[: -locate.WINDOW], len(edges), n_jobs)
    may_sift = n_rows >= (_ROWS_TO_SIFT_KEPT if is_kept else _ROWS_TO_SIFT)
    return [_tally_in_chunks(rows, index, _sieve_for(index, rows) if may_sift else None, n_jobs)]


def tally_rows(rows: Rows, n_jobs: int | None, every_score: bool = False) -> list[Tier]:
    """Tally the rows in ascending tiers, with the positives' scores or all as the edges."""
    found = organise(rows, n_jobs, every_score=every_score, is_kept=True)
    return (
        found if isinstance(found, list) else found.keep_tiers(every_score, rows.tally_type, n_jobs)
    )


def sweep_tiers(tiers: list[Tier], n_jobs: int | None) -> list[Swept]:
    """Each tier's `sweep`, from the highest tier down."""
    if len(tiers) == 1:
        return [sweep(tiers[0].tally, 0.0, 0.0)]
    tallies = [tier.tally for tier in reversed(tiers)]
    n_jobs = n_jobs if sum(map(len, tallies)) > _THREADED_SLOTS else 1
    above = np.cumsum([(0.0, 0.0), *map(class_totals, tallies[:-1])], axis=0)
    return parallel.run(lambda i: sweep(tallies[i], *above[i]), range(len(tiers)), n_jobs)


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
