"""`derive`: functions of the parameters, with their standard errors and intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.cases import open_program
from choicelang.analysis.uncertainty import delta_method, draws_in_fit, interval
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, array, nodes, substitute
from choicelang.compiler.lowering.registry import entry_name
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.result import Z_95


class Derived:
    """One that varies by class has an entry for each, `NAME[CLASS]`."""

    def __init__(self, problem: Problem) -> None:
        self.program = program = open_program(problem.program.model, problem.sample)
        self.nodes, self.names = [], list[str]()
        for name, definition in program.model.derived.items():
            node = program.expressions.node(syntax.Name(definition.name.span, name))
            if any(part.op == "input" and part is not program.registry.theta for part in nodes(node)):
                fix = "use the parameters of its distribution, such as `NAME.mean`; `price` gives WTP over people"
                raise error("derive-varies", definition.value.span, f"`{name}` uses a random variable", fix)
            if PERSON in node.axes or TASK in node.axes:
                fix = "put a number in place of the column, or name one entry of the parameter, as in `b[car]`"
                raise error("derive-varies", definition.value.span, f"`{name}` varies with the data", fix)
            self.nodes.append(node)
            self.names += [entry_name(name, [label]) for label in program.model.classes] if node.axes else [name]

    def __call__(self, thetas: Array) -> Array:
        registry, rows = self.program.registry, Axis("row", len(thetas))
        known = {registry.theta: array(np.resize(thetas, (rows.size, registry.axis.size)), (rows, registry.axis))}
        found = [evaluate(substitute(node, known), self.program.data.panel, (*node.axes, rows)) for node in self.nodes]
        return np.vstack(found).T


def check(problem: Problem) -> None:
    Derived(problem)


def figures(fitted: Fitted) -> dict[str, Any]:
    """`low` and `high` are from the delta method, and `krinsky_robb` has the other interval."""
    derived, result = Derived(fitted.problem), fitted.result
    estimates = derived(result.values[None])[0]
    found = {name: {"estimate": estimate, "se": None} for name, estimate in zip(derived.names, estimates, strict=True)}
    if (draws := draws_in_fit(result, 10_000)) is not None:
        errors: dict[str, Sequence | Array] = {"error": delta_method(derived, result)}
        for key, kind in (("se", "hessian"), ("se_robust", "robust")):
            covariance = result.covariances[kind]
            errors[key] = [None] * len(found) if covariance is None else delta_method(derived, result, covariance)
        for at, (entry, sampled) in enumerate(zip(found.values(), derived(draws).T, strict=True)):
            reach = Z_95 * errors["error"][at]
            entry |= {key: values[at] for key, values in errors.items()}
            entry |= {"low": estimates[at] - reach, "high": estimates[at] + reach, "krinsky_robb": interval(sampled)}
    return {"derived": found}
