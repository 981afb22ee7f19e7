"""Gathering sums into coefficients times data, so that data are combined once and like terms share a loop."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cache

from choicelang.compiler.graph.algebra import dot, stack, where
from choicelang.compiler.graph.node import CLASS_RANK, DRAW, ONE, TASK, ZERO, Axis, Node, add, make

Terms = dict[Node, Node]  # coefficient: known multiplier

_TERM = "term"  # the name of the axis along like terms
_PARTIAL = frozenset({"log", "log1p", "log_factor", "sqrt", "power", "divide"})


def gather_terms(*roots: Node) -> list[Node]:
    """The same values, with each sum regrouped by the level at which its terms vary."""

    @cache
    def gathered(node: Node) -> Node:
        if node.known or not node.args:
            return node
        if node.op == "dot" or terms(node) == {node: ONE}:
            args = node.args if node.op == "dot" else [gathered(arg) for arg in node.args]
            return make(node.op, args, node.detail)
        groups: dict[Hashable, Terms] = defaultdict(dict)
        for coefficient, data in terms(node).items():
            groups[coefficient.axes, shape(coefficient)][coefficient] = data
        return _nested([summand for group in groups.values() for summand in summands(group)])

    def summands(group: Terms) -> list[Node]:
        if len(group) == 1 or all(data.op == "constant" for data in group.values()) and len(group) < 4:
            return [gathered(coefficient) * data for coefficient, data in group.items()]
        axis = Axis(_TERM, len(group))
        return [dot(axis, gathered(stack(axis, list(group))), stack(axis, list(group.values())))]

    @cache
    def terms(node: Node) -> Terms:
        if _is_data(node):
            return {ONE: node}
        if node.op == "add":
            return _merged([terms(arg) for arg in node.args])
        if node.op == "multiply":
            return product(node, *sorted(node.args, key=lambda arg: (not _is_data(arg), _is_inner(arg))))
        if node.op == "where" and _is_data(node.args[0]):
            condition, then, otherwise = node.args
            return _merged([branch(condition, then, True), branch(condition, otherwise, False)])
        return {node: ONE}

    def factor(node: Node) -> Terms:
        """A random coefficient stays whole, to be computed once for all of a person's tasks."""
        return {node: ONE} if node.op == "add" and DRAW in node.axes and not _is_inner(node) else terms(node)

    def product(node: Node, outer: Node, inner: Node) -> Terms:
        if _is_data(outer):
            return {coefficient: outer * data for coefficient, data in factor(inner).items()}
        left, right = (found if len(found := factor(arg)) == 1 else {arg: ONE} for arg in (outer, inner))
        ((scale, scale_data),) = left.items()
        if _is_inner(inner) and not _is_inner(scale):
            right = terms(inner)
        if (left, right) == ({outer: ONE}, {inner: ONE}):
            return {node: ONE}
        return _merged([{scale * coefficient: scale_data * data} for coefficient, data in right.items()])

    def branch(condition: Node, node: Node, taken: bool) -> Terms:
        def only(x: Node) -> Node:
            return where(condition, x, 0) if taken else where(condition, 0, x)

        found = {}
        for coefficient, data in factor(node).items():
            if may_fail(coefficient):
                found[only(coefficient)] = data if data.op == "constant" else only(data)
            elif data is not ZERO:
                found[coefficient] = only(data)
        return found

    @cache
    def may_fail(node: Node) -> bool:
        """Whether some data could make it infinite or undefined, so that a zero multiplier would not hide it."""
        if node.known or node.op == "element":
            return False
        return _is_inner(node) or node.op in _PARTIAL and has_data(node) or any(map(may_fail, node.args))

    @cache
    def has_data(node: Node) -> bool:
        return bool(node.axes) if node.known else node.op != "element" and any(map(has_data, node.args))

    numbers: dict[Hashable, int] = {}

    @cache
    def shape(node: Node) -> int:
        """Equal for nodes that differ only in their data and in which parameters they use."""
        key = None if node.known else (node.op, node.detail, *map(shape, node.args))
        return numbers.setdefault(key, len(numbers))

    return [gathered(root) for root in roots]


def _is_data(node: Node) -> bool:
    """What varies only by class joins the coefficient, or the data would be copied for each class."""
    return node.known and [axis.rank for axis in node.axes] != [CLASS_RANK]


def _is_inner(node: Node) -> bool:
    """Whether it varies within a person's record. A list of coefficients does not."""
    return any(axis is TASK or axis.rank > CLASS_RANK and axis.name != _TERM for axis in node.axes)


def _merged(parts: list[Terms]) -> Terms:
    found = defaultdict(list)
    for part in parts:
        for coefficient, data in part.items():
            found[coefficient].append(data)
    sums = {coefficient: add(*data) for coefficient, data in found.items()}
    return {coefficient: data for coefficient, data in sums.items() if data is not ZERO}


def _nested(summands: list[Node]) -> Node:
    """Terms that vary less are added first, in a node of their own that can leave the inner loops."""

    def level(node: Node) -> tuple[bool, bool, int]:
        return DRAW in node.axes, any(axis.rank == CLASS_RANK for axis in node.axes), len(node.axes)

    def joined(parts: list[Node]) -> Node:
        return make("add", parts) if len(parts) > 1 else add(*parts) if not parts else parts[0]

    parts: list[Node] = []
    for summand in sorted(summands, key=level):
        if parts and level(summand) != level(parts[-1]):
            parts = [joined(parts)]
        parts.append(summand)
    return joined(parts)
