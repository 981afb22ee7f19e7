"""Highlighting for editors that have no grammar of the language, from the lexer that reports use."""

from collections.abc import Iterator

from pygments import token as style

from choicelang.dsl.diagnostics import Source, Span
from choicelang.dsl.limits import MAX_CHARACTERS
from choicelang.report.lexer import ChoiceLexer

# The protocol's name for each style. The first that fits is taken.
_KINDS = (
    (style.Comment, "comment"),
    (style.Keyword, "keyword"),
    (style.Operator.Word, "keyword"),
    (style.Operator, "operator"),
    (style.String, "string"),
    (style.Number, "number"),
    (style.Name.Function, "function"),
    (style.Name.Builtin, "macro"),
)
KINDS = list(dict.fromkeys(kind for _, kind in _KINDS))


def coloured(source: Source) -> Iterator[tuple[Span, str]]:
    """Each token that has a colour, in order, with one of `KINDS`."""
    for start, own, text in ChoiceLexer().get_tokens_unprocessed(source.text[:MAX_CHARACTERS]):
        if kind := next((kind for wider, kind in _KINDS if own in wider), None):
            yield Span(source, start, start + len(text)), kind
