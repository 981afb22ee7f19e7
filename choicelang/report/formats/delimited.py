"""A document's tables as CSV, one below the other, each under its title. Numbers keep all their digits."""

import csv
import io
from collections.abc import Sequence

from choicelang.dsl.labels import is_number
from choicelang.report.document import Item
from choicelang.report.formats.journal_text import flattened
from choicelang.report.journal.layout import JournalTable
from choicelang.report.table import Cell, ReportTable, ShownNumber


def render(title: str, items: Sequence[Item]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for table in (item for item in items if isinstance(item, ReportTable | JournalTable)):
        if isinstance(table, JournalTable):
            table = flattened(table, lambda entry: entry.text if entry.value is None else entry.value, "in brackets")
        rows = [[table.title], *[table.headers] * bool(table.headers), *table.rows, *zip(table.notes), []]
        writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(cell: Cell) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        cell = " ".join(cell.splitlines())
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not is_number(cell) else cell
    return cell.value if isinstance(cell, ShownNumber) else cell
