import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmedeval.arrays import frozen
from fastmedeval.kernels.ranking.locate import build_index, locate
from tests.cohorts import SHAPES, cohort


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


@pytest.mark.parametrize("width", [32, 64])
@given(data=st.data())
def test_any_finite_floats(width, data):
    floats = st.floats(allow_nan=False, allow_infinity=False, width=width)
    values = np.array(data.draw(st.lists(floats, min_size=30, max_size=80)), f"float{width}")
    with np.errstate(over="ignore", under="ignore"):
        scores = np.concatenate([values, np.nextafter(values, values.dtype.type(0)), -values])
    check(np.arange(len(scores)) < data.draw(st.integers(0, len(scores))), scores)


def test_edges_piled_up_far_from_either_end():
    pile = 0.3 + np.arange(5000) * 1e-16
    scores = np.concatenate([[-1e300, 1e300], pile, pile + 5e-17, np.linspace(0, 1, 100)])
    check(np.arange(len(scores)) < 5002, scores)
