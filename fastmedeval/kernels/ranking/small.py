"""The steps of a sweep fused into few calls, for inputs so small that calls dominate."""

import numpy as np

from fastmedeval.arrays import Array, Bools, Floats, Scores
from fastmedeval.kernels.columns.rows import count_outside, flag_equal, take_flagged
from fastmedeval.kernels.ranking.influence import Surroundings, auroc_influence
from fastmedeval.kernels.ranking.locate import WINDOW, add_rows, build_index
from fastmedeval.kernels.ranking.sweep import sweep
from fastmedeval.kernels.runtime.jit import kernel

_LARGEST = np.finfo(np.float64).max


@kernel
def take_plain_positives(truth: Array, scores: Scores, labels: Bools, out: Scores) -> int:
    """Fill `labels` and copy the positives' scores. -1 unless all is 0/1 and finite."""
    if flag_equal(truth, 1, 0, labels) or count_outside(scores, -_LARGEST, _LARGEST):
        return -1
    return take_flagged(labels, scores, out)


@kernel
def _tally(ascending_positives: Scores, labels: Bools, scores: Scores) -> Array:
    index = build_index(ascending_positives)
    tally = np.zeros(3 * (len(index.edges) - WINDOW) + 1, np.uint32)
    add_rows(index, labels, scores, None, tally)
    return tally


@kernel
def sweep_rows(
    ascending_positives: Scores, labels: Bools, scores: Scores
) -> tuple[float, float, float, float]:
    """Index, tally and sweep the rows."""
    return sweep(_tally(ascending_positives, labels, scores), 0.0, 0.0)


@kernel
def aurocs_of_models(ascending_positives: Scores, labels: Bools, scores: Scores) -> Floats:
    """Give each `scores[model]` its AUROC, and the squared influence of its two classes."""
    found = np.zeros((3, len(scores)))
    for model in range(len(scores)):
        tally = _tally(ascending_positives[model], labels, scores[model])
        misordered, _, positives, negatives = sweep(tally, 0.0, 0.0)
        auroc = found[0, model] = (positives * negatives - misordered) / (positives * negatives)
        table, unused = np.empty(len(tally)), (0.0, 0.0)
        around = Surroundings((auroc, 0.0), (positives, negatives), unused, unused)
        auroc_influence(tally, around, table)
        for slot in range(len(table)):
            found[1 + (slot % 3 != 1), model] += tally[-1 - slot] * table[slot] ** 2
    return found
