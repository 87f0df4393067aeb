"""Inputs that other metric libraries got wrong.

Those of the drop-in ranking functions are in metrics/test_ranking.py, and the faults of a runtime
(no cache, a fork, threads) in test_runtime.py.
"""

import json
import math

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

import fastmedeval as fme
from fastmedeval.tasks.binary.ranking import AreaScorer
from tests.cli.running import run
from tests.cohorts import A, B, Y, cohort


def in_batches(y, s, **options):
    return fme.ScoreCounts().update(y[:2], s[:2]).update(y[2:], s[2:]).evaluate(**options)


def on_dask(y, s, **options):
    lazy = (da.from_array(np.asarray(own), chunks=len(y) // 2) for own in (y, s))
    return fme.evaluate(*lazy, **options)


def as_a_finding(y, s, **options):
    return fme.evaluate_multilabel(np.c_[y], np.c_[s], **options)


INTERFACES = [fme.evaluate, in_batches, on_dask, as_a_finding]


@pytest.fixture(params=INTERFACES)
def evaluate(request):
    return request.param


RAW_SCORES = pytest.mark.parametrize(
    ("y", "s", "auroc"), [([0, 0, 1, 1], [40, 41, 42, 43], 1), (Y, B, 2 / 9)]
)


@RAW_SCORES
def test_scores_are_neither_squashed_nor_flipped(evaluate, y, s, auroc):
    assert evaluate(y, s)["auroc"].value == approx(auroc)


@RAW_SCORES
def test_the_command_neither_squashes_nor_flips(y, s, auroc):
    table = pd.DataFrame({"y": y, "s": s}).to_csv()
    printed = run("evaluate", "-", "--truth", "y", "--score", "s", "--json", "-", input=table)
    assert json.loads(printed.stdout)["estimates"][0]["value"] == approx(auroc)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("function", [*INTERFACES, fme.metrics.roc_auc_score])
def test_a_missing_score_is_not_ranked(function, bad):
    with pytest.raises(ValueError, match=r"y_score.* has 1 missing .* in row 1"):
        function([0, 1, 0, 1], [0.1, bad, 0.4, 0.3])


def test_undefined_is_not_zero(evaluate):
    with pytest.warns(fme.UndefinedMetricWarning, match="one class is absent") as caught:
        report = evaluate([0, 0, 0], [0.2, 0.5, 0.7])
    assert math.isnan(report["auroc"].value)
    assert len(caught) == 1


@pytest.mark.parametrize("evaluate", [fme.evaluate, on_dask, as_a_finding])
def test_zero_weight_on_the_top_score(evaluate):
    y, s, options = [0, 1, 0, 1], [0.9, 0.7, 0.5, 0.3], {"sample_weight": [0, 1, 1, 1]}
    report = evaluate(y, s, metrics="average_precision", **options)
    assert report["average_precision"].value == approx(5 / 6)


def test_a_curve_has_its_origin(evaluate):
    y, s = [1, 0, 1, 0], [1, 1, 0.6, 0.2]
    report = evaluate(y, s, metrics="auroc", curves="roc")
    assert (report["auroc"].value, report.curve("roc").x[0], report.curve("roc").y[0]) == (
        0.625,
        0,
        0,
    )


def test_counts_keep_their_precision(evaluate):
    found = evaluate(Y.repeat(20_000), A.repeat(20_000), metrics="auroc", ci="delong")["auroc"]
    assert (found.value, found.standard_error**2) == approx((8 / 9, 4 / 81 / 59_999), rel=1e-12)


def test_methods_agree_on_the_sign():
    def difference(ci):
        report = fme.evaluate(Y, {"a": A, "b": B}, baseline="b", metrics="auroc", ci=ci)
        return report.difference("auroc", alternative="greater")

    delong = difference("delong")
    assert (delong.value / delong.standard_error, delong.pvalue) == approx(
        (1.73205, 0.041632), 1e-4
    )
    assert [difference(ci).value for ci in ("delong", "auto", "bca")] == approx([2 / 3] * 3)
    assert np.nanmedian(difference("percentile").replicates) > 0


@pytest.mark.parametrize("ci", ["auto", "delong", "percentile", "bca"])
def test_a_model_compared_with_itself(ci):
    report = fme.evaluate(Y, {"a": A, "again": A}, baseline="a", metrics="auroc", ci=ci)
    assert (report.difference("auroc").value, report.difference("auroc").pvalue) == (0, 1)


def test_an_interval_stays_in_range(evaluate):
    assert evaluate(Y, A, metrics="auroc", ci="delong")["auroc"].high == 1


@pytest.mark.parametrize(("ci", "low"), [("auto", 0.7575), ("exact", 0.7354)])
def test_a_perfect_share_has_an_interval(evaluate, ci, low):
    found = evaluate([1] * 12, [0.9] * 12, metrics="sensitivity", threshold=0.5, ci=ci)
    assert (found["sensitivity"].low, found["sensitivity"].high) == approx((low, 1), abs=5e-5)


@pytest.mark.parametrize("evaluate", [fme.evaluate, on_dask, as_a_finding])
def test_repeated_rows_are_no_evidence(evaluate):
    options = {"cluster": np.arange(24) // 4, "metrics": "auroc"}
    error = evaluate(Y.repeat(4), A.repeat(4), **options)["auroc"].standard_error
    assert error**2 == approx(0.0247, abs=1e-4)


def test_a_rare_group_stays_listed():
    y, s = cohort(20)
    report = fme.evaluate(
        y, s, metrics="accuracy", threshold=0.1, by={"g": ["A"] * 19 + ["B"]}, ci="percentile"
    )
    assert report.get("accuracy", group=("g", "B")).n_undefined == approx(2000 * 0.95**20, rel=0.1)


def test_bca_does_not_score_once_a_row(monkeypatch):
    calls, values = [], AreaScorer.values
    monkeypatch.setattr(AreaScorer, "values", lambda own: calls.append(1) or values(own))
    report = fme.evaluate(*cohort(2_000_000, 0.01), metrics="auroc", ci="bca", n_resamples=64)
    assert (report["auroc"].method, len(calls)) == ("BCa bootstrap", 1)


def test_probability_1_is_in_the_last_bin(evaluate):
    assert evaluate([1, 1, 0], [0.92, 0.94, 1], metrics="ece")["ece"].value == approx(0.28667, 1e-4)


def test_a_missed_organ_makes_the_mean_worse():
    truth = np.zeros((30, 40), bool)
    truth[5:15, 5:15] = True
    predictions = [np.roll(truth, 2, axis=0), np.roll(truth, 2, axis=1), truth & False]
    report = fme.evaluate_segmentation([truth] * 3, predictions)
    assert (report["hd95"].value, report["n_missed"].value) == approx(((2 + 2 + 50) / 3, 1))


def test_one_name_two_distances():
    truth, predicted = np.zeros((2, 3, 60), bool)
    truth[1, :20] = predicted[1, [*range(18), 49, 59]] = True
    report = fme.evaluate_segmentation([truth], [predicted])
    assert (report["hd95"].value, report["hd95_pooled"].value) == approx((30.5, 3.4))


def test_no_detections():
    truth = {"image_id": [1], "label": ["mass"], "box": [[0, 0, 5, 5]]}
    assert fme.evaluate_detection(truth, [])["map"].value == 0


@pytest.mark.parametrize(
    "form",
    [
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: a.repeat(2)[::2],
        lambda a: a.astype(np.float16),
        lambda a: a.astype(">f8"),
        lambda a: pd.Series(a, dtype="Int64"),
        lambda a: pa.chunked_array([a[:2], a[2:]]),
    ],
)
def test_arrays_as_frameworks_hand_them_out(form):
    y, s = form(Y), form(A)
    assert (
        fme.evaluate(y, s).to_dict() == in_batches(y, s).to_dict() == fme.evaluate(Y, A).to_dict()
    )
    assert fme.metrics.roc_auc_score(y, s) == approx(8 / 9)
    assert np.asarray(s).tolist() == A.tolist()
