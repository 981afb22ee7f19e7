"""Parts of a model at given parameters and tasks, computed with numpy, so that a small figure waits for no kernel."""

from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, array, nodes, rewrite
from choicelang.compiler.lowering.program import Program

CHUNK = 500_000  # numbers in one array, so that temporaries stay small


def at_parameters(program: Program, thetas: Array, samples: Axis | None = None) -> dict[Node, Node]:
    """For `substitute`: one vector of parameters, or a row of `thetas` at each place along `samples`."""
    registry = program.registry
    if samples is None:
        return registry.with_values(thetas)
    return {registry.theta: array(thetas, (samples, registry.axis))}


def at_tasks(program: Program, root: Node, tasks: Integers, rows: Axis) -> Node:
    """The node with its data taken from some tasks, which lie along `rows`."""

    def picked(node: Node) -> Node | None:
        if node.op != "array" or not _by_row(node):
            return None
        places = tasks if node.axes[0] is TASK else program.data.panel.owners[tasks]
        return array(node.detail.numbers[places], (rows, *node.axes[1:]))

    return rewrite(root, picked)


def distinct_tasks(program: Program, roots: Sequence[Node], weights: Array) -> tuple[Integers, Array]:
    """One task for each combination of the data that some nodes read, and its share of the tasks' `weights`."""
    counted, panel = np.flatnonzero(weights), program.data.panel
    groups = np.zeros(len(counted), np.int64)
    for leaf in (node for node in nodes(*roots) if node.op == "array" and _by_row(node)):
        for column in evaluate(leaf, panel, (TASK, *leaf.axes[1:]))[counted].reshape(len(counted), -1).T:
            values, codes = np.unique(column, return_inverse=True)
            groups = np.unique(groups * len(values) + codes, return_inverse=True)[1]
    firsts = np.unique(groups, return_index=True)[1]
    return counted[firsts], np.bincount(groups, weights[counted]) / weights.sum()


def thinned(keys: Array, weights: Array, most: int) -> tuple[Integers, Array]:
    """At most so many rows, evenly spaced in the weighted order of `keys`, and the share that each stands for."""
    if len(keys) <= most:
        return np.arange(len(keys)), weights
    order = np.argsort(keys, kind="stable")
    places = np.searchsorted(np.cumsum(weights[order]), (np.arange(most) + 0.5) / most * weights.sum())
    return order[places], np.full(most, weights.sum() / most)


def chunks(count: int, numbers_each: int) -> list[slice]:
    step = max(1, CHUNK // numbers_each)
    return [slice(first, first + step) for first in range(0, count, step)]


def tabulated(program: Program, root: Node, *axes: Axis) -> Array:
    """A known node's values, with exactly these dimensions in this order."""
    ordered = sorted(axes, key=lambda axis: axis.rank)
    return evaluate(root, program.data.panel, tuple(ordered)).transpose([ordered.index(axis) for axis in axes])


def _by_row(node: Node) -> bool:
    return PERSON in node.axes or TASK in node.axes
