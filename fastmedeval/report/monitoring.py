"""The result of `fastmedeval.monitor`."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastmedeval.messages import some
from fastmedeval.report import methods, text
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Figure, Section, Table, notes_section
from fastmedeval.report.presentable import Presentable
from fastmedeval.results import tables
from fastmedeval.results.rows import Study
lazy from fastmedeval.report.plots.summaries import monitoring

DRIFT = "score_drift"


@dataclass(frozen=True)
class Look:
    """One signal in one window, against the reference. NaN where the window has no data."""

    start: datetime.date
    end: datetime.date  # the last day
    signal: str  # a metric, or "score_drift"
    rows: int
    unlabelled: int
    threshold: float | None  # for drift, the reference's quantile at which it is clearest
    reference: float
    value: float  # for drift, the share of scores at or above the threshold
    low: float
    high: float
    change: float
    change_low: float
    change_high: float
    pvalue: float
    alarm: bool
    alternative: str | None = None  # of the test of no change
    method: str | None = None  # of that test, and of the change's interval


@dataclass(frozen=True, repr=False)
class Monitoring(Presentable):
    """Every look in order of time. An alarm is a p-value below `alarm_level`."""

    looks: tuple[Look, ...]
    reference_rows: int
    false_alarm_rate: float  # of any alarm in `horizon` periods, if nothing changes
    horizon: int
    alarm_level: float
    confidence_level: float
    notes: tuple[str, ...]
    study: Study

    @property
    def alarms(self) -> tuple[Look, ...]:
        """The looks that raised an alarm."""
        return tuple(look for look in self.looks if look.alarm)

    title = "Monitoring"

    def _tables(self) -> dict[str, tables.Builder]:
        return {"looks": lambda: tables.columns(Look, self.looks)}

    def plot(self, signal: str | None = None, *, ax: Any = None) -> Any:
        """Draw a signal over time, by default the first metric, and return the axes."""
        signals = list(dict.fromkeys(look.signal for look in self.looks))
        signal = signal or signals[len(signals) > 1]
        if signal not in signals:
            raise KeyError(f"no signal {signal!r}; there are {some(signals)}")
        looks = [look for look in self.looks if look.signal == signal]
        quantity = "Change in the share of high scores" if signal == DRIFT else signal
        return monitoring(ax, looks, quantity, of_change=signal == DRIFT)

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """The verdict, a chart of each signal, and every look."""
        looks = self.looks
        yield Section(
            "Summary",
            [
                f"{len(self.alarms):,} of {len(looks):,} looks raised an alarm, against a "
                f"reference of {self.reference_rows:,} rows."
            ],
        )
        yield notes_section(self.notes)
        signals = dict.fromkeys(look.signal for look in looks)
        interval = f"{text.percent(self.confidence_level)} interval"
        charts = [
            Figure(partial(self.plot, s), s, f"{s} by window, with its {interval}.")
            for s in signals
        ]
        yield Section("Figures", charts)
        columns = {
            "Window": [f"{look.start} to {look.end}" for look in looks],
            "Rows": [f"{look.rows:,}" for look in looks],
            "Unlabelled": [f"{look.unlabelled:,}" * bool(look.unlabelled) for look in looks],
            "Signal": [look.signal for look in looks],
            "Reference": [text.number(look.reference) for look in looks],
            "Value": [Journal(digits).cell(look) for look in looks],
            "p": [text.probability(look.pvalue) for look in looks],
            "Test": [text.sides(look.alternative) for look in looks],
            "Alarm": ["ALARM" * look.alarm for look in looks],
        }
        yield Section("Windows", [Table(columns)])
        rule = (
            f"An alarm is p < {self.alarm_level:.2g}. If nothing changes, the chance of any alarm "
            f"in {self.horizon} periods is about {text.percent(self.false_alarm_rate)} or less. "
            "Drift is the clearest change in the share of scores above a quantile of the reference."
        )
        tests = methods.by_method((look.signal, look.method) for look in looks if look.method)
        tested = f"Each p-value is of no change from the reference, without a margin. {tests}"
        yield Section("Methods", [" ".join([rule, *methods.sampling(self.study)]), tested])
