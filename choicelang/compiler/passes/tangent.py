"""How a graph changes with its data: forward-mode derivatives, and discrete differences."""

from collections.abc import Mapping
from functools import cache

from choicelang.compiler.graph.algebra import exp, stack, total, where
from choicelang.compiler.graph.node import ZERO, Node, add, make
from choicelang.compiler.passes.derivatives import partial

_STEPS = frozenset({"less", "at_most", "equal", "missing", "recode", "floor", "largest", "shift", "stop_gradient"})


def tangent(root: Node, seeds: Mapping[Node, Node]) -> Node:
    """The derivative of `root` as each node in `seeds` moves at the rate given. It is ZERO if none of them counts."""

    @cache
    def slope(node: Node) -> Node:
        if node in seeds:
            return seeds[node]
        if not node.args or node.op in _STEPS:
            return ZERO
        first = node.args[0]
        moving = node.args[1:] if node.op == "where" else node.args
        if all(slope(arg) is ZERO for arg in moving):
            return ZERO
        match node.op:
            case "where":
                return where(first, *map(slope, moving))
            case "stack":
                return stack(node.detail, [slope(arg) for arg in moving])
            case "element":
                inner = slope(first)
                return make("element", (inner, node.args[1]), node.detail) if node.detail in inner.axes else inner
            case "sum" | "dot":
                return total(node.detail, slope(first), node.args[1])
            case "sumexp":
                return total(node.detail, exp(first - make("shift", (node,))) * slope(first), node.args[1])
            case "divide" if slope(node.args[1]) is ZERO:  # a change of units need not wait for SymPy
                return slope(first) / node.args[1]
        return add(*(_chained(node, at, slope(arg)) for at, arg in enumerate(moving) if slope(arg) is not ZERO))

    return slope(root)


def _chained(node: Node, at: int, inner: Node) -> Node:
    """What does not move stays still beside an infinite slope, such as a square root's at zero."""
    local = node if (node.op, at) == ("normal_tail", 1) else partial(node, at)  # a lift made of data is not frozen
    return where(inner, local * inner, 0) if inner.known and local.known and local.args else local * inner


def difference(after: Node, before: Node) -> Node:
    """`after - before`, without the terms that they share."""
    if after is before:
        return ZERO
    if after.op == before.op == "add":
        new, old = ([term for term in a.args if term not in b.args] for a, b in ((after, before), (before, after)))
        return add(*map(difference, new, old)) if len(new) == len(old) else add(*new) - add(*old)
    if after.op == before.op == "where" and after.args[0] is before.args[0]:
        return where(after.args[0], *map(difference, after.args[1:], before.args[1:]))
    if after.op == before.op == "multiply":
        for same, other in ((0, 1), (1, 0)):
            if after.args[same] is before.args[same]:
                return after.args[same] * difference(after.args[other], before.args[other])
    return after - before
