"""Sections as Markdown and as HTML. Users' text is escaped here and in the template."""

import base64
import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from fastmedeval import __version__
from fastmedeval.messages import optional, printable
from fastmedeval.report.layout import Figure, Note, Section, Table, numbered, without_figures
lazy from fastmedeval.report.plots.style import as_file

# An underscore inside a word is no markup, and neither is a full stop or a colon by itself.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _markdown_table(table: Table) -> str:
    columns = [
        [_literal(name), "---", *map(_literal, cells)] for name, cells in table.shown.items()
    ]
    rows = "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
    return "\n\n".join(filter(None, [_literal(table.caption), rows, _literal(table.footnote)]))


def markdown(title: str, sections: Iterable[Section]) -> str:
    """Everything but the figures."""
    parts = [f"# {_literal(title)}"]
    for section in numbered(without_figures(sections)):
        parts.append(f"## {_literal(section.heading)}")
        for block in section.blocks:
            if isinstance(block, Table):
                parts.append(_markdown_table(block))
            else:
                parts.append(
                    f"- {_literal(block.text)}" if isinstance(block, Note) else _literal(str(block))
                )
    return "\n\n".join(parts) + "\n"


def _image(figure: Figure) -> str:
    # In an image, a drawing's ids and styles cannot touch the page or each other.
    return "data:image/svg+xml;base64," + base64.b64encode(as_file(figure, "svg")).decode()


@functools.cache
def _templates() -> Any:
    jinja2 = optional("jinja2", "'fastmedeval[plots]'")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"image": _image, "version": __version__, "runs": _runs}
    return templates


def _runs(blocks: Sequence[object]) -> list[tuple[str, list[object]]]:
    """Neighbours of one kind, which share a grid or a list."""
    return [(kind.__name__, list(run)) for kind, run in itertools.groupby(blocks, type)]


def html_page(title: str, sections: Iterable[Section]) -> str:
    """One file that needs no other, and no scripts."""
    return str(
        _templates().get_template("page.html").render(title=title, sections=numbered(sections))
    )


def html_fragment(sections: Iterable[Section]) -> str:
    """Write HTML without figures or styles, for a notebook."""
    return str(
        _templates().get_template("sections.html").render(sections=without_figures(sections))
    )
