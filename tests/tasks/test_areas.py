"""AUROC and average precision through `evaluate`."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import fastmedeval as fme
from tests import naive
from tests.cohorts import A, B, Y, cohort

AREAS = {"auroc": naive.auroc, "average_precision": naive.average_precision}


def delong(y, s, **options):
    return fme.evaluate(y, s, metrics=["auroc"], ci="delong", **options)


@pytest.mark.parametrize("shape", ["probabilities", "few values"])
def test_values_and_variance_match_naive(shape):
    y, s = cohort(400, shape=shape)
    w = np.random.default_rng(0).integers(0, 4, 400)
    report = fme.evaluate(y, s, metrics=list(AREAS), sample_weight=w)
    for name, oracle in AREAS.items():
        assert report[name].value == approx(oracle(np.repeat(y, w), np.repeat(s, w)))
    variance = naive.delong_variance(y, s)
    for same in ({}, {"strata": y}, {"cluster": np.arange(400)}, {"sample_weight": [2.5] * 400}):
        assert delong(y, s, **same)["auroc"].standard_error ** 2 == approx(variance)
    kept = w > 0
    without_zeros = delong(y, s, sample_weight=kept)["auroc"].standard_error
    assert without_zeros**2 == approx(naive.delong_variance(y[kept], s[kept]))


@pytest.mark.parametrize("name", AREAS)
def test_intervals_match_scipy(name):
    y, s = cohort(500, 0.2)
    for method in ("percentile", "bca"):
        ours = fme.evaluate(y, s, metrics=[name], ci=method, n_resamples=2000)[name]
        # SciPy forms its interval from our replicates and its own jackknife.
        prior = type("Prior", (), {"bootstrap_distribution": ours.replicates})
        theirs = stats.bootstrap(
            (y, s), AREAS[name], paired=True, n_resamples=0, bootstrap_result=prior, method=method
        )
        tolerance = 1e-12 if method == "percentile" else 2e-3
        assert (ours.low, ours.high) == approx(tuple(theirs.confidence_interval), abs=tolerance)
        assert ours.standard_error == approx(theirs.standard_error)


def test_undefined_is_nan_with_one_warning():
    with pytest.warns(fme.UndefinedMetricWarning, match="one class is absent") as caught:
        report = fme.evaluate([0, 0, 0], [0.2, 0.5, 0.7])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    for name in AREAS:
        assert np.isnan([report[name].value, report[name].low, report[name].high]).all()


def test_undefined_replicates_are_counted():
    y = np.arange(20) == 7
    estimate = fme.evaluate(y, np.arange(20), ci="percentile", n_resamples=10_000)["auroc"]
    assert estimate.n_undefined == np.isnan(estimate.replicates).sum()
    assert estimate.n_undefined / 10_000 == approx(0.95**20, abs=0.02)
    assert estimate.low < estimate.value < estimate.high
    assert fme.evaluate(y, np.arange(20), ci="percentile", strata=y)["auroc"].n_undefined == 0


@pytest.mark.parametrize("ci", ["auto", "delong", "percentile", "bca"])
def test_a_perfect_result_keeps_some_width(ci):
    report = fme.evaluate(np.arange(30) >= 18, np.arange(30), metrics=list(AREAS), ci=ci)
    for name in AREAS:
        assert 0.6 < report[name].low < report[name].value == report[name].high == 1


@pytest.mark.parametrize("ci", ["auto", "delong"])
def test_repeated_rows_are_not_evidence(ci):
    y, s, patient = np.repeat(Y, 4), np.repeat(A, 4), np.repeat(np.arange(6), 4)
    clustered = fme.evaluate(y, s, cluster=patient, ci=ci)["auroc"]
    assert clustered.standard_error**2 == approx(2 / 81)
    assert clustered.low == approx(fme.evaluate(Y, A, ci=ci)["auroc"].low)


@pytest.mark.parametrize("ci", ["auto", "delong", "percentile", "bca"])
def test_methods_agree_on_the_sign(ci):
    report = fme.evaluate(Y, {"a": A, "b": B, "same": B}, metrics=["auroc"], baseline="b", ci=ci)
    gain = report.difference("auroc", model="a", alternative="greater")
    assert gain.value == approx(2 / 3)
    assert gain.pvalue < 0.5
    if ci == "delong":
        assert gain.value / gain.standard_error == approx(1.73205, abs=1e-5)
        assert gain.pvalue == approx(0.041632, abs=1e-6)
    itself = report.difference("auroc", model="same")
    assert (itself.value, itself.standard_error, itself.pvalue) == (0, 0, 1)


@pytest.mark.parametrize("marker", ["s100b", "ndka", "wfns"])
def test_asah(reference, marker):
    data, known = reference("asah/asah.csv"), reference("asah/reference.json")[marker]
    estimate = delong(data.outcome, data[marker], pos_label="Poor")["auroc"]
    assert estimate.value == approx(known["auc"], rel=1e-12)
    assert estimate.standard_error**2 == approx(known["delong_var"], rel=1e-10)
    assert [estimate.low, estimate.high] == approx(known["delong_ci95"], rel=1e-10)
    options = {"strata": data.y, "ci": "percentile", "n_resamples": 50_000}
    resampled = fme.evaluate(data.y, data[marker], metrics=["auroc"], **options)["auroc"]
    assert [resampled.low, resampled.high] == approx(
        known["bootstrap_stratified_10000_ci95"], abs=4e-3
    )
    partial = fme.metrics.roc_auc_score(data.y, data[marker], max_fpr=0.1)
    assert partial == approx(known["pauc_specificity_0.9_1"]["mcclish"])
    fpr, tpr, _ = fme.metrics.roc_curve(data.y, data[marker], drop_intermediate=False)
    assert tpr[::-1] == approx(known["curve"]["sensitivity"])
    assert 1 - fpr[::-1] == approx(known["curve"]["specificity"])


def test_asah_paired(reference):
    data = reference("asah/asah.csv")
    for pair, known in reference("asah/reference.json")["paired_delong"].items():
        first, second = pair.split("_vs_")
        models = {name: data[name] for name in (first, second)}
        gap = delong(data.y, models, baseline=second).difference("auroc")
        assert [gap.value, gap.pvalue] == approx([known["diff"], known["p"]])
        assert [gap.low, gap.high] == approx(known["diff_ci95"])


def test_hanley_mcneil(reference):
    data = reference("classic/hanley_mcneil_1982.csv")
    known = reference("classic/reference.json")["hanley_mcneil"]["pROC"]
    estimate = delong(data.disease, data.rating)["auroc"]
    assert [estimate.value, estimate.low, estimate.high] == approx(
        [known["auc"], *known["delong_ci95"]]
    )


def check_clustered(report, known):
    gap = report.difference("auroc")
    for model in "AB":
        estimate = report.get("auroc", model=model)
        assert estimate.value == approx(known[f"auc.{model}"])
        assert estimate.standard_error == approx(known[f"auc.se.{model}"])
    assert abs(gap.value) == approx(known["auc.AminusB"])
    assert [gap.standard_error, gap.pvalue] == approx([known["auc.se.AminusB"], known["p.value"]])


def test_obuchowski(reference):
    data = reference("classic/obuchowski_1997_mra.csv")
    models = {"A": data.reader1, "B": data.reader2}
    report = delong(data.disease, models, baseline="A", cluster=data.patient_id)
    check_clustered(report, reference("classic/reference.json")["obuchowski_mra"]["doAUCcluster"])


def test_mammography(reference):
    data, known = reference("mammo/nyu_reader_study.csv"), reference("mammo/reference_r.json")
    models = {model: data[known[model]] for model in "AB"}
    check_clustered(
        delong(data.label, models, baseline="B", cluster=data.case_ID),
        known["doAUCcluster_by_case_ID"],
    )
    gap = delong(data.label, models, baseline="B").difference("auroc")
    assert gap.pvalue == approx(known["pROC_unclustered"]["paired"]["p"])
    values = reference("mammo/reference.json")["sklearn"]
    report = fme.evaluate(data.label, {name: data[name] for name in values}, metrics=list(AREAS))
    for model, expected in values.items():
        for name in AREAS:
            assert report.get(name, model=model).value == approx(expected[name])


def test_many_events_need_no_bootstrap():
    y, s = cohort(200_000, 0.3)
    closed, resampled = (
        fme.evaluate(y, s, metrics="average_precision", cluster=np.arange(len(y)) // 2, ci=ci)[
            "average_precision"
        ]
        for ci in ("auto", "percentile")
    )
    assert closed.replicates is None
    assert closed.high - closed.low == pytest.approx(resampled.high - resampled.low, rel=0.06)


def test_a_matrix_of_models_gives_each_columns_result():
    y, matrix = cohort(300)[0], np.random.default_rng(1).random((300, 40))
    report = fme.evaluate(y, matrix, metrics="auroc", baseline="0")
    for column in (0, 17, 39):
        alone = fme.evaluate(y, matrix[:, column], metrics="auroc")["auroc"]
        found = report.get("auroc", model=column)
        assert (found.value, found.low, found.high) == (alone.value, alone.low, alone.high)
    with pytest.raises(ValueError, match="predict_proba"):
        fme.evaluate(y, matrix[:, :2])
