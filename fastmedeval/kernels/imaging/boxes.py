"""Match detections to objects by COCO's rules. Boxes are their lowest corner, then their highest.

Bit `t` of a detection's word is about IoU threshold `t`.
"""

from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import prefetch

u64 = np.uint64
MAX_THRESHOLDS = 64
LEAF = 16  # objects in the smallest hull
_AHEAD = 16  # detections between asking for a box and using it
_Box = tuple[Floats, np.uint64, float]  # a table's boxes, one row, and its volume


class Shapes(NamedTuple):
    """A table's boxes, and the order that groups them by image and class.

    Within a group, detections come best first, and objects that are neighbours come together.
    """

    boxes: Floats
    volumes: Floats
    groups: Array  # each box's image and class as one number
    order: Codes


class _Near(NamedTuple):
    """Room for the objects that one detection overlaps enough."""

    thresholds: Floats
    rows: Array
    ious: Floats
    reached: Array  # words


@helper
def _shared(first: Floats, i: np.uint64, second: Floats, j: np.uint64) -> float:
    n_axes, volume = u64(first.shape[1] // 2), 1.0
    for axis in (u64(0), u64(1), u64(2)):  # unrolled, unlike a range
        if axis < n_axes:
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
def _widen(hulls: Floats, node: int, boxes: Floats, box: int) -> None:
    for side in range(hulls.shape[1]):
        ends = hulls[node, side], boxes[box, side]
        hulls[node, side] = min(ends) if 2 * side < hulls.shape[1] else max(ends)


@kernel
def _enclose(objects: Shapes) -> Floats:
    """A binary tree of boxes around runs of objects. Node `i` encloses `2 * i` and `2 * i + 1`."""
    n_leaves, n_axes = 1, objects.boxes.shape[1] // 2
    while n_leaves * LEAF < len(objects.order):
        n_leaves *= 2
    hulls = np.full((2 * n_leaves, 2 * n_axes), -np.inf)
    hulls[:, :n_axes] = np.inf
    for place, row in enumerate(objects.order):
        _widen(hulls, n_leaves + place // LEAF, objects.boxes, row)
    for node in range(len(hulls) - 1, 1, -1):
        _widen(hulls, node // 2, hulls, node)
    return hulls


@helper
def _n_apart(hulls: Floats, place: int, stop: int, boxes: Floats, box: np.uint64) -> int:
    """How many objects from this one on lie in a hull that a box does not overlap."""
    leaf = len(hulls) // 2 * LEAF + place
    size = leaf & -leaf
    while size >= LEAF and (place + size > stop or _shared(hulls, u64(leaf // size), boxes, box)):
        size //= 2
    return size if size >= LEAF else 0


@helper
def _find_near(
    objects: Shapes, hulls: Floats, crowd: Bools, group: range, box: _Box, near: _Near
) -> int:
    """List the objects of an image and class that a box overlaps enough, and count them."""
    (boxes, box_row, volume), place, n_near = box, group.start, 0
    while place < group.stop:
        apart = (
            _n_apart(hulls, place, group.stop, boxes, box_row) if group.stop - place >= LEAF else 0
        )
        stop = place + apart if apart else min(place - place % LEAF + LEAF, group.stop)
        for candidate in range(place + apart, stop):
            other = u64(objects.order[u64(candidate)])
            shared = _shared(boxes, box_row, objects.boxes, other)
            iou = shared / (volume if crowd[other] else volume + objects.volumes[other] - shared)
            if iou >= near.thresholds[0]:
                reached = u64(0)
                for t in range(len(near.thresholds)):
                    reached |= u64(iou >= near.thresholds[t]) << u64(t)
                near.rows[n_near], near.ious[n_near], near.reached[n_near] = other, iou, reached
                n_near += 1
        place = stop
    return n_near


@helper
def _assign(
    near: _Near, n_near: int, wanted: Bools, crowd: Bools, taken: Array, span: int
) -> tuple[np.uint64, np.uint64]:
    """The thresholds at which a detection hits, and those at which it takes any object.

    It takes the free object that it overlaps most, and the later of equals. It settles for a
    crowd or an object of another size only if no other will do.
    """
    hits = settled = u64(0)
    for _ in range(n_near):
        choice, won = (False, 0.0, u64(0)), u64(0)
        for i in range(n_near):
            other = near.rows[i]
            free = near.reached[i] & ~(settled | taken[other, span])
            if free and (wanted[other, span], near.ious[i], other) > choice:
                choice, won = (wanted[other, span], near.ious[i], other), free
        if not won:
            break
        is_wanted, other = choice[0], choice[2]
        taken[other, span] |= u64(0) if crowd[other] else won
        hits, settled = hits | (won if is_wanted else u64(0)), settled | won
    return hits, settled


@helper
def _assign_sole(
    near: _Near, wanted: Bools, crowd: Bools, taken: Array, span: int
) -> tuple[np.uint64, np.uint64]:
    """`_assign` for one object, as is usual, without the branches."""
    other = near.rows[0]
    won = near.reached[0] & ~taken[other, span]
    taken[other, span] |= won * u64(not crowd[other])
    return won * u64(wanted[other, span]), won


@kernel
def match(
    objects: Shapes,
    crowd: Bools,
    wanted: Bools,
    detections: Shapes,
    places: Codes,
    thresholds: Floats,
    spans: Floats,
    most: int,
    words: Array,
    ranks: Codes,
) -> None:
    """Fill in each detection's words and its rank in its group, at its place.

    For each range of sizes, `wanted[:, span]` flags the objects to find, `words[place, span, 0]`
    has the hits, and `words[place, span, 1]` the thresholds at which the detection is ignored.
    """
    boxes, volumes, groups, order = detections
    hulls, taken, n = _enclose(objects), np.zeros(wanted.shape, np.uint64), len(crowd)
    near = _Near(thresholds, np.empty(n, np.uint64), np.empty(n), np.empty(n, np.uint64))
    every = ~u64(0) >> u64(64 - len(thresholds))
    object_groups, group, first, stop, rank = objects.groups[objects.order], -1, 0, 0, 0
    for i in range(len(order)):
        ahead = u64(min(i + _AHEAD, len(order) - 1))
        prefetch(boxes, order[ahead] * boxes.shape[1])
        prefetch(volumes, order[ahead])
        prefetch(groups, order[ahead])
        prefetch(words, places[ahead] * 2 * len(spans))
        prefetch(ranks, places[ahead])
        detection, place = u64(order[i]), u64(places[i])
        if groups[detection] != group:
            group, rank = groups[detection], 0
            while stop < n and object_groups[u64(stop)] < group:
                stop += 1
            first = stop
            while stop < n and object_groups[u64(stop)] == group:
                stop += 1
        volume, candidates = volumes[detection], range(first, stop if rank < most else first)
        n_near = _find_near(objects, hulls, crowd, candidates, (boxes, detection, volume), near)
        for span in range(len(spans)):
            hits = settled = u64(0)
            if n_near == 1:
                hits, settled = _assign_sole(near, wanted, crowd, taken, span)
            elif n_near:
                hits, settled = _assign(near, n_near, wanted, crowd, taken, span)
            left_out = (volume < spans[span, 0]) | (volume > spans[span, 1]) | (rank >= most)
            words[place, span, 0] = hits
            words[place, span, 1] = (every if left_out else settled) & ~hits
        ranks[place] = rank
        rank += 1
