"""FROC reports of simulated marks, with their default intervals."""

import numpy as np
import pytest
from pytest import approx
from scipy.spatial import KDTree
from scipy.special import expit

import fastmedeval as fme
from benchmarks.tables import ROWS, duration
from benchmarks.timing import best_time, peak_bytes

RADIUS = 5.0


def simulate(n_cases, n_marks, n_lesions, extent):
    """Nine lesions in ten have a mark nearby, with a raised score."""
    rng = np.random.default_rng(3)
    lesion_cases, mark_cases = (rng.integers(0, n_cases, n) for n in (n_lesions, n_marks))
    places, centers = (rng.uniform(0, extent, (n, 3)) for n in (n_lesions, n_marks))
    n_aimed = n_lesions * 9 // 10
    mark_cases[:n_aimed], centers[:n_aimed] = lesion_cases[:n_aimed], rng.normal(places[:n_aimed])
    scores = expit(rng.normal(2.5 * (np.arange(n_marks) < n_aimed)))
    order = np.argsort(mark_cases, kind="stable")
    marks = {"case_id": mark_cases[order], "center": centers[order], "score": scores[order]}
    return {"case_id": lesion_cases, "center": places}, marks


def plain_cpm(lesions, marks, n_cases):
    """With the case as one more axis, along which no two cases are in reach."""
    trees = [KDTree(np.c_[t["center"], 2 * RADIUS * t["case_id"]]) for t in (lesions, marks)]
    hits = trees[0].sparse_distance_matrix(trees[1], RADIUS, output_type="ndarray")
    best = np.zeros(trees[0].n)
    np.maximum.at(best, hits["i"], marks["score"][hits["j"]])
    false = np.append(-np.sort(-np.delete(marks["score"], hits["j"])), 0)
    allowed = np.minimum(n_cases * 2.0 ** np.arange(-3, 4), len(false) - 1).astype(int)
    return np.mean(best > false[allowed, None])


@pytest.mark.parametrize(
    ("n_cases", "n_marks", "n_lesions", "extent"),
    [
        (10_000, 1_000_000, 10_000, 300),
        (100_000, 1_000_000, 100_000, 300),
        (100_000, 1_000_000, 30_000, 300),
        (10, 1_000_000, 20_000, 3000),
    ],
)
def test_froc(n_cases, n_marks, n_lesions, extent):
    lesions, marks = simulate(n_cases, n_marks, n_lesions, extent)

    def ours():
        return fme.evaluate_froc(lesions, marks, cases=np.arange(n_cases), distance=RADIUS)

    assert ours()["cpm"].value == approx(plain_cpm(lesions, marks, n_cases))
    ROWS["lesions"].append(
        {
            "Work": f"{n_marks:,} marks and {n_lesions:,} lesions in {n_cases:,} cases",
            "Time": duration(best_time(ours)),
            "Memory": f"{peak_bytes(ours) / 1e6:.0f} MB",
        }
    )
