import math
import pickle

import numpy as np
import pytest
from pytest import approx

import fastmedeval as fme
from fastmedeval.catalogue import registries
from fastmedeval.tasks import registration
from tests.cohorts import cohort

Y, S = cohort(2000, 0.2)
PATIENT = np.random.default_rng(0).permutation(2000) // 3
STUDY = {"threshold": 0.3, "cluster": PATIENT, "by": {"g": np.arange(2000) % 3}, "baseline": "a"}


@pytest.fixture(autouse=True)
def _forget_registered_metrics(monkeypatch):
    monkeypatch.setattr(registration, "_registered", {})
    for registry in registries():
        monkeypatch.setattr(registry, "metrics", dict(registry.metrics))


def register_f1():
    fme.register_metric("my_f1", lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn), bounds=(0, 1))


def figures(report):
    return [(r.value, r.low, r.high) for r in report.estimates + report.differences]


def test_a_formula_gets_what_the_built_in_one_does():
    register_f1()
    models = {"a": S, "b": S**2}
    found, expected = (fme.evaluate(Y, models, metrics=m, **STUDY) for m in ("my_f1", "f1"))
    assert np.array(figures(found)) == approx(np.array(figures(expected)))
    classes = PATIENT % 3, (PATIENT + (S > 0.5)) % 3
    found, expected = (fme.evaluate_multiclass(*classes, metrics=m) for m in ("my_f1", "f1"))
    assert np.array(figures(found)) == approx(np.array(figures(expected)))


def test_its_report_pickles_and_opens_without_the_function():
    register_f1()
    report = fme.evaluate(Y, {"a": S, "b": S**2}, metrics="my_f1", **STUDY)
    stored, which = pickle.dumps(report), {"group": ("g", 0), "margin": 0.05}
    expected = report.difference("my_f1", **which).pvalue
    assert pickle.loads(stored).difference("my_f1", **which).pvalue == expected
    fme.register_metric("my_f1", lambda tp, fp, fn, tn: tp / (tp + fn))
    opened = pickle.loads(stored)
    assert (opened.to_dict(), repr(opened)) == (report.to_dict(), repr(report))
    with pytest.raises(KeyError, match="register it again as it was"):
        opened.difference("my_f1", **which)


def test_a_function_of_the_rows_has_a_direction():
    fme.register_metric("worst", lambda y, p: abs(y - p).max(), of="regression", better="lower")
    models = {"a": S, "b": S**2}
    report = fme.evaluate_regression(Y, models, metrics="worst", baseline="a", n_resamples=64)
    assert report.get("worst", model="a").value == abs(Y - S).max()
    assert pickle.loads(pickle.dumps(report)).difference("worst", margin=0.1).alternative == "less"


def test_counts_give_a_registered_function_their_rows():
    fme.register_metric("n_rows", lambda y, p: len(y), of="binary")
    counts = fme.ScoreCounts().update(Y, S.round(1))
    assert counts.evaluate(metrics="n_rows", ci=None)["n_rows"].value == len(Y)


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("auc", lambda tp, fp, fn, tn: tp / fn, "built-in metric 'auroc'"),
        ("a:1", lambda tp, fp, fn, tn: tp / fn, "letters, digits"),
        ("a", lambda tp, fp, fn, tn: abs(fp - fn) / tn, "smooth formula"),
        ("a", lambda tp, fp, fn, tn: math.log(tp / fn), "smooth formula"),
        ("a", lambda y, p: y.mean(), "of='binary'"),
        ("a", lambda tp, fp, fn, tn: fp + 5 * fn, "must be a rate"),
    ],
)
def test_what_would_get_a_wrong_interval_is_refused(name, function, message):
    with pytest.raises(ValueError, match=message):
        fme.register_metric(name, function)
