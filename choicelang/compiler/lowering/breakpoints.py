"""Estimated breakpoints, such as `k` in `max(0, time - k)`: the likelihood has a kink wherever one passes a datum."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Node, nodes, substitute
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.models.parameters import Parameters


def breakpoints(expressions: Expressions) -> Iterator[tuple[int, Node]]:
    """Each parameter that alone is compared with data, and the gap between the two sides."""
    registry = expressions.registry
    for gap in dict.fromkeys(expressions.gaps):
        if gap.active and {PERSON, TASK} & {*gap.axes}:
            inputs = {node for node in nodes(gap, enter=lambda node: not node.known) if node.op == "input"}
            if inputs == {registry.theta} and len(used := registry.used(gap, expressions.data.panel)) == 1:
                yield used[0], gap


def start_among_data(parameters: Parameters, expressions: Expressions) -> Parameters:
    """Start a breakpoint at the median of the data if they all lie on one side, where it has no effect of its own."""

    def gaps(gap: Node, index: int, value: float) -> np.ndarray:
        values = [value if at == index else item.value for at, item in enumerate(parameters.items)]
        return evaluate(substitute(gap, expressions.registry.with_values(values)), expressions.data.panel)

    for index, gap in breakpoints(expressions):
        item = parameters.items[index]
        here, further = gaps(gap, index, item.value), gaps(gap, index, item.value + 1)
        if item.start is None and not ((here < 0).any() and (here > 0).any()):
            with np.errstate(all="ignore"):
                crossings = here / (here - further)
            if len(crossings := crossings[np.isfinite(crossings) & (crossings != 0)]):
                parameters = parameters.changing([index], default=item.value + float(np.median(crossings)))
    return parameters
