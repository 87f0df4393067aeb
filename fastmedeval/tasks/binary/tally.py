"""Reduce rows to tallies: the weight of each class between and on the distinct scores.

Only the positives' scores are sorted; `kernels.locate` places the rows among them. How the
work is cut up depends on the data alone, so any number of threads gives the same bits.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Floats, Scores, frozen
from fastmedeval.inputs.columns import contiguous
from fastmedeval.inputs.ordering import sort
from fastmedeval.kernels.columns.rows import assign_bins, scatter, take_flagged
from fastmedeval.kernels.ranking import locate, presorted
from fastmedeval.kernels.ranking.sweep import class_totals, sweep

SMALL = 1 << 15  # rows, below which choosing a strategy costs more than it saves
_SAMPLE = 1 << 12
_EDGES_IN_CACHE = 1 << 15
_EDGES_TO_BAND = 1 << 17
_MAX_BANDS = 127  # two bins each must fit a byte
_WEIGHTED_CHUNKS = 8
_THREADED_SLOTS = 1 << 18

Result = TypeVar("Result")
Swept = tuple[float, float, float, float]


class Rows(NamedTuple):
    """Checked binary predictions."""

    labels: Bools
    scores: Scores
    weights: Floats | None

    def take(self, rows: slice | Array) -> "Rows":
        """A subset of the rows."""
        weights = None if self.weights is None else contiguous(self.weights[rows])
        return Rows(contiguous(self.labels[rows]), contiguous(self.scores[rows]), weights)


class Band(NamedTuple):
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


def _place(index: locate.Index, rows: Rows) -> Band:
    edges = index.edges[: -locate.WINDOW]
    tally = np.zeros(3 * len(edges) + 1, _tally_type(rows))
    locate.add_rows(index, *rows, tally)
    return Band(edges, tally)


def _tally_in_chunks(rows: Rows, every_score: bool, n_jobs: int | None) -> Band:
    """Threads share one index and add up their tallies: best when edges are few."""
    index = index_rows(rows, n_jobs, every_score)
    # Counts add up exactly in any grouping, but float sums need a fixed one.
    most = 2 * parallel.thread_count(n_jobs) - 1 if rows.weights is None else _WEIGHTED_CHUNKS
    chunks = parallel.chunks(len(rows.scores), most)
    first, *others = parallel.run(lambda chunk: _place(index, rows.take(chunk)), chunks, n_jobs)
    for other in others:
        np.add(first.tally, other.tally, out=first.tally)
    return first


class _Regrouped(NamedTuple):
    """Each band's negatives, then its positives, so that a band's edges fit the cache."""

    scores: Scores
    weights: Floats | None
    bounds: list[int]

    def one_class(self, band: int, positive: bool) -> Rows:
        part = slice(*self.bounds[2 * band + positive :][:2])
        weights = None if self.weights is None else frozen(self.weights[part])
        return Rows(
            frozen(np.full(part.stop - part.start, positive)), frozen(self.scores[part]), weights
        )

    def anchors(self, band: int, every_score: bool) -> Scores:
        """The scores that give a band's edges."""
        return self.scores[self.bounds[2 * band + (not every_score)] : self.bounds[2 * band + 2]]

    def tally(self, band: int, every_score: bool, room: Array) -> Band:
        anchors = self.anchors(band, every_score)
        ascending = anchors if self.weights is None and not every_score else anchors.copy()
        index = locate.build_index(sort(ascending))
        edges = index.edges[: -locate.WINDOW]
        tally = room[: 3 * len(edges) + 1]
        tally[:] = 0
        locate.add_rows(index, *self.one_class(band, positive=every_score), tally)
        if self.weights is None:
            locate.count_on_edges(ascending, not every_score, tally)
        else:
            locate.add_rows(index, *self.one_class(band, positive=not every_score), tally)
        return Band(edges, tally)

    def each_band(self, job: Callable[[int], Result], n_jobs: int | None) -> list[Result]:
        largest_first = np.argsort(-np.diff(self.bounds[::2])).tolist()
        results = parallel.run(job, largest_first, n_jobs)
        return [results[i] for i in np.argsort(largest_first)]

    def keep_bands(self, every_score: bool, dtype: type, n_jobs: int | None) -> list[Band]:
        # One large allocation gets huge pages; one per band would fault page by page.
        sizes = (len(self.anchors(band, every_score)) for band in range(len(self.bounds) // 2))
        offsets = np.cumsum([0, *(3 * size + 1 for size in sizes)])
        room: Array = np.empty(offsets[-1], dtype)

        def keep(band: int) -> Band:
            edges, tally = self.tally(band, every_score, room[offsets[band] :])
            kept = self.anchors(band, every_score)[: len(edges)]
            kept[:] = edges
            return Band(kept, tally)

        return self.each_band(keep, n_jobs)

    def sweep_bands(self, dtype: type, n_jobs: int | None) -> list[Swept]:
        """Sweep each band while it is in the cache, and keep no tally."""
        sizes: Array = np.diff(self.bounds)
        if (weights := self.weights) is not None:
            pairs = itertools.pairwise(self.bounds)
            sizes = np.array([weights[start:stop].sum() for start, stop in pairs])
        above = np.cumsum([(0.0, 0.0), *sizes.reshape(-1, 2)[:0:-1, ::-1]], axis=0)[::-1]

        def sweep_band(band: int) -> Swept:
            room: Array = np.empty(3 * len(self.anchors(band, False)) + 1, dtype)
            return sweep(self.tally(band, False, room).tally, *above[band])

        return self.each_band(sweep_band, n_jobs)[::-1]


def _regroup(rows: Rows, sample: Scores, n_bands: int, n_jobs: int | None) -> _Regrouped:
    index = locate.build_index(sample)
    shift = (len(sample) // n_bands).bit_length()
    n_bins = 2 * (len(sample) >> shift) + 2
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


def _tally_presorted(rows: Rows, direction: int, n_jobs: int | None) -> list[Band] | None:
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

    def tally(i: int) -> Band | None:
        chunk = rows.take(slice(cuts[i], cuts[i + 1]))
        if not presorted.is_ascending(chunk.scores):
            return None
        most = np.count_nonzero(chunk.labels)
        edges, tally = np.empty(most, scores.dtype), np.empty(3 * most + 1, _tally_type(rows))
        n_edges = presorted.tally_ascending(*chunk, edges, tally)
        return Band(edges[:n_edges], tally[: 3 * n_edges + 1])

    bands = parallel.run(tally, range(len(cuts) - 1), n_jobs)
    return None if any(band is None for band in bands) else [band for band in bands if band]


def _organise(rows: Rows, n_jobs: int | None, every_score: bool) -> list[Band] | _Regrouped:
    """Choose a strategy from a sample of the rows."""
    n_rows = len(rows.scores)
    if n_rows < SMALL:
        return [_place(index_rows(rows, n_jobs, every_score), rows)]

    glimpse = rows.scores[:: n_rows // 64]
    if not every_score:
        for direction in (1, -1):
            if presorted.is_ascending(contiguous(glimpse[::direction])):
                bands = _tally_presorted(rows, direction, n_jobs)
                if bands is not None:
                    return bands

    stride = n_rows // _SAMPLE | 1
    n_sorted = n_rows if every_score else np.count_nonzero(rows.labels[::stride]) * stride
    if n_sorted > _EDGES_TO_BAND + n_rows // 16:  # regrouping has a cost for every row
        labels, scores = contiguous(rows.labels[::stride]), contiguous(rows.scores[::stride])
        sample = _sorted_edges(labels, scores, every_score)
        n_distinct = locate.copy_distinct(sample, sample)
        if 2 * n_distinct > len(sample):
            n_bands = min(n_distinct * stride // _EDGES_IN_CACHE + 1, _MAX_BANDS)
            return _regroup(rows, sample[:n_distinct], n_bands, n_jobs)
    return [_tally_in_chunks(rows, every_score, n_jobs)]


def tally_rows(rows: Rows, n_jobs: int | None, every_score: bool = False) -> list[Band]:
    """Tally the rows in ascending bands, with the positives' scores or all as the edges."""
    found = _organise(rows, n_jobs, every_score)
    return (
        found
        if isinstance(found, list)
        else found.keep_bands(every_score, _tally_type(rows), n_jobs)
    )


def sweep_bands(bands: list[Band], n_jobs: int | None) -> list[Swept]:
    """Each band's `sweep`, from the highest band down."""
    if len(bands) == 1:
        return [sweep(bands[0].tally, 0.0, 0.0)]
    tallies = [band.tally for band in reversed(bands)]
    n_jobs = n_jobs if sum(map(len, tallies)) > _THREADED_SLOTS else 1
    above = np.cumsum([(0.0, 0.0), *map(class_totals, tallies[:-1])], axis=0)
    return parallel.run(lambda i: sweep(tallies[i], *above[i]), range(len(bands)), n_jobs)


def sweep_once(rows: Rows, n_jobs: int | None) -> list[Swept]:
    """`sweep_bands` of `tally_rows`, for a caller with no other use for the tallies."""
    found = _organise(rows, n_jobs, False)
    if isinstance(found, list):
        return sweep_bands(found, n_jobs)
    return found.sweep_bands(_tally_type(rows), n_jobs)


def join(bands: list[Band]) -> Array:
    """One tally for all the bands."""
    if len(bands) == 1:
        return bands[0].tally
    joined = np.zeros(sum(len(band.tally) - 1 for band in bands) + 1, bands[0].tally.dtype)
    start = 0
    for band in bands:
        joined[start : start + len(band.tally)] += band.tally
        start += len(band.tally) - 1
    return joined
