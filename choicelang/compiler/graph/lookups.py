"""Data that are too large to hold for every task and alternative, and so are looked up in their tables.

A table has a row for each group of tasks, such as an origin zone, and a column for each alternative. A known node is
*crossed* if it varies both with the tasks and along a `large` axis. Only a piece of one is ever computed at a time.
"""

from collections.abc import Callable
from functools import cache

from choicelang.compiler.graph.algebra import element
from choicelang.compiler.graph.node import GROUP_RANK, PERSON, TASK, Axis, Node, array, make, rewrite


def by_people(node: Node) -> bool:
    return PERSON in node.axes or TASK in node.axes


def is_crossed(node: Node) -> bool:
    """Whether a node has a value for each task and each of very many alternatives."""
    return any(axis.large for axis in node.axes) and by_people(node)


def is_table(node: Node) -> bool:
    return bool(node.axes) and node.axes[0].rank == GROUP_RANK


def is_table_row(node: Node) -> bool:
    """Whether a node is each task's row of a table."""
    return node.op == "element" and node.detail.rank == GROUP_RANK


def with_picks_first(root: Node, cell: Callable[[Node, Axis, Node], Node]) -> Node:
    """The same known values. Where only some alternatives are read, they are picked before anything is computed.

    `cell` makes the node that reads a table's row along an axis at an index.
    """

    @cache
    def visit(node: Node) -> Node:
        if not node.args:
            return node
        args = [visit(arg) for arg in node.args]
        if node.op == "element" and node.detail.large and is_crossed(args[0]):
            return picked(args[0], node.detail, args[1])
        return make(node.op, args, node.detail)

    def picked(source: Node, axis: Axis, index: Node) -> Node:
        def at_index(node: Node) -> Node | None:
            if axis not in node.axes or not by_people(node) or not node.args:
                return element(node, axis, index)
            if is_table_row(node):
                return cell(node, axis, index)
            return element(node, axis, index) if node.detail in (TASK, axis, *index.axes) else None

        return rewrite(source, at_index)

    return visit(root)


def flat_cell(row: Node, axis: Axis, index: Node) -> Node:
    """A table's cell by one position in all its numbers, so that the rest of its row is not copied."""
    table, group = row.args
    if table.op != "array" or table.axes != (row.detail, axis):
        return element(row, axis, index)
    cells = Axis("entry", table.detail.numbers.size)
    return element(array(table.detail.numbers.reshape(-1), (cells,)), cells, group * axis.size + index)
