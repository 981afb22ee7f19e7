"""Values for parameters that a user states, to simulate or predict from."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np

from choicelang.compiler.graph.cholesky import correlation_factor
from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.unread import find_unread
from choicelang.compiler.models.parameters import Parameter
from choicelang.dsl.diagnostics import did_you_mean, error, listed

ROUNDING = 1e-9


def true_values(
    program: Program,
    given: Mapping[str, float],
    saved: Mapping[str, float],
    need: str = "a true value to simulate from",
) -> Array:
    """Each parameter's true value: as `given`, or else as `saved` from a fit, or else its start in the model."""
    items = program.parameters.items
    values = {item.name: saved.get(item.name, item.start) for item in items}
    for name, value in sorted(given.items(), key=lambda pair: "[" in pair[0]):
        if not isinstance(value, Real):
            raise error("not-a-number", None, f"the value of `{name}` must be a number, not `{value}`")
        values |= dict.fromkeys(entries(program, name), float(value))
    if None in values.values():
        values |= {item.name: item.value for item in _of_outside_unread(program) if values[item.name] is None}
    if lacking := [item for item in items if values[item.name] is None]:
        names, first = [item.name for item in lacking], lacking[0]
        message = f"{listed(names, 20)} {'needs' if len(names) == 1 else 'need'} {need}"
        fix = f"write `param {first.name} = VALUE`, or pass `--set {first.name}=VALUE` or a saved result"
        raise error("no-true-value", first.span, message, fix)
    theta = np.array(list(values.values()), float)
    for item, value in zip(items, theta, strict=True):
        if not (math.isfinite(value) and item.low <= value <= item.high):
            message = f"`{item.name}` must lie between {item.low:g} and {item.high:g}, not at {value:g}"
            raise error("impossible-value", item.span, message)
    _check_ties(program, theta)
    for at, item in enumerate(items):
        if item.implied_by:
            theta[at] = sum(sign * theta[program.registry.numbers[name]] for name, sign in item.implied_by)
            if not math.isclose(given.get(item.name, theta[at]), theta[at], abs_tol=ROUNDING):
                message = f"`{item.name}` is the base of an effects coding, so the other entries make it {theta[at]:g}"
                raise error("impossible-value", item.span, message, "set only the others")
    return theta


def _of_outside_unread(program: Program) -> list[Parameter]:
    """The entries for an outside alternative that nothing reads. A fit leaves them out, so they need no value."""
    labels = {
        block.alternatives.labels[at] for block in program.blocks if (at := block.alternatives.outside) is not None
    }
    if not labels:
        return []
    for block in program.blocks:
        block.situation()  # which notes what it reads
    unread = set(find_unread(program.expressions))
    return [
        entry
        for family in program.registry.families.values()
        for key, entry in family.entries.items()
        for index, at in zip(family.indexes, key, strict=True)
        if entry.name in unread and index.name == "alternative" and index.labels[at] in labels
    ]


def entries(program: Program, name: str) -> list[str]:
    """The parameters that a name stands for. A bare name with `per` means all its entries but the base."""
    registry = program.registry
    name = ",".join(piece.strip() for piece in name.split(","))
    if (name := registry.aliases.get(name, name)) in registry.numbers:
        return [name]
    if family := registry.families.get(name):
        return [entry.name for entry in family.entries.values() if family.pattern.fixed or not entry.fixed]
    fix = did_you_mean(name, registry.numbers, f"its parameters are {listed(registry.numbers)}")
    raise error("unknown-parameter", None, f"{program.model.source.name} has no parameter `{name}`", fix)


def _check_ties(program: Program, theta: Array) -> None:
    parameters = program.parameters

    def refuse(group: tuple[int, ...], problem: str) -> None:
        items: list[Parameter] = [parameters.items[at] for at in group]
        raise error("impossible-value", items[0].span, f"{listed(item.name for item in items)} {problem}")

    for correlation in parameters.correlations:
        if np.isnan(correlation_factor(theta[list(correlation.entries)])).any():
            refuse(correlation.entries, "do not make a positive definite correlation matrix")
    for group in parameters.shares:
        if theta[list(group)].sum() > 1:
            refuse(group, "are shares, and add up to more than 1")
