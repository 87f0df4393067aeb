import numpy as np
import pytest
import sklearn.metrics
from pytest import approx

import fastmedeval as fme
from tests import naive
from tests.cohorts import cohort

Y, S = cohort(80)


def own_auroc(y, s, sample_weight=None):
    return naive.auroc(y, s, sample_weight)


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(80) // 3, "sample_weight": S}])
def test_a_function_sees_the_same_replicates(design):
    models = {"a": S, "b": S.round(1)}
    metrics = ["auroc", "average_precision", own_auroc]
    report = fme.evaluate(Y, models, metrics=metrics, baseline="a", n_resamples=200, **design)
    for pick in (lambda name: report.get(name, model="b"), report.difference):
        assert pick("own_auroc").value == approx(pick("auroc").value)
        assert pick("own_auroc").replicates == approx(pick("auroc").replicates)


def test_failing_replicates_are_counted():
    def needs_a_positive(y, s):
        return s[y].max()

    report = fme.evaluate(np.arange(80) < 2, S, metrics={"top": needs_a_positive}, n_resamples=500)
    assert report["top"].n_undefined / 500 == approx(np.exp(-2), abs=0.05)


def test_scikit_learn_functions_work():
    report = fme.evaluate(Y, S, metrics=sklearn.metrics.brier_score_loss, n_resamples=20)
    assert report["brier_score_loss"].value == approx(np.mean((Y - S) ** 2))


def test_errors():
    with pytest.raises(ValueError, match="must take sample_weight="):
        fme.evaluate(Y, S, metrics=lambda y, s: 0.0, sample_weight=S)
    with pytest.raises(ValueError, match="two metrics are named '<lambda>'"):
        fme.evaluate(Y, S, metrics=[lambda y, s: 0.0, lambda y, s: 1.0])
    with pytest.raises(TypeError, match="must return one number"):
        fme.evaluate(Y, S, metrics=lambda y, s: s)
    with pytest.raises(ZeroDivisionError):
        fme.evaluate(Y, S, metrics=lambda y, s: 1 / 0)
