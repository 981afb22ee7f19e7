"""Tables as plain text."""

import textwrap
import unicodedata
from collections.abc import Iterable

from choicelang.report.table import ReportTable, shown

NOTE_WIDTH = 100
_HARMLESS = "\n\t\xa0\u2009\u202f\u3000\u200c\u200d"  # with the spaces and joiners that ordinary text holds


def render(tables: Iterable[ReportTable]) -> str:
    return "\n\n".join(map(_table, tables))


def printable(text: str) -> str:
    """Labels come from data files, and must not be able to steer the terminal."""
    return "".join(char if char.isprintable() or char in _HARMLESS else ascii(char)[1:-1] for char in text)


def _table(table: ReportTable) -> str:
    rows = [[shown(cell) for cell in row] for row in ([table.headers] if table.headers else []) + list(table.rows)]
    rows = [[printable(" ".join(cell.splitlines())) for cell in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    left = table.textual
    lines = ["  ".join(map(_padded, row, widths, left)).rstrip() for row in rows]
    if table.headers:
        lines.insert(1, "  ".join("-" * width for width in widths))
    lines += [line for note in table.notes for line in textwrap.wrap(printable(note), NOTE_WIDTH)]
    return "\n".join([printable(table.title), *(f"  {line}" for line in lines)])


def _padded(text: str, width: int, left: bool) -> str:
    gap = " " * (width - display_width(text))
    return text + gap if left else gap + text


def display_width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
