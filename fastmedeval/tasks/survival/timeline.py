"""The times at which a study looks at its cohort: the horizons, and those of its figures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Floats, frozen
from fastmedeval.inference.design import Design
from fastmedeval.results.rows import STEPS_A_TICK
from fastmedeval.tasks.survival.follow_up import FollowUp

_MOST_TICKS, _N_LOOKS = 5, 10


class Timeline(NamedTuple):
    """Times, each with its place among the slots."""

    stops: dict[float | None, int]  # of the horizons; None stands for all of the follow-up
    looks: dict[float, int]  # the stops of the AUROC over time
    grid: dict[float, int]  # the first slot at each of many equal steps


def _grid(end: float) -> Floats:
    """Step up to `end`, so that the ticks fall on round numbers."""
    unit = 10.0 ** math.floor(math.log10(end / _MOST_TICKS)) if end else 1.0
    ticks = [end / n for n in (5, 4, 3) if end >= n and end % n == 0]
    tick = next(iter(ticks), None) or unit * next(
        k for k in (1, 2, 2.5, 5, 10) if k * unit * (_MOST_TICKS + 1) > end
    )
    steps = np.arange((_MOST_TICKS + 1) * STEPS_A_TICK) * tick / STEPS_A_TICK
    return np.union1d(steps[steps <= end], [end])


def lay_out(
    times: Floats, status: Array, horizons: Sequence[float], design: Design
) -> tuple[FollowUp, Timeline]:
    """Turn the times into slots. A horizon must not lie past the last follow-up."""
    last = float(times.max())
    if (end := max(horizons, default=last)) > last:
        raise ValueError(
            f"the horizon {end:g} is past the last follow-up, which is at {last:g}; "
            "is it in the unit of the times?"
        )
    looks = horizons if horizons[1:] else (end * np.arange(1, _N_LOOKS + 1) / _N_LOOKS).tolist()
    looks = sorted(min(look, end) for look in looks)[: None if horizons else -1]
    ends, grid = np.array([*horizons, *looks]), _grid(end)
    # Where nobody is followed past a horizon, those censored at it are the controls.
    marks = np.append(np.where(ends < last, np.nextafter(ends, math.inf), ends), grid)
    status = frozen(status * (times <= end))  # what happens later makes no edge
    follow_up, slots = FollowUp.of(times, status, marks, design)
    stop_of = {
        time: slot + (time == last) for time, slot in zip(ends.tolist(), slots, strict=False)
    }
    stops: dict[float | None, int] = {horizon: stop_of[horizon] for horizon in horizons}
    return follow_up, Timeline(
        stops or {None: follow_up.n_slots - 1},
        {look: stop_of[look] for look in looks},
        dict(zip(grid.tolist(), slots[len(ends) :], strict=True)),
    )
