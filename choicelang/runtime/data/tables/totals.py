"""Rows of totals, as spreadsheets put them below the data."""

import re
from collections.abc import Sequence
from math import isclose

from choicelang.dsl.labels import is_number

Row = Sequence[str]

TOTAL_WORD = "(?:grand |sub-? ?)?totals?|sum|mean|average|count"
TOTAL_WORD += "|(?:zwischen)?summe|gesamt|(?:gesamt|teil)?ergebnis|totale|totaal|suma|somme"
TOTAL = re.compile(f"(?i)^(?:{TOTAL_WORD}):?$")
SUM_TOLERANCE = 1e-6


def may_be_total(row: Row, first_row: Row) -> bool:
    """Whether a row starts with a word like `Total`, or further right than the first row of data."""
    start = _start(row)
    return start > _start(first_row) or bool(TOTAL.match(row[start].strip()))


def closing_totals(body: dict[int, Row]) -> list[int]:
    """The last rows, as far as they have a word like `Total` that no row of data has, or nothing but column sums."""
    numbers = []
    for number in reversed(body):
        if not may_be_total(row := body[number], next(iter(body.values()))):
            break
        above = [other for at, other in body.items() if at < number and len(other) >= len(row)]
        filled = {at: [other[at] for other in above] for at, cell in enumerate(row) if cell.strip()}
        first = min(filled)
        named = TOTAL.match(row[first].strip()) and row[first] not in filled[first]
        if len(above) < 2 or not (named or all(_is_sum(row[at], cells) for at, cells in filled.items())):
            break
        numbers.append(number)
    return numbers[::-1]


def _start(row: Row) -> int:
    return next((at for at, cell in enumerate(row) if cell.strip()), 0)


def _number(cell: str) -> float | None:
    text = cell.strip().replace(",", ".")
    return float(text) if is_number(text) else None


def _is_sum(cell: str, above: Sequence[str]) -> bool:
    """Whether a cell is the sum of those above, and not just a repeat of one."""
    total = _number(cell)
    numbers = [_number(text) for text in above]
    if total is None or total in numbers:
        return False
    return isclose(total, sum(filter(None, numbers)), rel_tol=SUM_TOLERANCE)
