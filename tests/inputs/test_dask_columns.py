"""Lazy columns come from one computation."""

import itertools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fastmedeval as fme

N = 2000
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"k": RNG.permutation(N), "y": RNG.integers(0, 2, N), "s": RNG.random(N)})


def merged():
    left = dd.from_pandas(ROWS, npartitions=3)
    right = dd.from_pandas(ROWS.rename(columns={"y": "p"})[["k", "p"]][::-1], npartitions=2)
    return left.merge(right, on="k")


def reshuffled():
    """A frame whose rows come in another order each time."""
    frame = dd.from_pandas(ROWS.assign(p=ROWS.y), npartitions=4)
    return frame.map_partitions(lambda part: part.sample(frac=1))


@pytest.mark.parametrize("frame", [merged, reshuffled])
def test_the_columns_of_a_frame_stay_together(frame):
    j, ones = frame(), np.ones(N)
    assert fme.evaluate_regression(j.y, j.p, metrics="mae", sample_weight=ones)["mae"].value == 0
    assert fme.evaluate_multiclass(j.y, j.p, metrics="accuracy")["accuracy"].value == 1
    assert fme.evaluate_multilabel(j[["y"]], {"y": j.p}, metrics="auroc")["auroc"].value == 1
    assert fme.evaluate_agreement(j[["y", "p"]])["cohen_kappa"].value == 1
    assert fme.evaluate_retrieval(j.y, j.s + j.p, query=j.k % 7)["map"].value == approx(1)
    assert fme.ScoreCounts().update(j.y, j.p).evaluate()["auroc"].value == 1
    assert fme.check_splits(j.y, j.p).ok
    assert fme.evaluate(j.y, j.p, metrics="auroc", cluster=j.k)["auroc"].value == 1
    by = {"g": fme.crossed(j.y, fme.bands(j.p, [0.5]))}
    assert len(fme.evaluate(j.y, j.p, metrics="prevalence", by=by).samples) == 3


def test_passes_that_disagree_are_refused():
    noisy = da.from_array(ROWS.s.to_numpy(), 500).map_blocks(
        lambda s: s + 1e-6 * np.random.default_rng().random(len(s)), dtype=float
    )
    with pytest.raises(ValueError, match=r"other rows each time.*persist"):
        fme.evaluate(da.from_array(ROWS.y.to_numpy(), 500), noisy)
    with pytest.raises(ValueError, match="other rows each time"):
        fme.evaluate((j := reshuffled()).y, j.s, cluster=ROWS.k.to_numpy() // 2)


def test_an_index_in_another_order_is_refused():
    y = dd.from_pandas(ROWS.y, npartitions=1)
    backwards = dd.from_pandas(ROWS.s[::-1], npartitions=1, sort=False)
    for call, scores in itertools.product(
        (fme.evaluate, fme.evaluate_regression), (backwards, ROWS.s[::-1])
    ):
        with pytest.raises(ValueError, match="same index in another order"):
            call(y, scores)


@pytest.mark.parametrize("chunks", [(N,), (0, 700, 0, 1300), (1, 1998, 1, 0)])
def test_columns_may_be_cut_differently(chunks):
    y, s = da.from_array(ROWS.y.to_numpy(), (chunks,)), dd.from_pandas(ROWS.s, npartitions=3)
    assert fme.evaluate(y, s)["auroc"].value == approx(fme.metrics.roc_auc_score(ROWS.y, ROWS.s))
