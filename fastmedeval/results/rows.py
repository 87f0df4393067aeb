"""The rows of a report."""

import enum
import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.errors import check_choice
from fastmedeval.inference.contrasts import Contrast
from fastmedeval.inference.limits import Bounds, Limits, Wald
from fastmedeval.inference.score_limits import PseudoPatient

MAX_DRAWN_MODELS, MAX_DRAWN_LABELS = 8, 20
STEPS_A_TICK = 20  # of a line over time, between the times at which its figure counts those at risk
MAX_BANDS = 3  # more in one figure would hide each other

Group = tuple[str, Any]
Alternative = Literal["two-sided", "greater", "less"]


class Average(enum.Enum):
    """The label of an average over labels. That of the macro average is None."""

    MICRO = "micro average"
    WEIGHTED = "weighted average"

    def __str__(self) -> str:
        return self.value


AverageName = Literal["macro", "micro", "weighted"]


class Others(enum.Enum):
    """What a group is compared with, where no reference group is named."""

    EVERYONE_ELSE = "everyone else"

    def __str__(self) -> str:
        return self.value


EVERYONE_ELSE = Others.EVERYONE_ELSE


def count_undefined(replicates: Floats | None) -> int:
    """The replicates without a value."""
    return 0 if replicates is None else int(np.count_nonzero(np.isnan(replicates)))


@dataclass(frozen=True)
class DeLong:
    """DeLong's interval beside the automatic one, and for a difference his test."""

    low: float
    high: float
    pvalue: float = math.nan  # of the difference's own hypothesis

    @classmethod
    def of(cls, limits: Limits, level: float) -> DeLong | None:
        """Give DeLong's interval for an AUROC, and None for other metrics."""
        if not (isinstance(limits, PseudoPatient) and limits.support.is_delong):
            return None
        return cls(*Wald("", limits.value, limits.standard_error, limits.bounds).interval(level))


@dataclass(frozen=True, eq=False)
class Result:
    """A value with its interval. NaN means undefined, or that no interval was asked for."""

    metric: str
    model: str | None
    group: Group | None
    label: Any
    threshold: float | str | None  # a number, or the rule that chose it
    threshold_chosen: bool  # on the evaluated data, which flatters the result
    value: float
    low: float
    high: float
    standard_error: float
    method: str
    n_undefined: int  # replicates without a value, which the interval leaves out
    replicates: Floats | None = field(repr=False)  # None if no bootstrap was needed
    delong: DeLong | None = field(default=None, repr=False, kw_only=True)

    def __float__(self) -> float:
        return float(self.value)

    def __format__(self, specification: str) -> str:
        return format(self.value, specification) if specification else str(self)


@dataclass(frozen=True, eq=False)
class Estimate(Result):
    """One metric of one model on one set of rows.

    Attributes
    ----------
    value, low, high, standard_error : float
        NaN if undefined or not asked for.
    metric, model, group, label, threshold
        What it is of; None where that does not apply.
    method : str
        The interval's method, in words.
    fraction : tuple of int or None
        For a share without sampling weights, its numerator and denominator.
    threshold_value : float or None
        The threshold that a rule chose.
    """

    title: str = field(repr=False)
    better: str = field(repr=False)  # "higher", "lower" or "neither"
    is_count: bool = field(repr=False)
    bounds: Bounds = field(repr=False)
    n_units: int = field(repr=False)
    confidence_level: float = field(repr=False)
    limits: Limits = field(repr=False)
    is_share: bool = field(default=False, repr=False)
    fraction: tuple[int, int] | None = field(default=None, repr=False)  # as in 37 of 61 cancers
    threshold_value: float | None = field(default=None, repr=False)  # that the rule chose


@dataclass(frozen=True, eq=False)
class Difference(Result):
    """An estimate minus, or divided by, another one.

    Attributes
    ----------
    value, low, high : float
        The difference or ratio, and its two-sided interval.
    versus : str
        The baseline model or the reference group.
    pvalue, adjusted_pvalue : float
        Of `null_value` against `alternative`; and adjusted over the models or the groups.
    """

    versus: str
    pvalue: float
    adjusted_pvalue: float  # by Holm, over the models or over an attribute's groups
    alternative: Alternative
    null_value: float


@dataclass(frozen=True, eq=False)
class Comparison:
    """What a report keeps to answer for a difference or a ratio."""

    estimate: Estimate
    versus: str
    family: object  # equal for comparisons that answer one question
    contrast: Contrast
    n_tests: int = 1  # for Bonferroni's adjustment, where the family is too large to compute


@dataclass(frozen=True, eq=False)
class Curve:
    """A curve and its band, which holds point by point and not for the whole curve at once.

    Attributes
    ----------
    x, y, low, high : numpy.ndarray
        The points, and the band's limits at each.
    """

    name: str
    model: str | None
    label: Any
    x: Floats
    y: Floats
    low: Floats
    high: Floats
    method: str


@dataclass(frozen=True, eq=False)
class PlotData:
    """A line to draw, or the edges of a grid. Neither holds any row."""

    name: str
    model: str | None
    label: Any
    x: Floats
    y: Floats
    counts: Array | None = None  # in a grid's `[y, x]`, or at risk at each time of a line


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """Rows, or their weight, by true class down and predicted class across."""

    model: str | None
    labels: tuple[Any, ...]
    counts: Array

    def normalised(self, by: Literal["true", "predicted", "all"]) -> Floats:
        """Shares of each row, each column or the total; NaN for a class that never occurs."""
        axes = {"true": 1, "predicted": 0, "all": None}
        check_choice("by", by, tuple(axes))
        with np.errstate(invalid="ignore"):
            return np.asarray(self.counts / self.counts.sum(axis=axes[by], keepdims=True))


@dataclass(frozen=True)
class Sample:
    """The size of the cohort or of one group."""

    group: Group | None
    rows: int
    units: int
    events: int | None
    small: bool  # fewer than 30 units, or 10 rows of either class
    event_units: int | None = field(default=None, repr=False)  # the clusters that have an event


@dataclass(frozen=True)
class LabelCount:
    """How often a finding or a class occurs in the cohort."""

    label: Any
    rows: int  # in which it is known
    events: int
    event_units: int | None = None  # None without clusters


@dataclass(frozen=True)
class Best:
    """The best of several models, and what to expect of it on new data."""

    metric: str
    model: str | None
    n_models: int
    apparent: float  # its value on the data that picked it
    value: float  # corrected for the picking
    low: float
    high: float
    n_undefined: int


@dataclass(frozen=True)
class Study:
    """The task and the options that a report came from."""

    task: str
    models: tuple[str | None, ...]
    baseline: str | None
    clustered: bool
    weighted: bool
    n_strata: int
    ci: str | None
    confidence_level: float
    n_resamples: int  # 0 if nothing was resampled
    seed: int
    version: str
    readers: tuple[str, ...] | None = field(default=None, repr=False)  # see `Task.readers`
    horizons: tuple[float, ...] | None = field(default=None, repr=False)  # which are its labels
