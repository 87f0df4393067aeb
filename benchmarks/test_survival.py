"""Censored outcomes, against `survival`, lifelines and scikit-survival."""

import functools

import numpy as np
import pytest
from pytest import approx

import fastmedeval as fme
from benchmarks.peers import seconds_of, timed
from benchmarks.tables import duration, fill_cell
from benchmarks.timing import time_and_peak

MILLION, HORIZON = 1_000_000, 0.5
AT_A_HORIZON = {"horizon": HORIZON, "metrics": ["auroc", "brier"]}


@functools.lru_cache(maxsize=1)
def cohort(n_rows, share):
    """Patients have four rows, in shuffled order."""
    rng = np.random.default_rng(18)
    hazard, ends = np.exp(rng.normal(size=n_rows)), rng.random(n_rows)
    waits = rng.exponential(size=n_rows) / hazard
    rate = np.quantile(waits / ends, share)
    risk = -np.expm1(-rate * hazard * HORIZON)
    return np.minimum(waits / rate, ends), waits / rate < ends, risk, rng.permutation(n_rows) // 4


@functools.cache
def concordance_peers():
    time, event, risk, patient = cohort(MILLION, 0.05)
    fit = "concordancefit(y, x, reverse=True, timefix=False, {}).concordance[0]"
    calls = {
        "survival": fit.format("std_err=False"),
        "lifelines": "concordance_index(time, -risk, event)",
        "by row": fit.format("std_err=True"),
        "by patient": fit.format("cluster=patient"),
    }
    setup = (
        "from survival.core import *; from lifelines.utils import concordance_index;"
        "y, x = SurvivalData(time, event.astype('i4')), CovariateMatrix(risk, len(risk), 1)"
    )
    names = {"time": time, "event": event, "risk": risk, "patient": patient.astype("i4")}
    return timed(calls, ["survival", "lifelines"], setup, **names)


def without_variance(n_calls=1):
    return {name: n_calls * concordance_peers()[name].seconds for name in ("survival", "lifelines")}


@functools.cache
def scikit_survival():
    time, event, risk, _ = cohort(MILLION, 0.05)
    call = "[cumulative_dynamic_auc(y, y, risk, h)[0][0], brier_score(y, y, 1 - risk, h)[1][0]]"
    setup = (
        "from sksurv.metrics import *; import sksurv.util as u; y = u.Surv.from_arrays(event, time)"
    )
    names = {"time": time, "event": event, "risk": risk, "h": HORIZON}
    return timed({"scikit-survival": call}, ["scikit-survival"], setup, **names)


def study(with_patients, **options):
    *given, patient = cohort(MILLION, 0.05)
    cluster = patient if with_patients else None
    return functools.partial(fme.evaluate_survival, *given, cluster=cluster, **options)


@pytest.mark.parametrize("with_patients", [False, True])
def test_concordance(compare, with_patients):
    ours, peers = study(with_patients, metrics="harrell_c"), concordance_peers()
    assert [peer.value for peer in peers.values()] == approx([ours()["harrell_c"].value] * 4)
    alike = {
        "survival, with its variance": peers["by patient" if with_patients else "by row"].seconds
    }
    work = "Harrell's C" + ", with patients" * with_patients
    compare("survival", work, ours, without_variance(), 20, alike)


@pytest.mark.parametrize("with_patients", [False, True])
def test_at_a_horizon(compare, with_patients):
    ours, peers = study(with_patients, **AT_A_HORIZON), scikit_survival()
    values = [estimate.value for estimate in ours().estimates]
    assert values == approx(peers["scikit-survival"].value, rel=1e-5)
    work = "AUROC and Brier at a horizon" + ", with patients" * with_patients
    compare("survival", work, ours, seconds_of(peers), 15)


@pytest.mark.parametrize("with_patients", [False, True])
def test_replicates(compare, with_patients):
    ours = study(with_patients, metrics="harrell_c", ci="percentile")
    expected = study(with_patients, metrics="harrell_c")()["harrell_c"].standard_error
    assert ours()["harrell_c"].standard_error == approx(expected, rel=0.06)
    loops = without_variance(2000)
    compare(
        "survival",
        "2,000 replicates of Harrell's C" + ", with patients" * with_patients,
        ours,
        loops,
        500,
    )


@pytest.mark.parametrize("n_rows", [30_000, 300_000, 3 * MILLION])
def test_growth(n_rows):
    *given, patient = cohort(n_rows, 0.5)
    works = {
        "Harrell's C": {"metrics": "harrell_c"},
        "Harrell's C, with patients": {"metrics": "harrell_c", "cluster": patient},
        "AUROC and Brier at a horizon": AT_A_HORIZON,
        "The standard report at a horizon": {"horizon": HORIZON},
    }

    def ours(options):
        assert 0.7 < fme.evaluate_survival(*given, **options).estimates[0].value < 0.85

    for work, options in works.items():
        seconds, peak = time_and_peak(functools.partial(ours, options))
        content = f"{duration(seconds)}, {peak / n_rows:.0f} bytes a row"
        fill_cell("survival growth", work, f"{n_rows:,} rows", content)
