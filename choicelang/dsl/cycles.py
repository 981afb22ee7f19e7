"""Refusing definitions that refer to themselves, or that nest too deeply once they are written out."""

from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter

from choicelang.dsl import syntax
from choicelang.dsl.definitions import bodies_of, meanings
from choicelang.dsl.diagnostics import Diagnostic
from choicelang.dsl.limits import MAX_DEPTH, MAX_EXPANDED_DEPTH
from choicelang.dsl.model import CheckedModel
from choicelang.recursion import allow_depth


def check_definitions(model: CheckedModel) -> Iterator[Diagnostic]:
    """Yield an error for the first definition that is circular or too deep, and record the model's `depth`."""
    bodies = bodies_of(model)
    uses = {name: _names_used(body, bodies) for name, body in bodies.items()}
    for name in model.lets:
        uses[name].discard(name)  # In `let cost = cost / 100`, the second is the column.
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as problem:
        cycle = problem.args[1][::-1]
        message = f"`{cycle[0]}` is defined in terms of itself: {' needs '.join(f'`{name}`' for name in cycle)}"
        yield Diagnostic("cycle", model.declared[cycle[0]].span, message, "define one of them without the others")
        return
    depths: dict[str, int] = {}
    for name in order:
        depths[name] = _depth(bodies[name]) + max((depths[used] for used in uses[name]), default=0)
        if depths[name] > MAX_EXPANDED_DEPTH:
            message = f"`{name}` is nested more than {MAX_EXPANDED_DEPTH} levels deep"
            message += " once its definitions are written out"
            yield Diagnostic("definitions-too-deep", model.declared[name].span, message)
            return
    model.depth = MAX_DEPTH + max(depths.values(), default=0)
    allow_depth(model.depth)


def _names_used(body: syntax.Syntax, defined: Collection[str]) -> set[str]:
    written = {node.text for node in syntax.walk(body) if isinstance(node, syntax.Name)}
    return {name for text in written for name in meanings(text, defined)}


def _depth(node: syntax.Syntax) -> int:
    return 1 + max(map(_depth, syntax.operands(node)), default=0)
