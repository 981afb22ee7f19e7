"""Logical lines: Lark's postlexer, which finds where each statement ends, and helpers for reading its tokens."""

from collections.abc import Iterable, Iterator

from lark import Token
from lark.lark import PostLex

from choicelang.dsl.diagnostics import Source, Span
from choicelang.dsl.forms import BLOCK_KEYWORDS

Line = list[Token]  # A statement, the head of a block, or its closing brace. The last token is `_END`.

RESERVED = frozenset({"and", "or", "not", "in", "if", "then", "else", "inf"})
CLOSER = {"(": ")", "[": "]", "{": "}"}
OPERATORS = frozenset({*"+-*/^=~", "**", "+=", "..", "COMPARISON", "and", "or", "not", "in", "then", "else"})
_CONTINUES_AFTER = OPERATORS | {",", "(", "[", ":", "if"}
_CONTINUES_BEFORE = OPERATORS | {"{"}
_CLASSES = frozenset({"NAME", "DIGIT_NAME", "NUMBER", "TEXT", "COMPARISON", "STRAY", "NEWLINE", "_END"})


def kind_of(token: Token) -> str:
    """The text of a sign or a reserved word, and the terminal's name for any other token."""
    return token.type if token.type in _CLASSES else token.value


def unquoted(token: Token) -> str:
    """The token's text without its quotes or backticks."""
    return token.value[1:-1] if token.startswith(('"', "`")) else token.value


def span_of(source: Source, token: Token) -> Span:
    return Span(source, token.start_pos or 0, token.end_pos or 0)


def opens_block(line: Line) -> bool:
    return line[-2] == "{"


class LineJoiner(PostLex):
    """Drops line breaks, and puts `_END` after each logical line. Comments come first, apart from the lines.

    It also gives three tokens new types. A keyword that is not reserved becomes a `NAME`, which the parser reads as
    the keyword only where one fits. An unknown character becomes a `STRAY`. A bracket that is never closed becomes
    `UNCLOSED` and joins no lines, so that it does not hide the mistakes after it.
    """

    always_accept = ("COMMENT", "NEWLINE", "STRAY", "UNKNOWN")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        tokens = []
        for token in stream:
            if token.type == "COMMENT":
                yield token
                continue
            if token.type == "UNKNOWN":
                token.type = "STRAY"
            elif token.type not in _CLASSES and token.isidentifier() and token not in RESERVED:
                token.type = "NAME"
            tokens.append(token)
        for opener in _unclosed_brackets(tokens):
            opener.type = "UNCLOSED"
        for line in _joined(tokens):
            yield from line
            yield Token("_END", "", start_pos=line[-1].end_pos, end_pos=line[-1].end_pos)


def split_lines(tokens: Iterable[Token]) -> tuple[list[Line], list[Token]]:
    """Sort the postlexer's tokens into logical lines and comments."""
    lines: list[Line] = [[]]
    comments: list[Token] = []
    for token in tokens:
        (comments if token.type == "COMMENT" else lines[-1]).append(token)
        if token.type == "_END":
            lines.append([])
    return lines[:-1], comments


def _unclosed_brackets(tokens: list[Token]) -> list[Token]:
    unclosed: list[Token] = []
    opened: list[Token] = []
    for token in tokens:
        if token.value in CLOSER:
            opened.append(token)
        elif token.value in (")", "]") and opened and opened[-1] != "{":
            opened.pop()
        elif token.value == "}":
            while opened and (opener := opened.pop()) != "{":
                unclosed.append(opener)
    return unclosed + opened


def _joined(tokens: list[Token]) -> Iterator[list[Token]]:
    """Cut at each line break that no bracket or operator bridges, after a block's `{`, and before its `}`."""
    line: list[Token] = []
    depth = 0
    after_break = False
    for index, token in enumerate(tokens):
        kind = kind_of(token)
        if kind == "NEWLINE":
            after_break = True
            continue
        if line and not depth and (kind == "}" or after_break and not _continues(line[-1], token)):
            yield line
            line = []
        line.append(token)
        after_break = False
        if kind == "{" and not depth and (line[0] in BLOCK_KEYWORDS or _ends_its_line(tokens, index)):
            yield line
            line = []
        elif kind in CLOSER and token.type != "UNCLOSED":
            depth += 1
        elif kind in (")", "]", "}") and depth:
            depth -= 1
    if line:
        yield line


def _continues(before_break: Token, after_break: Token) -> bool:
    return kind_of(before_break) in _CONTINUES_AFTER or kind_of(after_break) in _CONTINUES_BEFORE


def _ends_its_line(tokens: list[Token], index: int) -> bool:
    return index + 1 == len(tokens) or tokens[index + 1].type == "NEWLINE"
