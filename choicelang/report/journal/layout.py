"""A journal table before it is drawn, and the measurements that the formats share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from choicelang.frozen import frozen

MINUS = "−"
CONTINUED = " (continued)"
FULL_PAGE = 0.8  # of the most lines that can be squeezed onto one
COLUMN_GAP = 2  # characters
POWER_EXTRA = 2  # characters by which ×10⁻⁷ may be wider than e−07
LONGEST_WORD = 24  # of a heading, for which a column is widened


@frozen
class TableEntry:
    """One cell. A number's `text` is such as `(−1,234.50)` or `1.20e−07`, and spreadsheets get its `value`."""

    text: str = ""
    value: float | None = None
    stars: str = ""
    span: int = 1  # columns
    centred: bool = False  # a number that stands apart from its column, as a log-likelihood does

    @property
    def is_aligned(self) -> bool:
        """Whether it stands on its column's decimal point. Everything else is centred."""
        return self.value is not None and self.span == 1 and not self.centred

    @property
    def halves(self) -> tuple[str, str]:
        """The text before its decimal point, or before where that would be, and the rest."""
        whole = re.match(r"[^\d]*[\d,]*", self.text)
        assert whole
        return whole[0], self.text[whole.end() :]

    @property
    def power(self) -> tuple[str, str, str]:
        """`(1.20e−07)` as `(1.20×10`, `−7` and `)`. Any other text is all in the first."""
        found = re.fullmatch(rf"(.*)e({MINUS}?)\+?0*(\d+)(.*)", self.text) if self.value is not None else None
        return (f"{found[1]}×10", found[2] + found[3], found[4]) if found else (self.text, "", "")


@frozen
class TableRow:
    """A row that `continues` holds what is in brackets under the row above, and stays on its page."""

    label: str
    entries: Sequence[TableEntry]
    continues: bool = False

    def placed(self) -> Iterator[tuple[int, TableEntry]]:
        """Each entry with the first of its columns. The labels are not counted as a column."""
        return zip(accumulate((entry.span for entry in self.entries), initial=0), self.entries, strict=False)


@frozen
class TablePanel:
    """A panel without a title is set off from the one before by a rule."""

    title: str
    rows: Sequence[TableRow]


@frozen
class JournalTable:
    """The first row of `head` divides the columns into groups, one for each model."""

    title: str
    head: Sequence[TableRow]
    panels: Sequence[TablePanel]
    notes: Sequence[str] = ()

    @property
    def n_columns(self) -> int:
        return sum(entry.span for entry in self.head[0].entries)

    @property
    def rows(self) -> list[TableRow]:
        return [row for panel in self.panels for row in panel.rows]

    def reaches(self) -> list[tuple[int, int]]:
        """For each column, how many characters its numbers reach to the left of the point, and from it to the right."""
        reaches = [(0, 0)] * self.n_columns
        for at, entry in (pair for row in self.rows for pair in row.placed() if pair[1].is_aligned):
            left, right = entry.halves
            extra = len(entry.stars) + POWER_EXTRA * bool(entry.power[1])
            reaches[at] = max(reaches[at][0], len(left)), max(reaches[at][1], len(right) + extra)
        return reaches

    def widths(self) -> list[int]:
        """The characters that each column needs, if headings wrap between words."""
        widths = [max(1, left + right) for left, right in self.reaches()]
        needs = {(entry.span, at, len(entry.text + entry.stars)) for row in self.rows for at, entry in row.placed()}
        for at, entry in (pair for row in self.head for pair in row.placed()):
            needs.add((entry.span, at, min(max(map(len, entry.text.split()), default=0), LONGEST_WORD)))
        for span, at, need in sorted(needs):
            lacking = need - sum(widths[at : at + span]) - COLUMN_GAP * (span - 1)
            for column in range(at, at + span) if lacking > 0 else ():
                widths[column] += -(-lacking // span)
        return widths

    def label_width(self, most: int) -> int:
        return min(most, max(len(row.label) for row in [*self.head, *self.rows]))

    def in_parts(self, room: int) -> list["JournalTable"]:
        """The table cut between models into parts whose numbers take at most `room` characters, if they can."""
        widths = self.widths()
        groups = [(at, sum(widths[at : at + one.span]) + COLUMN_GAP * one.span) for at, one in self.head[0].placed()]
        count = len(_cuts(groups, room))
        if count == 1:
            return [self]
        cuts = next(cuts for less in range(room + 1) if len(cuts := _cuts(groups, less)) == count)  # evenly
        return _continued([self._between(*ends) for ends in pairwise([*cuts, self.n_columns])])

    def in_pages(self, most_lines: int, label_width: int) -> list["JournalTable"]:
        """The table cut between rows into even pages, if it is too long for one. The notes are on the last."""
        lines = [[max(1, -(-len(row.label) // label_width)) for row in panel.rows] for panel in self.panels]
        total = sum(map(sum, lines)) + len(self.panels)
        if total <= most_lines:
            return [self]
        room = total / -(-total // (most_lines * FULL_PAGE))
        pages: dict[int, list[TablePanel]] = {}
        used = page = 0
        for panel, heights in zip(self.panels, lines, strict=True):
            rows: dict[int, list[TableRow]] = {}
            for row, height in zip(panel.rows, heights, strict=True):
                if not row.continues:
                    page = int(used / room)
                rows.setdefault(page, []).append(row)
                used += height
            for page, own in rows.items():
                pages.setdefault(page, []).append(TablePanel(panel.title, own))
            used += 1
        *earlier, last = (replace(self, panels=panels) for panels in pages.values())
        return _continued([*(replace(page, notes=()) for page in earlier), last])

    def _between(self, start: int, end: int) -> "JournalTable":
        """These columns, without the rows that are empty in them."""

        def cut(rows: Sequence[TableRow]) -> list[TableRow]:
            own = (replace(row, entries=[entry for at, entry in row.placed() if start <= at < end]) for row in rows)
            return [row for row in own if any(entry.text for entry in row.entries)]

        panels = [TablePanel(panel.title, rows) for panel in self.panels if (rows := cut(panel.rows))]
        return replace(self, head=cut(self.head), panels=panels)


def _continued(parts: Sequence[JournalTable]) -> list[JournalTable]:
    title = parts[0].title.removesuffix(CONTINUED) + CONTINUED
    return [parts[0], *(replace(part, title=title) for part in parts[1:])]


def _cuts(groups: Sequence[tuple[int, int]], room: int) -> list[int]:
    """The first column of each part, given the first column and the width of each group."""
    cuts, used = [0], 0
    for at, width in groups:
        if used and used + width > room:
            cuts.append(at)
            used = 0
        used += width
    return cuts
