"""Tables of boxes, lesions and marks as they are published, and ids that only look alike."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import fastmedeval as fme
from tests.boxes import as_table, scenes

TRUTH = {"image_id": [1, 2], "label": ["mass", "cyst"], "box": [[2, 2, 12, 12], [4, 4, 9, 9]]}
FOUND = TRUTH | {"score": [0.9, 0.8]}
RSNA = "patientId,x,y,width,height,Target\na,,,,,0\nb,5,5,20,30,1\nb,50,50,60,60,1\nc,,,,,0\n"
VINDR = (
    "image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max\n"
    "a,No finding,14,R1,,,,\nb,Nodule,8,R2,5,5,25,35\nc,Cardiomegaly,3,R2,50,50,110,110\n"
)


def frame(text):
    return pd.read_csv(io.StringIO(text))


def without(table, column):
    return {name: own for name, own in table.items() if name != column}


@pytest.mark.parametrize(
    ("truth", "found", "message"),
    [
        ({}, {"image_id": ["1", "2"]}, "both as numbers or both as text"),
        ({}, {"image_id": [1, "2"]}, "may be one"),
        ({"image_id": ["a", "b"]}, {"image_id": ["a", "B"]}, "may be one"),
        ({"image_id": ["a", "A"]}, {"image_id": ["a", "A"]}, "may be one"),
        ({"image_id": ["a.png", "b.png"]}, {"image_id": ["a", "b"]}, "may be one"),
        ({"label": ["mass", "Mass."]}, {"label": ["mass"] * 2}, "may be one"),
        ({}, {"label": ["mass", "Cyst"]}, "may be one"),
        ({}, {"label": ["mass ", "cyst"]}, "may be one"),
        (
            {"box": [None, [4, 4, 9, np.nan]]},
            {},
            "missing or infinite value; the first is in row 1",
        ),
        ({}, {"box": [[2, 2, 12, 12], None]}, "'score'.*no coordinates"),
        ({}, {"box": [None, [4, 4, 1, 1]], "score": [None, 1]}, "negative size; .* row 1"),
        ({}, {"score": pd.Series([1, 2]), "label": pd.Series(["a", "b"])[::-1]}, "another order"),
    ],
)
def test_refusals(truth, found, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_detection(TRUTH | truth, FOUND | found)


def test_an_id_is_its_value():
    truth = TRUTH | {"label": ["caf\u00e9", "cyst"]}
    found = FOUND | {"image_id": [1.0, 2.0], "label": ["cafe\u0301", "cyst"]}
    assert fme.evaluate_detection(truth, found)["map"].value == 1


@pytest.mark.parametrize("ids", [[1, 2, "2"], ["a", "a "], ["1.23457E+12"]])
def test_lists_with_doubtful_ids_are_refused(ids):
    with pytest.raises(ValueError, match="images has ids"):
        fme.evaluate_detection(TRUTH, FOUND, images=ids)
    with pytest.raises(ValueError, match="cases has ids"):
        fme.evaluate_froc([], [], cases=ids)


@pytest.mark.parametrize("name", ["category_id", "class", "class_id", "labels", "Class Name"])
def test_classes_under_any_usual_name(name):
    truth, found = without(TRUTH, "label") | {name: [1, 2]}, without(FOUND, "label")
    report = fme.evaluate_detection(truth, found | {name: [2, 1]})
    assert report["map"].value == 0
    assert f"{name!r} as label" in " ".join(report.notes)
    for pair in ((truth, found), (without(TRUTH, "label"), found | {name: [1, 2]})):
        with pytest.raises(ValueError, match="give both the classes, or neither"):
            fme.evaluate_detection(*pair)


def test_columns_of_classes_must_agree():
    truth = without(TRUTH, "label") | {"class": [1, 1], "category_id": [1, 2]}
    assert "was not used" in " ".join(fme.evaluate_detection(TRUTH | truth, FOUND).notes)
    with pytest.raises(ValueError, match="different classes"):
        fme.evaluate_detection(truth, FOUND)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_the_records_of_coco_as_a_frame(form):
    truth, detections = scenes(0)
    tables = form(truth["annotations"]), form(detections)
    with pytest.raises(ValueError, match="box_format="):
        fme.evaluate_detection(*tables)
    expected = fme.evaluate_detection(truth, detections, ci=None)["map"].value
    assert fme.evaluate_detection(*tables, box_format="xywh", ci=None)["map"].value == expected


def test_dask_frames():
    table = as_table(scenes(0)[1])
    corners = dict(zip(("x1", "y1", "x2", "y2"), table.pop("box").T, strict=True))
    lazy = dd.from_pandas(rows := pd.DataFrame(table | corners), 3)
    for tables in ((lazy, rows), (rows, lazy)):
        assert fme.evaluate_detection(*tables, ci=None)["map"].value == 1


@pytest.mark.parametrize(
    "form", [lambda own: own, pl.from_pandas, lambda own: own.convert_dtypes()]
)
def test_rsna_and_vindr(form):
    boxes = [[0, 0, 1, 1], [5, 5, 25, 35], [50, 50, 110, 110]]
    found = {"image_id": list("abb"), "box": boxes, "score": [3, 2, 1]}
    report = fme.evaluate_detection(form(frame(RSNA)), found)
    assert (report["map"].value, report.samples[0].rows) == (approx(2 / 3), 3)
    assert "lowest corner and their size" in " ".join(report.notes)
    for labels in ({"class_id": [8, 8, 3]}, {"label": ["Nodule", "Nodule", "Cardiomegaly"]}):
        report = fme.evaluate_detection(
            form(frame(VINDR)), found | labels | {"image_id": list("abc")}
        )
        assert (report["map"].value, report.samples[0].rows) == (0.75, 3)
    marks = found | {"case_id": found["image_id"]}
    report = fme.evaluate_froc(form(frame(RSNA)), marks, cases=list("abc"), min_iou=0.9)
    assert (report["lesion_sensitivity"].value, report["false_marks_normal"].value) == (1, 0.5)


@pytest.mark.parametrize("text", [RSNA + "d,,,,,1\n", VINDR + "d,Nodule,8,R1,,,,\n"])
def test_an_object_needs_its_box(text):
    with pytest.raises(ValueError, match="no coordinates"):
        fme.evaluate_detection(frame(text), [])


@pytest.mark.parametrize(
    ("columns", "box_format"),
    [
        ({"box": [[4, 6, 10, 20]]}, "xywh"),
        ({"box": [[9, 16, 10, 20]]}, "cxcywh"),
        ({"x": [9], "y": [16], "w": [10], "h": [20]}, "cxcywh"),
        ({"x_center": [9], "y_center": [16], "width": [10], "height": [20]}, None),
        ({"xmin": [4], "ymin": [6], "width": [10], "height": [20]}, None),
    ],
)
def test_corners_centres_and_sizes(columns, box_format):
    truth = frame("filename,width,height,xmin,ymin,xmax,ymax\na,512,512,4,6,14,26\n")
    found = {"image_id": ["a"], "confidence": [1]} | columns
    assert fme.evaluate_detection(truth, found, box_format=box_format)["map"].value == 1


LESIONS = {"case_id": [1, 2], "center": [[0, 0]] * 2, "diameter": [4, 4]}


def test_froc_refuses_what_it_cannot_use():
    marks = LESIONS | {"score": [1, 1]}
    with pytest.raises(ValueError, match="one class at a time"):
        fme.evaluate_froc(LESIONS | {"class": [1, 2]}, marks | {"class": [2, 1]}, cases=[1, 2])
    with pytest.raises(ValueError, match="no crowds"):
        fme.evaluate_froc(LESIONS | {"iscrowd": [0, 1]}, marks, cases=[1, 2])
    with pytest.raises(ValueError, match="min_iou="):
        fme.evaluate_froc(frame(RSNA), [], cases=list("abc"), distance=5)


@pytest.mark.parametrize(("dtype", "score"), [(np.float16, 0.1), (np.float32, 0.7)])
def test_froc_compares_in_the_precision_of_the_scores(dtype, score):
    assert float(dtype(score)) < score
    marks = LESIONS | {"score": np.array([score, 0], dtype)}
    report = fme.evaluate_froc(LESIONS, marks, cases=[1, 2], threshold=score)
    assert report["lesion_sensitivity"].value == 0.5
    maps = [np.eye(9) * score, np.eye(9, dtype=dtype) * dtype(score)]
    report = fme.evaluate_froc([np.eye(9)] * 2, maps, min_iou=1, min_score=score, threshold=score)
    assert report["lesion_sensitivity"].value == 1
