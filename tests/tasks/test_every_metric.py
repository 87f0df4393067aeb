"""Properties that every binary metric must have."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import fastmedeval as fme
from fastmedeval.inference.bootstrap import Draws
from fastmedeval.inference.units import _Pass
from fastmedeval.tasks.binary.chosen import ChosenScorer
from fastmedeval.tasks.binary.selection import REGISTRY
from fastmedeval.tasks.binary.task import check_task
from fastmedeval.tasks.binary.thresholds import TableScorer
from tests import naive
from tests.cohorts import cohort

EXAMPLES = {"low": ":0.7", "high": ":0.95", "bins": ":4"}
EVERY = [
    metric.name + "".join(EXAMPLES.get(p.name, ":0.6") for p in metric.parameters)
    for metric in REGISTRY.metrics.values()
]
AT_FIXED = [name for name in EVERY if name != "threshold"]
COUNTS = ("tp", "fp", "fn", "tn")
SETTINGS = {"fixed": (AT_FIXED, 0.55), "chosen": (EVERY, "specificity:0.7")}
Y, S = cohort(160, 0.35, "two decimals")
RNG = np.random.default_rng(3)
W, PATIENT = RNG.integers(0, 4, len(Y)), RNG.integers(0, 50, len(Y))
each_setting = pytest.mark.parametrize(("metrics", "threshold"), SETTINGS.values(), ids=SETTINGS)


def values(y, s, metrics, threshold, **options):
    report = fme.evaluate(y, s, metrics=metrics, threshold=threshold, ci=None, **options)
    return np.array([estimate.value for estimate in report.estimates])


@each_setting
def test_integer_weights_equal_repeated_rows_in_any_order(metrics, threshold):
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(Y)), W))
    expected = values(Y[rows], S[rows], metrics, threshold)
    assert values(Y, S, metrics, threshold, sample_weight=W) == approx(expected, rel=1e-8)


@each_setting
@pytest.mark.parametrize("weights", [None, W / 7])
def test_a_replicate_is_the_metric_of_its_rows(metrics, threshold, weights):
    counts = np.random.default_rng(0).poisson(1, (50, 64)).astype(np.uint8)
    task, _ = check_task(Y, S, metrics, threshold, False, None, {"sample_weight": weights})
    scorers = [r.metric.scorer(task.data[None], [r]) for r in task.requests[None]]
    with np.errstate(all="ignore"):
        units, draws = PATIENT.astype(np.int32), Draws(counts, 64)
        fitted = [s.refitter(units)(draws) if s.fits_on_cohort else None for s in scorers]
        found = [
            s.resampler(units)(Draws(counts, 64, own))[0]
            for s, own in zip(scorers, fitted, strict=True)
        ]
    for lane in (0, 17, 63):
        rows = np.repeat(np.arange(len(Y)), counts[PATIENT, lane])
        own = None if weights is None else weights[rows]
        expected = values(Y[rows], S[rows], metrics, threshold, sample_weight=own)
        assert np.array(found)[:, lane] == approx(expected, rel=1e-8)


def test_influence_values_are_derivatives():
    weights = W + 0.5
    task, options = check_task(Y, S, AT_FIXED, 0.55, False, None, {"sample_weight": weights})
    nudges = 1 + 1e-5 * np.eye(len(Y))[:12]
    slopes = [
        values(Y, S, AT_FIXED, 0.55, sample_weight=weights * nudge)
        - values(Y, S, AT_FIXED, 0.55, sample_weight=weights / nudge)
        for nudge in nudges
    ]
    checked = 0
    for request, expected in zip(task.requests[None], np.transpose(slopes) / 2e-5, strict=True):
        scorer = request.metric.scorer(task.data[None], [request])
        if influence := scorer.influence(0):
            # Apart from the factor for small samples, which is under 1% here.
            sweep, design = _Pass(influence.parts), options.design
            found = sweep.values(sweep.columns(design.whole, design))[0]
            assert found[:12] == approx(expected, rel=0.012, abs=1e-7), request.name
            checked += 1
    assert checked > 25


@each_setting
@pytest.mark.parametrize("design", [{}, {"strata": Y}, {"cluster": PATIENT, "sample_weight": W}])
def test_every_path_has_the_textbook_distribution(metrics, threshold, design):
    if isinstance(threshold, str):  # the other metrics would repeat their check at a fixed one
        on_tables = TableScorer, ChosenScorer
        metrics = [name for name in metrics if REGISTRY.request(name).metric.scorer in on_tables]

    def statistics(rows):
        own = design["sample_weight"][rows] if "sample_weight" in design else None
        return values(Y[rows], S[rows], metrics, threshold, sample_weight=own)

    with warnings.catch_warnings(action="ignore"):
        expected = naive.bootstrap(
            statistics, len(Y), 500, design.get("cluster"), design.get("strata")
        )
    for name, column in zip(metrics, expected.T, strict=True):
        # One at a time, so that each metric gets the coarsest cells that it allows.
        options = {"threshold": threshold, "ci": "percentile", "n_resamples": 1000, **design}
        found = fme.evaluate(Y, S, metrics=name, **options)[name].replicates
        test = stats.ks_2samp(found.round(9), column.round(9), method="asymp", nan_policy="omit")
        assert test.pvalue > 1e-5, name


@pytest.mark.parametrize("design", ["rows", "strata", "clusters", "weights"])
def test_closed_form_errors_match_the_bootstrap(design):
    y, s = cohort(6000, 0.35, "two decimals")
    patient = np.argsort(np.argsort(s + y + np.random.default_rng(0).normal(0, 0.02, len(y)))) // 4
    options = {
        "rows": {},
        "strata": {"strata": y},
        "clusters": {"cluster": patient},
        "weights": {"sample_weight": np.where(y, 1, 5) * (1 + patient % 3)},
    }[design]
    models = {"a": s, "b": np.clip(s + np.random.default_rng(1).normal(0, 0.1, len(y)), 0.01, 0.99)}
    kinked = "ece", "ici", "e50", "e90"  # not smooth where a bin is calibrated
    metrics = [name for name in AT_FIXED if name not in COUNTS and not name.startswith(kinked)]
    options |= {"metrics": metrics, "threshold": 0.55, "baseline": "a", "n_resamples": 1000}
    closed, resampled = (fme.evaluate(y, models, ci=ci, **options) for ci in ("auto", "percentile"))
    for name in metrics:
        if design == "strata" and name.startswith("net_benefit_of"):
            continue  # fixed by the strata
        for pick in (lambda r, n: r.get(n, model="a"), fme.Report.difference):
            own, expected = pick(closed, name), pick(resampled, name)
            assert own.standard_error == approx(expected.standard_error, rel=0.15, abs=1e-9), name
        own, expected = (report.get(name, model="a") for report in (closed, resampled))
        assert own.high - own.low == approx(expected.high - expected.low, rel=0.2), name


@settings(max_examples=120)
@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.5, 0.9, 1]), st.integers(0, 3)),
        min_size=1,
        max_size=12,
    ),
    st.sampled_from(["auto", "bca", "percentile", "delong", "exact"]),
    st.sampled_from([None, "cluster", "sample_weight"]),
    st.sampled_from(list(SETTINGS.values())),
)
def test_tiny_cohorts_give_sound_intervals(rows, ci, option, setting):
    y, s, extra = np.array(rows).T
    metrics, threshold = setting
    if ci == "exact" and isinstance(threshold, str):
        ci = "auto"
    options = {option: extra + (extra.sum() == 0)} if option else {}
    options |= {"metrics": metrics, "threshold": threshold, "ci": ci, "n_resamples": 30}
    with warnings.catch_warnings(action="ignore", category=fme.UndefinedMetricWarning):
        report = fme.evaluate(y, {"a": s, "b": s[::-1]}, baseline="a", **options)
    for e in report.estimates:
        if not np.isnan([e.low, e.high]).all():
            assert e.bounds[0] - 1e-9 <= e.low < e.high <= e.bounds[1] + 1e-9, e
            if "Wilson" in e.method or "Newcombe" in e.method:
                assert e.low - 1e-9 <= e.value <= e.high + 1e-9, e
    for gap in (*report.differences, *map(report.ratio, metrics)):
        assert not gap.low > gap.high, gap
        assert np.isnan(gap.pvalue) or 0 <= gap.pvalue <= 1, gap
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()
    assert "auroc" in str(report)
