"""Masks, boxes and lesions."""

import contextlib
import io
import itertools
from functools import cache, partial

import hotcoco
import numpy as np
import pytest
import surface_distance
from pytest import approx
from scipy import ndimage

import fastmedeval as fme
from benchmarks.peers import SEED
from benchmarks.timing import Stopwatch, best_time
from tests import naive
from tests.boxes import as_table, crowded_image, scenes

SHAPE, SPACING, TOLERANCE = (200, 512, 512), (2.5, 0.8, 0.8), 2.0


def blob(rng, shape, centre, radii):
    """An ellipsoid with a wavy surface."""
    waves = ndimage.zoom(rng.normal(0, 0.06, (6, 6, 6)), np.divide(shape, 6), order=1)
    axes = np.ogrid[tuple(map(slice, shape))]
    return sum(((x - c) / r) ** 2 for x, c, r in zip(axes, centre, radii, strict=True)) < 1 + waves


@cache
def one_organ():
    rng = np.random.default_rng(SEED)
    centres = (100, 250, 240), (100, 252, 240)
    return np.array([blob(rng, SHAPE, centre, (45, 120, 100)) for centre in centres], np.uint8)


def masks(kind):
    rng, pair = np.random.default_rng(SEED), one_organ().copy()
    if kind == "100 labels":
        pair[:] = 0
        for side, (label, place) in itertools.product((0, 1), enumerate(np.ndindex(4, 5, 5), 1)):
            cell = (slice(i * n, (i + 1) * n) for i, n in zip(place, (50, 102, 102), strict=True))
            pair[side, *cell] = label * blob(rng, (50, 102, 102), (25, 50 + side, 50), (15, 35, 30))
    if kind == "scattered":
        pair = pair[:, 40:100].copy()
        pair[1][rng.random(pair[1].shape) < 0.002] = 1
    return [np.asfortranarray(mask) for mask in pair] if kind == "Fortran order" else list(pair)


@pytest.mark.parametrize(
    ("kind", "goal"), [("C order", 20), ("Fortran order", 20), ("100 labels", 5), ("scattered", 5)]
)
def test_segmentation(compare, kind, goal):
    truth, predicted = masks(kind)
    timed_labels = range(1, truth.max() + 1, 5)

    def ours():
        options = {"spacing": SPACING, "tolerance": TOLERANCE, "metrics": ["dice", "hd95", "nsd"]}
        return fme.evaluate_segmentation([truth], [predicted], **options)

    @Stopwatch
    def theirs():
        rows = []
        for label in timed_labels:
            pair = truth == label, predicted == label
            distances = surface_distance.compute_surface_distances(*pair, SPACING)
            rows.append(
                [
                    surface_distance.compute_dice_coefficient(*pair),
                    surface_distance.compute_robust_hausdorff(distances, 95),
                    surface_distance.compute_surface_dice_at_tolerance(distances, TOLERANCE),
                ]
            )
        return rows

    report = ours()
    for label, (dice, hd95, nsd) in zip(timed_labels, theirs(), strict=True):
        found = {name: report.get(name, label=label).value for name in report.metrics}
        assert (found["dice"], found["nsd"]) == approx((dice, nsd), rel=1e-9)
        assert found["hd95"] == approx(hd95, rel=0.2, abs=1)  # theirs weighs by area
    peers = {"surface-distance": best_time(theirs) * int(truth.max()) / len(timed_labels)}
    compare("imaging", f"Dice, HD95 and surface Dice, {kind}", ours, peers, goal)


@pytest.mark.parametrize(
    ("n_images", "n_classes", "each", "ci", "goal"),
    [
        (5000, 80, (7, 60), None, 2),
        (5000, 1, (7, 60), None, 2),
        (200, 5, (7, 60), None, 2),
        (5000, 80, (7, 60), "auto", None),
        (100_000, 1, (1, 10), "auto", None),
    ],
)
def test_boxes(compare, n_images, n_classes, each, ci, goal):
    truth, found = scenes(SEED, n_images, n_classes, *each, grid=1 / 1024)
    tables, images = (as_table(truth["annotations"]), as_table(found)), np.arange(1, n_images + 1)
    dataset = hotcoco.COCO(truth)
    results = dataset.load_res(found)

    def ours():
        return fme.evaluate_detection(*tables, images=images, size_limits=(32**2, 96**2), ci=ci)

    def theirs():
        evaluation = hotcoco.COCOeval(dataset, results, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        with contextlib.redirect_stdout(io.StringIO()):
            evaluation.summarize()
        return evaluation.stats

    report = ours()
    assert [report[name].value for name in report.metrics] == approx(list(theirs()), abs=1e-9)
    work = f"COCO's 12 figures{' with intervals' * bool(ci)}, {len(found):,} boxes"
    work += f" in {n_images:,} images, {n_classes} class{'es' * (n_classes > 1)}"
    compare("imaging", work, ours, {"hotcoco": theirs}, goal)


def test_a_crowded_image(compare):
    def ours(n_objects):
        options = {"metrics": "map_50", "max_detections": 2 * n_objects, "ci": None}
        return partial(fme.evaluate_detection, *crowded_image(SEED, n_objects), **options)

    expected = naive.box_average_precision(*crowded_image(SEED, 5000), 0.5, np.ones(1))
    assert ours(5000)()["map_50"].value == approx(expected, abs=1e-9)
    linear = {"100 times a hundredth of the boxes": 100 * best_time(ours(5000))}
    compare("imaging", "mAP of 1,000,000 boxes in one image", ours(500_000), linear, None)
