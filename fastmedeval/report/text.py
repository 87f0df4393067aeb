"""Numbers and names as words, and results as plain text."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from fastmedeval.messages import printable
from fastmedeval.report.layout import Note, Section, Table
from fastmedeval.results.rows import Best, Group, Result, Sample, Study

if TYPE_CHECKING:
    from fastmedeval.report.report import Report

_WIDTH = 100
_ROW_NOUNS = {
    "retrieval": ("query", "queries"),
    "detection": ("image", "images"),
    **dict.fromkeys(["segmentation", "froc"], ("case", "cases")),
}


def number(value: float) -> str:
    """Four decimals, or four significant digits where those would hide the value."""
    if math.isnan(value):
        return "undefined"
    value = float(value)
    if abs(value) >= 1000 or (abs(value) > 1 and value.is_integer()):
        return f"{value:,.1f}".removesuffix(".0")
    return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.3g}"


def value_of(result: Any) -> str:
    """A whole count has no decimals."""
    shown = number(result.value)
    return shown.removesuffix(".0000") if getattr(result, "is_count", False) else shown


def percent(share: float) -> str:
    """Without trailing zeros."""
    return f"{100 * share:g}%"


def interval(result: Any) -> str:
    """An object's ends; empty where it has none."""
    return "" if math.isnan(result.low) else f"{number(result.low)} to {number(result.high)}"


def with_interval(result: Any) -> str:
    """An object's value, and its interval in brackets; empty for None."""
    if result is None:
        return ""
    return value_of(result) + (f" ({ends})" if (ends := interval(result)) else "")


def probability(value: float) -> str:
    """A p-value."""
    return "" if math.isnan(value) else "<0.0001" if value < 0.0001 else f"{value:.4f}"


def sides(alternative: str | None) -> str:
    """Which way a test looks; empty where there is none."""
    return f"one-sided, {alternative}" if alternative in ("greater", "less") else alternative or ""


def hypothesis(alternative: str, null_value: float) -> str:
    """A test of a difference in words, with its side and its margin."""
    if alternative == "two-sided":
        return "two-sided test of no difference"
    claim = f"that the difference is {alternative} than {null_value + 0:g}"
    if null_value == 0:
        return f"one-sided test {claim}"
    return f"one-sided test of non-inferiority with a margin of {abs(null_value):g}, {claim}"


def grid(columns: dict[str, list[str]]) -> list[str]:
    """Aligned lines under a ruled header. A column without content is left out."""
    shown = [list(map(printable, (name, *cells))) for name, cells in columns.items() if any(cells)]
    for cells in shown:
        cells.insert(1, "-" * max(map(len, cells)))
    padded = [[cell.ljust(len(cells[1])) for cell in cells] for cells in shown]
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]


def paragraph(lead: str, content: str) -> list[str]:
    """Wrapped lines that hang after a lead."""
    return textwrap.wrap(
        printable(content), _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead)
    )


def plain(sections: Iterable[Section]) -> str:
    """Without headings or figures."""
    parts = []
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Table):
            parts.append([*paragraph("", block.caption), *grid(block.columns)])
        elif isinstance(block, Note):
            parts.append(paragraph("Note: ", block.text))
        elif isinstance(block, str):
            parts.append(paragraph("", block))
    return "\n\n".join(map("\n".join, parts))


def joined(*parts: object) -> str:
    """The parts that are not None."""
    return ", ".join(str(part) for part in parts if part is not None)


def group_value(value: Any) -> str:
    """An intersection's parts are listed."""
    parts = value if isinstance(value, tuple) else [value]
    return ", ".join("(missing)" if part is None else str(part) for part in parts)


def group_name(group: Group | None) -> str:
    """Empty for the cohort."""
    if group is None:
        return ""
    value = group_value(group[1])
    return f"{group[0]} {'' if value.startswith(('<', '>')) else '= '}{value}"


def row_nouns(task: str) -> tuple[str, str]:
    """What a task calls one row and several."""
    return _ROW_NOUNS.get(task, ("row", "rows"))


def sizes(samples: Sequence[Sample], study: Study) -> dict[str, list[str]]:
    """The columns of a table of groups."""
    return {
        "Group": [group_name(own.group) or "All" for own in samples],
        row_nouns(study.task)[1].title(): [f"{own.rows:,}" for own in samples],
        "Clusters": [f"{own.units:,}" for own in samples] * study.clustered,
        "Positive": ["" if own.events is None else f"{own.events:,}" for own in samples],
        "Size": ["small" * own.small for own in samples],
    }


def cohort(study: Study, sample: Sample) -> str:
    """Its size, as a sentence."""
    size = f"{sample.rows:,} {row_nouns(study.task)[sample.rows != 1]}"
    size += f" in {sample.units:,} clusters" * study.clustered
    if sample.events is not None:
        size += f", {sample.events:,} positive ({100 * sample.events / sample.rows:.3g}%)"
    return f"The cohort has {size}."


def best(result: Best) -> str:
    """The best model, before and after the correction."""
    return (
        f"{result.model}, with {result.metric} {number(result.apparent)}; "
        f"corrected for picking it, {with_interval(result)}."
    )


def _results(
    rows: Sequence[Result], title: str, level: float, methods: dict[str, int]
) -> dict[str, list[str]]:
    def optional(name: str) -> list[str]:
        return ["" if (value := getattr(row, name)) is None else str(value) for row in rows]

    labelled = {row.metric for row in rows if row.label is not None}
    return {
        "Metric": optional("metric"),
        "Label": [
            "macro average" if row.metric in labelled and not label else label
            for row, label in zip(rows, optional("label"), strict=True)
        ],
        "Threshold": [
            cut + "*" * row.threshold_chosen
            for row, cut in zip(rows, optional("threshold"), strict=True)
        ],
        "Model": optional("model"),
        "Group": [group_name(row.group) for row in rows],
        title: list(map(value_of, rows)),
        f"{percent(level)} interval": [interval(row) for row in rows],
        "Method": [
            interval(row) and f"[{methods.setdefault(row.method, len(methods) + 1)}]"
            for row in rows
        ],
    }


def delong(report: "Report") -> list[Table]:
    """The cohort's AUROCs and their differences by DeLong's method, which reviewers ask for."""
    rows = [
        (row, row.delong)
        for row in (*report.estimates, *report.differences)
        if row.delong and row.group is None and report.is_overall(row)
    ]
    columns = {
        "Model": [row.model or "" for row, _ in rows],
        "Minus": [getattr(row, "versus", "") for row, _ in rows],
        "Value": [value_of(row) for row, _ in rows],
        f"{percent(report.study.confidence_level)} interval": [interval(own) for _, own in rows],
        "Two-sided p": [probability(own.pvalue) for _, own in rows],
    }
    variance = ", with Obuchowski's variance for clusters" * report.study.clustered
    return [Table(columns, f"The AUROC by DeLong's method{variance}")] * bool(rows)


def render(report: "Report", sampling: Iterable[str]) -> str:
    """One line a result, which suits a terminal and a search."""
    study, differences = report.study, report.differences
    level, methods = study.confidence_level, dict[str, int]()
    lines = [*paragraph("", " ".join([cohort(study, report.samples[0]), *sampling])), ""]
    if report.samples[1:]:
        lines += [*grid(sizes(report.samples[1:], study)), ""]
    lines += grid(_results(report.estimates, "Value", level, methods))
    if differences:
        table = _results(differences, "Difference", level, methods)
        table["Minus"] = [row.versus for row in differences]
        table["p"] = [probability(row.pvalue) for row in differences]
        if any(row.pvalue < row.adjusted_pvalue for row in differences):
            table["Holm p"] = [probability(row.adjusted_pvalue) for row in differences]
        lines += ["", *grid(table), f"p: {hypothesis('two-sided', 0)}, by the row's method."]
    if conventional := delong(report):
        lines += ["", plain([Section("", conventional)])]
    if report.cases is not None:
        lines += ["", "Worst cases", plain([Section("", [report.cases.table(with_names=True)])])]
    for section in report.supplements:
        lines += ["", printable(section.heading), plain([section])]
    lines.append("")
    if report.best:
        lines += paragraph(f"Best of {report.best.n_models:,}: ", best(report.best))
    for method, index in methods.items():
        lines += paragraph(f"[{index}] ", method)
    for note in report.notes:
        lines += paragraph("Note: ", note)
    return "\n".join(lines).rstrip()
