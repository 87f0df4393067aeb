"""One AUROC, one average precision or one curve."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics
from pytest import approx

from benchmarks.peers import SEED, seconds_of, timed
from benchmarks.timing import Stopwatch
from fastmedeval import metrics
from tests.cohorts import cohort

FUNCTIONS = {
    "AUROC": ("roc_auc_score", "roc_auc"),
    "AP": ("average_precision_score", "average_precision"),
}


def race(compare, table, work, metric, y, s, w, goal):
    familiar, short = FUNCTIONS[metric]
    ours, baseline = (
        Stopwatch(partial(getattr(m, familiar), y, s, sample_weight=w))
        for m in (metrics, sklearn.metrics)
    )
    calls = {
        "scors": f"scors.{short}(y, s, w)",
        "rapidstats": f"rapidstats.metrics.{short}(y, s, w)",
    }
    peers = timed(calls, y=y, s=s, w=w)
    assert ours() == approx(baseline(), rel=1e-9)
    assert [peer.value for peer in peers.values()] == approx([ours()] * 2, abs=1e-4)
    compare(table, work, ours, seconds_of(peers), goal, {"scikit-learn": baseline})


@pytest.mark.parametrize("metric", FUNCTIONS)
@pytest.mark.parametrize(
    ("n", "prevalence", "dtype", "goal"),
    [
        (10_000_000, 0.01, "float32", 50),
        (10_000_000, 0.5, "float64", 15),
        (1_000_000, 0.01, "float32", 15),
        (1_000_000, 0.01, "float64", 15),
        (100_000, 0.1, "float64", 5),
        (10_000, 0.1, "float64", 2),
        (1_000, 0.3, "float64", 2),
        (100, 0.3, "float64", 1),
    ],
)
def test_sizes(compare, metric, n, prevalence, dtype, goal):
    y, s = cohort(n, prevalence, dtype=dtype, seed=SEED)
    race(compare, "sizes", f"{metric}, {n:,} {dtype}, {prevalence:.0%}", metric, y, s, None, goal)


@pytest.mark.parametrize("prevalence", [0.01, 0.5])
@pytest.mark.parametrize(
    "kind",
    [
        "weighted",
        "logits",
        "saturated",
        "clipped",
        "few values",
        "outliers",
        "near one value",
        "two piles",
        "sentinels",
        "likelihoods",
        "ascending",
        "descending",
    ],
)
def test_shapes(compare, kind, prevalence):
    plain = kind in ("weighted", "ascending", "descending")
    y, s = cohort(1_000_000, prevalence, "probabilities" if plain else kind, seed=SEED)
    if kind.endswith("scending"):
        order = np.argsort(s if kind == "ascending" else -s)
        y, s = y[order], s[order]
    w = np.random.default_rng(SEED + 1).exponential(size=len(y)) if kind == "weighted" else None
    goal = 2 if kind.endswith("scending") else 5
    race(compare, "shapes", f"{kind}, {prevalence:.0%}", "AUROC", y, s, w, goal)


REAL = {
    "CheXNet, every finding": ("chexnet/predictions.csv", "^y_", "^prob_"),
    "CheXNet, pneumothorax": ("chexnet/predictions.csv", "y_Pneumothorax", "prob_Pneumothorax"),
    "Mammograms, 14 readers' ratings": ("mammo/nyu_reader_study.csv", "label", "^Reader"),
    "Mammograms, 7 models": ("mammo/nyu_reader_study.csv", "label", "^AI_"),
}


@pytest.mark.parametrize("work", REAL)
def test_real_scores(compare, reference, work):
    file, *patterns = REAL[work]
    y, s = (reference(file).filter(regex=pattern).to_numpy() for pattern in patterns)
    y, s = np.broadcast_to(y > 0, s.shape).flatten(), s.flatten()
    race(compare, "real", f"{work}: {len(y):,} scores, {y.mean():.0%}", "AUROC", y, s, None, 2)


@pytest.mark.parametrize(("prevalence", "dtype"), [(0.01, "float32"), (0.5, "float64")])
@pytest.mark.parametrize(("name", "goal"), [("roc_curve", 20), ("precision_recall_curve", 2)])
def test_curves(compare, name, goal, prevalence, dtype):
    y, s = cohort(10_000_000, prevalence, dtype=dtype, seed=SEED)
    ours, theirs = (Stopwatch(partial(getattr(m, name), y, s)) for m in (metrics, sklearn.metrics))
    for a, b in zip(ours(), theirs(), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-12 if s.itemsize == 8 else 1e-6)
    work = f"`{name}`, 10,000,000 {dtype}, {prevalence:.0%}"
    compare("curves", work, ours, {"scikit-learn": theirs}, goal)
