"""Making sure that every datum the model will use is a number, and saying why if one is not."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache

import numpy as np

from choicelang.compiler.graph.algebra import both, less, missing, negation, truth, where
from choicelang.compiler.graph.bounds import bounds
from choicelang.compiler.graph.distinct import true_in_task
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.lookups import is_crossed, is_table_row
from choicelang.compiler.graph.node import ONE, Node, nodes, rewrite
from choicelang.compiler.lowering.dataset import Dataset, Position, first_column, first_where, value_at
from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.quoting import quoted_name

_FUNCTIONS = {"log": "`log`", "sqrt": "`sqrt`", "power": "`^`", "exp": "`exp`", "divide": "`/`"}


def demand(data: Dataset, root: Node, mask: Node, spans: Mapping[Node, Span], span: Span) -> None:
    """Refuse a missing or undefined value in `root` wherever `mask` holds and its branch is taken."""

    @cache
    def may_have_gaps(node: Node) -> bool:
        if bounds(node).are_finite:
            return False
        if node.op == "equal":  # the dummies of one column share its gaps
            return any(map(may_have_gaps, node.args))
        if is_table_row(node):
            return may_have_gaps(node.args[0])
        if is_crossed(node):
            if node.op in ("add", "multiply", "less", "at_most", "where"):
                return any(map(may_have_gaps, node.args))
            return first_where(data, _not_finite(node)) is not None
        return node.op != "constant" and not np.isfinite(evaluate(node, data.panel)).all()

    terms = (node for node in nodes(root, enter=lambda node: not node.known) if node.known)
    for node, needed in where_needed(root, mask, set(filter(may_have_gaps, terms))):
        lacking = both(needed, _not_finite(node))
        if (position := first_where(data, lacking)) is not None:
            raise _blame(data, node, position, spans, span, lacking)


def where_needed(root: Node, mask: Node, parts: Collection[Node], nested: bool = True) -> Iterator[tuple[Node, Node]]:
    """Each use in `root` of one of these `parts`, with the mask of where its branch is taken.

    Unless `nested`, one part is not looked for inside another.
    """
    leads_to_part: set[Node] = set()
    for node in nodes(root, enter=lambda node: not node.known):
        if node in parts or not node.known and not leads_to_part.isdisjoint(node.args):
            leads_to_part.add(node)
    waiting, seen = [(root, mask)], set()
    while waiting:
        node, needed = entry = waiting.pop()
        if node not in leads_to_part or entry in seen:
            continue
        seen.add(entry)
        if node in parts:
            yield entry
        if node.known or node in parts and not nested:
            continue
        if node.op == "where" and node.args[0].known:
            condition, then, otherwise = node.args
            waiting += [(otherwise, both(needed, negation(condition))), (then, both(needed, truth(condition)))]
            waiting.append((condition, needed))
        else:
            waiting += [(arg, needed) for arg in reversed(node.args)]


def column_at(node: Node, position: Position) -> str | None:
    """The first column that a node reads for the alternative at `position`."""
    own = rewrite(node, lambda x: x.args[position[x.detail]] if x.op == "stack" and x.detail in position else None)
    return first_column(own)


def _not_finite(node: Node) -> Node:
    return where(missing(node), ONE, negation(both(less(-np.inf, node), less(node, np.inf))))


def _blame(
    data: Dataset, node: Node, position: Position, spans: Mapping[Node, Span], span: Span, lacking: Node
) -> ChoiceError:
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
            return _blame(data, arg, position, spans, span, lacking)
    column = column_at(node, position)
    place = data.place(position, column)
    if (node.op == "array" or is_table_row(node)) and np.isnan(value_at(data, node, position)):
        fix = _fix_for_blank(data, node, column or "", lacking)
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
        return error("outside-domain", span, message, "guard it with `if`, or leave it out with `available` or `keep`")
    return error("outside-domain", span, f"this is infinite at {place}")


def _fix_for_blank(data: Dataset, blank: Node, column: str, lacking: Node) -> str:
    """`keep` is offered only where it would drop just the tasks that lack the value, and each of them whole."""
    name = quoted_name(column)
    as_zero = f"if a blank means zero, add `let {name} = if missing({name}) then 0 else {name}`"
    if data.slots in blank.axes or data.join_of(column):
        return f"fill it in; {as_zero}; if it means not on offer, add `available = not missing({name})`"
    at_fault, blank_in = true_in_task(lacking, data.panel), true_in_task(missing(blank), data.panel)
    if at_fault.all():
        return f"it is blank in every task: fill it in; {as_zero}"
    if (blank_in & ~at_fault).any():
        return f"fill it in, or drop this task with `keep`; {as_zero}"
    return f"fill it in, drop such tasks with `keep not missing({name})`, or branch with `if missing({name})`"
