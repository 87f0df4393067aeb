"""The smooth calibration curve, and the metrics that guidelines list beside it."""

import numpy as np
import pytest
import sklearn.metrics
import statsmodels.api as sm
from matplotlib.figure import Figure
from pytest import approx
from scipy.special import expit, logit

import fastmedeval as fme

RNG = np.random.default_rng(17)
PATIENT = RNG.integers(0, 1000, 3000)
P = expit(RNG.normal(-2, 1.2, 3000))
Y = RNG.random(3000) < expit(0.7 * logit(P) + RNG.normal(0, 0.8, 1000)[PATIENT])
SMOOTH = ["ici", "e50", "e90"]


def basis(x):
    knots = np.quantile(logit(P), [0.05, 0.35, 0.65, 0.95])
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    slopes = (cubes[:, :3] - cubes[:, 3:]) / (knots[3] - knots[:3])
    return np.column_stack([x**0, x, slopes[:, :2] - slopes[:, 2:]])


@pytest.mark.parametrize("finding", ["Effusion", "Pneumothorax"])
def test_chexnet_agrees_with_r(reference, finding):
    data, known = reference("chexnet/predictions.csv"), reference("chexnet/smooth_calibration.json")
    report = fme.evaluate(
        data[f"y_{finding}"], data[f"prob_{finding}"], metrics=SMOOTH, cluster=data.patient_id
    )
    assert [report[name].value for name in SMOOTH] == approx(
        [known[finding][n] for n in SMOOTH], rel=1e-6
    )
    assert all(e.low < e.value < e.high for e in report.estimates)


def test_the_curve_and_its_band_are_those_of_a_robust_regression():
    report = fme.evaluate(Y, P, metrics=SMOOTH, curves=True, cluster=PATIENT)
    fit = sm.GLM(1.0 * Y, basis(logit(P)), sm.families.Binomial()).fit(
        cov_type="cluster", cov_kwds={"groups": PATIENT}
    )
    curve = report.curve("smooth_calibration")
    expected = fit.get_prediction(basis(logit(curve.x)))
    assert curve.y == approx(expected.predicted_mean, rel=1e-6)
    assert np.column_stack([curve.low, curve.high]) == approx(expected.conf_int(), rel=2e-3)
    gaps = abs(fit.predict() - P)
    assert [e.value for e in report.estimates] == approx(
        [gaps.mean(), *np.quantile(gaps, [0.5, 0.9])]
    )
    drawn = report.plot("calibration", ax=Figure().subplots()).lines[0]
    assert drawn.get_ydata() == approx(curve.y)


def test_a_calibrated_model_is_not_found_wanting():
    lows = [
        fme.evaluate(np.random.default_rng(seed).random(3000) < P, P, metrics="ici")["ici"].low
        for seed in range(40)
    ]
    assert np.count_nonzero(lows) <= 4 < 40 * (fme.evaluate(Y, P, metrics="ici")["ici"].low > 0)


def test_a_curve_that_the_data_cannot_give_is_undefined():
    for y, p in (([0, 0, 1, 1] * 5, [0.5] * 20), (P > 0.3, P)):
        with pytest.warns(fme.UndefinedMetricWarning, match="smooth curve"):
            assert np.isnan(fme.evaluate(y, p, metrics="ici")["ici"].value)


def test_further_entries_against_independent_values():
    names = "diagnostic_odds_ratio kappa standardised_net_benefit net_benefit discrimination_slope"
    report = fme.evaluate(Y, P, metrics=[*names.split(), "ece_equal_count:6"], threshold=0.2)
    table = sm.stats.Table2x2(sklearn.metrics.confusion_matrix(Y, P >= 0.2))
    odds = report["diagnostic_odds_ratio"]
    assert odds.value == approx(table.oddsratio)
    assert (odds.low, odds.high) == approx(table.oddsratio_confint(), rel=0.01)
    assert report["kappa"].value == approx(sklearn.metrics.cohen_kappa_score(Y, P >= 0.2))
    benefit = np.mean((P >= 0.2) * np.where(Y, 1, -0.2 / 0.8))
    assert report["net_benefit"].value == approx(benefit)
    assert report["standardised_net_benefit"].value == approx(benefit / Y.mean())
    assert report["discrimination_slope"].value == approx(P[Y].mean() - P[~Y].mean())
    sixths = (Y - P)[np.argsort(P)].reshape(6, -1)
    assert report["ece_equal_count:6"].value == approx(abs(sixths.mean(axis=1)).mean())
