"""The gradient and Hessian of a sum over tasks with respect to its coefficients, as graphs."""

import numpy as np

from choicelang.compiler.graph.algebra import barrier, element, stack, total, where
from choicelang.compiler.graph.interpreter import Integers, Panel
from choicelang.compiler.graph.node import (
    ONE,
    ZERO,
    Axis,
    Node,
    add,
    array,
    leaf,
    nodes,
    rewrite,
)
from choicelang.compiler.graph.operators import REDUCTIONS
from choicelang.compiler.passes.derivatives import partial
from choicelang.compiler.passes.second_order.coefficients import Coefficient, coefficient_count, coefficients_of
from choicelang.compiler.passes.tangent import tangent

_NOT_ELEMENTWISE = {*REDUCTIONS, "element", "stack"}


class TaskSum:
    """`value`, `gradient` and `hessian` are one task's terms, and are ZERO if there are none.

    The gradient runs along `directions`. The Hessian also runs along `offsets`, and pairs each coefficient with its
    `partners`, the next half of the coefficients counted round in a circle. So loops of equal length cover a triangle.
    The kernel needs `partners` as its input `partners_name`.
    """

    def __init__(self, node: Node, panel: Panel, partners_name: str) -> None:
        self.coefficients = coefficients_of(node, panel)
        # The barriers keep algebra from reaching inside a coefficient.
        self._read = {barrier(coefficient.node): coefficient for coefficient in self.coefficients}
        shielded = {coefficient.node: read for read, coefficient in self._read.items()}
        body = rewrite(node.args[0], lambda part: part if part.known else shielded.get(part))
        count = coefficient_count(self.coefficients)
        self.directions = self._only_axis(body) or Axis("direction", count)
        self.offsets = Axis("offset", count // 2 + 1)
        self.partners: Integers = np.add.outer(np.arange(count), np.arange(self.offsets.size)) % count
        # An input, since known data read at known positions would be copied for each pair.
        self._partners = leaf("input", partners_name, (self.directions, self.offsets))
        self._slopes: dict[Node, Node] = {}
        self._curvatures: dict[tuple[Node, Node], Node] = {}
        self.value = body
        self.gradient = self._slope(body)
        self.hessian = self._curvature(body, ONE)

    def _only_axis(self, body: Node) -> Axis | None:
        """The coefficients' own axis, if they are one list that only multiplies data. The data then need no copy."""
        parts = [part for part in nodes(body, enter=self._is_inside) if part.active]
        dots = [part for part in parts if self._factors(part)]
        if len(self._read) > 1 or not dots:
            return None
        along = {part for part in parts if dots[0].detail in part.axes}
        return dots[0].detail if along == {*self._read, *(dot.args[0] for dot in dots)} else None

    def _is_inside(self, node: Node) -> bool:
        return node.active and node not in self._read

    def _factors(self, node: Node) -> tuple[Coefficient, Node] | None:
        """The two factors, if a node is a dot product of distinct coefficients with data."""
        if node.op != "dot" or node.args[0].op != "multiply":
            return None
        read, data = sorted(node.args[0].args, key=lambda factor: factor.active, reverse=True)
        coefficient = self._read.get(read)
        if data.active or not coefficient or coefficient.axes != (node.detail,) or node.detail not in data.axes:
            return None
        return (coefficient, data) if len(set(coefficient.numbers)) == node.detail.size else None

    def _slope(self, node: Node) -> Node:
        """First derivatives, along `directions`."""
        if node not in self._slopes:
            self._slopes[node] = self._new_slope(node) if node.active else ZERO
        return self._slopes[node]

    def _new_slope(self, node: Node) -> Node:
        if coefficient := self._read.get(node):
            axes = (*coefficient.axes, self.directions)
            return array(self._incidence(coefficient).reshape([axis.size for axis in axes]), axes)
        if not (factors := self._factors(node)):
            return tangent(node, {arg: self._slope(arg) for _, arg in node.differentiable_args()})
        # The slope of coefficients times data is those data, which need not be multiplied by an identity matrix.
        incidence, data = self._incidence(factors[0]), factors[1]
        if node.detail is self.directions:
            return data
        picked = element(data, node.detail, array(incidence.argmax(axis=0), (self.directions,)))
        return where(array(incidence.any(axis=0), (self.directions,)), picked, 0)

    def _incidence(self, coefficient: Coefficient) -> np.ndarray:
        return np.equal.outer(coefficient.numbers, np.arange(self.directions.size))

    def _is_linear(self, node: Node) -> bool:
        return not self._slope(node).active

    def _curvature(self, node: Node, adjoint: Node) -> Node:
        """The slope along `directions` of the adjoint times the node's slope along their partners.

        This is forward mode over reverse. Adjoints are passed down to the linear indices, such as utilities, so however
        long a formula is, each pair of coefficients costs only one product for each index.
        """
        if (node, adjoint) not in self._curvatures:
            self._curvatures[node, adjoint] = self._new_curvature(node, adjoint)
        return self._curvatures[node, adjoint]

    def _new_curvature(self, node: Node, adjoint: Node) -> Node:
        if self._is_linear(node):
            return self._paired(adjoint, node)
        if node.op not in _NOT_ELEMENTWISE:
            parts = [(self._curvature(index, passed), taken) for index, passed, taken in self._indices(node, adjoint)]
            return add(*(where(taken, part, 0) for part, taken in parts if part is not ZERO))
        source = node.args[0]
        if node.op in REDUCTIONS and node.detail not in adjoint.axes:
            inner = self._curvature(source, adjoint * partial(node, 0))
            return inner if inner is ZERO else total(node.detail, inner, node.args[1])
        if adjoint is not ONE:  # it cannot be passed down
            own = self._curvature(node, ONE)
            return self._paired(adjoint, node) + (own if own is ZERO else adjoint * own)
        if node.op == "element":
            return element(self._curvature(source, ONE), node.detail, node.args[1])
        return stack(node.detail, [self._curvature(item, ONE) for item in node.args])

    def _paired(self, adjoint: Node, node: Node) -> Node:
        slopes = self._slope(adjoint), element(self._slope(node), self.directions, self._partners)
        return ZERO if ZERO in slopes else slopes[0] * slopes[1]

    def _indices(self, root: Node, seed: Node) -> list[tuple[Node, Node, Node]]:
        """What a formula reads, each with its adjoint, and whether a branch taken reads it."""

        def is_step(node: Node) -> bool:
            return node.active and node.op not in _NOT_ELEMENTWISE and not self._is_linear(node)

        adjoints = {root: [seed]}
        conditions = {root: {ONE: None}}
        indices = []
        for node in reversed(list(nodes(root, enter=is_step))):
            if node not in adjoints:
                continue
            adjoint = add(*adjoints[node])
            taken = ONE if ONE in conditions[node] else add(*conditions[node])
            if not is_step(node):
                indices.append((node, adjoint, taken))
                continue
            for at, arg in node.differentiable_args():
                if arg.active:
                    amount, condition = _passed_on(node, at, adjoint, taken)
                    adjoints.setdefault(arg, []).append(amount)
                    conditions.setdefault(arg, {})[condition] = None
        return indices


def _passed_on(node: Node, at: int, adjoint: Node, taken: Node) -> tuple[Node, Node]:
    """An argument's share of an adjoint, and where it counts. A branch not taken may hold infinite slopes."""
    if node.op == "where":
        amount, condition = (where(node.args[0], *((x, 0) if at == 1 else (0, x))) for x in (adjoint, taken))
        return amount, condition
    slope = partial(node, at)
    return (adjoint * slope if slope.op == "constant" else where(taken, adjoint * slope, 0)), taken
