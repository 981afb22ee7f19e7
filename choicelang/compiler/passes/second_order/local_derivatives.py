"""The first and second derivatives of each node outside the tasks, with respect to its arguments, entry by entry."""

from collections.abc import Iterator
from dataclasses import field

import numpy as np

from choicelang.compiler.graph.algebra import both, equal, position, where
from choicelang.compiler.graph.interpreter import Integers, Panel, evaluate
from choicelang.compiler.graph.node import (
    DRAW,
    ONE,
    PERSON,
    TASK,
    ZERO,
    Axis,
    Node,
    add,
    array,
    in_order,
    leaf,
    make,
    substitute,
)
from choicelang.compiler.passes.derivatives import partial
from choicelang.compiler.passes.second_order.entries import Coordinates, entries_at, entry_count, grid
from choicelang.compiler.passes.second_order.task_sums import TaskSum
from choicelang.compiler.passes.signature import Output
from choicelang.compiler.passes.tangent import tangent
from choicelang.frozen import frozen


@frozen
class Partials:
    """Entry `rows[i]` of a node has, by the variables `columns[:, i]`, the derivative `values` at `entries[i]`.

    There is one row of `columns` for first derivatives. There are two for second, which list each pair once.
    """

    rows: Integers
    columns: Integers
    values: Output
    entries: Integers


@frozen
class DifferentiatedNode:
    """A node, whose entries are the `count` variables from `first` on."""

    first: int
    count: int
    slopes: list[Partials] = field(default_factory=list)
    curvatures: list[Partials] = field(default_factory=list)


class LocalDerivatives:
    """`steps` lead from the active input, which is the first, to the root. A sum over tasks is one step.

    `terms` add up to the root. `inputs` are what a kernel needs, beside the model's own, to compute all this.
    """

    def __init__(self, root: Node, panel: Panel) -> None:
        self.root = root
        self.steps: list[DifferentiatedNode] = []
        self.inputs: dict[str, Integers] = {}
        self.n_coefficients = 0
        self._panel = panel
        self._first: dict[Node, int] = {}
        self._task_values: dict[Node, Output] = {}
        self._visit(self.root)
        # A sum over tasks is found again beside its derivatives, where its exponentials are at hand.
        parts = self.root.args if self.root.op == "add" else (self.root,)
        rest = add(*(part for part in parts if part not in self._task_values))
        self.terms = [Output(rest), *(self._task_values[part] for part in parts if part in self._task_values)]

    def variables(self, node: Node, coordinates: Coordinates) -> Integers:
        """The numbers of a node's entries at some points."""
        return self._visit(node) + entries_at(coordinates, node.axes)

    def _visit(self, node: Node) -> int:
        if node not in self._first:
            partials = [partials for partials in self._partials(node) if partials.values.node is not ZERO]
            slopes, curvatures = ([found for found in partials if len(found.columns) == order] for order in (1, 2))
            self._first[node] = self.steps[-1].first + self.steps[-1].count if self.steps else 0
            self.steps.append(DifferentiatedNode(self._first[node], entry_count(node.axes), slopes, curvatures))
        return self._first[node]

    def _partials(self, node: Node) -> Iterator[Partials]:
        if not node.args or not node.active:
            return
        match node.op:
            case "sum" | "dot" if node.detail is TASK:
                yield from self._of_task_sum(node)
            case "sum" | "dot":
                yield self._at(node, grid((*node.axes, node.detail)), node.args[1], node.args[0])
            case "sumexp":
                body, points = node.args[0], grid((*node.axes, node.detail))
                term = where(node.args[1], partial(node, 0), 0)
                yield self._at(node, points, term, body)
                yield self._at(node, points, term, body, body)
            case "stack":
                points = grid(axis for axis in node.axes if axis is not node.detail)
                for at, item in enumerate(node.args):
                    if item.active:
                        yield self._at(node, points | {node.detail: entries_at(points, ()) + at}, ONE, item)
            case "element":
                yield self._of_element(node)
            case _:
                for args, derivative in _elementwise_derivatives(node):
                    yield self._at(node, grid(node.axes), derivative, *args)

    def _at(self, node: Node, points: Coordinates, derivative: Node, *args: Node) -> Partials:
        columns = np.array([self.variables(arg, points) for arg in args])
        return Partials(entries_at(points, node.axes), columns, Output(derivative), entries_at(points, derivative.axes))

    def _of_element(self, node: Node) -> Partials:
        source, index = node.args
        if PERSON in index.axes:  # any entry may be the one that is read
            candidates = Axis("candidate", node.detail.size)
            points = grid((*node.axes, candidates))
            positions, derivative = points[candidates], equal(index, position(candidates))
        else:
            points = grid(node.axes)
            table = np.nan_to_num(evaluate(index, self._panel)).astype(np.int64)
            positions, derivative = table.ravel()[entries_at(points, index.axes)], ONE
        columns = self.variables(source, points | {node.detail: positions})[None]
        return Partials(entries_at(points, node.axes), columns, Output(derivative), entries_at(points, derivative.axes))

    def _of_task_sum(self, node: Node) -> Iterator[Partials]:
        name = f"index_partners{len(self.inputs)}"
        task_sum = TaskSum(node, self._panel, name)
        self.inputs[name] = task_sum.partners
        self._task_values[node] = self._over_tasks(task_sum.value, node.args[1])
        directions, offsets = task_sum.directions, task_sum.offsets
        self.n_coefficients += directions.size
        variables = np.empty((entry_count(node.axes), directions.size), np.int64)
        for coefficient in task_sum.coefficients:
            points = grid((*node.axes, *coefficient.axes))
            places = entries_at(points, node.axes), coefficient.numbers[entries_at(points, coefficient.axes)]
            variables[places] = self.variables(coefficient.node, points)

        points = grid((*node.axes, directions))
        rows = entries_at(points, node.axes)
        gradient = self._over_tasks(task_sum.gradient, node.args[1])
        yield Partials(rows, variables[rows, points[directions]][None], gradient, entries_at(points, gradient.axes))

        points = grid((*node.axes, directions, offsets))
        # With an even number of coefficients, those opposite each other in the circle meet twice.
        once = (2 * points[offsets] < directions.size) | (points[directions] < points[offsets])
        points = {axis: positions[once] for axis, positions in points.items()}
        rows = entries_at(points, node.axes)
        pairs = np.array([points[directions], task_sum.partners[points[directions], points[offsets]]])
        hessian = self._over_tasks(task_sum.hessian, node.args[1])
        yield Partials(rows, variables[rows, pairs], hessian, entries_at(points, hessian.axes))

    def _over_tasks(self, term: Node, mask: Node) -> Output:
        if term is ZERO:
            return Output(ZERO)
        if DRAW not in self.root.axes:  # lanes hold people, and some have run out of tasks
            mask = both(leaf("input", "is_task", (TASK,)), mask)
        elif TASK not in in_order((*term.axes, *mask.axes)):
            mask = both(array(np.ones(self._panel.n_tasks), (TASK,)), mask)
        return Output(where(mask, term, 0), (TASK,))


def _elementwise_derivatives(node: Node) -> Iterator[tuple[tuple[Node, ...], Node]]:
    """Each first and second derivative, after the arguments that it is by."""
    # Symbols stand in for the arguments, so that algebra does not reach inside them.
    symbols = {
        arg: arg if arg.op == "constant" else leaf("input", ("argument", at, arg.active), active=arg.active)
        for at, arg in enumerate(node.args)
    }
    originals = {symbol: arg for arg, symbol in symbols.items()}
    formula = make(node.op, [symbols[arg] for arg in node.args], node.detail)
    positions = [at for at, arg in node.differentiable_args() if arg.active]
    moving = list(dict.fromkeys(node.args[at] for at in positions))
    for count, arg in enumerate(moving, 1):
        slope = add(*(partial(formula, at) for at in positions if node.args[at] is arg))
        yield (arg,), substitute(slope, originals)
        for other in moving[:count] if slope.active else ():
            yield (arg, other), substitute(tangent(slope, {symbols[other]: ONE}), originals)
