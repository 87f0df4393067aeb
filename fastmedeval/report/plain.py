"""Tables and paragraphs as plain text."""

import textwrap
from collections.abc import Iterable

from fastmedeval.messages import printable
from fastmedeval.report.layout import Note, Section, Table

WIDTH = 100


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
        printable(content), WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead)
    )


def plain(sections: Iterable[Section]) -> str:
    """Write sections as text, without headings or figures."""
    parts: list[list[str]] = []
    follows_a_note = False
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Table):
            lines = grid(block.columns)
            parts.append([*paragraph("", block.caption), *lines, *paragraph("", block.footnote)])
        elif isinstance(block, Note):
            parts += [] if follows_a_note else [[]]
            parts[-1] += paragraph("Note: ", block.text)
        elif isinstance(block, str):
            parts.append(paragraph("", block))
        follows_a_note = isinstance(block, Note)
    return "\n\n".join(map("\n".join, parts))
