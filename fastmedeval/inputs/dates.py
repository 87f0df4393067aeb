"""Dates of any type as calendar days."""

import contextlib
import datetime
import re

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import as_column, reject, reject_missing

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ])")


def _day(value: object) -> np.datetime64:
    """The day on the value's own clock; NaT unless it is plainly a date."""
    if isinstance(value, datetime.date | np.datetime64):
        value = str(value)
    if isinstance(value, str) and (found := _ISO_DATE.match(value.strip())):
        with contextlib.suppress(ValueError):
            return np.datetime64(found[0], "D")
    return np.datetime64("NaT", "D")


def as_days(values: Column, argument: str, n_rows: int | None) -> Array:
    """Convert to `datetime64[D]`. A time with a zone counts for the day in that zone."""
    if getattr(getattr(values, "dtype", None), "tz", None):  # pandas
        values = (values.dt if hasattr(values, "dt") else values).tz_localize(None)
    elif getattr(getattr(values, "dtype", None), "time_zone", None):  # Polars
        values = values.dt.date()
    elif getattr(getattr(values, "type", None), "tz", None):  # Arrow
        values = values.cast("date32", safe=False)
    array = as_column(values, argument, n_rows)
    if array.dtype.kind == "M":
        reject_missing(np.isnat(array), argument)
        return array.astype("datetime64[D]")
    distinct = as_categories(array, argument, n_rows)
    days = np.array([_day(name) for name in distinct.names()])[distinct.codes]
    advice = f"It is {array[np.argmax(np.isnat(days))]!r}; pass dates, or text such as '2024-03-01'"
    reject(np.isnat(days), argument, "value{s} that cannot be read as a date", advice)
    return days
