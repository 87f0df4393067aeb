"""Summaries across an attribute's groups: fairness, sites and folds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from fastmedeval.inference.pooling import Averaged, Pooled, extreme_interval, pool, range_interval
from fastmedeval.messages import some
from fastmedeval.report import text
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Block, Figure, Section, Table
from fastmedeval.report.presentable import Presentable
from fastmedeval.results import tables
from fastmedeval.results.rows import Difference, Estimate, Sample
lazy from fastmedeval.report.plots.summaries import forest

FAIRNESS_METRICS = ("sensitivity", "specificity", "recall_rate")


def _name(estimate: Estimate) -> Any:
    assert estimate.group is not None
    return estimate.group[1]


def _defined(estimates: Sequence[Estimate]) -> tuple[list[Estimate], tuple[Any, ...]]:
    """The estimates that have a value, and the names of the groups that have none."""
    undefined = tuple(_name(e) for e in estimates if math.isnan(e.value))
    return [e for e in estimates if not math.isnan(e.value)], undefined


@dataclass(frozen=True)
class Disparity:
    """The gap between the best and the worst group. Its interval allows for their selection."""

    value: float
    low: float
    high: float
    metric: str
    lowest: Any  # group
    highest: Any
    undefined_groups: tuple[Any, ...]  # left out, as when a group has no events


def _disparity(estimates: Sequence[Estimate], level: float) -> Disparity:
    defined, undefined = _defined(estimates)
    if len(defined) < 2:
        return Disparity(math.nan, math.nan, math.nan, estimates[0].metric, None, None, undefined)
    first, *_, last = sorted(defined, key=lambda estimate: estimate.value)
    low, high = range_interval([e.limits for e in defined], level)
    return Disparity(
        last.value - first.value, low, high, first.metric, _name(first), _name(last), undefined
    )


@dataclass(frozen=True, repr=False)
class Fairness(Presentable):
    """The largest gaps between groups at one threshold."""

    equal_opportunity: Disparity  # in sensitivity
    equalised_odds: Disparity  # in sensitivity or specificity, whichever is larger
    demographic_parity: Disparity  # in the share called positive

    title = "Fairness"

    def _tables(self) -> dict[str, tables.Builder]:
        gaps = vars(self)
        return {
            "gaps": lambda: {"criterion": list(gaps)} | tables.columns(Disparity, [*gaps.values()])
        }

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """Show the result as one table."""
        gaps = vars(self).values()
        columns = {
            "Criterion": [name.replace("_", " ").capitalize() for name in vars(self)],
            "Largest gap": [Journal(digits).cell(gap) for gap in gaps],
            "In": [gap.metric for gap in gaps],
            "Lowest": [text.group_value(gap.lowest) * (gap.value >= 0) for gap in gaps],
            "Highest": [text.group_value(gap.highest) * (gap.value >= 0) for gap in gaps],
            "Left out": [some(gap.undefined_groups) for gap in gaps],
        }
        yield Section(self.title, [Table(columns)])


def fairness(estimates: Mapping[str, Sequence[Estimate]]) -> Fairness:
    """Compare the groups by their `FAIRNESS_METRICS`."""
    level = estimates["sensitivity"][0].confidence_level
    rates = [
        _disparity(estimates[name], (1 + level) / 2) for name in ("sensitivity", "specificity")
    ]
    larger = max(
        rates, key=lambda estimate: math.inf if math.isnan(estimate.value) else estimate.value
    )
    odds = replace(
        larger,
        undefined_groups=tuple(dict.fromkeys(g for rate in rates for g in rate.undefined_groups)),
    )
    if not math.isnan(odds.value):
        odds = replace(
            odds, low=max(rate.low for rate in rates), high=max(rate.high for rate in rates)
        )
    return Fairness(
        _disparity(estimates["sensitivity"], level),
        odds,
        _disparity(estimates["recall_rate"], level),
    )


def worst(estimates: Sequence[Estimate]) -> Estimate:
    """The worst group's estimate, with an interval for the worst true value of any group."""
    if estimates[0].better == "neither":
        raise ValueError(f"neither a high nor a low {estimates[0].metric} is the worse one")
    lowest = estimates[0].better == "higher"
    defined = _defined(estimates)[0]
    if not defined:
        return estimates[0]
    found = (min if lowest else max)(defined, key=lambda estimate: estimate.value)
    low, high = extreme_interval([e.limits for e in defined], found.confidence_level, lowest=lowest)
    return replace(
        found,
        low=low,
        high=high,
        delong=None,
        method=f"{found.method}; worst of {len(defined)} groups",
    )


def require_separate(samples: Sequence[Sample], cohort: Sample, why: str) -> None:
    """Raise if any unit has rows in several groups."""
    if extra := sum(sample.units for sample in samples) - cohort.units:
        raise ValueError(f"clusters appear {extra:,} times in more than one group; {why}")


def mean_of_folds(estimates: Sequence[Estimate]) -> Estimate:
    """Undefined if any fold is."""
    first = estimates[0]
    method = f"mean of {len(estimates)} folds, by MOVER on: {first.method}"
    limits = Averaged.of([e.limits for e in estimates], method)
    low, high = limits.interval(first.confidence_level)
    return replace(
        first,
        group=None,
        value=limits.value,
        low=low,
        high=high,
        standard_error=limits.standard_error,
        method=method,
        n_undefined=0,
        replicates=None,
        delong=None,
        fraction=None,
        n_units=sum(e.n_units for e in estimates),
        limits=limits,
    )


@dataclass(frozen=True)
class Site:
    """One site's figures by metric, and their changes from the internal site."""

    sample: Sample
    estimates: dict[str, Estimate]
    changes: dict[str, Difference]


@dataclass(frozen=True, repr=False)
class Sites(Presentable):
    """The result of `Report.sites`."""

    metric: str
    sites: dict[Any, Site]
    pooled: Pooled | None  # of the external sites; None with fewer than two
    left_out: tuple[Any, ...]  # of the pooling, for want of a value or a standard error

    title = "Sites"

    def _tables(self) -> dict[str, tables.Builder]:
        estimates = [e for site in self.sites.values() for e in site.estimates.values()]
        changes = [d for site in self.sites.values() for d in site.changes.values()]
        return {
            "estimates": lambda: tables.columns(Estimate, estimates),
            "differences": lambda: tables.columns(Difference, changes),
        }

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the sites as a forest, under the pooled value, and return the axes."""
        rows = {}
        if (p := self.pooled) is not None:
            rows["Pooled"] = p.value, p.low, p.high
            rows["A new site"] = p.value, p.prediction_low, p.prediction_high
        estimates = [site.estimates[self.metric] for site in self.sites.values()]
        rows |= {text.group_name(e.group): (e.value, e.low, e.high) for e in estimates}
        return forest(ax, {None: rows}, estimates[0].title)

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """The forest, the sites and their pooled value."""
        sites = self.sites.values()
        columns = {
            "Site": [text.group_value(name) for name in self.sites],
            "Rows": [f"{site.sample.rows:,}" for site in sites],
        }
        for metric in next(iter(sites)).estimates:
            at_sites = (site.estimates[metric] for site in sites)
            columns[metric] = [
                Journal(digits).cell(e) if metric == self.metric else text.number(e.value)
                for e in at_sites
            ]
            columns[f"{metric} change"] = [
                Journal(digits).cell(s.changes.get(metric)) for s in sites
            ]
        blocks: list[Block] = [
            Figure(self.plot, f"{self.metric} by site", f"{self.metric} by site.", len(sites) + 2)
        ]
        blocks.append(Table(columns))
        if (p := self.pooled) is not None:
            at_new = SimpleNamespace(value=p.value, low=p.prediction_low, high=p.prediction_high)
            new = Journal(digits).parts(at_new)[1] or "undefined"
            blocks.append(
                f"Pooled over {p.n_sites} sites: {Journal(digits).cell(p)}; at a new site {new}; "
                f"I-squared {p.i_squared:.0%}. By {p.method}."
            )
        blocks += [f"Not pooled: {some(self.left_out)}"] * bool(self.left_out)
        yield Section(self.title, blocks)


def pool_sites(metric: str, sites: dict[Any, Site], external: Sequence[Any]) -> Sites:
    """Pool the external sites that have a value and an interval."""
    estimates = {name: sites[name].estimates[metric] for name in external}
    usable = {name: e for name, e in estimates.items() if math.isfinite(e.value) and e.low < e.high}
    pooled = None
    if len(usable) > 1:
        first = next(iter(usable.values()))
        pooled = pool([e.limits for e in usable.values()], first.bounds, first.confidence_level)
    return Sites(metric, sites, pooled, tuple(name for name in estimates if name not in usable))
