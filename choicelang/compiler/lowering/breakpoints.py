"""Estimated breakpoints, such as `k` in `max(0, time - k)`: the likelihood has a kink wherever one passes a datum."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Node, nodes, substitute
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.models.parameters import Parameters

PLACES = 40
LEAST_SHARE = 0.02  # of the data, beyond the outermost place


def breakpoints(expressions: Expressions, parameters: Parameters) -> Iterator[tuple[list[int], Node]]:
    """Each parameter that alone is compared with data, in all its classes, and the gap between the two sides."""
    registry = expressions.registry
    for gap in dict.fromkeys(expressions.gaps):
        if gap.active and {PERSON, TASK} & {*gap.axes}:
            inputs = {node for node in nodes(gap, enter=lambda node: not node.known) if node.op == "input"}
            used = list(registry.used(gap, expressions.data.panel)) if inputs == {registry.theta} else []
            items = [parameters.items[at] for at in used]
            if len({item.name if item.in_class is None else item.stem for item in items}) == 1:
                yield used, gap


def start_among_data(parameters: Parameters, expressions: Expressions) -> Parameters:
    """Give a breakpoint its `places`, and start it at their median if the data all lie on one side of its default."""

    def gaps(gap: Node, used: list[int], value: float) -> np.ndarray:
        values = [value if at in used else item.value for at, item in enumerate(parameters.items)]
        return evaluate(substitute(gap, expressions.registry.with_values(values)), expressions.data.panel)

    for used, gap in breakpoints(expressions, parameters):
        item = parameters.items[used[0]]
        here, further = gaps(gap, used, item.value), gaps(gap, used, item.value + 1)
        with np.errstate(all="ignore"):
            crossings = here / (here - further)
        if not len(crossings := item.value + crossings[np.isfinite(crossings) & (crossings != 0)]):
            continue
        parameters = parameters.changing(used, places=_places(crossings, item.low, item.high))
        if item.start is None and not ((here < 0).any() and (here > 0).any()):
            parameters = parameters.changing(used, default=float(np.median(crossings)))
    return parameters


def _places(crossings: np.ndarray, low: float, high: float) -> tuple[float, ...]:
    """Quantiles within the bounds. Where the data have few levels, the places halfway between them too."""
    places = np.unique(np.quantile(crossings, np.linspace(LEAST_SHARE, 1 - LEAST_SHARE, PLACES), method="nearest"))
    if len(places) < PLACES / 2:
        places = np.union1d(places, (places[1:] + places[:-1]) / 2)
    return tuple(places[(places > max(low, crossings.min())) & (places < min(high, crossings.max()))].tolist())
