"""Errors and warnings that point into a model's text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Literal

from choicelang.frozen import frozen


@frozen
class Source:
    """A model's text. `first_line` is where it starts in `name`, for text embedded in a program.

    The source of a checked model also holds the texts that it includes and the values of its options, and so is all
    that is needed to check it again.
    """

    text: str = field(repr=False)
    name: str = "<model>"
    first_line: int = 1
    folder: str | None = None  # where its data files are, if not beside `name`
    included_at: tuple[int, ...] = ()  # the `order` of the `include` that brought it in
    included: Mapping[str, str] | None = field(default=None, repr=False, compare=False)  # by path from `data_folder`
    options: Mapping[str, object] | None = field(default=None, compare=False)

    @property
    def data_folder(self) -> Path:
        """The folder against which the paths in this text are resolved."""
        return Path(self.name).parent if self.folder is None else Path(self.folder)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


@frozen
class Span:
    """The characters `start` up to `end` of a source. Each span has its own, so a model may come from several."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.first_line + bisect_right(self.source.line_starts, self.start) - 1

    @property
    def order(self) -> tuple[int, ...]:
        """A key that sorts spans as they would stand with each included file written out."""
        return (*self.source.included_at, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def cited_from(self, other: "Span") -> str:
        """Name this span's line in a message about `other`: `line 3`, with its file if that is not the same."""
        return f"line {self.line}" + ("" if self.source == other.source else f" of {self.source.name}")

    def excerpt(self) -> str:
        """Return the source line, with carets under the span."""
        indent = self.column - 1
        line = self.source.text[self.start - indent :].partition("\n")[0].rstrip()
        width = max(1, min(self.end - self.start, len(line) - indent))
        return f"{line.expandtabs(4)}\n{' ' * len(line[:indent].expandtabs(4))}{'^' * width}"


@frozen
class Diagnostic:
    """One finding. `code` names its entry in the manual."""

    code: str
    span: Span | None
    message: str
    fix: str = ""
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        lines = [f"{f'{self.span}: ' if self.span else ''}{self.severity}: {self.message} [{self.code}]"]
        if self.span:
            lines += [f"    {line}" for line in self.span.excerpt().split("\n")]
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return "\n".join(lines)


class ChoiceError(Exception):
    """One or more mistakes in a model or its data."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class ChoiceWarning(UserWarning):
    """Something in a model or its data that is allowed, but may be a mistake."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


def error(code: str, span: Span | None, message: str, fix: str = "") -> ChoiceError:
    return ChoiceError(Diagnostic(code, span, message, fix))


def warning(code: str, span: Span | None, message: str, fix: str = "") -> Diagnostic:
    return Diagnostic(code, span, message, fix, "warning")


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """Return a fix that names the nearest known word, or `otherwise` if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f"did you mean `{by_folded[nearest[0]]}`?" if nearest else otherwise


def did_you_mean_column(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """The same for a column. Where several extend the word, the nearest alone would be one alternative's."""
    known = list(dict.fromkeys(known))
    for stem in (f"{word}_", f"{word}."):
        family = [name for name in known if name.startswith(stem) and "{" not in name]
        if family[1:]:
            return f"if {listed(family, most=4)} are one for each alternative, write `{stem}{{alt}}`, or else name one"
    return did_you_mean(word, known, otherwise)


def listed(words: Iterable[str], most: int = 8) -> str:
    """Quote and join words, as in "`a`, `b` and `c`". Those beyond `most` are only counted."""
    quoted = [f"`{word}`" for word in words]
    if len(quoted) > most:
        quoted[most - 1 :] = [f"{len(quoted) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
