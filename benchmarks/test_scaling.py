"""More rows, batches, many models and a cluster."""

import functools
import os
import re
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client
from pytest import approx
from scipy.special import expit, ndtr

import fastmedeval as fme
from benchmarks.peers import SEED, timed
from benchmarks.tables import ROWS, duration, fill_cell, significant
from benchmarks.timing import Stopwatch, once, time_and_peak
from tests.cohorts import cohort

SEPARATION, MILLION = 1.4, 1_000_000
WORK = {
    "AUROC": fme.metrics.roc_auc_score,
    "Standard report": functools.partial(fme.evaluate, threshold=0.2),
}


@pytest.mark.parametrize(("prevalence", "works"), [(0.01, [*WORK]), (0.5, ["AUROC"])])
@pytest.mark.parametrize("millions", [1, 10, 100])
def test_growth(millions, prevalence, works):
    y, s = cohort(millions * MILLION, prevalence, dtype=np.float32, seed=SEED)
    assert fme.metrics.roc_auc_score(y, s) == approx(
        ndtr(SEPARATION / 2**0.5), abs=0.01 / millions**0.5
    )
    for work in works:
        seconds, peak = time_and_peak(functools.partial(WORK[work], y, s))
        content = f"{duration(seconds)}, {significant(peak / (y.nbytes + s.nbytes))}x"
        fill_cell("growth", f"{work}, {prevalence:.0%}", f"{millions} million rows", content)


@pytest.mark.parametrize(
    ("size", "shape"),
    [(100_000, "probabilities"), (100_000, "two decimals"), (256, "probabilities")],
)
def test_batches(compare, size, shape):
    y, s = cohort(10_000_000, 0.01, shape, np.float32, SEED)
    batches = [(y[i : i + size], s[i : i + size]) for i in range(0, len(y), size)]

    def ours():
        counts = fme.ScoreCounts()
        for batch in batches:
            counts.update(*batch)
        return counts.evaluate(metrics="auroc", ci=None)["auroc"].value

    kept = "[(labels.copy(), scores.copy()) for labels, scores in batches]"
    call = f"scors.roc_auc(*map(np.concatenate, zip(*{kept})))"
    (theirs,) = timed({"": call}, batches=batches).values()
    assert ours() == approx(theirs.value, abs=1e-6)
    work = f"`ScoreCounts`, 10,000,000 {shape} in batches of {size:,}"
    compare("batches", work, ours, {"kept rows and scors": theirs.seconds}, 2)


@pytest.mark.parametrize("ci", [None, "auto", "percentile"])
def test_many_models(compare, ci):
    y = cohort(500, seed=SEED)[0]
    matrix = np.random.default_rng(SEED + 1).normal(y[:, None], size=(500, 1000))
    call = functools.partial(fme.evaluate, y, metrics=["auroc", "average_precision"], ci=ci)

    @Stopwatch
    def one_by_one():
        return [call(column)["auroc"].value for column in matrix.T]

    ours = Stopwatch(functools.partial(call, matrix))
    assert [e.value for e in ours().estimates[:1000]] == one_by_one()
    work = f"1,000 models, 500 rows, `ci={ci!r}`"
    compare("batches", work, ours, {"1,000 calls": one_by_one}, None)


def test_many_aurocs_with_intervals(compare):
    y = cohort(500, seed=SEED)[0]
    matrix = np.random.default_rng(SEED + 1).normal(y[:, None], size=(500, 1000))
    labels, columns = y.astype(np.uint8), list(matrix.T.copy())

    def ours():
        return fme.evaluate(y, matrix, metrics="auroc")

    call = "[scors.roc_auc(labels, column) for column in columns]"
    (bare,) = timed({"": call}, labels=labels, columns=columns).values()
    assert [e.value for e in ours().estimates] == pytest.approx(bare.value)
    work = "1,000 models, 500 rows, AUROC with intervals"
    compare("batches", work, ours, {"scors, without intervals": bare.seconds}, 1)


def simulate(block, size, prevalence):
    rng = np.random.default_rng([SEED, block])
    y = rng.random(size, np.float32) < prevalence
    s = expit(rng.standard_normal(size, np.float32) + np.float32(SEPARATION) * y - 7)
    return y, s


def start_worker():
    fme.evaluate(*cohort(1000), metrics=["auroc", "average_precision"])


def peak_resident():
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


@pytest.mark.parametrize(
    ("n_blocks", "size", "prevalence", "design"),
    [
        (100, 10 * MILLION, 0.001, ""),
        (2, 3 * MILLION, 0.5, ""),
        (2, 3 * MILLION, 0.001, ", 4 a patient"),
        (2, 3 * MILLION, 0.001, ", 3 sites"),
    ],
)
@pytest.mark.filterwarnings("ignore:Sending large graph")
@mock.patch.dict(os.environ)  # a cluster sets OMP_NUM_THREADS=1 in the process that starts it
def test_dask(tmp_path, n_blocks, size, prevalence, design):
    blocks = [dask.delayed(simulate, nout=2)(block, size, prevalence) for block in range(n_blocks)]
    y, s = (
        da.concatenate([da.from_delayed(own[i], (size,), kind) for own in blocks])
        for i, kind in enumerate((bool, np.float32))
    )
    row = da.arange(len(y), chunks=size)
    options = {"cluster": row // 4} if "patient" in design else {}
    options |= {"by": {"site": row % 3}} if "sites" in design else {}
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "3GB"}
    with Client(
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path,
        **workers,
    ) as client:
        client.run(start_worker)
        first, reports = set(client.nthreads()), []
        metrics = ["auroc", "average_precision"]
        seconds = once(lambda: reports.append(fme.evaluate(y, s, metrics=metrics, **options)))
        peaks = client.run(peak_resident)
    assert set(peaks) == first  # no worker was killed for its memory
    auroc = reports[0]["auroc"]
    assert auroc.value == approx(ndtr(SEPARATION / 2**0.5), abs=4 * auroc.standard_error)
    ROWS["dask"].append(
        {
            "Work": f"{len(y):,} rows, {100 * prevalence:g}%{design}",
            "Time": duration(seconds),
            "A worker's peak memory": f"{max(peaks.values()) / 1e9:.1f} GB",
        }
    )
