"""Exact distances to the nearest point of a surface, by a tree of bounding boxes.

Points are `[axis, i]` in voxels, in the order of their keys; see `masks.py`. Neighbours
along the curve meet much the same boxes, so `PACKET` of them walk the tree together.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.kernels.imaging.masks import PATTERN_BITS, PLACE_BITS
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import as_word, count, full, load, store, where

u64 = np.uint64
PACKET = 16
_LEAF = 16
_FIRST, _STOP, _CHILD = range(3)


class Tree(NamedTuple):
    """A node's second child follows its first. A leaf's child is 0."""

    nodes: Array  # its range of points, and its first child
    boxes: Floats  # the lowest coordinates, then the highest


@helper
def _split(keys: Array, first: Any, stop: Any) -> Any:
    """Where the highest bit that differs in the range becomes 1: a plane through space."""
    differing, bit = keys[first] ^ keys[stop - 1], u64(1) << u64(PATTERN_BITS + PLACE_BITS)
    while not differing & bit:
        bit >>= u64(1)
    while stop - first > 1:
        middle = (first + stop) // 2
        first, stop = (first, middle) if keys[middle] & bit else (middle, stop)
    return stop


@kernel
def build_tree(keys: Array, points: Floats, first: int, stop: int) -> Tree:
    """Of a range of points that have one label."""
    nodes, n_nodes, node = np.empty((2 * (stop - first), 3), np.int32), 1, 0
    nodes[0, _FIRST], nodes[0, _STOP] = first, stop
    while node < n_nodes:
        low, high, nodes[node, _CHILD] = nodes[node, _FIRST], nodes[node, _STOP], 0
        if high - low > _LEAF:
            middle, nodes[node, _CHILD] = _split(keys, np.int64(low), np.int64(high)), n_nodes
            nodes[n_nodes, _FIRST], nodes[n_nodes, _STOP] = low, middle
            nodes[n_nodes + 1, _FIRST], nodes[n_nodes + 1, _STOP] = middle, high
            n_nodes += 2
        node += 1
    boxes = np.empty((n_nodes, 6))
    for node in range(n_nodes - 1, -1, -1):
        child = nodes[node, _CHILD]
        for axis in range(3):
            lowest, highest = np.inf, -np.inf
            if child:
                lowest = min(boxes[child, axis], boxes[child + 1, axis])
                highest = max(boxes[child, axis + 3], boxes[child + 1, axis + 3])
            else:
                for i in range(nodes[node, _FIRST], nodes[node, _STOP]):
                    lowest, highest = min(lowest, points[axis, i]), max(highest, points[axis, i])
            boxes[node, axis], boxes[node, axis + 3] = lowest, highest
    return Tree(nodes[:n_nodes], boxes)


@helper
def _gap(at: Any, low: float, high: float, step: float) -> Any:
    """The squared distance along one axis to an interval."""
    gap = (at - where(at > low, where(at < high, at, high), low)) * step
    return gap * gap


@helper
def _to_box(boxes: Floats, node: Any, packet: Any, spacing: Any) -> Any:
    return (
        _gap(packet[0], boxes[node, 0], boxes[node, 3], spacing[0])
        + _gap(packet[1], boxes[node, 1], boxes[node, 4], spacing[1])
        + _gap(packet[2], boxes[node, 2], boxes[node, 5], spacing[2])
    )


@helper
def _search_leaf(points: Floats, leaf: Any, packet: Any, spacing: Any, best: Any) -> Any:
    for i in range(u64(leaf[0]), u64(leaf[1])):
        z = (packet[0] - points[0, i]) * spacing[0]
        y = (packet[1] - points[1, i]) * spacing[1]
        x = (packet[2] - points[2, i]) * spacing[2]
        squared = z * z + y * y + x * x
        best = where(squared < best, squared, best)
    return best


@kernel
def nearest(
    tree: Tree,
    points: Floats,
    queries: Floats,
    first: int,
    spacing: tuple[float, float, float],
    span: tuple[float, float],
    out: Floats,
) -> None:
    """The squared distances of `len(out)` queries from `first` on, exact within `span`.

    A smaller one is only known not to exceed the span's start; a larger one is its end.
    """
    nodes, boxes = tree
    stack, scratch = np.empty(2 * PLACE_BITS + 2, np.uint32), np.empty((3, PACKET))
    for start in range(0, len(out), PACKET):
        size = min(PACKET, len(out) - start)
        for axis in range(3):
            for lane in range(PACKET):
                scratch[axis, lane] = queries[axis, u64(first + start + min(lane, size - 1))]
        packet = (
            load(scratch, 0, PACKET),
            load(scratch, PACKET, PACKET),
            load(scratch, 2 * PACKET, PACKET),
        )
        best, stack[0], height = full(span[1], PACKET), 0, 1
        while height:
            height -= 1
            node = u64(stack[height])
            if not as_word(
                _to_box(boxes, node, packet, spacing) < where(best > span[0], best, 0.0)
            ):
                continue
            child = u64(nodes[node, _CHILD])
            if child == 0:
                leaf = nodes[node, _FIRST], nodes[node, _STOP]
                best = _search_leaf(points, leaf, packet, spacing, best)
                continue
            gaps = (
                _to_box(boxes, child, packet, spacing),
                _to_box(boxes, child + u64(1), packet, spacing),
            )
            second_is_nearer = u64(count(gaps[1] < gaps[0]) > count(gaps[0] < gaps[1]))
            stack[height] = child + u64(1) - second_is_nearer
            stack[height + 1] = child + second_is_nearer
            height += 2
        store(scratch, 0, best)
        for lane in range(size):
            out[start + lane] = scratch[0, lane]
