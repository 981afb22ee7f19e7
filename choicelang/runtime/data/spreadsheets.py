"""Writing cells for a spreadsheet to open, such that text stays text."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from choicelang.frozen import frozen


@frozen
class Styled:
    """A cell's value and its look. `look` has other properties of an XlsxWriter format, such as `("top", 1)`."""

    value: object
    number_format: str = "General"
    bold: bool = False
    look: tuple[tuple[str, object], ...] = ()
    span: int = 1  # columns, of which the others are then None
    height: float | None = None  # of its row, in points


@frozen
class Sheet:
    """Each cell is None, a value or `Styled`. `widths` are those of the first columns, in characters."""

    rows: Iterable[Iterable[object]]
    name: str | None = None
    widths: Sequence[int] = ()
    pages: int | None = None  # to print it one page wide and this many long, without the grid


def workbook(sheets: Iterable[Sheet]) -> bytes:
    """An `.xlsx` file. Whatever is not a finite number or a truth value is text, and never a formula or a link."""
    import xlsxwriter

    file = io.BytesIO()
    with _os_errors(), xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        style_of = cache(lambda *properties: book.add_format(dict(properties)))
        for sheet in sheets:
            page = book.add_worksheet(sheet.name)
            if sheet.pages:
                page.hide_gridlines(2)
                page.fit_to_pages(1, sheet.pages)
            for column, width in enumerate(sheet.widths):
                page.set_column(column, column, width)
            for row, cells in enumerate(sheet.rows):
                for column, cell in enumerate(cells):
                    value, style = cell, None
                    if isinstance(cell, Styled):
                        value = cell.value
                        style = style_of(("num_format", cell.number_format), ("bold", cell.bold), *cell.look)
                        if cell.height:
                            page.set_row(row, cell.height)
                        if cell.span > 1:
                            page.merge_range(row, column, row, column + cell.span - 1, "", style)
                    if isinstance(value, int | float) and math.isfinite(value):
                        page.write(row, column, value, style)
                    elif value is not None:
                        page.write_string(row, column, str(value), style)
                    elif style:
                        page.write_blank(row, column, None, style)
    return file.getvalue()


@contextmanager
def _os_errors() -> Iterator[None]:
    """The library wraps a failure to write its temporary files in an exception of its own."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        yield
    except FileCreateError as failure:
        raise failure.args[0] from None
