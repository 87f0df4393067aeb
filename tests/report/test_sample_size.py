"""Planned sizes, against published formulas and against studies simulated at that size."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import ndtri
from statsmodels.stats.proportion import proportion_confint

import fastmedeval as fme
from tests.cli.running import document, refusal, run


def study(n_patients, rng, rows_each=1, **options):
    """A fifth of the patients are positive. A patient's rows and the two models are alike."""
    patient = np.arange(n_patients).repeat(rows_each)
    y = (rng.random(n_patients) < 0.2)[patient]
    shared = 0.6 * rng.normal(size=n_patients)[patient] + 0.6 * rng.normal(size=len(y))
    models = {
        name: shared + k * y + 0.53 * rng.normal(size=len(y))
        for name, k in (("old", 1.5), ("new", 1.7))
    }
    options |= {"cluster": patient if rows_each > 1 else None, "threshold": 1, "baseline": "old"}
    return fme.evaluate(y, models, **options)


def test_a_share_needs_the_events_at_which_wilsons_interval_is_that_wide():
    def width(size):
        return np.diff(proportion_confint(0.9 * size, size, method="wilson"))[0]

    plan = fme.sample_size("sensitivity", value=0.9, prevalence=0.01, width=0.1)
    assert width(plan.events) <= 0.1 < width(plan.events - 1)
    assert plan.units == approx(100 * plan.events, abs=100)
    assert fme.sample_size("specificity", value=0.9, prevalence=0.5, width=0.1).units == approx(
        2 * plan.events, abs=1
    )


@pytest.mark.parametrize("metric", ["sensitivity", "auroc"])
def test_plans_without_data_come_true(metric):
    rng, assumed = np.random.default_rng(0), {"value": 0.85, "prevalence": 0.1}
    shift = ndtri(0.85) * (2**0.5 if metric == "auroc" else 1)

    def estimates(plan, n_studies):
        for y in rng.random((n_studies, plan.units)) < 0.1:
            yield fme.evaluate(y, rng.normal(shift * y), metrics=metric, threshold=0)[metric]

    widths = [e.high - e.low for e in estimates(fme.sample_size(metric, width=0.1, **assumed), 100)]
    assert np.mean(widths) == approx(0.1, rel=0.1)
    shown = [
        e.low > 0.78
        for e in estimates(fme.sample_size(metric, power=0.8, margin=0.07, **assumed), 500)
    ]
    assert np.mean(shown) == approx(0.8, rel=0.1)


@pytest.mark.parametrize(
    ("metric", "rows_each", "margin"), [("auroc", 3, 0), ("sensitivity", 1, 0.03), ("ppv", 3, 0.02)]
)
def test_plans_from_a_pilot_come_true(metric, rows_each, margin):
    rng = np.random.default_rng(1)
    pilot = study(100_000, rng, rows_each, metrics=metric)
    plan = pilot.sample_size(metric, width=0.08, model="new")
    assert (plan.rows, plan.events) == approx((rows_each * plan.units, 0.2 * plan.rows), rel=0.02)
    found = [
        study(plan.units, rng, rows_each, metrics=metric).get(metric, model="new")
        for _ in range(60)
    ]
    assert np.mean([e.high - e.low for e in found]) == approx(0.08, rel=0.1)
    plan = pilot.sample_size(metric, power=0.8, margin=margin)
    lows = [
        study(plan.units, rng, rows_each, metrics=metric).difference(metric).low for _ in range(400)
    ]
    assert np.mean(np.array(lows) > -margin) == approx(0.8, rel=0.1)


def test_every_standard_metric_can_be_planned_for():
    pilot = study(2000, np.random.default_rng(2), 2, n_resamples=200)
    for estimate in (e for e in pilot.estimates if e.model == "new" and not e.is_count):
        half = pilot.sample_size(
            estimate.metric, model="new", width=(estimate.high - estimate.low) / 2
        )
        assert half.units == approx(8000, rel=0.05), estimate.metric


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either width= or power="),
        ({"width": -1, "model": "new"}, "above 0"),
        ({"power": 80}, "such as 0.8"),
        ({"power": 0.8, "effect": -0.01}, "no study could show"),
        ({"power": 0.8, "effect": -0.03, "margin": 0.02}, "no study could show"),
        ({"width": 0.1, "model": "new", "metric": "tp"}, "has no interval"),
    ],
)
def test_what_cannot_be_planned(options, message):
    with pytest.raises(ValueError, match=message):
        study(300, np.random.default_rng(3), n_resamples=64).sample_size(
            **{"metric": "auroc"} | options
        )


def test_the_commands(tmp_path):
    flags = "sample-size", "auroc", "--value", 0.9, "--prevalence", 0.01
    expected = fme.sample_size("auroc", value=0.9, prevalence=0.01, width=0.04)
    assert (
        f"{expected.units:,} patients"
        in run(*flags, "--width", 0.04, "--json", tmp_path / "a").stdout
    )
    assert fme.load(tmp_path / "a") == expected
    assert "needs --margin" in refusal(*flags, "--power", 0.8)
    rows = pd.DataFrame({"y": np.arange(400) % 2}).assign(s=lambda t: t.y + np.sin(t.index))
    rows.to_csv(tmp_path / "a.csv")
    saved = document(
        "evaluate", tmp_path / "a.csv", "--truth", "y", "--score", "s", "--plan-width", 0.02
    )
    assert (
        saved["sample_sizes"][0]["units"]
        == fme.evaluate(rows.y, rows.s).sample_size("auroc", width=0.02).units
    )
