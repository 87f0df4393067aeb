"""Tables at a threshold that a rule chooses from the data, again in every replicate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import AnyScorer, Metric, Parameter, Registry, Request, Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.limits import (
    UNBOUNDED,
    Inverted,
    Limits,
    NoLimits,
    Stretched,
    replicate_bias,
    replicate_error,
)
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import PerUnit
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.ranking.tables import FN, FP, TN, TP
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.kernels.resampling.lanes import split_bins
from fastmedeval.synonyms import resolve
from fastmedeval.tasks.binary import plausible
from fastmedeval.tasks.binary.operating import COST
from fastmedeval.tasks.binary.predictions import Predictions, slots_among
from fastmedeval.tasks.binary.roc import SLACK, WHOLE_CURVES, Roc, replicate_curves
from fastmedeval.tasks.binary.table import OfTable, Share
from fastmedeval.tasks.binary.thresholds import TableScorer

_SIGNS = {"higher": 1, "lower": -1, "neither": 0}


class Rule(NamedTuple):
    """How a rule chooses a corner, and how it tests the others."""

    choose: Callable[..., Array]
    test: plausible.Test
    # The true or the false positive rate beyond which it does not look, given its parameters.
    reach: Callable[..., tuple[Any, Any]] = lambda *_: (1, 1)
    matches: Share | None = None  # what it takes from another model, in place of a number


class _TablesAtScores(TableScorer):
    """Tables whose thresholds are prepared scores already."""

    def in_score_terms(self, thresholds: Floats) -> Array:
        return thresholds.astype(self.data.rows.scores.dtype)


class ChosenScorer(Scorer[Predictions, OfTable | None]):
    """Serves the requests of one rule: table metrics, and the threshold itself.

    The rule is applied to the whole cohort, so that all groups share one threshold.
    """

    fits_on_cohort = True

    @property
    def _cohort(self) -> Predictions:
        return self.cohort.data

    @classmethod
    def batch(cls, request: Request) -> object:
        """One scorer a rule."""
        return request.threshold

    @property
    def _matched(self) -> Codes | None:
        """Each row's cell in the table of the model that the rule matches, if it matches one."""
        return self._cohort.matched.get(self.requests[0].threshold)

    @cached_property
    def _rule(self) -> tuple[Rule, tuple[float, ...]]:
        text = self.requests[0].threshold
        if self._matched is None:
            request = RULES.request(text)
            return request.metric.compute, request.arguments
        rule: Rule = RULES.metrics[text.partition(":")[0]].compute
        assert rule.matches is not None
        return rule, (
            float(rule.matches(*sum_by_code(self._matched, self._cohort.rows.weights, 4))),
        )

    @cached_property
    def _corner(self) -> int | None:
        if self.cohort is not self:
            return self.cohort._corner
        roc, (rule, arguments) = Roc.of(self.data.tally), self._rule
        return rule.choose(roc, *arguments).item() if roc.is_defined else None

    def _cut_at(self, corner: Array | int) -> Array:
        """The prepared score at a corner."""
        edges = self._cohort.edges
        if not len(edges):
            return np.full(np.shape(corner), math.inf)
        return np.where(corner, edges[-corner], math.inf)

    @cached_property
    def _fixed(self) -> tuple[TableScorer, dict[int, int]]:
        """The table metrics as if the chosen threshold had been given, and their places."""
        cut = float(self._cut_at(self._corner or 0))
        of_tables = [i for i, request in enumerate(self.requests) if request.metric.compute]
        requests = [replace(self.requests[i], threshold=cut) for i in of_tables]
        return _TablesAtScores(self.data, requests), {i: place for place, i in enumerate(of_tables)}

    def _threshold_at(self, corner: Array | int) -> Array:
        cuts = self._cut_at(corner)
        if self.data.scale is None:
            return cuts
        return np.where(corner, self.data.scores_of(np.where(corner, cuts, 0)), math.inf)

    def values(self) -> Floats:
        """Score at the chosen threshold. Without both classes there is none, and all is NaN."""
        if self._corner is None:
            return np.full(len(self.requests), math.nan)
        values = np.full(len(self.requests), float(self._threshold_at(self._corner)))
        fixed, places = self._fixed
        if places:
            values[list(places)] = fixed.values()
        return values

    def cells(self) -> list[Array]:
        """Every rule chooses the score of a positive."""
        return [self.data.slots, *([] if self._matched is None else [self._matched])]

    def _by_class(self, row_units: Codes) -> Entries:
        labels, _, weights = self.data.rows
        return Entries.sort((~labels).astype(np.int32), 2, row_units, weights)

    def refitter(self, row_units: Codes) -> Resampler:
        """Give the cohort's corner and table in each lane."""
        curves, (rule, arguments) = replicate_curves(self.data, row_units), self._rule
        weights, matched = self.data.rows.weights, self._matched
        # Sums of weights depend on their order, so only whole numbers can be totalled apart.
        stops_early = min(rule.reach(*arguments)) < 1 and weights is None
        classes = self._by_class(row_units) if stops_early and matched is None else None
        cells = None if matched is None else Entries.sort(matched, 4, row_units, weights)

        def choose(draws: Draws) -> Floats:
            corners, tables = np.zeros(LANES), np.full((4, LANES), math.nan)
            totals = None if classes is None else classes.totals(draws)
            aims = np.tile(np.reshape(arguments, (-1, 1)), LANES)
            if cells is not None and rule.matches is not None:
                aims[0] = rule.matches(*(theirs := cells.totals(draws)))
                totals = theirs[[TP, FP]] + theirs[[FN, TN]] if stops_early else None
            rates = np.reshape(np.broadcast_arrays(*rule.reach(*aims)), (2, -1)) + SLACK
            for lanes, roc in curves(draws, WHOLE_CURVES if totals is None else totals * rates):
                if totals is not None:
                    roc.tp[-1], roc.fp[-1] = totals[:, lanes]
                corners[lanes] = corner = rule.choose(roc, *aims[:, lanes])
                table = np.concatenate(roc.table(corner))
                tables[:, lanes] = np.where(roc.is_defined, table, math.nan)
            return np.vstack([corners, tables])

        return choose

    def resampler(self, row_units: Codes) -> Resampler:
        """Tabulate these rows at the cohort's corner in each lane."""
        if self.cohort is not self:
            entries = self._by_class(row_units)
            slots = slots_among(self._cohort.index, self.data.rows.take(entries.rows))

        def score(draws: Draws) -> Floats:
            assert draws.fitted is not None
            corners, tables = draws.fitted[0].astype(int), draws.fitted[1:]
            if self.cohort is not self:
                stops = (3 * corners).astype(np.uint32)
                cells = split_bins(draws.counts, *entries[1:], slots, stops).reshape(4, LANES)
                tables = np.where(np.isnan(tables), math.nan, cells)
            thresholds = np.where(np.isnan(tables[0]), math.nan, self._threshold_at(corners))
            return np.array(
                [
                    r.metric.compute(*tables, *r.arguments) if r.metric.compute else thresholds
                    for r in self.requests
                ]
            )

        return score

    def _plausible(self, value: float, error: float) -> Limits:
        """The limits of the threshold itself. Beyond the positives lie the cohort's extremes."""
        cohort, (rule, arguments) = self._cohort, self._rule
        too_high = rule.test(Roc.of(cohort.tally), cohort.class_sizes, *arguments)[::-1, 0]
        scores = cohort.rows.scores
        cuts = cohort.scores_of(np.concatenate([[scores.min()], cohort.edges, [scores.max()]]))
        method = "thresholds that a score test of the rule does not reject"
        return Inverted.of(method, value, error, cuts.astype(float), too_high)

    def auxiliary(self) -> Iterator[PerUnit]:
        """List what the limits at a fixed threshold need."""
        fixed, places = self._fixed
        if places and self._corner is not None:
            yield from fixed.auxiliary()
            for influence in filter(None, map(fixed.influence, places.values())):
                yield from influence.parts if influence.known_variance is None else ()

    def fraction(self, index: int) -> tuple[float, float] | None:
        """Count at the chosen threshold."""
        fixed, places = self._fixed
        return (
            fixed.fraction(places[index]) if index in places and self._corner is not None else None
        )

    def threshold_value(self) -> float | None:
        """There is none without both classes."""
        return None if self._corner is None else float(self._threshold_at(self._corner))

    def support(self, index: int) -> Support | None:
        """Take the support at a fixed threshold, but as trials that depend on each other."""
        fixed, places = self._fixed
        at_fixed = fixed.support(places[index]) if index in places else None
        return at_fixed and replace(at_fixed, binomial=False)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """The limits at a fixed threshold, widened by what the bootstrap says of choosing it."""
        assert statistic.replicates is not None
        (fixed, places), error = self._fixed, replicate_error(statistic.replicates)
        if index not in places and self._matched is not None:  # its aim varies too
            return statistic.bootstrap("percentile")
        if index not in places:
            return self._plausible(statistic.value, error)
        at_fixed = Statistic(
            statistic.value, statistic.bounds, statistic.design, fixed.influence(places[index])
        )
        limits = fixed.limits(places[index], "auto", at_fixed)
        if isinstance(limits, NoLimits):
            return limits
        stretch = error / limits.standard_error if error > limits.standard_error > 0 else 1.0
        better = _SIGNS[self.requests[index].metric.better]
        optimism = better * max(better * replicate_bias(statistic.value, statistic.replicates), 0)
        method = (
            f"{limits.method}, widened by the variance and the optimism of choosing the threshold"
        )
        error = stretch * limits.standard_error
        return Stretched(method, limits.value, error, limits, stretch, optimism, statistic.bounds)


class DecidedScorer(Scorer[Predictions, OfTable | None]):
    """The threshold of yes/no predictions, which no rule moves."""

    def values(self) -> Floats:
        """Give the score from which a prediction means yes."""
        return np.array([request.cut for request in self.requests], float)

    def cells(self) -> list[Array]:
        """All rows are alike, because none matters."""
        return [np.zeros(self.data.design.n_rows, np.int32)]

    def resampler(self, row_units: Codes) -> Resampler:
        """The same in every replicate."""
        return lambda draws: np.repeat(self.values()[:, None], LANES, axis=1)

    def needs_replicates(self, index: int) -> bool:
        """Nothing varies, so nothing is resampled."""
        return False

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """A given threshold has no interval."""
        return NoLimits("given", statistic.value, math.nan)


def _rule(name: str, rule: Rule, definition: str, *parameters: Parameter) -> Metric[Any]:
    scorer: type[AnyScorer] = ChosenScorer  # which looks a rule up by its name
    return Metric(name, name, scorer, rule, definition, parameters=parameters)


RULES = Registry(
    "Threshold rules",
    _rule(
        "youden",
        Rule(Roc.at_youden, plausible.against_youden),
        "The highest sensitivity + specificity",
    ),
    _rule(
        "specificity",
        Rule(
            Roc.at_specificity,
            plausible.against_specificity,
            lambda least: (1, 1 - least),
            Share((TN,), (FP, TN)),
        ),
        "The best sensitivity with at least this specificity",
        Parameter("specificity"),
    ),
    _rule(
        "sensitivity",
        Rule(
            Roc.at_sensitivity,
            plausible.against_sensitivity,
            lambda least: (least, 1),
            Share((TP,), (TP, FN)),
        ),
        "The best specificity with at least this sensitivity",
        Parameter("sensitivity"),
    ),
    _rule(
        "cost",
        Rule(Roc.at_least_cost, plausible.against_least_cost),
        "The least cost, if a miss costs COST false alarms",
        COST,
    ),
    _rule(
        "recall_rate",
        Rule(
            Roc.at_recall_rate,
            plausible.against_recall_rate,
            matches=Share((TP, FP), (TP, FP, FN, TN)),
        ),
        "The best sensitivity with at most this share called positive",
        Parameter("rate"),
    ),
    _rule("f1", Rule(Roc.at_best_f1, plausible.against_best_f1), "The highest F1"),
    noun="threshold rule",
)


def matched_model(threshold: object) -> tuple[str, str] | None:
    """Split a rule such as "specificity:reader" into its name and the model's; else give None."""
    name, _, model = threshold.partition(":") if isinstance(threshold, str) else ("", "", "")
    name = resolve(name, RULES.metrics)
    try:
        float(model or 0)
    except ValueError:
        if name in RULES.metrics and RULES.metrics[name].compute.matches:
            return name, model
    return None


THRESHOLD = Metric(
    "threshold",
    "Chosen threshold",
    ChosenScorer,
    None,
    "The lowest score that the rule calls positive; infinite if it calls none",
    "pROC, which reports the midpoint below it",
    better="neither",
    bounds=UNBOUNDED,
    is_setting=True,
)
