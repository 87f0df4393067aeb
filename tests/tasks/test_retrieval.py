import itertools

import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fastmedeval as fme

NAMES = ["precision_at_k", "recall_at_k", "map", "mrr", "ndcg"]
RNG = np.random.default_rng(0)
QUERY = np.repeat(np.arange(60), 15)
RELEVANCE = np.maximum(RNG.integers(-6, 4, len(QUERY)), np.arange(len(QUERY)) % 15 == 0)
SCORES = np.round(RELEVANCE + RNG.normal(0, 2, len(QUERY)))


def of_one_order(grades, k):
    hits, ranks = grades > 0, np.arange(1, len(grades) + 1)
    gain, ideal = (
        np.sum((own / np.log2(ranks + 1))[:k]) for own in (grades, np.sort(grades)[::-1])
    )
    precisions = (np.cumsum(hits) / ranks)[hits]
    return (
        hits[:k].sum() / k,
        hits[:k].sum() / hits.sum(),
        precisions.mean(),
        1 / ranks[hits][0],
        gain / ideal,
    )


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), max_size=5), st.integers(1, 7))
def test_ties_count_as_the_mean_over_their_orders(items, k):
    grades, scores = np.array([(1, 1), *items]).T
    orders = [
        list(o)
        for o in itertools.permutations(range(len(scores)))
        if (np.diff(scores[list(o)]) <= 0).all()
    ]
    expected = np.mean([of_one_order(grades[order], k) for order in orders], axis=0)
    report = fme.evaluate_retrieval(grades, scores, query=[0] * len(scores), k=k)
    assert [report[name].value for name in NAMES] == approx(expected)


def test_ndcg_matches_scikit_learn():
    report = fme.evaluate_retrieval(RELEVANCE, SCORES, query=QUERY, metrics=["ndcg", "ndcg:5"])
    matrices = RELEVANCE.reshape(60, 15), SCORES.reshape(60, 15)
    assert [e.value for e in report.estimates] == approx(
        [sk.ndcg_score(*matrices), sk.ndcg_score(*matrices, k=5)]
    )


@pytest.mark.parametrize("ci", ["auto", "bca"])
def test_row_order_changes_nothing(ci):
    def evaluate(rows):
        design = {
            "cluster": QUERY[rows] // 2,
            "strata": QUERY[rows] // 20,
            "by": {"g": QUERY[rows] % 3},
        }
        queries = [f"q{query}" for query in QUERY[rows]]
        return fme.evaluate_retrieval(
            RELEVANCE[rows], SCORES[rows], query=queries, k=5, ci=ci, **design
        ).to_dict()

    shuffled = np.random.default_rng(1).permutation(len(QUERY))
    assert evaluate(shuffled) == evaluate(np.arange(len(QUERY)))


def test_the_query_is_the_unit():
    per_query = [sk.ndcg_score([RELEVANCE[q == QUERY]], [SCORES[q == QUERY]]) for q in range(60)]
    models = {"old": SCORES, "new": RELEVANCE}
    report = fme.evaluate_retrieval(RELEVANCE, models, query=QUERY, baseline="old")
    assert report.get("ndcg", model="old").standard_error == approx(
        np.std(per_query, ddof=1) / np.sqrt(60)
    )
    assert report.get("ndcg", model="new").low < report.get("ndcg", model="new").value == 1
    assert report.difference("ndcg").low > 0
    assert str(report).startswith("The cohort has 60 queries")


def test_a_query_without_relevant_items_counts_in_the_precision_only():
    report = fme.evaluate_retrieval([1, 0, 0, 0], [2, 1, 2, 1], query=list("aabb"), k=1)
    assert [report[name].value for name in NAMES] == [0.5, 1, 1, 1, 1]
    assert "without a relevant item (1)" in report.notes[0]
    with pytest.warns(fme.UndefinedMetricWarning, match="no query has a relevant item"):
        assert np.isnan(fme.evaluate_retrieval([0, 0], [1, 2], query=[1, 1])["map"].value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "recall_at_k"}, "needs k="),
        ({"k": 0}, "k must be"),
        ({"relevance": -RELEVANCE}, "negative values"),
        ({"sample_weight": 1 + RELEVANCE}, "unlike the rest of their query"),
        ({"by": {"g": SCORES > 0}}, "unlike the rest of their query"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_retrieval(
            **{"relevance": RELEVANCE, "y_score": SCORES, "query": QUERY} | options
        )
