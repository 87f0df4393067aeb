"""COCO's curves of the matched detections as they are. `box_curves` sweeps their replicates.

Bit `t` of a detection's word is about IoU threshold `t`.
"""

from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import larger, lowest_bit

u64 = np.uint64
RECALL_STEPS = 100
ROUNDING = 1e-12  # a recall this near to 0 or 1 differs only by the rounding of the weights


class Ranked(NamedTuple):
    """Detections by class, best first."""

    images: Codes
    ranks: Codes  # within an image and class
    words: Array  # the hits, and the thresholds at which a detection is ignored
    starts: Array


class Traced(NamedTuple):
    """By class, and then by threshold or recall step."""

    tp: Floats
    areas: Floats  # the sum over the steps of the best precision there or beyond
    curves: Floats  # those precisions at the lowest threshold


@helper
def _last_step(recall: float) -> np.uint64:
    """The highest of COCO's recall steps that is reached, with the rounding of `numpy.linspace`."""
    nearest = np.int64(recall * RECALL_STEPS + 0.5)
    return u64(nearest - ((nearest * (1 / RECALL_STEPS) > recall) & (recall < 1 - ROUNDING)))


@kernel
def trace_classes(boxes: Ranked, most: int, weights: Floats, to_find: Floats, out: Traced) -> None:
    """Fill in `out`, which starts as zeros. Weights are by image, and `to_find` by class."""
    (images, ranks, words, starts), n_thresholds = boxes, out.tp.shape[1]
    every, ignored = ~u64(0) >> u64(64 - n_thresholds), np.empty(n_thresholds)
    best = np.zeros((n_thresholds, RECALL_STEPS + 1))
    # Only the detections that are not false at every threshold get a turn.
    turns, called_by = np.empty(len(images), np.uint32), np.empty(len(images))
    for label in range(len(to_find)):
        tp, called = out.tp[label], 0.0
        for t in range(n_thresholds):
            ignored[t] = 0
        n_turns = u64(0)
        for i in range(u64(starts[label]), u64(starts[label + 1])):
            counts = (words[i, 1] != every) & (ranks[i] < most)
            called += weights[u64(images[i])] * counts
            turns[n_turns], called_by[n_turns] = i, called
            n_turns += u64(counts & (words[i, 0] | words[i, 1] != 0))
        for turn in range(n_turns):
            row, called = turns[turn], called_by[turn]
            hits, left_out, weight = u64(words[row, 0]), u64(words[row, 1]), weights[images[row]]
            if weight == 0:
                continue
            while left_out:
                ignored[lowest_bit(left_out)] += weight
                left_out &= left_out - u64(1)
            while hits:
                at, hits = lowest_bit(hits), hits & hits - u64(1)
                tp[at] += weight
                recall = tp[at] / to_find[label]
                if recall > ROUNDING:
                    step = _last_step(recall)
                    best[at, step] = larger(best[at, step], tp[at] / (called - ignored[at]))
        for t in range(n_thresholds - 1, -1, -1):
            precision = area = 0.0
            for k in range(RECALL_STEPS, -1, -1):
                precision, best[t, k] = larger(precision, best[t, k]), 0
                out.curves[label, k], area = precision, area + precision
            out.areas[label, t] = area
