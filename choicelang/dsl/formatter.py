"""Laying out a model's text in the one standard way: its blocks, blank lines and comments.

It works on tokens, since the tree has lost brackets and spellings, and has ranges written out.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from lark import Token

from choicelang.dsl.blocks import StatementLines, group_lines
from choicelang.dsl.diagnostics import Source, Span, error
from choicelang.dsl.lines import OPERATORS, Line, kind_of
from choicelang.dsl.parser import parse, parse_partial, tokenize, with_keywords
from choicelang.dsl.syntax import Syntax
from choicelang.dsl.wrapping import WIDTH, Comment, Piece, Row, on_one_line, wrapped

INDENT = 2
COMMENT_GAP = 2  # spaces between code and the comment beside it
_BLANK_LINE = re.compile(r"\n[\s\ufeff\u200b]*\n")


def formatted(source: Source) -> str:
    """Return the text in the standard layout, or raise its syntax errors.

    The result is parsed again, so that a fault here can never change a model or lose a comment.
    """
    statements = parse(source)
    lines, comments = tokenize(source.text)
    text = _text_of(list(_rows(source.text, with_keywords(lines), comments)))
    again = parse_partial(Source(text, source.name))
    same_comments = [span.text for span in again.comments] == [comment.rstrip() for comment in comments]
    if again.errors or not same_comments or _shape(again.statements) != _shape(statements):
        message = f"`{source.name}` was left as it is, because the standard layout would change what it says"
        raise error("format-failed", None, message, "this is a fault in choicelang; please report it with the model")
    return text


def _shape(node: object) -> object:
    """A tree without its places in the text."""
    if isinstance(node, Syntax):
        return type(node), [_shape(value) for value in vars(node).values() if not isinstance(value, Span)]
    return [_shape(part) for part in node] if isinstance(node, tuple) else node


def _rows(text: str, lines: list[Line], comments: list[Token]) -> Iterator[Row]:
    statements = [_printed_lines(statement) for statement in group_lines(lines)]
    start = Piece(Token("", "", start_pos=0, end_pos=0))
    pieces = [piece for statement in statements for line in statement for piece in line]
    _attach(text, start, pieces, comments)
    yield from _comment_rows(start, 0)
    for statement in statements:
        if statement[1:]:
            yield from _block_rows(statement[0], statement[1:-1], statement[-1])
        else:
            yield from _line_rows(statement[0], 0, 0)


def _printed_lines(statement: StatementLines) -> list[list[Piece]]:
    """A statement's lines without the commas that say nothing. Each change or equation of a block gets its own."""
    body = [line[:-1] for line in statement.body]
    if statement.head[0] != "choice":
        body = [item for line in body for item in _items(line)]
    lines = [statement.head[:-1], *body, *([statement.closer[:-1]] if statement.closer else [])]
    return [list(map(Piece, _without_trailing_commas(line))) for line in lines]


def _without_trailing_commas(tokens: list[Token]) -> list[Token]:
    return [token for token, after in pairwise(tokens) if token != "," or after not in (")", "]")] + tokens[-1:]


def _items(tokens: list[Token]) -> list[list[Token]]:
    """Cut at each comma outside brackets."""
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and not depth:
            items.append([])
        else:
            items[-1].append(token)
    return items


def _attach(text: str, start: Piece, pieces: list[Piece], comments: list[Token]) -> None:
    """Give each comment to the piece before it, and note where blank lines stand."""
    owner = start
    end = 0
    for part in sorted([*pieces, *map(Piece, comments)], key=lambda piece: piece.token.start_pos or 0):
        gap = text[end : part.token.start_pos]
        part.after_blank = bool(end and _BLANK_LINE.search(gap))
        if part.token.type != "COMMENT":
            owner = part
        elif end and "\n" not in gap:
            owner.beside = part.token.rstrip()
        else:
            owner.below.append(Comment(part.token.rstrip(), part.after_blank))
        end = part.token.end_pos or 0


def _block_rows(head: list[Piece], body: list[list[Piece]], closer: list[Piece]) -> Iterator[Row]:
    """A `choice` has a row for each line. Any other block stays on one if it fits and holds no comment."""
    commas = [[Piece(Token("COMMA", ","))] for _ in body[1:]] + [[]]
    inside = [*head, *(piece for line, comma in zip(body, commas, strict=False) for piece in line + comma)]
    has_comments = any(piece.beside or piece.below for piece in inside)
    if head[0].token != "choice" and not has_comments and len(on_one_line(inside + closer)) <= WIDTH:
        yield from _line_rows(inside + closer, 0, 0)
        return
    for line, following in pairwise(body):
        if kind_of(following[0].token) in OPERATORS:  # Without a comma, `-a = b` would continue the line above.
            line.append(Piece(Token("COMMA", ","), line[-1].beside, line[-1].below))
            line[-2] = Piece(line[-2].token)
    first = head[-1].below[0] if head[-1].below else [*body, closer][0][0]
    first.after_blank = False
    closer[0].after_blank = False
    for line in (head, *body):
        yield from _line_rows(line, 0 if line is head else INDENT, INDENT)
    yield from _line_rows(closer, 0, 0)


def _line_rows(line: list[Piece], indent: int, next_indent: int) -> Iterator[Row]:
    """A logical line, and the comments between it and the next."""
    if line[0].after_blank:
        yield Row("")
    yield from wrapped(line, indent)
    yield from _comment_rows(line[-1], next_indent)


def _comment_rows(owner: Piece, indent: int) -> Iterator[Row]:
    for comment in owner.below:
        if comment.after_blank:
            yield Row("")
        yield Row(" " * indent + comment.text)


def _text_of(rows: list[Row]) -> str:
    """Join the rows. The comments beside neighbouring rows start in one column."""
    lines = []
    for commented, group in groupby(rows, key=lambda row: bool(row.comment)):
        run = list(group)
        column = max(len(row.text) for row in run) + COMMENT_GAP if commented else 0
        lines += [row.text.ljust(column) + row.comment for row in run]
    return "".join(f"{line}\n" for line in lines)
