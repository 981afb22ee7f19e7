"""Excel and OpenDocument workbooks. The library reads a failed formula as a blank, so those are looked for apart."""

import re
import zipfile
import zlib
from xml.etree import ElementTree

import fastexcel
import polars as pl

from choicelang.runtime.data.tables import grid
from choicelang.runtime.data.tables.cells import unmistakable
from choicelang.runtime.data.tables.formulas import Failed, failed_formulas
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.sheets import chosen_sheet
from choicelang.runtime.data.tables.table import Table
from choicelang.runtime.data.tables.unreadable import reading
from choicelang.runtime.data.tables.wanted import Wanted

ERRORS = {
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
    "GettingData": "#GETTING_DATA",
    "Value": "#VALUE!",
}


def read_workbook(raw: bytes, name: str, wanted: Wanted, options: Options) -> Table:
    """The sheet that the option names, or else the one with most of the model's columns."""

    def score(sheet: str) -> int:
        top = _rows(book, sheet, options, options.header or grid.HEADER_SEARCH_ROWS)
        return grid.find_header(top, wanted, options)[0][0]

    problems = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, ValueError)
    with reading(name, options, *problems):
        book = fastexcel.read_excel(raw)
        sheet = chosen_sheet(book.sheet_names, score, name, options)
        rows = _rows(book, sheet, options)
        if rows and (failed := list(failed_formulas(raw, sheet))):
            first_column = book.load_sheet(sheet, header_row=None, n_rows=1).available_columns()[0].absolute_index
            _put(rows, failed, first_column)
    if book.sheet_names[1:]:
        name = f"{name}, sheet `{sheet}`"
    return grid.grid_table(name, rows, grid.find_header(rows, wanted, options)[1], wanted, options, commas=False)


def _rows(book: fastexcel.ExcelReader, sheet: str, options: Options, most: int | None = None) -> list[list[str]]:
    """Every cell as text, from the sheet's first row and its first column that is not empty."""

    def cells(dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=most, dtypes=dtype)

    as_text = cells("string")
    texts = pl.DataFrame(as_text)
    # As text the library rounds a number, and as a float it drops text.
    columns = [
        number.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text)
        for text, number in zip(texts, pl.DataFrame(cells("float")), strict=True)
    ]
    if options.decimal == ",":  # It applies to text cells alone, which are those with no truth value.
        truths = zip(columns, pl.DataFrame(cells("boolean")), strict=True)
        columns = [unmistakable(column).zip_with(truth.is_not_null(), column) for column, truth in truths]
    rows = list(map(list, zip(*(column.fill_null("").to_list() for column in columns), strict=True)))
    if most is None and any(text.has_nulls() for text in texts) and (failed := as_text.to_arrow_with_errors()[1]):
        for cell in failed.errors:
            if kind := re.search(r"Error\((\w+)\)", cell.detail):
                row, column = cell.offset_position
                rows[row][column] = ERRORS.get(kind[1], ERRORS["Value"])
    return rows


def _put(rows: list[list[str]], cells: list[Failed], first_column: int) -> None:
    """Write these cells into the rows, which end at the last one that the library found a value in."""
    width = len(rows[0])
    for row, column, text in cells:
        if 0 <= column - first_column < width:
            rows.extend([""] * width for _ in range(len(rows), row + 1))
            rows[row][column - first_column] = text
