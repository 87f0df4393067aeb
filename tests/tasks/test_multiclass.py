import json
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from pytest import approx
from scipy import stats
from scipy.special import softmax

import fastmedeval as fme
from tests import naive

N, NAMES = 600, np.array(["a", "b", "c", "d"])
RNG = np.random.default_rng(0)
CODES = RNG.choice(4, N, p=[0.4, 0.3, 0.2, 0.1])
P = softmax(RNG.normal(size=(N, 4)) + 1.5 * np.eye(4)[CODES], axis=1)
Y, CALLED = NAMES[CODES], NAMES[P.argmax(axis=1)]
W, PATIENT = RNG.random(N), RNG.integers(0, 200, N)
AVERAGES = ["macro", "micro", "weighted"]
OVERALL = {
    "accuracy": lambda w: sk.accuracy_score(Y, CALLED, sample_weight=w),
    "balanced_accuracy": lambda w: sk.balanced_accuracy_score(Y, CALLED, sample_weight=w),
    "top_k_accuracy:2": lambda w: sk.top_k_accuracy_score(Y, P, k=2, sample_weight=w),
    "mcc": lambda w: sk.matthews_corrcoef(Y, CALLED, sample_weight=w),
    "cohen_kappa": lambda w: sk.cohen_kappa_score(Y, CALLED, sample_weight=w),
    "linear_kappa": lambda w: sk.cohen_kappa_score(Y, CALLED, weights="linear", sample_weight=w),
    "quadratic_kappa": lambda w: sk.cohen_kappa_score(
        Y, CALLED, weights="quadratic", sample_weight=w
    ),
    "log_loss": lambda w: sk.log_loss(Y, P, sample_weight=w),
    "brier": lambda w: sk.brier_score_loss(Y, P, sample_weight=w),
    "ece": lambda w: naive.ece(Y == CALLED, P.max(axis=1), w),
}


def specificity(average, sample_weight):
    tables = sk.multilabel_confusion_matrix(Y, CALLED, sample_weight=sample_weight)
    tn, fp, fn, tp = tables.reshape(-1, 4).T
    weights = {"macro": None, "micro": tn + fp, "weighted": tp + fn}
    return np.average(tn / (tn + fp), weights=weights[average]) if average else tn / (tn + fp)


BY_CLASS = {
    "auroc": lambda **k: sk.roc_auc_score(Y, P, multi_class="ovr", **k),
    "average_precision": lambda **k: sk.average_precision_score(Y, P, **k),
    "sensitivity": lambda **k: sk.recall_score(Y, CALLED, **k),
    "ppv": lambda **k: sk.precision_score(Y, CALLED, **k),
    "f1": lambda **k: sk.f1_score(Y, CALLED, **k),
    "specificity": specificity,
}
EVERY = [*OVERALL, *BY_CLASS, "auroc_one_vs_one"]


@pytest.mark.parametrize("w", [None, W])
def test_values_match_scikit_learn(w):
    report = fme.evaluate_multiclass(
        Y, P, labels=NAMES, metrics=EVERY, average=AVERAGES, sample_weight=w
    )
    for name, oracle in OVERALL.items():
        assert report[name].value == approx(oracle(w)), name
    for name, oracle in BY_CLASS.items():
        assert [report.get(name, label=k).value for k in NAMES] == approx(
            oracle(average=None, sample_weight=w)
        )
        for average in AVERAGES:
            assert report.get(name, average=average).value == approx(
                oracle(average=average, sample_weight=w)
            )
    if w is None:
        assert report["auroc_one_vs_one"].value == approx(sk.roc_auc_score(Y, P, multi_class="ovo"))
    matrix = report.confusion_matrix()
    assert matrix.counts == approx(sk.confusion_matrix(Y, CALLED, sample_weight=w))
    for ours, theirs in (("true", "true"), ("predicted", "pred"), ("all", "all")):
        assert matrix.normalised(ours) == approx(
            sk.confusion_matrix(Y, CALLED, sample_weight=w, normalize=theirs)
        )
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["confusion_matrices"][0][
        "labels"
    ] == list(NAMES)
    assert "micro average" in str(report)
    assert len(report.to_polars()) == len(report.estimates)


@pytest.mark.parametrize("design", [{}, {"strata": Y}, {"cluster": PATIENT, "sample_weight": W}])
def test_replicates_and_closed_forms_match_a_naive_bootstrap(design):
    options = {"labels": NAMES, "metrics": EVERY, "average": AVERAGES}

    def statistics(rows):
        w = W[rows] if "sample_weight" in design else None
        report = fme.evaluate_multiclass(Y[rows], P[rows], sample_weight=w, ci=None, **options)
        return [estimate.value for estimate in report.estimates]

    expected = naive.bootstrap(statistics, N, 400, design.get("cluster"), design.get("strata"))
    resampled, closed = (
        fme.evaluate_multiclass(Y, P, ci=ci, **options, **design) for ci in ("percentile", "auto")
    )
    for own, automatic, column in zip(
        resampled.estimates, closed.estimates, expected.T, strict=True
    ):
        assert stats.ks_2samp(own.replicates.round(9), column.round(9)).pvalue > 1e-5, own
        assert automatic.low < own.value < automatic.high
        if own.metric != "ece":
            assert automatic.standard_error == approx(
                own.standard_error, rel=0.25 if "strata" in design else 0.1
            ), own


def test_replicates_of_predicted_classes_match_a_naive_bootstrap():
    replicates = fme.evaluate_multiclass(Y, CALLED, metrics="f1", ci="percentile")["f1"].replicates
    expected = naive.bootstrap(
        lambda rows: sk.f1_score(Y[rows], CALLED[rows], average="macro"), N, 300
    )
    assert stats.ks_2samp(replicates, expected).pvalue > 1e-4


def test_columns_are_matched_by_name_or_by_labels():
    expected = fme.evaluate_multiclass(Y, P, ci=None)["auroc"].value
    reordered = pd.DataFrame(P, columns=NAMES)[["c", "a", "d", "b"]]
    for scores, labels in (
        (reordered, None),
        (reordered, NAMES),
        (reordered.add_prefix("P_"), None),
        (P[:, ::-1], NAMES[::-1]),
    ):
        assert fme.evaluate_multiclass(Y, scores, labels=labels, ci=None)["auroc"].value == approx(
            expected
        )


def test_an_absent_class_is_reported_and_not_averaged_in():
    rows = Y != "d"
    with pytest.warns(fme.UndefinedMetricWarning):
        report = fme.evaluate_multiclass(Y[rows], P[rows], labels=NAMES)
    assert np.isnan(report.get("auroc", label="d").value)
    assert report["f1"].value == approx(
        sk.f1_score(Y[rows], CALLED[rows], labels=NAMES[:3], average="macro")
    )
    assert any("f1 leaves out 'd'" in note for note in report.notes)
    rows[np.argmax(Y == "d")] = True
    rare = fme.evaluate_multiclass(Y[rows], P[rows], metrics="f1", ci="percentile")["f1"]
    assert rare.n_undefined / 2000 == approx(np.exp(-1), abs=0.04)


def test_models_groups_and_functions():
    def top_class_accuracy(y, p):
        return np.mean(NAMES[p.argmax(axis=1)] == y)

    noise = np.random.default_rng(1).normal(size=P.shape)
    other, half = softmax(np.log(P) + noise, axis=1), np.arange(N) < 300
    metrics = ["accuracy", "auroc", "f1", top_class_accuracy]
    options = {"baseline": "old", "by": {"half": half}, "best_by": "auroc", "n_resamples": 300}
    report = fme.evaluate_multiclass(Y, {"old": other, "new": P}, metrics=metrics, **options)
    assert report.difference("top_class_accuracy").value == approx(report.mcnemar("accuracy").value)
    assert report.difference("auroc").low > 0
    assert report.best.model == "new"
    sides = [sk.f1_score(Y[rows], CALLED[rows], average="macro") for rows in (half, ~half)]
    assert report.difference("f1", group=("half", True)).value == approx(sides[0] - sides[1])
    assert all(gap.low < gap.value < gap.high for gap in report.differences)


def test_macro_intervals_cover_with_a_rare_class():
    def sample(n, rng):
        codes = rng.choice(3, n, p=[0.7, 0.22, 0.08])
        return codes, softmax(rng.normal(size=(n, 3)) + 2 * np.eye(3)[codes], axis=1)

    rng, metrics = (
        np.random.default_rng(1),
        ["auroc", "sensitivity", "f1", "mcc", "quadratic_kappa", "brier"],
    )
    truth = fme.evaluate_multiclass(*sample(400_000, rng), metrics=metrics, ci=None)
    reports = [fme.evaluate_multiclass(*sample(150, rng), metrics=metrics) for _ in range(300)]
    for name in metrics:
        assert (
            np.mean([r[name].low <= truth[name].value <= r[name].high for r in reports]) >= 0.92
        ), name


@pytest.mark.parametrize("ci", ["auto", "bca", "delong", "exact"])
def test_tiny_and_perfect_cohorts(ci):
    for y in ([0, 1, 2], [0, 0, 0], [0, 1, 1, 2, 2, 2]):
        scores = {"a": np.eye(3)[y], "b": np.full((len(y), 3), 1 / 3)}
        with warnings.catch_warnings(action="ignore", category=fme.UndefinedMetricWarning):
            report = fme.evaluate_multiclass(
                y,
                scores,
                labels=range(3),
                metrics=EVERY,
                average=AVERAGES,
                baseline="b",
                ci=ci,
                n_resamples=50,
            )
        assert report.get("accuracy", model="a").low < 1
        assert not any(row.low >= row.high for row in report.estimates)
        assert "tie for the top" in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_score": P[:, :3]}, "3 columns for the classes"),
        ({"labels": list("abcx")}, "outside the labels.* 'd'"),
        ({"labels": list("abcc")}, "4 different names"),
        ({"y_score": CALLED, "metrics": "auroc"}, "needs a score for each class"),
        ({"y_score": np.log(P), "metrics": "brier", "logits": False}, "needs probabilities"),
        ({"y_score": P[:, 0]}, "is continuous"),
        ({"y_score": CODES}, "mix text and numbers"),
        ({"y_score": np.where(np.arange(N)[:, None] == 5, np.nan, P)}, "4 missing .* row 5"),
        ({"average": "samples"}, "average must be"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_multiclass(**{"y_true": Y, "y_score": P} | options)


def test_many_events_need_no_bootstrap():
    rng, y = np.random.default_rng(0), np.arange(66_000) % 3
    scores = rng.normal(np.eye(3)[y])
    found, drawn = (
        fme.evaluate_multiclass(
            y, scores, logits=False, metrics="average_precision", ci=ci
        ).estimates[0]
        for ci in ("auto", "percentile")
    )
    assert found.replicates is None
    assert found.standard_error == approx(drawn.standard_error, rel=0.06)
