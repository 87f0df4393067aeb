"""Sections as a Word document, with tables that an author can edit."""

import io
from collections.abc import Iterable
from typing import Any

lazy from docx.oxml import parse_xml
lazy from docx.oxml.ns import nsdecls
lazy from docx.shared import Inches, Pt

from fastmedeval.messages import optional, printable
from fastmedeval.report.layout import Figure, Note, Section, Table, numbered
lazy from fastmedeval.report.plots.style import as_file

_TEXT_WIDTH, _FIGURE_WIDTH = 6.5, 4.0  # inches


def _element(tag: str, content: str = "") -> Any:
    return parse_xml(f"<w:{tag} {nsdecls('w')}>{content}</w:{tag}>")


def _rules(*sides: str) -> str:
    return "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)


def _add_table(document: Any, table: Table) -> None:
    """Rule it as journals do: above and below the headings, and at the end."""
    if table.caption:
        document.add_paragraph(
            printable(table.caption), "Caption"
        ).paragraph_format.keep_with_next = True
    grid = document.add_table(0, len(table.shown))
    grid.autofit, cell_style = False, document.styles["Table Text"].style_id
    grid._tbl.tblPr.insert_element_before(
        _element("tblBorders", _rules("top", "bottom")), "w:tblLayout"
    )
    for column, share in zip(grid.columns, table.shares_of_width, strict=True):
        column.width = Inches(_TEXT_WIDTH * share)
    for place, texts in enumerate([table.shown, *table.rows]):
        row = grid.add_row()
        row._tr.get_or_add_trPr().append(_element("cantSplit"))
        for cell, content in zip(row.cells, texts, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = cell_style  # by its id, as the search for a name is slow
            run = paragraph.add_run(printable(content))
            if place == 0:
                run.bold = True
                cell._tc.get_or_add_tcPr().append(_element("tcBorders", _rules("bottom")))
        if place == 0:
            row._tr.get_or_add_trPr().append(_element("tblHeader"))  # repeated on each page
    document.add_paragraph(
        printable(table.footnote), "Table Text"
    ).paragraph_format.space_after = Pt(12)


def word_document(title: str, sections: Iterable[Section]) -> bytes:
    """Give the content of a .docx file."""
    document = optional("docx", "'fastmedeval[plots]'").Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.sections[0].left_margin = document.sections[0].right_margin = Inches(1)
    small = document.styles.add_style("Table Text", document.styles["Normal"].type)
    small.font.name, small.font.size = "Arial", Pt(8)
    small.paragraph_format.space_before = small.paragraph_format.space_after = Pt(1.5)
    document.add_heading(printable(title), 0)
    for section in numbered(sections):
        document.add_heading(printable(section.heading), 1)
        for block in section.blocks:
            match block:
                case Table():
                    _add_table(document, block)
                case Figure():
                    document.add_picture(io.BytesIO(as_file(block, "png")), Inches(_FIGURE_WIDTH))
                    document.paragraphs[-1].paragraph_format.keep_with_next = True
                    document.add_paragraph(printable(block.caption), "Caption")
                case Note():
                    document.add_paragraph(printable(block.text), "List Bullet")
                case _:
                    document.add_paragraph(printable(block))
    document.save(content := io.BytesIO())
    return content.getvalue()
