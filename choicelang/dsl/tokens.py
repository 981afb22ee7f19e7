"""Cutting a model's text into tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

RESERVED = frozenset({"and", "or", "not", "in", "if", "then", "else", "inf"})
PLACEHOLDER = r"\{(?:alt|class)\}"
# Accents and vowel signs that are stored apart from their letter, which `\w` leaves out.
_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0eff\u3099\u309a"
_NAME_REST = rf"(?:[\w.{_MARKS}]+|{PLACEHOLDER})*+"

# Tried in this order. A STRAY is something that other languages or word processors put in, and is always an error.
PATTERNS = {
    "SPACE": r"[^\S\n]+|[\ufeff\u200b]",
    "COMMENT": r"\#[^\n]*",
    "NEWLINE": r"\n",
    "NAME": rf"(?:\.?[^\W\d]|{PLACEHOLDER}){_NAME_REST}|`[^`\n]+`",
    "NUMBER": rf"(?>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?!\w|{PLACEHOLDER})",
    "LABEL": rf"\d{_NAME_REST}",
    "TEXT": r'"[^"\n]*"',
    "STRAY": r"""["`][^\n]*|'[^'\n]*'|\{\ *\w+\ *\}|&&|\|\||=[<>]|<>|===|~=|[-*/]=|//|%in%""",
    "COMPARISON": r"[=!<>]=|[<>]",
    "SIGN": r"\*\*|\+=|\.\.|[-+*/^=~,:()\[\]{}]",
    "UNKNOWN": r".",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in PATTERNS.items()))


class Token(NamedTuple):
    """`kind` is a terminal of the grammar: the text itself for a sign or a reserved word."""

    kind: str
    text: str
    start: int
    end: int

    @property
    def bare(self) -> str:
        """The text without its quotes or backticks."""
        return self.text[1:-1] if self.text.startswith(('"', "`")) else self.text


def tokens(text: str) -> Iterator[Token]:
    """Every token but spaces and comments."""
    for match in _TOKEN.finditer(text):
        kind, piece = str(match.lastgroup), match.group()
        if kind == "SIGN" or piece in RESERVED:
            kind = "^" if piece == "**" else piece
        if kind not in ("SPACE", "COMMENT"):
            yield Token("STRAY" if kind == "UNKNOWN" else kind, piece, *match.span())
