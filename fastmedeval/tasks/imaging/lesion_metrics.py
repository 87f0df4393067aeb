"""The FROC curve, and the rates of lesions, cases and false marks at a threshold."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Parameter, Registry, Scorer
from fastmedeval.engine.scorers.entries import Entries
from fastmedeval.engine.scorers.means import MeasurementScorer, Values, ValuesScorer
from fastmedeval.engine.task import Data
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.support import Support
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.roc import Roc, replicate_curves
from fastmedeval.tasks.binary.tally import Rows
from fastmedeval.tasks.imaging.lesions import Marked

CPM_RATES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


@dataclass(frozen=True)
class Findings(Data):
    """One model's matches in some cases. A view is a rate's formula."""

    marked: Marked
    design: Design

    def subset(self, rows: Codes, design: Design) -> "Findings":
        """The marks are matched already."""
        marked, places = self.marked, np.full(self.design.n_rows, -1, np.int32)
        places[rows] = np.arange(len(rows))
        lesions, false = places[marked.lesion_cases], places[marked.false_cases]
        own = marked._replace(
            lesion_cases=lesions[lesions >= 0],
            lesion_scores=marked.lesion_scores[lesions >= 0],
            false_cases=false[false >= 0],
            false_scores=marked.false_scores[false >= 0],
            found=marked.found[lesions >= 0],
            called=marked.called[false >= 0],
        )
        return Findings(own, design)

    def count_events(self) -> int:
        """Count the abnormal cases."""
        return int(np.count_nonzero(self.lesions))

    def count(self, cases: Codes) -> Floats:
        """By case."""
        return np.bincount(cases, minlength=self.design.n_rows).astype(float)

    @cached_property
    def lesions(self) -> Floats:
        """By case."""
        return self.count(self.marked.lesion_cases)

    def found_and_false(self) -> tuple[Floats, Floats]:
        """By case, at the threshold."""
        marked = self.marked
        return (
            self.count(marked.lesion_cases[marked.found]),
            self.count(marked.false_cases[marked.called]),
        )

    def view(self, formula: Any) -> Values:
        """A ratio of sums, as the cases' ratios weighted by their denominators."""
        above, below = formula(self, *self.found_and_false())
        ratios = np.divide(above, below, out=np.zeros(len(below)), where=below > 0)
        return Values(ratios, replace(self.design, weights=frozen(self.design.weigh(below))))

    def in_patient(self, values: Floats) -> Floats:
        """For each case, the total over its cluster."""
        totals, cluster = self.design.unit_totals(values), self.design.cluster
        return totals if cluster is None else totals[cluster]


class FrocScorer(Scorer[Findings, None]):
    """The ROC machinery, with found lesions as positives and false marks as negatives."""

    data: Findings

    @cached_property
    def _marks(self) -> tuple[Predictions, Codes]:
        """With a false mark of no weight, so that there is always a row."""
        marked, weights = self.data.marked, self.data.design.weights
        found = marked.lesion_scores > -math.inf
        cases = np.concatenate([marked.lesion_cases[found], marked.false_cases])
        scores = np.concatenate([marked.lesion_scores[found], marked.false_scores, [0.0]])
        own = np.append(np.ones(len(cases)) if weights is None else weights[cases], 0.0)
        rows = Rows(frozen(np.arange(len(scores)) < found.sum()), frozen(scores), frozen(own))
        design = Design(len(own), len(own), rows.weights)
        return Predictions(rows, None, design), np.append(cases, 0)

    @cached_property
    def _rates(self) -> tuple[Floats, Array]:
        """All requests' false marks a case, and where each request's begin."""
        rates = [request.arguments or CPM_RATES for request in self.requests]
        return np.concatenate(rates), np.cumsum([0, *map(len, rates)])

    def _read(self, roc: Roc, n_cases: float, n_lesions: float) -> Floats:
        rates, starts = self._rates
        found = np.interp(rates * n_cases * (1 + 1e-14), roc.fp, roc.tp)
        return np.minimum(np.add.reduceat(found, starts[:-1]) / np.diff(starts) / n_lesions, 1.0)

    @cached_property
    def _denominators(self) -> Floats:
        design = self.data.design
        return np.column_stack(
            [design.weigh(np.ones(design.n_rows)), design.weigh(self.data.lesions)]
        )

    def values(self) -> Floats:
        """Linear between the curve's points, and level after the last."""
        return self._read(Roc.of(self._marks[0].tally), *self._denominators.sum(axis=0))

    def resampler(self, row_units: Codes) -> Resampler:
        """Each replicate has its own curve, and its own numbers of cases and lesions."""
        marks, cases = self._marks
        curves = replicate_curves(marks, frozen(row_units[cases]))
        entries = Entries.sort(np.zeros(len(row_units), np.int32), 1, row_units, None)
        denominators = self._denominators[entries.rows]

        def score(draws: Draws) -> Floats:
            scores = np.empty((LANES, len(self.requests)))
            totals = next(entries.sums(draws, denominators))[1]
            for lane, roc in curves(draws):
                scores[lane] = self._read(roc, *totals[0, :, lane])
            return scores.T

        return score

    @cached_property
    def _lesions(self) -> Support:
        return Support.of_all_rows(self.data.view(_of_lesions).design, (0.0, 1.0))

    def support(self, index: int) -> Support:
        """Like a share of the units that have lesions."""
        return self._lesions


def _of_lesions(data: Findings, found: Floats, false: Floats) -> Any:
    return found, data.lesions


def _of_patients(data: Findings, found: Floats, false: Floats) -> Any:
    """A patient's abnormal cases share one vote."""
    abnormal = (data.lesions > 0).astype(float)
    vote = abnormal / np.maximum(data.in_patient(abnormal), 1)
    return vote * (data.in_patient(found) > 0), vote


_NO_LESIONS = "there are no lesions"


def _share(name: str, formula: Any, definition: str) -> Metric[Any]:
    title = name.replace("_", " ").capitalize()
    return Metric(name, title, ValuesScorer, formula, definition, "A count", undefined=_NO_LESIONS)


def _false_marks(kind: str, counts: Any) -> Metric[Any]:
    case = f"{kind} case".strip()
    return Metric(
        f"false_marks_{kind}".strip("_"),
        f"False marks per {case}",
        MeasurementScorer,
        lambda data, found, false: (false, counts(data.lesions) * 1.0),
        f"Their mean number in each {case}",
        "A count",
        better="lower",
        bounds=(0, math.inf),
        undefined=f"there is no {case}",
    )


REGISTRY = Registry(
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
        undefined=_NO_LESIONS,
    ),
    _share("lesion_sensitivity", _of_lesions, "The share of lesions that are hit"),
    _share(
        "case_sensitivity",
        lambda data, found, false: (found > 0, (data.lesions > 0) * 1.0),
        "The share of abnormal cases with a lesion that is hit",
    ),
    _share("patient_sensitivity", _of_patients, "The same of clusters; without them, of cases"),
    _false_marks("", lambda lesions: lesions >= 0),
    _false_marks("normal", lambda lesions: lesions == 0),
    _false_marks("abnormal", lambda lesions: lesions > 0),
)
