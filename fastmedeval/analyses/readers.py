"""`fastmedeval.evaluate_readers`: several readers rate the same cases."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np

from fastmedeval.analyses.panels import Panels, check_study, has_findings
from fastmedeval.arrays import Floats
from fastmedeval.engine import pipeline
from fastmedeval.engine.estimating import Estimates, estimate
from fastmedeval.engine.options import StudyOptions, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric
from fastmedeval.engine.scoring import Scoring
from fastmedeval.errors import InputError
from fastmedeval.inference import multireader
from fastmedeval.inference.contrasts import difference_bounds
from fastmedeval.inference.influence import Influence, unbiasing
from fastmedeval.inference.limits import Bounds, Wald
from fastmedeval.inference.pvalues import holm, pvalue
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.units import PerUnit, measure
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.messages import some
from fastmedeval.report import text
from fastmedeval.report.disclosure import FEWEST_ROWS_OF_A_CURVE
from fastmedeval.report.readers import (
    FALSE_POSITIVE_RATES,
    FTest,
    ReaderMean,
    ReaderPart,
    ReaderStudy,
)
from fastmedeval.results.hypotheses import hypothesis
from fastmedeval.results.rows import Alternative, Estimate
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.roc import SLACK, Roc

Effect = Literal["random", "fixed"]


class _UnidentifiedError(ValueError):
    """Some reader's value, or its variance, cannot be had from these cases."""


def _jackknife(influence: Influence, data: Predictions) -> Influence:
    """Rescale each class's influence on the AUROC, as leaving out one independent row would."""
    scales = [math.sqrt(unbiasing(n) / unbiasing(data.design.n_units)) for n in data.class_units]
    terms = [
        (sums, side, coefficient * scales[side])
        for sums, side, coefficient in influence.parts[0].terms
    ]
    return Influence((PerUnit(terms, data.design, is_influence=True),))


def _covariance(statistics: Sequence[Statistic], metric: str, data: object) -> tuple[Floats, str]:
    """Give the covariance of the columns' values from sampling cases, and its method."""
    if any(statistic.is_bootstrapped for statistic in statistics):
        replicates = np.array([statistic.shared_replicates for statistic in statistics])
        return np.cov(replicates[:, np.isfinite(replicates).all(axis=0)]), "bootstrap"
    influences = [statistic.influence for statistic in statistics if statistic.influence]
    if not influences:
        raise ValueError(f"{metric} is a count; use a rate, such as sensitivity")
    method = "DeLong-Obuchowski" if metric == "auroc" else "linearised"
    are_simple = all(s.design.is_simple and not s.design.is_stratified for s in statistics)
    if metric == "auroc" and are_simple and isinstance(data, Predictions):
        influences, method = [_jackknife(influence, data) for influence in influences], "jackknife"
    differences = [a.minus(b) for a, b in itertools.product(influences, repeat=2)]
    measure(part for difference in differences for part in difference.parts)
    variances = np.array([influence.variance for influence in influences])
    of_differences = np.reshape(
        [difference.variance for difference in differences], (len(variances), -1)
    )
    return (variances + variances[:, None] - of_differences) / 2, method


def _summarise(limits: Wald, level: float, p: float = math.nan) -> ReaderMean:
    low, high = limits.interval(level) if limits.standard_error > 0 else (math.nan, math.nan)
    return ReaderMean(
        limits.value, low, high, limits.standard_error, limits.degrees_of_freedom, p, limits.method
    )


@dataclass(frozen=True)
class _Analysis:
    """The analysis that the user asked for, of any finding in any group."""

    panels: Panels
    baseline: str
    are_random: tuple[bool, bool]  # the readers, and the cases
    alternative: Alternative | None
    margin: float

    def columns(self, found: Estimates, label: Any) -> tuple[dict[str, Estimate], Floats, str]:
        """Give each column's estimate, and the covariance of all readings with its method."""
        keys = {str(e.model): key for key, e in found.estimates.items() if e.label == label}
        estimates = {name: found.estimates[key] for name, key in keys.items()}
        for undefined in (e for e in estimates.values() if not math.isfinite(e.value)):
            raise _UnidentifiedError(
                f"{undefined.metric} has no finite value for {undefined.model}"
            )
        first, data = next(iter(estimates.values())), next(iter(found.subset.data.values()))
        statistics = [found.statistics[key] for key in keys.values()]
        covariance, source = _covariance(
            statistics, first.metric, data if label is None else data.view(label)
        )
        order = [list(keys).index(name) for names in self.panels.names.values() for name in names]
        return estimates, covariance[np.ix_(order, order)], source

    def part(
        self, found: Estimates, estimates: Mapping[str, Estimate], covariance: Floats
    ) -> ReaderPart:
        """Give the modalities' means, and their differences from the baseline."""
        first, names = next(iter(estimates.values())), self.panels.names
        values = np.array([[estimates[name].value for name in row] for row in names.values()])
        selectors = dict(zip(names, np.split(np.eye(values.size), len(names)), strict=True))

        def mean(weights: Floats, bounds: Bounds) -> Wald:
            moments = weights @ values.ravel(), weights @ covariance @ weights.T
            return multireader.reader_mean(*moments, *self.are_random, bounds)

        alternative, null = hypothesis(first.better, "difference", self.alternative, self.margin)
        gaps = {
            name: mean(weights - selectors[self.baseline], difference_bounds(first.bounds))
            for name, weights in selectors.items()
            if name != self.baseline
        }
        level, raw = (
            first.confidence_level,
            [pvalue(gap.tails(null), alternative) for gap in gaps.values()],
        )
        differences = {
            name: replace(
                _summarise(gap, level, p),
                alternative=alternative,
                null_value=null,
                adjusted_pvalue=adjusted,
            )
            for (name, gap), p, adjusted in zip(gaps.items(), raw, holm(raw).tolist(), strict=True)
        }
        means = {
            name: _summarise(mean(weights, first.bounds), level)
            for name, weights in selectors.items()
        }
        errors = multireader.components(covariance, values.shape[1])
        test = FTest(*multireader.f_test(values, errors, *self.are_random)) if gaps else None
        return ReaderPart(
            first.group, first.label, found.subset.design.n_rows, means, differences, test
        )


def _subsets(scoring: Scoring) -> Iterator[Estimates]:
    """Estimate every column in the cohort, and then in each group."""
    groups = (
        scoring.subset((name, group), rows)
        for name, attribute in scoring.settings.attributes.items()
        for group, rows in attribute.members()
    )
    for subset in scoring.resampled(itertools.chain([scoring.cohort], groups)):
        yield estimate(subset, scoring.batchings, scoring.settings)


def _mean_curves(panels: Panels, data: Mapping[Any, Any]) -> dict[str, tuple[float, ...]]:
    """Average the readers' sensitivities at each false positive rate."""
    heights = {}
    for name in panels.columns:
        if (
            not isinstance(data[name], Predictions)
            or data[name].design.n_rows < FEWEST_ROWS_OF_A_CURVE
        ):
            return {}
        roc = Roc.of(data[name].tally)
        false = FALSE_POSITIVE_RATES[:, None] * roc.negatives
        heights[name] = (roc.height(false, SLACK * roc.negatives) / roc.positives)[:, 0]
    return {
        modality: tuple(np.mean([heights[name] for name in names], axis=0).tolist())
        for modality, names in panels.names.items()
    }


@with_study_options(without=("reference", "best_by", "ci"))
@takes_columns("y_true", "ratings")
def evaluate_readers(
    y_true: Any,
    ratings: Mapping[str, Any],
    *,
    metric: AnyMetric = "auroc",
    threshold: float | str | Mapping[str, float | str] | None = None,
    readers: Effect = "random",
    cases: Effect = "random",
    incomplete: bool = False,
    alternative: Alternative | None = None,
    margin: float = 0.0,
    pos_label: Any = None,
    **options: Unpack[StudyOptions],
) -> ReaderStudy:
    """Analyse a reader study by the method of Obuchowski, Rockette and Hillis.

    Parameters
    ----------
    y_true
        Each case's true label, or a table with a column for each of several findings.
    ratings
        A mapping of modalities to a panel: `{reader: ratings}`, or a data frame with a column for
        each reader. A single column in place of a panel is a model on its own. With several
        findings, each reader and each model has a table. Differences are from `baseline`, by
        default the first modality.
    metric, pos_label
        As in `evaluate`.
    threshold
        As in `evaluate`, or a mapping of each modality to its own.
    readers, cases
        "random" generalises to new ones, and "fixed" does not.
    incomplete
        Whether a missing rating means that the reader did not read the case.
    alternative, margin
        As in `Report.difference`.

    Returns
    -------
    ReaderStudy
        Each reader's value, each modality's mean, their `differences` and `f_test`, and the
        same for each group and finding in `parts`.

    Examples
    --------
    >>> truth = [0, 0, 0, 1, 1, 1]
    >>> panel = {"r1": [1, 2, 4, 3, 5, 5], "r2": [2, 1, 3, 3, 2, 5], "r3": [1, 3, 2, 4, 3, 4]}
    >>> study = evaluate_readers(truth, {"panel": panel, "model": [1, 2, 5, 4, 6, 7]})
    >>> round(study.difference.value, 4)
    0.0185
    """
    if {readers, cases} not in ({"random"}, {"random", "fixed"}):
        raise ValueError('readers and cases must be "random" or "fixed", and not both "fixed"')
    for name in options.keys() & {"ci", "reference", "best_by"}:
        raise ValueError(
            f"{name} does not apply to a reader study, which has its own model of error"
        )
    panels = Panels.of(ratings, has_findings(y_true))
    baseline = options.pop("baseline", None) or next(iter(panels.names))
    if baseline not in panels.names:
        raise InputError(
            "baseline", f"baseline={baseline!r} is not among the modalities: {some(panels.names)}"
        )
    task, settings = check_study(
        y_true, panels, (metric, threshold, pos_label), incomplete, options
    )
    request = next(iter(task.requests.values()))[0]
    analysis = _Analysis(
        panels, baseline, (readers == "random", cases == "random"), alternative, margin
    )
    parts = []
    with np.errstate(all="ignore"):
        scoring = pipeline.score(task, settings)
        scoring.check_size(1 + sum(len(each.groups) for each in settings.attributes.values()))
        cohort = next(subsets := _subsets(scoring))
        try:
            estimates, covariance, source = analysis.columns(cohort, None)
        except _UnidentifiedError as error:
            raise ValueError(f"{error}: {request.metric.undefined}") from None
        if incomplete and np.isnan(covariance).any():
            raise ValueError("every reader must have read at least two cases of each class")
        whole, curves = (
            analysis.part(cohort, estimates, covariance),
            _mean_curves(panels, cohort.subset.data),
        )
        for found in itertools.chain([cohort], subsets):
            for label in dict.fromkeys(e.label for e in found.estimates.values()):
                try:
                    if (label, found.subset.group) != (None, None):
                        parts.append(analysis.part(found, *analysis.columns(found, label)[:2]))
                except _UnidentifiedError as error:
                    subject = text.joined(text.group_name(found.subset.group) or None, label)
                    task.notes.append(f"Left out for {subject}: {error}.")

    by_reader = {
        modality: dict(zip(names, map(estimates.__getitem__, panels.names[modality]), strict=True))
        for modality, names in panels.readers.items()
    }
    return ReaderStudy(
        metric=request.name,
        method=f"{whole.modalities[baseline].method}, {source} covariances",
        confidence_level=settings.confidence_level,
        readers={name: {r: e.value for r, e in panel.items()} for name, panel in by_reader.items()},
        modalities=whole.modalities,
        baseline=baseline if whole.differences else None,
        difference=next(iter(whole.differences.values())) if len(whole.differences) == 1 else None,
        components=multireader.components(covariance, len(panels.names[baseline])),
        study=replace(pipeline.describe(task, settings, scoring.has_drawn), readers=None),
        sample=pipeline.count(scoring.cohort),
        notes=tuple(dict.fromkeys(task.notes)),
        differences=whole.differences,
        f_test=whole.f_test,
        reader_intervals={
            name: {r: (e.low, e.high) for r, e in panel.items()}
            for name, panel in by_reader.items()
        },
        mean_curves=curves,
        parts=tuple(parts),
    )
