"""What flags add to a report, where Python would call one of its methods."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fastmedeval.cli.options import Analysis
from fastmedeval.cli.requirements import Verdict
from fastmedeval.report import text
from fastmedeval.report.layout import Section, Table
from fastmedeval.report.presentable import Presentable
from fastmedeval.report.report import Report
from fastmedeval.results import tables


class Supplement(NamedTuple):
    """A section of the page, and its records under a key of the JSON."""

    key: str
    records: list[Any]
    section: Section


def _cases(report: Report, metric: str) -> list[dict[str, Any]]:
    """Each model and threshold that the whole cohort has the metric for."""
    found = [
        e
        for e in report.estimates
        if (e.metric, e.group) == (metric, None) and report.is_overall(e)
    ]
    return [{"model": e.model, "threshold": e.threshold} for e in found] or [{}]


def _subject(which: dict[str, Any]) -> str:
    cut = which.get("threshold")
    return text.joined(which.get("model"), None if cut is None else f"at {cut}")


def _whole(key: str, result: Presentable, attribute: str, which: dict[str, Any]) -> Supplement:
    (section,) = result.sections()
    heading = text.joined(f"{section.heading} by {attribute}", _subject(which) or None)
    record = {"attribute": attribute, **which, **tables.record(result)}
    return Supplement(key, [record], Section(heading, section.blocks))


def _tests(report: Report, analysis: Analysis) -> Supplement:
    if report.study.baseline is None:
        raise ValueError("--margin and --alternative need --baseline")
    hypothesis: dict[str, Any]
    metric, hypothesis = (
        report.metrics[0],
        {"margin": analysis.margin, "alternative": analysis.alternative},
    )
    cases = [case for case in _cases(report, metric) if case.get("model") != report.study.baseline]
    tests = [report.difference(metric, **hypothesis | which) for which in cases]
    if not tests:
        raise ValueError("--margin and --alternative need a model besides the baseline")
    report.tests += tuple(tests)
    signs = {"greater": ">", "less": "<", "two-sided": "is not"}
    columns = {
        "Model": list(map(_subject, cases)),
        f"Difference in {metric}": list(map(text.with_interval, tests)),
        "Alternative": [f"difference {signs[d.alternative]} {d.null_value + 0:g}" for d in tests],
        "p": [text.probability(d.pvalue) for d in tests],
    }
    words = text.hypothesis(tests[0].alternative, tests[0].null_value)
    blocks = Table(columns), f"p is from a {words}, by: {tests[0].method}."
    return Supplement("tests", tests, Section(f"Test against {tests[0].versus}", blocks))


def _folds(report: Report, attribute: str) -> Supplement:
    cases = _cases(report, report.metrics[0])
    means = [report.cross_validated(report.metrics[0], attribute, **which) for which in cases]
    columns = {
        "Metric": [mean.title for mean in means],
        "Model": list(map(_subject, cases)),
        "Mean": list(map(text.with_interval, means)),
    }
    blocks = Table(columns), f"The interval is that of the {means[0].method}."
    return Supplement("folds", means, Section(f"Mean over the folds of {attribute}", blocks))


def supplements(
    report: Report, analysis: Analysis, verdicts: Sequence[Verdict]
) -> Iterator[Supplement]:
    """Make the further sections that the flags ask for."""
    if analysis.margin or analysis.alternative:
        yield _tests(report, analysis)
    if (sites := analysis.sites) is not None:
        for which in _cases(report, report.metrics[0]):
            yield _whole("sites", report.sites(report.metrics[0], sites, **which), sites, which)
    if (groups := analysis.fairness) is not None:
        for which in _cases(report, "sensitivity"):
            yield _whole("fairness", report.fairness(groups, **which), groups, which)
    if analysis.folds is not None:
        yield _folds(report, analysis.folds)
    if verdicts:
        columns = {
            "Requirement": [verdict.requirement for verdict in verdicts],
            "Of": [verdict.subject for verdict in verdicts],
            "Value": [text.number(verdict.value) for verdict in verdicts],
            "Met": ["yes" if verdict.met else "NO" for verdict in verdicts],
        }
        records = [verdict._asdict() for verdict in verdicts]
        tests = (
            f"{text.joined(v.requirement, v.subject or None)}: {v.test}."
            for v in verdicts
            if v.test
        )
        yield Supplement("requirements", records, Section("Requirements", [Table(columns), *tests]))
