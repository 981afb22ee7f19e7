"""The derivative of one operator by one argument, from the table. `tangent.py` and `sweeps.py` chain them."""

from collections.abc import Callable, Sequence

from choicelang.compiler.graph import algebra
from choicelang.compiler.graph.node import Node, add, constant, divide, make, multiply
from choicelang.compiler.graph.terms import Term, derived, instantiate

# These simplify as they build.
_BUILDERS: dict[str, Callable[..., Node]] = {
    "add": add,
    "multiply": multiply,
    "divide": divide,
    "power": algebra.power,
    "where": algebra.where,
}


def partial(node: Node, position: int) -> Node:
    """How a node changes with one of its arguments; for a reduction, how each of its terms does.

    The result is a graph of operators, so it can be differentiated in turn.
    """
    args = node.args
    if node.op == "add":  # each term after the first is the second argument of one addition
        position = min(position, 1)
    elif node.op == "sumexp":
        args = (args[0], make("shift", (node,)))
    return as_graph(derived(node.op).partials[position], args)


def as_graph(term: Term, args: Sequence[Node]) -> Node:
    """A term of the table, applied to nodes."""
    return instantiate(term, args, constant, _built)


def _built(routine: str, *args: Node) -> Node:
    return _BUILDERS[routine](*args) if routine in _BUILDERS else algebra.apply(routine, *args)
