"""A document's tables as an Excel workbook, with a sheet for each."""

import io
import math
import re
from collections.abc import Sequence

import xlsxwriter

from choicelang.report.document import Item
from choicelang.report.table import Number, Table, shown

NAME_LENGTH = 27  # Excel allows 31, and the sheet's number comes first


def render(title: str, items: Sequence[Item]) -> bytes:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})
        for number, table in enumerate((item for item in items if isinstance(item, Table)), 1):
            name = " ".join(re.findall(r"[\w.%-]+", table.title))[:NAME_LENGTH]
            sheet = book.add_worksheet(f"{number} {name}".strip()[:31])
            head = [[table.title], *[table.headers] * bool(table.headers)]
            for row, cells in enumerate([*head, *table.rows, [], *zip(table.notes)]):
                for column, cell in enumerate(cells):
                    value = cell.value if isinstance(cell, Number) else cell
                    if isinstance(value, int | float) and math.isfinite(value):
                        places = len(shown(cell).partition(".")[2])
                        style = "0.000E+00" if "e" in shown(cell) else "0." + "0" * places if places else "0"
                        sheet.write_number(row, column, value, book.add_format({"num_format": style}))
                    elif value is not None:
                        sheet.write_string(row, column, shown(cell), bold if row < len(head) else None)
            for column, cells in enumerate(zip(*head[1:], *table.rows, strict=True)):
                sheet.set_column(column, column, min(60, 2 + max(len(shown(cell)) for cell in cells)))
    return file.getvalue()
