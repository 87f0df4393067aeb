import warnings

import numpy as np
import pytest
import sklearn.metrics as sk
from pytest import approx
from scipy import stats

import fastmedeval as fme
from tests import naive

N = 500
RNG = np.random.default_rng(0)
Y = np.round(RNG.normal(0, 8, N)) / 2
PREDICTED = 0.75 * Y + np.round(RNG.normal(4, 16, N)) / 8
W, PATIENT = RNG.integers(0, 4, N), RNG.integers(0, 170, N)


def oracle(y, p):
    error = p - y
    return {
        "mae": sk.mean_absolute_error(y, p),
        "rmse": sk.root_mean_squared_error(y, p),
        "median_error": np.median(np.abs(error)),
        "r2": sk.r2_score(y, p),
        "bias": error.mean(),
        "lower_agreement_limit": error.mean() - 1.96 * error.std(ddof=1),
        "upper_agreement_limit": error.mean() + 1.96 * error.std(ddof=1),
        "pearson": stats.pearsonr(y, p).statistic,
        "spearman": stats.spearmanr(y, p).statistic,
        "ccc": 2 * np.cov(y, p, bias=True)[0, 1] / (y.var() + p.var() + error.mean() ** 2),
    }


def test_values_and_intervals_survive_an_offset():
    report, plain = (fme.evaluate_regression(Y + shift, PREDICTED + shift) for shift in (1e12, 0))
    for own in (report, plain):
        assert {e.metric: e.value for e in own.estimates} == approx(oracle(Y, PREDICTED), rel=1e-11)
    assert [e.low for e in report.estimates] == approx([e.low for e in plain.estimates], rel=1e-9)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_units_do_not_matter(scale):
    scaled, plain = (fme.evaluate_regression(Y * s, PREDICTED * s) for s in (scale, 1))
    for name, factor in (("r2", 1), ("ccc", 1), ("rmse", scale), ("upper_agreement_limit", scale)):
        assert scaled[name].low / factor == approx(plain[name].low)


def test_integer_weights_equal_repeated_rows():
    report = fme.evaluate_regression(Y, PREDICTED, sample_weight=W)
    for name, value in oracle(np.repeat(Y, W), np.repeat(PREDICTED, W)).items():
        assert report[name].value == approx(value, rel=2e-3 if "limit" in name else 1e-10)
    assert (
        fme.evaluate_regression(
            [0, 0, 0], [1, 2, 5], sample_weight=[1, 1, 2], metrics="median_error"
        )["median_error"].value
        == 3.5
    )


@pytest.mark.parametrize("cluster", [None, PATIENT])
def test_replicates_and_closed_forms_match_a_naive_bootstrap(cluster):
    expected = naive.bootstrap(
        lambda rows: list(oracle(Y[rows], PREDICTED[rows]).values()), N, 400, cluster
    )
    resampled, closed = (
        fme.evaluate_regression(Y, PREDICTED, cluster=cluster, ci=ci) for ci in ("bca", "auto")
    )
    for own, automatic, column in zip(
        resampled.estimates, closed.estimates, expected.T, strict=True
    ):
        assert stats.ks_2samp(own.replicates.round(9), column.round(9)).pvalue > 1e-4, own
        on_grid = own.metric == "median_error"  # its limits move in steps of an eighth
        assert automatic.standard_error == approx(own.standard_error, rel=0.08 + 0.05 * on_grid)
        inner = np.array([automatic.low - own.low, own.high - automatic.high]) / own.standard_error
        assert -1.5 < min(inner) <= max(inner) < (1.3 if on_grid else 0.7), own


def test_intervals_cover_in_small_samples():
    def sample(n):
        y = rng.normal(size=n)
        return y, y + rng.normal(0.2, 0.5, n)

    rng = np.random.default_rng(1)
    truth = oracle(*sample(1_000_000))
    reports = [fme.evaluate_regression(*sample(60), n_resamples=300) for _ in range(400)]
    for name, value in truth.items():
        assert np.mean([r[name].low <= value <= r[name].high for r in reports]) >= 0.91, name


def test_models_and_groups():
    half = np.arange(N) < 200
    report = fme.evaluate_regression(
        Y, {"old": PREDICTED, "new": (Y + PREDICTED) / 2}, baseline="old", by={"half": half}
    )
    assert report.difference("mae").high < 0
    assert report.ratio("rmse").value == approx(0.5)
    assert report.get("spearman", model="old", group=("half", True)).value == approx(
        oracle(Y[half], PREDICTED[half])["spearman"]
    )
    assert all(gap.low <= gap.value <= gap.high for gap in report.differences)


def test_constant_truth_and_perfect_predictions():
    with pytest.warns(fme.UndefinedMetricWarning, match="constant: r2, pearson, spearman"):
        assert fme.evaluate_regression([0.1] * 7, np.arange(7))["bias"].value == approx(2.9)
    for y in ([1.0], [1.0, 2.0], Y):
        with warnings.catch_warnings(action="ignore", category=fme.UndefinedMetricWarning):
            report = fme.evaluate_regression(y, {"a": y, "b": np.add(y, 1)}, baseline="b")
        assert report.get("mae", model="a").value == 0
        assert not any(e.low >= e.high for e in report.estimates)
        assert "no interval" in str(report)


@pytest.mark.parametrize("w", [None, W])
def test_the_one_pass_errors_equal_the_general_ones(w):
    general = fme.evaluate_regression(Y + 1e9, PREDICTED + 1e9, sample_weight=w)
    for own in fme.evaluate_regression(
        Y + 1e9, PREDICTED + 1e9, sample_weight=w, metrics=["mae", "rmse", "r2"]
    ).estimates:
        assert (own.value, own.low) == approx(
            (general[own.metric].value, general[own.metric].low), rel=1e-12
        )


@pytest.mark.parametrize("clustered", [False, True])
def test_a_large_samples_median_has_the_bootstraps_error(clustered):
    rng, patient = np.random.default_rng(0), np.arange(100_000) // 4
    errors = rng.normal(size=25_000)[patient] + 0.3 * rng.normal(size=100_000)
    options = {"metrics": "median_error", "cluster": patient if clustered else None}
    found, drawn = (
        fme.evaluate_regression(0 * errors, errors, ci=ci, **options).estimates[0]
        for ci in ("auto", "percentile")
    )
    assert found.replicates is None
    assert (found.low, found.high) == approx((drawn.low, drawn.high), abs=drawn.standard_error / 2)
    tied = fme.evaluate_regression(0 * errors, errors.round(1), n_resamples=64, **options)
    assert tied.estimates[0].low <= round(found.value, 1) <= tied.estimates[0].high
