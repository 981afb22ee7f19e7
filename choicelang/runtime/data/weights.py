"""Each person's `weight`, `frequency` and `cluster`."""

import numpy as np

from choicelang.compiler.graph.algebra import less
from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import PERSON, Array, Axis
from choicelang.compiler.lowering.dataset import at_level, first_column, first_where
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.program import Program
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error


def weights_and_frequencies(expressions: Expressions) -> tuple[Array, Array]:
    """The weights have mean 1 over the people that the sample stands for."""
    weights, frequencies = (_positive(expressions, keyword) for keyword in ("weight", "frequency"))
    return weights / np.average(weights, weights=frequencies), frequencies


def importance(program: Program, level: Axis) -> Array:
    """Weight times frequency, for each person or task."""
    weights, frequencies = weights_and_frequencies(program.expressions)
    return program.data.panel.spread(weights * frequencies, (PERSON,), (level,))


def clusters(expressions: Expressions) -> Integers | None:
    if not (name := expressions.model.roles.get("cluster")):
        return None
    return np.unique(_by_person(expressions, name, "`cluster`", Context(as_label=True)), return_inverse=True)[1]


def _positive(expressions: Expressions, keyword: str) -> Array:
    if not (formula := expressions.model.formulas.get(keyword)):
        return np.ones(expressions.data.panel.n_persons)
    node = expressions.known(formula, f"`{keyword}`")
    if (at := first_where(expressions.data, less(node, 0))) is not None:
        message = f"`{keyword}` is negative at {expressions.data.place(at, first_column(node))}"
        raise error("bad-weight", formula.span, message)
    if not (values := _by_person(expressions, formula, f"`{keyword}`", Context())).any():
        raise error("bad-weight", formula.span, f"`{keyword}` is zero for everyone")
    return values


def _by_person(expressions: Expressions, formula: syntax.Expression, what: str, context: Context) -> Array:
    node = at_level(expressions.data, expressions.known(formula, what, context), PERSON, formula.span, what)
    if node.axes not in ((), (PERSON,)):
        raise error("varies-within", formula.span, f"{what} cannot depend on the class")
    return np.array(evaluate(expressions.require(node, formula.span), expressions.data.panel, (PERSON,)))
