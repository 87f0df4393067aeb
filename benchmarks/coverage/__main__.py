"""Measure every cell, and print the tables of docs/coverage.md."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from benchmarks.coverage import across, summary
from benchmarks.coverage.cells import CELLS
from benchmarks.coverage.measure import measure
from benchmarks.tables import markdown, write_section

PAGE = Path(__file__).parents[2] / "docs" / "coverage.md"


def _measure_all(n_cohorts, seed):
    os.environ["OMP_NUM_THREADS"] = "1"  # the cells keep the cores busy
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        cells, sites, readers, ranks = (
            [pool.submit(job, *own, n_cohorts, seed) for own in arguments]
            for job, arguments in (
                (measure, [[cell] for cell in CELLS]),
                (across.sites, across.SITES),
                (across.readers, across.READERS),
                (across.ranks, across.RANKS),
            )
        )
        return {
            "cells": pd.concat([own.result() for own in cells], ignore_index=True),
            "sites": pd.DataFrame([own.result() for own in sites]),
            "readers": pd.DataFrame([own.result() for own in readers]),
            "ranks": pd.DataFrame([job.result() for job in ranks]),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=600, help="in each cell")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--records", type=Path, help="a folder to keep them in, or to read from")
    parser.add_argument("--write-docs", action="store_true")
    options = parser.parse_args()
    if options.records and options.records.exists():
        records = {path.stem: pd.read_csv(path) for path in options.records.glob("*.csv")}
    else:
        records = _measure_all(options.cohorts, options.seed)
        if options.records:
            options.records.mkdir(parents=True)
            for name, table in records.items():
                table.to_csv(options.records / f"{name}.csv", index=False)
    for name, rows in summary.tables(**records).items():
        print(f"{name}\n\n{markdown(rows)}\n")
        if options.write_docs:
            write_section(PAGE, name, markdown(rows))


if __name__ == "__main__":
    main()
