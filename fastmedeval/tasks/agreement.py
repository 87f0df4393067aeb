"""`fastmedeval.evaluate_agreement`: how well raters agree on the truth."""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Array, Codes, Column, Floats
from fastmedeval.engine import pipeline
from fastmedeval.engine.metric import Metric, Registry
from fastmedeval.engine.options import StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.engine.scorers.formulas import or_nan
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.engine.task import Data, Task
from fastmedeval.errors import InputError
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inference.support import Support
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.class_order import ClassOrder, check_same_classes
from fastmedeval.inputs.columns import named_columns
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.report.report import Report
from fastmedeval.tasks.multiclass.confusion import KAPPA, Confusion, beyond_chance

MAX_RATERS, MAX_CLASSES = 50, 30


@dataclass(frozen=True)
class Ratings(Data):
    """Each rater's class for each row."""

    codes: dict[Hashable, Codes]
    n_classes: int
    design: Design

    def subset(self, rows: Codes, design: Design) -> Ratings:
        """Take the ratings of some rows."""
        return Ratings({k: codes[rows] for k, codes in self.codes.items()}, self.n_classes, design)

    def view(self, pair: tuple[Hashable, Hashable]) -> Confusion:
        """Two raters against each other."""
        first, second = (self.codes[rater] for rater in pair)
        return Confusion.of(
            first, second, ClassOrder(list(range(self.n_classes)), None), self.design
        )


class FleissScorer(SumsScorer[Ratings, None]):
    """1 minus the disagreement among all raters, over that expected by chance."""

    def features(self, chunk: Chunk) -> list[Floats]:
        """The share of rater pairs that disagree, then of raters who chose each class."""
        columns = [codes[chunk.rows] for codes in self.data.codes.values()]
        votes = [sum(codes == k for codes in columns) for k in range(self.data.n_classes)]
        n = len(columns)
        disagreeing = sum(vote * (n - vote) for vote in votes) / (n * (n - 1))
        return [np.asarray(disagreeing), *(np.asarray(vote / n) for vote in votes)]

    def _chance(self, totals: Array) -> Array:
        shares = totals[0, 2:] / totals[0, 0]
        return np.asarray((shares * (1 - shares)).sum(axis=0))

    def formulas(self, totals: Array) -> Array:
        """By chance, all raters draw from the same shares of the classes."""
        chance = self._chance(totals)
        return np.asarray(1 - totals[:, 1] / totals[:, 0] / or_nan(chance))

    def support(self, index: int) -> Support:
        """Kappa is a rescaled share of all rows."""
        chance = float(self._chance(self.totals))
        return beyond_chance(self.values()[index], chance, self.data.design)


REGISTRY = Registry(
    "Agreement",
    Metric(
        "fleiss_kappa",
        "Fleiss' kappa",
        FleissScorer,
        None,
        "Cohen's among all raters, with their shares of the classes pooled",
        "statsmodels",
        bounds=KAPPA.bounds,
        undefined=KAPPA.undefined,
    ),
    KAPPA,
)


def rater_columns(ratings: Any) -> dict[Any, Column]:
    """Check a mapping or a data frame with one column a rater."""
    columns = named_columns(ratings)
    if columns is None or not 2 <= len(columns) <= MAX_RATERS:
        raise InputError("ratings", f"ratings must map 2 to {MAX_RATERS} raters to their labels")
    return columns


@with_study_options()
@takes_columns("ratings")
def evaluate_agreement(
    ratings: Mapping[Any, Column] | Any,
    *,
    metrics: str | Iterable[str] | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Give Fleiss' kappa of all raters and Cohen's kappa of each pair, with intervals.

    Parameters
    ----------
    ratings
        A mapping of raters to their labels, of any type, for the same rows.
    metrics
        Names from the catalogue. The default is the task's standard set.

    Returns
    -------
    Report
        A pair of raters is looked up as `report.get("cohen_kappa", label=("a", "b"))`.

    Examples
    --------
    >>> report = evaluate_agreement({"a": [0, 0, 1, 1, 1], "b": [0, 1, 1, 1, 1]})
    >>> round(report["cohen_kappa"].value, 4)
    0.5455
    """
    classes: dict[Any, int] = {}
    codes, used, n_rows = {}, {}, None
    for rater, column in rater_columns(ratings).items():
        categories = as_categories(column, f"ratings[{rater!r}]", n_rows)
        if (
            len(categories) > MAX_CLASSES
            or len(classes.keys() | set(categories.names())) > MAX_CLASSES
        ):
            raise InputError(
                "ratings", f"ratings must be class labels, and at most {MAX_CLASSES} different ones"
            )
        used[rater], n_rows = categories.names(), len(categories.codes)
        known = [classes.setdefault(name, len(classes)) for name in used[rater]]
        codes[rater] = np.array(known, np.int32)[categories.codes]
    check_same_classes({f"ratings[{rater!r}]": names for rater, names in used.items()})
    assert n_rows is not None
    settings = check_options(options, n_rows)
    wanted = named_requests(REGISTRY.metrics.keys() if metrics is None else metrics, REGISTRY)
    requests = [
        replace(request, label=pair, view=pair)
        for request in wanted
        for pair in (itertools.combinations(codes, 2) if request.metric is KAPPA else [None])
    ]
    data = Ratings(codes, len(classes), settings.design)
    return pipeline.run(Task("agreement", {None: data}, {None: requests}), settings)
