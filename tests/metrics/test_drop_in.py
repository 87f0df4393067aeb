"""Everything but the binary ranking functions, against scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.calibration
import sklearn.exceptions
import sklearn.metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

from fastmedeval import metrics
from tests.metrics.peer import agree

VOCABULARIES = [
    np.array([0, 1, 2, 3]),
    np.array([1, -1, 5, 1000]),
    np.array([3, 2, 1, 7], np.int8),
    np.array([0.0, 1.0, 2.0, 4.0]),
    np.array(["b", "a", "d", "c"]),
    np.array(["b", "a", "d", "c"], object),
]
choice = st.sampled_from
many = settings(max_examples=300)


@st.composite
def cases(draw):
    """A generator, the classes, two columns of them, and weights."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    names = draw(choice([*VOCABULARIES, np.array([False, True])]))[: draw(st.integers(1, 4))]
    n = draw(choice([1, 2, 3, 8, 40]))
    weights = draw(choice([None, rng.integers(0, 3, n) + (np.arange(n) == 0), rng.random(n)]))
    return rng, names, rng.choice(names, n), rng.choice(names, n), weights


def agree_by_label(pair, data, *, labels, sample_weight, **options):
    shared = {"labels": labels, "sample_weight": sample_weight}
    beta = data.draw(choice([0, 0.5, 1, 2, np.inf, -1]))
    agree("hamming_loss", *pair, sample_weight=sample_weight)
    agree("jaccard_score", *pair, **shared, **options)
    agree("fbeta_score", *pair, beta=beta, **shared, **options)
    agree("precision_recall_fscore_support", *pair, beta=beta, **shared, **options)
    agree("multilabel_confusion_matrix", *pair, **shared, samplewise=data.draw(st.booleans()))
    shared |= {"zero_division": options["zero_division"]}
    shared |= {"target_names": data.draw(choice([None, None, ["benign", "a very long name"]]))}
    agree("classification_report", *pair, **shared, output_dict=True)
    if sample_weight is None:  # the text shows every digit of a sum of weights
        agree("classification_report", *pair, **shared, digits=data.draw(choice([2, 4])))


@many
@given(cases(), st.data())
def test_predicted_classes(case, data):
    _, names, y, called, w = case
    wrap = data.draw(
        choice([np.asarray, np.ndarray.tolist, pd.Series, lambda a: pl.Series(a.tolist())])
    )
    pair, labels = (
        (wrap(y), wrap(called)),
        data.draw(choice([None, names[::-1], names[:2].tolist()])),
    )
    normalize = data.draw(choice([None, "true", "pred", "all"]))
    agree("confusion_matrix", *pair, labels=labels, sample_weight=w, normalize=normalize)
    agree("accuracy_score", *pair, sample_weight=w, normalize=data.draw(st.booleans()))
    agree("balanced_accuracy_score", *pair, sample_weight=w, adjusted=data.draw(st.booleans()))
    if len(set(y)) > 1 < len(set(called)) or w is None:  # scikit-learn divides rounding errors here
        agree("matthews_corrcoef", *pair, sample_weight=w, tolerance=1e-7)
    weights = data.draw(choice([None, "linear", "quadratic"]))
    agree("cohen_kappa_score", *pair, labels=labels, weights=weights, sample_weight=w)
    options = {
        "average": data.draw(choice(["binary", "micro", "macro", "weighted", "samples", None])),
        "zero_division": data.draw(choice(["warn", 0, 1, np.nan])),
        "pos_label": data.draw(choice([1, names.tolist()[0]])),
    }
    for name in ("precision_score", "recall_score", "f1_score"):
        agree(name, *pair, labels=labels, sample_weight=w, **options)
    replacement = data.draw(choice([np.nan, 1.0, {"LR+": 7.0, "LR-": 0.5}, {"LR+": 0.5}]))
    shared = {"labels": labels, "sample_weight": w}
    agree("class_likelihood_ratios", *pair, **shared, replace_undefined_by=replacement)
    agree_by_label(pair, data, **shared, **options)


@many
@given(cases(), st.data())
def test_multilabel(case, data):
    rng, _, y, _, w = case
    shape, dtype = (len(y), data.draw(st.integers(2, 4))), data.draw(choice([bool, int, float]))
    truth, called = (rng.random((2, *shape)) < 0.4).astype(dtype)
    scores = rng.integers(0, 5, shape) / 4
    average = data.draw(choice(["micro", "macro", "weighted", "samples", None]))
    agree("roc_auc_score", truth, scores, average=average, sample_weight=w)
    agree("average_precision_score", truth, scores, average=average, sample_weight=w)
    agree("log_loss", truth, scores, sample_weight=w)
    agree("brier_score_loss", truth, scores, sample_weight=w)
    wrap = data.draw(choice([np.asarray, sparse.csr_array, pd.DataFrame]))
    agree("accuracy_score", wrap(truth), wrap(called), sample_weight=w)
    options = {
        "labels": data.draw(choice([None, [1, 0], [7]])),
        "zero_division": data.draw(choice(["warn", 1, np.nan])),
    }
    for name in ("precision_score", "recall_score", "f1_score"):
        agree(name, wrap(truth), wrap(called), average=average, sample_weight=w, **options)
    agree_by_label((wrap(truth), wrap(called)), data, average=average, sample_weight=w, **options)


@many
@given(cases(), st.data())
def test_probabilities(case, data):
    rng, names, y, _, w = case
    dtype = data.draw(choice([np.float32, np.float64]))
    matrix = softmax(
        rng.integers(0, 3, (len(y), max(len(names), 2))) * data.draw(choice([1, 900])), axis=1
    )
    matrix, options = (
        matrix.astype(dtype),
        {"sample_weight": w, "tolerance": 1e-5 if dtype is np.float32 else 1e-10},
    )
    labels = data.draw(choice([None, np.sort(names)]))
    for scores in (matrix, matrix[:, 1]):
        agree("log_loss", y, scores, labels=labels, normalize=data.draw(st.booleans()), **options)
        half, positive = (
            data.draw(choice(["auto", True, False])),
            data.draw(choice([None, names.tolist()[0]])),
        )
        agree(
            "brier_score_loss",
            y,
            scores,
            labels=labels,
            scale_by_half=half,
            pos_label=positive,
            **options,
        )
        top = {"k": data.draw(st.integers(0, 4)), "normalize": data.draw(st.booleans())}
        shifted = scores - data.draw(choice([0, 0.4]))
        agree("top_k_accuracy_score", y, shifted, labels=labels, **top, **options)
    risks = (rng.integers(0, 11, len(y)) / data.draw(choice([10, 13, 9]))).astype(dtype)
    bins = {
        "n_bins": data.draw(choice([1, 2, 5, 10, 13, "cube_root", 0])),
        "strategy": data.draw(choice(["uniform", "quantile"])),
    }
    agree("calibration_curve", y, risks, pos_label=positive, **bins)
    drop = data.draw(st.booleans())
    agree("det_curve", y, risks, pos_label=positive, sample_weight=w, drop_intermediate=drop)
    along = data.draw(choice([np.asarray, np.sort, lambda x: np.sort(x)[::-1]]))
    agree("auc", along(risks), matrix[:, 0], tolerance=1e-5 if dtype is np.float32 else 1e-10)
    if len(set(y)) > 1:
        average = data.draw(choice(["micro", "macro", "weighted", "samples", None]))
        scheme = data.draw(choice(["ovr", "ovo", "raise"]))
        agree(
            "roc_auc_score",
            y,
            matrix,
            labels=labels,
            multi_class=scheme,
            average=average,
            **options,
        )
        agree("average_precision_score", y, matrix, average=average, **options)


@many
@given(cases(), st.data())
def test_regression(case, data):
    rng, _, y, _, w = case
    shape, dtype = (
        data.draw(choice([(), (1,), (3,)])),
        data.draw(choice([np.float32, np.float64, np.int64])),
    )
    truth, predicted = rng.integers(-2, data.draw(choice([-1, 9])), (2, len(y), *shape)).astype(
        dtype
    )
    multioutput = data.draw(
        choice(["uniform_average", "raw_values", "variance_weighted", [1, 2, 0]])
    )
    options = {
        "sample_weight": w,
        "multioutput": multioutput,
        "tolerance": 1e-4 if dtype is np.float32 else 1e-9,
    }
    for name in ("mean_absolute_error", "mean_squared_error", "root_mean_squared_error"):
        agree(name, truth, predicted, **options)
    for name in ("median_absolute_error", "mean_absolute_percentage_error"):
        agree(name, truth, predicted, **options)
    if w is None or w.dtype.kind == "i" or np.ptp(truth, axis=0).all():  # else its mean is inexact
        agree("r2_score", truth, predicted, force_finite=data.draw(st.booleans()), **options)


def test_large_inputs_agree_with_scikit_learn():
    rng, n = np.random.default_rng(0), 600_001
    y, w = rng.integers(0, 3, n), rng.random(n)
    matrix = softmax(rng.normal(size=(n, 3)) + np.eye(3)[y], axis=1)
    for weights in (None, w):
        agree("confusion_matrix", y, matrix.argmax(axis=1), sample_weight=weights)
        for name in ("log_loss", "brier_score_loss"):
            agree(name, y, matrix, sample_weight=weights)
            agree(name, y == 1, matrix[:, 1], sample_weight=weights)
        for name in ("mean_absolute_error", "r2_score"):
            agree(name, 1e9 + matrix[:, 0], 1e9 + w, sample_weight=weights, tolerance=1e-8)
        for name in ("median_absolute_error", "mean_absolute_percentage_error"):
            agree(name, matrix[:, 0], w, sample_weight=weights)
        agree("top_k_accuracy_score", y, matrix, sample_weight=weights)
        agree("multilabel_confusion_matrix", np.eye(3)[y], matrix > 0.4, sample_weight=weights)
        agree("det_curve", y == 1, matrix[:, 1], sample_weight=weights, drop_intermediate=True)
    agree("roc_auc_score", y, matrix, multi_class="ovr")
    for risks in (matrix[:, 1], matrix[:, 1].astype(np.float32), matrix[:, 1].round(1) * (w > 0.5)):
        agree("calibration_curve", y == 1, risks, n_bins=10, strategy="quantile")


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "name",
    [
        "mean_absolute_error",
        "r2_score",
        "log_loss",
        "brier_score_loss",
        "median_absolute_error",
        "mean_absolute_percentage_error",
        "top_k_accuracy_score",
        "det_curve",
    ],
)
def test_missing_values_are_errors(name, bad):
    with pytest.raises(ValueError, match="row 17"):
        getattr(metrics, name)(np.arange(40) % 2, np.where(np.arange(40) == 17, bad, 0.5))


def test_scikit_learns_warning_filters_still_apply():
    with pytest.warns(sklearn.exceptions.UndefinedMetricWarning):
        metrics.precision_score([0, 1], [0, 0])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_grid_search_in_two_processes(n_classes):
    x, y = make_classification(200, n_informative=4, n_classes=n_classes, random_state=0)
    results = []
    for library in (metrics, sklearn.metrics):
        scorers = {
            "auroc": sklearn.metrics.make_scorer(
                library.roc_auc_score, response_method="predict_proba", multi_class="ovr"
            ),
            "loss": sklearn.metrics.make_scorer(library.log_loss, response_method="predict_proba"),
            "f1": sklearn.metrics.make_scorer(library.f1_score, average="macro"),
        }
        search = GridSearchCV(
            GaussianNB(),
            {"var_smoothing": [0.01, 1]},
            scoring=scorers,
            refit="auroc",
            n_jobs=2,
            error_score="raise",
        )
        results.append([search.fit(x, y).cv_results_[f"mean_test_{name}"] for name in scorers])
    np.testing.assert_allclose(*results)
