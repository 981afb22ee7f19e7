"""Rows of text as a spreadsheet shows them: finding the header, and telling data from what surrounds it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.tables.cells import proven_marks
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.subtotals import subtotals
from choicelang.runtime.data.tables.table import Table, table_of
from choicelang.runtime.data.tables.totals import closing_totals
from choicelang.runtime.data.tables.wanted import Wanted

Row = Sequence[str]

HEADER_SEARCH_ROWS = 50
QUALTRICS_TEXTS = {("StartDate", "Start Date"), ("ResponseId", "Response ID")}
_WORDS = re.compile(r"[^\W\d]")
_PROSE = re.compile(r"#|.*[^\W\d]\S*\s+\S")


def headers_of(row: Row) -> list[str]:
    return [" ".join(cell.replace("\ufeff", "").split()) for cell in row]


def find_header(rows: Sequence[Row], wanted: Wanted, options: Options) -> tuple[tuple[int, int], int]:
    """How much the likeliest header looks like one, and its index. The model's own names weigh most."""

    def likeness(index: int) -> tuple[int, int]:
        words = set(headers_of(list(filter(_WORDS.search, set(rows[index])))))
        return sum(map(wanted.matches, words)), len(words)

    candidates = range(min(len(rows), HEADER_SEARCH_ROWS))
    if options.header:
        candidates = range(options.header - 1, min(len(rows), options.header))
    return max(((likeness(index), index) for index in candidates), key=lambda found: found[0], default=((0, 0), -1))


def is_qualtrics_header(headers: Row, row: Row) -> bool:
    """Whether a row holds the question texts or import ids that Qualtrics puts under the column names."""
    return any(cell.startswith('{"ImportId"') for cell in row) or not QUALTRICS_TEXTS.isdisjoint(
        zip(headers, row, strict=False)
    )


def skipped(name: str, kind: str, numbers: Sequence[int]) -> list[str]:
    """The note that says which rows were left out."""
    shown = ", ".join(map(str, numbers[:5])) + (f" and {len(numbers) - 5} more" if numbers[5:] else "")
    return [f"{name}: skipped row{'s' * (len(numbers) > 1)} {shown} ({kind})"] if numbers else []


def title_notes(name: str, rows: Sequence[Row], header: int) -> list[str]:
    return skipped(name, "above the header", [index + 1 for index in range(header) if "".join(rows[index]).strip()])


def grid_table(name: str, rows: Sequence[Row], header: int, wanted: Wanted, options: Options, commas: bool) -> Table:
    """The data under `rows[header]`. Every row that is left out, unless it is empty, gets a note."""
    if header < 0:
        lack = f"has no row {options.header}" if options.header else "is empty"
        raise error("no-rows", options.span, f"{name} {lack}")
    headers = headers_of(rows[header])
    body = {number: row for number, row in enumerate(rows[header + 1 :], header + 2) if "".join(row).strip()}
    notes = title_notes(name, rows, header)

    def leave_out(kind: str, numbers: Sequence[int]) -> None:
        notes.extend(skipped(name, kind, numbers))
        for number in numbers:
            del body[number]

    top = list(body)[:2]
    extra = [place for place, number in enumerate(top, 1) if is_qualtrics_header(headers, body[number])]
    leave_out("Qualtrics headers", top[: max(extra, default=0)])
    leave_out("`skip`", [number for number in body if number <= header + 1 + options.skip])
    leave_out("the header again", _repeated_headers(name, body, headers, options))
    leave_out("notes below the data", _footnotes(body, len(headers)))
    leave_out("totals", closing_totals(body))
    _check_widths(name, body, headers, options)
    columns = [pl.Series(cells, dtype=pl.String) for cells in zip(*body.values(), strict=True)]
    leave_out("subtotals", subtotals(columns, list(body), name, options.span))
    cells = {
        position: pl.Series([row[position] for row in body.values()], dtype=pl.String)
        for position, text in enumerate(headers)
        if wanted.matches(text)
    }
    notation = options.notation(commas, proven_marks(cells.values()))
    return replace(table_of(name, headers, list(body), cells, notation), notes=notes)


def _repeated_headers(name: str, body: dict[int, Row], headers: Row, options: Options) -> list[int]:
    """Rows that repeat the header, as in files pasted together."""
    known = set(headers) - {""}
    repeats = [
        number
        for number, row in body.items()
        if not known.isdisjoint(map(str.strip, row[:3])) and known <= set(headers_of(row))
    ]
    for number in repeats:
        if headers_of(body[number]) != headers:
            message = f"{name}, row {number} repeats the header with different columns"
            raise error("changed-header", options.span, message, "put all rows under one header")
    return repeats


def _footnotes(body: dict[int, Row], width: int) -> list[int]:
    """The last rows, as far as they are a sentence and not a row of cells."""
    numbers = []
    for number in reversed(body):
        row = body[number]
        filled = list(filter(str.strip, row))
        if not (_PROSE.match(filled[0].strip()) and width > 2 and (len(filled) == 1 or len(row) <= width / 2)):
            break
        numbers.append(number)
    return numbers[::-1]


def _check_widths(name: str, body: dict[int, Row], headers: Row, options: Options) -> None:
    """A cell too many or too few shifts the rest of its row. Only empty columns that every row shares may differ."""
    named = max((position + 1 for position, text in enumerate(headers) if text), default=0)
    usual = Counter(map(len, body.values())).most_common(1)
    width = usual[0][0] if usual and usual[0][0] >= named else len(headers)
    for number, row in body.items():
        spills = "".join(row[len(headers) :]).strip()
        if len(row) != width or spills:
            expected = f"the header has {len(headers)}" if spills or width == len(headers) else f"others have {width}"
            fix = "put text or numbers that hold the separator in double quotes, and give every column a name"
            if len(row) < width:
                fix = "give the row a cell for every column, empty where there is no value"
            message = f"{name}, row {number} has {len(row)} cell{'s' * (len(row) > 1)}, but {expected}"
            raise error("ragged-row", options.span, message, fix)
