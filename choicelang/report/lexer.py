"""Syntax highlighting for `.choice` files, as a Pygments lexer."""

from collections.abc import Iterator
from typing import Any

from pygments import token as style
from pygments.lexer import Lexer

from choicelang.dsl.forms import BLOCK_FORMS, MODEL_FORMS
from choicelang.dsl.lines import logical_lines, unclosed_brackets
from choicelang.dsl.tokens import RESERVED, Token, tokens

_STYLES = {
    "NAME": style.Name,
    "LABEL": style.Name,
    "NUMBER": style.Number,
    "TEXT": style.String.Double,
    "STRAY": style.Error,
    "NEWLINE": style.Whitespace,
    **dict.fromkeys(RESERVED, style.Operator.Word),
    "inf": style.Keyword.Constant,
    **dict.fromkeys("()[]{},:", style.Punctuation),
}
_CLAUSE_WORDS = {"against", "base", "between", "by", "each", "fixed", "into", "per", "share", "to", "when"}
_VALUE_ENDS = {"NAME", "LABEL", "NUMBER", "TEXT", "inf", ")", "]"}


class ChoiceLexer(Lexer):
    """A keyword is highlighted only where it acts as one, so a column called `price` looks like any other."""

    name = "choicelang"
    aliases = ["choice", "choicelang"]
    filenames = ["*.choice"]
    mimetypes = ["text/x-choice"]

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        found = list(tokens(text))
        special = dict(_special_names(found))
        position = 0
        for token in found:
            yield from _gap(text, position, token.start)
            yield token.start, special.get(token, _STYLES.get(token.kind, style.Operator)), token.text
            position = token.end
        yield from _gap(text, position, len(text))


def _gap(text: str, start: int, end: int) -> Iterator[tuple[int, Any, str]]:
    spaces, mark, comment = text[start:end].partition("#")
    if spaces:
        yield start, style.Whitespace, spaces
    if mark:
        yield start + len(spaces), style.Comment.Single, mark + comment


def _special_names(found: list[Token]) -> Iterator[tuple[Token, Any]]:
    in_scenario = False
    for line in logical_lines(found, unclosed_brackets(found)):
        first = line[0]
        after_keyword = not in_scenario and (first.text in MODEL_FORMS or first.text in BLOCK_FORMS)
        if after_keyword:
            yield first, style.Keyword
        for before, token, after in zip(line, line[1:], line[2:], strict=False):
            after_keyword = token.text in _CLAUSE_WORDS and before.kind in _VALUE_ENDS and not after_keyword
            if after_keyword:
                yield token, style.Keyword
            elif token.kind == "NAME" and (after.kind == "(" or before.kind == "~"):
                yield token, style.Name.Function
            elif token.text in ("{alt}", "{class}"):
                yield token, style.Name.Builtin.Pseudo
        if first.kind == "}" or line[-1].kind == "{":
            in_scenario = first.text in ("scenario", "state")
