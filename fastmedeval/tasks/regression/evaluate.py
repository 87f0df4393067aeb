"""`fastmedeval.evaluate_regression`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Unpack

import numpy as np

from fastmedeval.arrays import Array, Codes, Column, Floats, frozen
from fastmedeval.engine import pipeline
from fastmedeval.engine.metric import Metric, Registry
from fastmedeval.engine.options import StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric, request_metrics
from fastmedeval.engine.scorers.formulas import gradient, or_nan
from fastmedeval.engine.scorers.order_statistics import MedianScorer, SpearmanScorer
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.engine.task import Data, Model, Task, check_models
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inference.limits import UNBOUNDED, Limits
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inputs.columns import all_within, as_numbers, named_columns, reject
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.ordering import take
from fastmedeval.kernels.columns.moments import sum_of_products
from fastmedeval.report.report import Report
from fastmedeval.results.rows import MAX_DRAWN_MODELS, PlotData
from fastmedeval.tasks.regression.residuals import sum_errors

_COMMON = (), ("absolute",), ("error", "error"), ("x",), ("x", "x")
_GRID = 50
_LARGEST = 1e70  # fourth powers must fit a float


@dataclass(frozen=True)
class Measurements(Data):
    """True and predicted values. Moments are of centred columns, so an offset costs no digits."""

    truth: Floats
    predicted: Floats
    design: Design

    def subset(self, rows: Codes, design: Design) -> Measurements:
        """Each subset is centred on its own mean."""
        return Measurements(take(self.truth, rows), take(self.predicted, rows), design)

    def columns(self) -> tuple[Floats, Floats, Floats | None]:
        """The truth, the predictions and the weights."""
        return self.truth, self.predicted, self.design.weights

    def _centre(self, values: Floats) -> float:
        """The weighted mean, which is exact if all values are equal."""
        weights = self.design.weights
        start = float(values[0 if weights is None else weights.argmax()])
        values, n_jobs = frozen(values), self.design.n_jobs
        total, _, _, offset, _ = sum_errors(values, values, weights, start, n_jobs)
        return start + offset / total if total else start

    def _centred(self, values: Floats) -> Floats:
        return values - self._centre(values)

    @cached_property
    def common_sums(self) -> dict[tuple[str, ...], float]:
        """The sums that the usual errors need, without building their columns."""
        design, centre = self.design, self._centre(self.truth)
        sums = sum_errors(self.truth, self.predicted, design.weights, centre, design.n_jobs)
        return dict(zip(_COMMON, sums, strict=True))

    @cached_property
    def error(self) -> Floats:
        """Each row's predicted value minus its true one."""
        return self.predicted - self.truth

    @cached_property
    def absolute(self) -> Floats:
        """The size of the error."""
        return np.abs(self.error)

    @property
    def values(self) -> Floats:
        """What the median is taken of."""
        return self.absolute

    @cached_property
    def x(self) -> Floats:
        """The true values less their mean."""
        return self._centred(self.truth)

    @cached_property
    def z(self) -> Floats:
        """The predictions less their mean."""
        return self._centred(self.predicted)

    @cached_property
    def _variance_parts(self) -> tuple[Floats, Floats]:
        """The errors between units and within them, whose mean squares add up to the variance.

        They are scaled as in a one-way analysis of variance; for one row a unit that is n - 1.
        """
        design, errors = self.design, self._centred(self.error)
        weights = design.weigh(np.ones(design.n_rows))
        totals, squares = design.unit_totals(weights), design.unit_totals(weights**2)
        total, divisors = totals.sum(), np.where(totals > 0, totals, 1)
        of_between = total - sum_of_products(totals, totals) / total
        of_within = total - np.sum(squares / divisors)
        scale = math.sqrt(total / of_between) if of_between > 1e-9 * total else math.nan
        if design.cluster is None or of_within <= 1e-9 * total:
            return errors * scale, np.zeros(design.n_rows)
        between = (design.unit_totals(design.weigh(errors)) / divisors)[design.cluster]
        in_between = total - of_within - squares.sum() / total  # what the units' means carry
        within_scale = math.sqrt(total / of_within * max(1 - in_between / of_between, 0))
        return between * scale, (errors - between) * within_scale

    @property
    def between(self) -> Floats:
        """The mean error of each row's unit, for the limits of agreement."""
        return self._variance_parts[0]

    @property
    def within(self) -> Floats:
        """The rest of the row's error."""
        return self._variance_parts[1]


Mean = Callable[..., Floats]
"""Takes names of `Measurements` columns, and gives the mean of their product in each lane."""


class OfMoments(NamedTuple):
    """A formula of a `Mean`, and what its interval must allow for."""

    formula: Callable[[Mean], Array]
    long_tail: int = 0  # the side to which outliers move it, where they rule squared errors
    within_units: bool = False  # whether it parts the variance between and within units


class MomentScorer(SumsScorer[Measurements, OfMoments]):
    """Only the products that the formulas use are summed."""

    @cached_property
    def _products(self) -> list[tuple[str, ...]]:
        used: dict[tuple[str, ...], Floats] = {}
        for compute in self.computes:
            compute.formula(lambda *names: used.setdefault(names, np.ones(1)))
        return list(used)

    def features(self, chunk: Chunk) -> list[Floats]:
        """Multiply the columns of each product."""
        columns = (
            [getattr(self.data, name)[chunk.rows] for name in names] for names in self._products
        )
        return [column[0] * column[1] if column[1:] else column[0] for column in columns]

    def values(self) -> Floats:
        """The formulas in a single lane."""
        if not set(self._products) <= set(_COMMON):
            return super().values()
        sums = [self.data.common_sums[product] for product in ((), *self._products)]
        return self.formulas(np.reshape(sums, (1, -1, 1)))[:, 0]

    def formulas(self, totals: Array) -> Array:
        """Of the weighted means."""
        means = dict(zip(self._products, totals[0, 1:] / totals[0, 0], strict=True))
        values = np.array(
            [compute.formula(lambda *names: means[names]) for compute in self.computes]
        )
        low, high = np.array([r.metric.bounds for r in self.requests]).T[..., None]
        values.real = values.real.clip(low, high)  # rounding can take a correlation past 1
        return values

    def _magnitudes(self, chunk: Chunk) -> Floats:
        return np.array(
            [
                chunk.n_rows,
                *(np.abs(chunk.weigh(feature)).sum() for feature in self.features(chunk)),
            ]
        )

    def slopes(self) -> Floats:
        """Nudge each total in proportion, because their units differ."""
        design = self.data.design
        scale = np.abs(self.totals) + design.reduce(self._magnitudes) / design.n_rows
        scale[scale == 0] = 1
        relative = gradient(
            lambda step: self.formulas(self.totals[..., None] + step * scale[..., None]), 0 * scale
        )
        return np.asarray(relative / scale)

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Transform wherever the metric has a bound: for correlations that is Fisher's z."""
        compute, is_bounded = self.computes[index], statistic.bounds != UNBOUNDED
        limits = statistic.robust(logarithmic=is_bounded, long_tail=compute.long_tail)
        if compute.within_units and statistic.design.is_clustered:
            return replace(limits, method=f"{limits.method}, for repeated measures")
        return limits


def _variance(mean: Mean, name: str) -> Floats:
    """Exactly 0 where only rounding is left."""
    squares = mean(name, name)
    variance = squares - mean(name) ** 2
    return np.where(variance.real > 1e-13 * squares.real, variance, 0)


def _covariance(mean: Mean) -> Floats:
    return mean("x", "z") - mean("x") * mean("z")


def _pearson(mean: Mean) -> Floats:
    return _covariance(mean) / np.sqrt(or_nan(_variance(mean, "x") * _variance(mean, "z")))


def _concordance(mean: Mean) -> Floats:
    spread = _variance(mean, "x") + _variance(mean, "z") + mean("error") ** 2
    return 2 * _covariance(mean) / or_nan(spread)


def _agreement_limit(mean: Mean, z: float) -> Floats:
    return mean("error") + z * np.sqrt(_variance(mean, "between") + mean("within", "within"))


_NO_ROWS, _CONSTANT = "no row has any weight", "the truth or the prediction is constant"
_loss = partial(
    Metric, source="scikit-learn", better="lower", bounds=(0, math.inf), undefined=_NO_ROWS
)
_signed = partial(
    Metric,
    source="Bland and Altman 1986",
    better="neither",
    bounds=UNBOUNDED,
    undefined="there are too few rows",
)
_correlation = partial(Metric, source="SciPy", bounds=(-1, 1), undefined=_CONSTANT)

REGISTRY: Registry = Registry(
    "Regression",
    _loss(
        "mae",
        "Mean absolute error",
        MomentScorer,
        OfMoments(lambda mean: mean("absolute")),
        "The mean size of the error",
    ),
    _loss(
        "mse",
        "Mean squared error",
        MomentScorer,
        OfMoments(lambda mean: mean("error", "error"), 1),
        "The mean squared error",
    ),
    _loss(
        "rmse",
        "Root mean squared error",
        MomentScorer,
        OfMoments(lambda mean: np.sqrt(mean("error", "error")), 1),
        "Its square root",
    ),
    _loss(
        "median_error", "Median absolute error", MedianScorer, None, "The median size of the error"
    ),
    Metric(
        "r2",
        "R²",
        MomentScorer,
        OfMoments(lambda mean: 1 - mean("error", "error") / or_nan(_variance(mean, "x")), -1),
        "1 - mean squared error / variance of the truth",
        "scikit-learn",
        bounds=(-math.inf, 1),
        undefined=_CONSTANT,
    ),
    _signed(
        "bias",
        "Bias",
        MomentScorer,
        OfMoments(lambda mean: mean("error")),
        "The mean of predicted - true",
    ),
    _signed(
        "lower_agreement_limit",
        "Lower limit of agreement",
        MomentScorer,
        OfMoments(partial(_agreement_limit, z=-1.96), -1, within_units=True),
        "Bias - 1.96 standard deviations of the error, with n - 1; with clusters, of repeated "
        "measures",
    ),
    _signed(
        "upper_agreement_limit",
        "Upper limit of agreement",
        MomentScorer,
        OfMoments(partial(_agreement_limit, z=1.96), 1, within_units=True),
        "Bias + the same",
    ),
    _correlation(
        "pearson",
        "Pearson correlation",
        MomentScorer,
        OfMoments(_pearson, -1),
        "Covariance / the two standard deviations",
    ),
    _correlation(
        "spearman",
        "Spearman correlation",
        SpearmanScorer,
        None,
        "Pearson's of the ranks; ties share a mean rank",
    ),
    _correlation(
        "ccc",
        "Concordance correlation",
        MomentScorer,
        OfMoments(_concordance, -1),
        "2 x covariance / (the two variances + bias²), with n",
        source="Lin 1989",
    ),
)


class RegressionTask(Task[Measurements]):
    """Each model has its predictions beside the truth."""

    def plot_data(self, cohort: Mapping[Model, Measurements]) -> Iterator[PlotData]:
        """Count the rows on a grid for Bland-Altman plots, so that none is kept."""
        for model, data in cohort.items() if len(cohort) <= MAX_DRAWN_MODELS else ():
            if not any(r.metric.name.endswith("agreement_limit") for r in self.requests[model]):
                continue
            x, across = _on_grid((data.predicted + data.truth) / 2)
            y, down = _on_grid(data.error)
            counts = np.bincount(down * _GRID + across, minlength=_GRID**2).reshape(_GRID, _GRID)
            yield PlotData("bland_altman", model, None, x, y, counts)


def _on_grid(values: Floats) -> tuple[Floats, Array]:
    """The edges of equal cells, and each value's cell."""
    low = values.min()
    span = values.max() - low or abs(low) or 1.0
    cells = np.minimum(((values - low) / span * _GRID).astype(np.int32), _GRID - 1)
    return np.linspace(low, low + span, _GRID + 1), cells


def _measurements(values: Column, argument: str, n_rows: int | None) -> Floats:
    numbers = as_numbers(values, argument, n_rows).astype(float, copy=False)
    if not all_within(frozen(numbers), -_LARGEST, _LARGEST):
        reject(
            np.abs(numbers) > _LARGEST, argument, f"value{{s}} beyond {_LARGEST:g}", "Rescale them"
        )
    return frozen(numbers)


@with_study_options()
@takes_columns("y_true", "y_pred")
def evaluate_regression(
    y_true: Column,
    y_pred: Column | Mapping[str, Column],
    *,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate predicted measurements.

    Parameters
    ----------
    y_true
        The true values.
    y_pred
        The predicted values, or a mapping of model names to such.
    metrics
        Names from the catalogue, or functions of the truth and the predictions. The default is the
        standard set.

    Returns
    -------
    Report
        The errors, correlations and limits of agreement, with their intervals.

    Examples
    --------
    >>> report = evaluate_regression([1, 2, 3, 4, 5], [1.5, 2.5, 2.5, 4.5, 5.5])
    >>> report["mae"].value, round(report["bias"].value, 3)
    (0.5, 0.3)
    """
    truth = _measurements(y_true, "y_true", None)
    settings = check_options(options, len(truth))
    models = check_models(
        named_columns(y_pred) or y_pred,
        "y_pred",
        lambda column, name: Measurements(
            truth, _measurements(column, name, len(truth)), settings.design
        ),
    )
    names = [name for name in REGISTRY.metrics if name != "mse"] if metrics is None else metrics
    requests = request_metrics(names, REGISTRY, settings.design.weights is not None)
    return pipeline.run(
        RegressionTask("regression", models, dict.fromkeys(models, requests)), settings
    )
