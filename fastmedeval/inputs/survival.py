"""Times to an event, their status, the horizons, and each horizon's column of risks."""

import datetime
import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Column, Floats, Scores, frozen
from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import (
    all_within,
    as_column,
    as_numbers,
    contiguous,
    find_missing,
    reject,
    reject_missing,
)
from fastmedeval.inputs.dates import as_days
from fastmedeval.inputs.matrices import as_columns
from fastmedeval.inputs.spelling import canonical
from fastmedeval.messages import some

MAX_HORIZONS = 100
_DAY = np.timedelta64(1, "D")
_DURATION = datetime.timedelta | np.timedelta64
_CODES = "0 is censored, 1 is the event, and 2 and up are competing events"


def named_dates(time: Any) -> Any:
    """Give a pair of columns their names, and leave anything else as it is."""
    is_pair = isinstance(time, tuple | list) and len(time) == 2
    if is_pair and all(hasattr(end, "__len__") and not isinstance(end, str) for end in time):
        return dict(zip(("start", "end"), time, strict=True))
    return time


def _days(durations: Array, argument: str) -> Floats:
    if np.datetime_data(durations.dtype)[0] in ("Y", "M", "generic"):
        raise InputError(
            argument, f"{argument} is in months or years, whose length varies; give it in days"
        )
    return np.asarray(durations / _DAY)


def as_times(time: Any) -> tuple[Scores, bool]:
    """Give the times, and whether they are the days of durations or of `named_dates`."""
    if isinstance(time, Mapping):
        if time.keys() != {"start", "end"}:
            raise InputError("time", "time must be one column, or a pair of columns of dates")
        start = as_days(time["start"], "time[0]", None)
        array = as_days(time["end"], "time[1]", len(start)) - start
        reject(array < 0 * _DAY, "time[1]", "date{s} before the start of follow-up")
    else:
        array = as_column(time, "time")
    if array.dtype.kind == "M" or isinstance(array[0], datetime.date):
        raise InputError(
            "time", "time holds dates; pass those of the start too, as time=(start, end)"
        )
    if array.dtype == object and any(isinstance(value, _DURATION) for value in array):
        reject_missing(find_missing(array), "time")
        is_other = np.array([not isinstance(value, _DURATION) for value in array])
        reject(is_other, "time", "value{s} among its durations that are of another type")
        array = array.astype("timedelta64[us]")
    is_duration = array.dtype.kind == "m"
    times = as_numbers(_days(array, "time") if is_duration else array, "time", None)
    if not all_within(times, 0.0, math.inf):
        reject(times < 0, "time", "negative value{s}")
    return times, is_duration


def as_status(event: Column, n_rows: int) -> Array:
    """Give 0 for censored, 1 for the event and 2 for any competing one."""
    codes = as_column(event, "event", n_rows)
    if codes.dtype.kind not in "biuf":
        reject_missing(find_missing(codes := codes.astype(object)), "event")
        unknown = np.array([not isinstance(code, Real | np.bool_) for code in codes])
        reject(unknown, "event", "unknown code{s}", f"It is {codes[unknown.argmax()]!r}; {_CODES}")
        codes = codes.astype(float)
    if codes.dtype.kind == "f" or codes.min() < 0:
        reject_missing(np.isnan(codes), "event")
        unknown = (codes < 0) | (codes != np.floor(codes)) | np.isinf(codes)
        reject(unknown, "event", "unknown code{s}", f"It is {codes[unknown.argmax()]:g}; {_CODES}")
    return frozen(contiguous(codes if codes.max() <= 2 else np.minimum(codes, 2), np.uint8))


def _as_horizon(horizon: Any, in_days: bool) -> float:
    if isinstance(horizon, _DURATION):
        if not in_days:
            raise InputError(
                "horizon", "horizon is a duration, but the times are numbers of an unknown unit"
            )
        horizon = _days(np.array(np.timedelta64(horizon)), "horizon").item()
    if isinstance(horizon, bool) or not (
        isinstance(horizon, Real) and 0 < float(horizon) < math.inf
    ):
        raise ValueError(f"a horizon must be a positive number or duration, not {horizon!r}")
    return int(number) if (number := float(horizon)).is_integer() else number


def as_horizons(horizon: Any, in_days: bool) -> list[float]:
    """Give the horizons as numbers in the unit of the times, in the order given."""
    if getattr(horizon, "ndim", None) == 0:
        horizon = canonical(horizon[()])
    is_several = hasattr(horizon, "__len__") and not isinstance(horizon, str)
    given = [] if horizon is None else list(horizon) if is_several else [horizon]
    if len(given) > MAX_HORIZONS:
        raise ValueError(f"there are {len(given):,} horizons; the limit is {MAX_HORIZONS}")
    horizons = [_as_horizon(each, in_days) for each in given]
    if len(set(horizons)) < len(horizons):
        raise ValueError("a horizon is given twice")
    return horizons


def _horizon_in(name: Any, in_days: bool) -> float | None:
    """Read a horizon off a column's name, if that is one or holds just one number."""
    if isinstance(name, Real | _DURATION):
        return _as_horizon(name, in_days) if name else 0
    numbers = re.findall(r"\d+(?:\.\d+)?", str(name))
    return float(numbers[0]) if len(numbers) == 1 else None


def horizons_in(names: Sequence[Any], horizons: Sequence[Any], in_days: bool = False) -> list[Any]:
    """Give each column's horizon. Their names must hold all of them."""
    found = [_horizon_in(name, in_days) for name in names]
    if len(found) != len(horizons) or set(found) != set(horizons):
        raise ValueError(
            f"the columns of risks are {some(names)}, which do not name the horizons "
            f"{some(horizons) or 'because there are none'}. To pair them in their order, pass "
            "{horizon: column} or a matrix; on the command line, add --by-position"
        )
    return found


def columns_by_horizon(
    risk: Any, argument: str, horizons: Sequence[float], in_days: bool
) -> dict[str, Column]:
    """Give one column for all horizons, or one for each in their order, by its name in messages."""
    is_nested = isinstance(risk, list | tuple) and len(risk) > 0 and np.ndim(risk[0]) > 0
    shape: tuple[int, ...] = np.shape(risk) if is_nested else getattr(risk, "shape", ())
    if not isinstance(risk, Mapping) and (len(shape) < 2 or shape[1] == 1):
        return {argument: risk}
    headings, columns = as_columns(risk, argument)
    if headings is None:
        if len(columns) != len(horizons):
            raise InputError(
                argument, f"{argument} has {len(columns)} columns for {len(horizons)} horizons"
            )
        return {f"{argument}[:, {i}]": column for i, column in enumerate(columns)}
    found = horizons_in(headings, horizons, in_days)
    places = map(found.index, horizons)
    return {f"{argument}[{headings[place]!r}]": columns[place] for place in places}
