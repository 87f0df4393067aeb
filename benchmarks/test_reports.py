"""What is asked of a report once it exists."""

import functools

import pytest

import fastmedeval as fme
from benchmarks.inputs import table
from benchmarks.tables import duration, fill_cell
from benchmarks.timing import Stopwatch, best_time

NEW = {"model": "new"}
CALLS = {
    "`to_text`": lambda report, _: report.to_text(),
    "`to_json`": lambda report, _: report.to_json(),
    "`to_csv`": lambda report, _: report.to_csv(),
    "`to_pandas`": lambda report, _: len(report.to_pandas()),
    "`to_html`": lambda report, _: report.to_html(),
    "`to_latex`": lambda report, _: report.to_latex(),
    "`to_docx`": lambda report, folder: report.to_docx(folder / "report.docx") or folder,
    "`summary`": lambda report, _: report.summary(),
    "`load`": lambda _, folder: fme.load(folder / "report.json").estimates,
    "`ranking`": lambda report, _: report.ranking("auroc"),
    "`sites`": lambda report, _: report.sites("auroc", "site", **NEW).pooled,
    "`worst_group`": lambda report, _: report.worst_group("auroc", "site", **NEW).value,
    "`fairness`": lambda report, _: report.fairness("site", **NEW),
    "`Report.sample_size`": lambda report, _: report.sample_size("auroc", width=0.02, **NEW).units,
    "`sample_size`": lambda *_: (
        fme.sample_size("sensitivity", value=0.9, prevalence=0.01, width=0.1).units
    ),
}


@pytest.fixture(scope="module")
def study():
    t = table(1_000_000)
    return fme.evaluate(t.y, t[["old", "new"]], baseline="old", threshold=0.1, by={"site": t.site})


@pytest.mark.parametrize("work", CALLS)
def test_reports(tmp_path, study, work):
    study.to_json(tmp_path / "report.json")
    call = Stopwatch(functools.partial(CALLS[work], study, tmp_path))
    assert call()
    fill_cell("reports", work, "Time", duration(best_time(call)))
