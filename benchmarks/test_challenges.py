"""Detection maps against picai_eval, instances against panoptica, and many submissions."""

from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from pytest import approx

import fastmedeval as fme
from benchmarks.peers import SEED, seconds_of, timed
from benchmarks.timing import best_time


def balls(rng, shape, n_balls, radii):
    """Numbered ellipsoids, and a prediction that moves most, misses some and adds others."""
    pair = np.zeros((2, *shape), np.uint16)
    for label in range(1, n_balls + 1):
        centre, size = rng.uniform(0.15, 0.85, 3) * shape, np.multiply(radii, rng.uniform(0.6, 1.4))
        for side in np.flatnonzero(rng.random(2) < 0.85):
            middle = centre + side * rng.normal(0, 0.15, 3) * size
            box = tuple(
                slice(max(int(c - r), 0), min(int(c + r) + 1, n))
                for c, r, n in zip(middle, size, shape, strict=True)
            )
            inside = (
                sum(((x - c) / r) ** 2 for x, c, r in zip(np.ogrid[box], middle, size, strict=True))
                < 1
            )
            pair[side][box][inside] = label
    return pair


def write(folder, case, values):
    folder.mkdir(exist_ok=True)
    sitk.WriteImage(sitk.GetImageFromArray(values), path := folder / f"{case:02}.nii.gz", True)
    return str(path)


def test_detection_maps(compare, tmp_path):
    rng, files = np.random.default_rng(SEED), []
    for case in range(40):
        true, found = balls(rng, (24, 384, 384), 3, (2, 12, 12))
        scores = np.float32(found > 0) * np.float32(rng.random())
        truth = np.uint8(true > 0) * np.uint8(case % 3 > 0)
        files.append(
            (write(tmp_path / "truth", case, truth), write(tmp_path / "maps", case, scores))
        )
    truths, maps = map(list, zip(*files, strict=True))
    ours = partial(fme.evaluate_froc, truths, maps, min_iou=0.1, matching="one_to_one")
    call = "evaluate(y_det=maps, y_true=truths, num_parallel_calls={}).score"
    calls = {f"picai_eval, {n} at once": call.format(n) for n in (1, 2, 3)}
    peers = timed(
        calls, ["picai_eval"], "from picai_eval import evaluate", truths=truths, maps=maps
    )
    assert [peer.value for peer in peers.values()] == approx([ours()["picai_score"].value] * 3)
    compare(
        "challenges",
        "PI-CAI score, 40 compressed maps of 24 x 384 x 384",
        ours,
        seconds_of(peers),
        3,
    )


@pytest.mark.parametrize(("instances", "n_objects"), [("labels", 100), ("components", 20)])
def test_instances(compare, instances, n_objects):
    true, found = balls(np.random.default_rng(SEED), (128, 256, 256), n_objects, (6, 9, 9))
    if instances == "components":
        true, found = np.uint8(true > 0), np.uint8(found > 0)
    metrics = ["pq", "sq", "rq", "matched_dice"]
    ours = partial(fme.evaluate_instances, [true], [found], instances=instances, metrics=metrics)
    setup = f"""
import panoptica as p
evaluator = p.Panoptica_Evaluator(
    p.InputType.{"SEMANTIC" if instances == "components" else "UNMATCHED_INSTANCE"},
    p.ConnectedComponentsInstanceApproximator(),
    p.NaiveThresholdMatching(),
    instance_metrics=[p.Metric.IOU, p.Metric.DSC],
    global_metrics=[],
)"""
    call = "evaluator.evaluate(found, true, result_all=False, verbose=False)['ungrouped'].pq"
    peers = timed({"panoptica": call}, ["panoptica"], setup, true=true, found=found)
    assert peers["panoptica"].value == approx(ours()["pq"].value)
    work = f"Panoptic quality of {n_objects} {instances}, arrays of 128 x 256 x 256"
    compare("challenges", work, ours, seconds_of(peers), 10)


def test_twenty_models(compare, tmp_path):
    rng = np.random.default_rng(SEED)
    for case in range(8):
        true, found = np.uint8(balls(rng, (96, 192, 192), 6, (12, 24, 24)))
        write(tmp_path / "truth", case, true)
        for model in range(20):
            write(tmp_path / f"team {model}", case, np.roll(found, model // 5, model % 3))
    teams = {path.name: path for path in tmp_path.glob("team *")}
    run = partial(fme.evaluate_segmentation, tmp_path / "truth", metrics=["dice", "hd95"])
    assert run(teams).get("hd95", model="team 7").value == run(teams["team 7"])["hd95"].value
    apart = {"a run for each": best_time(lambda: [run(folder) for folder in teams.values()])}
    compare(
        "challenges",
        "Dice and HD95 of 20 models, 8 compressed cases",
        partial(run, teams),
        apart,
        1.5,
    )
