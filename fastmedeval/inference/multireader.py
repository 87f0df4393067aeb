"""The Obuchowski-Rockette analysis of a mean over readers, with Hillis's degrees of freedom."""

import math

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.inference.limits import Bounds, Wald


def mean_off_diagonal(matrix: Floats) -> float:
    """The mean covariance between different readers."""
    return float(matrix[~np.eye(len(matrix), dtype=bool)].mean())


def reader_mean(
    values: Floats, covariance: Floats, random_readers: bool, random_cases: bool, bounds: Bounds
) -> Wald:
    """Limits for the mean of one value a reader, given their covariance from sampling cases.

    The values may be one modality's figures or the differences between two modalities.
    """
    n = len(values)
    between = float(np.var(values - values[0], ddof=1))
    shared = max(mean_off_diagonal(covariance), 0.0) if random_cases else 0.0
    if random_readers:
        variance = between / n + shared
        degrees = (n - 1) * (n * variance / between) ** 2 if between > 0 else math.inf
    else:
        variance, degrees = (np.trace(covariance) / n + (n - 1) * shared) / n, math.inf
    kinds = ["random" if is_random else "fixed" for is_random in (random_readers, random_cases)]
    method = f"Obuchowski-Rockette-Hillis, {kinds[0]} readers and {kinds[1]} cases"
    return Wald(method, float(values.mean()), math.sqrt(variance), bounds, degrees)
