"""Quantities on some cases for many sets of parameters: in numpy if they are few, and otherwise in a kernel."""

import math
from collections.abc import Sequence

import numpy as np

from choicelang.analysis.evaluator.cases import PAYMENT, WEIGHT, Cases
from choicelang.compiler.graph.algebra import exp
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import (
    CLASS_RANK,
    DRAW,
    PERSON,
    Array,
    Axis,
    Node,
    array,
    in_order,
    leaf,
    nodes,
    substitute,
)
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.kernel import Kernel

WITHOUT_KERNEL = 2**21  # numbers in all of a graph's nodes: numpy is done with so few before a kernel has loaded
AT_ONCE = 2**17  # cases times sets of parameters, so that the results stay in the processor's cache
SUMMED_BLOCKS = 64  # of sets of parameters in one run, where the results are small


def is_costly(*quantities: Node) -> bool:
    """Whether each case holds an integral of its own, as under screening and `hev`."""
    return any(axis.open for node in nodes(*quantities) for axis in node.axes)


class Batch:
    """Quantities on some cases, for `count` sets of parameters that come up to `width` at a time.

    Each result is [parameters, case, class, point of the grid if there is one, *along]. If `summed`, it is added up
    over cases and points. A kernel takes the sets of parameters for its people, so that its lanes hold different
    sets. `interpreted` rules one out, for quantities in which NaN has a meaning.
    """

    def __init__(
        self,
        cases: Cases,
        quantities: Sequence[Node],
        count: int = 1,
        along: Sequence[Axis] = (),
        summed: bool = False,
        interpreted: bool = False,
    ) -> None:
        registry = cases.program.registry
        case = Axis("case", len(cases), rank=DRAW.rank)
        classes = cases.program.classes or Axis("everyone", 1, rank=CLASS_RANK)
        points = [cases.grid.axis] if cases.grid else []
        self._theta = leaf("input", "theta", (PERSON, registry.axis))
        self._payment = leaf("input", "payment", (PERSON, case, classes))
        given = {registry.theta: self._theta, PAYMENT: self._payment}
        dropped = (case, *points) if summed else ()
        self._outputs = [Output(cases.placed(quantity, case, given), dropped) for quantity in quantities]
        self._axes = [axis for axis in (PERSON, case, classes, *points, *along) if axis not in dropped]
        parts = list(nodes(*(output.node for output in self._outputs)))
        work: float = sum(math.prod(axis.size or count for axis in node.axes) for node in parts if not node.known)
        work *= (min(count, capacity(1)) / capacity(1)) ** 2  # a kernel costs as much with most of its lanes idle
        self.width = count
        self._kernel = None
        if not interpreted and (work > WITHOUT_KERNEL or is_costly(*parts)):
            blocks = SUMMED_BLOCKS if summed else max(1, AT_ONCE // capacity(len(cases)))
            self.width = min(count, capacity(blocks))
            self._kernel = Kernel(self._outputs, _one_task_each(self.width), threads=cases.threads)

    def runs(self, thetas: Array) -> list[Array]:
        """The rows of parameters, in runs that one call can take."""
        return [thetas[first : first + self.width] for first in range(0, len(thetas), self.width)]

    def __call__(self, thetas: Array, payment: Array | None = None) -> list[Array]:
        """Compute the quantities.

        `thetas` is [parameters, parameter]. `payment` is PAYMENT, and broadcasts to [parameters, case, class].
        """
        count = len(thetas)
        panel = _one_task_each(self.width if self._kernel else count)
        inputs = {self._theta: thetas if thetas.size else np.zeros((count, 1))}
        if payment is not None:
            inputs[self._payment] = np.broadcast_to(payment, (count, *panel.shape(self._payment.axes[1:])))
        if self._kernel:
            if count < self.width:
                inputs = {node: np.resize(values, panel.shape(node.axes)) for node, values in inputs.items()}
            results = self._kernel.run({node.detail: values for node, values in inputs.items()})
        else:
            known = {node: array(values, node.axes) for node, values in inputs.items()}
            results = [_interpreted(output, known, panel) for output in self._outputs]
        ranked = in_order(self._axes)
        wanted = [ranked.index(axis) for axis in self._axes]
        pairs = zip(results, self._outputs, strict=True)
        return [panel.spread(values, output.axes, ranked).transpose(wanted)[:count] for values, output in pairs]


class Average:
    """The weighted mean of quantities over cases, tastes and classes, for `count` sets of parameters.

    Each result is [parameters, class, *along]. A class's part is weighted by its probability, so the parts add up to
    the mean. Membership is read in each quantity's context.
    """

    def __init__(
        self,
        cases: Cases,
        quantities: Sequence[Node],
        count: int = 1,
        along: Sequence[Axis] = (),
        contexts: Sequence[Context] = (),
    ) -> None:
        pairs = zip(quantities, contexts or [PLAIN] * len(quantities), strict=True)
        terms = [WEIGHT * exp(cases.program.log_membership(context)) * quantity for quantity, context in pairs]
        parts = cases.chunks() if cases.grid else [cases]
        self._batches = [Batch(part, terms, count, along, summed=True) for part in parts]

    def __call__(self, thetas: Array) -> list[Array]:
        parts = [np.concatenate([batch(run) for run in batch.runs(thetas)], axis=1) for batch in self._batches]
        return list(np.sum(parts, axis=0))


def _one_task_each(count: int) -> Panel:
    return Panel(np.arange(count + 1))


def _interpreted(output: Output, known: dict[Node, Node], panel: Panel) -> Array:
    axes = in_order({PERSON, *output.node.axes})
    values = evaluate(substitute(output.node, known), panel, axes)
    with np.errstate(invalid="ignore"):
        return values.sum(axis=tuple(map(axes.index, output.summed))) if output.summed else values
