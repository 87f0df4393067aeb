"""Values keep their meaning: nulls, precision, clipping and the names of metrics."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics as sk
from pytest import approx

import fastmedeval as fme
from tests.cohorts import A, B, Y

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")


def test_a_null_in_a_dictionary_is_missing():
    scores = pa.chunked_array([pa.array([0.1, None, 0.3]).dictionary_encode()])
    for call in (fme.evaluate, fme.evaluate_regression, fme.metrics.roc_auc_score):
        with pytest.raises(ValueError, match="1 missing"):
            call([0, 1, 1], scores)


def test_the_report_says_where_minus_one_was_the_negative_class():
    y, s = np.array([1, -1, 1, -1]), np.arange(4.0)
    reports = (
        fme.evaluate(y, s),
        fme.evaluate(da.from_array(y), s),
        fme.ScoreCounts().update(y, s).evaluate(),
        fme.evaluate_multilabel({"m": y}, {"m": s}, known={"m": [True, False, True, True]}),
        fme.evaluate_by_rater(dict.fromkeys("abc", y), s),
    )
    for report in reports:
        assert any("-1 was taken as the negative class" in note for note in report.notes)
    assert not any("-1" in note for note in fme.evaluate(y > 0, s).notes)


def batches(y, s, **options):
    return pickle.loads(pickle.dumps(fme.ScoreCounts().update(y, s))).evaluate(**options)


AT_A_THRESHOLD = {
    "evaluate": fme.evaluate,
    "groups": lambda y, s, **o: fme.evaluate(y, s, by={"g": ["a", "a"]}, **o),
    "multilabel": lambda y, s, **o: fme.evaluate_multilabel({"m": y}, {"m": s}, **o),
    "by rater": lambda y, s, **o: fme.evaluate_by_rater(dict.fromkeys("abc", y), s, **o),
    "batches": batches,
    "dask": lambda y, s, **o: fme.evaluate(y, da.from_array(np.asarray(s), 1), **o),
}


@pytest.mark.parametrize("call", AT_A_THRESHOLD.values(), ids=AT_A_THRESHOLD)
@pytest.mark.parametrize("wrap", [np.asarray, list, pd.Series, pa.array, pl.Series])
@pytest.mark.parametrize(("dtype", "cut"), [(np.float16, 0.1), (np.float32, 0.7)])
def test_a_threshold_is_in_the_precision_of_the_scores(call, wrap, dtype, cut):
    scores = np.array([cut, 0], dtype)
    assert float(scores[0]) < cut
    report = call([1, 0], wrap(scores), metrics="tp", threshold=cut)
    assert {estimate.value for estimate in report.estimates} == {1}


def test_bands_and_monitoring_follow_that_precision():
    scores = np.float16([0.1, 0] * 4)
    by = {"g": fme.bands(scores, [0.1])}
    assert [s.rows for s in fme.evaluate([1, 0] * 4, scores, by=by).samples] == [8, 4, 4]
    days = ["2025-01-01"] * 4 + ["2025-02-01"] * 4
    options = {"metrics": "sensitivity", "threshold": 0.1, "start": "2025-02-01"}
    assert fme.monitor([1, 0] * 4, scores, time=days, **options).looks[-1].value == 1


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_there_is_one_log_loss(dtype):
    y, p = [0, 1, 0, 1], np.array([1, 0.8, 0.2, 0.7], dtype)
    expected = fme.metrics.log_loss(y, p)
    assert expected == approx(sk.log_loss(y, p), rel=10 * float(np.finfo(dtype).eps))
    for name in AT_A_THRESHOLD.keys() - {"groups"}:
        report = AT_A_THRESHOLD[name](y, p, metrics="log_loss")
        assert report.estimates[0].value == approx(expected), name
    both = np.column_stack([1 - p, p])
    report = fme.evaluate_multiclass(y, both, metrics="log_loss")
    assert report["log_loss"].value == approx(fme.metrics.log_loss(y, both))


@pytest.mark.parametrize(
    ("usual", "ours"),
    [
        ("recall", "sensitivity"),
        ("precision", "ppv"),
        ("auprc", "average_precision"),
        ("PR-AUC", "average_precision"),
        ("auc", "auroc"),
        ("roc_auc_score", "auroc"),
        ("AUROC", "auroc"),
        ("f1_score", "f1"),
        ("tnr", "specificity"),
    ],
)
def test_usual_names_of_metrics(usual, ours):
    report = fme.evaluate(Y, {"a": A, "b": B}, metrics=[usual, ours], threshold=3, best_by=usual)
    assert report.metrics == (ours,)
    assert report.get(usual, model="a") is report.get(ours, model="a")
    assert report.best.metric == ours


def test_a_usual_name_means_the_metric_of_its_task():
    masks = [np.eye(4, dtype=int)]
    report = fme.evaluate_segmentation(masks, masks, metrics=["recall", "ppv", "f1", "jaccard"])
    assert report.metrics == ("sensitivity", "precision", "dice", "iou")
    ranked = fme.evaluate_retrieval([0, 1], [1, 2], query=[1, 1], k=1, metrics=["recall", "ap"])
    assert ranked.metrics == ("recall_at_k", "map")


@pytest.mark.parametrize("ci", ["auto", "percentile"])
@pytest.mark.parametrize("factor", [0.1, -0.1, 3, 1 / 7])
def test_a_correlation_stays_within_its_range(factor, ci):
    a = np.arange(1, 10)
    report = fme.evaluate_regression(a, a / (1 / factor), ci=ci)
    assert report["pearson"].value == approx(np.sign(factor))
    for e in map(report.get, ["pearson", "spearman", "ccc"]):
        assert not any(abs(end) > 1 for end in (e.value, e.low, e.high))


@pytest.mark.parametrize("ci", ["auto", "percentile"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_limits_of_a_nearly_perfect_correlation_stay_within_its_range(sign, ci):
    a = np.arange(-4, 5)
    report = fme.evaluate_regression(a, sign * (a + 1.2 * (a == -1)), ci=ci)
    for e in map(report.get, ["pearson", "spearman", "ccc"]):
        assert abs(e.value) > 0.98
        assert -1 <= e.low < e.high <= 1


@pytest.mark.parametrize("metrics", ["accuracy", "f1", "top_k_accuracy:1", "ece"])
def test_tied_classes_are_counted_whatever_the_metrics(metrics):
    report = fme.evaluate_multiclass([0, 1, 2], np.full((3, 3), 1 / 3), metrics=metrics)
    assert "In 3 rows classes tie for the top; the first counts." in report.notes


@pytest.mark.parametrize("metric", ["auroc", "sensitivity", "scaled_brier", "brier", "mcc"])
@pytest.mark.parametrize("constant", [lambda y: 0.5 + 0 * y, lambda y: 1.0 * y])
def test_a_site_without_variation_is_pooled(metric, constant):
    rng = np.random.default_rng(0)
    y, site = np.arange(300) % 2, np.arange(300) // 100
    scores = np.where(site == 0, constant(y), (rng.random(300) + 0.5 * y) / 1.5)
    report = fme.evaluate(y, scores, metrics=metric, threshold=0.5, by={"site": site})
    pooled = report.sites(metric, "site").pooled
    assert pooled.low < pooled.value < pooled.high
