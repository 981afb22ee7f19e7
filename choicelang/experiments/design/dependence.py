"""Which cells of a task a node reads. What reads few of them can be worked out once, for all their levels."""

from functools import cache

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Node
from choicelang.compiler.lowering.program import Program
from choicelang.experiments.design.space import DesignSpace

Cells = frozenset[int]
MOST_TERMS = 2_000  # of a product of sums that is multiplied out


def additive_terms(root: Node, slot: int, program: Program, space: DesignSpace) -> list[Cells]:
    """Sets of cells, such that the node is a sum of functions of one set each, for the alternative in a slot.

    The sets may be larger than they need be, but never smaller.
    """
    axis, panel = program.blocks[0].alternatives.axis, program.data.panel
    in_slot = evaluate(program.blocks[0].alternatives.index, panel, (axis,))
    columns = program.data.columns_read()

    def read(node: Node, slot: int) -> Cells:
        """The cells behind an array of data."""
        if node not in columns:  # It was worked out while lowering, from any of them.
            return Cells(range(len(space.cells)))
        name = columns[node][0].casefold()
        own = (at for at, cell in enumerate(space.cells) if cell.column.casefold() == name)
        return Cells(at for at in own if axis not in node.axes or space.cells[at].alternative == in_slot[slot])

    @cache
    def terms(node: Node, slot: int) -> frozenset[Cells]:
        if not any(level in node.axes for level in (PERSON, TASK)):
            return frozenset([Cells()])
        if not node.args:
            return frozenset([read(node, slot)])
        if node.detail is axis and node.op == "stack":
            return terms(node.args[slot], slot)
        if node.op == "where" and node.args[0].known and set(node.args[0].axes) <= {axis}:
            return terms(node.args[1 if evaluate(node.args[0], panel, (axis,))[slot] else 2], slot)
        slots = range(axis.size) if node.detail is axis else [slot]
        parts = [terms(arg, one) for arg in node.args for one in slots]
        if node.op in ("add", "barrier"):
            return frozenset().union(*parts)
        if node.op == "multiply" and len(parts[0]) * len(parts[1]) <= MOST_TERMS:
            return frozenset(left | right for left in parts[0] for right in parts[1])
        return frozenset([Cells().union(*(cells for part in parts for cells in part))])

    found = terms(root, slot)
    return sorted((cells for cells in found if not any(cells < other for other in found)), key=sorted)
