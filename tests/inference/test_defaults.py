"""The automatic intervals and tests, rebuilt from the rows as docs/intervals.md describes them."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats

import fastmedeval as fme
from fastmedeval.report import sources

RNG = np.random.default_rng(0)
Y = np.arange(200) < 40
COMMON = RNG.normal(size=200)
MODELS = {name: COMMON + k * Y + RNG.normal(0, 0.6, 200) for name, k in (("new", 2), ("old", 1.2))}
PATIENT = np.sort(RNG.integers(0, 70, 200))


def placements(scores):
    wins = 1.0 * (scores[Y, None] > scores[~Y])
    return wins.mean(1), wins.mean(0)


def beta_limits(value, variance, sizes, s):
    def lower(share):
        mean = share * np.prod([k / (k + s) for k in sizes])
        growth = np.prod([k * (k + 1) / ((k + s) * (k + s + 1)) for k in sizes])
        trials = mean * (1 - mean) / ((share**2 + variance) * growth - mean**2) - 1
        return stats.beta.ppf(0.025, mean * trials, (1 - mean) * trials)

    return lower(value), 1 - lower(1 - value)


def ends(result):
    return result.low, result.high


def test_auroc():
    parts = placements(MODELS["new"])
    variance = sum(stats.sem(own) ** 2 for own in parts)
    found = fme.evaluate(Y, MODELS["new"])["auroc"]
    assert ends(found) == approx(beta_limits(parts[0].mean(), variance, (40, 160), 0.25))


def test_a_share_of_clustered_rows():
    called = MODELS["old"] >= 1
    hits, counts = np.bincount(PATIENT[Y], called[Y]), np.bincount(PATIENT[Y])
    share, kish = hits.sum() / 40, 40**2 / (counts @ counts)
    variance = np.sum((hits - share * counts) ** 2) / 40**2 * kish / (kish - 1)
    found = fme.evaluate(Y, called, cluster=PATIENT)["sensitivity"]
    assert ends(found) == approx(beta_limits(share, variance, (kish,), 0.5))


def test_a_difference_of_aurocs():
    parts = [a - b for a, b in zip(*map(placements, MODELS.values()), strict=True)]
    value, variance = parts[0].mean(), sum(stats.sem(own) ** 2 for own in parts)
    third = sum(np.sum(((own - value) / np.sqrt(len(own) * (len(own) - 1))) ** 3) for own in parts)
    t = stats.t.ppf(0.975, 39)
    skewed = optimize.brentq(lambda u: u * u - t * t * (variance + third / variance * u), 1e-9, 1)
    unseen = stats.binomtest(0, 40).proportion_ci(method="wilson").high / 2
    found = fme.evaluate(Y, MODELS, baseline="old").difference("auroc")
    assert third > 0
    assert ends(found) == approx((value - t * variance**0.5, value + max(skewed, unseen)))
    assert found.pvalue == approx(2 * stats.t.sf(value / variance**0.5, 39))


def test_equal_models_leave_room_for_unseen_failures():
    report = fme.evaluate(Y, {"new": MODELS["new"], "old": 2 * MODELS["new"]}, baseline="old")
    unseen = stats.binomtest(0, 40).proportion_ci(method="wilson").high / 2
    assert ends(report.difference("auroc")) == approx((-unseen, unseen))
    assert report.difference("auroc").pvalue == 1
    assert report.difference("auroc", margin=0.02).pvalue > 0.05


def test_a_gap_in_auroc_is_welchs_test():
    report = fme.evaluate(Y, MODELS["old"], metrics="auroc", by={"even": np.arange(200) % 2 == 0})
    a, b = (report.get("auroc", group=("even", own)) for own in (True, False))
    sides = [(own.value, own.standard_error * 20**0.5, 20) for own in (a, b)]
    expected = stats.ttest_ind_from_stats(*sides[0], *sides[1], equal_var=False).pvalue
    assert report.difference("auroc", group=("even", True)).pvalue == approx(expected)


def test_paired_shares_as_published():
    """Tango's interval by scoreci.mp of R's PropCIs 0.3.0."""
    new, old = np.repeat([[1, 0, 1, 0], [0, 1, 1, 0]], [12, 4, 40, 4], axis=1)
    report = fme.evaluate([1] * 60, {"new": new, "old": old}, baseline="old", metrics="sensitivity")
    for found in (report.difference("sensitivity"), report.mcnemar("sensitivity", exact=False)):
        assert ends(found) == approx((0.002930275599162, 0.2668929696083), abs=1e-6)
        assert found.pvalue == approx(stats.chi2.sf((12 - 4) ** 2 / 16, 1))
    exact = report.mcnemar("sensitivity")
    assert exact.pvalue == approx(stats.binomtest(12, 16).pvalue)
    assert exact.low < 0 < 0.05 < exact.pvalue


@pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")  # classes can separate
@settings(max_examples=25)
@given(st.integers(0, 2**16), st.booleans(), st.booleans(), st.sampled_from([0.8, 0.95]))
def test_the_p_value_and_the_interval_agree(seed, clustered, weighted, level):
    rng, y = np.random.default_rng(seed), np.arange(60) % 3 == 0
    noise = rng.normal(size=(3, 60))
    risks = stats.norm.cdf(noise[0] + noise[1:] + y * rng.uniform(0, 3, (2, 1)) - 1)
    report = fme.evaluate(
        y,
        dict(zip("ab", risks, strict=True)),
        baseline="a",
        threshold=0.5,
        by={"half": np.arange(60) < 30},
        cluster=rng.integers(0, 25, 60) if clustered else None,
        sample_weight=rng.uniform(1, 3, 60) if weighted else None,
        confidence_level=level,
        n_resamples=64,
    )
    tests = [report.mcnemar("sensitivity", exact=exact) for exact in (True, False)]
    tests += [*report.differences, report.ratio("auroc"), report.ratio("specificity")]
    for own in (own for own in tests if not np.isnan(own.pvalue)):
        assert (own.pvalue < 1 - level) != (own.low <= own.null_value <= own.high), own


@pytest.mark.parametrize("cluster", [None, PATIENT])
def test_delong_stands_beside_the_default(cluster):
    options = {"baseline": "old", "metrics": "auroc", "cluster": cluster}
    report, delong = (fme.evaluate(Y, MODELS, ci=ci, **options) for ci in ("auto", "delong"))
    for own, expected in zip(report.estimates, delong.estimates, strict=True):
        assert ends(own.delong) == approx(ends(expected))
    own, expected = report.difference("auroc").delong, delong.difference("auroc")
    assert (*ends(own), own.pvalue) == approx((*ends(expected), expected.pvalue))
    assert json.loads(report.to_json())["differences"][0]["delong"]["pvalue"] == own.pvalue
    for shown in (repr(report), report.to_markdown(digits=4)):
        assert f"{expected.low:.4f} to {expected.high:.4f}" in shown
    assert "by DeLong's method" not in repr(delong)


def test_the_methods_cite_what_was_used():
    page = fme.evaluate(Y, MODELS, baseline="old", metrics="auroc").to_markdown()
    assert all(name in page for name in ("adapts the bound of Learned", "adapts Tango", "(1988)"))
    assert not any(name in page for name in ("Obuchowski", "Woodruff", "Zou"))
    clustered = fme.evaluate_regression(COMMON, MODELS["new"], cluster=PATIENT)
    cited = " ".join(sources.cite(own.method for own in clustered.estimates))
    assert all(name in cited for name in ("Bland and Altman (2007)", "Woodruff", "package's own"))


def test_limits_of_agreement_for_repeated_measures():
    """By the one-way analysis of variance in Bland and Altman (2007)."""
    rng = np.random.default_rng(1)
    errors = rng.normal(size=70)[PATIENT] + rng.normal(0, 0.5, 200)
    groups = [errors[own == PATIENT] for own in np.unique(PATIENT)]
    counts, k = np.array([len(own) for own in groups]), len(groups)
    within = sum(np.sum((own - own.mean()) ** 2) for own in groups) / (200 - k)
    between = within * stats.f_oneway(*groups).statistic
    divisor = (200**2 - counts @ counts) / ((k - 1) * 200)
    spread = np.sqrt((between - within) / divisor + within)
    report = fme.evaluate_regression(COMMON, COMMON + errors, cluster=PATIENT)
    assert report["upper_agreement_limit"].value == approx(errors.mean() + 1.96 * spread)


def test_rmse_allows_for_outliers_like_the_largest():
    squares = np.random.default_rng(1).standard_t(4, 30) ** 2
    value = squares.mean() ** 0.5
    own = (squares - value**2) / (2 * value**2) / np.sqrt(30 * 29)  # of its logarithm
    variance = own @ own
    t = stats.t.ppf(0.975, min(2 * variance**2 / (np.sum(own**4) - variance**2 / 30), 29))
    up = optimize.brentq(lambda u: u * u - t * t * (variance + own.max() * u), 1e-9, 100)
    found = fme.evaluate_regression(0 * squares, squares**0.5, metrics="rmse")["rmse"]
    assert ends(found) == approx(value * np.exp([-t * variance**0.5, up]))


def masks(shifts):
    columns = np.arange(40) - np.asarray(shifts)[:, None]
    return list(((columns >= 0) & (columns < 20))[:, None, :] & np.ones((3, 1), bool))


def test_the_mean_and_the_median_of_dice():
    shifts = np.random.default_rng(1).permutation(25) % 13
    dice, report = 1 - shifts / 20, fme.evaluate_segmentation(masks(0 * shifts), masks(shifts))
    assert ends(report["dice"]) == approx(beta_limits(dice.mean(), stats.sem(dice) ** 2, (25,), 1))
    assert report["median_dice"].value == approx(np.median(dice))
    expected = stats.quantile_test(dice).confidence_interval()
    assert ends(report["median_dice"]) == approx(ends(expected))


@pytest.mark.parametrize("rule", ["youden", "sensitivity:0.9"])
def test_a_chosen_threshold_is_not_flattered(rule):
    rng, y, covered = np.random.default_rng(1), np.arange(150) < 30, []
    best = 0.75 if rule == "youden" else 1.5 + stats.norm.ppf(0.1)
    for _ in range(100):
        options = {"threshold": rule, "metrics": ["threshold", "sensitivity"], "n_resamples": 128}
        cut, found = fme.evaluate(y, rng.normal(1.5 * y), **options).estimates
        true = stats.norm.sf(cut.value, 1.5)
        covered.append((cut.low <= best <= cut.high, found.low <= true <= found.high))
    assert np.all(np.mean(covered, axis=0) >= 0.93)


def test_few_clusters_get_a_caution():
    few, many = (fme.evaluate(Y, MODELS["new"], cluster=np.arange(200) % n) for n in (6, 40))
    assert any("only 6 clusters" in note for note in few.notes)
    assert not any("clusters" in note for note in many.notes)
