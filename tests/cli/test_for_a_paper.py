"""Flags that give what a paper needs: further comparisons, and files for its editor."""

import csv
import io

import docx
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from statsmodels.stats.contingency_tables import mcnemar

import fastmedeval as fme
from tests.cli.running import document, refusal, run

RNG = np.random.default_rng(16)
Y = RNG.random(600) < 0.3
ROWS = pd.DataFrame(
    {"y": 1 * Y, "old": RNG.normal(Y), "new": RNG.normal(1.5 * Y), "arm": ["ai", "usual"] * 300}
)
ONE = ["evaluate", "a.csv", "--truth", "y", "--score", "new", "--threshold", "0.5"]
TWO = [*ONE, "--baseline", "old"]
FOUND = ROWS[Y][["new", "old"]] >= 0.5


@pytest.fixture(autouse=True)
def _file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("a.csv", index=False)


def test_ratios_and_mcnemar():
    saved = document(*TWO, "--ratio", "recall,ppv", "--mcnemar", "sensitivity")
    assert [ratio["metric"] for ratio in saved["ratios"]] == ["sensitivity", "ppv"]
    assert saved["ratios"][0]["value"] == approx(FOUND.new.mean() / FOUND.old.mean())
    expected = mcnemar(pd.crosstab(FOUND.new, FOUND.old)).pvalue
    assert saved["mcnemar"][0]["pvalue"] == approx(expected)
    assert "needs --baseline" in refusal(*ONE, "--ratio", "ppv")
    assert "share of the same rows" in refusal(*TWO, "--mcnemar", "auroc")
    assert "Did you mean 'ppv'" in refusal(*TWO, "--ratio", "pppv")


def test_trial_arms_are_compared_with_the_control():
    flags = "--metrics", "sensitivity,recall_rate", "--arms", "arm=usual", "--margin", 0.1
    first, second = document(*ONE, *flags)["arms"]
    ai, usual = (FOUND.new[ROWS.arm[Y] == arm].mean() for arm in ("ai", "usual"))
    assert (first["difference"]["value"], first["ratio"]["value"]) == approx(
        (ai - usual, ai / usual)
    )
    assert (first["difference"]["null_value"], second["difference"]["null_value"]) == (-0.1, 0)
    assert "non-inferiority with a margin of 0.1" in " ".join(run(*ONE, *flags).stdout.split())
    assert "as in arm=usual" in refusal(*ONE, "--arms", "arm")
    assert "no reference group 'none'" in refusal(*ONE, "--arms", "arm=none")


def test_differences_go_to_csv():
    rows = list(csv.DictReader(io.StringIO(run(*TWO, "--differences", "-").stdout)))
    values = {row["metric"]: float(row["value"]) for row in rows}
    assert values["sensitivity"] == approx(FOUND.new.mean() - FOUND.old.mean())


def test_a_saved_result_gives_the_same_page_and_every_file(tmp_path):
    run(*TWO, "--ratio", "ppv", "--curves", "--json", "a.json", "--markdown", "a.md", "--digits", 2)
    flags = (
        "--docx b.docx --latex b.tex --markdown b.md --digits 2 --figures out --figure-format svg"
    )
    assert run("show", "a.json", *flags.split()).exit_code == 0
    assert (tmp_path / "b.md").read_text("utf-8") == (tmp_path / "a.md").read_text("utf-8")
    assert "Ratios" in [paragraph.text for paragraph in docx.Document("b.docx").paragraphs]
    assert r"\begin{longtable}" in (tmp_path / "b.tex").read_text("utf-8")
    assert "AUROC (95% CI)" in (tmp_path / "out" / "01-roc.svg").read_text("utf-8")
    assert fme.load("a.json").get("sensitivity", model="new").fraction == (FOUND.new.sum(), Y.sum())


def test_what_cannot_be_written_is_refused():
    assert "standard output" in refusal(*ONE, "--docx", "-")
    assert "it is a file" in refusal(*ONE, "--figures", "a.csv")
