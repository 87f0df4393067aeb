"""The commands for masks, boxes and lesions, and their pages."""

import contextlib
import json
import re
import shlex
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest

import fastmedeval as fme
from fastmedeval.cli import imaging
from tests.boxes import as_table, scenes
from tests.cli.running import document, refusal, run
from tests.tasks.imaging.test_froc import simulate
from tests.tasks.imaging.test_segmentation import save, square
from tests.tasks.imaging.test_tables import RSNA, VINDR

EXAMPLES = [e for c in imaging.COMMANDS for e in re.findall(r"fastmedeval (.*)", c.__doc__)]


def write(name, table, **vectors):
    columns = {key: table[key] for key in table if key not in vectors}
    for key, names in vectors.items():
        columns |= dict(zip(names.split(), np.stack(table[key]).T, strict=True))
    pd.DataFrame(columns).to_csv(name, index=False)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    with contextlib.chdir(root := tmp_path_factory.mktemp("originals")):
        for case in range(30):
            for folder, shift in (("truth", 0), ("old", case % 7), ("new", case % 3)):
                save(Path(folder, f"{case}.nii.gz"), square(shift))
        write("cases.csv", {"case_id": range(29, -1, -1), "patient": np.arange(30) // 2})
        write("images.csv", {"image_id": range(1, 13), "patient": np.arange(12) // 2})
        truth, detections = scenes(0)
        Path("instances.json").write_text(json.dumps(truth))
        Path("results.json").write_text(json.dumps(detections))
        write("boxes.csv", as_table(truth["annotations"]), box="xmin ymin xmax ymax")
        write("found.csv", as_table(detections), box="xmin ymin xmax ymax")
        for name, table in zip(("lesions.csv", "marks.csv"), simulate(0), strict=True):
            write(name, table.assign(z=0), center="x y")
    return root


@pytest.fixture(autouse=True)
def _files(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path, dirs_exist_ok=True))


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_examples_run(example):
    result = run(*shlex.split(example), "--n-resamples", 64)
    assert result.exit_code == 0, result.stderr
    assert re.search("dice|map|cpm|pq", result.stdout)


def values(stored):
    return [(own["metric"], own["value"], own["low"]) for own in stored["estimates"]]


def test_commands_give_what_functions_give():
    expected = {
        "segmentation truth new --tolerance 1": fme.evaluate_segmentation(
            "truth", "new", tolerance=1
        ),
        "detection instances.json results.json": fme.evaluate_detection(*scenes(0)),
        "froc lesions.csv marks.csv --cases cases.csv": fme.evaluate_froc(
            *simulate(0), cases=range(29, -1, -1)
        ),
    }
    for command, report in expected.items():
        assert values(document(*command.split())) == values(report.to_dict())
    from_tables = document("detection", "boxes.csv", "found.csv")["estimates"][0]["value"]
    assert from_tables == fme.evaluate_detection(*scenes(0))["map"].value


def test_only_the_per_case_file_names_cases():
    for folder in ("truth", "old"):
        Path(folder, "6.nii.gz").rename(Path(folder, "Doe.nii.gz"))
    flags = "--per-case each.csv --html a.html --json a.json"
    assert "Doe" in run("segmentation", "truth", "old", *flags.split()).stdout
    assert pd.read_csv("each.csv").set_index("case").dice["Doe"] == 0.25
    assert "Doe" not in Path("a.html").read_text("utf-8") + Path("a.json").read_text()


def test_refusals():
    assert "need a table of --cases" in refusal("segmentation", "truth", "new", "--by", "site")
    assert "input" in refusal("segmentation", "truth", "new", "--json", "new/1.nii.gz")
    Path("new/1.nii.gz").unlink()
    assert "lacks the cases '1'" in refusal("segmentation", "truth", "new")
    write("cases.csv", {"case_id": range(25)})
    assert re.search(
        r"not in cases.*line", refusal("froc", "lesions.csv", "marks.csv", "--cases", "cases.csv")
    )


def first(command):
    stored = document(*command.split())
    return stored["estimates"][0]["value"], stored["samples"][0]["rows"]


def test_public_tables_of_boxes():
    Path("rsna.csv").write_text(RSNA)
    Path("vindr.csv").write_text(VINDR)
    Path("a.csv").write_text("patientId,x,y,width,height,confidence\na,,,,,\nb,5,5,20,30,1\n")
    Path("b.csv").write_text("image_id,class_id,x1,y1,x2,y2,score\nb,8.0,5,5,25,35,1\n")
    for flags in ("", "--id patientId --box x,y,width,height", "--box-format xywh"):
        assert first(f"detection rsna.csv a.csv {flags}") == (pytest.approx(51 / 101), 3)
    assert first("detection vindr.csv b.csv") == (0.5, 3)
    assert "the classes, or neither" in refusal("detection", "rsna.csv", "b.csv")
    Path("rsna.csv").write_text(RSNA + "d,1,1,,1,1\n")
    assert re.search("column 'width'.*line 6", refusal("detection", "rsna.csv", "a.csv"))


def test_sizes_are_never_taken_for_corners():
    Path("a.csv").write_text("image_id,box_x,box_y,box_w,box_h,score\n1,5,5,20,30,1\n")
    command = "detection a.csv a.csv --box box_*"
    assert "--box-format" in refusal(*command.split())
    assert first(f"{command} --box-format xywh") == (1, 1)


def test_cocos_names_in_a_table():
    names = {"label": "category_id", "crowd": "iscrowd"}
    expected = first("detection boxes.csv found.csv")
    for name in ("boxes.csv", "found.csv"):
        pd.read_csv(name).rename(columns=names).to_csv(name, index=False)
    assert first("detection boxes.csv found.csv") == expected


@pytest.mark.parametrize("header", ["", "seriesuid\n", "ID\n"])
@pytest.mark.parametrize("flags", ["", "--id seriesuid --center coordX,coordY,coordZ"])
def test_the_files_of_luna16(header, flags):
    Path("l.csv").write_text("seriesuid,coordX,coordY,coordZ,diameter_mm\n1.3.6,0,0,0,5\n")
    Path("m.csv").write_text("seriesuid,coordX,coordY,coordZ,probability\n1.3.6,0,1,0,0.5\n")
    Path("c.csv").write_text(header + "1.3.5\n1.3.6\n1.3.7\n")
    assert first(f"froc l.csv m.csv --cases c.csv {flags}") == (1, 3)


def test_an_unknown_header_is_no_case():
    write("cases.csv", {"examination": range(30)})
    command = "froc lesions.csv marks.csv --cases cases.csv"
    assert "looks like a header" in refusal(*command.split())


def test_an_encoding():
    text = "image_id,label,xmin,ymin,xmax,ymax,score\nСнимок,Узел,1,1,5,5,1\n"  # noqa: RUF001
    Path("a.csv").write_text(text, "cp1251")
    stored = document("detection", "a.csv", "a.csv", "--encoding", "cp1251")
    assert stored["estimates"][0]["label"] == "Узел"
    assert "1251" in " ".join(stored["notes"])


def test_channels():
    for name, shift in (("a.nii", 0), ("b.nii", 2)):
        mask = square(shift)[:, :, None]
        nibabel.save(nibabel.Nifti1Image(np.stack([1 - mask, mask], -1), np.eye(4)), name)
    assert "--channel-axis" in refusal("segmentation", "a.nii", "b.nii")
    assert first("segmentation a.nii b.nii --channel-axis 3") == (0.75, 1)


def test_from_submissions_to_a_leaderboard():
    Path("old/3.nii.gz").unlink()
    Path("dataset.json").write_text(json.dumps({"labels": {"background": 0, "organ": [1, 2]}}))
    write("fold.csv", {"case_id": range(20)})
    flags = "--labels dataset.json --cases fold.csv --subset --missing miss --rank dice,hd95"
    stored = document(
        "segmentation", "truth", "old", "new", "truth", *flags.split(), "--html", "a.html"
    )
    assert [row["model"] for row in stored["rankings"][0]["ranks"]] == ["truth", "new", "old"]
    assert (stored["samples"][0]["rows"], stored["estimates"][0]["label"]) == (20, "organ")
    assert "lacks 1 of 20 cases" in " ".join(stored["notes"])
    assert "Ranking by dice and hd95" in Path("a.html").read_text("utf-8")
    assert "--subset" in refusal("segmentation", "truth", "new", "--cases", "fold.csv")
    by_flag = document(
        "segmentation", "truth", "new", "--labels", "1+2=organ", "--predicted-labels", "1=organ"
    )
    assert values(by_flag) == values(document("segmentation", "truth", "new"))
