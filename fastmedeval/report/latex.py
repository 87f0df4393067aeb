"""Sections as a LaTeX document, whose tables can be copied into a manuscript."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fastmedeval.messages import optional, printable
from fastmedeval.report.layout import Note, Section, Table, numbered, without_figures

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{amssymb,array,booktabs,lmodern,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\setlength{\tabcolsep}{4pt}
\sloppy
\begin{document}"""


@functools.cache
def _encoder() -> Any:
    latex = optional("pylatexenc.latexencode", "'fastmedeval[plots]'")
    # Hyphens must not merge into dashes, and Cyrillic needs a font that only the author can choose.
    exceptions = [(re.compile("-(?=-)"), "-{}"), (re.compile("[\u0400-\u04ff]"), r"\g<0>")]
    rules = [latex.UnicodeToLatexConversionRule(latex.RULE_REGEX, exceptions), "defaults"]
    return latex.UnicodeToLatexEncoder(conversion_rules=rules, unknown_char_warning=False)


def _literal(text: str) -> str:
    return str(_encoder().unicode_to_latex(printable(text)))


def _row(cells: Iterable[str]) -> str:
    """Braces keep a leading bracket or star from being taken as an argument of the line before."""
    return " & ".join(f"{{{_literal(cell)}}}" for cell in cells) + r" \\"


def _table(table: Table) -> Iterator[str]:
    column = r">{{\raggedright\arraybackslash}}p{{\dimexpr{:.3f}\linewidth-2\tabcolsep}}"
    layout = "".join(column.format(share - 0.0005) for share in table.shares_of_width)
    yield rf"{{\small\begin{{longtable}}{{{layout}}}"
    head = rf"\toprule {_row(table.shown)} \midrule"
    if table.caption:
        across = rf"\multicolumn{{{len(table.shown)}}}{{p{{0.95\linewidth}}}}"
        yield rf"{across}{{\bfseries {_literal(table.caption)}}} \\"
        yield rf"{head} \endfirsthead"
    yield rf"{head} \endhead"
    yield from map(_row, table.rows)
    yield r"\bottomrule \end{longtable}"
    yield rf"{_literal(table.footnote)}\par}}"


def latex_document(title: str, sections: Iterable[Section]) -> str:
    """Write everything but the figures."""
    parts = [_PREAMBLE, rf"\section*{{{_literal(title)}}}"]
    for section in numbered(without_figures(sections)):
        parts.append(rf"\subsection*{{{_literal(section.heading)}}}")
        for block in section.blocks:
            if isinstance(block, Table):
                parts.append("\n".join(_table(block)))
            else:
                parts.append(_literal(block.text if isinstance(block, Note) else str(block)))
    return "\n\n".join([*parts, "\\end{document}\n"])
