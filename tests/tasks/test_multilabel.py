import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics as sk
from pytest import approx
from scipy.special import expit

import fastmedeval as fme

N, NAMES = 700, ["mass", "edema", "hernia"]
RNG = np.random.default_rng(0)
SICK = RNG.normal(size=(N, 1))
Y = RNG.normal(size=(N, 3)) + SICK > [0.5, 1, 2]
P = expit(0.6 * RNG.normal(size=(N, 3)) + 0.8 * RNG.normal(size=(N, 1)) + 1.5 * Y - 1.5)
PATIENT, KNOWN = RNG.integers(0, 250, N), RNG.random((N, 3)) < [1, 0.7, 0.9]
AVERAGES = ["macro", "micro", "weighted"]


@pytest.mark.parametrize(
    "thresholds", [[0.3, 0.4, 0.5], ["youden", "specificity:0.9", "sensitivity:0.8"]]
)
def test_each_finding_equals_its_binary_evaluation_on_the_same_draws(thresholds):
    options = {
        "cluster": PATIENT,
        "curves": "calibration",
        "by": {"odd": PATIENT % 2},
        "n_resamples": 200,
    }
    report = fme.evaluate_multilabel(
        Y, P, labels=NAMES, threshold=dict(zip(NAMES, thresholds, strict=True)), **options
    )
    for k, name in enumerate(NAMES):
        alone = fme.evaluate(Y[:, k], P[:, k], threshold=thresholds[k], **options)
        for expected in alone.estimates:
            if expected.metric in report.metrics:
                own = report.get(expected.metric, label=name, group=expected.group)
                assert (own.value, own.low, own.high) == approx(
                    (expected.value, expected.low, expected.high), nan_ok=True
                )
        assert report.curve("calibration", label=name).y == approx(alone.curve("calibration").y)
    assert report["sensitivity"].value == approx(
        np.mean([report.get("sensitivity", label=k).value for k in NAMES])
    )


def test_averages_match_scikit_learn_and_allow_for_correlation():
    options = {
        "metrics": ["auroc", "average_precision", "f1", "brier"],
        "threshold": 0.4,
        "average": AVERAGES,
    }
    closed, resampled = (fme.evaluate_multilabel(Y, P, ci=ci, **options) for ci in ("auto", "bca"))
    for average in AVERAGES:
        expected = {
            "auroc": sk.roc_auc_score(Y, P, average=average),
            "average_precision": sk.average_precision_score(Y, P, average=average),
            "f1": sk.f1_score(Y, P >= 0.4, average=average),
            "brier": np.average(
                ((Y - P) ** 2).mean(axis=0),
                weights=Y.sum(axis=0) if average == "weighted" else None,
            ),
        }
        for name, value in expected.items():
            own, other = (report.get(name, average=average) for report in (closed, resampled))
            assert own.value == approx(value)
            assert own.standard_error == approx(other.standard_error, rel=0.07)
            assert own.high - own.low == approx(other.high - other.low, rel=0.25)


def test_copies_of_one_finding_are_not_more_evidence():
    copies = fme.evaluate_multilabel(Y[:, [0] * 5], P[:, [0] * 5], metrics="auroc")
    own, alone = copies["auroc"], copies.get("auroc", label=0)
    assert (own.low, own.high) == approx((alone.low, alone.high))


def test_unknown_labels_are_masked_per_finding():
    truth = np.where(KNOWN, Y, np.nan)
    report = fme.evaluate_multilabel(
        truth, P, labels=NAMES, known=KNOWN, threshold=0.4, average=AVERAGES
    )
    for k, name in enumerate(NAMES):
        alone = fme.evaluate(Y[KNOWN[:, k], k], P[KNOWN[:, k], k], threshold=0.4)
        for metric in ("auroc", "sensitivity", "tn", "brier", "calibration_slope"):
            own, expected = report.get(metric, label=name), alone[metric]
            assert own.value == approx(expected.value)
            assert own.low == approx(expected.low, abs=0.003, nan_ok=True)
    assert report.get("auroc", average="micro").value == approx(
        sk.roc_auc_score(Y[KNOWN], P[KNOWN])
    )
    assert f"edema is unknown in {np.sum(~KNOWN[:, 1])} rows" in report.notes[0]
    with pytest.raises(ValueError, match=r"y_true\[1\] has \d+ missing values"):
        fme.evaluate_multilabel(truth, P)


def test_tables_are_matched_by_name():
    truth = pd.DataFrame(Y, columns=[f"y_{name}" for name in NAMES])
    scores = {f"prob_{name}": P[:, k] for k, name in reversed(list(enumerate(NAMES)))}
    models = {"old": P, "new": pl.DataFrame(scores)}
    assert fme.evaluate_multilabel(truth, models, baseline="old").difference("auroc").value == 0
    for y, labels in ((truth, None), (truth, NAMES[::-1]), (Y, NAMES)):
        assert fme.evaluate_multilabel(y, scores, labels=labels)["auroc"].value == approx(
            sk.roc_auc_score(Y, P)
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_score": P[:, :2]}, "has 2 columns, but y_true has 3"),
        ({"y_score": P[:, 0]}, "a column for each label"),
        ({"threshold": [0.1, 0.2]}, "one for each of the 3 labels"),
        ({"threshold": {0: 0.1}}, "threshold names 0"),
        ({"threshold": [0.1, 0.2, 0.3], "average": "micro"}, "needs one given threshold"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_multilabel(**{"y_true": Y, "y_score": P} | options)


def test_chexnet_in_one_call(reference):
    data, published = (
        reference("chexnet/predictions.csv"),
        reference("chexnet/reference.json")["published_auroc"],
    )
    truth, scores = (data[[f"{prefix}_{name}" for name in published]] for prefix in ("y", "prob"))
    report = fme.evaluate_multilabel(truth, scores, labels=list(published), cluster=data.patient_id)
    assert {name: report.get("auroc", label=name).value for name in published} == approx(
        published, rel=1e-9
    )
    assert report["auroc"].value == approx(np.mean(list(published.values())))


@pytest.mark.parametrize("metric", ["auroc", "sensitivity", "brier"])
def test_replicates_leave_unknown_rows_out_too(metric):
    rng = np.random.default_rng(0)
    y = (rng.random((2000, 2)) < 0.3) * 1.0
    scores = np.round(0.3 * y + 0.7 * rng.random(y.shape), 1)
    y[:1000:2, 0] = np.nan
    options = {"metrics": metric, "threshold": 0.5, "ci": "percentile"}
    known = ~np.isnan(y[:, 0])
    alone = fme.evaluate(y[known, 0], scores[known, 0], **options)[metric]
    found = fme.evaluate_multilabel(y, scores, known=~np.isnan(y), **options).get(metric, label=0)
    assert (found.low, found.high) == approx((alone.low, alone.high), abs=alone.standard_error / 3)
