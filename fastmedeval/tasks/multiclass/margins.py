"""Formulas of a confusion matrix's margins, `[class, lane]`, and its weighted disagreement."""

from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.engine.scorers.formulas import or_nan


def penalties(grades: Array, power: int) -> Floats:
    """What each confusion counts for: 1, or the distance between the classes to a power."""
    distance = np.abs(grades[:, None] - grades)
    return np.asarray(distance**power if power else distance > 0, float)


def chance_disagreement(true: Array, predicted: Array, _: Any, penalty: Floats) -> Any:
    """Per row, if the two sides were independent."""
    return np.einsum("ij,il,jl->l", penalty, true, predicted) / true.sum(axis=0) ** 2


def kappa(true: Array, predicted: Array, disagreement: Any, penalty: Floats) -> Any:
    """NaN if chance would never disagree."""
    chance = chance_disagreement(true, predicted, None, penalty)
    return 1 - disagreement / true.sum(axis=0) / or_nan(chance)


def mcc(true: Array, predicted: Array, disagreement: Any, _: Floats | None) -> Any:
    """NaN if either side has one class."""
    total = true.sum(axis=0)
    spreads = [(own * (own.sum(axis=0) - own)).sum(axis=0) for own in (true, predicted)]
    covariance = (true * (total - predicted)).sum(axis=0) - disagreement * total
    return covariance / np.sqrt(or_nan(spreads[0])) / np.sqrt(or_nan(spreads[1]))
