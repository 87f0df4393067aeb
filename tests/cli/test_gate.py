"""`--require` never passes because a model is worse, and every p-value names its test."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.cli.running import document, refusal, run


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    y, noise = np.arange(600) % 2, rng.normal(size=(3, 600))
    signals = {"good": 2.1 * y + noise[0], "poor": 0.4 * y + noise[1]}
    signals["twin"] = signals["good"] + 0.02 * noise[2]
    columns = {name: expit(own - own.mean()) for name, own in signals.items()}
    pd.DataFrame({"y": y, "raw": signals["good"], **columns}).to_csv(
        tmp_path / "t.csv", index=False
    )
    return tmp_path / "t.csv"


def compare(table, model, baseline):
    return "evaluate", table, "--truth", "y", "--score", model, "--baseline", baseline


@pytest.mark.parametrize("metric", ["auroc", "auc", "brier"])
@pytest.mark.parametrize(
    "flags", ["", "--margin 0.02", "--alternative greater", "--alternative less"]
)
def test_a_worse_model_fails(table, metric, flags):
    gate = "--require", f"difference.{metric}.pvalue<0.05"
    result = run(*compare(table, "poor", "good"), *gate, *flags.split())
    assert result.exit_code == 3
    assert "the model is worse" in result.stderr


@pytest.mark.parametrize(
    ("model", "baseline", "flags", "bound", "status"),
    [
        ("good", "poor", "", "<0.05", 0),
        ("good", "poor", "--alternative greater", "<0.05", 0),
        ("twin", "good", "", "<0.05", 3),
        ("twin", "good", "--margin 0.05", "<0.05", 0),
        ("poor", "good", "--margin 0.02", ">0.05", 3),
        ("poor", "good", "--alternative greater", ">0.05", 3),
        ("good", "poor", "--alternative less", ">0.05", 0),
    ],
)
def test_the_gate_follows_the_hypothesis(table, model, baseline, flags, bound, status):
    gate = "--require", f"difference.auroc.pvalue{bound}"
    assert run(*compare(table, model, baseline), *gate, *flags.split()).exit_code == status


def test_a_metric_without_a_better_side_needs_one(table):
    gate = "--require", "difference.calibration_slope.pvalue<0.05"
    assert "which way" in refusal(*compare(table, "poor", "good"), *gate)


def test_a_model_without_the_metric_fails(table):
    arguments = "evaluate", table, "--truth", "y", "--score", "good", "--require", "brier<0.5"
    assert run(*arguments).exit_code == 0
    assert run(*arguments, "--score", "raw").exit_code == 3


def test_every_form_names_the_margin_and_the_side(table, tmp_path):
    readers = "readers", table, "--truth", "y", "--panel", "r=good,poor", "--score", "twin"
    for command in (compare(table, "twin", "good"), readers):
        page, text = tmp_path / "page.html", tmp_path / "page.md"
        result = run(*command, "--margin", "0.02", "--html", page, "--markdown", text)
        for form in (result.stdout, page.read_text(), text.read_text()):
            words = " ".join(form.split())
            assert "one-sided test of non-inferiority with a margin of 0.02" in words
            assert "P-values are two-sided" not in words
        stored = json.dumps(document(*command, "--margin", "0.02"))
        assert '"alternative": "greater", "null_value": -0.02' in stored
    assert "greater,-0.02" in run(*readers, "--margin", "0.02", "--csv", "-").stdout
