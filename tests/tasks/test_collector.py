"""Any batching, merging and pickling gives the report of one call."""

import inspect
import itertools
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import fastmedeval as fme
from fastmedeval.distributed.keywords import BatchColumns, TaskName, TaskOptions
from fastmedeval.inputs.rows import map_columns, take_rows

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")

RNG, N = np.random.default_rng(0), 60
Y, P, IDS = RNG.integers(0, 2, N), RNG.random(N), RNG.integers(0, 25, N)
CLASSES, LOGITS = RNG.integers(0, 3, N), RNG.normal(size=(N, 3)).astype(np.float32)
GRADES = pd.Series(pd.Categorical.from_codes(CLASSES, ["low", "mid", "high"], ordered=True))
SITES = RNG.choice(np.array(["a", "b", None]), N).tolist()
START = np.datetime64("2020-01-01") + np.arange(N).astype("m8[D]")
MASKS = RNG.integers(0, 3, (2, N, 3, 3)).repeat(3, axis=2).repeat(3, axis=3)
STUDY = {"cluster": IDS, "sample_weight": 1 + P, "by": {"site": SITES}}


def boxes(n, scored):
    corners = RNG.integers(0, 4, (n, 2))
    found = {"boxes": np.hstack([corners, corners + 9.0]), "labels": RNG.integers(0, 2, n)}
    return found | ({"scores": RNG.random(n)} if scored else {})


BOXES = [[boxes(n, scored) for n in RNG.integers(0, 3, N)] for scored in (False, True)]
CALLS = {
    "binary": ((Y, P.astype(np.float32)), STUDY, {"threshold": 0.7}),
    "binary text": (
        (np.array(["no", "yes"])[Y].tolist(), {"a": pl.Series(P), "b": (1 - P).tolist()}),
        {"cluster": [(i, "x") for i in IDS], "by": {"x": fme.crossed(GRADES, fme.bands(P, [0.5]))}},
        {"pos_label": "yes", "baseline": "a", "metrics": "auroc"},
    ),
    "binary exams": (
        (Y, 9 * P),
        {"aggregate": pd.DataFrame({"a": IDS, "b": CLASSES})},
        {"logits": True},
    ),
    "multiclass": ((CLASSES, LOGITS), STUDY, {"logits": True}),
    "multiclass named": (
        (GRADES, pd.DataFrame(softmax(LOGITS, 1), columns=["high", "low", "mid"])),
        {},
        {"metrics": ["auroc", "quadratic_kappa"]},
    ),
    "multiclass called": ((GRADES, GRADES[::-1].tolist()), {"strata": Y}, {}),
    "multilabel": ((LOGITS > 0.3, LOGITS[::-1]), {"known": LOGITS < 1, "cluster": IDS}, {}),
    "regression": ((IDS, P), STUDY, {}),
    "survival": ((1 + IDS, Y, P), {"cluster": IDS}, {"horizon": 12}),
    "survival dates": (({"start": START, "end": START + (1 + IDS).astype("m8[D]")}, Y, P), {}, {}),
    "pathway": (
        (Y, P),
        {"first": P > 0.5, "second": Y, "arbiter": np.where((P > 0.5) == Y, np.nan, Y)},
        {"threshold": 0.5, "unarbitrated": "readers"},
    ),
    "agreement": (({"a": CLASSES, "b": Y},), {}, {}),
    "retrieval": ((Y, P), {"query": CLASSES}, {"k": 3}),
    "values": (({"a": P, "b": P**2},), {}, {"better": "higher"}),
    "segmentation": ((list(MASKS[0]), list(MASKS[1])), STUDY, {"spacing": (1, 2), "tolerance": 1}),
    "segmentation models": (
        (list(MASKS[0]), {"a": list(MASKS[1]), "b": list(MASKS[0])}),
        {"spacing": [(1, 1 + i) for i in range(N)]},
        {"labels": {"whole": [1, 2]}, "metrics": ["dice", "hd95"]},
    ),
    "instances": ((list(MASKS[0]), list(MASKS[1])), {"cluster": IDS}, {"instances": "components"}),
    "froc": (
        (list(MASKS[0] > 1), list((MASKS[1] > 1) * P[:, None, None])),
        {},
        {"min_iou": 0.1, "min_score": 0.01},
    ),
    "detection": (BOXES, {"cluster": IDS}, {}),
    "detection named": (BOXES, {"images": [f"image {i}" for i in range(N)]}, {"metrics": "map"}),
}


def function_of(task):
    return getattr(fme, "evaluate" if task == "binary" else f"evaluate_{task}")


def cut(value, rows):
    return map_columns(lambda _, column: take_rows(column, rows), "", value)


def collected(name, ends):
    (arguments, columns, options), parts = CALLS[name], []
    for rows in itertools.starmap(slice, itertools.pairwise([0, *sorted(ends), N])):
        part = fme.Collector(name.split()[0], **options)
        parts.append(part.update(*(cut(a, rows) for a in arguments), **cut(columns, rows)))
    return parts


def content(report):
    return report.to_dict(), None if report.cases is None else repr(report.cases.columns())


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=3)
@given(st.lists(st.integers(0, N), min_size=2, max_size=4))
def test_any_batching_gives_the_report_of_one_call(name, ends):
    (arguments, columns, options), (whole, *parts) = CALLS[name], collected(name, ends)
    for part in parts:
        whole.merge(pickle.loads(pickle.dumps(part)))
    expected = function_of(whole.task)(*arguments, **columns, **options, n_resamples=64)
    assert whole.n_rows == N
    assert content(whole.evaluate(n_resamples=64)) == content(expected)


def test_tables_of_marks_and_boxes():
    cases = np.arange(N)
    lesions = pd.DataFrame({"case_id": cases[Y > 0], "center_x": 0, "center_y": 0, "diameter": 2})
    marks = pl.DataFrame({"case_id": IDS, "center": LOGITS[:, :2], "score": P.astype(np.float32)})
    truth = pd.DataFrame({"image_id": cases[Y > 0], "box": [[0, 0, 9, 9]] * Y.sum()})
    found = pd.DataFrame(
        {"image_id": IDS, "box": [[0, 0, 9, 5 + i % 5] for i in cases], "score": P}
    )
    of_marks, of_boxes = fme.Collector("froc", threshold=0.7), fme.Collector("detection")
    for part in np.array_split(cases, 5):
        theirs = marks.filter(pl.col("case_id").is_in(part.tolist()))
        of_marks.update(lesions[lesions.case_id.isin(part)], theirs, cases=part, cluster=part // 2)
        of_boxes.update(*(t[t.image_id.isin(part)] for t in (truth, found)), images=part)
    expected = fme.evaluate_froc(lesions, marks, cases=cases, cluster=cases // 2, threshold=0.7)
    assert content(pickle.loads(pickle.dumps(of_marks)).evaluate()) == content(expected)
    assert content(of_boxes.evaluate()) == content(
        fme.evaluate_detection(truth, found, images=cases)
    )
    with pytest.raises(ValueError, match="in an earlier batch"):
        of_boxes.update(truth[:0], found[:0], images=[3])


def test_lists_of_boxes_are_the_tables():
    truth, found = (
        pd.DataFrame(
            {"image_id": i, "box": box, "label": image["labels"][k]}
            | ({"score": image["scores"][k]} if "scores" in image else {})
            for i, image in enumerate(images)
            for k, box in enumerate(image["boxes"])
        )
        for images in BOXES
    )
    expected = fme.evaluate_detection(truth, found, images=range(N), metrics=["map", "mar"])
    assert (
        fme.evaluate_detection(*BOXES, metrics=["map", "mar"]).to_scalars() == expected.to_scalars()
    )
    with pytest.raises(fme.InputError, match="59 images"):
        fme.evaluate_detection(BOXES[0], BOXES[1][1:])
    with pytest.raises(fme.InputError, match="another image_id"):
        fme.evaluate_detection([BOXES[0][0] | {"image_id": 1}], [BOXES[1][0] | {"image_id": 2}])


@pytest.mark.parametrize(
    ("name", "batch", "columns", "message"),
    [
        ("binary", ([0, 1], [0.1, np.nan]), {}, "y_score has 1 missing"),
        ("binary", ([0, 2], [0.1, 0.2]), {}, "may have 2 classes"),
        ("binary", ([0, 1], [0.1]), {}, "y_score has length 1"),
        ("binary", ([0, 1], ["a", "b"]), {}, "text in one batch"),
        ("binary", ([0, 1], [1, 2]), {"cluster": None}, "cluster must be given"),
        ("binary", ([0, 1], [1, 2]), {"cluster": [1, None]}, "cluster has 1 missing"),
        ("binary", ([0, 1], [1, 2]), {"cluster": ["1", "2"]}, "text in one batch"),
        ("binary", ([0, 1], [1, 2]), {"sample_weight": [1, -1]}, "negative weight"),
        ("multiclass", ([0, 1], np.ones((2, 4))), {}, "the shape"),
        ("multiclass", ([0, 3], np.ones((2, 3))), {}, "may have 3 classes"),
        ("multiclass", (LOGITS[:2], [0, 1]), {}, "The truth comes before"),
        ("binary", (P[:2], Y[:2]), {}, "The truth comes before"),
        ("regression", ([0, np.inf], [1, 2]), {}, "infinite"),
        ("segmentation", (MASKS[0, :2], [MASKS[1, 0], MASKS[1, 1, 1:]]), {}, "has the shape"),
        ("segmentation", (MASKS[0, :2], MASKS[1, :2]), {"cluster": [1]}, "length 1"),
        ("segmentation", (MASKS[0, :2], {"a": MASKS[1, :2]}), {}, "the same models"),
    ],
)
def test_a_refused_batch_changes_nothing(name, batch, columns, message):
    (collector,) = collected(name, [])
    before = pickle.dumps(collector)
    with pytest.raises(ValueError, match=message):
        collector.update(*batch, **cut(STUDY, slice(2)) | columns)
    assert pickle.dumps(collector) == before


def test_batches_are_copied_and_masks_are_let_go():
    scores, masks = P.copy(), MASKS.copy()
    rows, cases = fme.Collector().update(Y, scores), fme.Collector("segmentation").update(*masks)
    scores[:], reference = 0, weakref.ref(masks)
    del masks
    assert reference() is None
    assert content(rows.evaluate()) == content(fme.evaluate(Y, P))
    expected = fme.evaluate_segmentation(*map(list, MASKS), metrics="dice")
    assert cases.evaluate(metrics="dice").to_scalars() == expected.to_scalars()
    with pytest.raises(fme.InputError, match="was not measured"):
        cases.evaluate(metrics="nsd:2")
    with pytest.raises(fme.InputError, match="pass spacing= to Collector"):
        cases.evaluate(spacing=(1, 2))


def test_reset_threads_and_frames():
    collector = fme.Collector(metrics=iter(["auroc"])).update([1, 0], [0, 1])
    assert collector.evaluate().metrics == ("auroc",)
    collector.reset()
    with pytest.raises(ValueError, match="no rows yet"):
        collector.evaluate()
    frame = pl.DataFrame({"y": Y, "p": P, "id": IDS})
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda part: collector.update("y", "p", cluster="id", data=part),
                frame.iter_slices(2),
            )
        )
    expected = fme.evaluate(Y, P, cluster=IDS, metrics="auroc")
    assert collector.evaluate().to_scalars() == pytest.approx(expected.to_scalars())


def test_mistakes_in_the_calls():
    with pytest.raises(ValueError, match="Did you mean 'multiclass'"):
        fme.Collector("multi-class")
    with pytest.raises(TypeError, match="Did you mean 'threshold'"):
        fme.Collector(treshold=0.5)
    with pytest.raises(TypeError, match="pass it to update"):
        fme.Collector(cluster=IDS)
    with pytest.raises(TypeError, match="time and event and risk"):
        fme.Collector("survival").update(Y, P)
    with pytest.raises(ValueError, match="different tasks"):
        fme.Collector().merge(fme.Collector("regression"))
    with pytest.raises(ValueError, match="different 'logits'"):
        fme.Collector().merge(fme.Collector(logits=True))


def test_type_checkers_know_every_keyword():
    tasks = [function_of(task) for task in get_args(TaskName)]
    parameters = (p for task in tasks for p in inspect.signature(task).parameters.values())
    keywords = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert keywords == TaskOptions.__annotations__.keys() | BatchColumns.__annotations__.keys()


def stored(name):
    return pickle.loads((Path(__file__).parents[1] / "stored" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["collectors.v1", "absent_masks.v1", "collectors.v2"])
def test_stored_collectors_open_whole(name):
    for collector, expected in stored(name):
        assert collector.evaluate(ci=None).to_scalars() == pytest.approx(expected, nan_ok=True)
    later = collector.__getstate__() | {"format_version": 3}
    with pytest.raises(ValueError, match="later fastmedeval"):
        fme.Collector().__setstate__(later)


@pytest.mark.parametrize("name", ["absent_masks.v1", "collectors.v2"])
def test_absent_masks_are_counted_over_all_batches(name):
    collector, mask = stored(name)[-1][0], np.eye(4, dtype=np.uint8)  # two batches lack one each
    collector.update(dict.fromkeys("efg", mask), {"e": mask})
    assert "predictions lacks 4 of 7 cases" in collector.evaluate(ci=None).notes[0]
