"""Formulas of a confusion matrix's margins, `[class, lane]`, and its weighted disagreement."""

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.engine.scorers.formulas import or_nan


def penalties(grades: Array, power: int) -> Floats:
    """What each confusion counts for: 1, or the distance between the classes to a power."""
    distance = np.abs(grades[:, None] - grades)
    return np.asarray(distance**power if power else distance > 0, float)


def chance_disagreement(
    true: Floats, predicted: Floats, _: Floats, penalty: Floats | None
) -> Floats:
    """Give a row's expected disagreement if the two sides were independent.

    Without a `penalty`, every confusion counts as 1.
    """
    lanes = np.ascontiguousarray(predicted, np.result_type(predicted, float))
    if penalty is None:
        against = lanes.sum(axis=0) - lanes
    else:  # The penalties are real, so complex lanes are real sums. BLAS's would vary by thread.
        against = np.einsum("ij,jl->il", penalty, lanes.view(float)).view(lanes.dtype)
    return np.asarray((true * against).sum(axis=0) / true.sum(axis=0) ** 2)


def kappa(true: Floats, predicted: Floats, disagreement: Floats, penalty: Floats | None) -> Floats:
    """Give Cohen's kappa, or NaN if chance would never disagree."""
    chance = chance_disagreement(true, predicted, disagreement, penalty)
    return np.asarray(1 - disagreement / true.sum(axis=0) / or_nan(chance))


def mcc(true: Floats, predicted: Floats, disagreement: Floats, _: Floats | None) -> Floats:
    """NaN if either side has one class."""
    total = true.sum(axis=0)
    spreads = [(totals * (totals.sum(axis=0) - totals)).sum(axis=0) for totals in (true, predicted)]
    covariance = (true * (total - predicted)).sum(axis=0) - disagreement * total
    return np.asarray(covariance / np.sqrt(or_nan(spreads[0])) / np.sqrt(or_nan(spreads[1])))
