"""The derivative of AUROC and average precision by the weight in each slot of a tally.

The tables run from the highest slot down: negatives above an edge, its positives, its negatives.
"""

from typing import NamedTuple

from fastmedeval.arrays import Array, Floats
from fastmedeval.kernels.ranking.sweep import TINY, level
from fastmedeval.kernels.runtime.jit import kernel


class Surroundings(NamedTuple):
    """What a tier of scores must know of the whole cohort."""

    areas: tuple[float, float]
    totals: tuple[float, float]  # the weight of the positives and of the negatives
    above: tuple[float, float] = 0.0, 0.0  # the same, of the higher tiers
    below: tuple[float, float] = 0.0, 0.0  # what `ap_influence` returns for the lower ones


@kernel
def auroc_influence(tally: Array, around: Surroundings, table: Floats) -> None:
    """The share of the other class that a row outranks, less the AUROC."""
    (tp, fp), (positives, negatives), auroc = around.above, around.totals, around.areas[0]
    n_edges = len(tally) // 3
    for step in range(n_edges):
        tied, found, above = level(tally, n_edges - 1 - step)
        table[3 * step] = (tp / positives - auroc) / negatives
        tp, fp = tp + found, fp + above + tied
        table[3 * step + 1] = (1 - (fp - tied / 2) / negatives - auroc) / positives
        table[3 * step + 2] = ((tp - found / 2) / positives - auroc) / negatives
    table[3 * n_edges] = (tp / positives - auroc) / negatives


@kernel
def ap_influence(tally: Array, around: Surroundings, table: Floats) -> tuple[float, float]:
    """A row changes the precision of every positive at or below its score.

    Return what one more negative above the tier takes from their sum, and a positive adds.
    """
    (tp, fp), (lost, gained), positives = around.above, around.below, around.totals[0]
    n_edges = len(tally) // 3
    for step in range(n_edges):
        tied, found, above = level(tally, n_edges - 1 - step)
        tp, fp = tp + found, fp + above + tied
        table[3 * step], table[3 * step + 1] = found / (tp + fp + TINY), tp / (tp + fp + TINY)
    table[3 * n_edges] = -lost / positives
    for step in range(n_edges - 1, -1, -1):
        share, precision = table[3 * step], table[3 * step + 1]
        lost, gained = lost + share * precision, gained + share * (1 - precision)
        table[3 * step] = table[3 * step + 2] = -lost / positives
        table[3 * step + 1] = (precision + gained - around.areas[1]) / positives
    return lost, gained
