"""Sweep matched detections for COCO's average precision, in 64 replicates side by side.

Bit `t` of a detection's word is about IoU threshold `t`.
"""

from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.imaging.box_precision import RECALL_STEPS, ROUNDING, Ranked
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import (
    Vector,
    convert,
    count_bits,
    full,
    load,
    lowest_bit,
    prefetch,
    store,
    where,
)

u64 = np.uint64
_STRIP = 8  # lanes whose floats stay in registers
_AHEAD = 40  # boxes between asking for a unit's counts and using them
_PAST_HALF = 0.50002  # rounding then gives the next whole number, despite single precision


class BoxSeries(NamedTuple):
    """Several lists of boxes, end to end. A box is its image's unit and weight."""

    units: Codes
    weights: Floats | None
    starts: Array


class Turns(NamedTuple):
    """The detections that are not false at every threshold, by class and best first."""

    places: Array  # among all the detections that count
    hits: Array
    ignored: Array
    peaks: Array  # the hits that no hit follows at once; no other precision can be the best
    starts: Array


class BlockCounts(NamedTuple):
    """The draws of some replicates."""

    counts: Array  # [unit, lane]
    n_lanes: int  # the lanes that are wanted
    per_byte: int  # the sum of so many counts fits a byte


class Totals(NamedTuple):
    """The drawn weight of boxes as `[class, threshold, lane]`, or one class's part of that."""

    objects: Array  # one row serves every threshold
    called: Array  # all detections, likewise
    tp: Array
    ignored: Array


@kernel
def keep_counted(
    boxes: Ranked, rows: Codes, most: int, every: np.uint64
) -> tuple[Codes, Array, Array]:
    """The rows and words of the detections that count at any threshold, up to a class's last hit.

    `rows` has each image's row, or -1. The classes' new starts come last.
    """
    (images, ranks, words, _), starts = boxes, boxes.starts.copy()
    kept_rows, kept = np.empty(len(images), np.int32), np.empty((2, len(images)), words.dtype)
    size, first = u64(0), 0
    for label in range(1, len(starts)):
        after_last_hit = size
        for i in range(u64(first), u64(starts[label])):
            kept_rows[size] = row = rows[u64(images[i])]
            kept[0, size], kept[1, size] = words[i, 0], words[i, 1]
            counts = (words[i, 1] != every) & (ranks[i] < most) & (row >= 0)
            size += u64(counts)
            after_last_hit = size if counts & (words[i, 0] != 0) else after_last_hit
        first, starts[label], size = starts[label], after_last_hit, after_last_hit
    return kept_rows[:size], kept[:, :size], starts


@kernel
def list_by_bit(rows: Codes, words: Array, starts: Array, n_bits: int) -> tuple[Codes, Array]:
    """List the rows whose word has a bit, for each bit and then each class, and give the starts."""
    n_listed = u64(0)
    for word in words:
        n_listed += count_bits(u64(word))
    listed, n_classes = np.empty(np.int64(n_listed) + 1, np.int32), len(starts) - 1
    list_starts, size = np.zeros(n_bits * n_classes + 1, np.int64), u64(0)
    for bit in range(n_bits):
        for label in range(n_classes):
            for i in range(u64(starts[label]), u64(starts[label + 1])):
                listed[size] = rows[i]
                size += u64(words[i]) >> u64(bit) & u64(1)
            list_starts[bit * n_classes + label + 1] = size
    return listed[:size], list_starts


@helper
def _add_run(
    total: Array, sign: int, units: Codes, weights: Floats | None, run: range, block: BlockCounts
) -> None:
    """Add or subtract some boxes in a row. Without weights, most of the adding is of bytes."""
    first, stop, sums = run.start, run.stop, load(total, 0, LANES)
    while first < stop:
        end = min(first + block.per_byte, stop) if weights is None else first + 1
        drawn = full(np.uint8(0), LANES)
        for i in range(first, end):
            ahead = min(u64(i + sign * _AHEAD), u64(len(units) - 1))
            prefetch(block.counts, units[ahead] * LANES)
            drawn += load(block.counts, units[u64(i)] * LANES, LANES)
        weight = sign if weights is None else sign * weights[u64(first)]
        sums += convert(drawn, total.dtype.type) * weight
        first = end
    store(total, 0, sums)


@kernel
def weigh_series(series: BoxSeries, block: BlockCounts) -> Floats:
    """The drawn weight of each list's boxes."""
    units, weights, starts = series
    totals = np.zeros((len(starts) - 1, LANES))
    for row in range(len(totals)):
        _add_run(totals[row], 1, units, weights, range(starts[row], starts[row + 1]), block)
    return totals


@helper
def _remove(
    totals: Array,
    word: np.uint64,
    units: Codes,
    weights: Floats | None,
    place: int,
    block: BlockCounts,
) -> None:
    """Subtract a detection at the thresholds of a word."""
    drawn = convert(load(block.counts, units[u64(place)] * LANES, LANES), totals.dtype.type)
    if weights is not None:
        drawn *= weights[u64(place)]
    while word:
        start = np.int64(lowest_bit(word)) * LANES
        store(totals, start, load(totals, start, LANES) - drawn)
        word &= word - u64(1)


@helper
def _steps_reached(recall: Vector) -> Vector:
    """How many of COCO's recall steps are at most this, with the rounding of `numpy.linspace`."""
    nearest = recall * RECALL_STEPS + 2.0**52 - 2.0**52  # a float that large has no fraction
    reach = where(recall < 1 - ROUNDING, recall, 1)
    steps: Vector = where(nearest * (1 / RECALL_STEPS) > reach, nearest, nearest + 1)
    return steps


@helper
def _read_peak(
    totals: Totals,
    threshold: np.int64,
    n_lanes: int,
    steps_per_hit: Array,
    best: Array,
    area: Array,
) -> None:
    """A better precision gains at every recall step that it reaches."""
    for lane in range(0, n_lanes, _STRIP):
        at = threshold * LANES + lane
        tp, before = load(totals.tp, at, _STRIP), load(best, at, _STRIP)
        gain = tp / (load(totals.called, lane, _STRIP) - load(totals.ignored, at, _STRIP)) - before
        gain = where(gain > 0, gain, 0)
        store(best, at, before + gain)
        if best.itemsize == 4:  # single precision cannot tell how `linspace` rounds
            gain *= tp * load(steps_per_hit, lane, _STRIP) + _PAST_HALF + 2.0**23 - 2.0**23
        else:
            recall = tp / load(totals.objects, lane, _STRIP)
            gain = where(recall > ROUNDING, gain * _steps_reached(recall), 0)
        store(area, at, load(area, at, _STRIP) + gain)


@kernel
def sweep_classes(
    labels: Array, detections: BoxSeries, turns: Turns, block: BlockCounts, totals: Totals
) -> Array:
    """The sum over the recall steps of the best precision there or beyond, shaped as `totals.tp`.

    The sweep runs from the worst detection back, so that the best precision at any higher recall
    is known. It takes the detections out of the totals as it passes them. `totals` are those of
    `labels`, in single or double precision.
    """
    (units, weights, starts), areas = detections, np.zeros_like(totals.tp)
    for i, label in enumerate(labels):
        of_class = Totals(totals.objects[i], totals.called[i], totals.tp[i], totals.ignored[i])
        area, best, stop = areas[i], np.zeros_like(of_class.tp), starts[label + 1]
        steps_per_hit = np.float32(RECALL_STEPS) / of_class.objects
        for turn in range(turns.starts[label + 1] - 1, turns.starts[label] - 1, -1):
            place, peaks = turns.places[u64(turn)], u64(turns.peaks[u64(turn)])
            if peaks:
                _add_run(of_class.called, -1, units, weights, range(place + 1, stop), block)
                stop = place + 1
            while peaks:
                _read_peak(
                    of_class, np.int64(lowest_bit(peaks)), block.n_lanes, steps_per_hit, best, area
                )
                peaks &= peaks - u64(1)
            _remove(of_class.tp, u64(turns.hits[u64(turn)]), units, weights, place, block)
            _remove(of_class.ignored, u64(turns.ignored[u64(turn)]), units, weights, place, block)
    return areas
