# /// script
# requires-python = "==3.14.*"
# dependencies = ["numpy", "pandas", "polars", "pyarrow", "rapidstats", "scors"]
# ///
"""Time expressions of peers that have no builds for the project's Python or its libraries."""

import json
import pickle
import sys
from importlib.metadata import version

import numpy as np
import rapidstats
import scors
from timing import Stopwatch, best_time


def plain(value):
    return value.item() if hasattr(value, "item") else None


def answer(expressions, setup, names):
    names |= {"np": np, "rapidstats": rapidstats, "scors": scors, "version": version}
    exec(setup, names)
    for name, expression in expressions.items():
        call = Stopwatch(eval(f"lambda: {expression}", names))
        yield name, (call(), best_time(call))


output, sys.stdout = sys.stdout, sys.stderr  # some peers print
while sys.stdin.buffer.peek(1):
    results = dict(answer(*pickle.load(sys.stdin.buffer)))
    print(json.dumps(results, default=plain), file=output, flush=True)
