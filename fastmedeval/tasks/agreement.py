"""`fastmedeval.evaluate_agreement`: how well raters agree on the truth."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Array, Codes, Column, Floats, frozen
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Limits
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import named_columns
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.study import engine
from fastmedeval.study.metric import Metric, Registry, Request
from fastmedeval.study.options import StudyOptions, check_options
from fastmedeval.study.task import Model, Task
from fastmedeval.tasks.custom import name_metrics
from fastmedeval.tasks.sums import SumsScorer

MAX_RATERS, MAX_CLASSES = 50, 30


@dataclass(frozen=True)
class Ratings:
    """Each rater's class for each row."""

    codes: dict[Any, Codes]
    n_classes: int
    design: Design


class _KappaScorer(SumsScorer):
    """Kappa is 1 minus the observed disagreement over that expected by chance."""

    data: Ratings

    @property
    def weights(self) -> Floats | None:
        return self.data.design.weights

    @abstractmethod
    def disagreements(self, totals: Array) -> tuple[Array, Array]:
        """Observed and by chance, per lane."""

    def formulas(self, totals: Array) -> Array:
        observed, chance = self.disagreements(totals)
        return np.asarray(1 - observed / np.where(chance.real > 0, chance, math.nan))[None]

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """Kappa is a rescaled share of disagreements, which is what gets the interval."""
        chance = float(self.disagreements(self.totals[..., None])[1][0])
        size = evidence.design.effective_size(np.ones(evidence.design.n_rows, bool))
        limits = replace(evidence, bounds=(1 - 1 / chance, 1.0)).scaled_share(size)
        return replace(limits, floor=evidence.bounds[0])


class CohenScorer(_KappaScorer):
    """For one pair of raters, which is the request's label."""

    @classmethod
    def batch(cls, request: Request) -> object:
        """A table for each pair."""
        return request.name, request.label

    def bin_rows(self) -> tuple[Codes, int]:
        """The cells of the pair's table."""
        first, second = (self.data.codes[rater] for rater in self.requests[0].label)
        return frozen(first * self.data.n_classes + second), self.data.n_classes**2

    def disagreements(self, totals: Array) -> tuple[Array, Array]:
        """By chance, each rater keeps their own shares of the classes."""
        n_classes = self.data.n_classes
        table = (totals / totals.sum(axis=0)).reshape(n_classes, n_classes, -1)
        differ = 1 - np.eye(n_classes)
        chance = np.einsum("ij,il,jl->l", differ, table.sum(axis=1), table.sum(axis=0))
        return np.einsum("ij,ijl->l", differ, table), chance


class FleissScorer(_KappaScorer):
    """For all raters together."""

    def bin_rows(self) -> tuple[Codes, int]:
        """One bin."""
        return frozen(np.zeros(self.data.design.n_rows, np.int32)), 1

    def features(self) -> list[Floats]:
        """The share of rater pairs that disagree, then of raters who chose each class."""
        columns = self.data.codes.values()
        votes = [sum(codes == k for codes in columns) for k in range(self.data.n_classes)]
        n = len(columns)
        disagreeing = sum(own * (n - own) for own in votes) / (n * (n - 1))
        return [np.asarray(disagreeing), *(np.asarray(own / n) for own in votes)]

    def disagreements(self, totals: Array) -> tuple[Array, Array]:
        """By chance, all raters draw from the same shares of the classes."""
        means = totals[0, 1:] / totals[0, 0]
        return means[0], (means[1:] * (1 - means[1:])).sum(axis=0)


_details: dict[str, Any] = {"bounds": (-1.0, 1.0), "undefined": "only one class is used"}
REGISTRY = Registry(
    Metric(
        "fleiss_kappa",
        "Fleiss' kappa",
        FleissScorer,
        None,
        "Agreement beyond chance among all raters, with their shares of the classes pooled",
        "statsmodels",
        **_details,
    ),
    Metric(
        "cohen_kappa",
        "Cohen's kappa",
        CohenScorer,
        None,
        "Agreement beyond chance for each pair of raters, each with their own shares",
        "scikit-learn",
        **_details,
    ),
)


class AgreementTask(Task):
    """Ratings without a model."""

    name = "agreement"

    def __init__(self, ratings: Ratings, requests: Sequence[Request]) -> None:
        self.models, self.notes = [None], []
        self._ratings, self._requests = ratings, requests

    def requests(self, model: Model) -> Sequence[Request]:
        """Cohen's kappa comes once for each pair."""
        return self._requests

    def prepare(self, model: Model, rows: Array | None, design: Design) -> Ratings:
        """The ratings of those rows."""
        if rows is None:
            return self._ratings
        codes = {rater: own[rows] for rater, own in self._ratings.codes.items()}
        return Ratings(codes, self._ratings.n_classes, design)


def rater_columns(ratings: Any) -> dict[Any, Column]:
    """Check a mapping or a data frame with one column a rater."""
    columns = named_columns(ratings)
    if columns is None or not 2 <= len(columns) <= MAX_RATERS:
        raise ValueError(f"ratings must map 2 to {MAX_RATERS} raters to their labels")
    return columns


def evaluate_agreement(
    ratings: Mapping[Any, Column] | Any,
    *,
    metrics: str | Iterable[str] | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Fleiss' kappa of all raters and Cohen's kappa of each pair, with intervals.

    `ratings` maps raters to their labels, of any type, for the same rows. A pair is looked
    up as `report.get("cohen_kappa", label=("a", "b"))`. The options are those of `evaluate`.

    >>> report = evaluate_agreement({"a": [0, 0, 1, 1, 1], "b": [0, 1, 1, 1, 1]})
    >>> round(report["cohen_kappa"].value, 4)
    0.5455
    """
    classes: dict[Any, int] = {}
    codes, used, n_rows = {}, {}, None
    for rater, column in rater_columns(ratings).items():
        own = as_categories(column, f"ratings[{rater!r}]", n_rows)
        if len(own) > MAX_CLASSES or len(classes.keys() | set(own.names())) > MAX_CLASSES:
            raise ValueError(
                f"ratings must be class labels, and at most {MAX_CLASSES} different ones"
            )
        used[rater], n_rows = own.names(), len(own.codes)
        known = [classes.setdefault(name, len(classes)) for name in used[rater]]
        codes[rater] = np.array(known, np.int32)[own.codes]
    for a, b in itertools.combinations(used, 2):
        if not set(used[a]) & set(used[b]) and len(used[a]) > 1 < len(used[b]):
            raise ValueError(
                f"{a!r} uses the labels {some(used[a])}, but {b!r} uses {some(used[b])}"
            )
    assert n_rows is not None
    settings = check_options(options, n_rows)
    names = REGISTRY.metrics if metrics is None else name_metrics(metrics)
    requests = [
        replace(request, label=pair)
        for request in map(REGISTRY.request, names)
        for pair in (
            itertools.combinations(codes, 2) if request.metric.scorer is CohenScorer else [None]
        )
    ]
    return engine.run(
        AgreementTask(Ratings(codes, len(classes), settings.design), requests), settings
    )
