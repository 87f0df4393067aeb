"""Objects matched one to one, for panoptic quality and for PI-CAI."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import average_precision_score, roc_auc_score

import fastmedeval as fme
from tests.tasks.imaging.test_segmentation import all_pairs

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
SHAPES = st.sampled_from([(9, 70), (1, 40), (30, 1), (7, 8, 9), (5, 6, 37)])


def regions(mask):
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]


def objects(labels):
    return [labels == value for value in np.unique(labels) if value]


def matched(true, found, least, scores=0):
    """The IoU of all pairs where it is enough, and the pairs that are picked."""
    ious = np.array([[(a & b).sum() / (a | b).sum() for b in found] for a in true])
    ious = ious.reshape(len(true), len(found)) * (ious.reshape(len(true), len(found)) >= least)
    picked = linear_sum_assignment((ious > 0) * (1 + 1e-9 * np.array(scores)) + ious, maximize=True)
    return ious, [(i, j) for i, j in zip(*picked, strict=True) if ious[i, j]]


def blobs(rng, shape):
    noise = rng.normal(size=shape)
    smooth = [ndimage.gaussian_filter(noise + 0.5 * rng.normal(size=shape), 0.8) for _ in range(2)]
    return [side > 1.3 * side.std() for side in smooth]


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    SHAPES,
    st.sampled_from([0, 0.1, 0.5]),
    st.booleans(),
    st.sampled_from("CF"),
)
def test_instances_are_those_of_a_search_of_all_pairs(seed, shape, least, are_labels, order):
    rng, spacing = np.random.default_rng(seed), (2, 1, 0.5)[: len(shape)]
    masks = blobs(rng, shape)
    if are_labels:  # numbered apart, and some in several pieces
        masks = [regions(masks[0]) * 3, regions(masks[1]) % 7 * 300]
    true, found = (objects(mask if are_labels else regions(mask)) for mask in masks)
    ious, pairs = matched(true, found, least)
    options = {
        "spacing": spacing,
        "min_iou": least,
        "instances": "labels" if are_labels else "components",
    }
    report = fme.evaluate_instances(
        [np.asarray(masks[0], order=order)], masks[1:], penalty=99, **options
    )
    n_objects, total = len(true) + len(found) - len(pairs), sum(ious[pair] for pair in pairs)
    assert [report[name].value for name in ("tp", "fn", "fp")] == [
        len(pairs),
        len(true) - len(pairs),
        len(found) - len(pairs),
    ]
    if n_objects:
        assert report["pq"].value == approx(2 * total / (len(true) + len(found)))
    if n_objects and least > 0.4:  # below, equally good pairings can differ in their distances
        measured = [all_pairs(true[i], found[j], spacing, 0) for i, j in pairs]
        dice, hd95 = (sum(each[name] for each in measured) for name in ("dice", "hd95"))
        assert report["lesion_dice"].value == approx(dice / n_objects)
        assert report["lesion_hd95"].value == approx(
            (hd95 + 99 * (n_objects - len(pairs))) / n_objects
        )


def test_the_spine(reference, reference_folder):
    known, files = reference("spine/reference.json"), reference_folder / "spine"
    report = fme.evaluate_instances([files / "ref.nii.gz"], [files / "pred.nii.gz"])
    for name in ("tp", "fp", "fn", "pq", "sq", "rq"):
        assert report[name].value == approx(known[name])
    assert report["matched_dice"].value == approx(known["mean_dice_of_matches"])


def test_cases_are_pooled_and_parted_by_size(tmp_path):
    true, found = np.zeros((2, 2, 12, 12), int)
    true[0, :2, :2], true[0, 5:, 5:], true[1, 3:8, 3:8] = 1, 2, 1
    found[0, 5:, 5:], found[1, 3:8, 4:8], found[1, 0, 0] = 9, 1, 2
    with ThreadPoolExecutor(2) as executor:
        report = fme.evaluate_instances(
            list(true), list(found), size_limits=[10], executor=executor
        )
    assert [report[name].value for name in ("sq", "detection_f1", "pq")] == approx(
        [0.9, 2 / 3, 0.6]
    )
    assert report["lesion_dice"].value == approx((1 / 2 + 40 / 45 / 2) / 2)
    assert [report.get(name, label="<10").value for name in ("tp", "fn", "fp")] == [0, 1, 1]
    assert report.get("lesion_sensitivity", label=">=10").fraction == (2, 2)
    assert "macro" not in str(report) + report.to_html()
    report.to_json(tmp_path / "a.json")
    assert fme.load(tmp_path / "a.json")["pq"].value == report["pq"].value


def test_a_binary_mask_needs_to_be_told_what_an_instance_is():
    mask = np.array([[1, 0, 1], [1, 0, 1]])
    with pytest.raises(ValueError, match="instances='components'"):
        fme.evaluate_instances([mask], [mask])
    assert fme.evaluate_instances([mask], [mask], instances="labels")["tp"].value == 1
    with pytest.raises(ValueError, match="ascending"):
        fme.evaluate_instances([mask], [mask], size_limits=[5, 2])


def test_picai(reference, reference_folder):
    known, folder = reference("picai/reference.json"), reference_folder / "picai"
    sides = (
        {i: folder / f"case-{i}_{kind}.nii.gz" for i in range(10)}
        for kind in ("label", "detection_map")
    )
    report = fme.evaluate_froc(*sides, min_iou=0.1, matching="one_to_one")
    for name in ("lesion_average_precision", "case_auroc", "picai_score"):
        assert report[name].value == approx(known[name])
    assert report["lesion_sensitivity"].fraction == (known["hits"], known["lesions"])
    assert report["false_marks"].value == approx(known["false_marks"] / 10)
    assert json.loads(report.to_json())["estimates"][0]["metric"] == "picai_score"


def detection_maps(rng, n_cases):
    pairs = [blobs(rng, (20, 31)) for _ in range(n_cases)]
    truths = [true & (case % 3 > 0) for case, (true, _) in enumerate(pairs)]
    return truths, [np.append(0, rng.random(99))[regions(found)] for _, found in pairs]


def naive_picai(truths, maps, weights):
    rows, n_lesions = [], 0
    for truth, scores, weight in zip(truths, maps, weights, strict=True):
        true, marks = objects(regions(truth)), objects(regions(scores))
        (ious, pairs), n_lesions = (
            matched(true, marks, 0.1, [scores[mark].max() for mark in marks]),
            n_lesions + weight * len(true),
        )
        rows += [(1, scores[marks[j]].max(), weight) for _, j in pairs]
        rows += [
            (0, scores[mark].max(), weight) for j, mark in enumerate(marks) if not ious[:, j].any()
        ]
    y, s, w = np.transpose(rows)
    precision = average_precision_score(y, s, sample_weight=w) * np.sum(y * w) / n_lesions
    return precision, roc_auc_score(
        [t.any() for t in truths], [m.max() for m in maps], sample_weight=weights
    )


@pytest.mark.parametrize("seed", range(3))
def test_picai_scores_are_those_of_naive_code(seed):
    rng = np.random.default_rng(seed)
    (truths, maps), weights = detection_maps(rng, 40), rng.uniform(1, 3, 40)
    report = fme.evaluate_froc(
        truths, maps, min_iou=0.1, matching="one_to_one", sample_weight=weights
    )
    precision, auroc = naive_picai(truths, maps, weights)
    found = [
        report[name].value for name in ("lesion_average_precision", "case_auroc", "picai_score")
    ]
    assert found == approx([precision, auroc, (precision + auroc) / 2])


def test_the_replicates_of_the_score_are_the_mean_of_its_parts():
    truths, maps = detection_maps(np.random.default_rng(0), 40)
    report = fme.evaluate_froc(truths, maps, min_iou=0.1, matching="one_to_one", ci="percentile")
    parts = [report[name] for name in ("lesion_average_precision", "case_auroc")]
    assert report["picai_score"].replicates == approx(
        (parts[0].replicates + parts[1].replicates) / 2
    )
    assert parts[0].replicates.mean() == approx(parts[0].value, abs=0.02)


def test_one_mark_finds_one_lesion_and_a_case_has_a_cap():
    lesions = {"case_id": [1, 1], "center": [[0, 0], [3, 0]], "diameter": [8, 8]}
    marks = {"case_id": [1, 2, 2, 2, 2], "center": [[1, 0]] * 5, "score": [1, 9, 5, 5, 2]}

    def counts(**options):
        report = fme.evaluate_froc(lesions, marks, cases=[1, 2], **options)
        return report["lesion_sensitivity"].value, 2 * report["false_marks"].value

    assert (counts(), counts(matching="one_to_one")) == ((1, 4), (0.5, 4))
    assert [counts(max_marks=most)[1] for most in (1, 2, 3, 4)] == [1, 1, 3, 4]
