"""A report as plain text."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from fastmedeval.messages import printable

Record = dict[str, Any]
_WIDTH = 100


def number(value: float | str | None) -> str:
    """Four decimals, or four significant digits where those would hide the value."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "undefined"
    value = float(value)
    if abs(value) >= 1000 or (abs(value) > 1 and value.is_integer()):
        return f"{value:,.1f}".removesuffix(".0")
    return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.3g}"


def interval(row: Record) -> str:
    """Empty where there is none."""
    return "" if row["low"] is None else f"{number(row['low'])} to {number(row['high'])}"


def with_interval(result: Any) -> str:
    """An object's value, and its interval in brackets; empty for None."""
    if result is None:
        return ""
    ends = "" if math.isnan(result.low) else f" ({number(result.low)} to {number(result.high)})"
    return number(result.value) + ends


def probability(value: float | None) -> str:
    """A p-value."""
    return "" if value is None else "<0.0001" if value < 0.0001 else f"{value:.4f}"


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


def _group(row: Record) -> str:
    if row["attribute"] is None:
        return ""
    value = row["group"]
    parts = value if isinstance(value, list) else [value]
    return f"{row['attribute']} = " + ", ".join("(missing)" if p is None else str(p) for p in parts)


def _results(rows: Sequence[Record], title: str, level: float, methods: list[str]) -> Record:
    def optional(name: str) -> list[str]:
        return ["" if row[name] is None else str(row[name]) for row in rows]

    labelled = {row["metric"] for row in rows if row["label"] is not None}

    def footnote(row: Record) -> str:
        if row["low"] is None:
            return ""
        if row["method"] not in methods:
            methods.append(row["method"])
        return f"[{methods.index(row['method']) + 1}]"

    return {
        "Metric": optional("metric"),
        "Label": [
            "macro average" if row["metric"] in labelled and not label else label
            for row, label in zip(rows, optional("label"), strict=True)
        ],
        "Threshold": [
            cut + "*" * row["threshold_chosen"]
            for row, cut in zip(rows, optional("threshold"), strict=True)
        ],
        "Model": optional("model"),
        "Group": [_group(row) for row in rows],
        title: [number(row["value"]) for row in rows],
        f"{100 * level:g}% interval": [interval(row) for row in rows],
        "Method": [footnote(row) for row in rows],
    }


def _samples(samples: Sequence[Record], clustered: bool) -> Record:
    def counts(name: str) -> list[str]:
        return ["" if sample[name] is None else f"{sample[name]:,}" for sample in samples]

    return {
        "Group": [_group(sample) for sample in samples],
        "Rows": counts("rows"),
        "Clusters": counts("units") if clustered else [],
        "Positive": counts("events"),
        "Size": ["small" * sample["small"] for sample in samples],
    }


def _heading(study: Record, cohort: Record) -> str:
    row = "query" if study["task"] == "retrieval" else "row"
    facts = [f"{cohort['rows']:,} {'queries' if row == 'query' else 'rows'}"]
    if study["clustered"]:
        facts[0] += f" in {cohort['units']:,} clusters"
    if cohort["events"] is not None:
        facts.append(f"{cohort['events']:,} positive")
    facts += ["weighted"] * study["weighted"]
    if study["n_strata"] > 1:
        facts.append(f"{study['n_strata']:,} strata")
    heading = ", ".join(facts) + "."
    if study["ci"] is not None:
        heading += f" Intervals take the {'cluster' if study['clustered'] else row} as the unit"
        replicates = f"; {study['n_resamples']:,} replicates, seed {study['seed']}"
        heading += f"{replicates if study['n_resamples'] else ''}."
    return heading


def render(document: Record) -> str:
    """The text of `Report.to_dict()`."""
    study, differences = document["study"], document["differences"]
    level, methods = study["confidence_level"], list[str]()
    lines = [*paragraph("", _heading(study, document["samples"][0])), ""]
    if document["samples"][1:]:
        lines += [*grid(_samples(document["samples"][1:], study["clustered"])), ""]
    lines += grid(_results(document["estimates"], "Value", level, methods))
    if differences:
        table = _results(differences, "Difference", level, methods)
        table["Minus"] = [row["versus"] for row in differences]
        table["p"] = [probability(row["pvalue"]) for row in differences]
        if any(row["pvalue"] != row["adjusted_pvalue"] for row in differences):
            table["Holm p"] = [probability(row["adjusted_pvalue"]) for row in differences]
        lines += ["", *grid(table)]
    lines.append("")
    if best := document["best"]:
        lines += paragraph(
            f"Best of {best['n_models']:,}: ",
            f"{best['model']}, with {best['metric']} {number(best['apparent'])}; corrected for "
            f"picking it, {number(best['value'])} ({interval(best)}).",
        )
    for index, method in enumerate(methods):
        lines += paragraph(f"[{index + 1}] ", method)
    for note in document["notes"]:
        lines += paragraph("Note: ", note)
    return "\n".join(lines).rstrip()


def summary(rows: dict[str, Record], subject: str, title: str, level: float) -> list[str]:
    """A small table of named values with their intervals and any p-values."""
    return grid(
        {
            subject: list(rows),
            title: [number(row["value"]) for row in rows.values()],
            f"{100 * level:g}% interval": [interval(row) for row in rows.values()],
            "p": [probability(row.get("pvalue")) for row in rows.values()],
        }
    )
