"""Curves that are read for many replicates at once, against a search of every threshold."""

import numpy as np
import pytest
from pytest import approx

import fastmedeval as fme
from fastmedeval.inference.bootstrap import Plan
from fastmedeval.inference.design import check_design
from fastmedeval.kernels.resampling.lanes import weigh_bins
from fastmedeval.tasks.binary import roc

RNG = np.random.default_rng(0)
Y, PATIENT = RNG.random(3000) < 0.2, np.arange(3000) // 3
SCORES, WEIGHTS = RNG.normal(Y), RNG.random(3000)
OPTIONS = {"cluster": PATIENT, "ci": "percentile", "n_resamples": 40}
each_cohort = pytest.mark.parametrize(
    ("scores", "weights"), [(s, w) for s in (SCORES, SCORES.round(2)) for w in (None, WEIGHTS)]
)


@pytest.fixture(params=["all lanes", "strips"])
def lanes(request, monkeypatch):
    if request.param == "strips":
        monkeypatch.setattr(roc, "_CURVES_BUDGET", 0)


def naive_curves(scores, weights):
    """Some replicates, each with its true and false positives at every threshold."""
    plan = Plan(check_design(len(Y), None, PATIENT, None, None), None)
    plan.draw(0, 0, counts := plan.empty_counts())
    places = np.unique(-scores, return_inverse=True)[1] + 1  # nobody is above the first threshold
    for lane in (0, 21, 39):
        drawn = counts[plan.row_units, lane] * (1.0 if weights is None else weights)
        yield lane, *(np.bincount(places, drawn * own).cumsum() for own in (Y, ~Y))


def area(x, y, low, high):
    middles = np.linspace(low, high, 200_001)[1::2]
    return np.interp(middles, x, y).mean() * (high - low)


@each_cohort
def test_operating_points_and_areas(lanes, scores, weights):
    report = None
    for lane, tp, fp in naive_curves(scores, weights):
        tpr, fpr = tp / tp[-1], fp / fp[-1]
        precision = np.maximum.accumulate((tp / np.maximum(tp + fp, 1e-99))[::-1])[::-1]
        expected = {
            "sensitivity_at_specificity:0.8123": tpr[fpr <= 1 - 0.8123].max(),
            "specificity_at_sensitivity:0.8123": 1 - fpr[tpr >= 0.8123].min(),
            "interpolated_sensitivity:0.8123": np.interp(1 - 0.8123, fpr, tpr),
            "interpolated_specificity:0.8123": 1 - np.interp(0.8123, tpr, fpr),
            "precision_at_recall:0.3123": precision[tpr >= 0.3123].max(),
            "precision_at_recall:0": precision.max(),
            "average_precision_interpolated": np.diff(tpr) @ precision[1:],
            "youden": (tpr - fpr).max(),
            "least_cost:3": (3 * (tp[-1] - tp) + fp).min() / (tp[-1] + fp[-1]),
            "partial_auroc_raw:0.7:0.9": area(fpr, tpr, 0.1, 0.3),
            "partial_auroc_sensitivity_raw:0.7:1": area(tpr, 1 - fpr, 0.7, 1),
        }
        report = report or fme.evaluate(
            Y, scores, metrics=list(expected), sample_weight=weights, **OPTIONS
        )
        found = {name: report[name].replicates[lane] for name in expected}
        assert found == approx(expected, abs=1e-6)


@pytest.mark.parametrize("rule", ["specificity:0.9123", "sensitivity:0.3123", "youden"])
@each_cohort
def test_rules(lanes, scores, weights, rule):
    names = ["sensitivity", "specificity"]
    options = {"threshold": rule, "sample_weight": weights, **OPTIONS}
    report = fme.evaluate(Y, scores, metrics=names, **options)
    for lane, tp, fp in naive_curves(scores, weights):
        tpr, fpr = tp / tp[-1], fp / fp[-1]
        best = {
            "specificity:0.9123": np.argmax((tpr * (fpr <= 1 - 0.9123)).round(12)),
            "sensitivity:0.3123": np.argmax(tpr >= 0.3123),
            "youden": np.argmax(tpr - fpr),
        }[rule]
        found = [report[name].replicates[lane] for name in names]
        assert found == approx([tpr[best], 1 - fpr[best]])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_the_largest_counts_do_not_overflow(dtype):
    largest, starts = np.iinfo(dtype).max, np.cumsum([0, 0, 1, 4, 256, 257, 258, 1000])
    counts, units = np.full((1, 64), largest, dtype), np.zeros(starts[-1], np.int32)
    assert (np.diff(starts) * largest == weigh_bins(counts, units, None, starts).T).all()
