"""The AUROCs of many models in one call, where a call for each would take longer than the work."""

import numpy as np

from fastmedeval.arrays import Bools, Floats, Scores
from fastmedeval.kernels.ranking.influence import Surroundings, auroc_influence
from fastmedeval.kernels.ranking.locate import WINDOW, add_rows, build_index
from fastmedeval.kernels.ranking.sweep import sweep
from fastmedeval.kernels.runtime.jit import kernel


@kernel
def aurocs_of_models(ascending_positives: Scores, labels: Bools, scores: Scores) -> Floats:
    """Give each `scores[model]` its AUROC, and the squared influence of its two classes."""
    found = np.zeros((3, len(scores)))
    for model in range(len(scores)):
        index = build_index(ascending_positives[model])
        tally = np.zeros(3 * (len(index.edges) - WINDOW) + 1, np.uint32)
        add_rows(index, labels, scores[model], None, tally)
        misordered, _, positives, negatives = sweep(tally, 0.0, 0.0)
        auroc = found[0, model] = (positives * negatives - misordered) / (positives * negatives)
        table, unused = np.empty(len(tally)), (0.0, 0.0)
        around = Surroundings((auroc, 0.0), (positives, negatives), unused, unused)
        auroc_influence(tally, around, table)
        for slot in range(len(table)):
            found[1 + (slot % 3 != 1), model] += tally[-1 - slot] * table[slot] ** 2
    return found
