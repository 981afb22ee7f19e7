"""Making sure that every datum the model will use is a number, and saying why if one is not."""

from collections.abc import Mapping

import numpy as np

from choicelang.compiler.graph.algebra import both, less, missing, negation, truth, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, Node, nodes, rewrite
from choicelang.compiler.lowering.dataset import Dataset, Position, first_column, first_where, value_at
from choicelang.dsl.diagnostics import ChoiceError, Span, error

_FUNCTIONS = {"log": "`log`", "sqrt": "`sqrt`", "power": "`^`", "exp": "`exp`", "divide": "`/`"}


def demand(data: Dataset, root: Node, mask: Node, spans: Mapping[Node, Span], span: Span) -> None:
    """Refuse a missing or undefined value in `root` wherever `mask` holds and its branch is taken."""
    suspect: set[Node] = set()
    for node in nodes(root, enter=lambda node: not node.known):
        if _has_gaps(data, node) if node.known else not suspect.isdisjoint(node.args):
            suspect.add(node)
    waiting, seen = [(root, mask)], set()
    while waiting:
        node, needed = entry = waiting.pop()
        if node not in suspect or entry in seen:
            continue
        seen.add(entry)
        if node.known:
            if (position := first_where(data, both(needed, _not_finite(node)))) is not None:
                raise _blame(data, node, position, spans, span)
        elif node.op == "where" and node.args[0].known:
            condition, then, otherwise = node.args
            waiting += [(otherwise, both(needed, negation(condition))), (then, both(needed, truth(condition)))]
            waiting.append((condition, needed))
        else:
            waiting += [(arg, needed) for arg in reversed(node.args)]


def _has_gaps(data: Dataset, node: Node) -> bool:
    return node.op != "constant" and not np.isfinite(evaluate(node, data.panel)).all()


def _not_finite(node: Node) -> Node:
    return where(missing(node), ONE, negation(both(less(-np.inf, node), less(node, np.inf))))


def _blame(data: Dataset, node: Node, position: Position, spans: Mapping[Node, Span], span: Span) -> ChoiceError:
    """Follow the bad value down to where it arose."""
    span = spans.get(node, span)
    args = node.args
    if node.op == "stack":
        args = (args[position[node.detail]],)
    elif node.op == "element":
        args = args[1:]
    elif node.op == "where":
        args = (args[0], args[1] if value_at(data, args[0], position) else args[2])
    for arg in args:
        if np.isnan(value := value_at(data, arg, position)) or np.isinf(value) and arg.op != "constant":
            return _blame(data, arg, position, spans, span)
    own = rewrite(node, lambda x: x.args[position[x.detail]] if x.op == "stack" and x.detail in position else None)
    column = first_column(own)
    place = data.place(position, column)
    if node.op == "array" and np.isnan(value_at(data, node, position)):
        fix = f"fill it in, drop such rows with `keep not missing({column})`, or branch with `if missing({column})`"
        return error("missing-value", span, f"a value is missing at {place}", fix)
    if node.op == "recode" and column:
        message = f"`{data.cell(position, column)}` at {place} was not among the levels when the model was fitted"
        return error("new-level", span, message, "recode it, or drop such rows with `keep`")
    if node.op == "recode":
        message = f"the fit has no parameter for the level or alternative at {place}, since its data never needed one"
        return error("new-level", span, message, "make it unavailable, or fit data in which it is on offer")
    if node.op in _FUNCTIONS:
        given = " and ".join(f"{value_at(data, arg, position):g}" for arg in args)
        message = f"{_FUNCTIONS[node.op]} of {given} has no finite value, at {place}"
        return error("outside-domain", span, message, "guard it with `if`, or drop such rows with `keep`")
    return error("outside-domain", span, f"this is infinite at {place}")
