import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from pytest import approx

import fastmedeval as fme
from fastmedeval.inference import design, limits
from tests.cohorts import assert_same_report, cohort

N = 6000
RNG = np.random.default_rng(15)
Y, S = cohort(N, 0.2)
MODELS = {"a": S, "b": np.clip(S + RNG.normal(0, 0.1, N), 0.01, 0.99)}
PATIENT = RNG.permutation(N) // 3
BY = {"site": PATIENT % 4, "view": RNG.integers(0, 3, N)}
DESIGNS = [{}, {"cluster": PATIENT}, {"strata": Y, "sample_weight": RNG.integers(0, 3, N)}]
DESIGNS.append({"cluster": PATIENT, "strata": PATIENT % 3, "sample_weight": RNG.random(N)})


def study(**options):
    usual = {"threshold": [0.1, 0.2, 0.3, 0.4], "baseline": "a", "by": BY, "n_resamples": 64}
    return fme.evaluate(Y, MODELS, **usual | options)


@pytest.mark.parametrize("options", DESIGNS)
def test_chunks_and_threads_change_nothing(options, monkeypatch):
    expected = study(**options, threshold=0.3)
    monkeypatch.setattr(design, "CHUNK_ROWS", 700)
    found = study(**options, threshold=0.3, n_jobs=1)
    assert_same_report(found, expected)
    assert study(**options, threshold=0.3, n_jobs=3).to_dict() == found.to_dict()


def test_the_sweep_of_thresholds_adds_up_over_chunks(monkeypatch):
    options = {"cluster": PATIENT, "metrics": ["ppv", "mcc"]}
    monkeypatch.setattr(design, "CHUNK_ROWS", 700)
    found = study(**options)
    monkeypatch.setattr("fastmedeval.tasks.binary.thresholds._WORTH_A_SWEEP", 99)
    assert_same_report(found, study(**options))


@pytest.mark.parametrize("options", DESIGNS)
def test_windows_of_scores_get_the_limits_of_any_table(options, monkeypatch):
    options = options | {"metrics": "brier", "curves": ["calibration", "scores"]}
    found = fme.evaluate(Y, S, **options)
    monkeypatch.delattr("fastmedeval.tasks.binary.thresholds.WindowScorer.in_columns")
    assert_same_report(found, fme.evaluate(Y, S, **options))


@pytest.mark.parametrize("n_positives", [0, 1, 2, 60])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
def test_a_matrix_of_aurocs_gives_the_report_of_its_columns(n_positives, dtype):
    rng = np.random.default_rng(0)
    y = rng.permutation(200) < n_positives
    matrix = rng.normal(y[:, None], size=(200, 12)).astype(dtype)
    matrix[:, 1:5] = np.c_[matrix[:, 1].round(), y, ~y, 0 * y]
    columns = {str(place): column for place, column in enumerate(matrix.T)}
    found, expected = (
        fme.evaluate(y, own, metrics="auroc", confidence_level=0.9) for own in (matrix, columns)
    )
    assert_same_report(found, expected, rel=1e-12)
    gaps = (fme.unpaired_difference(*own.estimates[5:7]) for own in (found, expected))
    assert next(gaps).pvalue == approx(next(gaps).pvalue, nan_ok=True)


def test_many_labels_are_measured_in_several_passes(monkeypatch):
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(0, 6, 900), rng.dirichlet(np.ones(6), 900)
    options = {"cluster": PATIENT[:900], "average": ["weighted", "micro"], "n_resamples": 64}
    expected = fme.evaluate_multiclass(truth, scores, **options)
    monkeypatch.setattr("fastmedeval.inference.units._MOST_COLUMNS", 4)
    assert_same_report(fme.evaluate_multiclass(truth, scores, **options), expected)


@pytest.mark.parametrize("weights", [None, RNG.integers(0, 3, 40_000)])
def test_the_calibration_curve_is_cut_at_the_deciles(weights):
    y, s = cohort(40_000, 0.1)
    rows = np.arange(len(y)).repeat(1 if weights is None else weights)
    cuts = np.quantile(s[rows], np.arange(1, 10) / 10, method="inverted_cdf")
    bins = cuts.searchsorted(s[rows], "right")
    report = fme.evaluate(y, s, metrics="brier", curves="calibration", sample_weight=weights)
    assert report.curve("calibration").x == approx(np.bincount(bins, s[rows]) / np.bincount(bins))


def test_a_function_gets_the_rows_as_they_were_given():
    seen = []
    options = {"cluster": PATIENT, "by": {"half": Y}, "ci": None}
    fme.evaluate(Y, S, metrics=lambda y, s: seen.append(s) or 0, **options)
    for found, expected in zip(seen, (S, S[Y == 0], S[Y == 1]), strict=True):
        assert np.array_equal(found, expected)


def test_printing_computes_no_interval(monkeypatch):
    report = study(cluster=PATIENT, threshold=0.3)
    for name in ("ends", "tails"):
        monkeypatch.setattr(limits.Limits, name, None)
    monkeypatch.setattr(design.Design, "reduce", None)
    assert "everyone else" in repr(report)
    assert len(report.to_dict()["differences"]) > 100


def test_a_pickle_compares_any_two_groups():
    report, which = study(cluster=PATIENT, threshold=0.3), {"group": ("view", 0), "reference": 2}
    named = study(cluster=PATIENT, threshold=0.3, reference={"view": 2})
    found = pickle.loads(pickle.dumps(report)).difference("auroc", **which)
    assert found.pvalue == approx(named.difference("auroc", group=("view", 0)).pvalue)


@pytest.mark.parametrize(("n_groups", "keeps_rows"), [(3, False), (33, True)])
def test_a_report_keeps_rows_only_for_many_groups(n_groups, keeps_rows):
    y, s = cohort(200_000, 0.1)
    options = {"metrics": ["auroc", "brier"], "by": {"g": np.arange(len(y)) % n_groups}}
    fme.evaluate(y, s, **options)
    gc.disable()  # the rows must go without waiting for the collector
    tracemalloc.start()
    try:
        report = fme.evaluate(y, s, **options)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert (held > len(y)) == keeps_rows
    assert report.difference("auroc", group=("g", 1)).versus == "everyone else"
