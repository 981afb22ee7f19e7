"""Writing cells for a spreadsheet to open, such that text stays text."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from choicelang.frozen import frozen


@frozen
class Styled:
    """A cell's value, with Excel's number format or in bold."""

    value: object
    number_format: str = "General"
    bold: bool = False


@frozen
class Sheet:
    """Each cell is None, a value or `Styled`. `widths` are those of the first columns, in characters."""

    rows: Iterable[Iterable[object]]
    name: str | None = None
    widths: Sequence[int] = ()


def workbook(sheets: Iterable[Sheet]) -> bytes:
    """An `.xlsx` file. Whatever is not a finite number or a truth value is text, and never a formula or a link."""
    import xlsxwriter

    file = io.BytesIO()
    with _os_errors(), xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        style_of = cache(lambda number_format, bold: book.add_format({"num_format": number_format, "bold": bold}))
        for sheet in sheets:
            page = book.add_worksheet(sheet.name)
            for column, width in enumerate(sheet.widths):
                page.set_column(column, column, width)
            for row, cells in enumerate(sheet.rows):
                for column, cell in enumerate(cells):
                    value = cell.value if isinstance(cell, Styled) else cell
                    style = style_of(cell.number_format, cell.bold) if isinstance(cell, Styled) else None
                    if isinstance(value, int | float) and math.isfinite(value):
                        page.write(row, column, value, style)
                    elif value is not None:
                        page.write_string(row, column, str(value), style)
    return file.getvalue()


@contextmanager
def _os_errors() -> Iterator[None]:
    """The library wraps a failure to write its temporary files in an exception of its own."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        yield
    except FileCreateError as failure:
        raise failure.args[0] from None
