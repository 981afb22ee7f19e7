"""A document as a Word file. Tables are Word's own, with decimal tabs, so they can be edited or pasted into a paper."""

import io
from collections.abc import Sequence
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.shared import Cm, Pt, RGBColor

from choicelang.report.document import Equations, Figure, Heading, Item, Listing, heading
from choicelang.report.escaping import one_line
from choicelang.report.formats.text import equation_lines
from choicelang.report.formats.word_tables import TYPE_SIZE, add_journal_table, add_prose, add_report_table
from choicelang.report.journal.layout import JournalTable
from choicelang.report.table import ReportTable
from choicelang.report.terminal import printable

FONT = "Times New Roman"
PAGE = Cm(21), Cm(29.7)  # A4
MARGIN = Cm(2)
PICTURE_DPI = 200


def render(title: str, items: Sequence[Item]) -> bytes:
    document = _blank(title)
    if heading(title, items):
        document.add_heading(one_line(title), 1)
    for item in items:
        _add(document, item)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _blank(title: str) -> Any:
    document = docx.Document()
    section = document.sections[0]
    section.page_width, section.page_height = PAGE
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = MARGIN
    properties = document.core_properties
    properties.title = one_line(title)[:255]  # the most that Word keeps
    properties.author = properties.comments = ""
    for name in ("Normal", "Caption"):
        style = document.styles[name]
        style.font.name, style.font.size, style.font.color.rgb = FONT, Pt(10), RGBColor(0, 0, 0)
        style.paragraph_format.line_spacing = 1
        style.paragraph_format.space_after = Pt(4)
    document.styles["Caption"].paragraph_format.space_before = Pt(10)
    document.styles["Caption"].paragraph_format.keep_with_next = True
    for name, size in (("Table Text", TYPE_SIZE), ("Table Note", 8), ("Listing", 8)):
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = document.styles["Normal"]
        style.font.size = Pt(size)
    document.styles["Table Text"].paragraph_format.space_after = Pt(0)
    document.styles["Table Note"].paragraph_format.space_before = Pt(3)
    document.styles["Listing"].font.name = "Courier New"
    return document


def _add(document: Any, item: Item) -> None:
    room = (PAGE[0] - 2 * MARGIN) / Pt(1)
    match item:
        case Heading():
            document.add_heading(one_line(item.text), 2)
        case Equations():
            document.add_paragraph(equation_lines(item), "Listing")
        case Listing():
            document.add_paragraph(printable(item.text.rstrip()), "Listing")
        case Figure():
            picture = io.BytesIO()
            item.plot.savefig(picture, format="png", dpi=PICTURE_DPI)
            picture.seek(0)
            width, height = item.plot.get_size_inches()
            document.add_paragraph(one_line(item.plot.title), "Caption")
            document.add_picture(picture, Pt(min(72 * width, room, 1.35 * room * width / height)))
            document.add_paragraph(one_line(item.plot.caption), "Table Note")
        case JournalTable():
            add_journal_table(document, item, room)
        case ReportTable():
            add_report_table(document, item, room)
        case str():
            add_prose(document, item)
