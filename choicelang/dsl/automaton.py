"""Running the grammar's LALR tables. Stacks are immutable, so after an error the parser can go back to any of them."""

from typing import Any, NamedTuple

from choicelang.dsl.diagnostics import Span
from choicelang.dsl.expressions import ExpressionBuilder, too_deep
from choicelang.dsl.limits import MAX_DEPTH
from choicelang.dsl.tokens import Token
from choicelang.grammar.tables import END_OF_TEXT, Rule, tables

_MAX_HEIGHT = 10 * MAX_DEPTH  # One level of an expression takes fewer than ten entries.


class Stack(NamedTuple):
    """The top entry, which covers the characters `start` up to `end`. A list is values awaiting their rule."""

    state: int
    value: Any = None
    start: int = 0
    end: int = 0
    below: Any = None
    height: int = 0


def empty_stack(start: str) -> Stack:
    return Stack(tables().starts[start])


def pushed(stack: Stack, token: Token, builder: ExpressionBuilder) -> Stack | None:
    """The stack after one more token, or None if the token cannot come next."""
    actions, rules, _ = tables()
    is_keyword = token.kind == "NAME" and token.text.islower() and token.text in actions[stack.state]
    kind = token.text if is_keyword else token.kind
    while (action := actions[stack.state].get(kind)) is not None:
        if action >= 0:
            if stack.height > _MAX_HEIGHT:
                raise too_deep(Span(builder.source, token.start, token.end))
            return Stack(action, token, token.start, token.end, stack, stack.height + 1)
        stack = _reduced(stack, rules[~action], builder)
    return None


def result(stack: Stack, builder: ExpressionBuilder) -> Any:
    """The value of a complete text."""
    actions, rules, _ = tables()
    while (action := actions[stack.state].get(END_OF_TEXT)) is not None:
        stack = _reduced(stack, rules[~action], builder)
    return stack.value


def acceptable(stack: Stack) -> set[str]:
    """The kinds of token that can come next. A state's own row may hold more, since LALR merges states."""
    actions, rules, _ = tables()

    def shifts(kind: str) -> bool:
        top = stack
        while (action := actions[top.state].get(kind)) is not None and action < 0:
            for _ in range(rules[~action].size):
                top = top.below
            top = Stack(actions[top.state][rules[~action].symbol], below=top)
        return action is not None

    return {kind for kind in actions[stack.state] if not kind.startswith("<") and shifts(kind)}


def _reduced(stack: Stack, rule: Rule, builder: ExpressionBuilder) -> Stack:
    start = end = stack.end
    parts = []
    for _ in range(rule.size):
        parts.append(stack.value)
        start, stack = stack.start, stack.below
    values: list[Any] = []
    for index in rule.kept:
        part = None if index is None else parts[~index]
        if type(part) is not list:
            values.append(part)
        elif values:
            values += part
        else:
            values = part  # Growing a repetition in place keeps a long sum linear.
    if rule.method is None:
        value = values
    elif rule.transparent and len(values) == 1:
        value = values[0]
    else:
        value = getattr(builder, rule.method)(Span(builder.source, start, end), *values)
    return Stack(tables().actions[stack.state][rule.symbol], value, start, end, stack, stack.height + 1)
