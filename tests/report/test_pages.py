"""The saved forms of a report, and its page in a real browser."""

import csv
import io
import os
import shutil
import subprocess

import docx
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import fastmedeval as fme
from fastmedeval.simulate import screening_cohort
from tests.cli.running import run

HOSTILE = "=1+1 <script>alert(1)</script> | $\\oops$ [a](b)"
OFFLINE = ["gpu", "quic", "background-networking", "component-update", "sync"]


@pytest.fixture(scope="module")
def report():
    data = screening_cohort(8_000)
    return fme.evaluate(
        data["cancer"],
        {"old": data["old"], HOSTILE: data["new"]},
        baseline="old",
        threshold=0.02,
        cluster=[f"patient-{i}" for i in data["patient"]],
        by={HOSTILE: np.where(data["sex"] == "F", HOSTILE, "M")},
        n_resamples=200,
        seed=41,
    )


@pytest.fixture(scope="module")
def html(report, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    report.to_html(path, title=HOSTILE)
    return path


def test_the_methods_say_what_was_run(report):
    text = report.to_markdown()
    for fact in (fme.__version__, "200 replicates with seed 41", "was the cluster", "Obuchowski"):
        assert fact in text
    assert "No intervals" in fme.evaluate([0, 1], [1, 2], ci=None).to_markdown()


def test_text_stays_text(report):
    assert "<script>" not in report.to_markdown().replace("\\<", "")
    assert "<script>" not in report._repr_html_()
    rows = list(csv.DictReader(io.StringIO(report.to_csv())))
    assert {row["model"] for row in rows} == {"old", f"'{HOSTILE}"}
    assert float(rows[0]["value"]) == report.estimates[0].value


def test_word_has_the_tables_and_figures_of_the_page(report, html, tmp_path):
    report.to_docx(tmp_path / "report.docx", title=f"{HOSTILE}\x07")
    document = docx.Document(tmp_path / "report.docx")
    page = html.read_text("utf-8")
    assert (len(document.tables), len(document.inline_shapes)) == (
        page.count("<table>"),
        page.count("<img"),
    )
    assert document.paragraphs[0].text == f"{HOSTILE}\\x07"
    head, auroc, *_ = ([cell.text for cell in row.cells] for row in document.tables[1].rows)
    estimate = report.get("auroc", model=HOSTILE)
    assert (
        auroc[head.index(HOSTILE)]
        == f"{estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})"
    )


def test_latex_keeps_text_as_text(report, tmp_path):
    title = r"[a] \input{secret} 5% & #1_x^2 ~ -- é ≥"
    source = report.to_latex(tmp_path / "report.tex", title=title)
    assert "\\input" not in source
    assert "\\oops" not in source
    if not all(map(shutil.which, ["pdflatex", "pdftotext"])):
        pytest.skip("LaTeX is not installed")
    quiet = {"cwd": tmp_path, "check": True, "capture_output": True}
    subprocess.run(["pdflatex", "-halt-on-error", "report.tex"], **quiet)
    printed = subprocess.run(["pdftotext", "report.pdf", "-"], **quiet).stdout.decode()
    assert r"[a] \input{secret} 5% & #1_x^2 ~ --" in printed
    assert "<script>alert(1)</script>" in printed


@pytest.mark.parametrize(
    ("kind", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")]
)
def test_figures_are_saved_under_harmless_names(tmp_path, kind, start):
    data = screening_cohort(3000)
    report = fme.evaluate(data["cancer"], data["new"], metrics="auroc", by={"../a/b": data["sex"]})
    files = report.to_figures(tmp_path / "figures", format=kind)
    assert list(files) == [f"{name}.{kind}" for name in ("01-roc", "02-pr", "03-auroc-by-a-b")]
    assert {path.name: path.read_bytes() for path in (tmp_path / "figures").iterdir()} == files
    assert all(content.startswith(start) for content in files.values())
    assert report.to_figures(format=kind) == files


def test_no_saved_form_lists_the_rows_of_a_small_cohort():
    scores = np.array([0.1234, 0.2345, 0.4567, 0.3456, 0.5678, 0.6789])
    report = fme.evaluate([0, 0, 0, 1, 1, 1], scores, curves=True)
    assert set(report.curve("calibration").x) == set(scores)
    for saved in (report.to_json(), report.to_html()):
        assert "Curves of fewer than 50 rows are left out" in saved
        assert not any(str(score) in saved for score in scores)
    assert report.to_dict()["curves"] == []
    assert report.to_figures() == {}
    assert fme.evaluate_regression(scores, scores**2).to_figures() == {}
    enough = fme.evaluate([0, 1] * 25, np.linspace(0.1, 0.9, 50), curves=True)
    assert len(enough.to_dict()["curves"]) == len(enough.curves)


def test_a_failed_write_keeps_the_old_file(report, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("disk full")

    (path := tmp_path / "report.json").write_text("old")
    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match="disk full"):
        report.to_json(path)
    assert [(own.name, own.read_text()) for own in tmp_path.iterdir()] == [("report.json", "old")]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if path is None:
        pytest.skip("neither Chromium nor Chrome is installed")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in OFFLINE]
        yield playwright.chromium.launch(
            executable_path=path, args=flags, chromium_sandbox=not as_root
        )


def check_page(browser, path):
    """Every figure loads, nothing else does, and no table is cut off on paper."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: events.append(dialog.message))
    page.goto(path.as_uri())
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
    for width, media in ((1280, "screen"), (360, "screen"), (672, "print")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        widths = page.evaluate("[...document.images].map(i => i.naturalWidth && i.width)")
        assert min(widths, default=0) > 250
    assert path.stat().st_size < 2_000_000
    return page


def test_the_page_in_a_browser(browser, report, html):
    assert "patient-" not in html.read_text("utf-8")
    page = check_page(browser, html)
    assert page.inner_text("h1") == HOSTILE
    assert {"Summary", "Contents", "Cohort", "Figures", "Results", "Methods"} < set(
        page.locator("h2").all_inner_texts()
    )
    assert f"{report.get('auroc', model='old').value:.3f}" in page.inner_text("main")
    page.click("nav >> text=Methods")
    assert page.inner_text(":target h2") == "Methods"


@pytest.mark.parametrize(
    "command",
    [
        "multilabel chexnet/predictions.csv --truth y_* --score prob_* --cluster patient_id",
        "evaluate mammo/nyu_reader_study.csv --truth label --score AI_* --cluster case_ID",
    ],
    ids=["chexnet", "mammo"],
)
def test_public_data_in_a_browser(browser, reference_folder, tmp_path, command):
    name, file, *flags = command.split()
    run(name, reference_folder / file, *flags, "--n-resamples", 64, "--html", tmp_path / "a.html")
    assert check_page(browser, tmp_path / "a.html").locator("figure").count() > 10


def test_the_demo_in_a_browser(browser, tmp_path):
    run("demo", "--n-resamples", 64, "--html", tmp_path / "a.html")
    assert "Simulated" in check_page(browser, tmp_path / "a.html").inner_text("h1")


@pytest.mark.parametrize(
    "command",
    [
        "segmentation seg/totalseg_ref.nii.gz seg/totalseg_pred.nii.gz --tolerance 2",
        "detection coco/instances_val2014_100.json coco/instances_val2014_fakebbox100_results.json",
        "froc luna16/nodules.csv luna16/detections.csv --cases luna16/scans.csv --id seriesuid "
        "--center coord* --diameter diameter_mm --score probability --ignore luna16/excluded.csv",
    ],
    ids=["seg", "coco", "luna16"],
)
def test_imaging_in_a_browser(browser, reference_folder, tmp_path, monkeypatch, command):
    monkeypatch.chdir(reference_folder)
    assert run(*command.split(), "--n-resamples", 64, "--html", tmp_path / "a.html").exit_code == 0
    assert "Worst cases" in check_page(browser, tmp_path / "a.html").inner_text("main")
