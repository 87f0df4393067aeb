"""The Obuchowski-Rockette analysis of a mean over readers, with Hillis's degrees of freedom."""

import math

import numpy as np
lazy from scipy import special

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


def components(covariance: Floats, n_readers: int) -> dict[str, float]:
    """Average the error variances, and the covariances by what two values have in common.

    `cov1` is of one reader in two modalities, `cov2` of two readers in one, and `cov3` of neither.
    """
    modality, reader = np.divmod(np.arange(len(covariance)), n_readers)
    kinds = (modality != modality[:, None]) + 2 * (reader != reader[:, None])
    names = "var", "cov1", "cov2", "cov3"
    found = {name: covariance[kinds == kind] for kind, name in enumerate(names)}
    return {name: float(found[name].mean()) for name in sorted(names) if len(found[name])}


def f_test(
    values: Floats, errors: dict[str, float], random_readers: bool, random_cases: bool
) -> tuple[float, float, float, float]:
    """Test that all modalities are alike, from `[modality, reader]` and the `components`.

    It gives F, its two degrees of freedom, and the p-value.
    """
    (n_modalities, n_readers), means = values.shape, values.mean(axis=1)
    between, degrees = n_readers * np.var(means, ddof=1), (n_modalities - 1.0) * (n_readers - 1)
    interaction = (
        np.sum((values - means[:, None] - values.mean(axis=0) + means.mean()) ** 2) / degrees
    )
    shared = max(errors["cov2"] - errors["cov3"], 0.0) * random_cases
    if random_readers:
        error = interaction + n_readers * shared
        degrees = degrees * (error / interaction) ** 2 if interaction > 0 else math.inf
    else:
        error, degrees = errors["var"] - errors["cov1"] + (n_readers - 1) * shared, math.inf
    if not error > 1e-30:
        return math.nan, n_modalities - 1.0, math.nan, math.nan
    statistic, first = float(between / error), n_modalities - 1.0
    tail = (
        special.chdtrc(first, first * statistic)
        if math.isinf(degrees)
        else special.fdtrc(first, degrees, statistic)
    )
    return statistic, first, float(degrees), float(tail)
