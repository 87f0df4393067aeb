import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmedeval.arrays import frozen
from fastmedeval.kernels.ranking.locate import add_rows, build_index, locate
from tests.cohorts import SHAPES, cohort
from tests.kernels.floats import awkward_scores


def check(labels, scores):
    edges = np.unique(scores[labels])
    ranks = np.searchsorted(edges, scores)
    expected = 3 * ranks + (np.append(edges, np.inf)[ranks] == scores) + labels
    slots = np.empty(len(scores), np.uint32)
    locate(build_index(np.sort(scores[labels])), frozen(labels), frozen(scores), slots)
    np.testing.assert_array_equal(slots, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_slots_match_binary_search(shape, dtype):
    check(*cohort(50_000, 0.4, shape, dtype))


@given(awkward_scores(30, 80), st.data())
def test_any_finite_floats(scores, data):
    check(np.arange(len(scores)) < data.draw(st.integers(0, len(scores))), scores)


def test_edges_piled_up_far_from_either_end():
    pile = 0.3 + np.arange(5000) * 1e-16
    scores = np.concatenate([[-1e300, 1e300], pile, pile + 5e-17, np.linspace(0, 1, 100)])
    check(np.arange(len(scores)) < 5002, scores)


@pytest.mark.parametrize("n", [300, 30_000], ids=["one bank", "several banks"])
def test_a_tally_holds_the_weight_of_each_slot(n):
    labels, scores = map(frozen, cohort(n, shape="two decimals"))
    index, weights = build_index(np.sort(scores[labels])), frozen(np.arange(n) % 5.0)
    locate(index, labels, scores, slots := np.empty(n, np.uint32))
    tally = np.ones(3 * len(np.unique(scores[labels])) + 1)
    add_rows(index, labels, scores, weights, tally)
    np.testing.assert_array_equal(tally, 1 + np.bincount(slots, weights, len(tally)))
