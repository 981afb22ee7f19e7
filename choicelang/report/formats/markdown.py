"""A document as Markdown, with tables in GitHub's form."""

import re
from collections.abc import Iterable, Sequence

from choicelang.report.document import Equations, Figure, Heading, Item, Listing, heading, prose
from choicelang.report.escaping import markdown, one_line
from choicelang.report.formats.journal_text import flattened
from choicelang.report.formats.text import equation_lines
from choicelang.report.journal.layout import JournalTable
from choicelang.report.table import ReportTable, ShownNumber, shown
from choicelang.report.terminal import printable


def render(title: str, items: Sequence[Item]) -> str:
    parts = [f"# {markdown(title)}"] * bool(heading(title, items)) + [
        _item(item) for item in items if not isinstance(item, Figure)
    ]
    return "\n\n".join(parts) + "\n"


def _item(item: str | Heading | Equations | Listing | ReportTable | JournalTable) -> str:
    match item:
        case Heading():
            return f"## {markdown(item.text)}"
        case Equations():
            return _item(Listing(equation_lines(item)))
        case Listing():
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", item.text))])
            return f"{fence}{item.language}\n{printable(item.text.rstrip())}\n{fence}"
        case JournalTable():
            table = flattened(item, lambda entry: ShownNumber(entry.value or 0, entry.text + entry.stars))
            return "\n\n".join([f"### {markdown(item.title)}", _grid(table), *map(markdown, table.notes)])
        case ReportTable():
            return "\n\n".join([f"### {markdown(item.title)}", _grid(item), *map(_item, item.notes)])
    return prose(item, markdown, lambda name: f"`{one_line(name)}`")


def _grid(table: ReportTable) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    head = [line(map(markdown, table.headers or [""] * len(table.textual)))]
    head.append(line(":--" if textual else "--:" for textual in table.textual))
    return "\n".join(head + [line(markdown(shown(cell)) for cell in row) for row in table.rows])
