"""Printing one logical line: the spaces between its tokens, and where it breaks when it is too long."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from lark import Token

from choicelang.dsl.lines import kind_of

WIDTH = 120  # of code; a comment may run past it
FURTHEST_ALIGNMENT = 48  # A continuation that would start further right is indented by its depth instead.
HANGING_INDENT = 4

_VALUE_ENDS = frozenset({"NAME", "DIGIT_NAME", "NUMBER", "TEXT", "inf", ")", "]"})
_NO_SPACE_AFTER = ("(", "[", "^", "**")
_NO_SPACE_BEFORE = (")", "]", ",", ":", "^", "**")
_LOOSEST_FIRST = [(",",), ("else",), ("then",), ("or",), ("and",), ("COMPARISON",), ("+", "-"), ("*", "/")]
_BINDING = {sign: rank for rank, signs in enumerate(_LOOSEST_FIRST) for sign in signs}


@dataclass
class Comment:
    """A comment on a line of its own."""

    text: str
    after_blank: bool


@dataclass
class Piece:
    """A token, with the comment `beside` it and those `below` it that come before the next token."""

    token: Token
    beside: str = ""
    below: list[Comment] = field(default_factory=list)
    after_blank: bool = False


class Row(NamedTuple):
    """A printed line, and the comment at its end."""

    text: str
    comment: str = ""


class Gap(NamedTuple):
    """What comes before a token: a space or none, and the cost of a line break there, if one is allowed."""

    space: str
    cost: tuple[int, int] | None = None  # the depth in brackets, and how tightly the operator binds


def on_one_line(pieces: list[Piece]) -> str:
    return "".join(gap.space + piece.token for gap, piece in zip(_gaps(pieces), pieces, strict=True))


def wrapped(pieces: list[Piece], indent: int) -> Iterator[Row]:
    """Fill rows with the pieces. A row ends at a comment, or else at the loosest operator that lets it fit."""
    gaps = list(_gaps(pieces))
    margins = _Margins(indent, indent + len(pieces[0].token) + 1 if pieces[0].token.type != "NAME" else None)
    start = 0
    margin = indent
    while start < len(pieces):
        end = _end_of_row(pieces, gaps, start, WIDTH - margin)
        text = " " * margin
        for at in range(start, end):
            text += (gaps[at].space if at > start else "") + pieces[at].token
            margins.passed(pieces[at].token, len(text))
        yield Row(text, pieces[end - 1].beside)
        if end < len(pieces):
            margin = margins.after(pieces[end - 1].token)
            yield from (Row(" " * margin + comment.text) for comment in pieces[end - 1].below)
        start = end


def _end_of_row(pieces: list[Piece], gaps: list[Gap], start: int, room: int) -> int:
    """The index of the first piece that goes on the next row."""
    used = len(pieces[start].token)
    best: tuple[tuple[int, int], int] | None = None
    for at in range(start + 1, len(pieces)):
        if pieces[at - 1].beside or pieces[at - 1].below:
            return at
        cost = gaps[at].cost
        if cost and (best is None or cost <= best[0]):
            best = (cost, at)
        used += len(gaps[at].space) + len(pieces[at].token)
        if used > room and best:
            return best[1]
    return len(pieces)


def _gaps(pieces: list[Piece]) -> Iterator[Gap]:
    tokens = [piece.token for piece in pieces]
    kinds = ["", *map(kind_of, tokens)]  # `kinds[at]` is that of the token before `tokens[at]`.
    depths = list(accumulate((kind in ("(", "[")) - (kind in (")", "]")) for kind in kinds))
    entry_depth = 0  # of the brackets in `asc[bus,2]`, which is printed as reports print it
    in_bounds = False  # `between LOW and HIGH` stays together
    yield Gap("")
    for at in range(1, len(tokens)):
        before, kind, depth = kinds[at], kinds[at + 1], depths[at]
        if depth < entry_depth:
            entry_depth = 0
        in_bounds = before == "between" or in_bounds and before != "and"
        follows_sign = before in ("+", "-") and kinds[at - 1] not in _VALUE_ENDS
        is_call = kind == "(" and before == "NAME" and not (at == 2 and tokens[0].type == "OUTSIDE")
        if kind == "[" and before in _VALUE_ENDS:
            entry_depth = entry_depth or depth + 1
            yield Gap("")
        elif ".." in (before, kind):  # `1. .. 3` would read otherwise without its spaces.
            yield Gap(" " * tokens[at - 1 if kind == ".." else at - 2].endswith("."))
        elif entry_depth or follows_sign or is_call or before in _NO_SPACE_AFTER or kind in _NO_SPACE_BEFORE:
            yield Gap("")
        elif before == ",":
            yield Gap(" ", (depth, _BINDING[","]))
        else:
            may_break = kind in _BINDING and before in _VALUE_ENDS and not (in_bounds and kind == "and")
            yield Gap(" ", (depth, _BINDING[kind]) if may_break else None)


class _Margins:
    """Where a line goes on after a break: under the first item of its list, or the first term of its expression."""

    def __init__(self, indent: int, after_keyword: int | None) -> None:
        self._indent = indent
        self._items = [after_keyword]  # for the statement, and then for each open bracket
        self._terms = [after_keyword]

    def passed(self, token: Token, column: int) -> None:
        """Take note of a token that ends at this column."""
        if token in ("(", "["):
            self._items.append(column)
            self._terms.append(column)
        elif token in (")", "]"):
            self._items.pop()
            self._terms.pop()
        elif token in ("=", "+=", "~"):
            self._terms[-1] = column + 1
        elif token == ",":
            self._terms[-1] = self._items[-1]

    def after(self, token: Token) -> int:
        """The margin of the row that follows a break after this token."""
        margin = self._terms[-1]
        if margin is None or margin > FURTHEST_ALIGNMENT or token in ("(", "[", "=", "+=", "~"):
            margin = min(self._indent + HANGING_INDENT * max(1, len(self._terms) - 1), FURTHEST_ALIGNMENT)
            self._terms[-1] = margin
            if token in ("(", "[", ","):
                self._items[-1] = margin
        return margin
