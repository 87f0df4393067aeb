import numpy as np
import pytest
from pytest import approx
from sklearn.calibration import calibration_curve

import fastmedeval as fme
from tests import naive
from tests.cohorts import cohort

Y, S = cohort(1001)


@pytest.fixture(scope="module")
def report():
    return fme.evaluate(Y, S, metrics="auroc", curves=True, n_resamples=300)


def test_curves_match_independent_ones(report):
    _, sensitivity, specificity, precision = naive.operating_points(Y, S)
    roc, pr = report.curve("roc"), report.curve("pr")
    assert roc.y == approx([sensitivity[1 - specificity <= x + 1e-12].max() for x in roc.x])
    assert pr.y == approx([precision[sensitivity >= x - 1e-12].max() for x in pr.x])
    observed, predicted = calibration_curve(Y, S, n_bins=10, strategy="quantile")
    assert report.curve("calibration").x == approx(predicted, rel=0.02)
    assert report.curve("calibration").y == approx(observed, abs=0.015)
    for name, own in (("positive_scores", S[Y]), ("negative_scores", S[~Y])):
        assert report.curve(name).y == approx(np.histogram(own, 20, (0, 1))[0] / len(own))


def test_bands_surround_their_curves(report):
    assert len(report.to_dict()["curves"]) == 7
    assert report.metrics == ("auroc",)
    for curve in report.curves:
        assert (curve.low <= curve.y + 1e-12).all()
        assert (curve.y <= curve.high + 1e-12).all()
        assert (curve.low < curve.high).all()


def test_copies_of_a_patient_leave_the_bands_as_wide(report):
    rows = np.repeat(np.arange(len(Y)), 3)
    copied = fme.evaluate(
        Y[rows], S[rows], metrics="auroc", curves=True, cluster=rows, n_resamples=300
    )
    for own, expected in zip(copied.curves, report.curves, strict=True):
        assert np.mean(own.high - own.low) == approx(np.mean(expected.high - expected.low), rel=0.1)


def test_tied_scores_merge_calibration_bins():
    curve = fme.evaluate(Y, np.where(S > 0.1, 0.6, 0.2), curves="calibration").curve("calibration")
    assert curve.x == approx([0.2, 0.6])
