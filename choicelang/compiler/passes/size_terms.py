"""Terms such as `log(shops + exp(g) * offices)`, found once for each alternative and not again in every task.

Before each run, NumPy works out such a term and its slopes by the parameters. The kernel reads both as inputs.
"""

import math
from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.algebra import FAR, element
from choicelang.compiler.graph.distinct import DistinctTasks, values_taken
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.lookups import by_people, is_crossed, is_table_row
from choicelang.compiler.graph.node import (
    GROUP_RANK,
    TASK,
    Array,
    Axis,
    Node,
    add,
    array,
    leaf,
    make,
    nodes,
    rewrite,
    substitute,
)
from choicelang.compiler.passes.tangent import tangent

FEWEST_CELLS = 2**21  # tasks times alternatives, below which the kernel is as quick
TASKS_PER_KIND = 256  # where the term differs between kinds of task, as by income
MOST_PARAMETERS = 16  # in one term
_COSTLY = frozenset({"log", "exp", "sqrt", "power", "divide"})


class SizeTerm:
    """`node` stands for the term in a kernel that finds a gradient. It has no second derivatives."""

    def __init__(self, tasks: DistinctTasks, theta: Node, used: list[int], name: str) -> None:
        (self._value,), self._panel, self._theta = tasks.roots, tasks.panel, theta
        (parameters,), directions = theta.axes, Axis("direction", len(used))
        seed = array(np.equal.outer(np.arange(parameters.size), used), (parameters, directions))
        self._slopes = tangent(self._value, {theta: seed})
        own = self._value.axes[by_people(self._value) :]
        self._axes = TASK, *own, directions
        self._names = [name, *(f"{name}_slope{at}" for at in range(len(used)))]
        kinds = Axis("kind", len(tasks.firsts), rank=GROUP_RANK)
        kind, along = array(tasks.kinds, (TASK,)), (kinds, *own) if kinds.size > 1 else own
        value, *slopes = (element(leaf("input", one, along), kinds, kind) for one in self._names)
        # With a factor for each task, the slopes are added up inside the tasks' loop and need no buffer.
        ones = array(np.ones(len(tasks.kinds)), (TASK,))
        changes = (element(theta, parameters, at) * ones * slope for at, slope in zip(used, slopes, strict=True))
        self.node = make("linearised", (value, add(*changes)))

    def inputs(self, theta: Array) -> Iterator[tuple[str, Array]]:
        """What the kernel reads at these parameters, by name."""
        given = {self._theta: array(theta, self._theta.axes)}
        value = evaluate(substitute(self._value, given), self._panel, self._axes[:-1])
        slopes = evaluate(substitute(self._slopes, given), self._panel, self._axes)
        slopes = np.nan_to_num(slopes, posinf=FAR, neginf=-FAR)  # those of unavailable alternatives count for nothing
        return zip(self._names, [value, *np.moveaxis(slopes, -1, 0)], strict=True)


def without_size_terms(root: Node, panel: Panel) -> tuple[Node, list[SizeTerm]]:
    """The graph with its size terms as inputs, and those terms."""
    terms: list[SizeTerm] = []

    def replacement(node: Node) -> Node | None:
        if node.known:
            return node
        if not node.active or not any(axis.large for axis in node.axes) or not (theta := _only_input(node)):
            return None
        if panel.n_tasks * math.prod(axis.size or 1 for axis in node.axes) < FEWEST_CELLS:
            return None
        indexes = [part.args[1] for part in nodes(node) if part.op == "element" and part.args[0] is theta]
        used = sorted({int(at) for index in indexes for at in values_taken(index, panel)})
        tasks = DistinctTasks([node], panel)
        if len(used) > MOST_PARAMETERS or len(tasks.firsts) > max(1, panel.n_tasks / TASKS_PER_KIND):
            return None
        terms.append(SizeTerm(tasks, theta, used, f"size{len(terms)}"))
        return terms[-1].node

    return rewrite(root, replacement), terms


def _only_input(term: Node) -> Node | None:
    """The parameters, if a term is costly for each alternative and reads no draws, matrix or other tasks."""
    parts = list(nodes(term))
    inputs = [part for part in parts if part.op == "input"]
    if len(inputs) > 1 or inputs[0].detail != "theta" or len(inputs[0].axes) > 1:
        return None
    for part in parts:
        if is_table_row(part) or is_crossed(part) and not part.args or part.detail is TASK or part.op == "traced":
            return None
        if any(axis.open for axis in part.axes):
            return None
    costly = (part for part in parts if part.op in _COSTLY and part.active)
    return inputs[0] if any(axis.large for part in costly for axis in part.axes) else None
