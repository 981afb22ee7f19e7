"""Something to read, in any format."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from choicelang.report import formats
from choicelang.report.document import Item


class Document:
    """It prints as text, and shows as HTML in a notebook."""

    def __init__(self, title: str, items: Iterable[Item]) -> None:
        self.title, self.items = title, list(items)

    def __repr__(self) -> str:
        return str(formats.render(self.title, self.items, "txt")).rstrip()

    def _repr_html_(self) -> str:
        return str(formats.render("", self.items, "html"))

    def to_latex(self, whole: bool = False) -> str:
        """A part to `\\input`, which needs amsmath, booktabs, dcolumn, graphicx and longtable; or a `whole` file."""
        return str(formats.render(self.title * whole, self.items, "tex"))

    def to_markdown(self) -> str:
        return str(formats.render("", self.items, "md"))

    def to_csv(self) -> str:
        return str(formats.render("", self.items, "csv"))

    def to_html(self) -> str:
        return str(formats.render(self.title, self.items, "html"))

    def save(self, path: str | PathLike[str], format: str | None = None, *, fragment: bool = False) -> None:
        """Write the document to a file. `format` is html, tex, docx, md, txt, csv or xlsx; by default, its ending.

        A `fragment` of LaTeX or HTML has no preamble or title, and is for another file to include.
        """
        formats.write("" if fragment else self.title, self.items, Path(path), format)
