"""How large a study must be, from a pilot's results or from assumed ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real

from fastmedeval.inference.limits import Limits
from fastmedeval.inference.planning import factor_for_power, factor_for_width
from fastmedeval.report import text
from fastmedeval.report.layout import Section
from fastmedeval.report.lookup import Results
from fastmedeval.report.presentable import Presentable
from fastmedeval.results import tables
from fastmedeval.results.hypotheses import hypothesis
from fastmedeval.results.rows import Alternative, Comparison, Estimate

_FEWEST_EVENTS = 5
_AS_THE_PILOT = "It assumes the pilot's design, prevalence and variation"


@dataclass(frozen=True, repr=False)
class SampleSize(Presentable):
    """The result of `sample_size`."""

    metric: str
    units: int  # patients, or else rows
    rows: int
    events: int | None  # the positive rows to expect among them
    aim: str
    assumption: str

    title = "Sample size"

    def _tables(self) -> dict[str, tables.Builder]:
        return {"sample_size": lambda: tables.columns(SampleSize, [self])}

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """Give the size, and what it rests on."""
        size = f"{self.units:,} patients" + f" with {self.rows:,} rows" * (self.rows != self.units)
        size += "" if self.events is None else f" and {self.events:,} events"
        yield Section(self.title, [f"{self.aim} takes {size}. {self.assumption}"])


@dataclass(frozen=True)
class Aim:
    """A width or a power, once it is checked."""

    width: float | None
    power: float | None
    margin: float
    confidence_level: float

    def __post_init__(self) -> None:
        width: object = self.width
        power: object = self.power
        if (width is None) == (power is None):
            raise ValueError("give either width= or power=")
        if width is not None and not (isinstance(width, Real) and 0 < float(width) < math.inf):
            raise ValueError(f"width is that of the whole interval, so above 0, not {width!r}")
        if power is not None and not (isinstance(power, Real) and 0.5 <= float(power) < 1):
            raise ValueError(f"power must be from 0.5 to below 1, such as 0.8, not {power!r}")
        if width is not None and self.margin:
            raise ValueError("margin= goes with power=; for an interval, give width= alone")

    def plan(
        self,
        metric: str,
        limits: Limits,
        sizes: tuple[float, float, float | None],
        assumption: str,
        test: tuple[float, float] = (math.nan, math.nan),
    ) -> SampleSize:
        """Scale a sample's units, rows and events. A `test` is the true value and the null one."""
        (units, rows, events), level = sizes, self.confidence_level
        least = _FEWEST_EVENTS / (events or units)
        if math.isnan(limits.standard_error) or not math.isfinite(limits.value):
            raise ValueError(f"{metric} has no interval in this report, so nothing to plan from")
        if self.power is None:
            assert self.width is not None
            factor = factor_for_width(limits, self.width, level, least)
            aim = f"A {text.percent(level)} interval of {metric} that is {self.width:g} wide"
        else:
            factor = factor_for_power(limits, *test, self.power, level, least)
            aim = (
                f"A power of {text.percent(self.power)} for the {text.percent(level)} interval of "
                f"{metric} to lie {'above' if test[0] > test[1] else 'below'} {test[1] + 0:g}"
            )
        units, rows = (math.ceil(factor * n - 1e-6) for n in (units, rows))
        expected = None if events is None else math.ceil(factor * events - 1e-6)
        return SampleSize(metric, units, rows, expected, aim, assumption)


def _sizes(pilot: Results, estimate: Estimate) -> tuple[float, float, float | None]:
    events = (count.events for count in pilot.label_counts if count.label == estimate.label)
    return pilot.samples[0].units, pilot.samples[0].rows, next(events, pilot.samples[0].events)


def for_width(pilot: Results, estimate: Estimate, aim: Aim) -> SampleSize:
    """Plan for the width of an estimate's interval."""
    return aim.plan(estimate.metric, estimate.limits, _sizes(pilot, estimate), f"{_AS_THE_PILOT}.")


def for_power(
    pilot: Results,
    comparison: Comparison,
    aim: Aim,
    alternative: Alternative | None,
    effect: float | None,
) -> SampleSize:
    """Plan for the test of a difference, which must point the way that is to be shown."""
    estimate, limits = comparison.estimate, comparison.contrast.difference
    side, null = hypothesis(estimate.better, "difference", alternative, aim.margin)
    effect = limits.value if effect is None else effect
    wrong_way = ("less", "lower") if effect > null else ("greater", "higher")
    if effect == null or (estimate.better if side == "two-sided" else side) in wrong_way:
        raise ValueError(
            f"a difference in {estimate.metric} of {effect:.3g} is no better than {null + 0:g}, so "
            "no study could show that it is; pass the true difference as effect="
        )
    assumption = f"{_AS_THE_PILOT}, and a true difference of {effect:.3g}."
    name = f"the difference in {estimate.metric}"
    return aim.plan(name, limits, _sizes(pilot, estimate), assumption, (effect, null))
