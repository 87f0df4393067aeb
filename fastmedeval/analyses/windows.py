"""Calendar windows after a reference span, as an attribute for `by=`."""

import datetime
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from fastmedeval.arrays import Array, Codes, frozen
from fastmedeval.engine.groups import MAX_GROUPS, Attribute, Grouping
from fastmedeval.engine.options import check_integer
from fastmedeval.errors import check_choice
from fastmedeval.inference.design import Design

Period = Literal["day", "week", "month", "quarter", "year"]
# NumPy's unit, the units in a period, and the shift that puts Monday first.
_UNITS = {
    "day": ("D", 1, 0),
    "week": ("D", 7, 3),
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("Y", 1, 0),
}
REFERENCE = "reference"
MAX_WINDOW = 366
Span = tuple[datetime.date, datetime.date]


def period_numbers(days: Array, period: Period) -> Array:
    """Consecutive periods get consecutive numbers. Weeks start on Monday."""
    unit, length, offset = _UNITS[period]
    return np.asarray((days.astype(f"datetime64[{unit}]").astype(np.int64) + offset) // length)


def period_start(number: int, period: Period) -> datetime.date:
    """A period's first day."""
    unit, length, offset = _UNITS[period]
    start: datetime.date = (
        np.array(number * length - offset, f"datetime64[{unit}]").astype("datetime64[D]").item()
    )
    return start


@dataclass(frozen=True)
class Windows(Grouping):
    """Code 0 is the reference, and the periods after it count up from 1."""

    codes: Codes
    spans: dict[Span, range]  # by first and last day

    @classmethod
    def after(cls, days: Array, first_day: np.datetime64, period: Period, window: int) -> Windows:
        """One window ends with each period from `first_day` on. None reaches back before it."""
        check_choice("period", period, get_args(Period))
        check_integer("window", window, 1, MAX_WINDOW)
        monitored = days >= first_day
        if monitored.all() or not monitored.any():
            raise ValueError(
                f"start={first_day} must leave rows on both sides, the earlier ones as the "
                f"reference; the dates run from {days.min()} to {days.max()}"
            )
        first = int(period_numbers(np.array(first_day), period))
        codes = np.where(monitored, period_numbers(days, period) - first + 1, 0)
        if (n_periods := int(codes.max())) > MAX_GROUPS:
            raise ValueError(
                f"the dates run to {days.max()}, over more than {MAX_GROUPS:,} periods"
            )
        spans, earliest = {}, datetime.date.fromisoformat(str(first_day))
        for last in range(1, n_periods + 1):
            periods_covered = range(max(last - window + 1, 1), last + 1)
            start = max(period_start(first + periods_covered.start - 1, period), earliest)
            spans[start, period_start(first + last, period) - datetime.timedelta(days=1)] = (
                periods_covered
            )
        return cls(frozen(codes.astype(np.int32)), spans)

    def count(self, rows: Array | slice) -> dict[Span, int]:
        """How many of these rows each window has."""
        sizes = np.bincount(self.codes[rows], minlength=len(self.spans) + 1)
        return {
            span: int(sizes[covered.start : covered.stop].sum())
            for span, covered in self.spans.items()
        }

    def take(self, rows: Array | slice) -> Windows:
        """Keep the windows of some of the rows."""
        return Windows(frozen(self.codes[rows]), self.spans)

    def attribute(self, argument: str, design: Design) -> Attribute:
        """The reference and the windows that have rows."""
        filled = {span: self.spans[span] for span, size in self.count(slice(None)).items() if size}
        return Attribute(self.codes, {REFERENCE: range(1), **filled}, has_all_gaps=False)
