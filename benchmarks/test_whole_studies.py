"""Whole studies with their default intervals, in the time of one scikit-learn AUROC."""

import functools

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fastmedeval as fme
from benchmarks.tables import ROWS, duration, significant
from benchmarks.timing import Stopwatch, best_time, time_and_peak

MILLION = 1_000_000


@functools.lru_cache(maxsize=1)
def screening(n_rows):
    rng = np.random.default_rng(15)
    y, patient = rng.permutation(n_rows) % 100 == 0, rng.permutation(n_rows) // 4
    models = {name: expit(rng.normal(k * y - 5)) for name, k in (("new", 2), ("old", 1.8))}
    by = {name: rng.integers(0, k, n_rows)[patient] for name, k in (("sex", 2), ("site", 4))}
    familiar = Stopwatch(lambda: roc_auc_score(y, models["new"]))
    assert fme.evaluate(y, models["new"], cluster=patient)["auroc"].value == approx(familiar())
    return y, models, patient, by, best_time(familiar)


STUDIES = [
    ("Standard report at a threshold", 0.15, {"cluster": None}),
    ("With patients", 0.3, {}),
    ("And a threshold rule", 1, {"threshold": "specificity:0.9"}),
    ("And all curves with bands instead", 1, {"curves": True}),
    ("Patients, two models, two attributes, every gap, to JSON", 1.5, {"baseline": "old"}),
    (
        "Patients, sensitivity and specificity at 1,000 thresholds",
        1,
        {"threshold": np.geomspace(1e-4, 0.5, 1000), "metrics": ["sensitivity", "specificity"]},
    ),
]


@pytest.mark.parametrize(
    ("n_rows", "work", "goal", "options"),
    [
        *((n_rows, *study) for n_rows in (MILLION, 10 * MILLION) for study in STUDIES),
        (500, STUDIES[0][0], 1, STUDIES[0][2]),
    ],
)
def test_study(work, n_rows, goal, options):
    y, models, patient, by, unit = screening(n_rows)
    options = {"threshold": 0.03, "cluster": patient} | options

    def ours():
        if "baseline" in options:
            return fme.evaluate(y, models, by=by, **options).to_json()
        return fme.evaluate(y, models["new"], **options)

    seconds, peak = time_and_peak(ours)
    ROWS["whole"].append(
        {
            "Work": work,
            "Rows": f"{n_rows:,}",
            "Time": duration(seconds),
            "In scikit-learn AUROCs": f"**{significant(seconds / unit)}**",
            "Goal": f"{goal:g}" + ", missed" * (seconds / unit > goal),
            "Peak bytes a row": f"{peak / n_rows:.0f}" * (n_rows >= MILLION),
        }
    )
