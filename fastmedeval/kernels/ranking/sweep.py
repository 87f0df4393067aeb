"""Sweep a threshold down a tally, from the highest score to the lowest.

Large inputs are tallied in tiers of scores. `tp` and `fp` are the positive and negative
weight above the tier, so that each tier can be swept on its own.
"""

import numpy as np

from fastmedeval.arrays import Array, Floats, Scores
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import convert, full, load, store

u64 = np.uint64
TINY = 1e-300  # added to a denominator, it changes nothing but 0 / 0
RESOLUTION = 1e-3  # of an axis: less than a pixel
_EIGHT_EDGES = 24


@helper
def level(tally: Array, rank: int) -> tuple[float, float, float]:
    """The negatives on an edge, the positives on it, and the negatives just above it."""
    slot = u64(3 * rank)
    return (
        np.float64(tally[slot + u64(1)]),
        np.float64(tally[slot + u64(2)]),
        np.float64(tally[slot + u64(3)]),
    )


@kernel
def class_totals(tally: Array) -> tuple[float, float]:
    """The weight of the positives and of the negatives."""
    whole = len(tally) - len(tally) % _EIGHT_EDGES
    running = full(0.0, _EIGHT_EDGES)
    for slot in range(0, whole, _EIGHT_EDGES):
        running += convert(load(tally, slot, _EIGHT_EDGES), np.float64)
    sums = np.empty(_EIGHT_EDGES)
    store(sums, 0, running)
    for slot in range(whole, len(tally)):
        sums[slot - whole] += tally[slot]
    positives = negatives = 0.0
    for slot in range(0, _EIGHT_EDGES, 3):
        negatives += sums[slot] + sums[slot + 1]
        positives += sums[slot + 2]
    return positives, negatives


@kernel
def sweep(tally: Array, tp: float, fp: float) -> tuple[float, float, float, float]:
    """Sum the misordered pairs and the positives' precisions; return them, `tp` and `fp`."""
    misordered = precisions = 0.0
    for rank in range(len(tally) // 3 - 1, -1, -1):
        tied, found, above = level(tally, rank)
        tp += found
        fp += above + tied
        misordered += found * (fp - 0.5 * tied)
        precisions += found * (tp / (tp + fp + TINY))
    return misordered, precisions, tp, fp + tally[0]


@kernel
def corners(tally: Array) -> tuple[Floats, Floats]:
    """`tp` and `fp` at the origin, on both sides of each edge, and at the end."""
    n_edges = len(tally) // 3
    tp, fp = np.zeros(2 * n_edges + 2), np.zeros(2 * n_edges + 2)
    for step in range(n_edges):
        tied, found, above = level(tally, n_edges - 1 - step)
        at = u64(2 * step)
        tp[at + u64(1)], fp[at + u64(1)] = tp[at], fp[at] + above
        tp[at + u64(2)], fp[at + u64(2)] = tp[at] + found, fp[at] + above + tied
    tp[-1], fp[-1] = tp[-2], fp[-2] + tally[0]
    return tp, fp


@kernel
def outline(tally: Array, tp: float, fp: float, positives: float, negatives: float) -> Floats:
    """`tp, fp` at enough corners to draw the ROC and PR curves to within `RESOLUTION`."""
    n_edges = len(tally) // 3
    kept = np.empty((2 * n_edges + 2, 2))
    kept[0, 0], kept[0, 1] = tp, fp
    size, tp_limit, fp_limit, precision = 1, -1.0, -1.0, 0.0
    for rank in range(n_edges - 1, -1, -1):
        tied, found, above = level(tally, rank)
        tp_before, fp_before = tp, fp + above
        tp, fp = tp + found, fp_before + tied
        drift = abs(tp - precision * (tp + fp))
        if tp > tp_limit or fp > fp_limit or drift > RESOLUTION * (tp + fp):
            kept[size, 0], kept[size, 1] = tp_before, fp_before
            kept[size + 1, 0], kept[size + 1, 1] = tp, fp
            size, precision = size + 2, tp / (tp + fp + TINY)
            tp_limit, fp_limit = tp + RESOLUTION * positives, fp + RESOLUTION * negatives
    kept[size, 0], kept[size, 1] = tp, fp + tally[0]
    return kept[: size + 1].copy()


@kernel
def area_between(x: Floats, y: Floats, low: float, high: float) -> float:
    """The area under a polyline with ascending `x`, from `low` to `high`."""
    area = 0.0
    for i in range(len(x) - 1):
        left, right = max(x[i], low), min(x[i + 1], high)
        if left < right:
            middle = (0.5 * (left + right) - x[i]) / (x[i + 1] - x[i])
            area += (right - left) * (y[i] + middle * (y[i + 1] - y[i]))
    return area


KEEP_ALL, DROP_EQUAL_STEPS, DROP_FLAT = range(3)


@kernel
def extend_curve(
    edges: Scores, tally: Array, drop: int, curve: tuple[Floats, Floats, Floats], state: Floats
) -> None:
    """Append a tier's points to the curve's `tp`, `fp` and thresholds, after its origin.

    Every score must be an edge. `state` carries the last point's place and the step that
    led to it, so that the next point can overwrite one that turns out to be redundant.
    """
    tps, fps, thresholds = curve
    last, tp_step, fp_step = u64(state[0]), state[1], state[2]
    tp, fp = tps[last], fps[last]
    for rank in range(len(edges) - 1, -1, -1):
        tied, found, _ = level(tally, rank)
        if tied + found == 0:
            continue
        rise, run = (tp + found) - tp, (fp + tied) - fp
        equal_steps = (drop == DROP_EQUAL_STEPS) & (rise == tp_step) & (run == fp_step)
        flat = (drop == DROP_FLAT) & (rise == 0) & (tp_step == 0)
        last += u64((last < u64(2)) | ~(equal_steps | flat))
        tp, fp, tp_step, fp_step = tp + found, fp + tied, rise, run
        tps[last], fps[last], thresholds[last] = tp, fp, edges[u64(rank)]
    state[0], state[1], state[2] = last, tp_step, fp_step
