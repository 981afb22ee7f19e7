"""Graphs run over cases for many sets of parameters. In a kernel, the lanes hold different sets."""

import math
from collections.abc import Sequence

import numpy as np

from choicelang.analysis.population.cases import PAYMENT, Cases
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import CLASS_RANK, DRAW, PERSON, Array, Axis, Node, array, leaf, nodes, rewrite
from choicelang.compiler.graph.node import in_order as ordered
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.kernel import Kernel

WITHOUT_KERNEL = 2**21  # numbers in all of a graph's nodes: numpy is done with so few before a kernel has loaded
AT_ONCE = 2**17  # cases times sets of parameters, so that the results stay in the processor's cache


def is_costly(*roots: Node) -> bool:
    """Whether each case holds an integral of its own, as under screening and `hev`."""
    return any(axis.open for node in nodes(*roots) for axis in node.axes)


class Batch:
    """Graphs over some cases, for `count` sets of parameters that come up to `width` at a time.

    Each result is [parameters, case, class, the node's other axes], without the cases if they are `summed`.
    """

    def __init__(
        self, cases: Cases, roots: Sequence[Node], count: int, summed: bool = False, threads: int | None = None
    ) -> None:
        self.program = program = cases.program
        case = Axis("case", len(cases), rank=DRAW.rank)
        classes = program.classes or Axis("everyone", 1, rank=CLASS_RANK)
        self.theta = leaf("input", "theta", (PERSON, program.registry.axis))
        self.payment = leaf("input", "payment", (PERSON, case, classes))
        given = {program.registry.theta: self.theta, PAYMENT: self.payment}
        self.outputs = [Output(cases.placed(root, case, given), (case,) * summed) for root in roots]
        self.axes = [ordered({PERSON, case, classes, *out.node.axes} - {*out.summed}) for out in self.outputs]
        parts = list(nodes(*(output.node for output in self.outputs)))
        work: float = sum(math.prod(axis.size or count for axis in node.axes) for node in parts if not node.known)
        work *= (min(count, capacity(1)) / capacity(1)) ** 2  # a kernel costs as much with most of its lanes idle
        self.kernel, self.width = None, count
        if work > WITHOUT_KERNEL or is_costly(*parts):
            blocks = 64 if summed else max(1, AT_ONCE // capacity(len(cases)))
            self.width = min(count, capacity(blocks))
            self.kernel = Kernel(self.outputs, Panel(np.arange(self.width + 1)), threads=threads)
        self.panel = Panel(np.arange(self.width + 1))

    def runs(self, thetas: Array) -> list[Array]:
        return [thetas[first : first + self.width] for first in range(0, len(thetas), self.width)]

    def __call__(self, thetas: Array, payment: Array | None = None) -> list[Array]:
        inputs = {self.theta: thetas}
        inputs |= {} if payment is None else {self.payment: payment}
        if len(thetas) < self.width:
            inputs = {node: np.resize(values, (self.width, *values.shape[1:])) for node, values in inputs.items()}
        if self.kernel:
            results = self.kernel.run({node.detail: values for node, values in inputs.items()})
        else:
            known = {node: array(values, node.axes) for node, values in inputs.items()}
            results = [self._evaluated(output, known) for output in self.outputs]
        found = zip(results, self.outputs, self.axes, strict=True)
        return [self.panel.spread(values, output.axes, axes)[: len(thetas)] for values, output, axes in found]

    def _evaluated(self, output: Output, known: dict[Node, Node]) -> Array:
        axes = ordered({PERSON, *output.node.axes})
        values = evaluate(rewrite(output.node, known.get), self.panel, axes)
        with np.errstate(invalid="ignore"):
            return values.sum(axis=1) if output.summed else values
