"""P-values and their adjustment for multiplicity."""

import math
from collections.abc import Sequence

import numpy as np

from fastmedeval.arrays import Floats


def pvalue(tails: tuple[float, float], alternative: str) -> float:
    """Choose from the two one-sided p-values."""
    greater, less = tails
    if math.isnan(greater):
        return math.nan
    return {"greater": greater, "less": less, "two-sided": min(2 * min(tails), 1.0)}[alternative]


def holm(pvalues: Sequence[float] | Floats) -> Floats:
    """Adjust for multiple tests by Holm's step-down method.

    Parameters
    ----------
    pvalues
        A NaN stays NaN, and is not counted as a test.

    Returns
    -------
    numpy.ndarray
        The adjusted p-values, in the same order.

    Examples
    --------
    >>> holm([0.01, 0.04, 0.03]).tolist()
    [0.03, 0.06, 0.06]
    """
    adjusted = np.array(pvalues, float)
    if adjusted.ndim != 1 or np.any((adjusted < 0) | (adjusted > 1)):
        raise ValueError("pvalues must be a list of numbers from 0 to 1")
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    stepped = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return adjusted
