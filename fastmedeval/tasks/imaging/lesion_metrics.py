"""The FROC curve, and the rates of lesions, cases and false marks at a threshold."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Parameter, Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.engine.scorers.means import MeasurementScorer, Values, ValuesScorer
from fastmedeval.engine.task import Data
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.support import Support
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.roc import SLACK, WHOLE_CURVES, Roc, replicate_curves
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.imaging.lesions import Marked

CPM_RATES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
BY_CASE = "by case"
Ratio = tuple[Floats | Bools, Floats]  # each case's numerator and denominator
Formula = Callable[["MarkedCases", Floats, Floats], Ratio]  # of the found lesions and false marks


@dataclass(frozen=True)
class MarkedCases(Data):
    """One model's matches in some cases. A view is a rate's formula, or `BY_CASE`."""

    marked: Marked
    design: Design

    def subset(self, rows: Codes, design: Design) -> MarkedCases:
        """The marks are matched already."""
        marked, places = self.marked, np.full(self.design.n_rows, -1, np.int32)
        places[rows] = np.arange(len(rows))
        lesions, false = places[marked.lesion_cases], places[marked.false_cases]
        kept = marked._replace(
            lesion_cases=lesions[lesions >= 0],
            lesion_scores=marked.lesion_scores[lesions >= 0],
            false_cases=false[false >= 0],
            false_scores=marked.false_scores[false >= 0],
            found=marked.found[lesions >= 0],
            called=marked.called[false >= 0],
            case_scores=marked.case_scores[rows],
        )
        return MarkedCases(kept, design)

    def count_events(self) -> int:
        """Count the abnormal cases."""
        return int(np.count_nonzero(self.lesions))

    def count_event_units(self) -> int:
        """Count the clusters with a lesion."""
        return int(np.count_nonzero(self.design.unit_totals(self.lesions)))

    def count(self, cases: Codes) -> Floats:
        """Count how often each case occurs."""
        return np.bincount(cases, minlength=self.design.n_rows).astype(float)

    @cached_property
    def lesions(self) -> Floats:
        """The number of lesions in each case."""
        return self.count(self.marked.lesion_cases)

    @cached_property
    def found_and_false(self) -> tuple[Floats, Floats]:
        """Each case's found lesions and false marks at the threshold."""
        marked = self.marked
        return (
            self.count(marked.lesion_cases[marked.found]),
            self.count(marked.false_cases[marked.called]),
        )

    @cached_property
    def marks(self) -> tuple[Predictions, Codes]:
        """The found lesions and the false marks as rows, and the case of each."""
        marked, weights = self.marked, self.design.weights
        found = marked.lesion_scores > -math.inf
        cases = np.concatenate([marked.lesion_cases[found], marked.false_cases])
        scores = np.concatenate([marked.lesion_scores[found], marked.false_scores])
        labels = np.arange(len(scores)) < found.sum()
        if weights is not None:
            weights = frozen(weights[cases])
        rows = Rows(frozen(labels), frozen(scores), weights)
        return Predictions(rows, None, Design(len(cases), len(cases), weights)), cases

    @cached_property
    def by_case(self) -> Predictions:
        """Whether each case has a lesion, and the rank of its highest mark."""
        ranks = np.unique(self.marked.case_scores, return_inverse=True)[1].astype(float)
        rows = Rows(frozen(self.lesions > 0), frozen(ranks), self.design.weights)
        return Predictions(rows, None, self.design)

    def view(self, key: Formula | str) -> Values | Predictions:
        """Take the cases as binary predictions, or else a rate."""
        return self.by_case if isinstance(key, str) else self.rate(key)

    def rate(self, formula: Formula) -> Values:
        """A ratio of sums, as the cases' ratios weighted by their denominators."""
        above, below = formula(self, *self.found_and_false)
        ratios = np.divide(above, below, out=np.zeros(len(below)), where=below > 0)
        return Values(ratios, replace(self.design, weights=frozen(self.design.weigh(below))))

    def in_patient(self, values: Floats) -> Floats:
        """Give each case the total over its cluster."""
        totals, cluster = self.design.unit_totals(values), self.design.cluster
        return totals if cluster is None else totals[cluster]


class FrocScorer(Scorer[MarkedCases, None]):
    """The ROC machinery, with found lesions as positives and false marks as negatives."""

    @cached_property
    def _rates(self) -> tuple[Floats, Array]:
        """All requests' false marks a case, and where each request's begin."""
        rates = [request.arguments or CPM_RATES for request in self.requests]
        return np.concatenate(rates), np.cumsum([0, *map(len, rates)])

    def _read(self, roc: Roc, n_cases: Floats, n_lesions: Floats) -> Floats:
        rates, starts = self._rates
        false = rates[:, None] * n_cases
        found = np.add.reduceat(roc.height(false, 1e-14 * false), starts[:-1])
        return np.minimum(found / np.diff(starts)[:, None] / n_lesions, 1.0)

    def values(self) -> Floats:
        """Linear between the curve's points, and level after the last."""
        design, roc = self.data.design, Roc.of(self.data.marks[0].tally)
        totals = (
            design.weigh(column).sum(keepdims=True)
            for column in (np.ones(design.n_rows), self.data.lesions)
        )
        return self._read(roc, *totals)[:, 0]

    def resampler(self, row_units: Codes) -> Resampler:
        """Each replicate has its own curve, and its own numbers of cases and lesions."""
        (marks, mark_cases), weights = self.data.marks, self.data.design.weights
        curves = replicate_curves(marks, frozen(row_units.take(mark_cases)))
        cases = np.concatenate([np.arange(len(row_units)), self.data.marked.lesion_cases])
        is_lesion = (np.arange(len(cases)) >= len(row_units)).astype(np.int32)
        weights = None if weights is None else weights[cases]
        denominators = Entries.sort(is_lesion, 2, row_units[cases], weights)
        highest_rate = self._rates[0].max() * (1 + SLACK)

        def score(draws: Draws) -> Floats:
            totals = denominators.totals(draws)
            parts = curves(draws, np.array([WHOLE_CURVES[0], highest_rate * totals[0]]))
            return np.hstack([self._read(roc, *totals[:, lanes]) for lanes, roc in parts])

        return score

    @cached_property
    def _lesions(self) -> Support:
        return Support.of_all_rows(self.data.rate(_of_lesions).design, (0.0, 1.0))

    def support(self, index: int) -> Support:
        """Like a share of the units that have lesions."""
        return self._lesions


def _of_lesions(data: MarkedCases, found: Floats, false: Floats) -> Ratio:
    return found, data.lesions


def _of_patients(data: MarkedCases, found: Floats, false: Floats) -> Ratio:
    """A patient's abnormal cases share one vote."""
    abnormal = (data.lesions > 0).astype(float)
    vote = abnormal / np.maximum(data.in_patient(abnormal), 1)
    return vote * (data.in_patient(found) > 0), vote


_NO_LESIONS = "there are no lesions"


def _share(name: str, formula: Formula, definition: str) -> Metric[Formula]:
    title = name.replace("_", " ").capitalize()
    return Metric(
        name,
        title,
        ValuesScorer,
        formula,
        definition,
        "A count",
        undefined=_NO_LESIONS,
        is_share=True,
    )


def _false_marks(kind: str, counts: Callable[[Floats], Bools]) -> Metric[Formula]:
    case = f"{kind} case".strip()
    return Metric(
        f"false_marks_{kind}".strip("_"),
        f"False marks per {case}",
        MeasurementScorer,
        lambda data, found, false: (false, counts(data.lesions).astype(float)),
        f"Their mean number in each {case}",
        "A count",
        better="lower",
        bounds=(0, math.inf),
        undefined=f"there is no {case}",
    )


METRICS = (
    Metric(
        "cpm",
        "CPM",
        FrocScorer,
        None,
        "The mean sensitivity at 1/8, 1/4, 1/2, 1, 2, 4 and 8 false marks a case",
        "LUNA16",
        undefined=_NO_LESIONS,
    ),
    Metric(
        "sensitivity_at",
        "Sensitivity at false marks per case",
        FrocScorer,
        None,
        "The FROC curve's height, linear between its points and level after the last",
        "LUNA16",
        parameters=(Parameter("rate", lambda rate: 0 <= rate < math.inf, "0 or more"),),
        titled_with="Sensitivity at {} false marks per case",
        is_share=True,
        undefined=_NO_LESIONS,
    ),
    _share("lesion_sensitivity", _of_lesions, "The share of lesions that are hit"),
    _share(
        "case_sensitivity",
        lambda data, found, false: (found > 0, (data.lesions > 0).astype(float)),
        "The share of abnormal cases with a lesion that is hit",
    ),
    _share("patient_sensitivity", _of_patients, "The same of clusters; without them, of cases"),
    _false_marks("", lambda lesions: lesions >= 0),
    _false_marks("normal", lambda lesions: lesions == 0),
    _false_marks("abnormal", lambda lesions: lesions > 0),
)
