import base64
import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fastmedeval as fme
from tests.cohorts import A, Y, assert_same_report, cohort


def in_batches(y, s, n_batches=7, seed=0):
    rng = np.random.default_rng(seed)
    parts = [fme.ScoreCounts() for _ in range(3)]
    for rows in np.array_split(rng.permutation(len(y)), n_batches):
        parts[rng.integers(3)].update(y[rows], s[rows])
    return parts[0].merge(pickle.loads(pickle.dumps(parts[1].merge(parts[2]))))


@pytest.mark.parametrize("shape", ["probabilities", "two decimals", "clipped", "few values"])
@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0.3, "curves": True},
        {"threshold": ["youden", "specificity:0.9"]},
        {"threshold": 0.3, "ci": "bca"},
        {"ci": "delong"},
        {"metrics": ["partial_auroc:0.8:1", "average_precision"], "ci": "percentile", "seed": 4},
    ],
)
def test_batches_give_the_one_shot_report(shape, options):
    y, s = cohort(3000, 0.1, shape, np.float32)
    options = options | {"n_resamples": 100}
    assert_same_report(in_batches(y, s).evaluate(**options), fme.evaluate(y, s, **options))


def test_cells_larger_than_a_counter():
    y, s = cohort(400_000, 0.02, "few values")
    options = {"ci": "percentile", "n_resamples": 70}
    assert_same_report(in_batches(y, s, 40).evaluate(**options), fme.evaluate(y, s, **options))


@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from([-1, -0.0, 0, 0.5, 9]))), st.integers(1, 9)
)
def test_any_batching_counts_every_row(rows, n_batches):
    y, s = np.array(rows, float).reshape(-1, 2).T
    scores, positives, negatives = in_batches(y, s, n_batches).to_counts()
    assert scores.tolist() == sorted(set(s))
    assert positives.tolist() == [rows.count((True, score)) for score in scores]
    assert negatives.tolist() == [rows.count((False, score)) for score in scores]


def test_counts_past_2_to_the_63_pairs():
    n = 10**12 + 1
    counts = fme.ScoreCounts.from_counts(A, Y * n, (1 - Y) * n)
    report = counts.evaluate(threshold=4, ci="delong")
    assert (report.samples[0].rows, report["tp"].value, report["fp"].value) == (6 * n, 2 * n, n)
    assert report["auroc"].value == approx(8 / 9, rel=1e-15)
    variance = float(Fraction(4, 81) / (3 * n - 1))
    assert report["auroc"].standard_error ** 2 == approx(variance, rel=1e-9, abs=0)
    drawn = counts.evaluate(metrics="auroc", ci="percentile")["auroc"]
    assert drawn.standard_error**2 == approx(variance, rel=0.15, abs=0)


@pytest.mark.parametrize(
    ("y", "s", "message"),
    [
        ([0, 1], [0.1, np.nan], "y_score has 1 missing"),
        ([0, 1], [0.1], "length 1"),
        ([], [0.1], "y_true is empty"),
        ([0, 2], [0.1, 0.2], "pos_label"),
        ([-1, 1], [0.1, 0.2], "besides the positive label 1 it has -1, 0"),
        ([0, 1], [1, 2**60 + 1], "cannot hold exactly"),
    ],
)
def test_a_rejected_batch_changes_nothing(y, s, message):
    counts = fme.ScoreCounts().update(Y, A)
    before = pickle.dumps(counts)
    with pytest.raises(ValueError, match=message):
        counts.update(y, s)
    assert pickle.dumps(counts) == before


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series, pa.array])
def test_named_labels_must_agree_across_batches(column):
    counts = fme.ScoreCounts(pos_label="yes").update(column(["yes", "no"]), [2, 1])
    with pytest.raises(ValueError, match="'Yes', 'no'"):
        counts.update(column(["Yes"]), [3])
    with pytest.raises(ValueError, match="different positive labels"):
        counts.merge(fme.ScoreCounts(pos_label="no"))
    assert counts.evaluate()["auroc"].value == 1


def test_refusals():
    counts = fme.ScoreCounts().update(Y, A)
    with pytest.raises(ValueError, match="cluster needs the rows"):
        counts.evaluate(cluster=Y)
    with pytest.raises(ValueError, match="no rows yet"):
        fme.ScoreCounts().evaluate()
    with pytest.raises(ValueError, match="positives has 1 negative or fractional count"):
        fme.ScoreCounts.from_counts([1, 2], [1, 0.5], [1, 1])
    with pytest.raises(ValueError, match="the limit is"):
        counts.merge(fme.ScoreCounts.from_counts([1], [2**53 - 2], [0]))
    assert counts.n_rows == 6


def test_neither_a_reused_buffer_nor_a_copy_is_shared():
    y, s = Y.astype(bool), A.astype(float)
    counts = fme.ScoreCounts().update(y, s)
    y[:], s[:] = False, 0
    copy.copy(counts).update(Y, -A)
    assert counts.merge(counts).evaluate()["auroc"].value == approx(8 / 9)
    assert counts.n_rows == 12


def test_a_function_gets_the_rows():
    counts = fme.ScoreCounts.from_counts([1, 2], [10, 30], [50, 10])
    assert counts.evaluate(metrics={"mean": lambda y, s: s[y].mean()})["mean"].value == 1.75


def test_threads_may_share_one():
    y, s = cohort(200_000)
    counts = fme.ScoreCounts()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(counts.update, np.split(y, 400), np.split(s, 400)))
    assert_same_report(counts.evaluate(ci=None), fme.evaluate(y, s, ci=None))


def test_memory_follows_the_distinct_scores():
    y, s = cohort(10_000, shape="two decimals")
    counts = in_batches(y, s)
    tracemalloc.start()
    for _ in range(500):
        counts.update(y, s)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    assert len(pickle.dumps(counts)) < 4000


def test_a_pickle_of_format_version_1_opens():
    stored = base64.b64decode(STORED)
    scores, positives, negatives = pickle.loads(stored).to_counts()
    assert (scores.tolist(), positives.tolist(), negatives.tolist()) == ([1, 2], [0, 2], [1, 1])


STORED = """
gASVzQAAAAAAAACMC2Zhc3RtZWRldmFslIwLU2NvcmVDb3VudHOUk5QpgZR9lCiMDmZvcm1hdF92ZXJzaW9ulEsBjAlwb3Nf
bGFiZWyUTowPbmVnYXRpdmVfbGFiZWxzlF2USwBhjARydW5zlF2UKF2UKIwDPGY4lEMQAAAAAAAA8D8AAAAAAAAAQJSGlIwD
PGk4lEMQAQAAAAAAAAABAAAAAAAAAJSGlGVdlCiMAzxmOJRDCAAAAAAAAABAlIaUjAM8aTiUQwgCAAAAAAAAAJSGlGVldWIu
"""
