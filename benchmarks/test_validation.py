"""Comparing models, and whole reports."""

import numpy as np
import pytest
import sklearn.metrics
from MLstatkit import Delong_test
from pytest import approx

import fastmedeval as fme
from benchmarks.peers import SEED, rapidstats_bootstrap, timed
from benchmarks.timing import Stopwatch, best_time
from tests.cohorts import cohort

TABLE = "validation"


def two_models(n, prevalence):
    y, old = cohort(n, prevalence, seed=SEED)
    noise = np.random.default_rng(SEED + 1).lognormal(0, 0.4, n)
    return y, {"old": old, "new": old * noise / (old * noise + 1 - old)}


@pytest.mark.parametrize(("n", "prevalence", "goal"), [(1_000_000, 0.01, 50), (10_000, 0.1, 2)])
def test_paired_delong(compare, n, prevalence, goal):
    y, models = two_models(n, prevalence)

    def ours():
        report = fme.evaluate(y, models, metrics=["auroc"], baseline="old", ci="delong")
        return report.difference("auroc")

    @Stopwatch
    def theirs():
        return Delong_test(y, models["new"], models["old"], return_ci=False, return_auc=False)

    assert abs(ours().value / ours().standard_error) == approx(abs(theirs()[0]), rel=1e-6)
    compare(
        TABLE, f"Paired DeLong, {n:,} rows, {prevalence:.0%}", ours, {"MLstatkit": theirs}, goal
    )


def test_paired_bootstrap(compare):
    y, models = two_models(1_000_000, 0.01)

    def ours():
        return fme.evaluate(y, models, metrics=["auroc"], baseline="old", ci="percentile")

    seconds, (_, value, _) = rapidstats_bootstrap(1_000_000, 0.01)
    assert ours().get("auroc", model="old").value == approx(value)
    work = "Paired bootstrap, 1,000,000 rows, 1%"
    compare(
        TABLE, work, lambda: ours().difference("auroc"), {"2 rapidstats runs": 2 * seconds}, 150
    )


@pytest.mark.parametrize(("n", "prevalence", "calls"), [(1_000_000, 0.01, 10), (1_000, 0.1, 20)])
def test_standard_report(compare, n, prevalence, calls):
    y, s = cohort(n, prevalence, seed=SEED)
    patients = np.random.default_rng(SEED + 1).permutation(n) // 4

    def ours():
        return fme.evaluate(y, s, threshold=0.2, cluster=patients)

    assert ours()["auroc"].value == approx(sklearn.metrics.roc_auc_score(y, s))
    allowance = calls * best_time(lambda: sklearn.metrics.roc_auc_score(y, s))
    work = f"Standard report, {n:,} rows, clustered"
    compare(TABLE, work, ours, {f"{calls} scikit-learn AUROCs": allowance}, 1)


@pytest.mark.parametrize("metric", ["brier", "sensitivity"])
def test_other_bootstraps(compare, metric):
    y, s = cohort(100_000, 0.1, seed=SEED)
    call = "brier_loss(y, s)" if metric == "brier" else "confusion_matrix(y, s >= 0.2).tpr"
    (theirs,) = timed({"": f"rapidstats.Bootstrap(2000, seed=0).{call}"}, y=y, s=s).values()

    def ours():
        return fme.evaluate(y, s, metrics=[metric], threshold=0.2, ci="percentile")[metric]

    found = ours()
    assert (found.low, found.value, found.high) == approx(
        theirs.value, abs=found.standard_error / 3
    )
    compare(
        TABLE, f"Bootstrap of `{metric}`, 100,000 rows", ours, {"rapidstats": theirs.seconds}, 2
    )


@pytest.mark.parametrize(
    ("work", "options"),
    [
        ("All curves with bands", {"metrics": ["auroc"], "curves": True}),
        ("Standard report at Youden's threshold", {"threshold": "youden"}),
        ("Standard report, every interval by BCa", {"threshold": 0.2, "ci": "bca"}),
    ],
)
def test_without_a_peer(compare, work, options):
    y, s = cohort(100_000, 0.1, seed=SEED)
    loop = 2000 * best_time(lambda: sklearn.metrics.roc_curve(y, s))
    peers = {"2,000 scikit-learn curves": loop}
    compare(TABLE, f"{work}, 100,000 rows", lambda: fme.evaluate(y, s, **options), peers, None)
