"""Working through crossed data in bounded memory, and only once for all the tasks that read the same values."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from choicelang.compiler.graph.algebra import largest, missing, where
from choicelang.compiler.graph.interpreter import PIECE, Integers, Panel, Pieces, evaluate
from choicelang.compiler.graph.lookups import by_people, is_crossed
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, array, in_order, nodes, rewrite

MOST_COMPARED = 24  # values of one node in a task, beyond which every task is taken for a kind of its own


class DistinctTasks:
    """The tasks, sorted into kinds for which the `roots` read the same data.

    `kinds` has the kind of each task, and `firsts` the first task of each kind. `roots` then run along the kinds.
    """

    def __init__(self, roots: Sequence[Node], panel: Panel) -> None:
        parts = list(nodes(*roots, enter=lambda node: not node.known or node.detail is not TASK))
        wide = set[Node]()  # what is made from crossed nodes
        for node in parts:
            if is_crossed(node) or not wide.isdisjoint(node.args):
                wide.add(node)

        def is_read_whole(node: Node) -> bool:
            return node.known and (node not in wide or not node.args or node.detail is TASK)

        read = nodes(*roots, enter=lambda node: not is_read_whole(node))
        values = {node: evaluate(node, panel) for node in read if is_read_whole(node) and by_people(node)}
        rows = {PERSON: panel.owners, TASK: np.arange(panel.n_tasks)}
        self.firsts = self.kinds = rows[TASK]
        if not any(is_crossed(node) or found[0].size > MOST_COMPARED for node, found in values.items()):
            tables = (found.reshape(len(found), -1)[rows[node.axes[0]]] for node, found in values.items())
            self.firsts, self.kinds = _kinds([column for table in tables for column in table.T], panel.n_tasks)
        if len(self.firsts) < panel.n_tasks or panel.n_persons < panel.n_tasks:
            values = {node: found[rows[node.axes[0]][self.firsts]] for node, found in values.items()}
        cut = {node: array(found, node.axes) for node, found in values.items()}
        self.roots = [rewrite(root, cut.get) for root in roots]
        self.panel = one_task_each(len(self.firsts))

    def pieces(self, *axes: Axis) -> Iterator[tuple[slice, list[Array]]]:
        """Runs of kinds, each with the values of the known `roots` along the kinds and these `axes`."""
        step = max(1, 4 * PIECE // math.prod(axis.size for axis in axes))
        for first in range(0, len(self.firsts), step):
            kinds = np.arange(first, min(first + step, len(self.firsts)))
            cut, panel = on_tasks(self.panel, kinds), one_task_each(len(kinds))
            yield slice(first, first + step), [evaluate(cut(root), panel, (TASK, *axes)) for root in self.roots]


def one_task_each(count: int) -> Panel:
    return Panel(np.arange(count + 1))


def on_tasks(panel: Panel, tasks: Integers) -> Callable[[Node], Node]:
    """Gives any graph on these tasks alone, each as a person of its own."""
    replacement = on_rows(panel, {PERSON: panel.owners[tasks], TASK: tasks})
    return lambda root: rewrite(root, replacement)


def on_rows(panel: Panel, rows: dict[Axis, Integers] | dict[Axis, slice]) -> Callable[[Node], Node | None]:
    """For `rewrite`: the data of some people and tasks. What reads a person's other tasks is worked out first."""

    @cache
    def cut(node: Node) -> Node | None:
        if not by_people(node) or not (node.op == "array" or node.known and node.detail is TASK):
            return None
        return array(evaluate(node, panel)[rows[node.axes[0]]], node.axes)

    return cut


def for_each_task(function: Callable[[Array], np.ndarray], node: Node, panel: Panel, axis: Axis) -> np.ndarray:
    """A function from a node's values [task, axis] to one result for each task."""
    tasks = DistinctTasks([node], panel)
    return np.concatenate([function(values) for _, (values,) in tasks.pieces(axis)])[tasks.kinds]


def weighted_totals(node: Node, panel: Panel, weights: Sequence[Array], axis: Axis) -> Array:
    """The sum over tasks of their `weights` [total, task] times a node, as [total, axis]."""
    tasks = DistinctTasks([node], panel)
    by_kind = np.array([np.bincount(tasks.kinds, row) for row in weights])
    parts = (by_kind[:, kinds] @ values for kinds, (values,) in tasks.pieces(axis))
    return sum(parts, np.zeros((len(weights), axis.size)))


def values_taken(node: Node, panel: Panel) -> Array:
    """The distinct values of a known node in rising order, without the missing ones."""
    if is_crossed(node):
        pieces = DistinctTasks([node], panel).pieces(*node.axes[1:])
        found = np.unique(np.concatenate([np.unique(values) for _, (values,) in pieces]))
    else:
        found = np.unique_counts(evaluate(node, panel)).values  # which sorts, and unlike `unique` imports nothing
    return found[~np.isnan(found)]


def first_true(condition: Node, panel: Panel) -> dict[Axis, int] | None:
    """The first position at which a known condition is 1."""
    if pieces := Pieces.of(condition, panel):
        for people in pieces.ranges:
            if found := _first_one(condition, pieces.values(*people)):
                found[condition.axes[0]] += pieces.rows(*people).start
                return found
        return None
    if not is_crossed(condition):
        return _first_one(condition, evaluate(condition, panel))
    if (row := first_true(_anywhere(condition), panel)) is None:
        return None
    holds = in_task(condition, panel, row) == 1
    return row | dict(zip(condition.axes[1:], map(int, np.unravel_index(holds.argmax(), holds.shape)), strict=True))


def _first_one(node: Node, values: Array) -> dict[Axis, int] | None:
    holds = values == 1
    first = np.unravel_index(holds.argmax(), holds.shape)
    return dict(zip(node.axes, map(int, first), strict=True)) if holds.any() else None


def true_in_task(condition: Node, panel: Panel) -> np.ndarray:
    """Whether a known condition is 1 anywhere in each task."""
    return evaluate(_anywhere(condition), panel, (TASK,)) == 1


def _anywhere(condition: Node) -> Node:
    found = where(missing(condition), 0, condition)
    for axis in condition.axes[by_people(condition) :]:
        found = largest(axis, found)
    return found


def in_task(node: Node, panel: Panel, position: dict[Axis, int]) -> Array:
    """The values of a node that varies with people, in the task or the person's first task at a position."""
    task = position.get(TASK, panel.starts[position.get(PERSON, 0)])
    axes = in_order([TASK, *node.axes])
    return evaluate(on_tasks(panel, np.array([task]))(node), one_task_each(1), axes)[0]


def _kinds(columns: list[Array], count: int) -> tuple[Integers, Integers]:
    """The first row with each combination of values, and the number of each row's combination."""
    kinds = np.zeros(count, np.int64)
    for column in columns:
        kinds = _ranks(kinds * count + _ranks(column)) if kinds.any() else _ranks(column)
        if kinds.max() == count - 1:  # no two are alike, so they keep their order
            return np.arange(count), np.arange(count)
    firsts = np.empty(kinds.max() + 1, np.int64)
    firsts[kinds[::-1]] = np.arange(count)[::-1]
    return firsts, kinds


def _ranks(values: np.ndarray) -> Integers:
    """Equal numbers, counting from 0, for equal values. Zones and dummies need no sorting."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    if whole.min() < 0 or whole.max() > 4 * len(values) or not np.array_equal(whole, values):
        return np.unique(values, return_inverse=True)[1]
    return (np.cumsum(np.bincount(whole) > 0) - 1)[whole]
