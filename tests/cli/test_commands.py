import gzip
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fastmedeval as fme
from tests.cli.running import run

CLEAN = """patient,cancer,score,city
007,0,0.1,Zürich
007,0,0.25,Zürich
7,0,0.4,Genève
7,1,0.3,Genève
8,1,0.5,Zürich
9,1,0.6,Zürich
"""
COLUMNS = ["--truth", "cancer", "--score", "score", "--cluster", "patient"]


@pytest.fixture
def evaluate(tmp_path):
    def call(content, *arguments, name="scores.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return run("evaluate", tmp_path / name, *COLUMNS, *arguments)

    return call


@pytest.fixture(scope="module")
def expected():
    patients = ["007", "007", "7", "7", "8", "9"]
    return fme.evaluate(
        [0, 0, 0, 1, 1, 1], [0.1, 0.25, 0.4, 0.3, 0.5, 0.6], cluster=patients
    ).to_dict()


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "title": "Cancer study, 2024\n\n" + CLEAN,
    "empty rows": CLEAN.replace("8,1", ",,,\n\n  \n8,1") + ",,,\n",
    "spaces and case": CLEAN.replace(",", " , ").replace("cancer", "Cancer"),
    "yes and no": CLEAN.replace(",0,", ",No,").replace(",1,", ",YES,"),
    "true and false": CLEAN.replace(",0,", ",FALSE,").replace(",1,", ",True,"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them(evaluate, expected, content):
    found = json.loads(evaluate(content, "--json", "-").stdout)
    found["notes"] = [note for note in found["notes"] if "was read as" not in note]
    assert found == expected


def test_parquet_gzip_and_standard_input(evaluate, expected, tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN, encoding="utf-8")
    parquet = pd.read_csv(tmp_path / "clean.csv", dtype={"patient": str})
    parquet = parquet.astype({"patient": "category"}).to_parquet()
    for result in (
        evaluate(parquet, "--json", "-", name="scores.parquet"),
        evaluate(gzip.compress(CLEAN.encode()), "--json", "-", name="scores.csv.gz"),
        run("evaluate", "-", *COLUMNS, "--json", "-", input=CLEAN),
    ):
        assert json.loads(result.stdout) == expected


def test_named_classes(evaluate, expected):
    content = CLEAN.replace(",0,", ",benign,").replace(",1,", ",Malignant,")
    assert "--pos-label" in evaluate(content).stderr
    assert (
        json.loads(evaluate(content, "--pos-label", "malignant", "--json", "-").stdout) == expected
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (CLEAN.splitlines()[0], "a header but no rows"),
        (CLEAN.replace("score", "scores"), "no column 'score'. Did you mean 'scores'"),
        (CLEAN.replace("city", "score"), "2 columns are named 'score'"),
        (
            "Title\n\n" + CLEAN.replace("7,0,0.4", "\n7,0,"),
            "1 missing value; the first is in line 7",
        ),
        (CLEAN.replace("7,0,0.4", ",,"), "missing value; the first is in line 4"),
        (CLEAN.replace("0.4", "high"), "scores.csv. It is 'high'"),
        (CLEAN.replace("0.4", "inf"), "column 'score' has 1 missing (NaN) or infinite value"),
        (CLEAN.replace("0.4", "0,4"), "line 4 has 5 fields, but the header has 4"),
        (CLEAN.replace("0.4", '"1,400"'), "ambiguous number"),
        (CLEAN.replace("0.4,", '0.4,"'), "line 4 has a quotation mark that is not closed"),
        (CLEAN.replace("8,1", "8,2"), "column 'cancer' must be binary"),
    ],
)
def test_bad_files_get_one_message(evaluate, content, message):
    result = evaluate(content)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_json_file_never_replaces_the_input(evaluate, expected, tmp_path):
    assert "is the input" in evaluate(CLEAN, "--json", tmp_path / "scores.csv").stderr
    assert (tmp_path / "scores.csv").read_text(encoding="utf-8") == CLEAN
    assert "0.8889" in evaluate(CLEAN, "--json", tmp_path / "out.json").stdout
    assert json.loads((tmp_path / "out.json").read_text()) == expected


def test_missing_file(tmp_path):
    assert "No such file" in run("evaluate", tmp_path / "absent.csv", *COLUMNS).stderr


def test_demo():
    result = run("demo", "--n-resamples", 64)
    assert "Simulated" in result.stdout
    assert "1,000,000 rows in 250,000 clusters" in result.stdout


def test_help_loads_no_statistics():
    command = [sys.executable, "-X", "importtime", "-m", "fastmedeval", "evaluate", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--cluster" in result.stdout
    assert "numpy" not in result.stderr


def test_chexnet(reference_folder):
    columns = "--truth y_Effusion --score prob_Effusion --cluster patient_id"
    result = run("evaluate", reference_folder / "chexnet/predictions.csv", *columns.split())
    assert "22,433 rows in 6,187 clusters" in result.stdout
    assert "0.8827" in result.stdout


def test_the_docs_hold_the_current_catalogue():
    page = Path(__file__).parents[2] / "docs" / "metrics.md"
    assert run("metrics", "--markdown").stdout in page.read_text(encoding="utf-8")
    assert "partial_auroc:LOW:HIGH" in run("metrics").stdout


def test_models_thresholds_and_curves(evaluate):
    content = CLEAN.replace("city", "old").replace("Zürich", "0.2").replace("Genève", "0.7")
    options = (
        "--baseline old --threshold 0.3 --threshold youden --metrics ppv,npv --curves --json -"
    )
    document = json.loads(evaluate(content, *options.split()).stdout)
    gaps = {(row["metric"], row["threshold"]): row["value"] for row in document["differences"]}
    assert gaps["ppv", 0.3] == pytest.approx(3 / 4 - 1 / 2)
    assert len(gaps) == 4
    header, *rows = content.splitlines(keepends=True)
    enough = json.loads(evaluate("".join([header, *rows * 10]), *options.split()).stdout)
    assert (len(document["curves"]), len(enough["curves"])) == (0, 14)


def test_groups(evaluate):
    content = CLEAN.replace("9,1,0.6,Zürich", "9,1,0.6,").replace("Genève", "NA")
    content = content.replace("Zürich", "Zu\u0308rich", 1)  # the same name, composed otherwise
    document = json.loads(evaluate(content, "--by", "city", "--json", "-").stdout)
    found = [(sample["group"], sample["rows"]) for sample in document["samples"][1:]]
    assert found == [("NA", 2), ("Zürich", 3), (None, 1)]
