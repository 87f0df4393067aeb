"""Match detections to objects, and sweep them for COCO's average precision.

Bit `t` of a detection's word is about IoU threshold `t`. Boxes are their lowest corner, then
their highest.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import lowest_bit, prefetch

u64 = np.uint64
MAX_THRESHOLDS = 64
RECALL_STEPS = 100
_AHEAD = 16  # detections between asking for a box and using it


class Shapes(NamedTuple):
    """Boxes, and the order that groups them by image and class."""

    boxes: Floats
    volumes: Floats
    sizes: Floats
    order: Codes
    groups: Array  # ascending, along that order


@helper
def _shared(first: Floats, i: Any, second: Floats, j: Any) -> float:
    n_axes, volume = first.shape[1] // 2, 1.0
    for axis in range(n_axes):
        high = min(first[i, n_axes + axis], second[j, n_axes + axis])
        volume *= max(high - max(first[i, axis], second[j, axis]), 0.0)
    return volume


@kernel
def overlaps(first: Floats, second: Floats, i: Array, j: Array) -> Floats:
    """The IoU of the pairs `first[i]` and `second[j]`."""
    ious = np.zeros(len(i))
    for pair in range(len(i)):
        a, b = u64(i[pair]), u64(j[pair])
        shared = _shared(first, a, second, b)
        whole = _shared(first, a, first, a) + _shared(second, b, second, b) - shared
        ious[pair] = shared / whole if shared > 0 else 0.0
    return ious


@helper
def _outside(size: float, spans: Floats, span: int) -> bool:
    return bool((size < spans[span, 0]) | (size > spans[span, 1]))


@helper
def _find_near(
    objects: Shapes, crowd: Bools, first: int, stop: int, box: Any, least: float, near: Any
) -> int:
    """List the objects that a box overlaps enough, most first and the later of equals first."""
    (boxes, own, volume), (others, ious), n_near = box, near, 0
    for candidate in range(first, stop):
        other = u64(objects.order[u64(candidate)])
        shared = _shared(boxes, own, objects.boxes, other)
        iou = shared / (volume if crowd[other] else volume + objects.volumes[other] - shared)
        if iou >= least:
            place = n_near
            while place and ious[place - 1] <= iou:
                others[place], ious[place] = others[place - 1], ious[place - 1]
                place -= 1
            others[place], ious[place] = other, iou
            n_near += 1
    return n_near


@kernel
def match(
    objects: Shapes,
    crowd: Bools,
    detections: Shapes,
    thresholds: Floats,
    spans: Floats,
    most: int,
    out: Array,
    ranks: Codes,
) -> None:
    """For each range of sizes, a detection's hits and where it is ignored; and its rank.

    `out` is `[detection, span, 2]`, and both results follow the detections' order. Within a
    group they come best first and take the free object that they overlap most. They settle
    for a crowd or an object of another size only if no other will do.
    """
    taken = np.zeros((len(crowd), len(spans)), np.uint64)
    others, ious = np.empty(len(crowd), np.uint64), np.empty(len(crowd))
    reached = np.empty(len(crowd), np.uint64)
    first, stop, rank, every = 0, 0, 0, ~u64(0) >> u64(64 - len(thresholds))
    for place in range(len(ranks)):
        ahead = detections.order[u64(min(place + _AHEAD, len(ranks) - 1))]
        prefetch(detections.boxes, ahead * detections.boxes.shape[1])
        prefetch(detections.volumes, ahead)
        own, group = u64(detections.order[place]), detections.groups[place]
        ranks[place] = rank = rank + 1 if place and group == detections.groups[place - 1] else 0
        while rank == 0 and stop < len(crowd) and objects.groups[stop] <= group:
            first = first if objects.groups[first] == objects.groups[stop] else stop
            stop += 1
        box, n_near = (detections.boxes, own, detections.volumes[own]), 0
        if rank < most and stop and objects.groups[first] == group:
            n_near = _find_near(objects, crowd, first, stop, box, thresholds[0], (others, ious))
        for i in range(n_near):
            reached[i] = 0
            for t in range(len(thresholds)):
                reached[i] |= u64(ious[i] >= thresholds[t]) << u64(t)
        for span in range(len(spans)):
            hits = settled = u64(0)
            for counts in (True, False):
                for i in range(n_near):
                    other = others[i]
                    wanted = not (crowd[other] | _outside(objects.sizes[other], spans, span))
                    won = reached[i] & ~(settled | taken[other, span]) & -u64(wanted == counts)
                    taken[other, span] |= won & -u64(not crowd[other])
                    settled |= won
                hits = settled if counts else hits
            left_out = _outside(box[2], spans, span) | (rank >= most)
            out[place, span, 0] = hits
            out[place, span, 1] = (every if left_out else settled) & ~hits


class Ranked(NamedTuple):
    """Detections by class and best first, as `kernels.lanes` has entries."""

    units: Codes
    weights: Floats
    hits: Array
    ignored: Array


@kernel
def keep_ranked(
    images: Codes, words: Array, ranks: Codes, most: int, every: Any, by_image: Any, starts: Array
) -> Ranked:
    """The detections that count at any threshold. `starts` of the classes are moved to match."""
    (units, weights), n = by_image, len(images)
    hits, ignored = np.empty(n, words.dtype), np.empty(n, words.dtype)
    kept = Ranked(np.empty(n, np.int32), np.empty(n), hits, ignored)
    size, first = u64(0), 0
    for label in range(1, len(starts)):
        for i in range(u64(first), u64(starts[label])):
            image = u64(images[i])
            kept.units[size], kept.weights[size] = units[image], weights[image]
            hits[size], ignored[size] = words[i, 0], words[i, 1]
            size += u64((words[i, 1] != every) & (ranks[i] < most) & (units[image] >= 0))
        first, starts[label] = starts[label], size
    return kept


@helper
def _add(totals: Floats, row: Any, counts: Array, unit: Any, weight: float) -> None:
    for lane in range(counts.shape[1]):
        totals[row, lane] += counts[unit, lane] * weight


@helper
def _tally(ranked: Ranked, i: int, counts: Array, sign: float, tp: Floats, called: Floats) -> None:
    """The last row of `called` counts at every threshold, and the others take from it."""
    unit, weight = u64(ranked.units[i]), sign * ranked.weights[i]
    hits, ignored = u64(ranked.hits[i]), u64(ranked.ignored[i])
    _add(called, len(tp), counts, unit, weight)
    while hits:
        _add(tp, lowest_bit(hits), counts, unit, weight)
        hits &= hits - u64(1)
    while ignored:
        _add(called, lowest_bit(ignored), counts, unit, -weight)
        ignored &= ignored - u64(1)


@helper
def _steps_reached(recall: float) -> float:
    """COCO's recall steps up to this one, with the rounding of `numpy.linspace`."""
    nearest = np.rint(recall * RECALL_STEPS)
    return nearest - (nearest * (1 / RECALL_STEPS) > recall and recall < 1 - 1e-12)  # type: ignore[no-any-return]


@kernel
def sweep_class(ranked: Ranked, counts: Array, objects: Floats, out: Floats) -> None:
    """`out[0, threshold, lane]` is the average precision and `out[1]` the recall.

    `objects` is their weight in each lane. The sweep runs from the worst detection back, so
    that the best precision at any higher recall is known.
    """
    _, n_thresholds, n_lanes = out.shape
    tp, called = np.zeros((n_thresholds, n_lanes)), np.zeros((n_thresholds + 1, n_lanes))
    for i in range(len(ranked.units)):
        _tally(ranked, i, counts, 1.0, tp, called)
    best, area = np.zeros((n_thresholds, n_lanes)), np.zeros((n_thresholds, n_lanes))
    steps = np.empty((n_thresholds, n_lanes))
    for t in range(n_thresholds):
        for lane in range(n_lanes):
            out[1, t, lane] = min(tp[t, lane] / objects[lane], 1.0) if objects[lane] else np.nan
            steps[t, lane] = _steps_reached(out[1, t, lane])
    for i in range(len(ranked.units) - 1, -1, -1):
        hits, unit = u64(ranked.hits[i]), u64(ranked.units[i])
        while hits:
            row = lowest_bit(hits)
            for lane in range(n_lanes):
                weight = counts[unit, lane] * ranked.weights[i]
                precision = tp[row, lane] / (called[row, lane] + called[n_thresholds, lane])
                best[row, lane] = max(best[row, lane], precision if weight > 0 else 0.0)
                below = _steps_reached(max(tp[row, lane] - weight, 0.0) / objects[lane])
                area[row, lane] += best[row, lane] * (steps[row, lane] - below)
                steps[row, lane] = below
            hits &= hits - u64(1)
        _tally(ranked, i, counts, -1.0, tp, called)
    for t in range(n_thresholds):
        for lane in range(n_lanes):
            mean = min((area[t, lane] + best[t, lane]) / (RECALL_STEPS + 1), 1.0)
            out[0, t, lane] = mean if objects[lane] else np.nan


@kernel
def weigh_classes(
    classes: Codes, units: Codes, weights: Floats, counts: Array, n_classes: int
) -> Floats:
    """The objects' weight by class and lane."""
    totals = np.zeros((n_classes, counts.shape[1]))
    for i in range(len(classes)):
        _add(totals, u64(classes[i]), counts, u64(units[i]), weights[i])
    return totals
