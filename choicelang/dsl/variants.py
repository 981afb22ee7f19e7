"""One variant of a model with options: its tests of options decided, and what it then never reads left out."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from choicelang.dsl import syntax
from choicelang.dsl.definitions import likelihood_parts, meanings, names_in
from choicelang.dsl.labels import TEXT, label_value
from choicelang.dsl.mixing import has_several_variables
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.rewriting import rewritten

# Each takes the list of its operands.
_ARITHMETIC: dict[str, Callable[[list[float]], float]] = {
    "+": sum,
    "*": math.prod,
    "neg": lambda x: -x[0],
    "not": lambda x: not x[0],
    "and": all,
    "or": any,
    "<": lambda x: x[0] < x[1],
    "<=": lambda x: x[0] <= x[1],
    ">": lambda x: x[0] > x[1],
    ">=": lambda x: x[0] >= x[1],
}


def decided(model: CheckedModel) -> tuple[syntax.Syntax, ...]:
    """The model's statements without the branches that a constant rules out, or the products with a constant zero."""

    @cache
    def value(node: syntax.Syntax, inside: str) -> float | None:
        """The value of a constant, and None for anything else."""
        match node:
            case syntax.Number(value=number):
                return number
            case syntax.Text(value=text):
                return label_value(text)
            case syntax.Name(text=name, labels=()) if name in model.lets and name != inside:
                return value(model.lets[name].value, name)
            case syntax.Operation(operator="in", operands=(subject, among)):
                listed = model.lets.get(among.text) if isinstance(among, syntax.Name) else None
                items = listed.value if listed else among
                if isinstance(items, syntax.Items):
                    return _operate("in", [value(part, inside) for part in (subject, *items.items)])
            case syntax.Operation():
                return _operate(node.operator, [value(part, inside) for part in node.operands])
        return None

    def simplified(statement: syntax.Syntax) -> syntax.Syntax:
        inside = statement.name.text if isinstance(statement, syntax.Definition) else ""

        def change(node: syntax.Syntax) -> syntax.Syntax:
            if not isinstance(node, syntax.Operation):
                return node
            if node.operator == "if" and (test := value(node.operands[0], inside)) is not None:
                return node.operands[1 if test else 2]
            if node.operator == "+":
                terms = tuple(term for term in node.operands if not _is_zero(term)) or node.operands[:1]
                return replace(node, operands=terms) if len(terms) > 1 else terms[0]
            found = value(node, inside)
            if found is not None and (node.operator in syntax.TESTS or found == 0):
                return syntax.Number(node.span, found)
            return node

        return rewritten(statement, change)

    return tuple(map(simplified, model.statements))


def _is_zero(term: syntax.Expression) -> bool:
    return isinstance(term, syntax.Number) and term.value == 0


def _operate(sign: str, values: list[float | None]) -> float | None:
    """The value of an operation, if its constant operands settle it."""
    known = [value for value in values if value is not None]
    if sign == "if":
        return None if values[0] is None else values[1 if values[0] else 2]
    if sign in ("==", "!=", "in"):
        return float((known[0] in known[1:]) == (sign != "!=")) if known == values else None
    if any(TEXT <= value < math.inf for value in known):
        return None  # Text is no number, and lowering will say so.
    if sign in ("*", "and") and 0 in known:
        return 0.0
    if sign == "or" and any(known):
        return 1.0
    return float(_ARITHMETIC[sign](known)) if known == values and sign in _ARITHMETIC else None


def without_unread(whole: CheckedModel, variant: CheckedModel) -> tuple[syntax.Syntax, ...]:
    """The variant's statements, but for what only other variants read, and whatever is said about that.

    What no variant reads stays, for the checks to report.
    """
    lost = _read(whole, likelihood_parts(whole)) - _read(variant, likelihood_parts(variant))
    variables = lost & {*variant.randoms, *variant.thresholds}
    estimated = lost - {*variant.lets, *variant.derived}

    def is_gone(name: str) -> bool:
        return name in estimated or name.rpartition(".")[0] in variables

    def reads_gone(statement: syntax.Syntax) -> bool:
        return any(is_gone(name.text) for name in names_in(variant, [statement]))

    kept: list[syntax.Syntax] = []
    for statement in variant.statements:
        match statement:
            case syntax.Correlate():
                left = replace(statement, names=tuple(name for name in statement.names if not is_gone(name.text)))
                if left.names == statement.names or has_several_variables(variant, left):
                    kept.append(left)
            case syntax.Param() | syntax.Random() | syntax.Attend() | syntax.PriorStatement():
                if names := tuple(name for name in statement.names if not is_gone(name.text)):
                    kept.append(replace(statement, names=names))  # type: ignore[arg-type]
            case syntax.Definition() | syntax.Test() if reads_gone(statement):
                pass
            case _:
                kept.append(statement)
    idle = _read(whole, _all_but_lets(whole.statements)) - _read(variant, _all_but_lets(kept))
    idle -= _read(variant, [let for name, let in variant.lets.items() if name not in idle and let in kept])
    return tuple(one for one in kept if not (isinstance(one, syntax.Definition) and one.name.text in idle))


def _all_but_lets(statements: Iterable[syntax.Syntax]) -> list[syntax.Syntax]:
    """The statements that may use a `let`, with a name for each index, which may be one."""
    users = [one for one in statements if not isinstance(one, syntax.Function) and getattr(one, "keyword", "") != "let"]
    indexes = [node.index for one in users for node in syntax.walk(one) if isinstance(node, syntax.Per)]
    return [*users, *(syntax.Name(word.span, word.text) for word in indexes)]


def _read(model: CheckedModel, roots: Iterable[syntax.Syntax]) -> set[str]:
    """The declared names that `roots` use. To use `b.mean` is to use the variable `b`."""
    written = {name.text for name in names_in(model, roots)}
    owners = {name.rpartition(".")[0] for name in written} & {*model.randoms, *model.thresholds}
    return owners | {name for text in written for name in meanings(text, model.declared)}
