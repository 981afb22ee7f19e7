"""A document in the format that was asked for, or that a file's name implies."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from choicelang.dsl.diagnostics import error, listed
from choicelang.report.document import Item
from choicelang.runtime.data.writing import writing

# Each module's `render(title, items)` gives text, or the bytes of a file that is not text.
FORMATS = {
    "html": "html",
    "tex": "latex",
    "md": "markdown",
    "txt": "text",
    "csv": "delimited",
    "xlsx": "workbook",
    "docx": "word",
}
WITH_PLOTS = ("html", "docx")
BINARY = ("xlsx", "docx")


def format_of(path: Path | None, asked: str | None) -> str:
    found = (asked or (path.suffix[1:] if path else "")).lower()
    if found not in FORMATS:
        message = f"`{asked}` is not a format" if asked else f"cannot tell which format to write from the name `{path}`"
        raise error("unknown-format", None, message, f"the formats and their endings are {listed(FORMATS)}")
    return found


def render(title: str, items: Sequence[Item], format: str) -> str | bytes:
    return import_module(f"{__name__}.{FORMATS[format]}").render(title, items)


def write(title: str, items: Sequence[Item], path: Path, format: str | None = None) -> None:
    format = format_of(path, format)
    with writing(path) as draft:
        content = render(title, items, format)
        draft.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
