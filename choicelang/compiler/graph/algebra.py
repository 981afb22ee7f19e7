"""The vocabulary in which rules, families and distributions write their formulas."""

import math
from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.node import ONE, TASK, ZERO, Axis, Node, array, constant, make, rewrite
from choicelang.compiler.graph.routines import on_arrays

Operand = Node | float

FAR = 1e100  # stands in for an infinite datum, since zero times it is still zero
SERIES_RANGE = 0.003  # within it, five terms of (exp(x) - 1) / x are exact to rounding


def apply(op: str, *operands: Operand) -> Node:
    """The node for an operator of the table, or its value if the operands are numbers."""
    args = [constant(operand) for operand in operands]
    if all(arg.op == "constant" for arg in args):
        with np.errstate(all="ignore"):
            value = float(on_arrays(op, *(np.float64(arg.detail) for arg in args)))
        if math.isfinite(value):
            return constant(value)
    return make(op, args)


def exp(x: Operand) -> Node:
    return apply("exp", x)


def log(x: Operand) -> Node:
    return apply("log", x)


def sqrt(x: Operand) -> Node:
    return apply("sqrt", x)


def power(base: Node, exponent: Node) -> Node:
    if exponent.op == "constant" and exponent.detail in (1, 2, 3, 4) and not base.known:
        return math.prod([base] * int(exponent.detail), start=ONE)
    return apply("power", base, exponent)


def stop_gradient(x: Node) -> Node:
    """`x` without its gradient: for a value that the result does not depend on, such as a quadrature's grid."""
    return make("stop_gradient", (x,)) if x.active else x


def deferred(x: Node) -> Node:
    """Data that the kernel itself combines with other data, where the combination would be too large to store."""
    return make("deferred", (x,)) if x.known and x.op != "constant" else x


def barrier(x: Node) -> Node:
    """`x` as one term, whose parts are never regrouped with those of a larger sum."""
    return x if x.op == "constant" else make("barrier", (x,))


def less(left: Operand, right: Operand) -> Node:
    return apply("less", left, right)


def at_most(left: Operand, right: Operand) -> Node:
    return apply("at_most", left, right)


def equal(left: Operand, right: Operand) -> Node:
    return apply("equal", left, right)


def missing(x: Node) -> Node:
    return apply("missing", x)


def where(condition: Node, then: Operand, otherwise: Operand) -> Node:
    """The branch not taken affects neither the value nor the gradient, even if it is not a number."""
    if condition.op == "constant":
        return constant(then if condition.detail else otherwise)
    return make("where", (condition, constant(then), constant(otherwise)))


def negation(x: Node) -> Node:
    return equal(x, 0)


def truth(x: Node) -> Node:
    return x if x.op in ("less", "at_most", "equal", "missing") else where(x, 1, 0)


def both(first: Node, second: Node) -> Node:
    """Of two values that are 1 or 0. The second counts only where the first holds."""
    return first if second is ONE else where(first, second, 0)


def maximum(first: Operand, second: Operand) -> Node:
    return where(less(second, first), first, second)


def minimum(first: Operand, second: Operand) -> Node:
    return where(less(first, second), first, second)


def absolute(x: Node) -> Node:
    return where(less(x, 0), -x, x)


def logistic(x: Node) -> Node:
    return 1 / (1 + exp(-x))


def log_logistic(x: Node) -> Node:
    turned = x * where(less(x, 0), 1, -1)  # `-x` would be a second sum, with a second copy of its data
    return minimum(x, 0) - apply("log_factor", 1 + exp(turned))


def normal_cdf(x: Node) -> Node:
    return apply("normal_tail", -x, 0)


def log_normal_cdf(x: Node) -> Node:
    below = stop_gradient(minimum(x, 0))
    lift = 0.5 * (below * below)
    return apply("log_factor", apply("normal_tail", -x, lift)) - lift


def expm1_ratio(x: Node) -> Node:
    """(exp(x) - 1) / x, which is smooth through zero."""
    series = 1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120))))
    return where(less(absolute(x), SERIES_RANGE), series, (exp(x) - 1) / x)


def total(axis: Axis, x: Node, mask: Node = ONE) -> Node:
    """The sum of `x` along an axis, where `mask` is 1."""
    return make("sum", (x, mask), axis)


def dot(axis: Axis, left: Node, right: Node) -> Node:
    """A sum of products that are cheap enough to compute again in the reverse sweep."""
    return make("dot", (left * right, ONE), axis)


def largest(axis: Axis, x: Node, mask: Node = ONE) -> Node:
    """The largest `x` along an axis, without a gradient; -inf if there is none."""
    return make("largest", (x, mask), axis)


def logsumexp(axis: Axis, x: Node, mask: Node = ONE, plus_one: bool = False) -> Node:
    """log(sum of exp(x)), or log(1 + that sum), for `x` of any size."""
    # `sumexp` is the sum divided by exp(shift), for a shift that the kernel picks to keep it in range.
    scaled = make("sumexp", (x, mask, ONE if plus_one else ZERO), axis)
    return make("shift", (scaled,)) + make("log_factor", (scaled,))


def previous_task(x: Node) -> Node:
    """A known `x` in each person's task before this one. It is missing in their first."""
    return make("previous", (x,), TASK)


def position(axis: Axis) -> Node:
    return array(np.arange(axis.size), (axis,))


def element(source: Node, axis: Axis, index: Operand) -> Node:
    """One entry of `source`, which is computed along the whole axis. `index` is known."""
    return make("element", (source, constant(index)), axis) if axis in source.axes else source


def take(x: Node, axis: Axis, index: Node) -> Node:
    """`x` at a known position on an axis. Only its data are looked up; the rest is computed for that position."""
    return rewrite(x, lambda node: element(node, axis, index) if node.known or axis not in node.axes else None)


def lookup(index: Node, values: Sequence[float]) -> Node:
    """`values[index]`, for a known index."""
    entries = Axis("entry", len(values))
    return element(array(values, (entries,)), entries, index)


def recode(x: Node, positions: dict[float, int]) -> Node:
    """The position that belongs to each known value. It is missing for any other value."""
    return make("recode", (x,), tuple(sorted(positions.items())))


def stack(axis: Axis, items: Sequence[Node]) -> Node:
    """One node that is each item in turn. What the items have in common becomes the body of a loop."""
    done: dict[tuple[Node, ...], Node] = {}

    def join(row: tuple[Node, ...]) -> Node:
        if row not in done:
            first = row[0]
            if all(node is first for node in row):
                done[row] = first
            elif all(node.op == "constant" for node in row):
                done[row] = array([node.detail for node in row], (axis,))
            elif all(_alike(node, first) for node in row):
                columns = zip(*(node.args for node in row), strict=True)
                done[row] = make(first.op, [join(column) for column in columns], first.detail)
            else:
                done[row] = make("stack", row, axis)
        return done[row]

    return join(tuple(items))


def _alike(node: Node, other: Node) -> bool:
    if (
        node.known
        or not node.args
        or (node.op, node.detail, len(node.args)) != (other.op, other.detail, len(other.args))
    ):
        return False
    if node.op == "shift":
        return _alike(node.args[0], other.args[0])
    return node.op != "element" or node.args[0] is other.args[0]
