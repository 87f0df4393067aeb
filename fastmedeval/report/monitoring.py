"""The result of `fastmedeval.monitor`."""

import datetime
from dataclasses import dataclass
from typing import Any

from fastmedeval.messages import optional
from fastmedeval.report import tables, text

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


@dataclass(frozen=True, repr=False)
class Monitoring:
    """Every look in order of time. An alarm is a p-value below `alarm_level`."""

    looks: tuple[Look, ...]
    reference_rows: int
    false_alarm_rate: float  # of any alarm in `horizon` periods, if nothing changes
    horizon: int
    alarm_level: float
    confidence_level: float
    notes: tuple[str, ...]

    @property
    def alarms(self) -> tuple[Look, ...]:
        """The looks that raised an alarm."""
        return tuple(look for look in self.looks if look.alarm)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON's types."""
        return tables.stored(self)

    def to_pandas(self) -> Any:
        """The looks as a pandas frame."""
        return optional("pandas", "pandas").DataFrame(tables.columns(Look, self.looks))

    def to_polars(self) -> Any:
        """The looks as a Polars frame."""
        return optional("polars", "polars").DataFrame(tables.columns(Look, self.looks))

    def __repr__(self) -> str:
        looks = self.to_dict()["looks"]
        columns = {
            "Window": [f"{look['start']} to {look['end']}" for look in looks],
            "Rows": [f"{look['rows']:,}" for look in looks],
            "Unlabelled": [f"{look['unlabelled']:,}" * bool(look["unlabelled"]) for look in looks],
            "Signal": [look["signal"] for look in looks],
            "Reference": [text.number(look["reference"]) for look in looks],
            "Value": [text.with_interval(look) for look in self.looks],
            "p": [text.probability(look["pvalue"]) for look in looks],
            "Alarm": ["ALARM" * look["alarm"] for look in looks],
        }
        rule = (
            f"An alarm is p < {self.alarm_level:.2g}. If nothing changes, the chance of any "
            f"alarm in {self.horizon} periods is about {100 * self.false_alarm_rate:g}% or less."
        )
        notes = [line for note in self.notes for line in text.paragraph("Note: ", note)]
        return "\n".join([*text.grid(columns), "", *text.paragraph("", rule), *notes])
