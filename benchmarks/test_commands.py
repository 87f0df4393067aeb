"""Whole processes: the start, and every command from a file to JSON."""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pytest
from scipy.special import softmax

import fastmedeval as fme
from benchmarks.inputs import SIZES, table
from benchmarks.tables import ROWS, duration, fill_cell, significant
from benchmarks.timing import best_time, once

BINARY = "evaluate --truth y --score new"
COMMANDS = {
    "`evaluate`": (BINARY, "y new"),
    "`evaluate`, patients": (f"{BINARY} --cluster patient", "y new patient"),
    "`evaluate`, UUIDs": (f"{BINARY} --cluster uuid", "y new uuid"),
    "`evaluate`, from CSV": (BINARY, "y new"),
    "`multiclass`": ("multiclass --truth grade --score p_*", "grade p_0 p_1 p_2 p_3"),
    "`multilabel`": ("multilabel --truth y_0,y_1 --score p_0,p_1", "y_0 y_1 p_0 p_1"),
    "`regression`": ("regression --truth age --score guess", "age guess"),
    "`survival`": ("survival --time weight --event y --score new --horizon 1", "weight y new"),
    "`pathway`": (
        "pathway --truth y --score new --first rater_old --second rater_new --arbiter rater_third "
        "--unarbitrated readers --threshold 0.1",
        "y new rater_old rater_new rater_third",
    ),
    "`retrieval`": ("retrieval --relevance y --score new --query date --k 10", "y new date"),
    "`readers`": ("readers --truth y --panel all=old,new,third", "y old new third"),
    "`agreement`": ("agreement --ratings rater_*", "rater_old rater_new rater_third"),
    "`by-rater`": (
        "by-rater --ratings rater_* --score new --metrics auroc",
        "rater_old rater_new rater_third new",
    ),
    "`check-splits`": ("check-splits --ids uuid --split site", "uuid site"),
    "`monitor`": ("monitor --truth y --score new --time date --start 2024-07-01", "y new date"),
}
# What any command must load before it reads.
START = "import fastmedeval.cli.job, pyarrow.csv, pyarrow.parquet"
READING = {}  # the seconds of that and of the last table read, by its rows and kind


def python(*arguments, folder=None, **environment):
    command = [sys.executable, *map(str, arguments)]
    options = {"cwd": folder, "env": os.environ | environment, "capture_output": True}
    return subprocess.run(command, check=True, **options).stdout


# The others take the least time beyond their reading.
AT_SCALE = ("evaluate", "multiclass", "regression", "survival", "check-splits")


@pytest.mark.parametrize(
    ("n", "case"),
    [(SIZES[1], case) for case in COMMANDS]
    + [(SIZES[-1], case) for case, (line, _) in COMMANDS.items() if line.startswith(AT_SCALE)],
)
def test_commands(tmp_path, n, case):
    (name, *flags), columns = map(str.split, COMMANDS[case])
    kind = "csv" if "CSV" in case else "parquet"
    write = pyarrow.csv.write_csv if kind == "csv" else pyarrow.parquet.write_table
    write(pyarrow.table(table(n)[columns]), tmp_path / "table")
    reader = "pyarrow.csv.read_csv" if kind == "csv" else "pyarrow.parquet.read_table"
    ours = partial(
        python, "-m", "fastmedeval", name, "table", *flags, "--json", "out", folder=tmp_path
    )
    read = partial(python, "-c", f"{START}; {reader}('table')", folder=tmp_path)
    if n == SIZES[-1] or (n, kind) not in READING:  # a small table's columns make no difference
        READING[n, kind] = best_time(read)
    own, reading = once(ours), READING[n, kind]
    fill_cell("commands", case, f"{n:,}", f"{duration(own)}, {significant(own / reading)}x")
    assert json.loads((tmp_path / "out").read_text())["format_version"] == 1
    (tmp_path / "table").unlink()


ON_PUBLIC_DATA = {
    "`multilabel`, CheXNet's 14 findings, patients": "multilabel chexnet/predictions.csv "
    "--truth y_* --score prob_* --cluster patient_id",
    "`values` with a ranking, 7 models of 1,440 breasts": "values mammo/nyu_reader_study.csv "
    "--value AI_* --better higher --rank mean",
    "`segmentation`, a TotalSegmentator case": "segmentation seg/totalseg_ref.nii.gz "
    "seg/totalseg_pred.nii.gz --tolerance 2",
    "`instances`, a spine": "instances spine/ref.nii.gz spine/pred.nii.gz --instances labels",
    "`detection`, 100 images of COCO": "detection coco/instances_val2014_100.json "
    "coco/instances_val2014_fakebbox100_results.json",
    "`froc`, LUNA16": "froc luna16/nodules.csv luna16/detections.csv --cases luna16/scans.csv "
    "--ignore luna16/excluded.csv",
}


@pytest.mark.parametrize("work", ON_PUBLIC_DATA)
def test_public_data(tmp_path, reference_folder, work):
    command, saved = partial(python, "-m", "fastmedeval", folder=reference_folder), tmp_path / "out"
    own = best_time(partial(command, *ON_PUBLIC_DATA[work].split(), "--json", saved))
    assert fme.load(saved).estimates
    fill_cell("public", work, "Time", duration(own))
    fill_cell("public", work, "`show` of its JSON", duration(once(partial(command, "show", saved))))


def _classes(n_rows, n_classes):
    rng = np.random.default_rng(0)
    truth = rng.permutation(n_rows) % n_classes
    scores = rng.standard_normal((n_rows, n_classes), np.float32)
    scores[np.arange(n_rows), truth] += 4
    return pd.DataFrame(softmax(scores, axis=1)).add_prefix("p_").assign(y=truth)


PAGES = {
    "10,000,000 rows": (BINARY, lambda: table(SIZES[-1])[["y", "new"]]),
    "The same, with patients and a threshold": (
        f"{BINARY} --cluster patient --threshold 0.1",
        lambda: table(SIZES[-1])[["y", "new", "patient"]],
    ),
    "300 classes, 20,000 rows": (
        "multiclass --truth y --score p_*",
        lambda: _classes(20_000, 300),
    ),
}


@pytest.mark.parametrize("case", PAGES)
def test_pages(tmp_path, case):
    name, *flags = PAGES[case][0].split()
    PAGES[case][1]().to_parquet(tmp_path / "table", index=False)
    command = partial(python, "-m", "fastmedeval", name, "table", *flags, folder=tmp_path)
    data, page = (best_time(partial(command, form, "out")) for form in ("--json", "--html"))
    assert "<figure>" in (tmp_path / "out").read_text("utf-8")
    ROWS["pages"].append(
        {
            "Work": case,
            "To JSON": duration(data),
            "To HTML": duration(page),
            "HTML / JSON": significant(page / data),
        }
    )


ONE_AUROC = """
import numpy as np
from {}.metrics import roc_auc_score
rng = np.random.default_rng(0)
print(round(roc_auc_score(rng.integers(0, 2, 1000), rng.random(1000)), 12))
"""


def test_start(tmp_path):
    ours, theirs = (("-c", ONE_AUROC.format(name)) for name in ("fastmedeval", "sklearn"))
    assert python(*ours) == python(*theirs)
    familiar = best_time(partial(python, *theirs))
    runs = {
        "One AUROC, first run": (ours, "one", 1.7),
        "One AUROC, later runs": (ours, "one", 1),
        "The demo, first run": (("-m", "fastmedeval", "demo"), "demo", 6),
        "The demo, later runs": (("-m", "fastmedeval", "demo"), "demo", None),
        "`fastmedeval --help`": (("-m", "fastmedeval", "--help"), "demo", None),
    }
    for work, (arguments, cache, goal) in runs.items():
        own = once(partial(python, *arguments, NUMBA_CACHE_DIR=str(tmp_path / cache)))
        fill_cell("start", work, "Time", duration(own))
        fill_cell("start", work, "scikit-learn's times", significant(own / familiar))
        missed = ", missed" * bool(goal and own > goal * familiar)
        fill_cell("start", work, "Goal", f"{goal} at most{missed}" if goal else "")
