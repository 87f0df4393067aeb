import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import fastmedeval as fme
from fastmedeval.arrays import frozen
from fastmedeval.kernels.ranking.locate import WINDOW, add_rows, build_index
from fastmedeval.kernels.ranking.sieve import add_sifted_rows, build_sieve
from tests.cohorts import SHAPES, cohort
from tests.kernels.floats import awkward_scores


def share_searched(labels, scores, weights=None):
    """Check the tally against that of the plain search."""
    index = build_index(np.sort(scores[labels]))
    rows = frozen(labels), frozen(scores), weights if weights is None else frozen(weights)
    size = 3 * (len(index.edges) - WINDOW) + 1
    found, expected = np.zeros((2, size), np.uint32 if weights is None else float)
    add_rows(index, *rows, expected)
    n_searched = add_sifted_rows(index, build_sieve(index), *rows, found)
    np.testing.assert_array_equal(found, expected)
    return n_searched / len(scores)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_tally_is_that_of_the_search(shape, dtype):
    labels, scores = cohort(50_001, 0.02, shape, dtype)
    share_searched(labels, scores)
    share_searched(labels, scores, np.arange(len(labels)) % 5.0)


@given(awkward_scores(), st.data())
def test_any_finite_floats(scores, data):
    share_searched(np.arange(len(scores)) < data.draw(st.integers(1, len(scores))), scores)


def test_rare_positives_spare_most_rows():
    y, s = cohort(300_000, 0.01)
    assert 0.01 < share_searched(y, s) < 0.15
    assert fme.metrics.average_precision_score(y, s) == pytest.approx(average_precision_score(y, s))
