"""Turn stored comparisons into tested differences and ratios."""

import math
from collections.abc import Sequence
from dataclasses import fields
from numbers import Real
from typing import Any, Literal, get_args

from fastmedeval.errors import check_choice
from fastmedeval.inference.contrasts import point_values, unpaired
from fastmedeval.inference.differences import Score
from fastmedeval.inference.limits import Limits, Wald
from fastmedeval.inference.pvalues import holm, pvalue
from fastmedeval.results.rows import (
    Alternative,
    Comparison,
    DeLong,
    Difference,
    Estimate,
    Result,
    count_undefined,
)

Scale = Literal["difference", "ratio", "exact McNemar", "asymptotic McNemar"]
_SHARED_FIELDS = [field.name for field in fields(Result)]


def hypothesis(
    better: str, scale: Scale, alternative: Alternative | None, margin: float
) -> tuple[Alternative, float]:
    """The alternative, and the value under the null hypothesis."""
    if alternative is not None:
        check_choice("alternative", alternative, get_args(Alternative))
    if not (isinstance(margin, Real) and 0 <= margin < math.inf):
        raise ValueError(f"margin is how much worse is acceptable, so 0 or more, not {margin!r}")
    equal = 1.0 if scale == "ratio" else 0.0
    if margin == 0:
        return alternative or "two-sided", equal
    sides: dict[str, Alternative] = {"higher": "greater", "lower": "less"}
    alternative = alternative or sides.get(better)
    if alternative is None or alternative == "two-sided":
        raise ValueError('this margin needs alternative="greater" or "less"')
    return alternative, equal - margin if alternative == "greater" else equal + margin


def _limits(comparison: Comparison, scale: Scale) -> Limits:
    contrast = comparison.contrast
    if scale in ("difference", "ratio"):
        return contrast.ratio if scale == "ratio" else contrast.difference
    if contrast.mcnemar is None:
        raise ValueError(
            "McNemar's test compares two models on a share of the same rows, such as "
            f"sensitivity or accuracy, at a given threshold; not {comparison.estimate.metric}"
        )
    return contrast.mcnemar[scale == "asymptotic McNemar"]


def _delong(
    estimate: Estimate, limits: Limits, alternative: Alternative, null: float
) -> DeLong | None:
    """From the standard error of the automatic difference, which is DeLong's."""
    if estimate.delong is None or not isinstance(limits, Score):
        return None
    normal = Wald("", limits.value, limits.standard_error, (-1, 1))
    return DeLong(
        *normal.interval(estimate.confidence_level), pvalue(normal.tails(null), alternative)
    )


def decide(
    family: Sequence[Comparison], scale: Scale, alternative: Alternative | None, margin: float
) -> list[Difference]:
    """Test comparisons that answer one question, and adjust for their number."""
    alternative, null = hypothesis(family[0].estimate.better, scale, alternative, margin)
    limits = [_limits(comparison, scale) for comparison in family]
    raw = [pvalue(side.tails(null), alternative) for side in limits]
    differences = []
    for comparison, bounds, p, adjusted in zip(
        family, limits, raw, holm(raw).tolist() if raw[1:] else raw, strict=True
    ):
        estimate = comparison.estimate
        replicates = comparison.contrast.replicates
        if scale == "ratio":
            replicates = getattr(bounds, "replicates", None)
        low, high = bounds.interval(estimate.confidence_level)
        values: dict[str, Any] = {name: getattr(estimate, name) for name in _SHARED_FIELDS}
        values |= {
            "value": bounds.value,
            "low": low,
            "high": high,
            "standard_error": bounds.standard_error,
            "method": bounds.method,
            "n_undefined": count_undefined(replicates),
            "replicates": replicates,
            "delong": _delong(estimate, bounds, alternative, null),
        }
        differences.append(
            Difference(
                **values,
                versus=comparison.versus,
                pvalue=p,
                adjusted_pvalue=min(adjusted * comparison.n_tests, 1.0),
                alternative=alternative,
                null_value=null,
            )
        )
    return differences


def unpaired_difference(
    first: Estimate,
    second: Estimate,
    *,
    alternative: Alternative | None = None,
    margin: float = 0.0,
    ratio: bool = False,
) -> Difference:
    """Compare a metric between two reports on different patients.

    With `ci="delong"` this is DeLong's unpaired test, on Welch's degrees of freedom as in pROC.

    Parameters
    ----------
    first, second
        An estimate of the same metric from each report.
    alternative, margin
        As in `Report.difference`.
    ratio
        Whether to divide instead of subtracting.

    Returns
    -------
    Difference
        First minus second, with its interval and p-value.

    Examples
    --------
    >>> import fastmedeval as fme
    >>> here = fme.evaluate([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> there = fme.evaluate([0, 0, 1, 1], [1, 3, 2, 4])
    >>> round(unpaired_difference(here["auroc"], there["auroc"]).value, 4)
    0.1389
    """
    if not (isinstance(first, Estimate) and isinstance(second, Estimate)):
        raise TypeError('pass two estimates, as in unpaired_difference(a["auroc"], b["auroc"])')
    if first.metric != second.metric:
        raise ValueError(f"cannot compare {first.metric} with {second.metric}")
    a, b = first.limits, second.limits
    n_units = first.n_units, second.n_units
    contrast = point_values(a, b) or unpaired(a, b, 0.0, first.bounds, n_units)
    comparison = Comparison(first, "the second cohort", None, contrast)
    return decide([comparison], "ratio" if ratio else "difference", alternative, margin)[0]
