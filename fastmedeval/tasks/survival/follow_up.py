"""Who is at risk when, and the Kaplan-Meier weights that make up for censoring.

Only the order of times matters, so each becomes a *slot* among the *edges*: the times of events,
and a few others. An event at edge k has slot 2k, and a censoring from there to the next edge
2k + 1. A horizon is a *stop*: the first slot of those who outlasted it.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inference.units import UnitSums
from fastmedeval.inputs.ordering import flagged_rows, sort, take
from fastmedeval.kernels.columns.moments import look_up, sum_by_code
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.ranking.locate import WINDOW, build_index
from fastmedeval.kernels.survival.censoring import pass_through_censoring
from fastmedeval.tasks.binary.predictions import bins_among
from fastmedeval.tasks.binary.rows import Rows

CENSORED, EVENT, COMPETING = range(3)


def from_here_on(by_slot: Floats) -> Floats:
    """Add up each slot and all later ones. A 0 follows the last."""
    sums = np.zeros(len(by_slot) + 1)
    np.cumsum(by_slot[::-1], out=sums[-2::-1])
    return sums


class TimeOrder(NamedTuple):
    """The rows, and those with the event, each from the earliest on."""

    rows: Codes
    cases: Codes
    firsts: Codes  # the place of the first row that outlasted each case


@dataclass(frozen=True, eq=False)
class FollowUp:
    """The outcomes of some rows, which all models share."""

    slots: Codes
    status: Array
    n_slots: int
    weights: Floats | None

    @classmethod
    def of(
        cls, times: Floats, status: Array, marks: Floats, design: Design
    ) -> tuple[FollowUp, list[int]]:
        """Make edges of the events' times and of the `marks`, and give the marks' slots too."""
        is_censored = frozen(status == CENSORED)
        index = build_index(sort(np.append(take(times, flagged_rows(~is_censored)), marks)))
        rows, slots = Rows(is_censored, times, None), np.empty(len(times), np.int32)

        def place(piece: slice) -> None:
            slots[piece] = bins_among(index, rows.take(piece))

        parallel.run(place, parallel.chunks(len(times), 16), design.n_jobs)
        follow_up = cls(frozen(slots), status, 2 * (len(index.edges) - WINDOW + 1), design.weights)
        return follow_up, (2 * index.edges.searchsorted(marks, "right")).tolist()

    def subset(self, rows: Codes, design: Design) -> FollowUp:
        """Take some of the rows, which get censoring weights of their own."""

        def taken() -> FollowUp:
            slots, status = (take(x, rows, design.n_jobs) for x in (self.slots, self.status))
            return replace(self, slots=slots, status=status, weights=design.weights)

        return design.shared("follow-up", self, taken)

    def sum_by_slot(self, values: Floats | None, rows: Codes | None = None) -> Floats:
        """Add up a value, or 1, for each row or for each of some `rows`."""
        slots = self.slots if rows is None else take(self.slots, rows)
        return sum_by_code(slots, None if values is None else frozen(values), self.n_slots)

    @cached_property
    def _at_risk(self) -> Floats:
        return from_here_on(self.sum_by_slot(self.weights))

    @cached_property
    def censoring_weights(self) -> Floats:
        """One over the chance to be uncensored just before each edge; 0 once there is none."""
        before, after = self._at_risk[1:-2:2], self._at_risk[2:-1:2]
        factors = np.divide(before, after, out=(before == 0).astype(float), where=after > 0)
        return np.append(1.0, np.cumprod(factors))

    def reaches(self, stop: int) -> bool:
        """Tell whether the outcomes by a horizon can be known, as the last row was not censored."""
        return bool(self.censoring_weights[stop // 2] > 0)

    def weights_by(self, stop: int) -> Floats:
        """Weigh the rows whose outcome by a horizon is known, so that they stand for all."""
        by_slot = np.zeros(self.n_slots)
        by_slot[:stop:2] = self.censoring_weights[: (stop + 1) // 2]
        by_slot[stop:] = self.censoring_weights[stop // 2]
        return frozen(look_up(by_slot, self.slots, self.weights))

    def cases_by(self, stop: int) -> Bools:
        """Flag the rows that had the event by a horizon."""
        return frozen((self.status == EVENT) & (self.slots < stop))

    def _cases_by_edge(self) -> Floats:
        cases = flagged_rows(self.status == EVENT)
        weights = None if self.weights is None else take(self.weights, cases)
        return self.sum_by_slot(weights, cases)[::2]

    def case_over_control(self, stop: int) -> float:
        """Give the cases' mean censoring weight as a share of the controls' at a horizon."""
        cases, weights = self._cases_by_edge()[: (stop + 1) // 2], self.censoring_weights
        mean = np.sum(cases * weights[: len(cases)]) / cases.sum() if cases.any() else math.inf
        return float(min(mean / weights[stop // 2], 1))

    def incidence(self) -> Floats:
        """Give the Aalen-Johansen estimate of the risk by each edge; NaN where it is not known."""
        risks = np.cumsum(self._cases_by_edge() * self.censoring_weights) / self._at_risk[0]
        return np.where(self.censoring_weights > 0, risks, np.nan)

    def risk_by(self, stop: int) -> float:
        """Give that estimate at a horizon."""
        return float(self.incidence()[(stop - 1) // 2]) if self.reaches(stop) else np.nan

    def censoring_influence(self, by_slot: Floats, stop: int, design: Design) -> UnitSums:
        """Give what each unit does to a statistic through the censoring weights.

        `by_slot` is the statistic's derivative by the logarithm of each slot's censoring weight.
        It is overwritten.
        """
        pass_through_censoring(self._at_risk, stop, table := by_slot)
        slots = self.slots

        def add(chunk: Chunk, out: Floats) -> None:
            chunk.add(look_up(table, frozen(slots[chunk.rows]), chunk.weights), out)

        return UnitSums(design, 1, add)

    @cached_property
    def in_order(self) -> TimeOrder:
        """Those censored at an event's time come after it."""
        rows, starts = group_rows(self.slots, self.n_slots)
        cases = take(rows, flagged_rows(take(self.status, rows) == EVENT))
        firsts = starts[1:].take(take(self.slots, cases)).astype(np.int32)
        return TimeOrder(frozen(rows), cases, frozen(firsts))

    @cached_property
    def has_competing(self) -> bool:
        """Whether any row had a competing event."""
        return bool(self.status.max() == COMPETING)
