"""Formulas with no usable value, found in a workbook's own XML, since the library shows them as blanks."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from choicelang.runtime.data.tables.cells import SPREADSHEET_ERROR, UNCALCULATED

WORKBOOK, RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
CONTENT = "content.xml"
TABLE, OFFICE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office"))
MOST_ROWS, MOST_COLUMNS = 1 << 20, 1 << 14  # of a sheet


class Failed(NamedTuple):
    """A cell, counted from 0, and the text that stands for it."""

    row: int
    column: int
    text: str


def failed_formulas(raw: bytes, sheet: str) -> Iterator[Failed]:
    """Those of one sheet of an `.xlsx` or `.ods` file. The binary formats hold a value for every formula."""
    if not raw.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if WORKBOOK in archive.namelist():
            yield from _in_excel(archive, sheet)
        elif CONTENT in archive.namelist():
            yield from _in_open_document(archive.read(CONTENT), sheet)


def _in_excel(archive: zipfile.ZipFile, sheet: str) -> Iterator[Failed]:
    """A program that does not work a formula out leaves its value out, or puts 0 and asks for a recalculation."""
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
                    yield Failed(row - 1, column - 1, UNCALCULATED)
        element.clear()


def _in_open_document(content: bytes, sheet: str) -> Iterator[Failed]:
    """There, an error is a formula with an empty text for its value, which shows as `#DIV/0!` or the like."""
    if b":formula=" not in content:
        return
    tables = {table.get(f"{TABLE}name"): table for table in ElementTree.fromstring(content).iter(f"{TABLE}table")}
    rows = range(0)
    for line in tables[sheet].iter(f"{TABLE}table-row"):
        rows = range(rows.stop, min(MOST_ROWS, rows.stop + int(line.get(f"{TABLE}number-rows-repeated", 1))))
        columns = range(0)
        for cell in line:
            repeats = int(cell.get(f"{TABLE}number-columns-repeated", 1))
            columns = range(columns.stop, min(MOST_COLUMNS, columns.stop + repeats))
            if cell.get(f"{TABLE}formula") is None:
                continue
            shown = "".join(cell.itertext()).strip()
            text = shown if re.match(SPREADSHEET_ERROR, shown) else UNCALCULATED
            if text == shown or (cell.get(f"{OFFICE}value-type") is None and not len(cell)):
                yield from (Failed(row, column, text) for row in rows for column in columns)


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
