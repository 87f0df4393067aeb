"""One thread pool for the kernels, which release the GIL."""

import contextlib
import functools
import itertools
import math
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from numbers import Integral
from pathlib import Path
from typing import Any

from fastmedeval.errors import InputError

_MAX_THREADS = 256
_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")
_MEMBERSHIPS = "proc/self/cgroup"
_QUOTA_FILES = {
    "sys/fs/cgroup": ["cpu.max"],
    "sys/fs/cgroup/cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"],  # version 1
}
SCAN_ROWS = 1 << 19  # a shorter scan is over before a thread has woken
_CHUNK_ROWS = 1 << 17  # less work than this does not repay waking a thread

_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())
_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)


@functools.cache
def cpu_quota(root: Path = Path("/")) -> int:
    """The cores that Linux's control groups allow this process, rounded up."""
    quotas, paths = [_MAX_THREADS], [""]
    with contextlib.suppress(OSError):
        paths += re.findall(r"(?m)^\d+:(?:|.*\bcpu\b.*):/(.*)$", (root / _MEMBERSHIPS).read_text())
    groups = {group for path in paths for group in (Path(path), *Path(path).parents)}
    for group, (mount, names) in itertools.product(groups, _QUOTA_FILES.items()):
        with contextlib.suppress(OSError, ValueError):  # no such group, or a quota of "max"
            files = (root / mount / group / name for name in names)
            quota, period = map(int, " ".join(map(Path.read_text, files)).split())
            quotas += [math.ceil(quota / period)] * (quota > 0)
    return min(quotas)


@contextlib.contextmanager
def using(n_jobs: int | None) -> Iterator[None]:
    """Let a caller's `n_jobs` stand wherever a step within is given None."""
    with _n_jobs.set(_n_jobs.get() if n_jobs is None else n_jobs):
        yield


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: `n_jobs`, or what CPU affinity, a quota and the limit variables allow."""
    n_jobs = _n_jobs.get() if n_jobs is None else n_jobs
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError("n_jobs", f"n_jobs must be a non-zero integer or None, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), _MAX_THREADS)
    cores = min(os.process_cpu_count() or 1, cpu_quota())
    if n_jobs is not None:
        return max(cores + 1 + int(n_jobs), 1)
    limits = (os.environ.get(name, "").split(",")[0].strip() for name in _THREAD_LIMITS)
    return min([cores, *(int(limit) for limit in limits if limit.isdecimal() and int(limit))])


def equal_slices(length: int, n_slices: int) -> list[slice]:
    """Cut a range into slices whose lengths differ by one at most."""
    return [slice(length * i // n_slices, length * (i + 1) // n_slices) for i in range(n_slices)]


def chunks(n_rows: int, most: int = 64) -> list[slice]:
    """Cut rows into slices worth a thread each, their number a power of two up to `most`."""
    return equal_slices(n_rows, 1 << (max(min(n_rows // _CHUNK_ROWS, most), 1).bit_length() - 1))


@functools.lru_cache(maxsize=1)
def _pool(process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="fastmedeval")


def stop_if_abandoned() -> None:
    """End a long job early once its caller was interrupted or another job has failed."""
    if any(run.is_set() for run in _abandoned.get()):  # a job may be part of several runs
        raise CancelledError


def run[Item, Result](
    job: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """`[job(item) for item in items]`, on several threads."""
    n_helpers = min(thread_count(n_jobs), len(items)) - 1 if len(items) > 1 else 0
    if n_helpers == 0:
        return [job(item) for item in items]

    results: list[Any] = [None] * len(items)
    pending = threading.serialize_iterator(range(len(items)))  # there may be no GIL
    abandoned = threading.Event()
    failures: list[BaseException] = []

    def work() -> None:
        _abandoned.set((*_abandoned.get(), abandoned))
        try:
            for index in pending:
                stop_if_abandoned()
                results[index] = job(items[index])
        except BaseException as failure:
            failures.append(failure)
            abandoned.set()

    helpers: list[Future[None]] = []
    try:
        with contextlib.suppress(RuntimeError):  # no new threads, as at interpreter exit
            for _ in range(n_helpers):
                helpers.append(_pool(os.getpid()).submit(copy_context().run, work))
        # The caller works too, so it never waits for a helper that has not started.
        copy_context().run(work)
        for started in helpers:
            if not started.cancel() and not failures:
                started.result()
    finally:
        abandoned.set()
    if failures:
        raise failures[0]
    return results
