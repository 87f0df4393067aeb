"""Time peers in a process of their own; see `peer_worker.py`."""

import atexit
import contextlib
import functools
import json
import pickle
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from uv import find_uv_bin

from tests.cohorts import cohort

SEED = 2027


class Timed(NamedTuple):
    value: Any
    seconds: float


@functools.cache
def _worker(*packages):
    script = Path(__file__).with_name("peer_worker.py")
    extras = (f"--with={package}" for package in packages)
    command = [find_uv_bin(), "run", "--quiet", *extras, "--script", script]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(worker.communicate)
    return worker


def timed(expressions, packages=(), setup="", **names):
    """Each expression's value and its best time, without `setup` and sending the arrays."""
    worker = _worker(*packages)
    pickle.dump((expressions, setup, names), worker.stdin)
    worker.stdin.flush()
    if not (answer := worker.stdout.readline()):
        _worker.cache_clear()
        raise subprocess.CalledProcessError(worker.wait(), worker.args)
    return {name: Timed(*result) for name, result in json.loads(answer).items()}


def seconds_of(results):
    return {name: result.seconds for name, result in results.items()}


@functools.cache
def rapidstats_bootstrap(n_rows, prevalence):
    """Seconds for 2,000 replicates at the best setting, and that setting's interval."""
    n_timed, results = min(2000, max(40, 20_000_000 // n_rows)), []
    y, s = cohort(n_rows, prevalence, seed=SEED)
    call = {
        "": "rapidstats.Bootstrap(n, sampling_method=how, chunksize=size, seed=0).roc_auc(y, s)"
    }
    for how in ("poisson", "multinomial"):
        for size in (None, n_timed // 2):
            with contextlib.suppress(subprocess.CalledProcessError):  # it can run out of memory
                results += timed(call, y=y, s=s, n=n_timed, how=how, size=size).values()
    interval, seconds = min(results, key=lambda result: result.seconds)
    return seconds * 2000 / n_timed, interval
