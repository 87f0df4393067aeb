"""Cox's regression on one covariate x, with Efron's rule for ties.

Competing events stay at risk with a fading weight, which makes it the model of Fine and Gray.
A row's *edge* is the last time at which it is at risk, and its *kind* is its status by the horizon.
"""

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.runtime.jit import kernel

u64 = np.uint64
_CASE, _COMPETING = 1, 2
# The columns of the hazards. Each of the last three has its product with the mean of x beside it.
MEAN, AT_RISK, TIED, FADING = 0, 1, 3, 5


@kernel
def sum_moments(edges: Codes, kinds: Array, x: Floats, hazards: Floats, n_edges: int) -> Floats:
    """Give `[edge, kind, power]`: the sum of the rows' relative hazards times a power of x."""
    sums = np.zeros((n_edges, 3, 3))
    for row in range(len(x)):
        edge, kind = u64(edges[row]), u64(kinds[row])
        sums[edge, kind, 0] += hazards[row]
        sums[edge, kind, 1] += hazards[row] * x[row]
        sums[edge, kind, 2] += hazards[row] * x[row] * x[row]
    return sums


@kernel
def sweep_risk_sets(
    sums: Floats, n_cases: Floats, case_weights: Floats, censoring_weights: Floats
) -> tuple[float, float, Floats]:
    """Give the cases' expected sum of x, the information, and each edge's baseline hazards.

    The hazards are those that a row at risk meets, a tied case, and all earlier competing events.
    """
    hazards, at_risk, faded = np.zeros((len(sums), 7)), np.zeros((len(sums) + 1, 3)), np.zeros(3)
    for edge in range(len(sums) - 1, -1, -1):
        for power in range(3):
            ending = sums[edge, 0, power] + sums[edge, 1, power] + sums[edge, 2, power]
            at_risk[edge, power] = at_risk[edge + 1, power] + ending
    expected = information = 0.0
    for edge in range(len(sums)):
        n_tied, found, tied = n_cases[edge], hazards[edge], sums[edge, _CASE]
        fade = 1 / censoring_weights[edge]
        for gone in range(int(n_tied)):
            share, weight = gone / n_tied, case_weights[edge] / n_tied
            total = at_risk[edge, 0] + fade * faded[0] - share * tied[0]
            mean = (at_risk[edge, 1] + fade * faded[1] - share * tied[1]) / total
            square = (at_risk[edge, 2] + fade * faded[2] - share * tied[2]) / total
            expected += weight * mean
            information += weight * (square - mean * mean)
            found[MEAN] += mean / n_tied
            for column, factor in ((AT_RISK, 1.0), (TIED, 1 - share), (FADING, fade)):
                found[column] += factor * weight / total
                found[column + 1] += factor * weight / total * mean
        for power in range(3):
            faded[power] += sums[edge, _COMPETING, power] * censoring_weights[edge]
    return expected, information, hazards
