import functools

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import fastmedeval as fme
from tests.cohorts import cohort

Y, OLD = cohort(400, shape="two decimals")
NOISE = np.random.default_rng(1).normal(0, 0.08, (3, 400))
MODELS = {"old": OLD} | {
    f"new{i}": np.clip(OLD + noise + 0.02 * i * (Y - 0.5), 0.01, 0.99)
    for i, noise in enumerate(NOISE)
}


@functools.cache
def evaluate(**options):
    return fme.evaluate(Y, MODELS, baseline="old", threshold=0.6, **options)


@pytest.mark.parametrize("ci", ["auto", "delong", "percentile", "bca"])
@pytest.mark.parametrize("metric", ["auroc", "average_precision", "sensitivity", "f1", "brier"])
def test_a_margin_at_the_limit_gives_the_limits_p_value(ci, metric):
    report = evaluate(ci=ci, metrics=("auroc", metric))
    for compare, equal in ((report.difference, 0), (report.ratio, 1)):
        plain = compare(metric, model="new0")
        margin = plain.high - equal if metric == "brier" else equal - plain.low
        test = compare(metric, model="new0", margin=margin)
        assert test.alternative == ("less" if metric == "brier" else "greater")
        assert test.pvalue == approx(
            0.025, abs=0.012 if plain.method.endswith("bootstrap") else 1e-6
        )


def test_one_sided_p_values_halve_the_two_sided_one():
    report = evaluate()
    two, greater, less = (
        report.difference("auroc", model="new2", alternative=side).pvalue
        for side in (None, "greater", "less")
    )
    assert (greater + less, 2 * min(greater, less)) == approx((1, two))
    with pytest.raises(ValueError, match="needs alternative"):
        report.difference("calibration_slope", model="new2", margin=0.1)
    with pytest.raises(ValueError, match="0 or more"):
        report.difference("auroc", model="new2", margin=-0.1)


def test_holm_over_the_models():
    gaps = [gap for gap in evaluate().differences if gap.metric == "auroc"]
    expected = multipletests([gap.pvalue for gap in gaps], method="holm")[1]
    assert [gap.adjusted_pvalue for gap in gaps] == approx(expected)
    assert fme.holm([0.02, np.nan, 0.03]) == approx([0.04, np.nan, 0.04], nan_ok=True)


def test_a_mean_loss_gets_the_paired_t_test():
    gap = evaluate().difference("brier", model="new1")
    expected = stats.ttest_rel((MODELS["new1"] - Y) ** 2, (OLD - Y) ** 2)
    assert gap.value / gap.standard_error == approx(expected.statistic)
    assert (gap.low, gap.high) == approx(
        tuple(expected.confidence_interval()), abs=0.03 * gap.standard_error
    )


def test_ratio_agrees_with_the_bootstrap():
    closed, resampled = (
        evaluate(ci=ci).ratio("sensitivity", model="new2") for ci in ("auto", "bca")
    )
    assert closed.value == approx(np.mean(MODELS["new2"][Y] >= 0.6) / np.mean(OLD[Y] >= 0.6))
    assert (closed.low, closed.high) == approx((resampled.low, resampled.high), abs=0.02)


def test_mcnemar():
    report = evaluate()
    for metric, rows in (("sensitivity", Y), ("specificity", ~Y), ("accuracy", Y | ~Y)):
        right = [((MODELS[model] >= 0.6) == Y)[rows] for model in ("new2", "old")]
        expected = mcnemar(stats.contingency.crosstab(*right).count, exact=True).pvalue
        assert report.mcnemar(metric, model="new2").pvalue == approx(expected)
    with pytest.raises(ValueError, match="not ppv"):
        report.mcnemar("ppv", model="new2")


def test_mcnemar_counts_patients_not_copies():
    rows = np.repeat(np.arange(400), 3)
    models = {name: MODELS[name][rows] for name in ("old", "new2")}
    report = fme.evaluate(Y[rows], models, baseline="old", threshold=0.6, cluster=rows)
    right = [(MODELS[model] >= 0.6) == Y for model in models]
    expected = mcnemar(stats.contingency.crosstab(*right).count, exact=False, correction=False)
    assert report.mcnemar("accuracy").pvalue == approx(expected.pvalue)


@pytest.mark.parametrize("marker", ["s100b", "ndka", "wfns"])
def test_unpaired_delong(reference, marker):
    data = reference("asah/asah.csv")
    known = reference("asah/reference.json")[marker]["unpaired_female_vs_male"]
    female, male = (
        fme.evaluate(own.y, own[marker], ci="delong")["auroc"] for _, own in data.groupby("gender")
    )
    gap = fme.unpaired_difference(female, male)
    assert (gap.value / gap.standard_error, gap.pvalue) == approx((known["D"], known["p"]))
