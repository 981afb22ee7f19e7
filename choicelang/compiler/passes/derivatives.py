"""The derivative of one operator with respect to one argument. The reverse sweep chains them."""

import math
from functools import cache
from typing import Any

from choicelang.compiler.graph import algebra
from choicelang.compiler.graph.node import ONE, Node, add, constant, make
from choicelang.compiler.graph.operators import OPERATORS


def partial(node: Node, position: int) -> Node:
    """How an elementwise node changes with one of its arguments."""
    # Linear models need only these rules of the sweep itself, and so never wait for SymPy to load.
    match node.op:
        case "add" | "traced" | "barrier":
            return ONE
        case "multiply":
            return node.args[1 - position]
        case "where":
            return algebra.where(node.args[0], position == 1, position == 2)
        case "log_factor":
            return 1 / node.args[0]
    names = {f"x{index}": arg for index, arg in enumerate(node.args)}
    names |= {"result": node, "normal_density": make("normal_density", node.args)}
    return _as_node(symbolic_partial(node.op, position, len(node.args)), names)


@cache
def symbolic_partial(op: str, position: int, arity: int) -> Any:
    """SymPy's derivative, in terms of the operator's own result where that saves computing something again."""
    import sympy

    symbols = sympy.symbols(f"x:{arity}")
    formula, bell = OPERATORS[op].formula, OPERATORS["normal_density"].formula
    assert formula and bell
    derivative = formula(sympy, *symbols).diff(symbols[position])
    if op in ("normal_tail", "normal_density"):
        return derivative / bell(sympy, *symbols) * sympy.Symbol("normal_density")
    if op == "power" and position == 0:
        return sympy.powsimp(derivative)  # x^p / x would be 0 / 0 at zero
    return derivative.subs(formula(sympy, *symbols), sympy.Symbol("result"))


def _as_node(formula: Any, names: dict[str, Node]) -> Node:
    if formula.is_number:
        return constant(float(formula))
    if formula.is_Symbol:
        return names[formula.name]
    args = [_as_node(arg, names) for arg in formula.args]
    if formula.is_Add:
        return add(*args)
    if formula.is_Mul:
        if names["result"] in args:  # a result of zero stays zero beside an infinite log
            return algebra.where(names["result"], math.prod(args, start=ONE), 0)
        return math.prod(args, start=ONE)
    if formula.is_Pow:
        inverted = formula.exp.is_number and formula.exp < 0
        return algebra.power(1 / args[0], -args[1]) if inverted else algebra.power(*args)
    return algebra.apply(type(formula).__name__, *args)
