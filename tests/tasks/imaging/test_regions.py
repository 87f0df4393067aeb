"""Regions, labels to ignore, percentiles, users' functions, and subsets of the cases."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import ndimage
from scipy.spatial.distance import cdist

import fastmedeval as fme

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
REGIONS = {"whole": [1, 2, 3], "core": [1, 3], "edema": 2}
OPTIONS = {"spacing": (2, 1, 0.5), "tolerance": 1.5, "metrics": ["dice", "hd95", "nsd"]}


def masks(seed, n_cases=3):
    noise = np.random.default_rng(seed).normal(size=(n_cases, 12, 13, 14))
    return list(np.digitize(ndimage.gaussian_filter(noise, (0, 1, 1, 1)), [0, 0.1, 0.2]))


TRUE, FOUND = masks(0), masks(1)


def values(report, **which):
    return [report.get(metric, **which).value for metric in report.metrics]


def binary(label_maps, members):
    return [np.isin(mask, members) for mask in label_maps]


@pytest.mark.parametrize("order", "CF")
def test_a_region_is_the_binary_mask_of_its_labels(order):
    true = [np.asarray(mask, order=order) for mask in TRUE]
    report = fme.evaluate_segmentation(true, {"a": FOUND, "b": masks(2)}, labels=REGIONS, **OPTIONS)
    for name, members in REGIONS.items():
        for model, found in (("a", FOUND), ("b", masks(2))):
            alone = fme.evaluate_segmentation(
                binary(TRUE, members), binary(found, members), **OPTIONS
            )
            assert values(report, label=name, model=model) == approx(values(alone))


def test_other_values_and_channels_give_the_same_regions():
    expected = fme.evaluate_segmentation(TRUE, FOUND, labels=REGIONS, **OPTIONS).to_dict()
    theirs = {name: np.multiply(members, 100) for name, members in REGIONS.items()}
    renumbered = [100 * mask for mask in FOUND]
    report = fme.evaluate_segmentation(
        TRUE, renumbered, labels=REGIONS, predicted_labels=theirs, **OPTIONS
    )
    assert report.to_dict() == expected
    one_hot = ([np.eye(4, dtype=bool)[mask] for mask in side] for side in (TRUE, FOUND))
    report = fme.evaluate_segmentation(*one_hot, labels=REGIONS, channel_axis=-1, **OPTIONS)
    assert report.to_dict() == expected


def test_what_is_ignored_counts_for_nothing(tmp_path):
    is_ignored = np.arange(14) > 9
    true, cleared = ([np.where(is_ignored, value, mask) for mask in TRUE] for value in (4, 0))
    found = [mask * ~is_ignored for mask in FOUND]
    report = fme.evaluate_segmentation(true, FOUND, ignore_label=4, **OPTIONS)
    assert values(report) == values(fme.evaluate_segmentation(cleared, found, **OPTIONS))
    path = tmp_path / "dataset.json"
    path.write_text(json.dumps({"labels": {"background": 0, **REGIONS, "ignore": 4}}))
    report = fme.evaluate_segmentation(true, FOUND, labels=path, **OPTIONS)
    assert values(report) == values(
        fme.evaluate_segmentation(cleared, found, labels=REGIONS, **OPTIONS)
    )
    first_version = {"labels": {"0": "background", "2": "edema"}}
    report = fme.evaluate_segmentation(TRUE, FOUND, labels=first_version, **OPTIONS)
    assert {estimate.label for estimate in report.estimates} == {"edema"}


@pytest.mark.parametrize("percent", [50, 95, 99.5, 100])
def test_any_percentile(percent):
    pair = TRUE[0] == 3, FOUND[0] == 3
    gaps = cdist(*(np.argwhere(m & ~ndimage.binary_erosion(m)) * OPTIONS["spacing"] for m in pair))
    expected = max(np.percentile(gaps.min(axis=axis), percent) for axis in (0, 1))
    asked = {"metrics": [f"hd:{percent}", f"median_hd:{percent}"], "spacing": OPTIONS["spacing"]}
    assert values(fme.evaluate_segmentation(pair[:1], pair[1:], **asked)) == approx([expected] * 2)


def test_a_function_of_two_masks():
    def lost(true, found, spacing):
        return np.sum(true[0] & ~found[0]) * spacing[0]

    true = [np.asfortranarray(mask) for mask in TRUE]
    report = fme.evaluate_segmentation(
        true, FOUND, labels=REGIONS, **OPTIONS | {"metrics": ["dice", lost]}
    )
    sides = zip(binary(TRUE, [1, 3]), binary(FOUND, [1, 3]), strict=True)
    assert report.get("lost", label="core").value == approx(np.mean([lost(*s, [2]) for s in sides]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"a": []}}, "must be an integer"),
        ({"labels": {"a": [0, 1]}}, "from 1"),
        ({"labels": [1, 4], "ignore_label": 4}, "both in labels"),
        ({"predicted_labels": {1: 2}}, "needs labels="),
        ({"labels": REGIONS, "predicted_labels": {"tumour": 2}}, "some of 'whole'"),
        ({"labels": "absent.json"}, "absent.json cannot be read"),
        ({"metrics": "hd:101"}, "from 0 to 100"),
        ({"cases": [0]}, "must too"),
        ({"missing": "skip"}, "missing must be"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_segmentation(TRUE, FOUND, **options)


def test_a_fold_and_a_missing_prediction():
    true, found = (dict(zip("abc", side, strict=True)) for side in (TRUE, FOUND))
    site = pd.Series(["x", "y", "x"], list("cba"))
    fold = fme.evaluate_segmentation(true, found, cases=["c", "b"], by={"site": site}, **OPTIONS)
    alone = fme.evaluate_segmentation(TRUE[:0:-1], FOUND[:0:-1], by={"site": ["x", "y"]}, **OPTIONS)
    assert fold.to_dict() == alone.to_dict()
    del found["b"]
    assert fme.evaluate_segmentation(true, found, cases=["a"], **OPTIONS).samples[0].rows == 1
    for cases in (None, ["a", "b"]):
        with pytest.raises(ValueError, match="lacks the cases 'b'"):
            fme.evaluate_segmentation(true, found, cases=cases)
    report = fme.evaluate_segmentation(true, found, missing="miss", **OPTIONS)
    assert values(report) == values(
        fme.evaluate_segmentation(true, found | {"b": 0 * TRUE[1]}, **OPTIONS)
    )
    assert "lacks 1 of 3 cases" in report.notes[0]
    with pytest.raises(ValueError, match="has 'B' instead"):
        fme.evaluate_segmentation(true, found | {"B": FOUND[1]}, missing="miss")
    with pytest.raises(ValueError, match="lacks the cases 'z'"):
        fme.evaluate_segmentation(true, found, cases=["z"])
