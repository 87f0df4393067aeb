"""What a result looks like, apart from the medium: sections of text, tables and figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    """Cells by column heading. A column without content is left out."""

    columns: dict[str, list[str]]
    caption: str = ""

    @property
    def shown(self) -> dict[str, list[str]]:
        """The columns that hold something."""
        return {name: cells for name, cells in self.columns.items() if any(cells)}


@dataclass(frozen=True)
class Figure:
    """`draw` takes Matplotlib axes as `ax=`."""

    draw: Callable[..., Any]
    caption: str
    n_rows: int = 0  # of a forest plot, whose height follows them


@dataclass(frozen=True)
class Note:
    """Something that the reader must know."""

    text: str


Block = str | Note | Table | Figure


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. A string is a paragraph."""

    heading: str
    blocks: Sequence[Block]


def notes_section(notes: Sequence[str]) -> Section:
    """A section without blocks is not shown."""
    return Section("Warnings and notes", [Note(note) for note in notes])
