"""Binary metrics at a horizon, by weighting the rows whose outcome is known."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.engine.metric import AnyScorer, Metric, Request
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import Limits
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import PerUnit
from fastmedeval.tasks.binary.selection import REGISTRY as BINARY
from fastmedeval.tasks.binary.table import Share
from fastmedeval.tasks.survival.cohort import AtHorizon, CensoredScorer, Cohort

NOT_FOLLOWED = "follow-up ends before the horizon"


class WeightedScorer(CensoredScorer[AtHorizon, Metric[Any]]):
    """Has a binary scorer do the work, and adds the uncertainty of the censoring weights."""

    @classmethod
    def batch(cls, request: Request) -> object:
        """Each point of a curve goes alone, which keeps its passes narrow."""
        return request if request.point else request.metric.compute.scorer

    @cached_property
    def _binary(self) -> AnyScorer:
        requests = [replace(request, metric=request.metric.compute) for request in self.requests]
        return self.computes[0].scorer(self.data.outcomes, requests)

    def values(self) -> Floats:
        """All is NaN if the last row was censored before the horizon."""
        if not self.data.follow_up.reaches(self.data.stop):
            return np.full(len(self.requests), math.nan)
        return self._binary.values()

    def with_censoring(self, index: int) -> Influence:
        """Give a request's influence values."""
        direct, follow_up, design = (
            self._binary.influence(index),
            self.data.follow_up,
            self.data.design,
        )
        assert direct is not None
        by_slot = follow_up.sum_by_slot(direct.parts[0].by_row())
        sums = follow_up.censoring_influence(by_slot, self.data.stop, design)
        indirect = Influence((PerUnit(sums.weighted([1]), design, is_influence=True),))
        return Influence.combined([indirect, direct], [1.0, 1.0])

    def influence(self, index: int) -> Influence | None:
        """A point of a curve is compared with nothing, so it need not hold on to them."""
        return None if self.requests[index].point else self.with_censoring(index)

    def auxiliary(self) -> Iterable[PerUnit]:
        """List what the binary limits need."""
        return () if self.requests[0].point else self._binary.auxiliary()

    @cached_property
    def _case_over_control(self) -> float:
        return self.data.follow_up.case_over_control(self.data.stop)

    def support(self, index: int) -> Support | None:
        """Take the binary metric's."""
        support, compute = self._binary.support(index), self.computes[index].compute
        if support and isinstance(compute, Share) and not compute.has_fixed_trials:
            # An unseen control would weigh more than the cases that a predictive value rests on.
            support = replace(support, size=support.size * self._case_over_control)
        return support and replace(support, is_delong=False)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Take the binary metric's method, with the whole variance."""
        influence, support = statistic.influence or self.with_censoring(index), self.support(index)
        statistic = replace(statistic, influence=influence, design=self.data.outcomes.design)
        if support and support.has_two_samples:
            return statistic.pseudo_patient(support)
        if support and isinstance(self.computes[index].compute, Share):
            return statistic.share(method, support)
        return self._binary.limits(index, method, statistic)


def weighted(binary: Metric[Any], **changes: Any) -> Metric[Metric[Any]]:
    """Make a binary metric one at a horizon."""
    undefined = f"{NOT_FOLLOWED}, or {binary.undefined}"
    changes |= {"scorer": WeightedScorer, "compute": binary, "methods": (), "undefined": undefined}
    return replace(binary, **changes)


def _alone(name: str, data: AtHorizon) -> WeightedScorer:
    return WeightedScorer(data, [Request(weighted(BINARY.metrics[name]), name)])


class ObservedExpectedScorer(CensoredScorer[AtHorizon, None]):
    """The expected risk is the mean of all rows, censored or not."""

    @cached_property
    def _observed(self) -> WeightedScorer:
        return _alone("prevalence", self.data)

    @cached_property
    def _expected(self) -> AnyScorer:
        request = BINARY.request("mean_score")
        return request.metric.scorer(self.data.as_seen, [request])

    def values(self) -> Floats:
        """Divide the two."""
        return np.repeat(self._observed.values() / self._expected.values(), len(self.requests))

    def influence(self, index: int) -> Influence:
        """Follow the delta method."""
        of_expected, expected = self._expected.influence(0), self._expected.values()[0]
        assert of_expected is not None
        slopes = 1 / expected, -self.values()[0] / expected
        return Influence.combined([self._observed.with_censoring(0), of_expected], slopes)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Give Student's limits or, where nothing varies, as without events, binomial ones."""
        if statistic.variance > 1e-24:
            return statistic.robust(logarithmic=True, skewed=False)
        span = 0.0, 1 / self._expected.values()[0]
        support = Support.of_all_rows(self.data.outcomes.design, span)
        return replace(statistic, bounds=span).share("auto", support)


class IntegratedScorer(CensoredScorer[Cohort, None]):
    """The Brier score's mean from the first horizon to the last, by the trapezoid rule."""

    @cached_property
    def _parts(self) -> tuple[list[WeightedScorer], list[float]]:
        horizons = sorted(horizon for horizon in self.data.horizons if horizon is not None)
        shares = np.convolve(np.diff(horizons), [0.5, 0.5]) / np.ptp(horizons)
        views = (self.data.view(self.data.horizons[horizon]) for horizon in horizons)
        return [_alone("brier", view) for view in views], shares.tolist()

    def values(self) -> Floats:
        """Weigh each horizon's score."""
        scorers, shares = self._parts
        mean = np.dot(shares, [scorer.values()[0] for scorer in scorers])
        return np.full(len(self.requests), mean)

    def influence(self, index: int) -> Influence:
        """Weigh their influence values alike."""
        scorers, shares = self._parts
        return Influence.combined([scorer.with_censoring(0) for scorer in scorers], shares)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Take the Brier score's method."""
        return statistic.robust(logarithmic=True, skewed=False)
