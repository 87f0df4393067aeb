"""Censored outcomes, against `survival`, lifelines and scikit-survival."""

import functools

import numpy as np
import pytest
from pytest import approx

import fastmedeval as fme
from benchmarks.conftest import best_time, duration, peak_bytes
from benchmarks.peers import seconds_of, timed
from benchmarks.tables import fill_cell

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
    time, event, risk, _ = cohort(MILLION, 0.05)
    calls = {
        "survival": "PEERCALL",
        "lifelines": "concordance_index(time, -risk, event)",
    }
    setup = "import survival; from lifelines.utils import concordance_index"
    return timed(calls, list(calls), setup, time=time, event=event, risk=risk)


@functools.cache
def scikit_survival():
    time, event, risk, _ = cohort(MILLION, 0.05)
    call = "[cumulative_dynamic_auc(y, y, risk, h)[0][0], brier_score(y, y, 1 - risk, h)[1][0]]"
    setup = (
        "from sksurv.metrics import *; import sksurv.util as u; y = u.Surv.from_arrays(event, time)"
    )
    names = {"time": time, "event": event, "risk": risk, "h": HORIZON}
    return timed({"scikit-survival": call}, ["scikit-survival"], setup, **names)


@pytest.mark.parametrize("with_patients", [False, True])
def test_metrics(compare, with_patients):
    *given, patient = cohort(MILLION, 0.05)
    ours = functools.partial(
        fme.evaluate_survival, *given, cluster=patient if with_patients else None
    )
    harrell, at_horizon = (
        functools.partial(ours, metrics="harrell_c"),
        functools.partial(ours, **AT_A_HORIZON),
    )
    for peer in concordance_peers().values():
        assert harrell()["harrell_c"].value == approx(peer.value)
    values = [estimate.value for estimate in at_horizon().estimates]
    assert values == approx(scikit_survival()["scikit-survival"].value, rel=1e-5)
    how = ", with patients" * with_patients
    compare("survival", f"Harrell's C{how}", harrell, seconds_of(concordance_peers()), 20)
    compare(
        "survival",
        f"AUROC and Brier at a horizon{how}",
        at_horizon,
        seconds_of(scikit_survival()),
        15,
    )


@pytest.mark.parametrize("with_patients", [False, True])
def test_replicates(compare, with_patients):
    *given, patient = cohort(MILLION, 0.05)
    options = {"metrics": "harrell_c", "cluster": patient if with_patients else None}
    ours = functools.partial(fme.evaluate_survival, *given, ci="percentile", **options)
    expected = fme.evaluate_survival(*given, **options)["harrell_c"].standard_error
    assert ours()["harrell_c"].standard_error == approx(expected, rel=0.06)
    loops = {name: 2000 * peer.seconds for name, peer in concordance_peers().items()}
    compare(
        "survival",
        "2,000 replicates of Harrell's C" + ", with patients" * with_patients,
        ours,
        loops,
        500,
    )


@pytest.mark.parametrize("n_rows", [MILLION // 10, MILLION, 10 * MILLION])
def test_growth(n_rows):
    *given, patient = cohort(n_rows, 0.5)
    works = {
        "Harrell's C": {"metrics": "harrell_c"},
        "Harrell's C, with patients": {"metrics": "harrell_c", "cluster": patient},
        "AUROC and Brier at a horizon": AT_A_HORIZON,
        "The standard report at a horizon": {"horizon": HORIZON},
    }
    for work, options in works.items():
        ours = functools.partial(fme.evaluate_survival, *given, **options)
        assert 0.7 < ours().estimates[0].value < 0.85
        content = f"{duration(best_time(ours))}, {peak_bytes(ours) / n_rows:.0f} bytes a row"
        fill_cell("survival growth", work, f"{n_rows:,} rows", content)
