"""One model's risks beside the follow-up, and what they are at one horizon."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Scorer
from fastmedeval.engine.task import Data
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inputs.ordering import flagged_rows
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.survival.follow_up import FollowUp


class View(NamedTuple):
    """A horizon, its column of risks, and perhaps only the rows within a window of those."""

    stop: int
    column: int
    window: tuple[float, float] = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Followed:
    """Some rows that were followed, and their sampling."""

    follow_up: FollowUp
    design: Design

    def under(self, counts: Array) -> Self:
        """Count each row so often, in a replicate that runs on one of several threads already."""
        design = replace(self.design, weights=frozen(self.design.weigh(counts)), n_jobs=1)
        follow_up = replace(self.follow_up, weights=design.weights)
        return replace(self, follow_up=follow_up, design=design)


@dataclass(frozen=True, eq=False)
class AtHorizon(Followed):
    """The rows as they stand at one horizon."""

    stop: int
    risks: Predictions

    def _labelled(self, design: Design) -> Predictions:
        labels = self.design.shared(
            f"cases by {self.stop}", self.follow_up, lambda: self.follow_up.cases_by(self.stop)
        )
        return replace(
            self.risks, rows=Rows(labels, self.risks.rows.scores, design.weights), design=design
        )

    @cached_property
    def as_seen(self) -> Predictions:
        """The cases against all other rows, with no regard to censoring."""
        return self._labelled(self.design)

    @cached_property
    def outcomes(self) -> Predictions:
        """The cases against the controls, weighted so that they stand for the censored too."""

        def weighted() -> Design:
            return replace(self.design, weights=self.follow_up.weights_by(self.stop))

        return self._labelled(self.design.shared(f"known by {self.stop}", self.follow_up, weighted))


@dataclass(frozen=True, eq=False)
class Cohort(Followed, Data):
    """The follow-up, and one model's columns of risks."""

    risks: tuple[Predictions, ...]
    horizons: Mapping[float | None, View]  # None stands for all of the follow-up

    def subset(self, rows: Codes, design: Design) -> Self:
        """Take some of the rows."""
        risks = tuple(column.subset(rows, design) for column in self.risks)
        return replace(
            self, follow_up=self.follow_up.subset(rows, design), risks=risks, design=design
        )

    @property
    def has_probabilities(self) -> bool:
        """Whether each horizon has a column of its own, with risks from 0 to 1."""
        has_own = None not in self.horizons and len(self.risks) == len(self.horizons)
        return has_own and all(risks.is_probability for risks in self.risks)

    @cached_property
    def _views(self) -> dict[View, AtHorizon]:
        return {}

    def view(self, key: View) -> AtHorizon:
        """Look at one horizon. The rows within a window get censoring weights of their own."""
        risks = self.risks[key.column]
        if key != View(key.stop, key.column):
            (low, high), scores = key.window, risks.risks(risks.rows)
            rows = flagged_rows((low <= scores) & (scores < high))
            design = self.design.subset(rows)
            follow_up = self.follow_up.subset(rows, design)
            return AtHorizon(follow_up, design, key.stop, risks.subset(rows, design))
        return self._views.setdefault(key, AtHorizon(self.follow_up, self.design, key.stop, risks))

    def count_events(self) -> int:
        """Count the events by the last horizon."""
        return self.view(max(self.horizons.values())).as_seen.count_events()

    def count_event_units(self) -> int:
        """Count the clusters with one."""
        return self.view(max(self.horizons.values())).as_seen.count_event_units()


class CensoredScorer[ScorerData: Followed, Compute](Scorer[ScorerData, Compute]):
    """Has influence values, and estimates the censoring weights again in each replicate."""

    def values_of(self, replicate: ScorerData) -> Floats:
        """Score the same rows under other weights."""
        return type(self)(replicate, self.requests).values()

    def resampler(self, row_units: Codes) -> Resampler:
        """Score one lane after another."""

        def score(draws: Draws) -> Floats:
            scores = np.empty((len(self.requests), LANES))
            for lane, counts in draws.rows(row_units):
                scores[:, lane] = self.values_of(self.data.under(counts))
            return scores

        return score

    def needs_replicates(self, index: int) -> bool:
        """The variance has a closed form."""
        return False
