"""What a result looks like, apart from the medium: sections of text, tables and figures."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Table:
    """Cells by column heading. A column without content is left out."""

    columns: dict[str, list[str]]
    caption: str = ""
    footnote: str = ""

    @property
    def shown(self) -> dict[str, list[str]]:
        """The columns that hold something."""
        return {name: cells for name, cells in self.columns.items() if any(cells)}

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The cells of those columns, row by row."""
        return list(zip(*self.shown.values(), strict=True))

    @property
    def shares_of_width(self) -> list[float]:
        """How to part a fixed width among the columns, so that few cells wrap."""
        widths = []
        for name, cells in self.shown.items():
            longest_word = max(map(len, " ".join([name, *cells]).split()))
            widths.append(max(1.4 * longest_word, min(max(map(len, cells)), 24)) + 3)
        return [width / sum(widths) for width in widths]


@dataclass(frozen=True)
class Figure:
    """`draw` takes Matplotlib axes as `ax=`."""

    draw: Callable[..., Any]
    name: str  # of its file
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


class Supplement(NamedTuple):
    """A task's further table: its name and columns for programs, and a section for readers."""

    name: str
    columns: dict[str, list[Any]]
    section: Section


def notes_section(notes: Sequence[str]) -> Section:
    """A section without blocks is not shown."""
    return Section("Warnings and notes", [Note(note) for note in notes])


def without_figures(sections: Iterable[Section]) -> list[Section]:
    """Keep the text and the tables."""
    return [
        Section(section.heading, [b for b in section.blocks if not isinstance(b, Figure)])
        for section in sections
    ]


def numbered(sections: Iterable[Section]) -> list[Section]:
    """Number the figures and the tables that have captions, and drop what is empty."""
    numbers = {Table: itertools.count(1), Figure: itertools.count(1)}

    def number(blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            if isinstance(block, Table) and not block.shown:
                continue
            if isinstance(block, Table | Figure) and block.caption:
                kind = type(block)
                yield replace(
                    block, caption=f"{kind.__name__} {next(numbers[kind])}. {block.caption}"
                )
            else:
                yield block

    found = (Section(section.heading, list(number(section.blocks))) for section in sections)
    return [section for section in found if section.blocks]


def record(section: Section) -> dict[str, Any]:
    """Give a section's paragraphs and tables as plain data."""
    blocks = [
        replace(block, columns=block.shown) if isinstance(block, Table) else block
        for block in section.blocks
        if isinstance(block, str | Table)
    ]
    return {"heading": section.heading, "blocks": blocks}


def restore(stored: Mapping[str, Any]) -> Section:
    """Undo `record`."""

    def table(columns: Mapping[str, Any], caption: str, footnote: str) -> Table:
        if len(set(map(len, columns.values()))) > 1:
            raise ValueError("the columns of a table differ in length")
        cells = {name: list(map(str, column)) for name, column in columns.items()}
        return Table(cells, str(caption), str(footnote))

    blocks = [block if isinstance(block, str) else table(**block) for block in stored["blocks"]]
    return Section(str(stored["heading"]), blocks)
