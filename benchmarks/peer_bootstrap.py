"""Time rapidstats' bootstrap in a process of its own: it takes gigabytes and can crash."""

import functools
import json
import subprocess
import sys
import time
from pathlib import Path

from tests.cohorts import cohort

SEED = 2027


@functools.cache
def rapidstats_bootstrap(n_rows, prevalence):
    """Seconds for 2,000 replicates at the best setting, and that setting's interval."""
    timed = min(2000, max(40, 20_000_000 // n_rows))
    results = []
    for sampling in ("poisson", "multinomial"):
        for chunksize in (None, timed // 2):
            setting = json.dumps([n_rows, prevalence, timed, sampling, chunksize])
            command = [sys.executable, "-m", __name__, setting]
            child = subprocess.run(
                command, cwd=Path(__file__).parents[1], capture_output=True, check=False
            )
            if child.returncode == 0:
                results.append(json.loads(child.stdout))
    seconds, interval = min(results)
    return seconds * 2000 / timed, interval


if __name__ == "__main__":
    import rapidstats

    n_rows, prevalence, timed, sampling, chunksize = json.loads(sys.argv[1])
    y, s = cohort(n_rows, prevalence, seed=SEED)
    peer = rapidstats.Bootstrap(timed, sampling_method=sampling, chunksize=chunksize, seed=0)
    times = []
    for _ in range(2):
        start = time.perf_counter()
        interval = peer.roc_auc(y, s)
        times.append(time.perf_counter() - start)
    print(json.dumps([min(times), interval]))
