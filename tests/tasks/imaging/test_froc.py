import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fastmedeval as fme
from fastmedeval.inference.bootstrap import Plan
from fastmedeval.inference.design import Design

RATES = [0.125, 0.25, 0.5, 1, 2, 4, 8]
CASES = np.arange(30)


def test_luna16(reference):
    def table(name):
        frame = reference(f"luna16/{name}.csv")
        columns = {"case_id": frame.seriesuid, "center": frame.filter(like="coord")}
        return columns | {"score" if name == "detections" else "diameter": frame.iloc[:, -1]}

    report = fme.evaluate_froc(
        table("nodules"),
        table("detections"),
        cases=reference("luna16/scans.csv").seriesuid,
        ignore=table("excluded"),
    )
    known = reference("luna16/reference.json")
    points = [report[f"sensitivity_at:{rate}"].value for rate in RATES]
    assert np.round(points, 3).tolist() == known["published"]["sensitivity"]
    assert points == approx(known["luna16_script_no_cap"]["sensitivity"])
    assert report["cpm"].low < round(report["cpm"].value, 3) == 0.842 < report["cpm"].high
    assert report["lesion_sensitivity"].value == approx(1136 / 1186)
    assert report["false_marks"].value == approx(48907 / 888)
    assert "190 more on a lesion, and 5,444 on ignored" in " ".join(report.notes)
    curve = report.curve("froc")
    assert (curve.low < curve.y).all()
    assert (curve.y < curve.high).all()


def simulate(seed):
    rng = np.random.default_rng(seed)

    def table(n, n_cases, **columns):
        centers = list(rng.uniform(0, 30, (n, 2)))
        return pd.DataFrame({"case_id": rng.integers(0, n_cases, n), "center": centers, **columns})

    lesions = table(25, 20, diameter=rng.uniform(5, 20, 25))
    return lesions, table(200, 30, score=rng.random(200).round(1))


def naive_curve(lesions, marks, counts):
    hits = marks.case_id.to_numpy()[:, None] == lesions.case_id.to_numpy()
    gaps = np.stack(marks.center)[:, None] - np.stack(lesions.center)
    hits &= np.linalg.norm(gaps, axis=2) < lesions.diameter.to_numpy() / 2
    points = [(0, 0)]
    for threshold in np.unique(marks.score)[::-1]:
        called = marks.score.to_numpy() >= threshold
        false = counts[marks.case_id] @ (called & ~hits.any(axis=1)) / counts.sum()
        points.append(
            (false, np.average(hits[called].any(axis=0), weights=counts[lesions.case_id]))
        )
    return np.interp(RATES, *np.transpose(points))


@pytest.mark.parametrize("seed", range(4))
def test_estimates_and_replicates_against_a_naive_sweep(seed):
    lesions, marks = simulate(seed)
    report = fme.evaluate_froc(lesions, marks, cases=CASES, by={"odd": CASES % 2}, metrics="cpm")
    assert report["cpm"].value == approx(naive_curve(lesions, marks, np.ones(30)).mean())
    odd = naive_curve(lesions, marks, CASES % 2).mean()
    assert report.get("cpm", group=("odd", 1)).value == approx(odd)
    plan = Plan(Design(30, 30), None)
    plan.draw(0, 0, counts := plan.empty_counts())
    expected = [naive_curve(lesions, marks, own.astype(int)).mean() for own in counts.T[:5]]
    assert report["cpm"].replicates[:5] == approx(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_replicates_of_a_curve_that_runs_far_past_the_highest_rate(weighted):
    rng = np.random.default_rng(0)
    lesions, marks = (
        pd.DataFrame(
            {"case_id": rng.integers(0, 30, n), "center": list(rng.uniform(0, 40, (n, 2)))}
        )
        for n in (400, 1500)
    )
    lesions["diameter"], marks["score"] = 6.0, rng.random(1500).round(3)
    weights = rng.random(30) if weighted else None
    report = fme.evaluate_froc(lesions, marks, cases=CASES, sample_weight=weights, metrics="cpm")
    plan = Plan(Design(30, 30), None)
    plan.draw(0, 0, counts := plan.empty_counts())
    for lane in (0, 63):
        drawn = counts[:, lane] * (weights if weighted else 1.0)
        assert report["cpm"].replicates[lane] == approx(naive_curve(lesions, marks, drawn).mean())


@pytest.mark.parametrize("extent", [(60, 60), (30, 30, 30), (1, 900), (1, 1)])
@pytest.mark.parametrize("min_iou", [None, 0, 0.2])
def test_crowded_cases_against_every_pair(extent, min_iou):
    rng = np.random.default_rng(1)
    lesion_cases, mark_cases = (rng.geometric(0.4, n) for n in (500, 700))
    # Whole numbers put many pairs exactly on the boundary.
    lows, centers = (rng.integers(0, extent, (n, len(extent))) for n in (500, 700))
    sizes = np.append(rng.integers(1, 7, 499), 50)
    highs = lows + sizes[:, None]
    if min_iou is None:
        lesions, marks = {"center": lows, "diameter": sizes}, {"center": centers}
        hits = np.linalg.norm(centers[:, None] - lows, axis=2) < sizes / 2
    else:
        lesions, marks = {"box": np.c_[lows, highs]}, {"box": np.c_[centers, centers + 3]}
        sides = np.minimum(centers[:, None] + 3, highs) - np.maximum(centers[:, None], lows)
        shared = sides.clip(0).prod(axis=2)
        ious = shared / (3 ** len(extent) + sizes ** len(extent) - shared)
        hits = (ious >= min_iou) & (ious > 0)
    hits &= mark_cases[:, None] == lesion_cases
    lesions["case_id"], marks["case_id"], marks["score"] = lesion_cases, mark_cases, np.ones(700)
    report = fme.evaluate_froc(lesions, marks, cases=CASES, min_iou=min_iou, ci=None)
    assert report["lesion_sensitivity"].value == approx(hits.any(axis=0).mean())
    assert report["false_marks"].value == approx((~hits.any(axis=1)).sum() / 30)


LESIONS = {
    "case_id": list("aabc"),
    "center": [[0, 0], [50, 0], [0, 0], [0, 0]],
    "diameter": [10] * 4,
}
MARKS = {
    "case_id": list("aacbdd"),
    "center": [[1, 1], [0, 1], [3, 4], [0, 0], [9, 9], [70, 0]],
    "score": [0.9, 0.8, 0.7, 0.1, 0.6, 0.6],
}


def test_lesions_cases_and_patients():
    ignore = {"case_id": ["d"], "center": [[70, 1]], "diameter": [4]}
    options = {"cases": list("abcde"), "cluster": [1, 1, 2, 3, 4], "threshold": 0.5}
    report = fme.evaluate_froc(LESIONS, MARKS, ignore=ignore, **options)
    expected = {
        "lesion_sensitivity": 1 / 4,  # the mark at exactly the radius is false
        "case_sensitivity": 1 / 3,
        "patient_sensitivity": 1 / 2,
        "false_marks": 2 / 5,
        "false_marks_normal": 1 / 2,
        "false_marks_abnormal": 1 / 3,
    }
    assert {name: report[name].value for name in expected} == approx(expected)
    wider = fme.evaluate_froc(LESIONS, MARKS, distance=5.1, **options)
    assert wider["lesion_sensitivity"].value == 0.5


def test_no_marks():
    assert fme.evaluate_froc(LESIONS, [], cases=list("abc"))["cpm"].value == 0


@pytest.mark.parametrize(("min_iou", "found"), [(0, 1), (0.5, 1), (0.51, 0)])
def test_boxes_and_masks_agree(min_iou, found):
    truth, scores = np.zeros((2, 20, 20, 20))
    truth[2:6, 2:6, 2:6], scores[2:6, 2:6, 2:4], scores[15, 15, 15] = 1, 0.5, 0.9
    scores[16, 16, 16] = 0.2  # the same mark, across a corner
    lesions = {"case_id": [0], "box": [[2, 2, 2, 6, 6, 6]]}
    boxes = [[2, 2, 2, 6, 6, 4], [15, 15, 15, 17, 17, 17]]
    marks = {"case_id": [0, 0], "box": boxes, "score": [0.5, 0.9]}
    for report in (
        fme.evaluate_froc([truth], [np.asfortranarray(scores)], min_iou=min_iou),
        fme.evaluate_froc(lesions, marks, cases=[0], min_iou=min_iou),
    ):
        assert report["cpm"].value == approx(found * 4 / 7)
        assert report["false_marks"].value == 2 - found


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((LESIONS, MARKS), {}, "cases="),
        ((LESIONS, MARKS), {"cases": list("abc")}, "2 values not in cases"),
        ((LESIONS | {"diameter": [0] * 4}, MARKS), {"cases": list("abcd")}, "0 or less"),
        (([np.eye(4)], [np.eye(4)]), {}, "min_iou"),
        (([np.eye(4)], [np.eye(4) + 0.01]), {"min_iou": 0}, "min_score"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_froc(*arguments, **options)
