"""What has a name is matched by it, and each model stands alone."""

import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import fastmedeval as fme
from tests.boxes import as_table, scenes
from tests.tasks.imaging.test_froc import simulate
from tests.tasks.imaging.test_segmentation import save, square

NAMES = ["1", "10", "2", "3"]
SHIFTS = dict(zip(NAMES, [0, 2, 4, 6], strict=True))
SITES = dict(zip(NAMES, "AABB", strict=True))
TRUTHS = dict.fromkeys(NAMES, square())
PREDICTIONS = {name: square(shift) for name, shift in SHIFTS.items()}


@pytest.fixture
def folders(tmp_path):
    for name in NAMES:
        save(tmp_path / "truth" / f"{name}.nii.gz", square(SHIFTS[name]))
        save(tmp_path / "model" / f"{name}.nii", square(2 * SHIFTS[name]))
    return tmp_path / "truth", tmp_path / "model"


def dice_of_a(report, attribute="site"):
    return report.get("dice", group=(attribute, "A")).value


BACKWARDS = pd.Series(SITES, name="site")[::-1]


@pytest.mark.parametrize(
    "by",
    [
        {"site": BACKWARDS},
        {"site": BACKWARDS.to_dict()},
        {"site": BACKWARDS.rename(index=int)},
        {"site": BACKWARDS.rename(index="{}.nii.gz".format)},
        {"site": pd.Series(list("AABB"))},
        BACKWARDS.to_frame(),
        BACKWARDS,
    ],
)
def test_groups_go_by_the_files_names(folders, by):
    assert dice_of_a(fme.evaluate_segmentation(*folders, by=by)) == 0.875
    paths = [sorted(folder.iterdir()) for folder in folders]
    assert dice_of_a(fme.evaluate_segmentation(*paths, by=by)) == 0.875


@pytest.mark.parametrize(
    ("site", "message"),
    [
        (BACKWARDS.rename({"3": "4"}), "lacks the cases '3'.*reindex.*to_numpy"),
        (BACKWARDS.rename(index="0{}".format), "lacks the cases"),
        (BACKWARDS.rename({"3": "2"}), "lacks the cases '3'"),
        (SITES | {"4": "B"}, "truths lacks the cases '4'"),
        (dict(zip("wxyz", "AABB", strict=True)), "spelt alike"),
    ],
)
def test_a_partial_match_is_refused(site, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_segmentation(TRUTHS, PREDICTIONS, by={"site": site})


def test_lists_of_paths_go_by_their_names(folders, tmp_path):
    truths, predictions = (sorted(folder.iterdir()) for folder in folders)
    expected = fme.evaluate_segmentation(*folders)["dice"].value
    for own in (predictions[::-1], iter(predictions[::-1]), pd.Series(predictions[::-1])):
        assert fme.evaluate_segmentation(truths, own)["dice"].value == expected
    assert fme.evaluate_segmentation(folders[0], predictions[::-1])["dice"].value == expected
    other = predictions[0].rename(tmp_path / "other.nii")
    assert fme.evaluate_segmentation(truths, [other, *predictions[1:]])["dice"].value == expected
    with pytest.raises(ValueError, match=r"lacks the cases '1'.*by position"):
        fme.evaluate_segmentation(truths, [*predictions[1:], other])


def test_files_of_one_name_go_by_their_folders(tmp_path):
    for name, shift in SHIFTS.items():
        for file in ("truth.nii", "model.nii"):
            save(tmp_path / name / file, square(shift))
    truths = sorted(tmp_path.glob("*/truth.nii"))
    predictions = sorted(tmp_path.glob("*/model.nii"), reverse=True)
    assert fme.evaluate_segmentation(truths, predictions)["dice"].value == 1


def test_accents_are_composed(tmp_path):
    for form in ("NFC", "NFD"):
        save(tmp_path / form / unicodedata.normalize(form, "José.nii"), square())
    report = fme.evaluate_segmentation(tmp_path / "NFD", tmp_path / "NFC", cluster={"José": 1})
    assert report["dice"].value == 1


def test_series_of_masks():
    masks = pd.Series(PREDICTIONS)
    assert fme.evaluate_segmentation(masks, masks[::-1])["dice"].value == 1
    assert fme.evaluate_segmentation(list(masks), masks)["dice"].value == 1
    plain = masks.reset_index(drop=True)
    with pytest.raises(ValueError, match="another order"):
        fme.evaluate_segmentation(plain, plain[::-1])
    with pytest.raises(ValueError, match="another order"):
        fme.evaluate_segmentation(list(masks), list(masks), cluster=BACKWARDS, by=BACKWARDS[::-1])


@pytest.mark.parametrize("form", [dict, pd.Series, lambda own: pd.DataFrame(own).T])
def test_spacing_goes_by_name(form):
    spacing = {name: (1, 1 + shift) for name, shift in reversed(SHIFTS.items())}
    report = fme.evaluate_segmentation(TRUTHS, PREDICTIONS, spacing=form(spacing))
    assert report["hd"].value == approx((0 + 6 + 20 + 42) / 4)


def test_columns_of_one_frame_stay_together():
    tables = [as_table(own) for own in (scenes(0)[0]["annotations"], scenes(0)[1])]
    frame = pd.DataFrame({"id": range(1, 13), "patient": np.arange(12) // 3})
    frame.index = np.roll(frame.id.to_numpy(), 1)
    options = {"images": frame.id, "n_resamples": 50}
    expected = fme.evaluate_detection(*tables, cluster=list(frame.patient), **options).to_dict()
    assert fme.evaluate_detection(*tables, cluster=frame.patient, **options).to_dict() == expected
    by_id = frame.set_index("id").patient[::-1]
    assert fme.evaluate_detection(*tables, cluster=by_id, **options).to_dict() == expected


def _study(task, **options):
    options["n_resamples"] = 20
    if task == "detection":
        truth, detections = scenes(0, detections_each=5)
        truth["images"].sort(key=lambda image: image["id"])
        return fme.evaluate_detection(truth, detections, metrics="map", **options)
    if task == "froc":
        tables = [own[own.case_id.between(1, 12)] for own in simulate(0)]
        return fme.evaluate_froc(
            *tables, cases=range(1, 13), metrics="lesion_sensitivity", **options
        )
    masks = [{case: square(case % step) for case in range(1, 13)} for step in (2, 5)]
    if task == "maps":
        return fme.evaluate_froc(*masks, min_iou=0.5, metrics="lesion_sensitivity", **options)
    return fme.evaluate_segmentation(*masks, metrics="dice", **options)


@pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
@pytest.mark.parametrize("task", ["segmentation", "detection", "froc", "maps"])
@settings(max_examples=6, derandomize=True)
@given(order=st.permutations(range(1, 13)), form=st.sampled_from([dict, pd.Series]))
def test_permuting_named_options_changes_nothing(task, order, form):
    def options(column):
        crossed = fme.crossed(column(lambda i: i % 2), fme.bands(column(float), [7]))
        return {
            "cluster": column(lambda i: (i - 1) // 2),
            "strata": column(lambda i: i > 6),
            "sample_weight": column(float),
            "by": {"site": column(lambda i: i % 3), "both": crossed},
        }

    expected = _study(task, **options(lambda value: list(map(value, range(1, 13)))))
    found = _study(task, **options(lambda value: form({i: value(i) for i in order})))
    assert found.to_dict() == expected.to_dict()


@settings(max_examples=8, derandomize=True)
@given(st.permutations(range(60)), st.sampled_from([dict, pd.DataFrame, pl.DataFrame]))
def test_the_order_and_the_container_of_boxes_change_nothing(order, form):
    truth, detections = scenes(0, detections_each=5, grid=1e-6)
    tables = as_table(truth["annotations"]), as_table(detections)
    shuffled = [form({name: own[order].tolist() for name, own in t.items()}) for t in tables]
    expected = fme.evaluate_detection(*tables, n_resamples=20).to_dict()
    assert fme.evaluate_detection(*shuffled, n_resamples=20).to_dict() == expected


def rows_of(report, model):
    return [own for own in report.to_dict()["estimates"] if own["model"] == model]


def _models(task):
    if task == "segmentation":
        truths = [square() + 2 * square(20)] * 6
        models = {
            name: [
                square(i % 3) + 2 * square(20 + i) + extra * square(11, 2) * (i == 5)
                for i in range(6)
            ]
            for name, extra in (("a", 0), ("b", 3), ("c", 4))
        }
        return fme.evaluate_segmentation, truths, models, {"metrics": ["dice", "n_both_empty"]}
    if task == "froc":
        models = {name: simulate(seed)[1] for seed, name in enumerate("abc")}
        models["b"] = models["b"].astype({"score": np.float16})
        return fme.evaluate_froc, simulate(0)[0], models, {"cases": range(30), "threshold": 0.1}
    models = {name: as_table(scenes(0, n_classes=n)[1]) for n, name in enumerate("abc", 2)}
    return (
        fme.evaluate_detection,
        as_table(scenes(0)[0]["annotations"]),
        models,
        {"images": range(13)},
    )


@pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
@pytest.mark.parametrize("task", ["segmentation", "detection", "froc"])
@settings(max_examples=4, derandomize=True)
@given(order=st.permutations("abc"))
def test_each_model_stands_alone(task, order):
    evaluate, truth, models, options = _models(task)
    options["n_resamples"] = 20
    report = evaluate(truth, {name: models[name] for name in order}, baseline=order[1], **options)
    for name, own in models.items():
        assert rows_of(report, name) == rows_of(evaluate(truth, {name: own}, **options), name)
    assert "<table" in report.to_html()


def test_the_images_do_not_depend_on_the_other_models():
    truth = {"image_id": [1], "box": [[0, 0, 9, 9]]}
    models = {"a": truth | {"score": [1]}, "b": truth | {"image_id": [2], "score": [1]}}
    with pytest.raises(ValueError, match=r"only some models.*images="):
        fme.evaluate_detection(truth, models)


def test_the_best_model_with_one_label():
    models = {
        name: [square(i % 2 + shift) for i in range(8)] for name, shift in (("a", 3), ("b", 0))
    }
    assert fme.evaluate_segmentation([square()] * 8, models, best_by="dice").best.model == "b"
