"""The ways to show and save a result, which every kind of result shares."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastmedeval.messages import optional, some
from fastmedeval.output import check_destination, check_folder, slug, write_file
from fastmedeval.report import markup
from fastmedeval.report.latex import latex_document
from fastmedeval.report.layout import Figure, Section
from fastmedeval.report.plain import plain
from fastmedeval.report.word import word_document
from fastmedeval.results import tables
lazy from fastmedeval.report.plots.style import as_file

type Destination = str | os.PathLike[str] | None


FIGURE_FORMATS = ("pdf", "svg", "png")


def _save[Content: (str, bytes)](content: Content, path: Destination) -> Content:
    if path is not None:
        check_destination(Path(path))
        write_file(Path(path), content)
    return content


class Presentable(ABC):
    """The `to_` methods that take a path write it atomically, and return the content either way."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The default heading of a page."""

    @abstractmethod
    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """Give the content of a page, with so many decimals or as the uncertainty suggests."""

    @abstractmethod
    def _tables(self) -> dict[str, tables.Builder]:
        """The long tables by name, the default first."""

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON's types; see docs/reports.md."""
        return tables.stored(self)

    def to_json(self, path: Destination = None) -> str:
        """`to_dict` as strict JSON."""
        return _save(tables.as_json(self.to_dict()), path)

    def to_text(self, path: Destination = None) -> str:
        """Write everything as plain text."""
        return _save(f"{self._full_text()}\n", path)

    def to_html(
        self, path: Destination = None, *, title: str | None = None, digits: int | None = None
    ) -> str:
        """Write one offline page with the summary, tables, figures, warnings and methods.

        `digits` fixes the decimals, of which a percentage has two fewer. By default they follow
        the width of each interval.
        """
        return _save(markup.html_page(title or self.title, self.sections(digits)), path)

    def to_markdown(
        self, path: Destination = None, *, title: str | None = None, digits: int | None = None
    ) -> str:
        """Write the page without its figures, as Markdown."""
        return _save(markup.markdown(title or self.title, self.sections(digits)), path)

    def to_latex(
        self, path: Destination = None, *, title: str | None = None, digits: int | None = None
    ) -> str:
        """Write the page without its figures, as a LaTeX document."""
        return _save(latex_document(title or self.title, self.sections(digits)), path)

    def to_docx(
        self, path: Destination = None, *, title: str | None = None, digits: int | None = None
    ) -> bytes:
        """Write the page as a Word document, with tables that can be edited."""
        return _save(word_document(title or self.title, self.sections(digits)), path)

    def to_figures(self, folder: Destination = None, *, format: str = "pdf") -> dict[str, bytes]:
        """Write each figure of the page as "pdf", "svg" or "png", and return them by file name."""
        if format not in FIGURE_FORMATS:
            raise ValueError(
                f"the figures' format must be one of {some(FIGURE_FORMATS)}, not {format!r}"
            )
        if folder is not None:
            check_folder(Path(folder))
        figures = [
            b for section in self.sections() for b in section.blocks if isinstance(b, Figure)
        ]
        files = {
            f"{number:02}-{slug(figure.name)}.{format}": as_file(figure, format)
            for number, figure in enumerate(figures, 1)
        }
        if folder is not None:
            Path(folder).mkdir(exist_ok=True)
            for name, content in files.items():
                _save(content, Path(folder, name))
        return files

    def to_csv(self, path: Destination = None, *, table: str | None = None) -> str:
        """Write a long table. Text that a spreadsheet would take for a formula gets a quote."""
        return _save(tables.as_csv(self._columns(table)), path)

    def to_pandas(self, table: str | None = None) -> Any:
        """A long table as a pandas frame."""
        return optional("pandas", "pandas").DataFrame(self._columns(table))

    def to_polars(self, table: str | None = None) -> Any:
        """A long table as a Polars frame."""
        return optional("polars", "polars").DataFrame(self._columns(table))

    def _columns(self, table: str | None) -> tables.Columns:
        known = self._tables()
        if table is not None and table not in known:
            raise ValueError(f"table must be one of {some(known)}, not {table!r}")
        return known[table or next(iter(known))]()

    def _full_text(self) -> str:
        return plain(self.sections())

    def brief(self, how_to_see_all: str = "to_text()") -> Iterator[Section]:
        """Give what a terminal or a notebook shows."""
        return self.sections()

    def __repr__(self) -> str:
        return plain(self.brief())

    def _repr_html_(self) -> str | None:
        try:
            return markup.html_fragment(self.brief())
        except ModuleNotFoundError:  # the notebook then shows the plain text
            return None
