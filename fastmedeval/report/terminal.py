"""A report as plain text, with one line for each result."""

from collections.abc import Sequence

from fastmedeval.messages import printable
from fastmedeval.report import methods, text
from fastmedeval.report.layout import Section
from fastmedeval.report.lookup import Results
from fastmedeval.report.plain import grid, paragraph, plain
from fastmedeval.results.rows import Result


def _results(
    report: Results, rows: Sequence[Result], title: str, numbers: dict[str, int]
) -> dict[str, list[str]]:
    def optional(name: str) -> list[str]:
        return ["" if (value := getattr(row, name)) is None else str(value) for row in rows]

    labelled, level = report.averaged_metrics, report.study.confidence_level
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
        "Group": [text.group_name(row.group) for row in rows],
        title: list(map(text.value_of, rows)),
        f"{text.percent(level)} interval": [text.interval(row) for row in rows],
        "Method": [
            text.interval(row) and f"[{numbers.setdefault(row.method, len(numbers) + 1)}]"
            for row in rows
        ],
    }


def render(report: Results) -> str:
    """One line a result, which suits a terminal and a search."""
    study, differences = report.study, [*report.model_differences.values(), *report.gaps.values()]
    numbers: dict[str, int] = {}
    lines = [
        *paragraph("", " ".join([text.cohort(study, report.samples[0]), *methods.sampling(study)])),
        "",
    ]
    if report.samples[1:]:
        lines += [*grid(text.sizes(report.samples[1:], study)), ""]
    lines += grid(_results(report, report.estimates, "Value", numbers))
    if differences:
        table = _results(report, differences, "Difference", numbers)
        table["Minus"] = [row.versus for row in differences]
        table["p"] = [text.probability(row.pvalue) for row in differences]
        if any(row.pvalue < row.adjusted_pvalue for row in differences):
            table["Holm p"] = [text.probability(row.adjusted_pvalue) for row in differences]
        lines += ["", *grid(table), f"p: {text.hypothesis('two-sided', 0)}, by the row's method."]
    if conventional := methods.delong(report):
        lines += ["", plain([Section("", conventional)])]
    if report.cases is not None:
        lines += ["", plain([Section("", [report.cases.table(with_names=True)])])]
    for section in report.supplements:
        lines += ["", printable(section.heading), plain([section])]
    lines.append("")
    if report.best:
        lines += paragraph(f"Best of {report.best.n_models:,}: ", text.best(report.best))
    for method, index in numbers.items():
        lines += paragraph(f"[{index}] ", method)
    for note in report.notes:
        lines += paragraph("Note: ", note)
    return "\n".join(lines).rstrip()
