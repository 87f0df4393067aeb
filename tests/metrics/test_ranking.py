import inspect
import itertools

import numpy as np
import pytest
import sklearn.calibration
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st

import fastmedeval as fme
from fastmedeval import metrics
from tests import naive
from tests.cohorts import SHAPES, A, B, Y, cohort
from tests.metrics.peer import agree

FUNCTIONS = ["roc_auc_score", "average_precision_score", "roc_curve", "precision_recall_curve"]


@st.composite
def rows(draw):
    n = draw(st.integers(1, 70))
    values = draw(st.sampled_from([st.integers(-3, 3), st.floats(-1e6, 1e6, width=32)]))
    y, s, w = (
        np.array(draw(st.lists(items, min_size=n, max_size=n)))
        for items in (st.booleans(), values, st.integers(0, 4))
    )
    y = y.astype(draw(st.sampled_from([bool, np.int8, np.int64, float])))
    s = s.astype(draw(st.sampled_from([np.float32, np.float64, np.int64])))
    return y, s, w / 2 if w.any() and draw(st.booleans()) else None


@pytest.mark.parametrize("name", metrics.__all__)
def test_signatures(name):
    peer = sklearn.calibration if name == "calibration_curve" else sklearn.metrics
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (metrics, peer))
    assert [(p.name, p.kind) for p in ours.values()] == [(p.name, p.kind) for p in theirs.values()]
    # Elsewhere a default of "warn" marks a coming change.
    stable = [n for n, p in theirs.items() if p.default != "warn" or n == "zero_division"]
    assert [repr(ours[n].default) for n in stable] == [repr(theirs[n].default) for n in stable]


@given(rows(), st.booleans())
def test_any_rows_agree_with_scikit_learn(data, drop):
    y, s, w = data
    agree("roc_auc_score", y, s, sample_weight=w)
    agree("average_precision_score", y, s, sample_weight=w)
    agree("roc_curve", y, s, sample_weight=w, drop_intermediate=drop)
    agree("precision_recall_curve", y, s, sample_weight=w, drop_intermediate=drop)


@given(rows(), st.floats(0.01, 1))
def test_partial_area_agrees_with_scikit_learn(data, max_fpr):
    y, s, w = data
    if not np.isnan(naive.auroc(y, s, w)):
        agree("roc_auc_score", y, s, sample_weight=w, max_fpr=max_fpr)


@given(rows())
def test_integer_weights_equal_repeated_rows(data):
    y, s, w = data
    if w is None or np.isnan(naive.auroc(y, s, w)):
        return
    times = (2 * w).astype(int)
    repeated = np.repeat(y, times), np.repeat(s, times)
    for ours, oracle in (
        (metrics.roc_auc_score, naive.auroc),
        (metrics.average_precision_score, naive.average_precision),
    ):
        assert ours(y, s, sample_weight=times) == pytest.approx(oracle(*repeated), abs=1e-12)
        assert ours(*repeated) == pytest.approx(oracle(*repeated), abs=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "prevalence"), [(270_000, 0.01), (300_000, 0.6)])
def test_chunked_and_banded_paths(n, prevalence, shape):
    y, s = cohort(n, prevalence, shape, np.float32 if prevalence < 0.5 else np.float64)
    order = np.argsort(s)
    for w in (None, np.random.default_rng(1).integers(0, 4, n)):
        agree("roc_auc_score", y, s, sample_weight=w, order=order)
        agree("average_precision_score", y, s, sample_weight=w, order=order)
        agree("roc_curve", y, s, sample_weight=w, order=order)
        kept = fme.evaluate(y, s, metrics="auroc", sample_weight=w, ci=None)["auroc"].value
        assert kept == metrics.roc_auc_score(y, s, sample_weight=w)
    agree("roc_auc_score", y, s, max_fpr=0.2, order=order)
    agree("precision_recall_curve", y, s, drop_intermediate=True, order=order)


@pytest.mark.parametrize("shape", ["probabilities", "few values", "clipped"])
def test_sorted_and_nearly_sorted_rows(shape):
    y, s = cohort(2**19, 0.2, shape)
    w, rising = np.random.default_rng(1).random(len(y)), np.argsort(s)
    functions = metrics.roc_auc_score, metrics.average_precision_score
    expected = {f: (f(y, s), f(y, s, sample_weight=w)) for f in functions}
    for direction, swapped in itertools.product([1, -1], [None, 1000, 2**18]):
        order = rising[::direction].copy()
        if swapped:
            order[[swapped, -5]] = order[[-5, swapped]]
        pair, weights = (y[order], s[order]), w[order]
        for function, (plain, weighted) in expected.items():
            assert function(*pair) == pytest.approx(plain, rel=1e-12)
            assert function(*pair, sample_weight=weights) == pytest.approx(weighted, rel=1e-11)


@pytest.mark.parametrize("classes", [("benign", "cancer"), (1, 2), (-1, 1), (2.0, 5.0)])
def test_other_labels(classes):
    y = np.array(classes)[Y]
    agree("roc_auc_score", y, A)
    for name in FUNCTIONS[1:]:
        for pos_label in classes:
            agree(name, y, A, pos_label=pos_label)


def test_curves_take_one_class_against_the_rest():
    agree("roc_curve", [0, 1, 2, 2, 1, 0], A, pos_label=2)


@pytest.mark.parametrize(
    ("name", "y", "options"),
    [
        ("roc_auc_score", Y, {"max_fpr": 0}),
        ("roc_auc_score", Y, {"average": "mean"}),
        ("roc_auc_score", Y * 0.5, {}),
        ("roc_auc_score", [0, 1, 2, 0, 1, 2], {}),
        ("roc_auc_score", Y, {"sample_weight": [0] * 6}),
        ("average_precision_score", np.array(["a", "b"])[Y], {}),
        ("roc_curve", Y + 1, {}),
    ],
)
def test_refuses_what_scikit_learn_refuses(name, y, options):
    for library in (metrics, sklearn.metrics):
        with pytest.raises(ValueError, match=r"."):
            getattr(library, name)(y, A, **options)


def test_only_equal_scores_tie():
    assert metrics.roc_auc_score([0, 0, 1, 1], [40, 41, 42, 43]) == 1
    assert metrics.roc_auc_score([0, 1], [1.0, np.nextafter(1.0, 2)]) == 1
    assert metrics.roc_auc_score([0, 1], [-0.0, 0.0]) == 0.5
    huge = np.array([2**60, 2**60 + 1, 2**60 + 2])
    assert metrics.roc_auc_score([0, 1, 1], huge) == 1
    assert metrics.roc_curve([0, 1, 1], huge)[2][-1] == 2**60


def test_direction_is_never_flipped():
    assert metrics.roc_auc_score(Y, B) == pytest.approx(2 / 9)


def test_zero_weight_on_the_top_score():
    area = metrics.average_precision_score([0, 1, 0, 1], [9, 7, 5, 3], sample_weight=[0, 1, 1, 1])
    assert area == pytest.approx(5 / 6)


@pytest.mark.parametrize("drop", [False, True])
def test_curve_starts_at_its_origin(drop):
    y, s = [1, 0, 1, 0], [1, 1, 0.6, 0.2]
    fpr, tpr, _ = metrics.roc_curve(y, s, drop_intermediate=drop)
    assert (fpr.tolist(), tpr.tolist()) == ([0, 0.5, 0.5, 1], [0, 0.5, 1, 1])
    assert metrics.roc_auc_score(y, s) == 0.625
