"""The coefficients of a sum over tasks: what it reads that is active and the same for all of a person's tasks.

They are few however many parameters there are: ten correlated tastes are ten, and a class has only its own.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import cache

import numpy as np

from choicelang.compiler.graph.interpreter import Integers, Panel, evaluate
from choicelang.compiler.graph.node import TASK, Axis, Node
from choicelang.compiler.passes.second_order.entries import entries_at, entry_axes, entry_count, grid
from choicelang.frozen import frozen


@frozen
class Coefficient:
    """A node whose entries along `axes` are the coefficients with these `numbers`."""

    node: Node
    axes: tuple[Axis, ...]
    numbers: Integers


def coefficients_of(task_sum: Node, panel: Panel) -> list[Coefficient]:
    """Start from the nodes that the tasks read, and step back to their arguments wherever these are fewer.

    A nest's parameter, for one, reaches the tasks by several routes, and a taste may be spread along many points.
    The graph must have been `prepared`.
    """
    shared = entry_axes(task_sum.axes)

    def own_axes(node: Node) -> tuple[Axis, ...]:
        return tuple(axis for axis in entry_axes(node.axes) if axis not in shared)

    @cache
    def identities(node: Node) -> list[Hashable]:
        """A key for each entry. Entries that read the same parameters have the same."""
        count = entry_count(own_axes(node))
        if not reads_parameters(node):
            return [(node, entry) for entry in range(count)]
        index = node.args[1]
        table = evaluate(index, panel).ravel()[entries_at(grid((*own_axes(node), *shared)), index.axes)]
        return [row.tobytes() for row in table.reshape(count, -1)]

    def fewest(read: list[Node]) -> list[Node]:
        cuts = [read]
        while inner := [node for node in cuts[-1] if _arguments(node)]:
            last = max(inner, key=lambda node: node.depth)
            cuts.append(list(dict.fromkeys([*(node for node in cuts[-1] if node is not last), *_arguments(last)])))
        return min(cuts, key=lambda cut: len({key for node in cut for key in identities(node)}))

    def parts(node: Node) -> set[Hashable]:
        return {key for part in _reached(node) if not _arguments(part) for key in identities(part)}

    @cache
    def is_inside(node: Node) -> bool:
        """An open axis is too long for anything but the tasks' loops, even in what is the same for every task."""
        return any(axis is TASK or axis.open for axis in node.axes) or any(map(is_inside, _arguments(node)))

    read = [node for node in _reached(task_sum.args[0], is_inside) if not is_inside(node)]
    numbers: dict[Hashable, int] = {}
    return [
        Coefficient(node, own_axes(node), np.array([numbers.setdefault(key, len(numbers)) for key in identities(node)]))
        for group in _related({node: parts(node) for node in read})
        for node in fewest(group)
    ]


def coefficient_count(coefficients: Iterable[Coefficient]) -> int:
    return len({number for coefficient in coefficients for number in coefficient.numbers.tolist()})


def reads_parameters(node: Node) -> bool:
    return node.op == "element" and node.args[0].op == "input"


def _arguments(node: Node) -> list[Node]:
    """The active arguments of a node, unless it reads parameters or is a sum over tasks itself."""
    if reads_parameters(node) or node.detail is TASK:
        return []
    return [arg for _, arg in node.differentiable_args() if arg.active]


def _reached(root: Node, enter: Callable[[Node], bool] = lambda node: True) -> list[Node]:
    """A node, and all that `_arguments` leads to from it through nodes that pass `enter`."""
    found = [root]
    seen = {root}
    for node in found:
        fresh = [arg for arg in dict.fromkeys(_arguments(node) if enter(node) else ()) if arg not in seen]
        found += fresh
        seen.update(fresh)
    return found


def _related(read: dict[Node, set[Hashable]]) -> list[list[Node]]:
    """The nodes, in groups that have no parameter in common."""
    groups: list[tuple[list[Node], set[Hashable]]] = []
    for node, parts in read.items():
        touched = [group for group in groups if group[1] & parts]
        groups = [group for group in groups if not group[1] & parts]
        members = [member for group in touched for member in group[0]]
        groups.append(([*members, node], parts.union(*(group[1] for group in touched))))
    return [members for members, _ in groups]
