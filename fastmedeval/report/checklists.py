"""Which items of the reporting guidelines a page supplies."""

from collections.abc import Iterator

from fastmedeval.report.layout import Block, Table
from fastmedeval.report.lookup import Results

_PREDICTION = ("binary", "multilabel", "multiclass", "regression", "survival")
_DIAGNOSIS = ("binary", "multilabel", "multiclass", "froc", "detection")
_TRIPOD = "TRIPOD+AI: Collins and others (2024), BMJ 385:e078378."
_STARD = "STARD-AI: Sounderajah and others (2025), Nature Medicine 31:3283-3289."


def _items(report: Results) -> Iterator[tuple[str, str, str, str]]:
    """Give what the page holds, its item in each guideline, and its section."""
    yield "Measures, and how they were estimated and compared", "12e", "18", "Methods"
    if any(estimate.threshold is not None for estimate in report.estimates):
        yield "Thresholds, and whether the data chose them", "15", "15c", "Methods"
    if report.samples[0].events is not None or report.label_counts:
        yield "Numbers of participants and events", "21", "", "Cohort"
    if {"tp", "fp", "fn", "tn"} <= set(report.metrics):
        yield (
            "Results against the reference standard",
            "",
            "30",
            "By label" if report.label_counts else "Results",
        )
    if any(estimate.low < estimate.high for estimate in report.estimates):
        yield "Estimates with confidence intervals", "23a", "31", "Results"
    if report.attributes:
        yield "Performance in subgroups", "23a", "21, 23", "Subgroups"
    if any(section.heading.startswith("Sites") for section in report.supplements):
        yield "Heterogeneity across sites", "12d, 23b", "21", "Sites"


def checklist(report: Results) -> list[Block]:
    """Tabulate the items, under the guidelines that apply to the task."""
    predicts, diagnoses = (report.study.task in tasks for tasks in (_PREDICTION, _DIAGNOSIS))
    rows = [row for row in _items(report) if (predicts and row[1]) or (diagnoses and row[2])]
    if not rows:
        return []
    content, tripod, stard, where = map(list, zip(*rows, strict=True))
    columns = {"Content": content, "TRIPOD+AI": tripod * predicts, "STARD-AI": stard * diagnoses}
    rest = "The authors must add the reasons for each choice, and all other items."
    footnote = " ".join([rest, *[_TRIPOD] * predicts, *[_STARD] * diagnoses])
    return [Table(columns | {"Section": where}, "Items that this report supplies", footnote)]
