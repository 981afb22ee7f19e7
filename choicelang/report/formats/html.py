"""A document as HTML. With a title it is a page that needs nothing else, and without one a part for a notebook."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from choicelang.report.document import Item, Listing, heading, prose
from choicelang.report.escaping import html, one_line
from choicelang.report.table import Cell, shown
from choicelang.report.terminal import printable


def render(title: str, items: Sequence[Item]) -> str:
    template = _templates().get_template("page.html" if title else "part.html")
    return template.render(title=one_line(title), heading=one_line(heading(title, items)), items=items)


@cache
def _templates() -> Environment:
    loader = PackageLoader("choicelang.report.formats")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {
        "kind": lambda item: type(item).__name__,
        "cell": _cell,
        "prose": lambda text: Markup(prose(text, html, lambda name: f"<code>{html(name)}</code>")),
        "highlighted": _highlighted,
    }
    return templates


def _cell(cell: Cell) -> str:
    return one_line(cell) if isinstance(cell, str) else shown(cell).replace("-", "−")


def _highlighted(listing: Listing) -> Markup:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    from choicelang.report.lexer import ChoiceLexer

    lexer = ChoiceLexer() if listing.language == "choice" else get_lexer_by_name(listing.language)
    return Markup(highlight(printable(listing.text), lexer, HtmlFormatter(nowrap=True)).rstrip())
