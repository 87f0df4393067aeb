import numpy as np
import pytest
import sklearn.metrics as sk
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit, logit

import fastmedeval as fme
from tests import naive
from tests.cohorts import A, Y, cohort

TRUTH, RISK = cohort(500)
RNG = np.random.default_rng(0)
WEIGHTS, PATIENT = RNG.random(500), RNG.integers(0, 120, 500)
FITS = ["calibration_joint_intercept", "calibration_slope", "calibration_intercept"]


@pytest.mark.parametrize("w", [None, WEIGHTS])
def test_means(w):
    risk = np.concatenate([[0, 1, 0.3, 0.7], RISK[4:]])
    brier = sk.brier_score_loss(TRUTH, risk, sample_weight=w)
    prevalence = np.average(TRUTH, weights=w)
    expected = {
        "brier": brier,
        "scaled_brier": 1 - brier / (prevalence * (1 - prevalence)),
        "log_loss": sk.log_loss(TRUTH, risk, sample_weight=w),
        "observed_expected": prevalence / np.average(risk, weights=w),
        "ece": naive.ece(TRUTH, risk, w),
        "ece:100": naive.ece(TRUTH, risk, w, 100),
    }
    report = fme.evaluate(TRUTH, risk, metrics=list(expected), sample_weight=w)
    assert {name: report[name].value for name in expected} == approx(expected)
    assert "at 0 or 1 (2 rows)" in report.notes[0]


def test_probability_one_shares_the_last_bin():
    assert fme.evaluate([1, 1, 0], [0.92, 0.94, 1], metrics="ece")["ece"].value == approx(
        0.28667, abs=1e-5
    )


def regressions(y, risk, w=None, **options):
    binomial = sm.families.Binomial()
    both = sm.GLM(1.0 * y, sm.add_constant(logit(risk)), binomial, var_weights=w).fit(
        tol=1e-13, **options
    )
    alone = sm.GLM(1.0 * y, np.ones(len(y)), binomial, logit(risk), var_weights=w).fit(
        tol=1e-13, **options
    )
    return [*both.params, *alone.params], [*both.bse, *alone.bse]


@pytest.mark.parametrize("risk", [RISK, RISK**4, 1 - RISK, expit(logit(RISK) / 100)])
def test_fits_match_statsmodels_however_poor_the_calibration(risk):
    report = fme.evaluate(TRUTH, risk, metrics=FITS, sample_weight=WEIGHTS)
    assert [report[name].value for name in FITS] == approx(
        regressions(TRUTH, risk, WEIGHTS)[0], rel=1e-7
    )


def test_standard_errors_match_statsmodels():
    for ours, theirs in [
        ({"ci": "wald"}, {}),
        ({"cluster": PATIENT}, {"cov_type": "cluster", "cov_kwds": {"groups": PATIENT}}),
    ]:
        report = fme.evaluate(TRUTH, RISK, metrics=FITS, **ours)
        expected = regressions(TRUTH, RISK, **theirs)[1]
        assert [report[name].standard_error for name in FITS] == approx(expected, rel=2e-3)
    with pytest.raises(ValueError, match="assumes independent rows"):
        fme.evaluate(TRUTH, RISK, metrics=FITS, ci="wald", cluster=PATIENT)


def test_separated_classes_have_no_slope():
    with pytest.warns(fme.UndefinedMetricWarning, match="do not overlap: calibration_slope"):
        report = fme.evaluate([0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9])
    assert np.isnan(report["calibration_slope"].value)
    assert report["calibration_intercept"].value == approx(0, abs=1e-9)


def test_no_events_still_bound_observed_over_expected():
    ratio = fme.evaluate([0] * 100, [0.01] * 100, metrics="observed_expected")["observed_expected"]
    assert (ratio.value, ratio.low, ratio.high) == approx((0, 0, 3.7), abs=0.01)


def test_other_scores_leave_calibration_out():
    report = fme.evaluate(Y, A, threshold=3, curves=True)
    assert not {"brier", "net_benefit"} & set(report.metrics)
    assert "outside 0 to 1" in report.notes[0]
    for asked in (
        {"metrics": "brier"},
        {"metrics": "net_benefit", "threshold": 0.5},
        {"curves": "decision"},
    ):
        with pytest.raises(ValueError, match=r"5 values outside 0 to 1; .* needs probabilities"):
            fme.evaluate(Y, A, **asked)


@pytest.mark.parametrize("distortion", [1, 1.5])
def test_ece_interval_covers_even_a_calibrated_model(distortion):
    rng = np.random.default_rng(0)
    population = rng.beta(1, 4, 500_000)
    bins = (population * 10).astype(int)
    truth = np.abs(np.bincount(bins, population**distortion - population)).sum() / len(population)
    covered = 0
    for risk in population.reshape(-1, 1000)[:200]:
        e = fme.evaluate(rng.random(1000) < risk**distortion, risk, metrics="ece")["ece"]
        covered += e.low <= truth <= e.high
    assert covered >= 186


def test_chexnet(reference):
    data, known = reference("chexnet/predictions.csv"), reference("chexnet/reference.json")
    for finding, published in known["published_auroc"].items():
        report = fme.evaluate(data[f"y_{finding}"], data[f"prob_{finding}"], ci=None)
        assert report["auroc"].value == approx(published, rel=1e-9)
        for name in ("average_precision", "brier"):
            assert report[name].value == approx(known["sklearn"][finding][name])
    for finding, fit in known["statsmodels_calibration"].items():
        report = fme.evaluate(
            data[f"y_{finding}"], data[f"prob_{finding}"], metrics=FITS, ci="wald"
        )
        expected = [fit["joint_intercept"], fit["slope"], fit["intercept_slope_fixed_at_1"]]
        assert [report[name].value for name in FITS] == approx(expected)
        errors = [report[name].standard_error for name in FITS[1:]]
        assert errors == approx([fit["slope_se"], fit["intercept_se"]], rel=1e-4)


def test_dcurves(reference):
    data, known = reference("dcurves/df_binary.csv"), reference("dcurves/reference.json")
    metrics = ["net_benefit", "net_interventions_avoided"]
    risks = sorted({row["threshold"] for row in known["dcurves"]})
    report = fme.evaluate(
        data.cancer, data.cancerpredmarker, metrics=metrics, threshold=risks, curves="decision"
    )
    for row in known["dcurves"]:
        curve = report.curve("treat_all" if row["model"] == "all" else "decision")
        assert curve.y[curve.x == row["threshold"]] == approx([row["net_benefit"]])
        if row["model"] != "all":
            found = [report.get(name, threshold=row["threshold"]).value for name in metrics]
            assert found == approx([row["net_benefit"], row["net_intervention_avoided"]])
