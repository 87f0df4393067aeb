"""Time ranx in a process of its own, because it changes Numba's settings."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.peers import SEED

K = 10


def rankings(n_queries, n_items):
    rng = np.random.default_rng(SEED)
    relevance = np.maximum(rng.integers(-20, 4, (n_queries, n_items)), np.arange(n_items) == 0)
    scores = rng.normal(relevance, 2)
    return relevance.ravel(), scores.ravel(), np.repeat(np.arange(n_queries), n_items)


def ranx_evaluation(n_queries, n_items):
    """Seconds, and the five values."""
    command = [sys.executable, "-m", __name__, str(n_queries), str(n_items)]
    child = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, check=True)
    return json.loads(child.stdout)


if __name__ == "__main__":
    import ranx

    judged, scored = {}, {}
    columns = (column.tolist() for column in rankings(*map(int, sys.argv[1:])))
    for item, (grade, score, query) in enumerate(zip(*columns, strict=True)):
        scored.setdefault(str(query), {})[str(item)] = score
        if grade:
            judged.setdefault(str(query), {})[str(item)] = grade
    qrels, run, times = ranx.Qrels(judged), ranx.Run(scored), []
    for _ in range(4):
        start = time.perf_counter()
        names = [f"precision@{K}", f"recall@{K}", "map", "mrr", f"ndcg@{K}"]
        values = ranx.evaluate(qrels, run, names, save_results_in_run=False)
        times.append(time.perf_counter() - start)
    print(json.dumps([min(times), list(values.values())]))
