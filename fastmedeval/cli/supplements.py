"""What flags add to a report, where Python would call one of its methods."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fastmedeval.cli.options import Analysis, split
from fastmedeval.cli.requirements import Verdict
from fastmedeval.report import journal, text
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Section, Table
from fastmedeval.report.presentable import Presentable
from fastmedeval.report.report import Report
from fastmedeval.results import tables
from fastmedeval.results.rows import Difference, Estimate
from fastmedeval.synonyms import resolve


class Addition(NamedTuple):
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
    names = "model", "threshold", *["label"] * bool(report.study.horizons)
    return [{name: getattr(e, name) for name in names} for e in found] or [{}]


def _subject(which: dict[str, Any]) -> str:
    cut, horizon = which.get("threshold"), which.get("label")
    return text.joined(
        which.get("model"), None if cut is None else f"at {cut}", horizon and f"horizon {horizon:g}"
    )


def _whole(
    key: str, result: Presentable, attribute: str, which: dict[str, Any], style: Journal
) -> Addition:
    (section,) = result.sections(style.digits)
    heading = text.joined(f"{section.heading} by {attribute}", _subject(which) or None)
    record = {"attribute": attribute, **which, **tables.record(result)}
    return Addition(key, [record], Section(heading, section.blocks))


def _cells(results: Sequence[Any], style: Journal) -> list[str]:
    return list(map(text.with_interval if style.digits is None else style.cell, results))


def _tests(report: Report, analysis: Analysis, style: Journal) -> Addition:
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
        f"Difference in {metric}": _cells(tests, style),
        "Alternative": [f"difference {signs[d.alternative]} {d.null_value + 0:g}" for d in tests],
        "p": [text.probability(d.pvalue) for d in tests],
    }
    words = text.hypothesis(tests[0].alternative, tests[0].null_value)
    blocks = Table(columns), f"p is from a {words}, by: {tests[0].method}."
    return Addition("tests", tests, Section(f"Test against {tests[0].versus}", blocks))


def _which(estimate: Estimate) -> dict[str, Any]:
    return {name: getattr(estimate, name) for name in ("model", "label", "threshold")}


def _named(estimates: Sequence[Estimate]) -> dict[str, list[str]]:
    """Give the columns that tell these estimates apart."""
    cuts = ["" if e.threshold is None else text.threshold_words(e) for e in estimates]
    return {
        "Metric": [estimate.title for estimate in estimates],
        "Model": [str(e.model) for e in estimates] * (len({e.model for e in estimates}) > 1),
        "Horizon": [text.joined(e.label) for e in estimates]
        * (len({e.label for e in estimates}) > 1),
        "Threshold": cuts * (len(set(filter(None, cuts))) > 1),
    }


def _methods(tests: Sequence[Difference]) -> str:
    methods = dict.fromkeys(test.method for test in tests if test.low == test.low)
    return f"Intervals and p-values are by: {'; '.join(methods)}." * bool(methods)


def _against_baseline(report: Report, kind: str, metrics: list[str], style: Journal) -> Addition:
    """Give ratios or McNemar's tests."""
    if (baseline := report.study.baseline) is None or not report.study.models[1:]:
        raise ValueError(f"--{kind} needs --baseline and another model")
    estimates = [
        report.get(resolve(metric, report.metrics), **case)
        for metric in metrics
        for case in _cases(report, resolve(metric, report.metrics))
        if case.get("model") != baseline
    ]
    compare = report.ratio if kind == "ratio" else report.mcnemar
    tests = [compare(estimate.metric, **_which(estimate)) for estimate in estimates]
    report.tests += tuple(tests)
    cells = [
        style.cell(t, None if kind == "ratio" else e) for t, e in zip(tests, estimates, strict=True)
    ]
    columns = {
        "Ratio" if kind == "ratio" else "Difference": cells,
        "p": [journal.pvalue(t.pvalue) for t in tests],
    }
    subject = text.listed(str(estimate.model) for estimate in estimates) if estimates else ""
    heading, verb = ("Ratios", "divided by") if kind == "ratio" else ("McNemar's test", "minus")
    table = Table(
        _named(estimates) | columns, f"{heading}: {subject} {verb} {baseline}", _methods(tests)
    )
    return Addition("ratios" if kind == "ratio" else kind, tests, Section(heading, [table]))


def _arms(report: Report, column: str, analysis: Analysis, style: Journal) -> Addition:
    """Compare each arm with the control. A margin applies to the first metric's difference."""
    estimates = [
        e for e in report.gaps if e.group and e.group[0] == column and report.is_overall(e)
    ]
    if not estimates:
        raise ValueError(f"--arms needs at least two arms in {column!r}")
    hypothesis: dict[str, Any] = {"margin": analysis.margin, "alternative": analysis.alternative}
    control, first = report.gaps[estimates[0]].versus, estimates[0].metric
    reference = report.reference_of(column)
    changes, ratios = [], []
    for e in estimates:
        which: dict[str, Any] = _which(e) | {"group": e.group, "reference": reference}
        changes.append(
            report.difference(e.metric, **which | (hypothesis if e.metric == first else {}))
        )
        ratios.append(
            report.ratio(e.metric, **which)
            if e.is_share or e.metric == "detections_per_1000"
            else None
        )
    report.tests += tuple(changes)
    arms = [text.group_value(e.group[1]) for e in estimates if e.group]
    columns = _named(estimates) | {
        "Arm": arms * (len(set(arms)) > 1),
        "Difference": [style.cell(d, e) for d, e in zip(changes, estimates, strict=True)],
        "p": [journal.pvalue(change.pvalue) for change in changes],
        "Ratio": list(map(style.cell, ratios)),
    }
    words = text.hypothesis(changes[0].alternative, changes[0].null_value)
    footnote = f"p is of the difference; for {estimates[0].title}, from a {words}."
    table = Table(columns, f"{text.listed(arms)} against {control}", footnote)
    records = [{"difference": d, "ratio": r} for d, r in zip(changes, ratios, strict=True)]
    return Addition("arms", records, Section(f"Trial arms by {column}", [table]))


def _plans(report: Report, analysis: Analysis) -> Iterator[Addition]:
    """Take the report as a pilot of its first metric, for each model but the baseline."""
    aims: list[dict[str, Any]] = [
        {"width": analysis.plan_width},
        {
            "power": analysis.plan_power,
            "margin": analysis.margin,
            "alternative": analysis.alternative,
        },
    ]
    cases = _cases(report, report.metrics[0])
    for which in [case for case in cases if case.get("model") != report.study.baseline] or cases:
        for aim in (aim for aim in aims if next(iter(aim.values())) is not None):
            plan = report.sample_size(report.metrics[0], **aim | which)
            (section,) = plan.sections()
            heading = text.joined(section.heading, _subject(which) or None)
            yield Addition(
                "sample_sizes", [which | tables.record(plan)], Section(heading, section.blocks)
            )


def _folds(report: Report, attribute: str, style: Journal) -> Addition:
    cases = _cases(report, report.metrics[0])
    means = [report.cross_validated(report.metrics[0], attribute, **which) for which in cases]
    columns = {
        "Metric": [mean.title for mean in means],
        "Model": list(map(_subject, cases)),
        "Mean": _cells(means, style),
    }
    blocks = Table(columns), f"The interval is that of the {means[0].method}."
    return Addition("folds", means, Section(f"Mean over the folds of {attribute}", blocks))


def supplements(
    report: Report, analysis: Analysis, verdicts: Sequence[Verdict], style: Journal
) -> Iterator[Addition]:
    """Make the further sections that the flags ask for."""
    if analysis.arm_column is not None:
        yield _arms(report, analysis.arm_column, analysis, style)
    elif analysis.margin or analysis.alternative:
        yield _tests(report, analysis, style)
    if metrics := split(analysis.ratio):
        yield _against_baseline(report, "ratio", metrics, style)
    if metrics := split(analysis.mcnemar):
        yield _against_baseline(report, "mcnemar", metrics, style)
    if metrics := split(analysis.rank):
        ranking = report.ranking(metrics)
        yield Addition("rankings", [tables.record(ranking)], *ranking.sections(style.digits))
    if analysis.plan_width is not None or analysis.plan_power is not None:
        yield from _plans(report, analysis)
    if (sites := analysis.sites) is not None:
        for which in _cases(report, report.metrics[0]):
            yield _whole(
                "sites", report.sites(report.metrics[0], sites, **which), sites, which, style
            )
    if (groups := analysis.fairness) is not None:
        for which in _cases(report, "sensitivity"):
            yield _whole("fairness", report.fairness(groups, **which), groups, which, style)
    if analysis.folds is not None:
        yield _folds(report, analysis.folds, style)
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
        yield Addition("requirements", records, Section("Requirements", [Table(columns), *tests]))
