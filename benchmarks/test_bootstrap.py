"""2,000 replicates of AUROC and average precision together."""

import numpy as np
import pytest
import sklearn.metrics
from pytest import approx
from scipy import stats

import fastmedeval as fme
from benchmarks.peers import SEED, rapidstats_bootstrap
from benchmarks.timing import once, peak_bytes
from tests.cohorts import cohort


def scipy_seconds(y, s):
    timed = min(200, max(5, 2_000_000 // len(y)))
    options = {"paired": True, "n_resamples": timed, "method": "percentile", "batch": 1}
    seconds = once(lambda: stats.bootstrap((y, s), sklearn.metrics.roc_auc_score, **options))
    return seconds * 2000 / timed


@pytest.mark.parametrize(
    ("n", "prevalence", "patients", "goal"),
    [
        (1_000_000, 0.01, None, 2000),
        (1_000_000, 0.01, 250_000, 600),
        (100_000, 0.1, None, 150),
        (1_000_000, 0.5, None, 60),
        (1_000, 0.3, None, 25),
    ],
)
def test_bootstrap(compare, n, prevalence, patients, goal):
    y, s = cohort(n, prevalence, seed=SEED)
    ids = patients and np.random.default_rng(SEED + 1).permutation(n) % patients

    def ours():
        return fme.evaluate(
            y, s, metrics=["auroc", "average_precision"], cluster=ids, ci="percentile"
        )

    seconds, (low, value, high) = rapidstats_bootstrap(n, prevalence)
    found = ours()["auroc"]
    assert found.value == approx(value, rel=1e-9)
    assert (found.low, found.high) == approx((low, high), abs=1.5 * found.standard_error)
    work = f"{n:,} rows, {prevalence:.0%}" + (f", {patients:,} patients" if patients else "")
    familiar = {"SciPy": scipy_seconds(y, s)}
    compare(
        "bootstrap",
        work,
        ours,
        {"rapidstats": seconds},
        goal,
        familiar,
        Memory=f"{peak_bytes(ours) / 1e6:.0f} MB",
    )
