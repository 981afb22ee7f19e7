"""Arithmetic, comparisons and conditions."""

from dataclasses import replace
from functools import reduce

import numpy as np

from choicelang.compiler.graph.algebra import (
    at_most,
    both,
    equal,
    less,
    missing,
    negation,
    position,
    power,
    recode,
    truth,
    where,
)
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, Axis, Node, add, substitute
from choicelang.compiler.lowering.dataset import first_where
from choicelang.compiler.lowering.expressions import Context, Expressions, Value
from choicelang.compiler.lowering.unseen import among_seen
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.dsl.labels import TEXT, label_value
from choicelang.dsl.model import ALT, CLASS

_PLAIN = {
    "+": add,
    "neg": lambda x: -x,
    "^": power,
    "not": negation,
    "<": less,
    "<=": at_most,
    ">": lambda left, right: less(right, left),
    ">=": lambda left, right: at_most(right, left),
    "and": lambda *parts: reduce(both, map(truth, parts)),
    "or": lambda *parts: reduce(_either, map(truth, parts)),
}


def operate(expressions: Expressions, operation: syntax.Operation, context: Context) -> Value:
    operator, operands = operation.operator, operation.operands
    numeric = replace(context, as_label=False)
    if operator == "if":
        return _branches(expressions, operation, context)
    if operator in ("==", "!=", "in"):
        found = _matches(expressions, operation, numeric)
        return negation(found) if operator == "!=" else found
    if operator in ("*", "inverse"):
        return _product(expressions, operands if operator == "*" else (operation,), numeric)
    values = [expressions.node(operand, numeric) for operand in operands]
    if operator in ("<", "<=", ">", ">=") and any(value.active for value in values):
        expressions.gaps.append(values[0] - values[1])
    return _PLAIN[operator](*values)  # type: ignore[operator]


def _either(first: Node, second: Node) -> Node:
    return where(first, 1, second)


def _product(expressions: Expressions, factors: tuple[syntax.Expression, ...], context: Context) -> Node:
    result = ONE
    for factor in factors:
        if isinstance(factor, syntax.Operation) and factor.operator == "inverse":
            divisor = expressions.node(factor.operands[0], context)
            expressions.positive.append(divisor * divisor)
            result = result / divisor
        else:
            result = result * expressions.node(factor, context)
    return result


def _branches(expressions: Expressions, operation: syntax.Operation, context: Context) -> Value:
    test, *branches = operation.operands
    condition = expressions.node(test, replace(context, as_label=False))
    contexts = _split(expressions, condition, context)
    values = [expressions.value(branch, own) for branch, own in zip(branches, contexts, strict=True) if own]
    if len(values) == 1:
        return values[0]
    then, otherwise = values
    if isinstance(then, Node) and isinstance(otherwise, Node):
        return where(condition, then, otherwise)
    if isinstance(then, Node) or isinstance(otherwise, Node) or len(then) != len(otherwise):
        raise error("list-as-number", operation.span, "both branches must be single values, or lists of one length")
    return tuple(where(condition, *pair) for pair in zip(then, otherwise, strict=True))


def _split(expressions: Expressions, condition: Node, context: Context) -> list[Context | None]:
    """A test of `{alt}` alone narrows each branch, so `x_{alt}` need exist only for the alternatives that reach it."""
    if condition.op == "constant":
        return [context, None] if condition.detail else [None, context]
    if not context.alternatives or not condition.known:
        return [context, context]
    labels = Axis("label", len(context.alternatives.labels))
    by_label = substitute(condition, {context.alternatives.index: position(labels)})
    if by_label.axes != (labels,) or np.isnan(holds := evaluate(by_label, expressions.data.panel)).any():
        return [context, context]
    groups = [tuple(at for at in context.among if bool(holds[at]) == wanted) for wanted in (True, False)]
    return [replace(context, among=group) if group else None for group in groups]


def _matches(expressions: Expressions, operation: syntax.Operation, context: Context) -> Node:
    left, right = operation.operands
    if _is(right, ALT) or _is(right, CLASS) or isinstance(left, syntax.Text) and operation.operator != "in":
        left, right = right, left
    _check_labels(expressions, left, right, context)
    as_label = any(_textual(expressions, side) for side in (left, right))
    context = replace(context, as_label=as_label or all(_holds_text(expressions, s, context) for s in (right, left)))
    subject = expressions.node(left, context)
    if as_label:
        subject = among_seen(expressions, left, right, subject)
    options = expressions.items(right, context) if operation.operator == "in" else (expressions.node(right, context),)
    if _is(left, ALT) and (alternatives := context.alternatives) and all(option.known for option in options):
        # An alternative answers to its code as well as its label.
        found = [(option, recode(option, alternatives.codes)) for option in options]
        tests = [where(missing(at), equal(subject, option), equal(at, alternatives.index)) for option, at in found]
    else:
        tests = [equal(subject, option) for option in options]
    return tests[0] if len(tests) == 1 else truth(add(*tests))


def _is(expression: syntax.Expression, placeholder: str) -> bool:
    return isinstance(expression, syntax.Name) and expression.text == placeholder


def _textual(expressions: Expressions, expression: syntax.Expression, inside: str = "") -> bool:
    match expression:
        case syntax.Name(text=name) if name in expressions.model.lets and name != inside:
            return _textual(expressions, expressions.model.lets[name].value, name)
        case syntax.Items(items=parts) | syntax.Operation(operator="if", operands=[_, *parts]):
            return any(_textual(expressions, part, inside) for part in parts)
        case syntax.Call(function=function):
            return function.text == "split"
    return isinstance(expression, syntax.Text) or _is(expression, ALT) or _is(expression, CLASS)


def _holds_text(expressions: Expressions, expression: syntax.Expression, context: Context) -> bool:
    if isinstance(expression, syntax.Call) and expression.function.text == "previous":
        return all(_holds_text(expressions, part, context) for part in syntax.operands(expression))
    if not isinstance(expression, syntax.Name):
        return False
    found = expressions.value(expression, replace(context, as_label=True))
    return isinstance(found, Node) and found.known and first_where(expressions.data, at_most(TEXT, found)) is not None


def _check_labels(
    expressions: Expressions, left: syntax.Expression, right: syntax.Expression, context: Context
) -> None:
    """A misspelt label would otherwise be a test that is never true."""
    if _is(left, CLASS) and expressions.model.classes:
        labels, kind = expressions.model.classes, "a class"
    elif _is(left, ALT) and context.alternatives and len(expressions.model.choices) == 1:
        labels, kind = context.alternatives.labels, "an alternative"
    else:
        return
    values = {label_value(label) for label in labels}
    if context.alternatives and _is(left, ALT):
        values.update(context.alternatives.codes)
    for item in right.items if isinstance(right, syntax.Items) else (right,):
        if isinstance(item, syntax.Text | syntax.Number) and label_value(text := str(item.value)) not in values:
            fix = did_you_mean(text, labels, f"the labels are {listed(labels)}")
            raise error("unknown-label", item.span, f"{item.span.text} is not {kind}", fix)
