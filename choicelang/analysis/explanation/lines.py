"""The lines of a `choice` block that apply to one alternative."""

from collections.abc import Iterator
from functools import lru_cache

from choicelang.analysis.explanation.trees import call, operation
from choicelang.dsl import syntax
from choicelang.dsl.labels import label_text
from choicelang.dsl.syntax import Expression


def is_line_for(line: syntax.Syntax, keyword: str, label: str) -> bool:
    return isinstance(line, syntax.Line) and line.keyword == keyword and label in _labels(line)


def _labels(line: syntax.Line | syntax.Screen) -> list[str]:
    return [label_text(word.text) for word in line.labels]


def _is_outside(block: syntax.Choice, label: str) -> bool:
    return bool(block.outside and label_text(block.outside.text) == label)


def terms_for(block: syntax.Choice, keyword: str, label: str) -> Iterator[Expression]:
    lines = [line for line in block.body if isinstance(line, syntax.Line) and line.keyword == keyword]
    replaced = any(not line.adds and label in _labels(line) for line in lines)
    for line in lines:
        if label in _labels(line) if line.labels else not _is_outside(block, label) and (line.adds or not replaced):
            yield line.value


def screens_for(block: syntax.Choice, label: str) -> Iterator[Expression]:
    for line in block.body:
        if isinstance(line, syntax.Screen) and (
            label in _labels(line) if line.labels else not _is_outside(block, label)
        ):
            yield _passing(line)


@lru_cache(256)
def _passing(screen: syntax.Screen) -> Expression:
    """One tree for all the alternatives that a screen applies to, so that they can share an equation."""
    return call("Pr", operation(">=" if screen.at_least else "<=", screen.value, screen.threshold))
