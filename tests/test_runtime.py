"""Threads, forks, interrupts, memory and the compilation cache."""

import functools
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


def test_one_job_starts_no_thread(monkeypatch):
    monkeypatch.setattr(parallel, "_pool", lambda _: pytest.fail("a thread was asked for"))
    y, s = cohort(600_000)
    fme.evaluate(y, s, metrics="auroc", n_jobs=1)
    fme.evaluate_multiclass(y, np.c_[1 - s, s], metrics="accuracy", n_jobs=1)
    fme.evaluate_values(s, metrics="mean", ci=None, n_jobs=1)
    with pytest.raises(pytest.fail.Exception):
        fme.evaluate_values(s, metrics="mean", ci=None, n_jobs=2)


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


def seeded_job(_=None):
    return fingerprint(*cohort(300_000, 0.01), n_resamples=200, n_jobs=2)


@posix
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_in_child_processes(method):
    code = f"""
        import multiprocessing
        from tests.test_runtime import seeded_job
        first = seeded_job()
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            print(pool.map(seeded_job, range(2)) == [first, first])
    """
    assert output(python(code)) == "True"


def test_importing_and_evaluating_change_no_global_state():
    code = """
        import logging, os, signal, sys, threading, warnings
        import numba, numpy as np, scipy.optimize, scipy.special
        def state():
            return (
                dict(os.environ), list(warnings.filters), np.geterr(), np.get_printoptions(),
                np.random.get_state()[1].tolist(), signal.getsignal(signal.SIGINT), sys.path[:],
                logging.root.handlers[:],
                {k: v for k, v in vars(numba.config).items() if k.isupper()},
            )
        before = state()
        from fastmedeval import *
        print(threading.active_count(), state() == before)
        evaluate([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.8])
        print(state() == before, {"matplotlib", "pandas", "dask"} & set(sys.modules))
    """
    assert output(python(code)) == "1 True\nTrue set()"


@posix
def test_an_interrupt_stops_hours_of_work():
    code = """
        import fastmedeval as fme
        from tests.cohorts import cohort
        try:
            fme.evaluate(*cohort(400_000, 0.5), n_resamples=1_000_000, n_jobs=2, ci="bca",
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


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_thread_limits_are_respected(monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    assert parallel.thread_count(None) == 1
    assert parallel.thread_count(3) == 3


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000", "pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 9"}, 3),
        ({"cpu/cpu.cfs_quota_us": "20000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 256),
    ],
)
def test_a_containers_quota_is_respected(tmp_path, monkeypatch, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "3:cpuset:/other\n0::/pod/job"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(parallel, "cpu_quota", functools.partial(parallel.cpu_quota, tmp_path))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 500)
    for variable in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    assert parallel.thread_count(None) == parallel.thread_count(-1) == cores


def test_each_item_runs_once_however_the_threads_race():
    done = []
    assert parallel.run(lambda i: done.append(i) or i, range(50_000), 8) == list(range(50_000))
    assert sorted(done) == list(range(50_000))


def test_without_the_compiler_there_is_one_clear_error():
    code = """
        import fastmedeval as fme
        try:
            fme.evaluate([0, 1], [0.1, 0.4])
        except RuntimeError as error:
            print(error)
    """
    assert output(python(code, NUMBA_DISABLE_JIT="1")).endswith("unset NUMBA_DISABLE_JIT")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_one_allowed_core_starts_no_thread():
    code = """
        import os, threading
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        from tests.test_runtime import cohort, fingerprint
        fingerprint(*cohort(600_000), n_resamples=200)
        print(threading.active_count())
    """
    assert output(python(code)) == "1"


def test_the_auroc_of_rare_events_needs_little_memory(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    y, s = cohort(10_000_000, 0.01, dtype=np.float32)
    fme.metrics.roc_auc_score(y, s)
    tracemalloc.start()
    fme.metrics.roc_auc_score(y, s)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (y.nbytes + s.nbytes) / 4


SMALL_KERNEL = """
    import numpy as np
    from fastmedeval.kernels.columns.rows import count_outside
    print(count_outside(np.arange(5.0), 1.0, 2.0), len(count_outside.stats.cache_hits))
"""


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def test_a_damaged_cache_is_rebuilt(tmp_path):
    def call():
        return output(python(SMALL_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)))

    assert call() == "3 0"
    damages = ("*.nbi", lambda _: b""), ("*.nbc", lambda _: b""), ("*.nbc", flip_a_bit)
    for pattern, damage in damages:
        for file in tmp_path.rglob(pattern):
            file.write_bytes(damage(file.read_bytes()))
        assert [call(), call()] == ["3 0", "3 1"], (pattern, damage)


def test_a_read_only_cache_is_used_and_an_absent_one_is_not_missed(tmp_path):
    # Permissions do not stop root, so every write is made to fail instead.
    refuse = """
    import sys
    def refuse(event, arguments):
        if event == "os.mkdir" or (event == "open" and "w" in str(arguments[1])):
            raise PermissionError
    sys.addaudithook(refuse)
    """
    runs = (refuse + SMALL_KERNEL, SMALL_KERNEL, refuse + SMALL_KERNEL)
    found = [output(python(code, NUMBA_CACHE_DIR=str(tmp_path))) for code in runs]
    assert found == ["3 0", "3 0", "3 1"]


def test_numbas_public_cache_serves_if_its_private_parts_change(tmp_path):
    change = """
    import numba.core.ccallback
    del numba.core.caching.NullCache  # Numba itself has imported it by now
    """
    runs = [output(python(change + SMALL_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))) for _ in range(2)]
    assert runs == ["3 0", "3 1"]
    assert not (tmp_path / "fastmedeval").exists()


@pytest.mark.parametrize("release", [None, (0, 1)], ids=["installed", "unknown"])
def test_kernels_and_a_users_own_compile_side_by_side(tmp_path, release):
    code = f"""
        import numba, numpy as np
        known = numba.version_info
        numba.version_info = known._replace(short={release} or known.short)
        from fastmedeval.kernels.runtime.jit import kernel
        @kernel
        def inner(n): return np.zeros(min(n, 3))
        @kernel
        def outer(n): return len(inner(n))
        own = numba.njit(lambda n: len(np.zeros(min(n, 2))) + outer(n))
        print(outer(5), len(inner(5)), own(5))
    """
    (tmp_path / "kernels.py").write_text(textwrap.dedent(code))
    script = f"import runpy; runpy.run_path({str(tmp_path / 'kernels.py')!r}, run_name='__main__')"
    assert output(python(script, NUMBA_CACHE_DIR=str(tmp_path))) == "3 3 5"


def test_processes_compile_at_once(tmp_path):
    def start(kinds):
        code = "".join(SMALL_KERNEL.replace("5.0", f"5, dtype='{kind}'") for kind in kinds)
        return python(code, NUMBA_CACHE_DIR=str(tmp_path))

    processes = [start(kind) for kind in "fdfdiq"]
    assert [output(process)[0] for process in processes] == ["3"] * 6
    assert output(start("fdiq")).splitlines() == ["3 1", "3 2", "3 3", "3 4"]


def test_after_a_warmup_nothing_is_left_to_compile():
    code = """
        import numpy as np
        import fastmedeval as fme
        from fastmedeval.kernels.runtime.cache import KernelCache
        from fastmedeval.simulate import screening_cohort
        fme.warmup()
        wanted, load = [], KernelCache.load_overload
        KernelCache.load_overload = lambda own, *a: wanted.append(own._name) or load(own, *a)
        data = screening_cohort(300_000)
        y, models = data["cancer"], {"old": data["old"], "new": data["new"].astype(float)}
        for cluster in (None, data["patient"]):
            fme.evaluate(y, models, baseline="old", threshold=0.02, cluster=cluster,
                         by={"sex": data["sex"]}, curves=True, n_resamples=64).differences
        fme.metrics.average_precision_score(1 * y, data["new"])
        fme.evaluate_regression(data["age"], data["new"], cluster=data["patient"], n_resamples=64)
        mask = np.random.default_rng(0).random((40, 40)) < 0.5
        fme.evaluate_segmentation([mask], [mask.T])
        print(wanted)
    """
    assert output(python(code)) == "[]"
