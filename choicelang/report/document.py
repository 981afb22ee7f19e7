"""A document before it is rendered: a list of these items and of tables. A plain string is a paragraph."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from choicelang.frozen import frozen
from choicelang.report.journal.layout import JournalTable
from choicelang.report.table import ReportTable

if TYPE_CHECKING:
    from choicelang.report.plots.canvas import Plot


@frozen
class Math:
    """One piece of notation in each of its three forms."""

    text: str
    latex: str
    mathml: str


@frozen
class Heading:
    text: str


@frozen
class Equations:
    """Each row is a left side, and what follows it. A long equation goes on in rows whose left side is empty."""

    rows: Sequence[tuple[Math, Math]]


@frozen
class Listing:
    """Lines to be shown as they are."""

    text: str
    language: str = "text"


@frozen
class Figure:
    plot: "Plot"


Item = str | Heading | Equations | Listing | Figure | ReportTable | JournalTable


def heading(title: str, items: Sequence[Item]) -> str:
    """The title to print above the items, unless the first has it as its caption."""
    return "" if items and isinstance(items[0], JournalTable) and items[0].title == title else title


def prose(text: str, plain: Callable[[str], str], name: Callable[[str], str]) -> str:
    """A paragraph in some format, given how that writes plain text and a name that stood in backticks."""
    return "".join((name if at % 2 else plain)(part) for at, part in enumerate(prose_parts(text)))


def prose_parts(text: str) -> list[str]:
    """Plain text and names in turn."""
    return re.split(r"`([^`\n]+)`", text)
