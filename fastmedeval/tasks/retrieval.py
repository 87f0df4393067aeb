"""`fastmedeval.evaluate_retrieval`."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

import numpy as np

from fastmedeval.arrays import Array, Codes, Column, Floats, Scores, frozen
from fastmedeval.engine import pipeline
from fastmedeval.engine.groups import Attribute
from fastmedeval.engine.metric import Metric, Parameter, Registry, Request
from fastmedeval.engine.options import (
    Settings,
    StudyOptions,
    check_integer,
    check_options,
    with_study_options,
)
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.engine.scorers.means import Values, ValuesScorer
from fastmedeval.engine.task import Data, Task, check_models
from fastmedeval.inference.design import Design, check_design
from fastmedeval.inputs.columns import MAX_ROWS, as_numbers, as_scores, reject
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.ids import as_ids
from fastmedeval.inputs.ordering import stable_order
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.ranking.queries import (
    GAIN,
    HITS,
    PRECISIONS,
    RECIPROCAL_RANK,
    score_queries,
)
from fastmedeval.report.report import Report

_K = Parameter(
    "k",
    lambda k: math.isnan(k) or (k.is_integer() and 1 <= k <= MAX_ROWS),
    "a positive whole number",
    math.nan,
)
_EVERY_ITEM = 2**40


class RankedItems:
    """Every query's items, best first."""

    def __init__(self, relevance: Floats, scores: Scores, queries: Codes, n_queries: int) -> None:
        descending = stable_order(-scores)
        places, self._starts = group_rows(frozen(queries[descending]), n_queries)
        order = descending[places]
        self._relevance, self._scores = relevance[order], scores[order]
        self._sums: dict[int, Floats] = {}

    def sums(self, depth: int) -> Floats:
        """Give what `score_queries` sums over each query's items down to a depth."""
        if depth not in self._sums:
            self._sums[depth] = score_queries(self._relevance, self._scores, self._starts, depth)
        return self._sums[depth]


@dataclass(frozen=True)
class Queries(Data):
    """One model's ranking beside the ideal one. A request's view is its formula and depth."""

    ranking: RankedItems
    ideal: RankedItems
    rows: Array
    design: Design

    @cached_property
    def n_relevant(self) -> Floats:
        """The number of relevant items for each query of the whole cohort."""
        return np.asarray(self.ideal.sums(_EVERY_ITEM)[HITS].round())

    def subset(self, rows: Codes, design: Design) -> Queries:
        """Each query is scored once, whatever groups it is in."""
        return replace(self, rows=self.rows[rows], design=design)

    def view(self, key: tuple[OfQueries, int]) -> Values:
        """Give each query its value. One that has none gets no weight."""
        formula, depth = key
        values = formula(self, self.ranking.sums(depth), depth)[self.rows]
        return Values.where_defined(values.clip(0, 1), self.design)


OfQueries = Callable[[Queries, Floats, int], Floats]  # also takes the sums and their depth


def _entry(name: str, title: str, formula: OfQueries, definition: str) -> Metric[OfQueries]:
    undefined = "no query has a relevant item"
    return Metric(
        name,
        title,
        ValuesScorer,
        formula,
        definition,
        "ranx",
        parameters=(_K,),
        undefined=undefined,
    )


REGISTRY = Registry(
    "Retrieval",
    _entry(
        "precision_at_k",
        "Precision at k",
        lambda q, sums, k: sums[HITS] / k,
        "Relevant items in the top K / K",
    ),
    _entry(
        "recall_at_k",
        "Recall at k",
        lambda q, sums, k: sums[HITS] / q.n_relevant,
        "Relevant items in the top K / all relevant items",
    ),
    _entry(
        "map",
        "Mean average precision",
        lambda q, sums, k: sums[PRECISIONS] / q.n_relevant,
        "The precisions at the relevant items / all relevant items; whole list by default",
    ),
    _entry(
        "mrr",
        "Mean reciprocal rank",
        lambda q, sums, k: np.where(q.n_relevant, sums[RECIPROCAL_RANK], math.nan),
        "1 / the rank of the first relevant item; whole list by default",
    ),
    _entry(
        "ndcg",
        "nDCG",
        lambda q, sums, k: sums[GAIN] / q.ideal.sums(k)[GAIN],
        "The sum of relevance / log2(rank + 1) over the top K / that of the ideal order",
    ),
)


def _at_depth(request: Request, k: int | None) -> Request:
    depth = None if request.metric.name in ("map", "mrr") else k
    depth = depth if math.isnan(request.arguments[0]) else int(request.arguments[0])
    if depth is None and request.metric.name.endswith("_at_k"):
        raise ValueError(f"{request.name} needs k=, such as k=10")
    return replace(request, view=(request.metric.compute, depth or _EVERY_ITEM))


def _queries_by_id(query: Column, n_rows: int) -> tuple[Codes, Codes]:
    """Codes and first rows in the order of the ids, which the order of the rows cannot change."""
    queries = as_ids(query, "query", n_rows)
    names = queries.names()
    try:
        order = sorted(range(len(names)), key=names.__getitem__)
    except TypeError:
        order = sorted(range(len(names)), key=lambda code: repr(names[code]))
    return np.argsort(order).astype(np.int32)[queries.codes], queries.first_rows[order]


def _by_query(settings: Settings, queries: Codes, first_rows: Codes) -> Settings:
    """The options, which come per item, for one row a query."""

    def reduce(values: Array | None, argument: str) -> Array | None:
        if values is not None:
            reject(
                values != values[first_rows][queries],
                argument,
                "row{s} unlike the rest of their query",
            )
        return None if values is None else frozen(values[first_rows])

    design = settings.design
    strata = (
        design.stratum
        if design.stratum is None or design.cluster is None
        else design.stratum[design.cluster]
    )
    columns = {"sample_weight": design.weights, "cluster": design.cluster, "strata": strata}
    weights, cluster, strata = (reduce(column, name) for name, column in columns.items())
    attributes = {}
    for name, attribute in settings.attributes.items():
        reduce(attribute.codes, f"by[{name!r}]")
        attributes[name] = Attribute(frozen(attribute.codes[first_rows]), attribute.groups)
    design = check_design(len(first_rows), weights, cluster, strata, settings.n_jobs)
    return replace(settings, design=design, attributes=attributes)


@with_study_options()
@takes_columns("relevance", "y_score", "query")
def evaluate_retrieval(
    relevance: Column,
    y_score: Column | Mapping[str, Column],
    *,
    query: Column,
    k: int | None = None,
    metrics: str | Iterable[str] | Mapping[str, str] | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate rankings, with a row for each item of each query.

    The query is the unit, unless `cluster` groups queries. No option may vary within a query.

    Parameters
    ----------
    relevance
        0 for an irrelevant item, and positive, perhaps graded, for a relevant one.
    y_score
        Scores that rank the items, or a mapping of model names to such.
    query
        Each row's query.
    k
        The depth of precision, recall and nDCG.
    metrics
        Names from the catalogue. The default is the task's standard set.

    Returns
    -------
    Report
        The metrics' means over the queries.

    Examples
    --------
    >>> report = evaluate_retrieval([0, 1, 1, 0], [9, 8, 7, 6], query=list("aabb"), k=1)
    >>> report["precision_at_k"].value, report["mrr"].value
    (0.5, 0.75)
    """
    grades = as_numbers(relevance, "relevance", None).astype(float, copy=False)
    reject(grades < 0, "relevance", "negative value{s}")
    depth = None if k is None else check_integer("k", k, 1, MAX_ROWS)
    queries, first_rows = _queries_by_id(query, len(grades))
    settings = _by_query(check_options(options, len(grades)), queries, first_rows)
    if metrics is None:
        metrics = [name for name in REGISTRY.metrics if depth or not name.endswith("_at_k")]
    requests = [_at_depth(request, depth) for request in named_requests(metrics, REGISTRY)]

    def rank(column: Column, argument: str) -> Queries:
        scores = as_scores(column, argument, len(grades))[0]
        ranking = RankedItems(grades, scores, queries, len(first_rows))
        return Queries(ranking, ideal, np.arange(len(first_rows)), settings.design)

    relevant = np.flatnonzero(grades)
    ideal = RankedItems(grades[relevant], grades[relevant], queries[relevant], len(first_rows))
    models = check_models(y_score, "y_score", rank)
    task = Task("retrieval", models, dict.fromkeys(models, requests))
    if n_empty := np.count_nonzero(ideal.sums(_EVERY_ITEM)[HITS] == 0):
        task.notes.append(
            f"Queries without a relevant item ({n_empty:,}) count for precision only."
        )
    return pipeline.run(task, settings)
