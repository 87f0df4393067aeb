"""Threads, forks, interrupts, memory and the compilation cache."""

import os
import signal
import subprocess
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fastmedeval as fme
from fastmedeval import parallel
from tests.cohorts import cohort

ROOT = Path(__file__).parents[1]
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def fingerprint(*args, **options):
    report = fme.evaluate(*args, metrics=["auroc", "average_precision"], ci="bca", **options)
    return [(e.value, e.low, e.high, e.replicates.tobytes()) for e in report.estimates]


def python(code, **environment):
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | environment, **pipes)


def output(process):
    try:
        out, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return out.strip()


@pytest.mark.parametrize("prevalence", [0.01, 0.5])
@pytest.mark.parametrize("option", [None, "sample_weight", "cluster"])
def test_any_number_of_threads_gives_the_same_bits(prevalence, option):
    y, s = cohort(600_000, prevalence)
    rng = np.random.default_rng(0)
    columns = {"sample_weight": rng.random(len(y)), "cluster": rng.integers(0, 10**5, len(y))}
    options = {option: columns[option]} if option else {}
    results = [fingerprint(y, s, n_resamples=130, n_jobs=n, **options) for n in (1, 2, 7)]
    assert results[0] == results[1] == results[2]


def test_concurrent_callers():
    y, s = cohort(300_000, 0.01)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: fingerprint(y, s, n_resamples=200), range(8)))
    assert results == [fingerprint(y, s, n_resamples=200)] * 8


def test_more_replicates_extend_the_same_sequence():
    y, s = cohort(200)
    few, many = (fme.evaluate(y, s, n_resamples=n)["auroc"].replicates for n in (70, 500))
    assert np.array_equal(few, many[:70])


def test_a_fresh_seed_is_recorded():
    y, s = cohort(200)
    report = fme.evaluate(y, s, seed=None)
    assert fme.evaluate(y, s, seed=report.study.seed).to_dict() == report.to_dict()


@posix
def test_after_a_fork():
    code = """
        import multiprocessing
        from tests.test_runtime import cohort, fingerprint
        def job(_):
            return fingerprint(*cohort(300_000, 0.01), n_resamples=200, n_jobs=2)
        first = job(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(job, range(2)) == [first, first])
    """
    assert output(python(code)) == "True"


@posix
def test_an_interrupt_stops_hours_of_work():
    code = """
        import fastmedeval as fme
        from tests.cohorts import cohort
        try:
            fme.evaluate(*cohort(3_000_000, 0.5), n_resamples=1_000_000, n_jobs=2, ci="bca",
                         progress=lambda done, total: print(done, flush=True))
        except KeyboardInterrupt:
            print("stopped")
    """
    process = python(code)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    *blocks, last = output(process).split()
    assert "stopped" in (last, *blocks)
    assert len(blocks) < 20


def test_memory_does_not_grow_with_replicates():
    y, s = cohort(200_000, 0.01)
    peaks = []
    for n_resamples in (128, 128, 4096):  # the first run may compile
        tracemalloc.start()
        fme.evaluate(y, s, cluster=np.arange(len(y)) // 4, n_resamples=n_resamples, n_jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 1_000_000


def test_a_failing_job_raises_in_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel.run(lambda item: 1 / (item - 50), range(100), 4)


def test_thread_limits_are_respected(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert parallel.thread_count(None) == 1
    assert parallel.thread_count(3) == 3


SMALL_KERNEL = """
    import numpy as np
    from fastmedeval.kernels.rows import count_outside
    print(count_outside(np.arange(5.0), 1.0, 2.0), len(count_outside.stats.cache_hits))
"""


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_rebuilt(tmp_path, pattern):
    def call():
        return output(python(SMALL_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)))

    assert call() == "3 0"
    for file in tmp_path.rglob(pattern):
        file.write_bytes(b"")
    assert [call(), call()] == ["3 0", "3 1"]


def test_without_a_writable_cache():
    # Permissions do not stop root, so every write is made to fail instead.
    refuse = """
    import tempfile
    def refuse(*args, **kwargs):
        raise PermissionError
    tempfile.TemporaryFile = refuse
    """
    assert output(python(refuse + SMALL_KERNEL)) == "3 0"
