"""Intervals in every subgroup."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics
from fairlearn.metrics import MetricFrame
from pytest import approx

import fastmedeval as fme
from benchmarks.peers import SEED
from benchmarks.timing import Stopwatch, once
from tests.cohorts import cohort

TIMED = 10


def evaluate(y, s, by, cluster=None):
    return fme.evaluate(y, s, metrics=["auroc"], by=by, cluster=cluster, ci="percentile")


def test_against_fairlearn(compare):
    y, s = cohort(100_000, 0.1, seed=SEED)
    group = np.random.default_rng(SEED + 1).integers(0, 8, len(y))

    def frame(**bootstrap):
        data = {"y_true": y, "y_pred": s, "sensitive_features": group}
        return MetricFrame(metrics=sklearn.metrics.roc_auc_score, **data, **bootstrap)

    def ours():
        return evaluate(y, s, {"g": group}).groups("auroc", "g")

    assert [estimate.value for estimate in ours()] == approx(frame().by_group.tolist())
    resampling = once(lambda: frame(n_boot=TIMED, ci_quantiles=[0.025, 0.975])) - once(frame)
    work = "8 groups, 100,000 rows, 10%, and each one's gap to the rest"
    compare("groups", work, ours, {"fairlearn": resampling * 2000 / TIMED}, 1000)


@pytest.mark.parametrize("n_groups", [10, 100, 1000])
@pytest.mark.parametrize("clustered", [False, True])
def test_scaling(compare, n_groups, clustered):
    y, s = cohort(1_000_000, 0.1, seed=SEED)
    rng = np.random.default_rng(SEED + 1)
    patient = rng.permutation(len(y)) // 4
    by = {"g": rng.integers(0, n_groups, len(y))[patient]}
    ours = partial(evaluate, y, s, cluster=patient if clustered else None)
    expected = sklearn.metrics.roc_auc_score(y[by["g"] == 3], s[by["g"] == 3])
    grouped = Stopwatch(partial(ours, by))
    assert grouped().get("auroc", group=("g", 3)).value == approx(expected)
    work = f"{n_groups:,} groups, 1,000,000 rows, 10%" + ", clustered" * clustered
    compare("groups", work, grouped, {"no groups": lambda: ours(None)}, None)
