"""Rows of totals and subtotals, as spreadsheets and pivot tables put them among the data."""

import re
from collections.abc import Mapping, Sequence
from math import isclose

from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.labels import is_number

Row = Sequence[str]

_WORD = "(?:grand |sub-? ?)?totals?|sum|mean|average|count"
_WORD += "|(?:zwischen)?summe|gesamt|(?:gesamt|teil)?ergebnis|totale|totaal|suma|somme"
TOTAL = re.compile(f"(?i)^(?:{_WORD}):?$")
SUBTOTAL = re.compile(rf"(?i)^(?:(?:.+ )?(?:{_WORD})|(?:{_WORD}):? .+):?$")  # such as `12 Total` and `Total North`
_NEVER_DATA = re.compile(r"(?i)\b(?:grand |sub-? ?)total|zwischensumme")
_NUMBER_AND_WORD = re.compile(rf"(?i)^(?:[0-9]+ )?(?:{_WORD}):?(?: [0-9]+)?$")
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


def subtotals(body: Mapping[int, Row], name: str, span: Span | None) -> list[int]:
    """The rows that sum up the rows above them. All rows have the same number of cells.

    `Total` is also a brand and `Average` an answer, so the word alone proves nothing.
    """
    columns = [set(cells) for cells in zip(*body.values(), strict=True)]
    named: set[int] = set()
    for at, cells in enumerate(columns):
        if words := {cell for cell in cells if SUBTOTAL.match(cell.strip())}:
            rows = {number for number, row in body.items() if row[at] in words}
            if _are_subtotals(body, rows, at, name, span):
                named |= rows
    start = min(map(_start, body.values()), default=0)
    indented = {number for number, row in body.items() if _start(row) > start} - named
    return sorted(named | indented if indented and _add_up(body, indented, named) else named)


def _are_subtotals(body: Mapping[int, Row], rows: set[int], at: int, name: str, span: Span | None) -> bool:
    """Whether these rows, whose cell `at` has a word like `Total`, are subtotals. Doubt is an error."""
    words = {body[number][at].strip() for number in rows}
    others = [row for number, row in body.items() if number not in rows]
    if not others:
        return False
    among_numbers = all(is_number(row[at].strip()) for row in others)
    if _add_up(body, rows) or all(map(_NEVER_DATA.search, words)):
        return True
    labels = {row[at].strip() for row in others}
    names_groups = all(word.rpartition(" ")[0] in labels or word.partition(" ")[2] in labels for word in words)
    gaps = [place for place in range(len(others[0])) if not any(body[number][place].strip() for number in rows)]
    lacks_cells = any(all(row[place].strip() for row in others) for place in gaps)
    if lacks_cells and (names_groups or among_numbers):
        return True
    if lacks_cells or (among_numbers and at == 0 and all(map(_NUMBER_AND_WORD.match, words))):
        number = min(rows)
        message = f"{name}, row {number} looks like a subtotal (`{body[number][at]}`), but does not sum the rows above"
        fix = "remove such rows, or if they are data write `NA` in their empty cells"
        raise error("doubtful-subtotal", span, message, fix if lacks_cells else "remove such rows")
    return False


def _add_up(body: Mapping[int, Row], rows: set[int], known: set[int] | None = None) -> bool:
    """Whether each of `rows` sums up its group, or else everything above it. `known` rows are subtotals too."""
    data: list[Row] = []
    group: list[Row] = []
    for number, row in body.items():
        if number in rows:
            if not (_sums_up(row, group) or (not group and _sums_up(row, data))):
                return False
            group = []
        elif known and number in known:
            group = []
        else:
            data.append(row)
            group.append(row)
    return len(data) > len(rows)


def _sums_up(row: Row, group: Sequence[Row]) -> bool:
    """Whether each number in a row is the group's sum or repeats the group's key, with at least one that is no key."""
    numbers = {at: cell for at, cell in enumerate(row) if _number(cell) is not None}
    columns = {at: [other[at] for other in group] for at in numbers}
    sums = [at for at in numbers if set(columns[at]) != {row[at]}]
    if len(group) == 1:  # Its sums repeat it.
        return bool(numbers) and not sums and not all(map(str.strip, row))
    return bool(group and sums) and all(_equals_sum(row[at], columns[at]) for at in sums)


def _start(row: Row) -> int:
    return next((at for at, cell in enumerate(row) if cell.strip()), 0)


def _number(cell: str) -> float | None:
    text = cell.strip().replace(",", ".")
    return float(text) if is_number(text) else None


def _equals_sum(cell: str, above: Sequence[str]) -> bool:
    total = _number(cell)
    return total is not None and isclose(total, sum(_number(text) or 0 for text in above), rel_tol=SUM_TOLERANCE)


def _is_sum(cell: str, above: Sequence[str]) -> bool:
    """Whether a cell is the sum of those above, and not just a repeat of one."""
    return _equals_sum(cell, above) and _number(cell) not in map(_number, above)
