"""Read ROC curves that lie side by side, as `[corner, lane]`; see `tasks.binary.roc`.

The innermost loops run over the lanes, so that they are vectorised.
"""

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.kernels.ranking.sweep import TINY
from fastmedeval.kernels.runtime.jit import helper, kernel

u64 = np.uint64
_STRETCH = 8  # corners between those at which the best precision is kept


@kernel
def first_reaching(ascending: Array, levels: Floats) -> Array:
    """The first corner that reaches each of `levels[point, lane]`, or else the last corner."""
    found = np.zeros(levels.shape, np.int64)
    for point in range(len(levels)):
        n_left = len(ascending)
        while n_left > 1:
            half = n_left // 2
            for lane in range(levels.shape[1]):
                middle = u64(found[point, lane] + half - 1)
                found[point, lane] += half * (ascending[middle, lane] < levels[point, lane])
            n_left -= half
    return found


@helper
def _precision(tp: float, fp: float) -> float:
    return float(np.float64(tp) / (np.float64(tp) + fp + TINY))


@kernel
def best_precisions(tp: Array, fp: Array, corners: Array) -> tuple[Floats, Floats]:
    """The best precision at or after each of `corners[point, lane]`.

    If no corner is asked for, the second result is its sum over the positives.
    """
    n_corners, n_lanes = tp.shape
    best, sums = np.zeros(n_lanes), np.zeros(n_lanes)
    after_stretch = np.zeros((n_corners // _STRETCH + 1, n_lanes))
    for corner in range(n_corners - 1, 0, -1):
        if (corner + 1) % _STRETCH == 0:
            for lane in range(n_lanes):
                after_stretch[corner // _STRETCH, lane] = best[lane]
        true, false, before = tp[corner], fp[corner], tp[corner - 1]
        for lane in range(n_lanes):
            best[lane] = max(best[lane], _precision(true[lane], false[lane]))
        for lane in range(n_lanes if len(corners) == 0 else 0):
            sums[lane] += best[lane] * (true[lane] - np.float64(before[lane]))
    found = np.empty(corners.shape)
    for point in range(len(corners)):
        for lane in range(n_lanes):
            stretch = corners[point, lane] // _STRETCH
            precision = after_stretch[stretch, lane]
            for corner in range(corners[point, lane], min((stretch + 1) * _STRETCH, n_corners)):
                precision = max(precision, _precision(tp[corner, lane], fp[corner, lane]))
            found[point, lane] = precision
    return found, sums


@kernel
def cheapest_corners(tp: Array, fp: Array, costs: Floats) -> Array:
    """Each lane's first corner of the least cost, to within rounding."""
    best, found = np.zeros(len(costs)), np.zeros(len(costs), np.int64)
    for corner in range(len(tp)):
        for lane in range(len(costs)):
            gain = costs[lane] * tp[corner, lane] - fp[corner, lane]
            is_better = gain > best[lane] + 1e-14 * costs[lane] * tp[-1, lane]
            best[lane] = gain if is_better else best[lane]
            found[lane] = corner if is_better else found[lane]
    return found


@kernel
def misordered_pairs(tp: Array, fp: Array, fp_above: Array, heights: Floats) -> Floats:
    """The area left of the curve, up to each of `heights[point, lane]`."""
    areas = np.zeros(heights.shape)
    for point in range(len(heights)):
        for corner in range(1, len(tp)):
            for lane in range(tp.shape[1]):
                low, left = np.float64(tp[u64(corner - 1), lane]), fp_above[u64(corner), lane]
                found, tied = tp[u64(corner), lane] - low, np.float64(fp[u64(corner), lane] - left)
                rise = min(max(heights[point, lane] - low, 0.0), found)
                areas[point, lane] += rise * (left + 0.5 * tied * (rise / (found + TINY)))
    return areas
