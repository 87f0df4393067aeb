"""Find the marks and targets of one case that touch, without trying every pair.

Each case's targets form a bounding volume hierarchy, stored in preorder: node `i` is the target
`order[i]`, and its subtree ends before `ends[i]`. Boxes are as in `kernels.imaging.boxes`.
"""

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.runtime.jit import helper, kernel

u64 = np.uint64


@kernel
def _nest(boxes: Floats, order: Codes, starts: Array) -> tuple[Floats, Array]:
    """Rearrange each case's part of `order`, and return the subtrees' hulls and their ends."""
    n_axes = boxes.shape[1] // 2
    hulls, ends = np.empty(boxes.shape), np.empty(len(order), np.int64)
    for case in range(len(starts) - 1):
        ends[starts[case] : starts[case + 1]] = starts[case + 1]
    for node in range(len(order)):
        end, widest, most = ends[node], 0, 0.0
        for axis in range(n_axes):
            low, last_low, high = np.inf, -np.inf, -np.inf
            for target in order[node:end]:
                low, last_low = min(low, boxes[target, axis]), max(last_low, boxes[target, axis])
                high = max(high, boxes[target, n_axes + axis])
            hulls[node, axis], hulls[node, n_axes + axis] = low, high
            if last_low - low > most:
                widest, most = axis, last_low - low
        if end - node > 3:
            members = order[node:end]
            members[:] = members[np.argsort(boxes[members, widest], kind="mergesort")]
        middle = (node + end + 2) // 2
        if node + 1 < end:
            ends[node + 1] = middle
        if middle < end:
            ends[middle] = end
    return hulls, ends


@helper
def _touches(marks: Floats, mark: int, boxes: Floats, box: int) -> bool:
    n_axes, touches = boxes.shape[1] // 2, True
    highest = marks.shape[1] - n_axes  # a point is its own highest corner
    for axis in range(n_axes):
        touches &= marks[mark, axis] <= boxes[u64(box), n_axes + axis]
        touches &= marks[mark, u64(highest + axis)] >= boxes[u64(box), axis]
    return touches


@kernel
def touching_pairs(
    marks: Floats, cases: Codes, boxes: Floats, order: Codes, starts: Array
) -> Array:
    """`[pair, 2]`: each point or box in `marks`, and each of its case's boxes that it touches."""
    hulls, ends = _nest(boxes, order, starts)
    pairs = []
    for mark in range(len(marks)):
        node, stop = starts[u64(cases[mark])], starts[u64(cases[mark] + 1)]
        while node < stop:
            if _touches(marks, mark, hulls, node):
                if _touches(marks, mark, boxes, order[node]):
                    pairs.append(mark)
                    pairs.append(int(order[node]))
                node += 1
            else:
                node = ends[u64(node)]
    return np.array(pairs).reshape(-1, 2)
