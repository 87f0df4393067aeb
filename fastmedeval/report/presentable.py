"""The ways to show and save a result, which every kind of result shares."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastmedeval.messages import optional, some
from fastmedeval.output import check_destination, write_text
from fastmedeval.report import markup
from fastmedeval.report.layout import Section
from fastmedeval.report.plain import plain
from fastmedeval.results import tables

type Destination = str | os.PathLike[str] | None


def _save(content: str, path: Destination) -> str:
    if path is not None:
        check_destination(Path(path))
        write_text(Path(path), content)
    return content


class Presentable(ABC):
    """The `to_` methods that take a path write it atomically, and return the text either way."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The default heading of a page."""

    @abstractmethod
    def sections(self) -> Iterator[Section]:
        """The content of a page."""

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

    def to_html(self, path: Destination = None, *, title: str | None = None) -> str:
        """One offline page with the tables, figures, warnings and methods."""
        return _save(markup.html_page(title or self.title, self.sections()), path)

    def to_markdown(self, path: Destination = None, *, title: str | None = None) -> str:
        """The page without its figures."""
        return _save(markup.markdown(title or self.title, self.sections()), path)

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
