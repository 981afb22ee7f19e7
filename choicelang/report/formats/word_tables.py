"""Tables in a Word file, with rules only above, below and under the headings. Lengths are in points."""

from collections.abc import Sequence
from typing import Any

from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt
from docx.table import _Cell

from choicelang.report.document import prose_parts
from choicelang.report.escaping import one_line
from choicelang.report.journal.layout import COLUMN_GAP, MINUS, JournalTable, TableEntry, TableRow
from choicelang.report.table import ReportTable, shown

TYPE_SIZE = 9
CHARACTER = 0.5  # the width of a digit, over the size of the type
LONGEST_LABEL = 36  # characters, beyond which labels wrap
SMALL_TYPE = 7  # a table that would need smaller type is cut between its models
SMALLEST_TYPE = 5  # for one that cannot be cut
HANGING = 8  # the indent of a label's later lines
PADDING = 2  # on each side of a cell
THICK, THIN = 8, 4  # rules, in eighths of a point


class WordGrid:
    """A table that is filled row by row. Its type is made smaller if the columns would not fit in the `room`."""

    def __init__(self, document: Any, characters: Sequence[float], room: float) -> None:
        total = sum(characters) + COLUMN_GAP * len(characters)
        self.size = max(SMALLEST_TYPE, min(TYPE_SIZE, int(2 * room / (total * CHARACTER)) / 2))
        spread = min(room / total, 1.5 * self.size * CHARACTER)
        self.widths = [(one + COLUMN_GAP) * spread for one in characters]
        self.style = _text_style(document, self.size).style_id
        self.table = document.add_table(0, len(characters))
        self.table.autofit = False
        for column, width in zip(self.table.columns, self.widths, strict=True):
            column.width = Pt(width)
        margins = _element("tblCellMar")
        margins.extend(_element(side, w=20 * PADDING, type="dxa") for side in ("left", "right"))
        self.table._tbl.tblPr.find(qn("w:tblLayout")).addnext(margins)

    def add_row(self, spans: Sequence[int], heading: bool = False, keep: bool = False) -> list[Any]:
        """The cells of a new row. A `heading` is repeated on each page, and `keep` holds it to the next row."""
        row = self.table._tbl.add_tr()
        row.get_or_add_trPr().extend([_element("cantSplit"), *[_element("tblHeader")] * heading])
        cells, at = [], 0
        for span in spans:
            cell = _Cell(row.add_tc(), self.table)
            cell.width = Pt(sum(self.widths[at : at + span]))
            cell._tc.grid_span = span
            cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM  # keeps an estimate next to its error
            cell.paragraphs[0]._p.style = self.style  # by its name, each would search all the styles
            cell.paragraphs[0].paragraph_format.keep_with_next = keep or heading or None
            cells.append(cell)
            at += span
        return cells

    def write(self, cell: Any, text: str, **font: bool) -> None:
        if text:
            run = cell.paragraphs[0].add_run(one_line(text))
            for name, value in font.items():
                setattr(run.font, name, value)


def _text_style(document: Any, size: float) -> Any:
    """A style for each size of type, so that empty cells are no taller than full ones."""
    name = "Table Text" if size == TYPE_SIZE else f"Table Text {size:g} pt"
    if name not in document.styles:
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = document.styles["Table Text"]
        style.font.size = Pt(size)
    return document.styles[name]


def add_journal_table(document: Any, whole: JournalTable, room: float) -> None:
    characters = int(room / (SMALL_TYPE * CHARACTER))
    for table in whole.in_parts(characters - whole.label_width(LONGEST_LABEL)):
        document.add_paragraph(one_line(table.title), "Caption")
        grid = WordGrid(document, [table.label_width(LONGEST_LABEL), *table.widths()], room)
        reaches = table.reaches()
        for at, row in enumerate(table.head):
            cells = _add_row(grid, row, reaches, heading=True)
            _rule(cells if at == 0 else [], "top", THICK)
            _rule(
                cells
                if row is table.head[-1]
                else [c for c, e in zip(cells[1:], row.entries, strict=True) if e.span > 1],
                "bottom",
                THIN,
            )
        for number, panel in enumerate(table.panels):
            if panel.title:
                (title,) = grid.add_row([len(grid.widths)], keep=True)
                title.paragraphs[0].paragraph_format.space_before = Pt(3)
                grid.write(title, panel.title, italic=True)
            elif number:
                _rule(cells, "bottom", THIN)
            for row, below in zip(panel.rows, [*panel.rows[1:], None], strict=True):
                is_foot = panel is table.panels[-1] and (below is None or number > 0 and not panel.title)
                cells = _add_row(grid, row, reaches, keep=is_foot or below is not None and below.continues)
        _rule(cells, "bottom", THICK)
        note = document.add_paragraph(one_line(" ".join(table.notes)), "Table Note")
        note.paragraph_format.right_indent = Pt(min(room - sum(grid.widths), 0.4 * room))


def _add_row(grid: WordGrid, row: TableRow, reaches: Sequence[tuple[int, int]], **kind: bool) -> list[Any]:
    label, *cells = grid.add_row([1, *(entry.span for entry in row.entries)], **kind)
    grid.write(label, row.label)
    if len(row.label) > LONGEST_LABEL:
        layout = label.paragraphs[0].paragraph_format
        layout.left_indent, layout.first_line_indent = Pt(HANGING), Pt(-HANGING)
    for cell, (at, entry) in zip(cells, row.placed(), strict=True):
        layout = cell.paragraphs[0].paragraph_format
        if entry.is_aligned:  # In a cell, Word moves a number to a decimal tab without a tab character.
            left, right = reaches[at]
            point = grid.widths[at + 1] / 2 - PADDING + (left - right) / 2 * grid.size * CHARACTER
            layout.tab_stops.add_tab_stop(Pt(point), WD_TAB_ALIGNMENT.DECIMAL)
        else:
            layout.alignment = WD_ALIGN_PARAGRAPH.CENTER
        _write_entry(grid, cell, entry)
    return [label, *cells]


def _write_entry(grid: WordGrid, cell: Any, entry: TableEntry) -> None:
    start, exponent, end = entry.power
    grid.write(cell, start)
    grid.write(cell, exponent, superscript=True)
    grid.write(cell, end)
    grid.write(cell, entry.stars, superscript="†" in entry.stars)


def add_report_table(document: Any, table: ReportTable, room: float) -> None:
    document.add_paragraph(one_line(table.title), "Caption")
    rows = [*[table.headers] * bool(table.headers), *table.rows]
    if rows:
        longest = (max(len(shown(cell)) for cell in column) for column in zip(*rows, strict=True))
        grid = WordGrid(document, [min(one, 2 * LONGEST_LABEL) for one in longest], room)
        textual = table.textual
        for at, row in enumerate(rows):
            is_heading = at == 0 and bool(table.headers)
            cells = grid.add_row([1] * len(row), heading=is_heading)
            for cell, value, is_text in zip(cells, row, textual, strict=True):
                grid.write(cell, value if isinstance(value, str) else shown(value).replace("-", MINUS))
                cell.paragraphs[0].alignment = None if is_text else WD_ALIGN_PARAGRAPH.RIGHT
            _rule(cells * (at == 0), "top", THICK)
            _rule(cells * (is_heading or at == len(rows) - 1), "bottom", THIN if is_heading else THICK)
    for note in table.notes:
        add_prose(document, note, "Table Note")


def add_prose(document: Any, text: str, style: str | None = None) -> None:
    """A paragraph in which the names that stood in backticks are in italics."""
    paragraph = document.add_paragraph(style=style)
    for at, part in enumerate(prose_parts(one_line(text))):
        paragraph.add_run(part).italic = bool(at % 2) or None


def _rule(cells: Sequence[Any], side: str, thickness: int) -> None:
    for cell in cells:
        properties = cell._tc.get_or_add_tcPr()
        if (borders := properties.find(qn("w:tcBorders"))) is None:
            properties.find(qn("w:vAlign")).addprevious(borders := _element("tcBorders"))  # Word insists on the order
        borders.append(_element(side, val="single", sz=thickness, color="000000"))


def _element(name: str, **attributes: object) -> Any:
    """An element of Word's XML, for what python-docx has no words for."""
    return OxmlElement(f"w:{name}", {qn(f"w:{key}"): str(value) for key, value in attributes.items()})
