"""A document as plain text."""

import textwrap
from collections.abc import Sequence

from choicelang.report import terminal
from choicelang.report.document import Equations, Figure, Heading, Item, Listing, heading
from choicelang.report.escaping import one_line
from choicelang.report.formats import journal_text
from choicelang.report.journal.layout import JournalTable
from choicelang.report.table import ReportTable

ALIGNED = 40  # a longer left side does not push the other equations along


def render(title: str, items: Sequence[Item]) -> str:
    parts = [_underlined(heading(title, items), "="), *(_item(item) for item in items if not isinstance(item, Figure))]
    return "\n\n".join(filter(None, parts)) + "\n"


def equation_lines(equations: Equations) -> str:
    width = max((len(left.text) for left, _ in equations.rows if len(left.text) <= ALIGNED), default=0)
    return "\n".join(one_line(f"{left.text:{width}} {right.text}") for left, right in equations.rows)


def _underlined(text: str, line: str) -> str:
    return f"{one_line(text)}\n{line * len(text)}" if text else ""


def _item(item: str | Heading | Equations | Listing | ReportTable | JournalTable) -> str:
    match item:
        case Heading():
            return _underlined(item.text, "-")
        case Equations():
            return textwrap.indent(equation_lines(item), "  ")
        case Listing():
            return textwrap.indent(terminal.printable(item.text.rstrip()), "  ")
        case JournalTable():
            return journal_text.render(item)
        case ReportTable():
            return terminal.render([item])
    return textwrap.fill(one_line(item), terminal.NOTE_WIDTH, break_on_hyphens=False)
