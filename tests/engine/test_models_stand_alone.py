"""A model's results do not depend on the other models, their order, or any container."""

import itertools
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmedeval as fme
from fastmedeval.tasks.binary import selection
from fastmedeval.tasks.multiclass import evaluate as multiclass
from fastmedeval.tasks.regression import evaluate as regression

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")

N = 40
SEEDS = st.integers(0, 2**16)
Y, AI, READER = [0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.4, 0.8, 0.9], [0, 0, 1, 1, 0, 1]


def records(report, model, keys=("estimates", "curves", "confusion_matrices")):
    stored = report.to_dict()
    return sorted(json.dumps(own) for key in keys for own in stored[key] if own["model"] == model)


def usable(registry):
    """Every metric, with a value for each parameter that needs one."""
    values = {"low": "0.5", "high": "1", "k": "2", "risk": "0.2", "bins": "5"}
    return [
        ":".join([name, *(values.get(p.name, "0.8") for p in metric.parameters)])
        for name, metric in registry.metrics.items()
    ]


def some_of(registry):
    return st.none() | st.lists(st.sampled_from(usable(registry)), min_size=1, max_size=4)


def assert_alone(evaluate, models):
    reports = [
        evaluate({name: models[name] for name in order}, baseline=next(iter(models)))
        for order in (models, reversed(models))
    ]
    for name, report in itertools.product(models, reports):
        assert records(report, name) == records(evaluate({name: models[name]}), name)
        assert records(report, name, ["differences"]) == records(reports[0], name, ["differences"])
    return reports[0]


@pytest.mark.parametrize("threshold", [0.5, "youden"])
def test_a_model_beside_a_reader_and_logits(threshold):
    def evaluate(models, **options):
        return fme.evaluate(Y, models, threshold=threshold, curves=True, n_resamples=64, **options)

    report = assert_alone(evaluate, {"reader": READER, "ai": AI, "logits": np.log(AI)})
    assert report.get("brier", model="ai").value == pytest.approx(np.mean(np.subtract(AI, Y) ** 2))
    with pytest.raises(KeyError, match="only 'ai' has it"):
        report["brier"]
    with pytest.raises(KeyError, match="the baseline 'reader' has no brier"):
        report.difference("brier", model="ai")
    assert "Calibration slope" in report.to_html()


@settings(max_examples=30)
@given(SEEDS, some_of(selection.REGISTRY), st.booleans())
def test_binary_models(seed, metrics, clustered):
    rng = np.random.default_rng(seed)
    y, cluster = rng.permutation(N) % 2, rng.integers(0, 15, N) if clustered else None
    models = {"b": rng.random(N), "a": rng.random(N).round(1), "c": rng.integers(0, 2, N)}
    options = {"metrics": metrics, "threshold": "youden", "cluster": cluster, "n_resamples": 64}
    assert_alone(lambda own, **more: fme.evaluate(y, own, **options, **more), models)


@settings(max_examples=15)
@given(SEEDS, some_of(multiclass.REGISTRY), st.permutations(range(3)))
def test_multiclass_models_and_columns(seed, metrics, order):
    rng = np.random.default_rng(seed)
    y, header = rng.permutation(N) % 3, ["p_0", "p_1", "p_2"]
    models = {
        name: pd.DataFrame(rng.multinomial(8, [1 / 3] * 3, N) / 8, columns=header) for name in "ba"
    }
    models |= {"called": rng.integers(0, 3, N)} if metrics is None else {}

    def evaluate(own, **more):
        return fme.evaluate_multiclass(y, own, metrics=metrics, n_resamples=64, **more)

    assert_alone(evaluate, models)
    assert evaluate(models["a"].iloc[:, order]).to_dict() == evaluate(models["a"]).to_dict()


@settings(max_examples=10)
@given(SEEDS, some_of(selection.REGISTRY), st.permutations(list("xyz")))
def test_multilabel_models_and_columns(seed, metrics, order):
    rng = np.random.default_rng(seed)
    y = pd.DataFrame({name: rng.permutation(N) % 2 for name in "xyz"})
    scores = pd.DataFrame(rng.random((N, 3)), columns=list("xyz"))
    models = {"b": scores, "a": scores.assign(x=scores.x.round())}
    options = {
        "metrics": metrics,
        "threshold": "youden",
        "curves": "calibration",
        "n_resamples": 64,
    }
    assert_alone(lambda own, **more: fme.evaluate_multilabel(y, own, **options, **more), models)
    plain, permuted = (
        fme.evaluate_multilabel(truth, scores, **options).to_pandas().set_index(["metric", "label"])
        for truth in (y, y[order])
    )
    columns = ["value", "low", "high"]
    pd.testing.assert_frame_equal(plain[columns].sort_index(), permuted[columns].sort_index())


@settings(max_examples=10)
@given(SEEDS, some_of(regression.REGISTRY))
def test_regression_models(seed, metrics):
    y, a, b = np.random.default_rng(seed).random((3, N))
    options = {"metrics": metrics, "n_resamples": 64}
    assert_alone(
        lambda own, **more: fme.evaluate_regression(y, own, **options, **more), {"b": b, "a": a}
    )


WRAPS = [
    np.ndarray.tolist,
    list,
    pd.Series,
    pl.Series,
    pa.array,
    lambda a: pd.Series(a, dtype=object),
    lambda a: pd.Series(a).convert_dtypes(),
    lambda a: pd.Series(a, dtype="category"),
    lambda a: pd.Series(a).convert_dtypes(dtype_backend="pyarrow"),
    lambda a: pa.chunked_array([pa.array(a).dictionary_encode()]),
    np.ma.array,
]
TASKS = [
    lambda y, s, **o: fme.evaluate(y, s, threshold=0.5, **o),
    lambda y, s, **o: fme.evaluate_multilabel({"m": y}, {"m": s}, **o),
    lambda y, s, **o: fme.evaluate_multiclass(y, y, **o),
    lambda y, s, **o: fme.evaluate_agreement({"a": y, "b": y}, **o),
    lambda y, s, **o: fme.evaluate_by_rater(dict.fromkeys("abc", y), s, metrics="auroc", **o),
    lambda y, s, cluster, by, **o: fme.evaluate_retrieval(y, s, query=cluster, **o),
    fme.evaluate_regression,
]


@pytest.mark.parametrize("task", TASKS)
def test_any_container_gives_the_same_report(task):
    def estimates(y, s, ids, group):
        return task(y, s, cluster=ids, by={"g": group}, n_resamples=8).to_dict()["estimates"]

    rng = np.random.default_rng(0)
    ids, group = rng.choice(list("abcdef"), N), rng.choice(list("xyz"), N)
    expected = estimates(*(plain := (rng.permutation(N) % 2, rng.random(N), ids, group)))
    for turn in range(len(WRAPS)):  # so that every column comes in every container
        assert estimates(*(WRAPS[turn - k](own) for k, own in enumerate(plain))) == expected, turn


@pytest.mark.parametrize("threshold", ["specificity:0.9", "sensitivity:1", "youden", 3, 0, -0.5])
@pytest.mark.parametrize("yes_or_no", [bool, int, lambda yes: 2 * yes - 1])
def test_a_reader_keeps_its_decisions(threshold, yes_or_no):
    y, reader = [0] * 4 + [1] * 4, list(map(yes_or_no, [0, 0, 0, 1, 1, 1, 1, 0]))
    models = {"ai": np.arange(8.0), "reader": reader}
    reports = (
        fme.evaluate(y, models, threshold=threshold, baseline="reader"),
        fme.evaluate_multilabel(
            {"m": y}, {k: {"m": v} for k, v in models.items()}, threshold=threshold
        ),
    )
    for report, metric in itertools.product(reports, ["sensitivity", "specificity"]):
        estimate = report.get(metric, model="reader", threshold=threshold)
        assert (estimate.value, estimate.threshold_chosen) == (0.75, False)


def test_readers_and_a_model_on_different_scales():
    ratings = {"panel": {"r1": [1, 2, 4, 3, 5, 5], "r2": [2, 1, 3, 3, 2, 5]}, "ai": AI}
    for threshold in (3, 0.5):
        with pytest.raises(ValueError, match="cannot serve both"):
            fme.evaluate_readers(Y, ratings, metric="sensitivity", threshold=threshold)
    study = fme.evaluate_readers(Y, ratings, metric="recall", threshold={"panel": 3, "ai": 0.5})
    assert [own.value for own in study.modalities.values()] == pytest.approx([5 / 6, 2 / 3])
