"""`fastmedeval.sample_size`: plan a study of independent patients, without data."""

import math
from numbers import Real

lazy from scipy import special

from fastmedeval.engine.options import check_level
from fastmedeval.errors import InputError
from fastmedeval.inference.limits import Limits
from fastmedeval.inference.score_limits import ModifiedWilson, PseudoPatient
from fastmedeval.inference.support import Support
from fastmedeval.messages import some
from fastmedeval.report.planning import Aim, SampleSize
from fastmedeval.synonyms import resolve

_METRICS = "sensitivity", "specificity", "auroc"
_PATIENTS = 1e6  # of the imagined pilot, whose size does not matter


def _limits(metric: str, value: float, sizes: tuple[float, float]) -> Limits:
    """Give the default limits in a sample of so many positives and negatives."""
    if metric != "auroc":
        size = sizes[metric == "specificity"]
        return ModifiedWilson("", value, math.sqrt(value * (1 - value) / size), size)
    # Of a placement value, if both classes are normal with equal variances.
    spread = value * (1 - value) - 2 * float(special.owens_t(special.ndtri(value), 3**-0.5))
    variance, support = spread * (1 / sizes[0] + 1 / sizes[1]), Support.of_two_samples(sizes, sizes)
    return PseudoPatient("", value, math.sqrt(variance), variance, support, (0, 1), 0.0)


def sample_size(
    metric: str,
    *,
    value: float,
    prevalence: float,
    width: float | None = None,
    power: float | None = None,
    margin: float = 0.0,
    confidence_level: float = 0.95,
) -> SampleSize:
    """Say how many independent patients a study needs. With a pilot, see `Report.sample_size`.

    Parameters
    ----------
    metric, value
        "sensitivity", "specificity" or "auroc", and what it is assumed to be.
    prevalence
        The share of the patients that are positive.
    width
        The wanted width of the default interval, from end to end.
    power, margin
        Instead, the wanted chance that the interval lies above `value - margin`.
    confidence_level
        The level of that two-sided interval.

    Returns
    -------
    SampleSize
        It has `units`, the patients, and the `events` to expect among them.

    Examples
    --------
    >>> plan = sample_size("sensitivity", value=0.9, prevalence=0.01, width=0.1)
    >>> plan.units, plan.events
    (14098, 141)
    """
    aim, metric = (
        Aim(width, power, margin, check_level(confidence_level)),
        resolve(str(metric), _METRICS),
    )
    if metric not in _METRICS:
        raise ValueError(
            f"without data, the metric must be one of {some(_METRICS)}, not {metric!r}; "
            "for any other, plan from a pilot's report"
        )
    for argument, share in (("value", value), ("prevalence", prevalence)):
        if not (isinstance(share, Real) and 0 < share < 1):
            raise InputError(argument, f"{argument} must be between 0 and 1, not {share!r}")
    if power is not None and not 0 < margin < value:
        raise ValueError("power= needs margin=: by how much the value exceeds what must be shown")
    events = prevalence * _PATIENTS
    assumption = f"It assumes a value of {value:g}, a prevalence of {prevalence:g}"
    assumption += (
        ", normal scores of equal spread" * (metric == "auroc") + " and one row a patient."
    )
    limits = _limits(metric, value, (events, _PATIENTS - events))
    return aim.plan(
        metric, limits, (_PATIENTS, _PATIENTS, events), assumption, (value, value - margin)
    )
