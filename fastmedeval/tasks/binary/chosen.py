"""Tables at a threshold that a rule chooses from the data, again in every replicate."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import UNBOUNDED, Limits, NoLimits, Stretched, replicate_error
from fastmedeval.kernels.draws import LANES
from fastmedeval.lazy import cached_property
from fastmedeval.study.metric import Metric, Parameter, Registry, Request, Scorer
from fastmedeval.tasks.binary.operating import COST
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.roc import Roc, replicate_curves
from fastmedeval.tasks.binary.table import TableScorer


class _TablesAtScores(TableScorer):
    """Tables whose thresholds are prepared scores already."""

    def in_score_terms(self, thresholds: Floats) -> Array:
        return thresholds.astype(self.data.rows.scores.dtype)


class ChosenScorer(Scorer):
    """Serves the requests of one rule: table metrics, and the threshold itself."""

    data: Predictions

    @classmethod
    def batch(cls, request: Request) -> object:
        """One scorer a rule."""
        return request.threshold

    @cached_property
    def _rule(self) -> Callable[[Roc], int]:
        rule = RULES.request(self.requests[0].threshold)
        return lambda roc: rule.metric.compute(roc, *rule.arguments)

    @cached_property
    def _cuts(self) -> Floats:
        """The prepared score at each even corner."""
        return np.append(math.inf, self.data.edges[::-1])

    @cached_property
    def _corner(self) -> int | None:
        roc = Roc.of(self.data.tally)
        return self._rule(roc) if roc.is_defined else None

    @cached_property
    def _fixed(self) -> tuple[TableScorer, dict[int, int]]:
        """The table metrics as if the chosen threshold had been given, and their places."""
        cut = float(self._cuts[(self._corner or 0) // 2])
        own = [i for i, request in enumerate(self.requests) if request.metric.compute]
        requests = [replace(self.requests[i], threshold=cut) for i in own]
        return _TablesAtScores(self.data, requests), {i: place for place, i in enumerate(own)}

    def _threshold_at(self, corner: Any) -> Any:
        cuts = self._cuts[corner // 2]
        if self.data.ranked is None:
            return cuts
        return np.where(corner, self.data.ranked[np.where(corner, cuts, 0).astype(int)], math.inf)

    def values(self) -> Floats:
        """NaN without both classes."""
        if self._corner is None:
            return np.full(len(self.requests), math.nan)
        values = np.full(len(self.requests), float(self._threshold_at(self._corner)))
        fixed, places = self._fixed
        if places:
            values[list(places)] = fixed.values()
        return values

    def cells(self) -> Array:
        """Every rule chooses the score of a positive."""
        return self.data.slots

    def resampler(self, row_units: Codes) -> Resampler:
        """Apply the rule to each replicate's curve."""
        curves = replicate_curves(self.data, row_units)

        def score(draws: Draws) -> Floats:
            corners, tables = np.zeros(LANES, int), np.full((4, LANES), math.nan)
            for lane, roc in curves(draws):
                if roc.is_defined:
                    corners[lane] = self._rule(roc)
                    tables[:, lane] = roc.table(corners[lane])
            thresholds = np.where(np.isnan(tables[0]), math.nan, self._threshold_at(corners))
            return np.array(
                [
                    r.metric.compute(*tables, *r.arguments) if r.metric.compute else thresholds
                    for r in self.requests
                ]
            )

        return score

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """The limits at a fixed threshold, widened by what choosing it adds to the variance."""
        fixed, places = self._fixed
        if index not in places:
            return evidence.bootstrap("percentile")
        deviations = partial(fixed.deviations, places[index], evidence.design)
        limits = fixed.limits(places[index], "auto", replace(evidence, _deviations=deviations))
        if isinstance(limits, NoLimits):
            return limits
        assert evidence.replicates is not None
        error = replicate_error(evidence.replicates)
        stretch = error / limits.standard_error if error > limits.standard_error > 0 else 1.0
        method = f"{limits.method}, widened by the bootstrap variance of choosing the threshold"
        return Stretched(method, limits.value, stretch * limits.standard_error, limits, stretch)


def _rule(name: str, choose: Callable[..., Any], definition: str, *parameters: Parameter) -> Metric:
    return Metric(name, name, ChosenScorer, choose, definition, parameters=parameters)


RULES = Registry(
    _rule("youden", Roc.at_youden, "The highest sensitivity + specificity"),
    _rule(
        "specificity",
        Roc.at_specificity,
        "The best sensitivity with at least this specificity",
        Parameter("specificity"),
    ),
    _rule(
        "sensitivity",
        Roc.at_sensitivity,
        "The best specificity with at least this sensitivity",
        Parameter("sensitivity"),
    ),
    _rule("cost", Roc.at_least_cost, "The least cost, if a miss costs COST false alarms", COST),
    noun="threshold rule",
)
THRESHOLD = Metric(
    "threshold",
    "Chosen threshold",
    ChosenScorer,
    None,
    "The lowest score that the rule calls positive; infinite if it calls none",
    "pROC, which reports the midpoint below it",
    better="neither",
    bounds=UNBOUNDED,
)
