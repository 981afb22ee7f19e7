"""A journal table as plain text, and as a plain grid for Markdown and CSV."""

import textwrap
from collections.abc import Callable, Iterator

from choicelang.report.escaping import one_line
from choicelang.report.journal.layout import COLUMN_GAP, MINUS, JournalTable, TableEntry, TableRow
from choicelang.report.table import Cell, ReportTable
from choicelang.report.terminal import NOTE_WIDTH, display_width

LINE = 130  # characters
LONGEST_LABEL = 40  # beyond which labels wrap


def render(table: JournalTable) -> str:
    *earlier, last = table.in_parts(LINE - table.label_width(LONGEST_LABEL))
    notes = textwrap.wrap(one_line(" ".join(table.notes)), NOTE_WIDTH, break_on_hyphens=False)
    return "\n\n".join([*("\n".join(_lines(part)) for part in earlier), "\n".join([*_lines(last), *notes])])


def _lines(table: JournalTable) -> Iterator[str]:
    widths, reaches = table.widths(), table.reaches()
    for at, entry in (pair for row in table.head for pair in row.placed()):
        widths[at] += max(0, display_width(one_line(entry.text)) - _room(widths, at, entry))
    label_width = max(display_width(part) for row in table.rows for part in _wrapped(row.label))
    rule = "-" * (label_width + sum(widths) + COLUMN_GAP * len(widths))

    def line(row: TableRow) -> str:
        *above, label = _wrapped(row.label)
        cells = [label + " " * (label_width - display_width(label))]
        for at, entry in row.placed():
            text = one_line(entry.text + entry.stars).replace(MINUS, "-")
            if entry.is_aligned:
                text = (" " * (reaches[at][0] - len(entry.halves[0])) + text).ljust(sum(reaches[at]))
            spare = _room(widths, at, entry) - display_width(text)
            cells.append(" " * (spare // 2) + text + " " * (spare - spare // 2))
        return "\n".join([*above, (" " * COLUMN_GAP).join(cells).rstrip()])

    yield from (one_line(table.title), rule, *map(line, table.head), rule)
    for at, panel in enumerate(table.panels):
        yield from ["" if panel.title else rule] * (at > 0)
        yield from [panel.title] * bool(panel.title)
        yield from map(line, panel.rows)
    yield rule


def _wrapped(label: str) -> list[str]:
    return textwrap.wrap(one_line(label), LONGEST_LABEL, subsequent_indent="  ") or [""]


def _room(widths: list[int], at: int, entry: TableEntry) -> int:
    return sum(widths[at : at + entry.span]) + COLUMN_GAP * (entry.span - 1)


def flattened(table: JournalTable, cell: Callable[[TableEntry], Cell], continuation: str = "") -> ReportTable:
    """A grid in which nothing spans. `continuation` labels the rows that are in brackets."""
    headings = [[entry.text for entry in row.entries for _ in range(entry.span)] for row in table.head]
    rows: list[list[Cell]] = []
    for panel in table.panels:
        rows += [[panel.title, *[None] * table.n_columns]] if panel.title else []
        for row in panel.rows:
            cells = [one for entry in row.entries for one in (cell(entry), *[None] * (entry.span - 1))]
            rows.append([continuation if row.continues else row.label, *cells])
    headers = ["", *(": ".join(filter(None, column)) for column in zip(*headings, strict=True))]
    return ReportTable(table.title, headers, rows, [" ".join(table.notes)])
