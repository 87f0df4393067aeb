"""Measured tables, written between markers in the docs."""

import re
from collections import defaultdict

ROWS = defaultdict(list)  # of each table, as they are measured


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{significant(seconds * scale)} {unit}"


def significant(value):
    return f"{float(f'{value:.3g}'):,g}"


def fill_cell(table, work, column, content):
    if not any(row["Work"] == work for row in ROWS[table]):
        ROWS[table].append({"Work": work})
    next(row for row in ROWS[table] if row["Work"] == work)[column] = content


def markdown(rows, without=()):
    names = list(dict.fromkeys(name for row in rows for name in row if name not in without))
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def write_section(page, name, content):
    markers = rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)"
    text, found = re.subn(
        markers,
        lambda match: f"{match[1]}{content}\n{match[2]}",
        page.read_text("utf-8"),
        flags=re.S,
    )
    if not found:
        raise LookupError(f"{page} has no section {name!r}")
    page.write_text(text, "utf-8")
