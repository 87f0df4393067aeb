"""Flags that name classes, meanings, models and thresholds, and the messages about them."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import fastmedeval as fme
from fastmedeval.cli.app import app
from fastmedeval.cli.wording import for_command
from tests.cli.running import of, refusal, run
from tests.cohorts import A as NEW
from tests.cohorts import B as OLD
from tests.cohorts import Y

BINARY = "evaluate a.csv --truth y --metrics auroc"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("a.csv", id=range(6), y=Y, old=OLD, new=NEW)
    write("first.csv", id=range(6), p=OLD)
    write("second.csv", id=range(5, -1, -1), p=NEW[::-1])


def write(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def error(command):
    return refusal(*shlex.split(command))


def values(command, key="model"):
    return {row[key]: row["value"] for row in of(command)["estimates"]}


def accuracy(flags, path="c.csv"):
    return of(f"multiclass {path} --metrics accuracy {flags}")["estimates"][0]["value"]


@pytest.mark.parametrize("word", ["none", "None", "NA"])
@pytest.mark.parametrize("drop", ["", "--drop-missing"])
def test_a_class_may_be_named_like_a_missing_value(word, drop):
    write("c.csv", y=[word, "mild", "mild", "severe"], p=[word, "mild", "severe", "severe"])
    assert accuracy(f"--truth y --score p --labels {word},mild,severe {drop}") == 0.75
    if word != "NA":
        for command in ("multiclass c.csv --truth y --score p", "agreement c.csv --ratings y,p"):
            message = error(f"{command} {drop}")
            assert "--labels" in message
            assert "--drop-missing" not in message
    assert accuracy("--truth y --score p --labels mild,severe --drop-missing") == 2 / 3


def test_none_may_be_one_of_two_classes():
    write("c.csv", y=np.where(Y, "cancer", "None"), p=NEW)
    command = "evaluate c.csv --truth y --score p --pos-label cancer --metrics auroc --drop-missing"
    assert values(command) == {None: pytest.approx(8 / 9)}


def test_classes_with_decimals_are_codes():
    write("c.csv", y=["250.1", "250.10", "401", "V45"], p=["250.1", "250.1", "401.0", "v45"])
    assert accuracy("--truth y --score p") == 0.75
    write("c.csv", y=[0, 1, 2], p=[0.2, 0.7, 0.9])
    assert "continuous" in error("multiclass c.csv --truth y --score p")


def test_columns_of_scores_are_matched_by_name():
    eye = np.eye(3)
    write("c.csv", y=["mild", "normal", "severe"], p_mild=eye[0], p_normal=eye[1], p_severe=eye[2])
    flags = "--truth y --score p_mild,p_normal,p_severe --labels normal,mild,severe"
    assert accuracy(flags) == 1
    assert "'p_mild' for 'mild'" in str(of(f"multiclass c.csv {flags}")["notes"])
    assert accuracy(f"{flags} --by-position") == 1 / 3
    write(
        "c.csv", y=["benign", "in situ", "invasive"], invasive=eye[2], benign=eye[0], in_situ=eye[1]
    )
    assert accuracy("--truth y --score invasive,benign,in_situ") == 1


def test_a_partial_match_is_an_error():
    eye = np.eye(3)
    write(
        "c.csv",
        y=["normal", "benign", "cancer"],
        p_normal=eye[0],
        p_benign=eye[1],
        p_malignant=eye[2],
    )
    message = error("multiclass c.csv --truth y --score p_*")
    assert "--by-position" in message
    assert "to_numpy" not in message
    assert "needs --labels" in error("multiclass c.csv --truth y --score p_* --by-position")
    assert accuracy("--truth y --score p_* --labels normal,benign,cancer --by-position") == 1


def test_one_hot_truth_and_lists_of_scores():
    eye = np.eye(3)
    write("c.csv", MEL=eye[0], NV=eye[1], BCC=eye[2], p_BCC=eye[2], p_MEL=eye[0], p_NV=eye[1])
    assert accuracy("--truth MEL,NV,BCC --score p_*") == 1
    assert accuracy("--truth p_* --score MEL,NV,BCC") == 1
    pd.DataFrame({"y": [2, 0, 1], "p": eye[[2, 0, 1]].tolist()}).to_parquet("c.parquet")
    assert accuracy("--truth y --score p", "c.parquet") == 1


def test_one_finding():
    write("c.csv", y_mass=Y, p_mass=NEW)
    found = values("multilabel c.csv --truth y_* --score p_* --metrics auroc", "label")
    assert found["mass"] == pytest.approx(8 / 9)
    assert "y_mass" in values("multilabel c.csv --truth y_mass --score p_mass", "label")


@pytest.mark.parametrize(
    ("flags", "truth"),
    [
        ("--as-positive -1 --as-negative blank", [0, 0, 1, 1, 1, 1]),
        ("--as-negative -1,blank", [0, 0, 0, 1, 0, 1]),
        ("--as-unknown -1 --as-negative blank", [0, 0, None, 1, None, 1]),
        ("--as-positive -1 --as-unknown blank", [0, None, 1, 1, 1, 1]),
    ],
)
def test_uncertain_and_blank_labels(flags, truth):
    write("c.csv", y_a=[0, None, -1, 1, -1, 1], y_b=Y, p_b=NEW, p_a=NEW)
    known = [row for row, own in enumerate(truth) if own is not None]
    rows = [truth[row] for row in known], [NEW[row] for row in known]
    expected = fme.evaluate(*rows, metrics="auroc")["auroc"].value
    found = of(f"evaluate c.csv --truth y_a --score p_a --metrics auroc {flags}")
    assert found["estimates"][0]["value"] == expected
    assert any("y_a is -1" in note and note.endswith(": 2.") for note in found["notes"])
    found = values(f"multilabel c.csv --truth y_* --score p_* --metrics auroc {flags}", "label")
    assert (found["a"], found["b"]) == (expected, pytest.approx(8 / 9))


def test_every_value_needs_a_meaning():
    write("c.csv", y=[1, None, -1, 1], z=[1, 0, -1, 1], p=range(4))
    assert "It is '-1.0'" in error("evaluate c.csv --truth y --score p --as-negative blank")
    assert "missing value" in error("evaluate c.csv --truth y --score p --as-negative -1")
    assert "--as-unknown" in error("evaluate c.csv --truth z --score p")
    assert "two meanings" in error(
        "evaluate c.csv --truth z --score p --as-negative -1 --as-unknown -1"
    )
    assert "--drop-missing" not in error("multilabel c.csv --truth y --score p")


COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_no_repeated_flag_is_dropped(name):
    for flag in COMMANDS[name].params:
        if flag.opts[0].startswith("--") and not (flag.multiple or flag.is_flag):
            result = run(name, flag.opts[0], "1", f"{flag.opts[-1]}=2")
            assert result.exit_code == 2
            assert f"{flag.opts[0]} is given 2 times" in result.stderr


@pytest.mark.parametrize(
    "flags", ["--bands old=2 --bands old=3", "--by id --reference id=1 --reference id=2"]
)
def test_no_column_gets_two_settings(flags):
    assert "given twice" in error(f"{BINARY} --score new {flags}")


def test_each_file_of_predictions_is_a_model():
    files = "--on id --predictions first.csv --predictions"
    expected = fme.evaluate(Y, {"first": OLD, "second": NEW}, baseline="first", metrics="auroc")
    assert of(f"{BINARY} --score p {files} second.csv --baseline first") == expected.to_dict()
    assert list(values(f"{BINARY} --score p {files} ai=second.csv")) == ["first", "ai"]
    assert "must be one of" in error(f"{BINARY} --score p {files} second.csv --baseline p")
    assert "one name" in error(f"{BINARY} --score p {files} first.csv")
    assert "no column 'p'" in error(f"{BINARY} --score p {files} a.csv")
    for command in ("regression", "multiclass", "multilabel"):
        found = of(f"{command} a.csv --truth y --score p {files} second.csv --baseline first")
        assert {row["model"] for row in found["estimates"]} == {"first", "second"}
    assert "takes one model" in error(f"by-rater a.csv --ratings y --score p {files} second.csv")


def test_files_in_the_same_order():
    write("b.csv", p=NEW)
    command = f"{BINARY} --score p --predictions b.csv"
    assert "--same-order" in error(command)
    assert values(f"{command} --same-order") == {None: pytest.approx(8 / 9)}
    write("b.csv", p=NEW[1:])
    assert "a.csv has 6 rows, but b.csv has 5" in error(f"{command} --same-order")


@pytest.mark.parametrize(
    "command",
    [
        f"{BINARY} --score old --score new --baseline OLD",
        "regression a.csv --truth y --score old,new --baseline ' Old'",
        "multilabel a.csv --truth y --score old=OLD --score new --baseline ol*",
    ],
)
def test_a_baseline_spelt_otherwise_is_no_further_model(command):
    found = of(command)
    assert {row["model"] for row in found["estimates"]} == {"old", "new"}
    assert {row["model"] for row in found["differences"]} == {"new"}


@pytest.mark.parametrize("command", ["evaluate", "multilabel"])
def test_a_threshold_for_each_model(command):
    command += " a.csv --truth y --metrics sensitivity --score new"
    for flags in ("--threshold old=4 --threshold new=3", "--threshold 3 --threshold old=4"):
        assert values(f"{command} --score old {flags}") == {"old": 1 / 3, "new": 1}
    assert values(f"{command} --threshold new=5") == {None: 2 / 3}
    assert "Did you mean 'new'" in error(f"{command} --score old --threshold nwe=5")


def test_a_threshold_for_each_side_of_a_reader_study():
    write("c.csv", y=Y, r1=OLD, r2=NEW, ai=np.divide(NEW, 10))
    ratings = {"doctors": {"r1": OLD, "r2": NEW}, "ai": np.divide(NEW, 10)}
    cuts = {"doctors": 3.0, "ai": 0.5}
    expected = fme.evaluate_readers(Y, ratings, metric="sensitivity", threshold=cuts)
    command = "readers c.csv --truth y --panel doctors=r* --score ai --metric sensitivity"
    assert of(f"{command} --threshold doctors=3 --threshold ai=0.5") == expected.to_dict()
    assert "given twice" in error(f"{command} --threshold 3 --threshold 0.5")


def test_errors_keep_the_users_names():
    write("n_jobs.csv", y=[0, 1], min_score=[1, None], pos_label=["a", 1])
    message = error("evaluate n_jobs.csv --truth y --score min_score")
    assert "column 'min_score'" in message
    assert "of n_jobs.csv" in message
    assert "column 'pos_label'" in error("evaluate n_jobs.csv --truth y --score pos_label")


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        ("it needs k=, such as k=10", "it needs --k, such as --k 10"),
        ("the labels' pos_label is 'k=1'", "the labels' --pos-label is 'k=1'"),
        ("pass labels= or min_score=", "pass labels= or min_score="),
        ("out/k=1/a.csv is empty", "out/k=1/a.csv is empty"),
        ("a gap. It is 'a. --b'. --drop-missing leaves it out", "a gap. It is 'a. --b'"),
    ],
)
def test_messages_name_only_the_commands_flags(message, worded):
    assert for_command(message, {"--k", "--pos-label"}, ()) == worded


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize("redirection", [">&-", ""])
def test_a_closed_standard_output(redirection):
    reading, writing = os.pipe()
    os.close(reading)
    command = f"{shlex.quote(sys.executable)} -m fastmedeval {BINARY} --score new --json out.json"
    environment = os.environ | {"PYTHONPATH": str(Path(fme.__file__).parents[1])}
    result = subprocess.run(
        f"{command} {redirection}",
        shell=True,
        stdout=writing,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
    )
    os.close(writing)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Error: cannot write to standard output")
    assert Path("out.json").exists()
