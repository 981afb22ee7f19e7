"""Passes that choose where parameters start if the user has not said: values at which the likelihood is defined."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from choicelang.compiler.graph.algebra import at_most, both
from choicelang.compiler.graph.node import Node
from choicelang.compiler.lowering.amount_parameters import start_gammas
from choicelang.compiler.lowering.breakpoints import start_among_data
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.dataset import first_where
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.ranges import at_values
from choicelang.compiler.models.parameters import Parameter, Parameters, Role

STARTS = "starts"  # their key in a fit's coding
MOST_TRIED_ALONE = 12  # of the parameters in one expression
LARGEST_TRIED = 11


def with_starts(parameters: Parameters, expressions: Expressions, blocks: Sequence[Block], choose: bool) -> Parameters:
    """`choose` the default starts from the likelihood of the data, or else take those that the fit chose."""
    data = expressions.data
    if not choose:
        return _with_defaults(parameters, data.recall(STARTS) or {})
    parameters = _start_screens(parameters, blocks)
    parameters = start_gammas(parameters, blocks)
    parameters = start_among_data(parameters, expressions)
    for node in dict.fromkeys(expressions.positive):
        parameters = _make_positive(parameters, expressions, node)
    data.record(STARTS, {item.name: item.default for item in parameters.items if item.default})
    return parameters


def _with_defaults(parameters: Parameters, defaults: dict[str, float]) -> Parameters:
    items = (replace(item, default=defaults.get(item.name, item.default)) for item in parameters.items)
    return replace(parameters, items=tuple(items))


def _start_screens(parameters: Parameters, blocks: Sequence[Block]) -> Parameters:
    for block in blocks:
        for screen in block.screening.screens.values():
            if starts := screen.starts(both(block.asked, block.situation().available)):
                for written, start in zip(screen.written, starts, strict=True):
                    parameters = parameters.changing(screen.intercept(written), default=start)
    return parameters


def _make_positive(parameters: Parameters, expressions: Expressions, node: Node) -> Parameters:
    """Move as few defaults as will make a scale, a divisor or a gap between thresholds positive."""
    registry, panel = expressions.registry, expressions.data.panel

    def is_positive(trial: Parameters) -> bool:
        central = at_values(expressions, node, [item.value for item in trial.items])
        return first_where(expressions.data, at_most(central, 0)) is None

    def moved(items: Sequence[Parameter], value: float) -> Parameters:
        return _with_defaults(parameters, {item.name: _inside(item, value) for item in items})

    if not node.active or is_positive(parameters):
        return parameters
    used = [parameters.items[at] for at in registry.used(node, panel, lambda part: part.op not in ("exp", "power"))]
    free = [item for item in used if item.start is None and item.role is not Role.SPREAD]
    for items, value in _trials(free):
        if is_positive(trial := moved(items, value)):
            return trial
    # It is zero in some rows whatever the values, perhaps rows that are never used.
    return moved([item for item in free if not item.default], 1.0)


def _trials(free: list[Parameter]) -> Iterator[tuple[list[Parameter], float]]:
    """Which parameters to move and where, the mildest change first."""
    singles = [[item] for item in free[::-1][:MOST_TRIED_ALONE]]
    yield from ((items, 1.0) for items in (*singles, free))
    yield from ((items, float(value)) for value in range(2, LARGEST_TRIED + 1) for items in singles)
    yield from ((items, 0.5) for items in (*singles, free))


def _inside(item: Parameter, value: float) -> float:
    """On its upper bound a share or probability would leave nothing for the rest."""
    return (max(item.low, 0) + item.high) / 2 if 0 < item.high <= value else value
