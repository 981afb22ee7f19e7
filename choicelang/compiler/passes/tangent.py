"""How a graph changes with its data: forward-mode derivatives, and discrete differences."""

from collections.abc import Mapping
from functools import cache

from choicelang.compiler.graph.algebra import stack, total, where
from choicelang.compiler.graph.node import ZERO, Node, add, make
from choicelang.compiler.graph.operators import REDUCTIONS
from choicelang.compiler.passes.derivatives import partial


def tangent(root: Node, seeds: Mapping[Node, Node]) -> Node:
    """The derivative of `root` as each node in `seeds` moves at the rate given. It is ZERO if none of them counts."""

    @cache
    def slope(node: Node) -> Node:
        if node in seeds:
            return seeds[node]
        slopes = {at: slope(arg) for at, arg in node.differentiable_args()}
        if all(inner is ZERO for inner in slopes.values()):
            return ZERO
        match node.op:  # what only selects among values selects among their slopes
            case "where":
                return where(node.args[0], slopes[1], slopes[2])
            case "stack":
                return stack(node.detail, list(slopes.values()))
            case "previous":
                return make("previous", (slopes[0],), node.detail)
            case "element":
                inner = slopes[0]
                return make("element", (inner, node.args[1]), node.detail) if node.detail in inner.axes else inner
        if node.op in REDUCTIONS:
            return total(node.detail, partial(node, 0) * slopes[0], node.args[1])
        return add(*(_chained(partial(node, at), inner) for at, inner in slopes.items() if inner is not ZERO))

    return slope(root)


def _chained(local: Node, inner: Node) -> Node:
    """The chain rule. What does not move stays still beside an infinite slope, such as a square root's at zero."""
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
