"""Values that must be positive, or lie between 0 and 1: checked if they are data, and started there if not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.algebra import at_most, both, equal, less, negation
from choicelang.compiler.graph.node import Array, Node, array, rewrite
from choicelang.compiler.lowering.dataset import first_where, value_at
from choicelang.compiler.lowering.demands import column_at
from choicelang.compiler.lowering.expressions import Expressions, Positive
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span, error


class Fraction(NamedTuple):
    """An expression that must lie between 0 and 1. If it is just a parameter, that gets these bounds and `start`."""

    written: syntax.Expression
    what: str
    start: float


def refuse_not_positive(expressions: Expressions, required: Positive, values: Sequence[float] | Array) -> None:
    """Refuse the first row in which a requirement fails at these values of the parameters."""
    data = expressions.data
    if required.node.op == "constant" or expressions.task_draws in required.node.axes:
        return
    node = at_values(expressions, required.node, values)
    if (at := first_where(data, both(required.mask, at_most(node, 0)))) is not None:
        message = f"{required.problem} at {data.place(at)}, so the model gives no probabilities there"
        raise error(
            "undefined-probability",
            required.span,
            message,
            "mend or drop such rows, or use `exp` or `increasing` to rule this out",
        )


def at_values(expressions: Expressions, node: Node, values: Sequence[float] | Array) -> Node:
    """`node` as known numbers: at these values of the parameters, and at the centre of the draws."""
    known = expressions.registry.with_values(values)

    def at_centre(part: Node) -> Node | None:
        if part.op != "input" or part.active:
            return known.get(part)
        axes = [axis for axis in part.axes if axis.size]
        return array(np.zeros([axis.size for axis in axes]), axes)

    return rewrite(node, at_centre)


def require_positive(expressions: Expressions, node: Node, span: Span, mask: Node, what: str) -> None:
    """Refuse data that are not positive, and note that an estimated value must start and stay so."""
    expressions.positive.append(node)
    expressions.requirements.append(Positive(node, mask, span, f"{what} is not positive"))
    _refuse(expressions, node, both(mask, at_most(node, 0)), span, f"{what} must be positive")


def require_fraction(expressions: Expressions, node: Node, span: Span, mask: Node, what: str) -> None:
    """Refuse data that lie outside 0 to 1."""
    outside = less(0, less(node, 0) + less(1, node))
    _refuse(expressions, node, both(mask, outside), span, f"{what} must lie between 0 and 1")


def require_switch(expressions: Expressions, node: Node, span: Span, mask: Node, what: str) -> None:
    """Refuse data other than 0 and 1."""
    _refuse(expressions, node, both(mask, negation(equal(node, 0) + equal(node, 1))), span, f"{what} must be 0 or 1")


def _refuse(expressions: Expressions, node: Node, wrong: Node, span: Span, rule: str) -> None:
    data = expressions.data
    if node.known and (at := first_where(data, wrong)) is not None:
        place = f" at {data.place(at, column_at(node, at))}" if node.axes else ""
        raise error("out-of-range", span, f"{rule}, but this is {value_at(data, node, at):g}{place}")
