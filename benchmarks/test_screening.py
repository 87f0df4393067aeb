"""The parts of a screening study, on a million exams of 250,000 patients in shuffled order."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import recall_score, roc_auc_score

import fastmedeval as fme
from benchmarks.tables import ROWS, duration, significant
from benchmarks.test_whole_studies import MILLION, screening
from benchmarks.timing import best_time


def record(work, call, goal):
    call()
    seconds, unit = best_time(call), screening(MILLION)[-1]
    ROWS["screening"].append(
        {
            "Work": work,
            "Time": duration(seconds),
            "In scikit-learn AUROCs": f"**{significant(seconds / unit)}**",
            "Goal": f"{goal:g}" + ", missed" * (seconds / unit > goal),
        }
    )


@pytest.fixture(scope="module")
def calls():
    y = screening(MILLION)[0]
    return np.random.default_rng(17).random((3, MILLION)) < np.where(y, 0.8, 0.05)


def test_pathway(calls):
    y, models, patient, *_ = screening(MILLION)
    first, second, arbiter = calls
    readers = {"first": first, "second": second, "arbiter": arbiter, "unarbitrated": "readers"}

    def ours():
        return fme.evaluate_pathway(y, models["new"], **readers, threshold=0.03, cluster=patient)

    expected = recall_score(y, np.where(first == second, first, arbiter))
    assert ours().get("sensitivity", model="standard").value == approx(expected)
    record("The model as second reader, against double reading", ours, 0.5)


def test_matched_threshold(calls):
    y, models, patient, *_ = screening(MILLION)

    def ours():
        both = {"model": models["new"], "reader": calls[0]}
        return fme.evaluate(y, both, baseline="reader", cluster=patient)

    report = ours()
    expected = recall_score(y, models["new"] >= report.get("threshold", model="model").value)
    assert report.get("sensitivity", model="model").value == approx(expected)
    assert 0 <= report.difference("specificity").value < 1e-3
    record("The standard report against a reader, at the reader's specificity", ours, 1)


def test_smooth_calibration():
    y, models, patient, *_ = screening(MILLION)
    asked = {"metrics": ["ici", "e50", "e90"], "curves": "smooth_calibration", "cluster": patient}

    def ours():
        return fme.evaluate(y, models["new"], **asked)

    curve = ours().curve("smooth_calibration")
    log_ratio = 2 * (np.log(curve.x / (1 - curve.x)) + 5) - 2  # of the simulation's two normals
    assert curve.y[25:] == approx(1 / (1 + 99 * np.exp(-log_ratio[25:])), rel=0.15)
    record("Smooth calibration with its band, ICI, E50 and E90", ours, 1)


@pytest.mark.parametrize("order", ["shuffled", "by exam"])
@pytest.mark.parametrize("combine", ["max", "mean"])
def test_aggregation(compare, order, combine):
    rng, n_images = np.random.default_rng(17), 4 * MILLION
    exam = (rng.permutation(n_images) if order == "shuffled" else np.arange(n_images)) // 4
    y = exam % 100 == 0
    scores = rng.normal(1.5 * y).astype(np.float32)
    frame = pl.DataFrame({"exam": exam, "y": y, "score": scores})

    def ours():
        return fme.evaluate(y, scores, aggregate=exam, combine=combine, metrics="auroc", ci=None)

    frame = frame if order == "shuffled" else frame.set_sorted("exam")
    columns = pl.col("y").any(), getattr(pl.col("score"), combine)()
    query = frame.lazy().group_by("exam").agg(columns)
    exams = query.collect()
    assert ours()["auroc"].value == approx(roc_auc_score(exams["y"], exams["score"]))
    engines = {f"Polars, {e}": partial(query.collect, engine=e) for e in ("in-memory", "streaming")}
    compare("aggregation", f"`{combine}`, rows {order}", ours, engines, 1)
