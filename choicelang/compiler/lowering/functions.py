"""The functions that an expression can call."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import accumulate, pairwise

from choicelang.compiler.graph import algebra
from choicelang.compiler.graph.algebra import FAR, absolute, equal, exp, expm1_ratio, less, log, where
from choicelang.compiler.graph.node import Node
from choicelang.compiler.lowering.expressions import Context, Expressions, Value
from choicelang.compiler.lowering.summaries import summary
from choicelang.compiler.lowering.task_functions import logsum, previous, split
from choicelang.compiler.models.arguments import Slot, bind, find
from choicelang.dsl import syntax
from choicelang.dsl.definitions import SUMMARIES
from choicelang.dsl.diagnostics import error


def _boxcox(x: Node, power: Node) -> Node:
    logged = where(equal(x, 0), -FAR, log(x))
    scaled = power * logged
    return where(less(absolute(scaled), 1), logged * expm1_ratio(scaled), (exp(scaled) - 1) / power)


# Each has the names of its arguments, or None if it takes any number of them.
FUNCTIONS: dict[str, tuple[Callable[..., Value], tuple[str, ...] | None]] = {
    "exp": (exp, ("x",)),
    "log": (log, ("x",)),
    "sqrt": (algebra.sqrt, ("x",)),
    "abs": (absolute, ("x",)),
    "logistic": (algebra.logistic, ("x",)),
    "Phi": (algebra.normal_cdf, ("x",)),
    "missing": (algebra.missing, ("x",)),
    "boxcox": (_boxcox, ("x", "power")),
    "min": (lambda *values: reduce(algebra.minimum, values), None),
    "max": (lambda *values: reduce(algebra.maximum, values), None),
    "increasing": (lambda first, *gaps: tuple(accumulate(map(exp, gaps), initial=first)), None),
}


def _spline(expressions: Expressions, expression: syntax.Call, context: Context) -> Node:
    if not expressions.registry.closed:
        raise error("not-data", expression.span, "a spline is estimated, but only data and numbers can be used here")
    if expression not in expressions.splines:
        fix = "name it with `let`, and use that name in a utility or an index"
        raise error("spline-not-fitted", expression.span, "this spline is no part of the likelihood", fix)
    return expressions.splines[expression](replace(context, as_label=False))


# These lower their own arguments.
SPECIAL: dict[str, Callable[[Expressions, syntax.Call, Context], Value]] = {
    "spline": _spline,
    "previous": previous,
    "split": split,
    "logsum": logsum,
    **dict.fromkeys(SUMMARIES, summary),
}


def call(expressions: Expressions, expression: syntax.Call, context: Context) -> Value:
    name = expression.function.text
    if name in SPECIAL:
        if (expression, context) not in expressions.calls:
            expressions.calls[expression, context] = SPECIAL[name](expressions, expression, context)
        return expressions.calls[expression, context]
    own = [one.name.text for one in expressions.model.statements if isinstance(one, syntax.Function)]
    function, names = find(expression.function, FUNCTIONS, "function", also=[*SPECIAL, "piecewise", *own])
    if names:
        given = bind(expression, [Slot(argument, required=True) for argument in names])
        arguments = [given[argument] for argument in names]
    else:
        arguments = [argument.value for argument in expression.arguments]
        if not arguments or any(argument.name for argument in expression.arguments):
            raise error("wrong-arguments", expression.span, f"`{name}` takes one or more values, without names")
    values = [expressions.node(argument, replace(context, as_label=name == "missing")) for argument in arguments]
    if name in ("log", "sqrt"):
        expressions.positive += values
    if name in ("min", "max", "abs"):
        expressions.gaps += values if name == "abs" else [first - second for first, second in pairwise(values)]
    return function(*values)
