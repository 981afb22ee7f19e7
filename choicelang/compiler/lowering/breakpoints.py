"""Estimated breakpoints, such as `k` in `max(0, time - k)`: the likelihood has a kink wherever one passes a datum."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Node, nodes, substitute
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.models.parameters import Breakpoint, Parameter, Parameters

PLACES = 40
ROUNDING = 1e-12
LEAST_SHARE = 0.02  # of the data, beyond the outermost place


def gaps_to_data(expressions: Expressions) -> Iterator[Node]:
    """The gap between the two sides of each comparison of parameters with data."""
    for gap in dict.fromkeys(expressions.gaps):
        if gap.active and {PERSON, TASK} & {*gap.axes}:
            inputs = {node for node in nodes(gap, enter=lambda node: not node.known) if node.op == "input"}
            if inputs == {expressions.registry.theta}:
                yield gap


def start_among_data(parameters: Parameters, expressions: Expressions) -> Parameters:
    """Mark the breakpoints, and start one at the median of its data if they all lie on one side of its default."""
    met: dict[int, list[Array]] = defaultdict(list)
    for gap in gaps_to_data(expressions):
        used = expressions.registry.used(gap, expressions.data.panel)
        families = {parameters.items[at].name.partition("[")[0] for at in used}
        if len(families) == 1 and len(crossings := _crossings(parameters, expressions, gap, used)):
            for at in used:
                met[at].append(crossings)
    for at, parts in met.items():
        item, crossings = parameters.items[at], np.concatenate(parts)
        others = crossings[crossings != item.value]  # zeros often stand for what a row lacks
        found = Breakpoint(float(crossings.min()), float(crossings.max()), _places(others, item))
        parameters = parameters.changing([at], breakpoint=found)
        if item.start is None and not found.least < item.value < found.greatest:
            parameters = parameters.changing([at], default=float(np.median(others)))
    return parameters


def _crossings(parameters: Parameters, expressions: Expressions, gap: Node, entries: list[int]) -> Array:
    """The value of a parameter at which the gap closes in each row.

    There are none if the gap is not linear in it, or if it closes in all rows at once, as that of `abs(b * x)` does.
    """

    def gaps(value: float) -> Array:
        values = [value if at in entries else item.value for at, item in enumerate(parameters.items)]
        return evaluate(substitute(gap, expressions.registry.with_values(values)), expressions.data.panel)

    start = parameters.items[entries[0]].value
    with np.errstate(all="ignore"):
        here, next_, last = (gaps(start + step) for step in range(3))
        distances = here / (here - next_)
        is_curved = np.abs(here - 2 * next_ + last) > ROUNDING * (np.abs(here) + np.abs(last))
    distances = distances[np.isfinite(distances)]
    if not len(distances) or is_curved.any() or np.ptp(distances) <= ROUNDING * np.abs(distances).max():
        return np.empty(0)
    return np.asarray(start + distances)


def _places(crossings: Array, item: Parameter) -> tuple[float, ...]:
    """Quantiles within the bounds. Where the data have few levels, the places halfway between them too."""
    places = np.unique(np.quantile(crossings, np.linspace(LEAST_SHARE, 1 - LEAST_SHARE, PLACES), method="nearest"))
    if len(places) < PLACES / 2:
        places = np.union1d(places, (places[1:] + places[:-1]) / 2)
    inside = (places > max(item.low, crossings.min())) & (places < min(item.high, crossings.max()))
    return tuple(places[inside].tolist())
