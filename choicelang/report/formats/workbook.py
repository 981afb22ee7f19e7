"""A document's tables as an Excel workbook, with a sheet for each."""

import math
import re
from collections.abc import Sequence

from choicelang.report.document import Item
from choicelang.report.formats import journal_sheet
from choicelang.report.journal.layout import JournalTable
from choicelang.report.table import Cell, ReportTable, ShownNumber, shown
from choicelang.runtime.data.spreadsheets import Sheet, Styled, workbook

LONGEST_NAME = 31  # of a sheet, in Excel
WIDEST_COLUMN = 60


def render(title: str, items: Sequence[Item]) -> bytes:
    tables = (item for item in items if isinstance(item, ReportTable | JournalTable))
    return workbook(_sheet(number, table) for number, table in enumerate(tables, 1))


def _sheet(number: int, table: ReportTable | JournalTable) -> Sheet:
    name = " ".join([str(number), *re.findall(r"[\w.%-]+", table.title)])[:LONGEST_NAME]
    if isinstance(table, JournalTable):
        return journal_sheet.sheet(table, name)
    headers = [table.headers] if table.headers else []
    head = [[Styled(shown(cell), bold=True) for cell in row] for row in [[table.title], *headers]]
    body = [list(map(_cell, row)) for row in [*table.rows, [], *zip(table.notes)]]
    columns = zip(*headers, *table.rows, strict=True)
    widths = [min(WIDEST_COLUMN, 2 + max(len(shown(cell)) for cell in column)) for column in columns]
    return Sheet([*head, *body], name, widths)


def _cell(cell: Cell) -> object:
    """A number keeps all its digits, and shows as many as the other formats do."""
    value = cell.value if isinstance(cell, ShownNumber) else cell
    if not (isinstance(value, int | float) and math.isfinite(value)):
        return None if value is None else shown(cell)
    places = len(shown(cell).partition(".")[2])
    return Styled(value, "0.000E+00" if "e" in shown(cell) else "0." + "0" * places if places else "0")
