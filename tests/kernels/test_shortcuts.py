import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmedeval.arrays import frozen
from fastmedeval.kernels.ranking.pairs import IN_CACHE, room_for, sweep_split
from fastmedeval.kernels.ranking.presorted import sweep_in_order
from fastmedeval.kernels.ranking.sweep import sweep
from fastmedeval.kernels.ranking.ties import MOST_SCORES
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.binary.sweeps import _tally_tied, sweep_few
from fastmedeval.tasks.binary.tally import join, tally_rows
from tests.cohorts import SHAPES, cohort
from tests.kernels.floats import awkward_scores


def check(labels, scores, tp=0, fp=0):
    """Compare every shortcut with the sweep of the usual tally."""
    rows = Rows(frozen(labels), frozen(scores), None)
    tally = join(tally_rows(rows, 1))
    misordered, *rest = sweep(tally, float(tp), float(fp))
    split = np.concatenate([scores[~labels], scores[labels]])
    found = [sweep_split(split, int((~labels).sum()), tp, fp, room_for(len(split)))]
    if not tp:
        order = np.argsort(scores)
        found += [sweep_in_order(*rows.take(order[::d])[:2], d) for d in (1, -1)]
    tied = _tally_tied(rows, 1)
    assert (tied is None) == (len(np.unique(scores)) > MOST_SCORES)
    found += [] if tied is None else [sweep(tied, float(tp), float(fp))]
    for swept in found:
        assert swept[0] == misordered
        assert swept[1:] == pytest.approx(rest, rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_scores_of_every_shape(shape, dtype):
    check(*cohort(5000, 0.02, shape, dtype))
    check(*cohort(IN_CACHE + 9, 0.5, shape, dtype), tp=70, fp=900)


@given(awkward_scores(), st.sampled_from([1, 7, 40]), st.floats(0, 1), st.integers(0, 99))
def test_any_finite_floats(scores, repeats, prevalence, seed):
    scores = np.tile(scores, repeats)
    check(np.random.default_rng(seed).random(len(scores)) < prevalence, scores)


@pytest.mark.parametrize("size", [7, 8, 31, 32])
def test_buckets_at_the_limits_of_a_window(size):
    piles = np.arange(1, 200).repeat(2 * size) + np.tile(np.arange(2 * size) // 3 * 1e-9, 199)
    check(np.arange(len(piles)) % 2 == 0, piles)


def test_scores_that_part_one_bit_at_a_time():
    scores = (1 + 2.0 ** -np.arange(53)).repeat(70)
    check(np.arange(len(scores)) % 3 == 0, scores)


@pytest.mark.parametrize(
    ("truth", "score"), [(2, 1), (-1, 1), (0.5, 1), (np.nan, 1), (1, np.nan), (0, -np.inf)]
)
def test_odd_rows_are_left_to_the_checks(truth, score):
    rows = np.array([[0, truth, 1], [0, score, 2]], float)
    assert sweep_few(*frozen(rows)) is None


@pytest.mark.parametrize("n_distinct", [MOST_SCORES, MOST_SCORES + 1])
def test_scores_at_the_limit_of_the_hash_table(n_distinct):
    scores = np.tile(np.arange(n_distinct) / 7 - 9, 5)
    check(np.arange(len(scores)) % 3 == 0, scores)


def test_chunks_add_up_their_tied_scores():
    check(*cohort(600_000, shape="two decimals"), tp=1)


def test_rows_out_of_order_are_noticed():
    labels, scores = frozen(np.array([True, False, True])), frozen(np.array([1.0, 3, 2]))
    assert np.isnan([sweep_in_order(labels, scores, d)[0] for d in (1, -1)]).all()
