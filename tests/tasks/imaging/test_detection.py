import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import fastmedeval as fme
from fastmedeval.inference.bootstrap import Plan
from fastmedeval.inference.design import Design
from fastmedeval.tasks.imaging.box_metrics import MANY_OBJECTS
from tests import naive
from tests.boxes import as_table, crowded_image, pycocotools, scenes

ONE = {"image_id": [1], "label": ["mass"], "box": [[0, 0, 10, 10]]}


def figures(report):
    return [report[name].value for name in report]


def drawn(n_images):
    plan = Plan(Design(n_images, n_images), None)
    plan.draw(0, 0, counts := plan.empty_counts())
    return counts.T.astype(float)


def test_the_published_figures(reference, reference_folder):
    report = fme.evaluate_detection(*sorted((reference_folder / "coco").glob("instances*")))
    known = reference("coco/reference.json")["bbox"]
    assert figures(report) == approx(known["pycocotools"], abs=1e-12)
    assert np.round(figures(report), 3).tolist() == known["published"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"grid": 0.01},
        {"n_classes": 1, "detections_each": 130},
        {"n_images": 3, "n_classes": 2, "objects_each": 90, "detections_each": 90},
    ],
)
def test_against_pycocotools(seed, options):
    truth, detections = scenes(seed, **options)
    report, theirs = (
        fme.evaluate_detection(truth, detections, ci=None),
        pycocotools(truth, detections),
    )
    assert figures(report) == approx(theirs.stats, abs=1e-12)
    precision = theirs.eval["precision"][:, :, 0, 0, -1]
    assert report.get("map", label="class 0").value == approx(precision.mean())


@pytest.mark.parametrize("seed", range(3))
def test_a_replicate_is_the_result_on_the_drawn_images(seed):
    truth, detections = scenes(seed, grid=1e-6)
    tables = [
        pd.DataFrame({k: list(v) for k, v in as_table(own).items()})
        for own in (truth["annotations"], detections)
    ]
    images = np.arange(1, 13)
    replicates = fme.evaluate_detection(*tables, images=images)["map"].replicates
    for lane, counts in enumerate(drawn(12)[:5].astype(int)):
        sample = pd.DataFrame({"image_id": images.repeat(counts), "copy": range(12)})
        copies = [own.merge(sample).assign(image_id=lambda own: own["copy"]) for own in tables]
        assert replicates[lane] == approx(fme.evaluate_detection(*copies, ci=None)["map"].value)


def one_class(n_images, objects_each, detections_each):
    truth, detections = scenes(0, n_images, 1, objects_each, detections_each, grid=0.25)
    tables = as_table(truth["annotations"]), as_table(detections)
    return [
        {k: v - (k == "image_id") for k, v in own.items() if k not in ("label", "crowd")}
        for own in tables
    ]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("detections_each", [4, 80])
def test_every_lane_against_the_naive_precision(weighted, detections_each):
    truth, found = one_class(8, 5, detections_each)
    is_stray = np.arange(len(found["box"])) >= 30  # long runs of false detections
    found["box"][is_stray] += 999
    weights = np.random.default_rng(0).lognormal(0, 2, 8) if weighted else None
    options = {"sample_weight": weights, "n_resamples": 61, "max_detections": 999}
    estimate = fme.evaluate_detection(truth, found, images=range(8), **options)["map_50"]
    lanes = np.vstack([np.ones(8), drawn(8)[:61]]) * (weights if weighted else 1)
    expected = naive.box_average_precision(truth, found, 0.5, lanes)
    assert [estimate.value, *estimate.replicates] == approx(expected, abs=1e-10)


def test_single_precision_is_for_the_replicates_of_large_classes_only():
    truth, found = one_class(100, 3, 9)
    assert len(truth["box"]) >= MANY_OBJECTS
    options = {"images": range(100), "n_resamples": 256}
    single = fme.evaluate_detection(truth, found, **options)["map_50"]
    double = fme.evaluate_detection(truth, found, sample_weight=[2] * 100, **options)["map_50"]
    assert single.value == approx(double.value, abs=1e-14)
    expected = naive.box_average_precision(truth, found, 0.5, drawn(100)[0])
    assert double.replicates[0] == approx(expected, abs=1e-12)
    errors = np.abs(single.replicates - double.replicates)
    assert 0 < np.median(errors) < 1e-6
    assert errors.max() <= 1 / 101  # a recall can lie on a step
    assert (single.low, single.high) == approx((double.low, double.high), abs=1e-4)


@pytest.mark.parametrize("n_axes", [2, 3])
@pytest.mark.parametrize("n_objects", [16, 63, 700])
def test_a_crowded_image_against_the_naive_precision(n_objects, n_axes):
    truth, found = crowded_image(0, n_objects, n_axes)
    for table in (truth, found):
        table["image_id"][:5] = 1
    options = {"metrics": ["map:0.1", "map:0.6"], "max_detections": 9999, "ci": None}
    expected = [naive.box_average_precision(truth, found, t, np.ones(2)) for t in (0.1, 0.6)]
    assert figures(fme.evaluate_detection(truth, found, **options)) == approx(expected, abs=1e-12)


def test_any_number_of_threads_gives_the_same_bits():
    truth, found = one_class(300, 2, 80)
    reports = [fme.evaluate_detection(truth, found, n_resamples=200, n_jobs=n) for n in (1, 3)]
    assert reports[0]["map"].replicates.tolist() == reports[1]["map"].replicates.tolist()


def test_tables_groups_and_models():
    truth, detections = scenes(0, n_images=40, grid=0.25)
    objects, found = as_table(truth["annotations"]), as_table(detections)
    images = np.arange(1, 41)
    report = fme.evaluate_detection(
        pl.DataFrame(objects),
        {"old": found | {"score": -found["score"]}, "new": found},
        images=images,
        baseline="old",
        by={"odd": images % 2},
        cluster=images // 2,
    )
    assert report.get("map", model="new").value == approx(pycocotools(truth, detections).stats[0])
    odd = [{k: v[own["image_id"] % 2 == 1] for k, v in own.items()} for own in (objects, found)]
    alone = fme.evaluate_detection(*odd)["map"].value
    assert report.get("map", model="new", group=("odd", 1)).value == approx(alone)
    assert report.difference("map_50", model="new").value > 0


def test_volumes_and_any_threshold():
    truth = ONE | {"box": [[0, 0, 0, 10, 10, 10]]}
    found = ONE | {"box": [[0, 0, 0, 10, 10, 3]], "score": [1]}
    report = fme.evaluate_detection(truth, found, iou_thresholds=[0.1, 0.3, 0.31, 0.5])
    assert report["map"].value == 0.5
    assert fme.evaluate_detection(truth, found, metrics="map:0.25")["map:0.25"].value == 1


@pytest.mark.parametrize("nothing", [[], {}, {"image_id": [], "label": [], "box": [], "score": []}])
def test_no_detections(nothing):
    report = fme.evaluate_detection(ONE, nothing)
    assert report["map"].value == report["map"].low == 0 < report["map"].high


def test_images_without_objects_count():
    found = {"image_id": [2, 1], "label": ["mass"] * 2, "box": ONE["box"] * 2, "score": [0.9, 0.8]}
    report = fme.evaluate_detection(ONE, found, images=[1, 2, 3])
    assert (report["map"].value, report.samples[0].rows) == (approx(0.5), 3)
    assert report.worst_cases(n=1)[0]["case"] == 2


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"box": [[5, 5, 2, 2]]}, {}, "not a corner and a size"),
        ({"box": [[0, 0, np.nan, 2]]}, {}, "missing or infinite"),
        ({"box": [[0, 0, 0, 1, 1, 1]]}, {}, "6 coordinates"),
        ({"score": [np.nan]}, {}, "score"),
        ({"label": [1]}, {}, "has the labels 1"),
        ({"image_id": ["1"]}, {"images": [1]}, "not in images"),
        ({}, {"images": [1, 1]}, "repeated id"),
        ({}, {"cluster": [7]}, "images="),
        ({}, {"iou_thresholds": 50}, "at most 1"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_detection(ONE, ONE | {"score": [1]} | change, **options)


def test_files(tmp_path):
    truth, detections = scenes(0)
    (path := tmp_path / "a.json").write_text(json.dumps(detections), "utf-8-sig")
    expected = fme.evaluate_detection(truth, detections)
    assert fme.evaluate_detection(truth, path).to_dict() == expected.to_dict()
    path.write_text(json.dumps(detections)[:-9])
    with pytest.raises(ValueError, match=r"a\.json is not JSON"):
        fme.evaluate_detection(truth, path)
