"""Excel and OpenDocument workbooks. The library reads a failed formula as a blank, so those are looked for apart."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from xml.etree import ElementTree

import fastexcel
import polars as pl

from choicelang.runtime.data.tables import grid
from choicelang.runtime.data.tables.cells import UNCALCULATED, unmistakable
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
WORKBOOK, RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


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
        _mark_uncalculated(rows, raw, book, sheet)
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


def _mark_uncalculated(rows: list[list[str]], raw: bytes, book: fastexcel.ExcelReader, sheet: str) -> None:
    if not (rows and (cells := list(_uncalculated(raw, sheet)))):
        return
    first = book.load_sheet(sheet, header_row=None, n_rows=1).available_columns()[0].absolute_index
    width = len(rows[0])
    for row, column in cells:
        if 0 <= column - first < width:
            rows.extend([""] * width for _ in range(len(rows), row + 1))
            rows[row][column - first] = UNCALCULATED


def _uncalculated(raw: bytes, sheet: str) -> Iterator[tuple[int, int]]:
    """The row and column, from 0, of each formula in an `.xlsx` file that a program wrote without working it out.

    Such a program leaves the value out, or puts 0 and asks for the workbook to be recalculated when it is opened.
    """
    if not raw.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if WORKBOOK not in archive.namelist():
            return
        workbook = ElementTree.fromstring(archive.read(WORKBOOK))
        content = archive.read(_part_of(sheet, workbook, ElementTree.fromstring(archive.read(RELATIONS))))
    if not re.search(rb"[<:]f[ />]", content):
        return
    stale = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in workbook.iterfind("{*}calcPr"))
    row = 0
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row = int(element.get("r", row + 1))
        column = 0
        for cell in element.iterfind("{*}c"):
            column = _column_number(cell.get("r", "")) or column + 1
            if cell.find("{*}f") is not None:
                value = cell.findtext("{*}v")
                is_text = cell.get("t") == "inlineStr" or (cell.get("t") == "str" and value is not None)
                if (not value and not is_text) or (stale and value == "0"):
                    yield row - 1, column - 1
        element.clear()


def _part_of(sheet: str, workbook: ElementTree.Element, relations: ElementTree.Element) -> str:
    """The name of a sheet's file in the archive."""
    attributes = {entry.get("name"): entry.attrib for entry in workbook.iterfind("{*}sheets/{*}sheet")}[sheet]
    identity = {key.rpartition("}")[2]: value for key, value in attributes.items()}["id"]
    target = {relation.get("Id"): relation.get("Target", "") for relation in relations}[identity]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _column_number(reference: str) -> int:
    """28 for `AB7`."""
    number = 0
    for letter in reference.rstrip("0123456789"):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
