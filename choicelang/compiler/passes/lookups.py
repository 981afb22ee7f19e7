"""Leaving crossed data to the kernel, which looks them up in their tables and combines them as it goes."""

from functools import cache

from choicelang.compiler.graph.algebra import FAR, element, maximum, minimum
from choicelang.compiler.graph.lookups import by_people, is_crossed, is_table_row, with_picks_first
from choicelang.compiler.graph.node import TASK, Node, make, nodes, rewrite
from choicelang.compiler.graph.operators import OPERATORS

_CHEAP = frozenset({"add", "multiply", "array", "constant"})  # not worth the memory of another table
_UNBOUNDED = frozenset({"log", "log1p", "log_factor", "sqrt", "power", "divide", "exp"})


def with_lookups(root: Node) -> Node:
    """The same values, with each crossed term of data ready for a kernel to compute.

    What depends on one table alone, such as the log of a distance, becomes a table of its own.
    """

    def prepared(node: Node) -> Node | None:
        if not node.known:
            return None
        return _kept_finite(with_picks_first(_on_tables(node), element)) if is_crossed(node) else node

    return rewrite(root, prepared)


def is_left_to_kernel(node: Node) -> bool:
    """Whether a kernel computes a known node. It never sees a missing value, and so cannot test for one."""
    if not is_crossed(node) or node.detail is TASK:
        return False
    if node.op == "element":
        source, index = node.args
        return not by_people(source) or not by_people(index) or is_table_row(source)
    if node.op == "stack":
        return not node.detail.large
    return node.op in OPERATORS and node.op != "missing"


def _on_tables(root: Node) -> Node:
    @cache
    def as_row(node: Node) -> Node | None:
        """The node as each task's row of one table, if it can be written so."""
        if is_table_row(node):
            return node
        rows = {arg: is_crossed(arg) and as_row(arg) for arg in node.args if by_people(arg)}
        found = [row for row in rows.values() if row]
        if len(found) < len(rows) or len({row.args[1] for row in found}) != 1 or node.detail is TASK:
            return None
        tables = {arg: row.args[0] for arg, row in zip(rows, found, strict=True)}
        table = make(node.op, [tables.get(arg, arg) for arg in node.args], node.detail)
        return element(table, found[0].detail, found[0].args[1])

    def lifted(node: Node) -> Node | None:
        if not is_crossed(node):
            return node
        row = None if node.op in ("element", "stack") else as_row(node)
        if row and any(part.op not in _CHEAP for part in nodes(row.args[0], enter=lambda part: len(part.axes) > 1)):
            return row
        return None if node.op == "element" or is_left_to_kernel(node) else node

    return rewrite(root, lifted)


def _kept_finite(root: Node) -> Node:
    """As with all a kernel's data, what is undefined in a branch not taken must survive being multiplied by zero."""

    @cache
    def visit(node: Node) -> Node:
        if not is_left_to_kernel(node):
            return node
        found = make(node.op, [visit(arg) for arg in node.args], node.detail)
        return minimum(maximum(found, -FAR), FAR) if node.op in _UNBOUNDED else found

    return visit(root)
