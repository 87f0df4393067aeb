"""A validation epoch in tensors, against torchmetrics and MONAI."""

import numpy as np
import pytest
from pytest import approx

import fastmedeval as fme
from benchmarks.peers import SEED, timed
from benchmarks.tables import duration
from benchmarks.timing import Stopwatch, best_time

torch = pytest.importorskip("torch")
classification = pytest.importorskip("torchmetrics.classification")

ROWS, BATCH = 1_000_000, 256
MONAI = """
import torch
from monai.metrics import DiceMetric, HausdorffDistanceMetric
from monai.networks.utils import one_hot
truths, predictions = (one_hot(torch.from_numpy(side), 4).split(2) for side in masks)
def epoch():
    metrics = DiceMetric(include_background=False), HausdorffDistanceMetric(percentile=95)
    for truth, predicted in zip(truths, predictions):
        for metric in metrics:
            metric(predicted, truth)
    return [metric.aggregate().item() for metric in metrics]
"""


@pytest.mark.parametrize(("task", "goal"), [("binary", 3), ("multiclass", 8), ("multilabel", 8)])
def test_an_epoch(compare, task, goal):
    rng = np.random.default_rng(SEED)
    if task == "multiclass":
        y = rng.integers(0, 10, ROWS)
        scores = torch.tensor(rng.normal(2 * np.eye(10)[y])).float().softmax(1)
    else:
        y = 1 * (rng.random((ROWS, 10) if task == "multilabel" else ROWS) < 0.01)
        scores = torch.tensor(rng.normal(2 * y - 3)).float().sigmoid()
    batches = list(zip(torch.tensor(y).split(BATCH), scores.split(BATCH), strict=True))

    def ours(ci=None):
        collector = fme.Collector(task, metrics="auroc", ci=ci)
        for truth, batch in batches:
            collector.update(truth, batch)
        return collector.evaluate()["auroc"].value

    @Stopwatch
    def theirs():
        metric = classification.AUROC(task, num_classes=10, num_labels=10, validate_args=False)
        for truth, batch in batches:
            metric.update(batch, truth)
        return metric.compute().item()

    assert ours() == approx(theirs(), abs=1e-5)
    intervals = {"With intervals": duration(best_time(lambda: ours("auto")))}
    work = {"binary": "Binary", "multiclass": "10 classes", "multilabel": "10 findings"}[task]
    compare("training", work, ours, {"torchmetrics": theirs}, goal, **intervals)


def test_an_epoch_of_masks(compare):
    rng, grid = np.random.default_rng(SEED), np.indices((96, 96, 96))
    masks = np.zeros((2, 8, 1, 96, 96, 96), np.int64)
    for side, case, label in np.ndindex(2, 8, 3):
        centre = rng.normal(24 * (label + 1), 1.5, (3, 1, 1, 1))
        masks[side, case, 0][((grid - centre) ** 2).sum(axis=0) < (11 + 2 * label) ** 2] = label + 1
    batches = list(zip(*(torch.from_numpy(side).split(2) for side in masks), strict=True))

    def ours(ci=None):
        collector = fme.Collector("segmentation", metrics=["dice", "hd95"], ci=ci)
        for batch in batches:
            collector.update(*batch)
        report = collector.evaluate()
        return [report["dice"].value, report["hd95"].value]

    packages = ["monai", "scipy", "torch<2.16"]
    theirs = timed({"": "epoch()"}, packages, MONAI, masks=masks)[""]
    assert ours() == approx(theirs.value, rel=1e-5)
    intervals = {"With intervals": duration(best_time(lambda: ours("auto")))}
    work = "Dice and HD95, 8 volumes of 96³ with 3 labels"
    compare("training", work, ours, {"MONAI": theirs.seconds}, 5, **intervals)
