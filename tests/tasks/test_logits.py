"""Logits give the report of their probabilities, and keep the ranking where those round to 1."""

import itertools

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logsumexp, softmax

import fastmedeval as fme
from fastmedeval.tasks.binary.scales import Logits
from fastmedeval.tasks.binary.selection import REGISTRY
from fastmedeval.tasks.multiclass.softmax import log_odds

RNG = np.random.default_rng(0)
Y = RNG.random(600) < 0.3
Z = RNG.normal(2 * Y - 2, 1.5)
IDS = np.arange(600) // 3
CLASSES = RNG.integers(0, 4, 600)
MATRIX = RNG.normal(2 * np.eye(4)[CLASSES])


def assert_alike(ours, expected):
    def numbers(report):
        rows = [(e.value, e.low, e.high) for e in (*report.estimates, *report.differences)]
        lines = [(c.x, c.y) for c in (*report.curves, *report.plot_data)]
        return np.concatenate([*rows, *itertools.chain(*lines)])

    assert ours.metrics == expected.metrics
    np.testing.assert_allclose(numbers(ours), numbers(expected), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [
        {"threshold": [0.3, 0.5], "curves": True, "by": {"odd": IDS % 2}, "cluster": IDS},
        {"threshold": "youden", "sample_weight": 1 + IDS % 3},
        {
            "metrics": [
                m.name for m in REGISTRY.listed if not m.parameters and m.name != "threshold"
            ],
            "threshold": 0.4,
        },
        {
            "metrics": ["ece", "ece_equal_count", "net_benefit:0.2"],
            "threshold": 0.2,
            "ci": "percentile",
        },
        {"metrics": {"mean": lambda y, p: p.mean()}},
        {"aggregate": IDS, "threshold": 0.5},
        {"aggregate": IDS, "combine": "mean", "threshold": 0.3},
    ],
)
def test_binary(options, dtype):
    z, options = Z.astype(dtype), options | {"n_resamples": 64}
    assert_alike(
        fme.evaluate(Y, z, logits=True, **options),
        fme.evaluate(Y, expit(z, dtype=float), **options),
    )


def test_many_rows_have_the_same_deciles():
    y, z = np.tile(Y, 100), np.random.default_rng(1).normal(np.tile(Z, 100))
    assert_alike(fme.evaluate(y, z, logits=True), fme.evaluate(y, expit(z)))


def test_a_reader_beside_the_model_keeps_its_calls():
    calls = Y ^ (np.random.default_rng(1).random(600) < 0.1)
    options = {"baseline": "reader", "n_resamples": 64}
    ours = fme.evaluate(Y, {"ai": Z, "reader": calls}, logits=True, **options)
    assert_alike(ours, fme.evaluate(Y, {"ai": expit(Z), "reader": calls}, **options))


def test_findings_classes_and_counts():
    truth, options = np.eye(4)[CLASSES], {"average": "micro", "cluster": IDS, "n_resamples": 64}
    assert_alike(
        fme.evaluate_multilabel(truth, MATRIX, logits=True, threshold=0.6, **options),
        fme.evaluate_multilabel(truth, expit(MATRIX), threshold=0.6, **options),
    )
    for metrics in (None, ["auroc_one_vs_one", "top_k_accuracy:2", "calibration_slope"]):
        assert_alike(
            fme.evaluate_multiclass(CLASSES, MATRIX, logits=True, metrics=metrics, **options),
            fme.evaluate_multiclass(CLASSES, softmax(MATRIX, axis=1), metrics=metrics, **options),
        )
    counted = fme.ScoreCounts().update(Y, Z).evaluate(logits=True, threshold=0.5)
    assert_alike(counted, fme.evaluate(Y, expit(Z), threshold=0.5))


@pytest.mark.parametrize("shift", [40, 1000, -1000])
def test_saturated_scores_keep_their_ranking(shift):
    report = fme.evaluate(Y, Z + shift, logits=True, metrics=["auroc", "brier"])
    assert report["auroc"].value == pytest.approx(sklearn.metrics.roc_auc_score(Y, Z))
    assert report["brier"].value == pytest.approx(np.mean((shift > 0) != Y))


def test_saturated_classes_keep_theirs():
    logits = 900 * MATRIX
    report = fme.evaluate_multiclass(CLASSES, logits, logits=True, metrics="auroc")
    for k in range(4):
        odds = logits[:, k] - logsumexp(np.delete(logits, k, axis=1), axis=1)
        expected = sklearn.metrics.roc_auc_score(k == CLASSES, odds)
        assert report.get("auroc", label=k).value == pytest.approx(expected)


@given(st.lists(st.sampled_from([-2000.0, -3, 0, 0.5, 40, 2000]), min_size=2, max_size=5))
def test_log_odds(row):
    expected = [z - logsumexp(np.delete(row, k)) for k, z in enumerate(row)]
    np.testing.assert_allclose(log_odds(np.array([row]), 1)[:, 0], expected, atol=1e-12)


@given(st.floats(-700, 30, width=32), st.sampled_from([np.float32, np.float64]))
def test_a_threshold_calls_the_rows_that_reach_it(logit, dtype):
    threshold = expit(logit)
    (key,) = Logits().keys(np.array([threshold]), np.dtype(dtype))
    assert expit(float(np.nextafter(key, -np.inf))) < threshold <= expit(float(key))


def test_negative_class_scores_must_be_explained():
    with pytest.raises(fme.RowError, match="logits=True or logits=False"):
        fme.evaluate_multiclass(CLASSES, MATRIX)
    raw = fme.evaluate_multiclass(CLASSES, MATRIX, logits=False).get("auroc", label=1)
    assert raw.value == pytest.approx(sklearn.metrics.roc_auc_score(CLASSES == 1, MATRIX[:, 1]))
    with pytest.raises(fme.InputError, match="a column of scores for each class"):
        fme.evaluate_multiclass(CLASSES, CLASSES, logits=True)
