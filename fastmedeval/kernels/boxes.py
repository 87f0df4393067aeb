"""Match detections to objects, and sweep them for COCO's average precision.

Bit `t` of a detection's word is about IoU threshold `t`. Boxes are their lowest corner, then
their highest.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats
from fastmedeval.kernels.jit import helper, kernel
from fastmedeval.kernels.simd import lowest_bit

u64 = np.uint64
MAX_THRESHOLDS = 64
RECALL_STEPS = 100


class Shapes(NamedTuple):
    """Boxes, and the order that groups them by image and class."""

    boxes: Floats
    volumes: Floats
    outside: Bools  # of the sizes that count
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


@kernel
def match(
    objects: Shapes, crowd: Bools, detections: Shapes, thresholds: Floats, most: int, out: Array
) -> None:
    """Each detection's hits in `out[0]`, where it is ignored in `out[1]`, and its rank in `out[2]`.

    Within a group, detections come best first and take the free object that they overlap
    most. They settle for a crowd or an object of another size only if no other will do.
    """
    taken, ious = np.zeros(len(crowd), np.uint64), np.empty(len(crowd))
    near = np.empty(len(crowd), np.uint64)
    first, rank, every = 0, 0, ~u64(0) >> u64(64 - len(thresholds))
    for place in range(len(detections.order)):
        own, group = u64(detections.order[place]), detections.groups[place]
        rank = rank + 1 if place and group == detections.groups[place - 1] else 0
        while first < len(crowd) and objects.groups[first] < group:
            first += 1
        n_near, candidate = 0, first
        while rank < most and candidate < len(crowd) and objects.groups[candidate] == group:
            other = u64(objects.order[candidate])
            shared = _shared(detections.boxes, own, objects.boxes, other)
            whole = detections.volumes[own]
            whole = whole if crowd[other] else whole + objects.volumes[other] - shared
            if shared > 0 and shared / whole >= thresholds[0]:
                near[n_near], ious[n_near] = other, shared / whole
                n_near += 1
            candidate += 1
        hits = ignored = u64(0)
        for t in range(len(thresholds) if n_near else 0):
            bit, best, best_key = u64(1) << u64(t), -1, (False, 0.0)
            for i in range(n_near):
                key = not (crowd[near[i]] or objects.outside[near[i]]), ious[i]
                is_free = crowd[near[i]] or not taken[near[i]] & bit
                if is_free and ious[i] >= thresholds[t] and key >= best_key:
                    best, best_key = i, key
            if best >= 0:
                taken[near[best]] |= bit
                hits |= bit * u64(best_key[0])
                ignored |= bit * u64(not best_key[0])
        if detections.outside[own] or rank >= most:
            ignored = every & ~hits
        out[0, own], out[1, own], out[2, own] = hits, ignored, rank


class Ranked(NamedTuple):
    """One class's detections, best first, as `kernels.lanes` has entries."""

    units: Codes
    weights: Floats
    hits: Array
    ignored: Array


@helper
def _add(totals: Floats, row: Any, counts: Array, unit: Any, weight: float) -> None:
    for lane in range(counts.shape[1]):
        totals[row, lane] += counts[unit, lane] * weight


@helper
def _tally(ranked: Ranked, i: int, counts: Array, sign: float, tp: Floats, called: Floats) -> None:
    """The last row of `called` counts at every threshold, and the others take from it."""
    unit, weight = u64(ranked.units[i]), sign * ranked.weights[i]
    hits, ignored = ranked.hits[i], ranked.ignored[i]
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
        hits, unit = ranked.hits[i], u64(ranked.units[i])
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
