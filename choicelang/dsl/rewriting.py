"""Copying a syntax tree with some of its parts replaced."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from choicelang.dsl import syntax

Node = TypeVar("Node", bound=syntax.Syntax)

# The fields whose call names a distribution, a family, a rule or a nest, and so is no expression.
_HEADS = {
    (syntax.Random, "distribution"),
    (syntax.AnswerStatement, "family"),
    (syntax.Choice, "rule"),
    (syntax.NestLine, "head"),
}


def rewritten(root: Node, change: Callable[[Any], syntax.Syntax]) -> Node:
    """Apply `change` to each node, from the leaves up. What it leaves alone is shared, and each node is met once."""
    done: dict[syntax.Syntax, Any] = {}

    def visit(value: Any, is_head: bool = False) -> Any:
        if isinstance(value, tuple):
            return tuple(map(visit, value))
        if not isinstance(value, syntax.Syntax):
            return value
        if value not in done:
            fields = {name: visit(old, (type(value), name) in _HEADS) for name, old in vars(value).items()}
            copy = value if fields == vars(value) else replace(value, **fields)
            done[value] = copy if is_head else change(copy)
        return done[value]

    return visit(root)
