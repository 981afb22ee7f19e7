"""Clauses: the parts of a statement that may come in any order."""

from typing import Any, NamedTuple

from choicelang.dsl.diagnostics import Span, did_you_mean, error
from choicelang.dsl.syntax import Word


class Clause(NamedTuple):
    """A keyword with its value, if it takes one."""

    keyword: str
    span: Span
    value: Any = None


def once_each(clauses: tuple[Clause, ...]) -> dict[str, Any]:
    """Each clause's value by its keyword. Refuses a keyword that comes twice."""
    given = {}
    for keyword, span, value in clauses:
        if keyword in given:
            raise error("bad-clause", span, f"this statement has `{keyword}` twice", "remove one of them")
        given[keyword] = value
    return given


def require_word(word: Word, keyword: str, *allowed: str) -> None:
    """Refuse the word after `keyword` unless it is one of those allowed."""
    if word.text not in allowed:
        choices = " or ".join(f"`{keyword} {option}`" for option in allowed)
        message = f"this statement takes {choices}, not `{keyword} {word.text}`"
        raise error("bad-clause", word.span, message, did_you_mean(word.text, allowed, f"write {choices}, or omit it"))
