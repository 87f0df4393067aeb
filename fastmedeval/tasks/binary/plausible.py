"""The thresholds that a rule might choose in the population, by a test of each candidate.

A bootstrap only revisits the scores that the sample chose among, and so misses the others.
"""

from collections.abc import Callable

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.tasks.binary.roc import Roc, at

Sizes = tuple[float, float]  # the effective numbers of positives and of negatives
Test = Callable[..., Floats]
"""A column, from the highest threshold down: the normal deviates by which each is too high."""


def _of_share(shares: Floats, target: float, size: float) -> Floats:
    return np.asarray(np.nan_to_num((shares - target) / np.sqrt(target * (1 - target) / size)))


def against_specificity(roc: Roc, sizes: Sizes, specificity: float) -> Floats:
    """A score test of each threshold's specificity."""
    return _of_share(1 - roc.fp[1:-1] / roc.negatives, specificity, sizes[1])


def against_sensitivity(roc: Roc, sizes: Sizes, sensitivity: float) -> Floats:
    """A score test of each threshold's sensitivity."""
    return -_of_share(roc.tp[1:-1] / roc.positives, sensitivity, sizes[0])


def against_recall_rate(roc: Roc, sizes: Sizes, rate: float) -> Floats:
    """A score test of the share that each threshold calls positive."""
    called = (roc.tp[1:-1] + roc.fp[1:-1]) / (roc.positives + roc.negatives)
    return -_of_share(called, rate, max(sizes))


def against_least_cost(roc: Roc, sizes: Sizes, cost: Floats | float) -> Floats:
    """A score test that the rows between each threshold and the cheapest one gain nothing."""
    best = roc.at_least_cost(cost)
    found, false = at(roc.tp, best) - roc.tp[1:-1], at(roc.fp, best) - roc.fp[1:-1]
    positive, negative = roc.positives / sizes[0], roc.negatives / sizes[1]  # a unit's weight
    n_between = abs(found) / positive + abs(false) / negative
    loss = (cost * found - false) / np.sqrt(n_between * cost * positive * negative)
    return np.asarray(np.nan_to_num(loss * np.sign(found)))


def against_youden(roc: Roc, sizes: Sizes) -> Floats:
    """The same at the cost that Youden's index implies."""
    return against_least_cost(roc, sizes, roc.negatives / roc.positives)


def against_best_f1(roc: Roc, sizes: Sizes) -> Floats:
    """The same at the cost that the highest F1 implies."""
    tp, fp, fn, _ = roc.table(roc.at_best_f1())
    return against_least_cost(roc, sizes, (tp + fp + fn) / tp)
