"""The commands for masks, boxes and lesions, and their pages."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmedeval as fme
from fastmedeval.cli import imaging
from tests.boxes import as_table, scenes
from tests.cli.running import document, refusal, run
from tests.tasks.imaging.test_froc import simulate
from tests.tasks.imaging.test_segmentation import save, square

EXAMPLES = [e for c in imaging.COMMANDS for e in re.findall(r"fastmedeval (.*)", c.__doc__)]


def write(name, table, **vectors):
    columns = {key: table[key] for key in table if key not in vectors}
    for key, names in vectors.items():
        columns |= dict(zip(names.split(), np.stack(table[key]).T, strict=True))
    pd.DataFrame(columns).to_csv(name, index=False)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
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


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_examples_run(example):
    result = run(*shlex.split(example))
    assert result.exit_code == 0, result.stderr
    assert re.search("dice|map|cpm", result.stdout)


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
