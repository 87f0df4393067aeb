"""Save every task's results before a change to the engine, and compare them afterwards.

The first run writes the file, and later ones print what differs from it.
"""

import argparse
import functools
import json
import math
import sys
import warnings
from pathlib import Path

import numpy as np

import fastmedeval as fme
from benchmarks.coverage import studies
from benchmarks.coverage.cells import CELLS
from benchmarks.coverage.measure import draw_cohort, population_of
from fastmedeval.simulate import screening_cohort


def _reports():
    """A cohort for each study and design of the coverage benchmark, and standard reports."""
    for cell in {(own.study, own.design): own for own in CELLS if own.size <= 50}.values():
        population = population_of(cell.population, cell.design)
        cohort = draw_cohort(cell, np.random.default_rng(0))
        study = functools.partial(getattr(studies, cell.study), cohort, population, n_resamples=128)
        for ci in ("auto", "bca"):
            yield f"{cell}, {ci}", study(ci=ci)
            if cell.study in ("main", "multiclass", "multilabel", "regression"):
                yield f"{cell}, {ci}, groups", study(ci=ci, by={"third": cohort["patient"] % 3})
    data = screening_cohort(20_000)
    models = {name: data[name] for name in ("new", "old")}
    for threshold in (0.02, "youden", [0.01, 0.03]):
        for cluster in (None, data["patient"]):
            options = {"threshold": threshold, "cluster": cluster, "n_resamples": 128}
            options |= {"baseline": "old", "curves": True, "by": {"third": data["patient"] % 3}}
            name = f"standard at {threshold}, clustered: {cluster is not None}"
            yield name, fme.evaluate(data["cancer"], models, **options)


def _differences(saved, found, path):
    if isinstance(saved, dict) and isinstance(found, dict) and saved.keys() == found.keys():
        for key in saved.keys() - {"version"}:
            yield from _differences(saved[key], found[key], f"{path}/{key}")
    elif isinstance(saved, list) and isinstance(found, list) and len(saved) == len(found):
        for place, pair in enumerate(zip(saved, found, strict=True)):
            yield from _differences(*pair, f"{path}/{place}")
    elif isinstance(saved, float) and isinstance(found, float):
        if not math.isclose(saved, found, rel_tol=1e-7, abs_tol=1e-7):
            yield f"{path}: {saved} is now {found}"
    elif saved != found:
        yield f"{path}: {saved!s:.80} is now {found!s:.80}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    warnings.simplefilter("ignore", fme.UndefinedMetricWarning)
    found = {name: report.to_dict() for name, report in _reports()}
    if not path.exists():
        path.write_text(json.dumps(found), "utf-8")
        print(f"Saved {len(found)} reports.")
    elif changed := list(_differences(json.loads(path.read_text("utf-8")), found, "")):
        sys.exit("\n".join([*changed[:40], f"{len(changed)} values differ."]))
    else:
        print(f"All {len(found)} reports are unchanged.")


if __name__ == "__main__":
    main()
