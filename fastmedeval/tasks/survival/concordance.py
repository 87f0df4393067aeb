"""Harrell's and Uno's C: how often a case has a higher risk than one who did not fare as badly."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.influence import Influence, unbiasing
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import count_and_size
from fastmedeval.inputs.ordering import flagged_rows, sort, take
from fastmedeval.kernels.ranking.locate import WINDOW, build_index
from fastmedeval.kernels.resampling.lanes import STRIP
from fastmedeval.kernels.survival.concordance import (
    Pairs,
    add_outranking,
    concordance_lanes,
    tree_levels,
    weigh_outranked,
)
from fastmedeval.tasks.binary.predictions import slots_among
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.survival.cohort import AtHorizon, CensoredScorer
from fastmedeval.tasks.survival.follow_up import COMPETING, FollowUp

HARRELL, UNO = False, True  # whether pairs are weighted for censoring


class _Sweep(NamedTuple):
    """The cases against those who outlasted them, or against earlier competing events."""

    cases: Codes
    rows: Codes
    pairs: Pairs
    # In Uno's C, a pair has the censoring weights of its case and of its row to these powers.
    powers: tuple[int, int]

    def case_weights(self, follow_up: FollowUp, is_uno: bool) -> Floats:
        weights = _weights(follow_up, self.cases, self.powers[0] * is_uno)
        return frozen(np.ones(len(self.cases))) if weights is None else weights

    def row_weights(self, follow_up: FollowUp, is_uno: bool) -> Floats | None:
        return _weights(follow_up, self.rows, self.powers[1] * is_uno)


def _weights(follow_up: FollowUp, rows: Codes, power: int) -> Floats | None:
    weights = None if follow_up.weights is None else take(follow_up.weights, rows)
    if not power:
        return weights
    factors = follow_up.censoring_weights.take(take(follow_up.slots, rows) // 2) ** power
    return frozen(factors if weights is None else factors * weights)


def _ranks(data: AtHorizon, cases: Codes) -> tuple[Codes, int]:
    """Give each row an odd rank if a case has its score, and else the even one between."""
    scores = data.risks.rows.scores
    rows = Rows(np.zeros(len(scores), bool), scores, None)
    index = build_index(sort(rows.scores.take(cases)))
    ranks, n_edges = np.empty(len(rows.scores), np.int32), len(index.edges) - WINDOW

    def place(piece: slice) -> None:
        ranks[piece] = 2 * n_edges - 2 * slots_among(index, rows.take(piece)).view(np.uint32) // 3

    parallel.run(place, parallel.chunks(len(ranks), 16), data.design.n_jobs)
    return frozen(ranks), 2 * n_edges + 1


class ConcordanceScorer(CensoredScorer[AtHorizon, bool]):
    """`Metric.compute` says which of the two is meant."""

    @cached_property
    def _sweeps(self) -> list[_Sweep]:
        follow_up, n_jobs = self.data.follow_up, self.data.design.n_jobs
        rows, cases, firsts = follow_up.in_order
        cases = cases[: take(follow_up.slots, cases).searchsorted(self.data.stop)]
        ranks, n_ranks = _ranks(self.data, cases)

        def sweep(cases: Codes, firsts: Array, rows: Codes, powers: tuple[int, int]) -> _Sweep:
            cases, firsts, rows = (
                frozen(np.ascontiguousarray(x, np.int32)) for x in (cases, firsts, rows)
            )
            pairs = Pairs(
                take(ranks, cases), firsts, take(ranks, rows, n_jobs), tree_levels(n_ranks)
            )
            return _Sweep(cases, rows, pairs, powers)

        sweeps = [sweep(cases, firsts := firsts[: len(cases)], rows, (2, 0))]
        if follow_up.has_competing:
            places = flagged_rows(take(follow_up.status, rows) == COMPETING)
            n_later = len(places) - places.searchsorted(firsts)
            sweeps.append(sweep(cases[::-1], n_later[::-1], rows[places[::-1]], (1, 1)))
        return sweeps

    def _by_case(self, follow_up: FollowUp, is_uno: bool) -> list[Floats]:
        """Give each sweep's `[2, case]`: the weight of the concordant pairs, and of all."""
        found = [weigh_outranked(s.pairs, s.row_weights(follow_up, is_uno)) for s in self._sweeps]
        for sweep, by_case in zip(self._sweeps, found, strict=True):
            by_case *= sweep.case_weights(follow_up, is_uno)
        return found

    @cached_property
    def _observed(self) -> list[list[Floats]]:
        return [self._by_case(self.data.follow_up, is_uno) for is_uno in self.computes]

    @staticmethod
    def _share(by_case: list[Floats]) -> tuple[float, float]:
        """Give the concordance, and the weight of all pairs."""
        concordant, comparable = np.sum([of_sweep.sum(axis=1) for of_sweep in by_case], axis=0)
        return min(concordant / comparable, 1.0), comparable

    def values(self) -> Floats:
        """Without a pair there is none."""
        return np.array([self._share(by_case)[0] for by_case in self._observed])

    def values_of(self, replicate: AtHorizon) -> Floats:
        """The orders of times and scores stay the same."""
        found = (self._by_case(replicate.follow_up, is_uno) for is_uno in self.computes)
        return np.array([self._share(by_case)[0] for by_case in found])

    def resampler(self, row_units: Codes) -> Resampler:
        """Harrell's C without competing events takes many lanes in one sweep."""
        (sweep, *others), follow_up = self._sweeps, self.data.follow_up
        if others or UNO in self.computes:
            return super().resampler(row_units)
        units = take(row_units, sweep.cases), take(row_units, sweep.rows)
        weights = sweep.case_weights(follow_up, HARRELL), sweep.row_weights(follow_up, HARRELL)

        def score(draws: Draws) -> Floats:
            tree = draws.scratch.empty((int(sweep.pairs.levels[-1]) * STRIP,), float)
            found = concordance_lanes(draws.counts, sweep.pairs, units, *weights, tree)
            return np.tile(np.minimum(found, 1), (len(self.requests), 1))

        return score

    def influence(self, index: int) -> Influence:
        """Add up each row's pairs, as a case and as the other side."""
        follow_up, design, is_uno = self.data.follow_up, self.data.design, self.computes[index]
        value, comparable = self._share(self._observed[index])
        by_row, by_slot = np.zeros(design.n_rows), np.zeros(follow_up.n_slots * is_uno)

        # The competing events go first, while `by_row` holds nothing else of theirs.
        for sweep, (concordant, compared) in zip(
            self._sweeps[::-1], self._observed[index][::-1], strict=True
        ):
            weights = sweep.case_weights(follow_up, is_uno), sweep.row_weights(follow_up, is_uno)
            add_outranking(sweep.pairs, *weights, value, sweep.rows, by_row)
            del weights
            excess = concordant - value * compared
            if is_uno:
                by_slot += sweep.powers[0] * follow_up.sum_by_slot(excess, sweep.cases)
            if is_uno and sweep.powers[1]:
                by_slot += follow_up.sum_by_slot(by_row[sweep.rows], sweep.rows)
            np.add.at(by_row, sweep.cases, excess)
        parts = [Influence.of_rows(by_row, design)]
        if is_uno:
            parts.append(
                Influence.of(follow_up.censoring_influence(by_slot, self.data.stop, design), [1])
            )
        # As DeLong's does, the variance takes n - 1 from the cases and not from all units.
        scale = math.sqrt(unbiasing(self.support(index).count) / unbiasing(design.n_units))
        return Influence.combined(parts, [scale / comparable] * len(parts))

    def support(self, index: int) -> Support:
        """It rests on the cases, and on all rows as the other side."""
        seen, (count, size) = self.data.as_seen, count_and_size(self.data.design)
        support = Support.of_two_samples((seen.class_units[0], count), (seen.class_sizes[0], size))
        return replace(support, is_delong=False)
