"""Bounds and starts for the parameters that are themselves a `gamma`, `alpha` or `sigma` of a block of amounts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import in_order
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.ranges import at_values
from choicelang.compiler.models.parameters import Parameters, Role
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings
from choicelang.dsl.diagnostics import error
from choicelang.dsl.model import CheckedModel


def bound_arguments(parameters: Parameters, blocks: Sequence[Block]) -> Parameters:
    """Keep each `gamma` and `sigma` positive, and each `alpha` below 1."""
    return reduce(_bounded, (block for block in blocks if isinstance(block, AmountBlock)), parameters)


def start_gammas(parameters: Parameters, blocks: Sequence[Block]) -> Parameters:
    """Start each `gamma` at a typical amount of its goods, since it is in their units."""
    return reduce(_started, (block for block in blocks if isinstance(block, AmountBlock)), parameters)


def _bounded(parameters: Parameters, block: AmountBlock) -> Parameters:
    for name in ("gamma", "alpha", "sigma"):
        _refuse_unbounded_variable(block, name)
        for at in parameters_of(block, name):
            item = parameters.items[at]
            if name == "alpha":
                item = replace(item, high=min(item.high, 1))
            else:
                item = replace(item, low=max(item.low, 0), default=1.0, role=Role.SCALE)
            if not (item.value < 1 if name == "alpha" else item.value > 0):
                limit = "be below 1" if name == "alpha" else "be positive"
                message = f"`{item.name}` is the `{name}` of `{block.name}`, so it must {limit}, not {item.value:g}"
                fix = (
                    "give it no `base`, or the value to hold it at" if item.fixed else "give it another start, or none"
                )
                raise error("start-out-of-bounds", item.span, message, fix)
            parameters = parameters.changing([at], **vars(item))
    return parameters


def _started(parameters: Parameters, block: AmountBlock) -> Parameters:
    expressions, count = block.expressions, len(parameters.items)
    if not (numbers := parameters_of(block, "gamma")):
        return parameters
    # With each parameter at minus its number, which no gamma is, the argument shows which one it reads.
    read = -at_values(expressions, block.situation().arguments["gamma"], -np.arange(1, count + 1, dtype=float)) - 1
    axes = in_order({*read.axes, *block.amounts.axes})
    read_by_cell, amounts = (evaluate(node, expressions.data.panel, axes) for node in (read, block.amounts))
    counted = (amounts > 0) & np.isin(read_by_cell, numbers)
    owners, logs = read_by_cell[counted].astype(np.int64), np.log(amounts[counted])
    sums, cells = np.bincount(owners, logs, count), np.bincount(owners, minlength=count)
    for at in numbers if len(logs) else ():
        typical = sums[at] / cells[at] if cells[at] else logs.mean()
        parameters = parameters.changing([at], default=float(np.exp(typical)))
    return parameters


def parameters_of(block: AmountBlock, argument: str) -> list[int]:
    """The numbers of the parameters that an argument simply is, for some good or in some branch."""
    registry = block.expressions.registry
    names = _plain_names(block.expressions.model, block.argument(argument))
    filled = (replace(name, text=text) for name in names for text in meanings(name.text, registry.families))
    return list(dict.fromkeys(at for name in filled for at in registry.named(name)))


def _refuse_unbounded_variable(block: AmountBlock, argument: str) -> None:
    """Refuse a random variable that is out of an argument's range for some people, whatever its parameters."""
    model = block.expressions.model
    for name in _plain_names(model, block.argument(argument)):
        for variable in (model.randoms[text] for text in meanings(name.text, model.randoms)):
            kind = variable.distribution.function.text
            if kind in ("normal", "logistic") or kind == "lognormal" and variable.negated != (argument == "alpha"):
                limit, fix = "be positive", f"write `random {name.text} ~ lognormal`, or give `exp({name.text})`"
                if argument == "alpha":
                    limit, fix = "be below 1", f"give `1 - exp({name.text})`, or `logistic({name.text})`"
                message = f"`{argument}` must {limit}, but for some people `{name.text}` is not"
                raise error("out-of-range", name.span, message, fix)


def _plain_names(
    model: CheckedModel, written: syntax.Expression | None, inside: frozenset[str] = frozenset()
) -> Iterator[syntax.Name]:
    """The names that an expression is, in some branch. `inside` holds the `let`s entered."""
    match written:
        case syntax.Operation(operator="if", operands=(_, *branches)):
            for branch in branches:
                yield from _plain_names(model, branch, inside)
        case syntax.Name(text=text):
            yield written
            for name in meanings(text, model.lets.keys() - inside):
                yield from _plain_names(model, model.lets[name].value, inside | {name})
