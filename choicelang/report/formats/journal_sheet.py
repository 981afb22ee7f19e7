"""A journal table as a sheet. Its numbers keep all their digits, and their formats add the stars and brackets."""

import re
from collections.abc import Iterator

from choicelang.report.escaping import one_line
from choicelang.report.journal.layout import JournalTable, TableEntry, TableRow
from choicelang.runtime.data.spreadsheets import Sheet, Styled

LONGEST_LABEL = 50  # characters, beyond which labels wrap
NARROWEST = 11  # characters in a column
PAGE_ROWS = 80  # the most that are shrunk onto a printed page
LINE_HEIGHT = 15  # points
Look = tuple[tuple[str, object], ...]
WRAPPED: Look = (("text_wrap", True), ("valign", "bottom"))
RULE_ABOVE: Look = (("top", 1),)
RULE_BELOW: Look = (("bottom", 1),)


def sheet(table: JournalTable, name: str) -> Sheet:
    widths = [
        max(NARROWEST, table.label_width(LONGEST_LABEL)) + 2,
        *(max(NARROWEST, one + 2) for one in table.widths()),
    ]
    rows = list(_rows(table, widths))
    return Sheet(rows, name, widths, pages=1 + len(rows) // PAGE_ROWS)


def _rows(table: JournalTable, widths: list[int]) -> Iterator[list[Styled | None]]:
    def paragraph(text: str, bold: bool = False, look: Look = ()) -> list[Styled | None]:
        height = _height(text, sum(widths))
        return [
            Styled(
                one_line(text),
                bold=bold,
                look=(("text_wrap", True), ("valign", "top"), *look),
                span=len(widths),
                height=height,
            )
        ]

    def cells(row: TableRow, look: Look) -> list[Styled | None]:
        texts = [
            (row.label, widths[0]),
            *((one.text, sum(widths[at + 1 : at + 1 + one.span])) for at, one in row.placed()),
        ]
        height = max(_height(*pair) for pair in texts)
        found: list[Styled | None] = [Styled(one_line(row.label) or None, look=WRAPPED + look, height=height)]
        for at, entry in row.placed():
            found += [_cell(entry, reaches[at], look), *[None] * (entry.span - 1)]
        return found

    reaches = table.reaches()
    yield paragraph(table.title, bold=True)
    yield from (cells(row, RULE_ABOVE * (at == 0)) for at, row in enumerate(table.head))
    for number, panel in enumerate(table.panels):
        if panel.title:
            yield paragraph(panel.title, look=(("italic", True), *RULE_ABOVE * (number == 0)))
        yield from (cells(row, RULE_ABOVE * (at == 0 and not panel.title)) for at, row in enumerate(panel.rows))
    yield paragraph(" ".join(table.notes), look=RULE_ABOVE)


def _height(text: str, width: int) -> int:
    """A spreadsheet does not fit a row's height to cells that span columns."""
    return LINE_HEIGHT * max(1, -(-len(text) // width))


def _cell(entry: TableEntry, reach: tuple[int, int], look: Look) -> Styled:
    look += (("align", "center"), ("valign", "bottom"))
    if entry.value is None or "<" in entry.text:
        return Styled(one_line(entry.text) or None, look=(*look, ("text_wrap", True)), span=entry.span)
    return Styled(entry.value, _number_format(entry, reach), look=look, span=entry.span)


def _number_format(entry: TableEntry, reach: tuple[int, int]) -> str:
    """Excel's format for the text of a number. In it, `_x` is a space as wide as x, by which the points line up."""
    parts = re.fullmatch(r"([(\[]?)(\D?)([\d,]+)(\.\d+)?(e\D\d+)?(.?)", entry.text)
    assert parts
    opening, minus, whole, fraction, power, closing = (part or "" for part in parts.groups())
    digits = ("0" if power else "#,##0") + re.sub(r"\d", "0", fraction) + "E+00" * bool(power)
    before, after = "", ""
    if entry.is_aligned and not power:
        before = "_0" * max(0, reach[0] - 1 - len(whole)) + "_(" * (not opening) + "_-" * (not minus)
        spare = reach[1] - len(fraction + entry.stars)
        after = "_)" * (not closing) + "_0" * max(0, spare)
    quoted = [f'"{text}"' if text else "" for text in (opening + "-" * bool(minus), closing + entry.stars)]
    section = f"{before}{quoted[0]}{digits}{quoted[1]}{after}"
    return f"{section};{section}" if entry.value and entry.value < 0 else section
