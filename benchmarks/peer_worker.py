# /// script
# requires-python = "==3.14.*"
# dependencies = ["numpy", "pandas", "polars", "pyarrow", "rapidstats", "scors"]
# ///
"""Time expressions of peers that have no builds for the project's Python or its libraries."""

import json
import pickle
import sys
import time
from importlib.metadata import version

import numpy as np
import rapidstats
import scors

expressions, setup, names = pickle.load(sys.stdin.buffer)
names |= {"np": np, "rapidstats": rapidstats, "scors": scors, "version": version}
output, sys.stdout = sys.stdout, sys.stderr  # some peers print
exec(setup, names)
results = {}
for name, expression in expressions.items():
    call, best, spent, rounds = eval(f"lambda: {expression}", names), float("inf"), 0.0, 0
    while rounds < (4 if best < 0.5 else 2) or (spent < 0.3 and rounds < 20_000):
        start = time.perf_counter()
        value = call()
        seconds = time.perf_counter() - start
        best, spent, rounds = min(best, seconds), spent + seconds, rounds + 1
    results[name] = value, best
json.dump(results, output, default=lambda value: value.item() if hasattr(value, "item") else None)
