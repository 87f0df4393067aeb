"""The bootstrap: draw units with replacement and score each replicate under the counts."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from fastmedeval import parallel
from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.inference.design import Design
from fastmedeval.inputs.categories import number
from fastmedeval.inputs.ordering import dense_ranks, inverse, take
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.resampling.draws import (
    LANES,
    Urn,
    deal_rows,
    draw_counts,
    tabulate_poisson,
)

# A unit stands for at most this many rows, which keeps its count 20 standard deviations
# or more below the largest that its type can hold.
_CAPACITY: dict[type, int] = {np.uint8: 64, np.uint16: 32768}
_SLACK = 3.2  # standard deviations by which the Poisson total aims under a stratum's size
_COUNTS_BUDGET = 2 << 30  # bytes that all threads' counts may take together
_THREADED_UNITS = 200

Progress = Callable[[int, int], None]


class Scratch:
    """Memory that is used again and again, because fresh pages cost more than filling them."""

    _bytes = np.empty(0, np.uint8)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """An array that starts a cache line, and takes the place of the one before."""
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        if n_bytes > len(self._bytes):
            raw = np.empty(n_bytes + 64, np.uint8)
            self._bytes = raw[-raw.ctypes.data % 64 :]
        return np.ndarray(shape, dtype, self._bytes)


@dataclass(frozen=True)
class Draws:
    """A block of replicates: how often each drew each unit."""

    counts: Array  # [unit, lane]
    n_lanes: int  # the lanes that are wanted; the last block has spare ones
    fitted: Floats | None = None  # `[parameter, lane]` of what was fitted again on the cohort
    scratch: Scratch = field(default_factory=Scratch)  # for one scorer at a time

    def rows(self, row_units: Codes) -> Iterator[tuple[int, Array]]:
        """Each wanted lane with its count for every row."""
        for first in range(0, self.n_lanes, 8):
            # Eight lanes at a time are one word a row, which keeps the gather cheap.
            strip = self.counts[:, first : first + 8].take(row_units, axis=0)
            for lane in range(first, min(first + 8, self.n_lanes)):
                parallel.stop_if_abandoned()
                yield lane, strip[:, lane - first]


Resampler = Callable[[Draws], Floats]
"""Scores a block of replicates, as `[statistic, lane]`."""


def joint_cells(keys: Sequence[Array]) -> Codes:
    """One code for each combination of keys, in the keys' order and not in the rows'."""
    cells = keys[0]
    for key in keys[1:]:
        joint = cells.astype(np.int64) * (int(key.max()) + 1) + key
        codes, first_rows = number(joint)
        cells = dense_ranks(joint[first_rows].view(np.uint64))[0].take(codes)
        if len(first_rows) == len(cells):
            break  # every row is a cell already
    return frozen(cells.astype(np.int32, copy=False))


def split_cells(sizes: Array) -> tuple[type, Array, Array]:
    """The type of the counts, units small enough for it, and each cell's first unit."""
    count_type = np.uint16 if sizes.sum() > 16 * len(sizes) else np.uint8
    capacity = _CAPACITY[count_type]
    pieces = -(-sizes // capacity)
    unit_starts = np.concatenate([[0], np.cumsum(pieces)])
    unit_sizes = np.full(unit_starts[-1], capacity)
    unit_sizes[unit_starts[1:] - 1] = sizes - (pieces - 1) * capacity
    return count_type, unit_sizes, unit_starts


class Multinomial:
    """Draws from units of the given sizes, within strata; see `kernels.resampling.draws`."""

    def __init__(self, sizes: Array, stratum_starts: Array) -> None:
        tickets = np.concatenate([[0], np.cumsum(sizes)])
        shift, guide = 0, np.empty(0, np.int32)
        if tickets[-1] > len(sizes):
            shift = int(tickets[-1] // (16 * len(sizes))).bit_length()
            marks = np.diff(-(-tickets >> shift))
            guide = np.repeat(np.arange(len(sizes), dtype=np.int32), marks)
        # Strata of a similar size share a rate, which keeps the tables few.
        grades = (
            np.frexp(np.diff(tickets[stratum_starts]).astype(float) ** 4)[1] - 1
        )  # four an octave
        kinds = np.repeat(grades, np.diff(stratum_starts)) * (int(sizes.max()) + 1) + sizes
        table, examples = number(kinds)
        grade = kinds[examples] // (int(sizes.max()) + 1)
        rates = np.maximum(1 - _SLACK * 0.5 ** (grade / 8), 0)
        self._poisson = tabulate_poisson(rates * sizes[examples])
        self._urn = Urn(stratum_starts, tickets, guide, shift, table)

    def draw(self, seed: int, block: int, counts: Array, n_draws: Array | None = None) -> None:
        """Fill in a block. A stratum draws as often as it is large, or `n_draws[stratum, lane]`."""
        draw_counts(self._urn, self._poisson, np.uint64(seed), block, n_draws, counts)


class Plan:
    """The units that a replicate draws, and the rows that stand for them.

    Rows that agree in every key, in weight and in stratum form a cell. No metric can tell
    them apart, so a multinomial over cells is the bootstrap of rows at the cost of cells.
    """

    count_type: type = np.uint8
    row_units: Codes  # -1 where another row stands for this one

    def __init__(self, design: Design, keys: Sequence[Array] | None) -> None:
        if keys is None or design.cluster is not None:
            sizes, stratum_starts = self._plan_units(design)
        else:
            sizes, stratum_starts = self._plan_cells(design, list(keys))
        self.n_units, self.multinomial = len(sizes), Multinomial(sizes, stratum_starts)

    def units_of(self, design: Design) -> Codes:
        """Give the `row_units` of the cohort's rows, or of a subset's."""
        rows = design.cohort_rows
        return self.row_units if rows is None else take(self.row_units, rows, design.n_jobs)

    def _plan_units(self, design: Design) -> tuple[Array, Array]:
        places, starts = np.arange(design.n_units, dtype=np.int32), np.array([0, design.n_units])
        if design.stratum is not None:
            order, starts = group_rows(design.stratum, int(design.stratum.max()) + 1)
            places = inverse(order)
        self.row_units = frozen(places if design.cluster is None else places[design.cluster])
        return np.ones(design.n_units, np.int64), starts

    def _plan_cells(self, design: Design, keys: list[Array]) -> tuple[Array, Array]:
        if design.weights is not None:
            weight_codes, distinct = number(design.weights.view(np.int64))
            if 2 * len(distinct) > design.n_rows:
                return self._plan_units(design)
            keys.append(weight_codes)
        cells = joint_cells(keys if design.stratum is None else [*keys, design.stratum])
        sizes = sum_by_code(cells, None, int(cells.max()) + 1).astype(np.int64)
        order: Array = np.flatnonzero(sizes)
        cell_starts = np.array([0, len(order)])
        if design.stratum is not None:
            stratum = np.full(len(sizes), -1, np.int32)
            stratum[cells] = design.stratum
            order, cell_starts = group_rows(frozen(stratum), int(stratum.max()) + 1)

        self.count_type, unit_sizes, unit_starts = split_cells(sizes[order])
        first_units = np.zeros(len(sizes), np.int64)
        first_units[order] = unit_starts[:-1]
        self.row_units = frozen(deal_rows(cells, first_units, _CAPACITY[self.count_type]))
        return unit_sizes, unit_starts[cell_starts]

    def empty_counts(self) -> Array:
        """Room for a block's counts, with each unit at the start of a cache line."""
        return Scratch().empty((self.n_units, LANES), self.count_type)

    def draw(self, seed: int, block: int, counts: Array) -> None:
        """Fill in the counts of one block of replicates."""
        self.multinomial.draw(seed, block, counts)

    def replicate(
        self,
        resamplers: Sequence[Resampler],
        n_resamples: int,
        seed: int,
        n_jobs: int | None,
        progress: Progress | None = None,
    ) -> list[Floats]:
        """Each resampler's `[statistic, replicate]`, all under the same draws."""
        block_bytes = self.n_units * LANES * np.dtype(self.count_type).itemsize
        n_threads = min(parallel.thread_count(n_jobs), max(_COUNTS_BUDGET // block_bytes, 1))
        spare: list[tuple[Array, Scratch]] = []
        lock, done = threading.Lock(), 0

        def score_block(block: int) -> list[Floats]:
            nonlocal done
            with lock:
                counts, scratch = spare.pop() if spare else (self.empty_counts(), Scratch())
            self.draw(seed, block, counts)
            draws = Draws(counts, min(LANES, n_resamples - block * LANES), scratch=scratch)
            scores = []
            for resampler in resamplers:
                parallel.stop_if_abandoned()
                scores.append(resampler(draws)[:, : draws.n_lanes])
            with lock:
                spare.append((counts, scratch))
                done += draws.n_lanes
                if progress is not None:
                    progress(done, n_resamples)
            return scores

        blocks = range(-(-n_resamples // LANES))
        is_long = self.n_units > _THREADED_UNITS
        scored = parallel.run(score_block, blocks, n_threads if is_long else 1)
        return [np.concatenate(columns, axis=1) for columns in zip(*scored, strict=True)]
