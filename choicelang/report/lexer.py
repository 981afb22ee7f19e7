"""Syntax highlighting for `.choice` files, as a Pygments lexer."""

from collections.abc import Iterator
from typing import Any

from lark import Token
from pygments import token as style
from pygments.lexer import Lexer

from choicelang.dsl.forms import BLOCK_KEYWORDS, FORMS
from choicelang.dsl.grammar import literal_terminals
from choicelang.dsl.lines import RESERVED, Line, kind_of, opens_block
from choicelang.dsl.model import ALT, CLASS
from choicelang.dsl.parser import tokenize

_STYLES = {
    "NAME": style.Name,
    "DIGIT_NAME": style.Name,
    "NUMBER": style.Number,
    "TEXT": style.String.Double,
    "STRAY": style.Error,
    **dict.fromkeys(RESERVED, style.Operator.Word),
    "inf": style.Keyword.Constant,
    **dict.fromkeys("()[]{},:", style.Punctuation),
}
_VALUE_ENDS = {"NAME", "DIGIT_NAME", "NUMBER", "TEXT", "inf", ")", "]"}


class ChoiceLexer(Lexer):
    """A keyword is highlighted only where it acts as one, so a column called `price` looks like any other."""

    name = "choicelang"
    aliases = ["choice", "choicelang"]
    filenames = ["*.choice"]
    mimetypes = ["text/x-choice"]

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        lines, comments = tokenize(text)
        styled = [*_styled(lines), *((comment, style.Comment.Single) for comment in comments)]
        position = 0
        for start, kind, piece in sorted((token.start_pos or 0, kind, token.value) for token, kind in styled):
            if position < start:
                yield position, style.Whitespace, text[position:start]
            yield start, kind, piece
            position = start + len(piece)
        if position < len(text):
            yield position, style.Whitespace, text[position:]


def _styled(lines: list[Line]) -> Iterator[tuple[Token, Any]]:
    """Each token with its style, which for a name depends on its neighbours."""
    holds_statements = True  # The lines of any block but `choice` start with a column or an expression.
    for line in lines:
        first = line[0]
        is_keyword = holds_statements and first in FORMS
        yield first, style.Keyword if is_keyword else _plain_style(first)
        for before, token, after in zip(line, line[1:], line[2:], strict=False):
            is_keyword = _is_clause_word(token) and kind_of(before) in _VALUE_ENDS and not is_keyword
            if is_keyword:
                yield token, style.Keyword
            elif token.type == "NAME" and (after == "(" or before == "~"):
                yield token, style.Name.Function
            else:
                yield token, _plain_style(token)
        if first == "}" or opens_block(line):
            holds_statements = first == "choice" or first not in BLOCK_KEYWORDS


def _is_clause_word(token: Token) -> bool:
    return token.type == "NAME" and token in literal_terminals() and token not in FORMS


def _plain_style(token: Token) -> Any:
    return style.Name.Builtin.Pseudo if token in (ALT, CLASS) else _STYLES.get(kind_of(token), style.Operator)
