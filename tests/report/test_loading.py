import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

import fastmedeval as fme
from fastmedeval.results import tables
from fastmedeval.simulate import screening_cohort
from tests.cli.running import run

STORED = Path(__file__).parents[1] / "stored"
DATA = screening_cohort(20_000)
Y, MODELS = DATA["cancer"], {name: DATA[name] for name in ("old", "new")}


def reopened(result, folder):
    result.to_json(folder / "saved.json")
    return fme.load(folder / "saved.json")


@pytest.fixture(scope="module")
def study():
    site = np.array(["old", "B", None], object)[DATA["patient"] % 3]  # one is named like a model
    by = {"site": site, "both": fme.crossed(DATA["sex"], DATA["patient"] % 2)}
    options = {"cluster": DATA["patient"], "by": by, "reference": {"site": "old"}, "curves": "roc"}
    return fme.evaluate(Y, MODELS, baseline="old", threshold=0.02, n_resamples=64, **options)


@pytest.mark.parametrize("name", ["binary", "multiclass", "segmentation"])
def test_files_of_the_first_format_open_whole(name):
    path = STORED / f"{name}.v1.json"
    report, document = fme.load(path), json.loads(path.read_text("utf-8"))
    assert report.to_dict() == document
    for key in document.keys() - {"format_version"}:
        assert tables.strict(getattr(report, key)) == document[key]
    assert report.estimates[0].title in ("AUROC", "Dice")
    assert "fastmedeval 0.2.0" in report.to_html()


def test_counts_of_the_first_format_open():
    counts = pickle.loads((STORED / "score_counts.v1.pickle").read_bytes())
    assert counts.evaluate()["auroc"].value == approx(0.846899664147775, rel=1e-14)


def test_an_opened_report_answers_like_the_original(study, tmp_path):
    report = reopened(study, tmp_path)
    assert (report.to_text(), report.to_markdown()) == (study.to_text(), study.to_markdown())
    assert report.to_csv(table="differences") == study.to_csv(table="differences")
    for which in (
        {},
        {"group": ("site", None)},
        {"group": ("site", "B"), "model": "new"},
        {"group": ("site", "B"), "model": "old"},
        {"group": ("both", ("F", 1))},
    ):
        found, expected = (own.difference("auroc", **which) for own in (report, study))
        assert (found.value, found.pvalue) == (expected.value, expected.pvalue)
    sites = (own.sites("auroc", "site", model="new").to_dict() for own in (report, study))
    assert next(sites) == next(sites)
    assert report.plot("roc", ax=Figure().subplots()).get_ylabel() == "Sensitivity"


@pytest.mark.parametrize(
    "ask",
    [
        lambda report: report.ratio("auroc"),
        lambda report: report.difference("auroc", margin=0.05),
        lambda report: report.difference("auroc", group=("site", None), reference="B"),
        lambda report: report.worst_group("auroc", "site", model="new"),
    ],
)
def test_what_a_file_cannot_tell_is_refused(study, ask, tmp_path):
    with pytest.raises(KeyError, match="evaluate again"):
        ask(reopened(study, tmp_path))


@pytest.mark.parametrize(("ci", "slack"), [("delong", 1e-12), ("auto", 0.01)])
def test_opened_reports_can_be_compared(ci, slack, tmp_path):
    halves = [fme.evaluate(Y[i::2], DATA["new"][i::2], metrics="auroc", ci=ci) for i in (0, 1)]
    expected = fme.unpaired_difference(*(half["auroc"] for half in halves))
    found = fme.unpaired_difference(*(reopened(half, tmp_path)["auroc"] for half in halves))
    assert (found.low, found.high) == approx((expected.low, expected.high), abs=slack)
    assert found.pvalue == approx(expected.pvalue, abs=5 * slack)


def test_every_kind_of_result_opens_as_itself(study, tmp_path):
    days = np.datetime64("2025-01-01") + np.arange(len(Y)) // 200
    findings = np.c_[Y, DATA["age"] > 60], np.c_[DATA["new"], DATA["old"]]
    for result in (
        fme.monitor(Y, DATA["new"], time=days, start="2025-03-01"),
        fme.evaluate_readers(Y, {"panel": MODELS, "model": DATA["age"]}),
        fme.check_splits([1, 1, 2, 3], ["train", "test", "test", "train"]),
        fme.evaluate_multilabel(*findings, metrics="auroc", average="micro"),
        fme.evaluate(Y, MODELS, metrics="auroc", best_by="auroc", n_resamples=64),
        study.sites("auroc", "site", model="new"),
        study.fairness("site", model="new"),
    ):
        opened = reopened(result, tmp_path)
        assert isinstance(opened, type(result))
        assert (opened.to_dict(), repr(opened)) == (result.to_dict(), repr(result))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:900], "not JSON, or is cut short"),
        (lambda text: "[1]", "no format_version"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "upgrade"),
        (lambda text: text.replace('"low"', '"lo"'), "damaged: it lacks 'low'"),
        (lambda text: text.replace('"value": 0.8125', '"value": "high"'), "where a number"),
        (lambda text: text.replace('"rows": 4', '"rows": []'), "wrong type"),
    ],
)
def test_a_bad_file_is_named(change, message, tmp_path):
    (tmp_path / "bad.json").write_text(change((STORED / "segmentation.v1.json").read_text()))
    with pytest.raises(ValueError, match=message):
        fme.load(tmp_path / "bad.json")


def test_show_prints_and_converts(tmp_path):
    path, page = STORED / "binary.v1.json", tmp_path / "page.md"
    result = run("show", path, "--markdown", page, "--full")
    assert (result.exit_code, result.stdout) == (0, fme.load(path).to_text())
    assert page.read_text("utf-8") == fme.load(path).to_markdown()
