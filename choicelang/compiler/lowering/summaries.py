"""`mean`, `sd`, `sum`, `count`, `least` and `most`: over the sample, a person's rows or a task's alternatives."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.algebra import (
    barrier,
    both,
    equal,
    largest,
    less,
    missing,
    negation,
    sqrt,
    total,
    truth,
    where,
)
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import CLASS_RANK, ONE, TASK, Axis, Node, array, in_order, rewrite
from choicelang.compiler.lowering.dataset import settled
from choicelang.compiler.lowering.expressions import MARK, Context, Expressions
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.arguments import bind_names
from choicelang.dsl.definitions import names_in, reached
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.dsl.model import ALT
from choicelang.frozen import frozen

OF_SAMPLE = ("mean", "sd")  # the summaries that need no `over`


@frozen
class Cells:
    """The values to be summarised, which of them count, and the axes along which a group runs, innermost first.

    Each summary is the method of its name.
    """

    x: Node
    mask: Node
    axes: Sequence[Axis]

    def reduced(self, reduction: Callable[[Axis, Node, Node], Node], x: Node) -> Node:
        for at, axis in enumerate(self.axes):
            x = reduction(axis, x, ONE if at else self.mask)
        return x if self.axes else where(self.mask, x, 0 if reduction is total else -math.inf)

    def sum(self) -> Node:
        return self.reduced(total, self.x)

    def count(self) -> Node:
        return self.reduced(total, ONE)

    def mean(self) -> Node:
        return _ratio(self.sum(), self.count())

    def sd(self) -> Node:
        gap = self.x - self.mean()
        return sqrt(_ratio(self.reduced(total, gap * gap), self.count() - 1))

    def most(self) -> Node:
        return self._extreme(self.x)

    def least(self) -> Node:
        return self._extreme(-self.x)

    def _extreme(self, key: Node) -> Node:
        """`x` where `key` is largest. A maximum has no slope, so elasticities take that of the cells that attain it."""
        top = self.reduced(largest, key)
        attaining = replace(self, mask=both(self.mask, equal(key, top))).mean()
        exact = top if key is self.x else -top
        return barrier(attaining - self.reduced(largest, attaining)) + exact


def summary(expressions: Expressions, call: syntax.Call, context: Context) -> Node:
    """Lower a summary. Missing values are passed over, and one of no values is missing, unless it adds or counts."""
    name = call.function.text
    given = bind_names(call, ("x", "over"), required=() if name == "count" else ("x",))
    x = given.get("x") or syntax.Number(call.span, 1)
    context = replace(context, as_label=name == "count")
    if name == "count" and isinstance(x, syntax.Operation) and x.operator in syntax.TESTS:
        message = "`count` counts the values that are not missing, so it would count a false test too"
        raise error("wrong-arguments", x.span, message, "write `sum` to count where this holds")
    if "over" in given:
        return getattr(_cells(expressions, call, x, context, _group(expressions, given["over"])), name)()
    if name not in OF_SAMPLE:
        fix = "add `over = person` or `over = task`" + "; for values in one row, use `min` or `max`" * (name != "count")
        raise error("wrong-arguments", call.span, f"`{name}` needs `over`", fix)
    inside = f" in {context.inside}" * any(part.text == context.inside for part in _names(x))
    key = f"{name} of {_spelled(x)}{inside}"
    return array(expressions.data.remember(key, lambda: _of_sample(expressions, call, x, context.inside)), ())


def require_people(expressions: Expressions, call: syntax.Syntax) -> None:
    if "person" not in expressions.model.roles:
        message = f"`{call.span.text}` reads a person's other tasks, but the model has no `person`"
        raise error("no-person", call.span, message, "add a line such as `person id`")


def without_price(expressions: Expressions, x: Node) -> Node:
    """`x` with any price in it as plain data: a payment is made in one task, and leaves the others as they are."""
    return rewrite(x, lambda node: settled(expressions.data, node) if node.detail == MARK else None)


def _group(expressions: Expressions, over: syntax.Expression) -> str:
    if not isinstance(over, syntax.Name) or over.text not in ("person", "task"):
        message = f"`over` is `person` or `task`, not `{over.span.text}`"
        raise error("wrong-arguments", over.span, message, "write the word itself, not the name of its column")
    if over.text == "person":
        require_people(expressions, over)
    return over.text


def _of_sample(expressions: Expressions, call: syntax.Call, x: syntax.Expression, inside: str) -> float:
    """A mean or standard deviation of the data as they are. A row counts as often as `frequency` says."""
    cells = _cells(expressions, call, x, Context(inside=inside), "sample")
    formula = expressions.model.formulas.get("frequency")
    if formula and call in reached(expressions.model, [formula]):
        raise error("cycle", call.span, f"`{call.function.text}` follows `frequency`, and so cannot be a part of it")
    frequency = expressions.known(formula, "`frequency`") if formula else ONE
    axes = in_order(cells.axes)
    values, counts = (
        evaluate(node, expressions.data.panel, axes) for node in (cells.x, where(cells.mask, frequency, 0))
    )
    values, counts = values[counts > 0], counts[counts > 0]
    with np.errstate(all="ignore"):
        found = mean = values @ counts / counts.sum()
        if call.function.text == "sd":
            found = np.sqrt((values - mean) ** 2 @ counts / (counts.sum() - 1))
    if not np.isfinite(found):
        cause = "has too few values" if np.isfinite(values).all() else "is infinite in some rows"
        raise error("outside-domain", call.span, f"this has no finite value, since `{x.span.text}` {cause}")
    return float(found)


def _cells(expressions: Expressions, call: syntax.Call, x: syntax.Expression, context: Context, group: str) -> Cells:
    """The cells are rows. In wide layout they are alternatives, within a task or if `x` holds `{alt}`."""
    data, what = expressions.data, f"the argument of `{call.function.text}`"
    templated = any(ALT in name.text or data.join_of(name.text) for name in names_in(expressions.model, [x]))
    alternatives = context.alternatives
    if not alternatives and expressions.blocks and (templated or group == "task" and not data.slots):
        alternatives = expressions.blocks[0].alternatives
    slots, mask = data.slots, data.present
    if alternatives and (templated or group == "task"):
        values, mask = _for_each_alternative(expressions, x, what, alternatives, context)
        slots = alternatives.axis
        if group == "task" or not data.slots:
            mask = both(mask, _available(expressions, call, alternatives, context))
    else:
        values = expressions.known(x, what, context.over(alternatives) if alternatives else context)
    if group == "person":
        values = without_price(expressions, values)
    if any(axis.rank == CLASS_RANK for axis in values.axes):
        raise error("not-data", x.span, f"{what} cannot differ between classes")
    axes = [*filter(None, [slots]), *[TASK] * (group != "task")]
    return Cells(values, both(mask, negation(missing(values))), axes)


def _for_each_alternative(
    expressions: Expressions, x: syntax.Expression, what: str, alternatives: Alternatives, context: Context
) -> tuple[Node, Node]:
    """`x`, and the slots that have it. An alternative such as "none" may lack the columns, if its lines do not ask."""
    members = [at for at in context.among if at != alternatives.outside]
    for at in alternatives.inside:
        if at not in context.among:
            with suppress(ChoiceError):
                expressions.known(x, what, context.over(alternatives, (at,)))
                members.append(at)
    among = tuple(sorted(members)) or alternatives.inside
    values = expressions.known(x, what, context.over(alternatives, among))
    return values, both(alternatives.present, alternatives.among(among))


def _available(expressions: Expressions, call: syntax.Call, alternatives: Alternatives, context: Context) -> Node:
    """1 for the available alternatives. A summary that `available` itself reads is of them all."""
    for block in expressions.blocks:
        lines = [line for line in block.statement.body if getattr(line, "keyword", "") == "available"]
        if block.alternatives is alternatives and lines and call not in reached(expressions.model, lines):
            available = block.lines("available", ONE, Context(change=context.change).over(alternatives))
            return where(block.asked, truth(available), 1) if available.known else ONE
    return ONE


def _ratio(top: Node, count: Node) -> Node:
    return where(less(0, count), top / count, array(math.nan, ()))


def _names(x: syntax.Expression) -> list[syntax.Name]:
    return [part for part in syntax.walk(x) if isinstance(part, syntax.Name)]


def _spelled(x: syntax.Expression) -> str:
    """An expression in one fixed spelling. Its text will not do, since a function's body is the same for all calls."""
    match x:
        case syntax.Name():
            return x.text
        case syntax.Number() | syntax.Text():
            return repr(x.value)
    head = x.operator if isinstance(x, syntax.Operation) else x.function.text if isinstance(x, syntax.Call) else ""
    names = [f"{one.name.text} = " if one.name else "" for one in x.arguments] if isinstance(x, syntax.Call) else []
    return f"{head}({''.join(names)}{', '.join(map(_spelled, syntax.operands(x)))})"
