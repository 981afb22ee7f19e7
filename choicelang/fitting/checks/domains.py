"""Functions that are undefined in some row whatever the parameters are, so that no start can help."""

import numpy as np

from choicelang.compiler.graph.algebra import at_most, both, equal, less, negation
from choicelang.compiler.graph.node import PERSON, TASK, Array, Node, nodes
from choicelang.compiler.lowering.dataset import Position, first_where, value_at
from choicelang.compiler.lowering.demands import column_at, where_needed
from choicelang.compiler.lowering.program import Program
from choicelang.dsl.definitions import likelihood_parts, names_in, reached
from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.quoting import quoted_name
from choicelang.fitting.checks.subsample import Subsample, uniform
from choicelang.fitting.checks.usage import is_data, likelihood_terms
from choicelang.runtime.problem import Problem

FUNCTIONS = {"log": "`log` of", "sqrt": "`sqrt` of", "divide": "division by"}


def refuse_undefined_terms(problem: Problem) -> None:
    """Raise an error that names the row, if some row leaves the likelihood undefined at any start.

    Lowering checks terms of data alone. These mix data with parameters, as `log(shops + exp(g) * offices)` does.
    """
    program = problem.program
    suspects = {node for node in nodes(*program.spans, enter=lambda node: not node.known) if _is_restricted(node)}
    if not suspects:
        return
    items = program.parameters.items
    start = np.array([item.value for item in items])
    elsewhere = start + np.array([not item.fixed for item in items]) * (0.1 + uniform(1, len(items), 1)[:, 0])
    # The log of zero may be harmless: without a coefficient, it only rules an alternative out.
    if _is_defined(whole := Subsample(problem), start):
        suspects = {node for node in suspects if node.op == "power"}
    for root, mask in likelihood_terms(program):
        for node, needed in where_needed(root, mask, suspects):
            here, there = (whole.known(node.args[-1], theta) for theta in (start, elsewhere))
            if (at := first_where(program.data, both(needed, _outside_domain(node, here, there)))) is not None:
                raise _undefined(program, node, value_at(program.data, here, at), at)


def _is_defined(whole: Subsample, theta: Array) -> bool:
    loglik, scores = whole.evaluate(theta, whole.single_draws(1))
    return bool(np.isfinite(loglik.sum() + scores.sum()))


def _outside_domain(node: Node, here: Node, there: Node) -> Node:
    """Where no parameters can define a node, given its last argument at two unrelated sets of them."""
    if node.op == "power":
        return both(less(node.args[0], 0), negation(equal(here, there)))
    outside = {"log": at_most, "divide": equal, "sqrt": less}[node.op]
    return both(outside(here, 0), equal(here, there))


def _is_restricted(node: Node) -> bool:
    """Whether a node has a limited domain, and mixes data with parameters."""
    if node.op == "power":
        return node.args[0].known and node.args[1].active
    if node.op not in FUNCTIONS or not node.args[-1].active:
        return False
    return any(axis in (PERSON, TASK) or axis.large for axis in node.args[-1].axes)


def _undefined(program: Program, node: Node, value: float, at: Position) -> ChoiceError:
    span = next(span for outer, span in program.spans.items() if outer is node or node in nodes(outer))
    place = program.data.place(at, column_at(node.args[node.op == "divide"], at))
    if node.op == "power":
        message = f"a negative number cannot be raised to an estimated power, at {place}"
        return error("outside-domain", span, message, "use `abs`, or guard it with `if`")
    message = f"{FUNCTIONS[node.op]} {value:g} has no finite value, whatever the parameters are, at {place}"
    fix = "guard it with `if`"
    by_alternative = any(block.alternatives.axis in node.axes for block in program.blocks)
    if value == 0 and by_alternative and (columns := _data_within(program, span)):
        condition = " or ".join(f"{quoted_name(column)} != 0" for column in columns)
        fix = f"if such an alternative cannot be chosen, make `{condition}` a condition of `available`; or {fix}"
    return error("outside-domain", span, message, fix)


def _data_within(program: Program, span: Span) -> list[str]:
    """The columns that the expression at `span` reads, as it writes them."""
    model = program.model
    written = [part for part in reached(model, likelihood_parts(model)) if part.span == span]
    names = (name for name in names_in(model, written[:1]) if name.text not in model.lets and is_data(program, name))
    return list(dict.fromkeys(name.text for name in names))
