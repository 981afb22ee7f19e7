"""Building syntax trees that stand for equations, and that no model file holds."""

from collections.abc import Callable, Iterable, Mapping

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Source, Span
from choicelang.dsl.parser import parse
from choicelang.dsl.syntax import Expression
from choicelang.frozen import frozen

NOWHERE = Span(Source(""), 0, 0)


@frozen
class ShownEquation:
    left: Expression
    right: Expression
    relation: str = "="


def name(text: str, *labels: str) -> syntax.Name:
    return syntax.Name(NOWHERE, text, tuple(syntax.Word(NOWHERE, label) for label in labels))


def key(found: syntax.Name) -> tuple[str, ...]:
    return found.text, *(label.text for label in found.labels)


def number(value: float) -> syntax.Number:
    return syntax.Number(NOWHERE, float(value))


def operation(operator: str, *operands: Expression) -> Expression:
    """Sums and products are kept flat."""
    if operator in ("+", "*"):
        operands = tuple(
            part
            for x in operands
            for part in (x.operands if isinstance(x, syntax.Operation) and x.operator == operator else (x,))
        )
        if len(operands) < 2:
            return operands[0] if operands else number(operator == "*")
    return syntax.Operation(NOWHERE, operator, operands)


def call(function: str, *values: Expression, **named: Expression) -> syntax.Call:
    arguments = [syntax.Argument(NOWHERE, None, value) for value in values]
    arguments += [syntax.Argument(NOWHERE, syntax.Word(NOWHERE, slot), value) for slot, value in named.items()]
    return syntax.Call(NOWHERE, syntax.Word(NOWHERE, function), tuple(arguments))


def renamed(expression: Expression, change: Callable[[syntax.Name], Expression]) -> Expression:
    if isinstance(expression, syntax.Name):
        return change(expression)
    return syntax.with_operands(expression, lambda part: renamed(part, change))


def names_in(expression: Expression) -> list[syntax.Name]:
    return [node for node in syntax.walk(expression) if isinstance(node, syntax.Name)]


def formulas(texts: Iterable[str], meanings: Mapping[str, Expression] | None = None) -> list[ShownEquation]:
    """The product's own formulas, written in the language as `LEFT = RIGHT`, with some names filled in."""

    def side(text: str) -> Expression:
        (definition,) = parse(Source(f"let side = {text}"))
        assert isinstance(definition, syntax.Definition)
        return renamed(definition.value, lambda found: (meanings or {}).get(found.text, found))

    return [ShownEquation(*map(side, text.split(" = ", 1))) for text in texts]  # type: ignore[arg-type]
