"""`fastmedeval.evaluate_readers`: several readers rate the same cases."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Unpack

import numpy as np

from fastmedeval.arrays import Column, Floats
from fastmedeval.engine import pipeline
from fastmedeval.engine.estimating import estimate
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import StudyOptions, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric
from fastmedeval.inference.contrasts import difference_bounds
from fastmedeval.inference.influence import Influence, unbiasing
from fastmedeval.inference.limits import Bounds, Wald
from fastmedeval.inference.multireader import mean_off_diagonal, reader_mean
from fastmedeval.inference.pvalues import pvalue
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.units import PerUnit, measure
from fastmedeval.inputs.columns import named_columns
from fastmedeval.inputs.rows import same_rows
from fastmedeval.messages import some
from fastmedeval.report.readers import ReaderMean, ReaderStudy
from fastmedeval.results.hypotheses import hypothesis
from fastmedeval.results.rows import Alternative
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.task import check_task

Effect = Literal["random", "fixed"]
MAX_READERS = 500


def _columns(ratings: Any) -> tuple[dict[str, list[Any]], dict[str, Column], list[list[str]]]:
    """Each panel's readers, each distinct column by a name, and the names by modality."""
    if not (isinstance(ratings, Mapping) and len(ratings) in (1, 2)):
        raise ValueError("ratings must map one or two modalities to {reader: ratings}")
    panels = {
        name: panel
        for name, table in ratings.items()
        if (panel := named_columns(table)) is not None
    }
    readers = list(next(iter(panels.values()), ()))
    if not 2 <= len(readers) <= MAX_READERS:
        raise ValueError(
            f"one modality must be a panel of 2 to {MAX_READERS} readers: {{reader: ratings}}"
        )
    columns: dict[str, Column] = {}
    names = []
    for modality, readings in ratings.items():
        if modality not in panels:
            columns[str(modality)] = readings
            names.append([str(modality)] * len(readers))
        elif absent := set(readers) ^ panels[modality].keys():
            raise ValueError(f"every reader must rate both modalities, but not {some(absent)}")
        else:
            named = {
                f"{modality}, reader {reader!r}": panels[modality][reader] for reader in readers
            }
            columns |= named
            names.append(list(named))
    return dict.fromkeys(panels, readers), columns, names


def _by_column(threshold: Any, sides: Mapping[str, list[str]]) -> Any:
    """A threshold for each modality as one for each of its columns."""
    if not isinstance(threshold, Mapping):
        return threshold
    if unknown := threshold.keys() - sides.keys():
        raise ValueError(f"threshold names {some(unknown)}, but the modalities are {some(sides)}")
    return {name: threshold.get(side) for side, names in sides.items() for name in names}


def _check_one_scale(
    threshold: Real, sides: Mapping[str, list[str]], data: Callable[[str], Predictions]
) -> None:
    """Refuse one threshold for probabilities and for ratings on another scale."""
    scales = {}
    for side, names in sides.items():
        if scored := [
            predictions
            for predictions in map(data, dict.fromkeys(names))
            if not predictions.is_yes_or_no
        ]:
            scales[all(predictions.is_probability for predictions in scored)] = side
    if len(scales) > 1:
        raise ValueError(
            f"{scales[True]!r} gives probabilities and {scales[False]!r} does not, so the "
            f"threshold {threshold} cannot serve both; pass threshold= for each, by name"
        )


def _jackknife(influence: Influence, data: Predictions) -> Influence:
    """Rescale each class's influence on the AUROC, as leaving out one independent row would."""
    scales = [math.sqrt(unbiasing(n) / unbiasing(data.design.n_units)) for n in data.class_units]
    terms = [
        (sums, side, coefficient * scales[side])
        for sums, side, coefficient in influence.parts[0].terms
    ]
    return Influence((PerUnit(terms, data.design, is_influence=True),))


def _covariance(
    statistics: list[Statistic], request: Request, data: Predictions
) -> tuple[Floats, str]:
    """Give the covariance of the columns' values from sampling cases, and its method."""
    if statistics[0].is_bootstrapped:
        replicates = np.array([statistic.shared_replicates for statistic in statistics])
        return np.cov(replicates[:, np.isfinite(replicates).all(axis=0)]), "bootstrap"
    influences, method = (
        [statistic.influence for statistic in statistics if statistic.influence],
        "linearised",
    )
    if not influences:
        raise ValueError(f"{request.name} is a count; use a rate, such as sensitivity")
    if request.metric.name == "auroc":
        method = "DeLong-Obuchowski"
        if data.design.is_simple and not data.design.is_stratified:
            influences, method = (
                [_jackknife(influence, data) for influence in influences],
                "jackknife",
            )
    differences = [a.minus(b) for a, b in itertools.product(influences, repeat=2)]
    measure(part for difference in differences for part in difference.parts)
    variances = np.array([influence.variance for influence in influences])
    of_differences = np.reshape(
        [difference.variance for difference in differences], (len(variances), -1)
    )
    return (variances + variances[:, None] - of_differences) / 2, method


def _components(covariance: Floats, n_readers: int) -> dict[str, float]:
    first, second = slice(0, n_readers), slice(-n_readers, None)
    within = (covariance[first, first] + covariance[second, second]) / 2
    components = {"var": float(np.diag(within).mean()), "cov2": mean_off_diagonal(within)}
    if len(covariance) > n_readers:
        across = covariance[first, second]
        components |= {"cov1": float(np.diag(across).mean()), "cov3": mean_off_diagonal(across)}
    return dict(sorted(components.items()))


def _summarise(limits: Wald, level: float, p: float = math.nan) -> ReaderMean:
    low, high = limits.interval(level) if limits.standard_error > 0 else (math.nan, math.nan)
    return ReaderMean(
        limits.value, low, high, limits.standard_error, limits.degrees_of_freedom, p, limits.method
    )


@with_study_options(without=("by", "reference", "best_by", "ci"))
@same_rows("y_true", "ratings")
def evaluate_readers(
    y_true: Column,
    ratings: Mapping[str, Any],
    *,
    metric: AnyMetric = "auroc",
    threshold: float | str | Mapping[str, float | str] | None = None,
    readers: Effect = "random",
    cases: Effect = "random",
    alternative: Alternative | None = None,
    margin: float = 0.0,
    pos_label: Any = None,
    **options: Unpack[StudyOptions],
) -> ReaderStudy:
    """Analyse a fully crossed reader study by the method of Obuchowski, Rockette and Hillis.

    Parameters
    ----------
    y_true
        Each case's true label.
    ratings
        A mapping of one or two modalities to a panel: `{reader: ratings}`, or a data frame with a
        column for each reader. A single column in place of a panel is a model on its own. The
        difference is from `baseline`, by default the first modality.
    metric, pos_label
        As in `evaluate`.
    threshold
        As in `evaluate`, or a mapping of each modality to its own.
    readers, cases
        "random" generalises to new ones, and "fixed" does not.
    alternative, margin
        As in `Report.difference`.

    Returns
    -------
    ReaderStudy
        Each reader's value, each modality's mean, and their `difference`.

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
    for name in options.keys() & {"ci", "by", "reference", "best_by"}:
        raise ValueError(
            f"{name} does not apply to a reader study, which has its own model of error"
        )
    panels, columns, names = _columns(ratings)
    modalities = list(ratings)
    baseline = options.pop("baseline", None) or modalities[0]
    if baseline not in modalities:
        raise ValueError(f"baseline={baseline!r} is not among the modalities: {some(modalities)}")
    sides = dict(zip(modalities, names, strict=True))
    cuts = _by_column(threshold, sides)
    task, settings = check_task(y_true, columns, [metric], cuts, False, pos_label, options)
    request, *others = task.requests[names[0][0]]
    if isinstance(threshold, Real) and request.threshold is not None:
        _check_one_scale(threshold, sides, task.data.__getitem__)
    if others:
        raise ValueError("a reader study takes one threshold")

    with np.errstate(all="ignore"):
        scoring = pipeline.score(task, settings)
        found = estimate(
            next(scoring.resampled([scoring.cohort])), scoring.batchings, scoring.settings
        )
        estimates = list(found.estimates.values())
        for undefined in (mean for mean in estimates if not math.isfinite(mean.value)):
            why = request.metric.undefined
            raise ValueError(f"{request.name} has no finite value for {undefined.model}: {why}")
        statistics = list(found.statistics.values())
        covariance, source = _covariance(statistics, request, task.data[names[0][0]])

    order = [list(columns).index(name) for panel in names for name in panel]
    values, covariance = (
        np.array([estimates[i].value for i in order]),
        covariance[np.ix_(order, order)],
    )
    first, level = estimates[0], settings.confidence_level
    selectors = dict(zip(modalities, np.split(np.eye(len(order)), len(modalities)), strict=True))

    def analyse(weights: Floats, bounds: Bounds) -> Wald:
        moments = weights @ values, weights @ covariance @ weights.T
        return reader_mean(*moments, readers == "random", cases == "random", bounds)

    means = {name: analyse(weights, first.bounds) for name, weights in selectors.items()}
    alternative, null = hypothesis(first.better, "difference", alternative, margin)
    difference = None
    for other in selectors.keys() - {baseline}:
        gap = analyse(selectors[other] - selectors[baseline], difference_bounds(first.bounds))
        difference = _summarise(gap, level, pvalue(gap.tails(null), alternative))
        difference = replace(difference, alternative=alternative, null_value=null)
    return ReaderStudy(
        metric=first.metric,
        method=f"{means[baseline].method}, {source} covariances",
        confidence_level=level,
        readers={
            name: dict(zip(panel, (selectors[name] @ values).tolist(), strict=True))
            for name, panel in panels.items()
        },
        modalities={name: _summarise(mean, level) for name, mean in means.items()},
        baseline=baseline if difference else None,
        difference=difference,
        components=_components(covariance, len(names[0])),
        study=pipeline.describe(task, settings, scoring.has_drawn),
        sample=pipeline.count(scoring.cohort),
        notes=tuple(dict.fromkeys(task.notes)),
    )
