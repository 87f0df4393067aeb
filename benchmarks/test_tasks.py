"""Multiclass, multilabel, regression and retrieval."""

import functools

import numpy as np
import pytest
import sklearn.calibration
import sklearn.metrics as sk
from pytest import approx
from scipy.special import softmax

import fastmedeval as fme
from benchmarks.peer_retrieval import K, rankings, ranx_evaluation
from benchmarks.peers import SEED
from benchmarks.timing import Stopwatch, best_time
from tests.metrics.peer import agree


@functools.cache
def inputs(n):
    rng = np.random.default_rng(SEED)
    y = rng.permutation(n) % 10
    p = softmax(rng.normal(size=(n, 10)) + 2 * np.eye(10)[y], axis=1)
    measured = rng.normal(50, 10, n)
    return {
        "scores": (y, p),
        "classes": (y, p.argmax(axis=1)),
        "binary": (1 * (y == 0), p[:, 0].copy()),
        "calls": (1 * (y == 0), 1 * (p[:, 0] > 0.2)),
        "findings": (np.eye(10, dtype=int)[y], 1 * (p > 0.2)),
        "curve": (np.sort(p[:, 0]), p[:, 1].copy()),
        "values": (measured, rng.normal(measured, 3)),
    }


@pytest.mark.parametrize("n", [1_000_000, 100])
@pytest.mark.parametrize(
    ("name", "kind", "options", "goal"),
    [
        ("roc_auc_score", "scores", {"multi_class": "ovr"}, 30),
        ("confusion_matrix", "classes", {}, 20),
        ("accuracy_score", "classes", {}, 20),
        ("f1_score", "classes", {"average": "macro"}, 20),
        ("matthews_corrcoef", "classes", {}, 20),
        ("cohen_kappa_score", "classes", {"weights": "quadratic"}, 20),
        ("brier_score_loss", "binary", {}, 10),
        ("brier_score_loss", "scores", {}, 10),
        ("log_loss", "binary", {}, 10),
        ("log_loss", "scores", {}, 10),
        ("mean_absolute_error", "values", {}, 3),
        ("root_mean_squared_error", "values", {}, 3),
        ("r2_score", "values", {}, 3),
        ("median_absolute_error", "values", {}, 3),
        ("mean_absolute_percentage_error", "values", {}, 3),
        ("classification_report", "classes", {}, 10),
        ("precision_recall_fscore_support", "classes", {"average": "macro"}, 10),
        ("fbeta_score", "classes", {"beta": 2, "average": "macro"}, 10),
        ("jaccard_score", "classes", {"average": "macro"}, 10),
        ("hamming_loss", "classes", {}, 10),
        ("hamming_loss", "findings", {}, 10),
        ("multilabel_confusion_matrix", "classes", {}, 10),
        ("multilabel_confusion_matrix", "findings", {}, 10),
        ("class_likelihood_ratios", "calls", {}, 10),
        ("top_k_accuracy_score", "scores", {}, 10),
        ("det_curve", "binary", {}, 10),
        ("calibration_curve", "binary", {"n_bins": 10, "strategy": "uniform"}, 10),
        ("calibration_curve", "binary", {"n_bins": 10, "strategy": "quantile"}, 10),
        ("auc", "curve", {}, 1),
    ],
)
def test_drop_in(compare, name, kind, options, goal, n):
    ours, theirs = (
        functools.partial(getattr(module, name), *inputs(n)[kind], **options)
        for module in (fme.metrics, sklearn.calibration if name == "calibration_curve" else sk)
    )
    agree(name, *inputs(n)[kind], **options, tolerance=1e-9)
    variant = options.get("strategy") or kind * (kind in ("binary", "findings"))
    work = ", ".join(filter(None, [f"`{name}`", variant, f"{n:,} rows"]))
    compare("drop-in", work, ours, {"scikit-learn": theirs}, goal if n > 100 else 1)


def test_multiclass(compare):
    y, called = inputs(1_000_000)["classes"]

    def ours():
        return fme.evaluate_multiclass(y, called)

    def theirs():
        return sk.confusion_matrix(y, called), sk.classification_report(y, called, output_dict=True)

    assert ours()["f1"].value == approx(theirs()[1]["macro avg"]["f1-score"])
    work = "Matrix and rates with intervals, 1,000,000 rows"
    compare("tasks", work, ours, {"scikit-learn without intervals": theirs}, None)


def test_multiclass_auroc(compare):
    y, p = inputs(1_000_000)["scores"]
    theirs = Stopwatch(functools.partial(sk.roc_auc_score, y, p, multi_class="ovr"))
    ours = functools.partial(fme.evaluate_multiclass, y, p, metrics="auroc", ci=None)
    assert ours()["auroc"].value == approx(theirs())
    compare("tasks", "One-vs-rest AUROC, 1,000,000 rows", ours, {"scikit-learn": theirs}, 30)


def test_regression(compare):
    y, predicted = inputs(1_000_000)["values"]
    functions = {
        "mae": sk.mean_absolute_error,
        "rmse": sk.root_mean_squared_error,
        "r2": sk.r2_score,
    }
    ours = functools.partial(
        fme.evaluate_regression, y, predicted, metrics=list(functions), ci=None
    )

    def theirs():
        return [function(y, predicted) for function in functions.values()]

    assert [estimate.value for estimate in ours().estimates] == approx(theirs())
    compare("tasks", "MAE, RMSE and R², 1,000,000 rows", ours, {"scikit-learn": theirs}, 3)


@pytest.mark.parametrize(("n_queries", "n_items"), [(10_000, 100), (1000, 1000)])
def test_retrieval(compare, n_queries, n_items):
    relevance, scores, query = rankings(n_queries, n_items)
    seconds, values = ranx_evaluation(n_queries, n_items)
    ours = functools.partial(fme.evaluate_retrieval, relevance, scores, query=query, k=K)
    assert [estimate.value for estimate in ours().estimates] == approx(values)
    work = f"Retrieval with intervals, {n_queries:,} queries of {n_items:,}"
    compare("tasks", work, ours, {"ranx without intervals": seconds}, 2)


@pytest.mark.parametrize("options", [{"metrics": ["auroc"], "ci": "percentile"}, {}])
def test_chexnet(compare, reference, options):
    data = reference("chexnet/predictions.csv")
    y, p = (data.filter(regex=f"^{prefix}_").to_numpy() for prefix in ("y", "prob"))
    ours = functools.partial(fme.evaluate_multilabel, y, p, cluster=data.patient_id, **options)
    assert ours()["auroc"].value == approx(sk.roc_auc_score(y, p))
    work = f"CheXNet {'AUROCs' if options else 'standard report'}, 2,000 patient replicates"
    compare(
        "tasks",
        work,
        ours,
        {"5 scikit-learn passes": 5 * best_time(lambda: sk.roc_auc_score(y, p))},
        1,
    )
