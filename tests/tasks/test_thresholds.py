import warnings

import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binom
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import fastmedeval as fme
from tests import naive
from tests.cohorts import A, Y, cohort

TRUTH, SCORES = cohort(300, shape="two decimals")
WEIGHTS = np.random.default_rng(0).random(300)


@pytest.mark.parametrize("w", [None, WEIGHTS])
def test_rates_at_many_thresholds(w):
    oracles = {
        "sensitivity": sk.recall_score,
        "ppv": sk.precision_score,
        "specificity": lambda *a, **k: sk.recall_score(*a, pos_label=0, **k),
        "npv": lambda *a, **k: sk.precision_score(*a, pos_label=0, **k),
        "accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "f1": sk.f1_score,
        "fbeta:2": lambda *a, **k: sk.fbeta_score(*a, beta=2, **k),
        "mcc": sk.matthews_corrcoef,
        "lr_positive": lambda *a, **k: sk.class_likelihood_ratios(*a, **k)[0],
        "lr_negative": lambda *a, **k: sk.class_likelihood_ratios(*a, **k)[1],
    }
    others = ["tp", "fp", "fn", "tn", "recall_rate", "detections_per_1000"]
    thresholds = (np.arange(80, 25, -2) / 100).tolist()
    report = fme.evaluate(
        TRUTH, SCORES, metrics=[*oracles, *others], threshold=thresholds, sample_weight=w
    )
    for cut in thresholds[::5]:
        for name, oracle in oracles.items():
            assert report.get(name, threshold=cut).value == approx(
                oracle(TRUTH, cut <= SCORES, sample_weight=w)
            )
        tp, fp, fn, tn = naive.table(TRUTH, cut <= SCORES, w)
        total = tp + fp + fn + tn
        expected = [tp, fp, fn, tn, (tp + fp) / total, 1000 * tp / total]
        assert [report.get(name, threshold=cut).value for name in others] == approx(expected)


def test_predictive_values_at_a_prevalence_are_those_of_a_reweighted_cohort():
    names = ["ppv_at_prevalence:0.01", "npv_at_prevalence:0.01"]
    stated = fme.evaluate(TRUTH, SCORES, metrics=names, threshold=0.6)
    w = np.where(TRUTH, 0.01 / TRUTH.sum(), 0.99 / (~TRUTH).sum())
    reweighted = fme.evaluate(TRUTH, SCORES, metrics=["ppv", "npv"], threshold=0.6, sample_weight=w)
    assert [e.value for e in stated.estimates] == approx([e.value for e in reweighted.estimates])


def found(hits, size, **options):
    y, called = np.arange(size + 5) < size, np.arange(size + 5) < hits
    return fme.evaluate(y, called, metrics=["sensitivity"], **options)["sensitivity"]


def test_twelve_of_twelve():
    assert (found(12, 12).low, found(12, 12).high) == approx((0.7575, 1), abs=1e-4)
    assert found(12, 12, ci="exact").low == approx(0.7354, abs=1e-4)
    assert found(12, 12, ci="percentile").low == found(12, 12).low


@pytest.mark.parametrize("hits", [0, 1, 7, 19, 20])
@pytest.mark.parametrize(("ci", "method"), [("wilson", "wilson"), ("exact", "beta")])
def test_binomial_intervals(hits, ci, method):
    estimate = found(hits, 20, ci=ci, confidence_level=0.9)
    assert (estimate.low, estimate.high) == approx(proportion_confint(hits, 20, 0.1, method))


@pytest.mark.parametrize("size", [15, 30, 100])
def test_the_default_covers_every_true_share(size):
    ends = np.array([(e.low, e.high) for e in (found(hits, size) for hits in range(size + 1))])
    shares = np.linspace(0.001, 0.999, 999)
    covered = (ends[:, :1] <= shares) & (shares <= ends[:, 1:])
    coverage = (binom.pmf(np.arange(size + 1)[:, None], size, shares) * covered).sum(axis=0)
    assert coverage.min() >= 0.91  # counts are discrete; the plain Wilson interval falls to 0.84
    assert np.mean(coverage >= 0.92) > 0.99


def test_copies_of_a_patient_do_not_narrow_a_perfect_result():
    y, patient = np.repeat(np.arange(17) < 12, 4), np.repeat(np.arange(17), 4)
    report = fme.evaluate(y, y, cluster=patient)
    assert report["sensitivity"].low == approx(0.7575, abs=1e-4)
    for name in ("specificity", "ppv", "accuracy", "balanced_accuracy", "f1", "mcc"):
        assert report[name].low < 0.9 < report[name].high == 1


def test_infinite_likelihood_ratio_has_a_lower_limit():
    ratio = fme.evaluate(Y, A, metrics="lr_positive", threshold=5)["lr_positive"]
    assert 0 < ratio.low < ratio.value == ratio.high == np.inf


def test_unpaired_shares_give_newcombes_interval():
    gap = fme.unpaired_difference(found(56, 70, ci="wilson"), found(48, 80, ci="wilson"))
    assert (gap.low, gap.high) == approx(confint_proportions_2indep(56, 70, 48, 80, "newcomb"))


def test_yes_or_no_needs_no_threshold():
    called = SCORES >= 0.6
    expected = fme.evaluate(TRUTH, SCORES, threshold=0.6)["f1"].value
    words = np.array(["no", "yes"])
    for y, predictions, pos_label in [
        (TRUTH, called, None),
        (TRUTH, 2 * called - 1, None),
        (words[1 * TRUTH], words[1 * called], "yes"),
    ]:
        assert fme.evaluate(y, predictions, pos_label=pos_label)["f1"].value == expected


def test_a_threshold_is_met_in_the_scores_own_precision():
    scores = np.array([0.1, 0.7, 0.9], np.float32)
    assert fme.evaluate([0, 1, 1], scores, metrics="tp", threshold=0.7)["tp"].value == 2
    huge = np.array([2**60 - 1, 2**60, 2**60 + 1])
    assert fme.evaluate([1, 1, 1], huge, metrics="tp", threshold=2**60)["tp"].value == 2


def test_each_model_may_have_its_own_threshold():
    report = fme.evaluate(Y, {"a": A, "b": 10 * A}, threshold={"a": 4, "b": 40}, baseline="a")
    assert report.get("sensitivity", model="b").threshold == 40
    assert report.difference("sensitivity").value == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["sensitivity"]}, "needs a threshold"),
        ({"y_score": Y, "pos_label": 0, "metrics": ["sensitivity"]}, "needs a threshold"),
        ({"threshold": np.nan}, "finite number"),
        ({"threshold": "yoden"}, "unknown threshold rule 'yoden'. Did you mean 'youden'"),
        ({"threshold": "specificity:90"}, "specificity must be from 0 to 1"),
        ({"threshold": {"new": 3}}, "threshold names 'new'"),
        ({"threshold": 3, "metrics": ["threshold"]}, "needs a rule"),
        ({"metrics": ["partial_auroc"]}, "partial_auroc:LOW:HIGH"),
        ({"metrics": ["partial_auroc:1:0.9"]}, "low must be less than high"),
        ({"metrics": []}, "metrics is empty"),
        ({"y_true": list("aaabbb"), "y_score": list("aacbbb"), "pos_label": "b"}, "3 classes"),
        ({"y_true": list("aaabbb"), "y_score": list("AAABBB"), "pos_label": "b"}, "but y_true has"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate(**{"y_true": Y, "y_score": A, **options})


@pytest.mark.parametrize("w", [None, WEIGHTS])
def test_operating_points_match_a_search_of_all_thresholds(w):
    cuts, sensitivity, specificity, precision = naive.operating_points(TRUTH, SCORES, w)
    prevalence = np.average(TRUTH, weights=w)
    cost = 5 * prevalence * (1 - sensitivity) + (1 - prevalence) * (1 - specificity)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    expected = {
        "sensitivity_at_specificity:0.9": sensitivity[specificity >= 0.9].max(),
        "specificity_at_sensitivity:0.8": specificity[sensitivity >= 0.8].max(),
        "precision_at_recall:0.5": precision[sensitivity >= 0.5].max(),
        "interpolated_sensitivity:0.85": np.interp(0.15, 1 - specificity, sensitivity),
        "interpolated_specificity:0.83": np.interp(0.83, sensitivity, specificity),
        "youden": (sensitivity + specificity - 1).max(),
        "least_cost:5": cost.min(),
        "average_precision_interpolated": np.sum(np.diff(sensitivity) * envelope[1:]),
        "partial_auroc:0.8:1": sk.roc_auc_score(TRUTH, SCORES, sample_weight=w, max_fpr=0.2),
        "partial_auroc_raw:0:1": naive.auroc(TRUTH, SCORES, w),
    }
    report = fme.evaluate(TRUTH, SCORES, metrics=list(expected), sample_weight=w, ci=None)
    assert {name: report[name].value for name in expected} == approx(expected)
    rules = {
        "youden": np.argmax(sensitivity + specificity),
        "cost:5": np.argmin(cost.round(12)),
        "specificity:0.9": np.argmax(sensitivity * (specificity >= 0.9)),
        "sensitivity:0.8": np.argmax(sensitivity >= 0.8),
    }
    report = fme.evaluate(TRUTH, SCORES, threshold=list(rules), sample_weight=w, ci=None)
    for rule, point in rules.items():
        assert report.get("threshold", threshold=rule).value == cuts[point]
        assert report.get("specificity", threshold=rule).value == approx(specificity[point])


def test_a_chosen_threshold_is_marked_and_chosen_again():
    chosen = fme.evaluate(TRUTH, SCORES, threshold="specificity:0.9")
    given = fme.evaluate(TRUTH, SCORES, threshold=chosen["threshold"].value)
    assert chosen["sensitivity"].threshold_chosen
    assert not given["sensitivity"].threshold_chosen
    assert f"{chosen['threshold'].value:.4g}*" in str(chosen)
    assert chosen["specificity"].replicates.min() >= 0.9
    assert chosen["sensitivity"].value == given["sensitivity"].value
    assert chosen["sensitivity"].low < given["sensitivity"].low
    assert chosen["specificity"].low == given["specificity"].low


@pytest.mark.parametrize("marker", ["s100b", "ndka", "wfns"])
def test_asah(reference, marker):
    data, known = reference("asah/asah.csv"), reference("asah/reference.json")[marker]
    youden = known["youden"][0]
    expected = {
        "partial_auroc:0.9:1": known["pauc_specificity_0.9_1"]["mcclish"],
        "partial_auroc_raw:0.9:1": known["pauc_specificity_0.9_1"]["raw"],
        "partial_auroc_sensitivity:0.9:1": known["pauc_sensitivity_0.9_1"]["mcclish"],
        "partial_auroc_sensitivity_raw:0.9:1": known["pauc_sensitivity_0.9_1"]["raw"],
        "sensitivity_at_specificity:0.9": known["best_sens_with_spec_at_least_0.9"],
        "interpolated_sensitivity:0.9": known["sens_at_spec_0.9_interpolated"],
        "threshold": youden["smallest_observed_score_called_positive"],
        "sensitivity": youden["sensitivity"],
        "specificity": youden["specificity"],
    }
    report = fme.evaluate(data.y, data[marker], metrics=list(expected), threshold="youden")
    assert {name: report[name].value for name in expected} == approx(expected)


@settings(max_examples=20)
@given(st.integers(0, 2**16), st.integers(1, 40), st.sampled_from([0, 0.3, 5]))
def test_the_sweep_over_thresholds_gives_what_each_gives_alone(seed, n_patients, separation):
    rng = np.random.default_rng(seed)
    y, patient = rng.permutation(60) < 20, rng.integers(0, n_patients, 60)
    scores, cuts = (rng.random(60) + separation * y).round(1), [-1, 0.2, 0.5, 0.9, 1.1, 9]
    metrics = ["sensitivity", "specificity", "ppv", "npv", "f1", "mcc", "lr_positive", "tp"]
    with warnings.catch_warnings(action="ignore", category=fme.UndefinedMetricWarning):
        together, *alone = (
            fme.evaluate(y, scores, threshold=own, cluster=patient, metrics=metrics)
            for own in (cuts, *cuts)
        )
    for expected in (own for report in alone for own in report.estimates):
        found = together.get(expected.metric, threshold=expected.threshold)
        assert (found.low, found.high, found.standard_error) == approx(
            (expected.low, expected.high, expected.standard_error), abs=1e-9, nan_ok=True
        ), found
