"""`derive`: functions of the parameters, with their standard errors and intervals."""

from collections.abc import Mapping

import numpy as np

from choicelang.analysis.evaluator import Batch, Evaluator
from choicelang.analysis.evaluator.tastes import normals_in
from choicelang.analysis.evaluator.vocabulary import PERSON, TASK, Array, each_level, entry_name
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import (
    delta_method,
    drawn_figures,
    draws_in_fit,
    interval,
    intervals_through_parameters,
)
from choicelang.analysis.uncertainty.ranges import posterior_centre
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import DerivedValue, Interval

DRAWS = 10_000


class Derived:
    """One that reads families has an entry for each level and class: `NAME[LEVEL]`, `NAME[LEVEL,CLASS]`."""

    def __init__(self, population: Evaluator, formulas: Mapping[str, syntax.Expression] | None = None) -> None:
        """`formulas` take the place of the model's `derive` lines."""
        self.population, program = population, population.program
        self.nodes, self.names = [], list[str]()
        own = {name: syntax.Name(definition.value.span, name) for name, definition in program.model.derived.items()}
        entries = [
            (name, formula, *level)
            for name, formula in (formulas or own).items()
            for level in each_level(program.expressions, formula)
        ]
        for name, formula, labels, context in entries:
            node = program.expressions.node(formula, context)
            if normals_in(program, node):
                fix = "use the parameters of its distribution, such as `NAME.mean`; `price` gives WTP over people"
                raise error("derive-varies", formula.span, f"`{name}` uses a random variable", fix)
            if PERSON in node.axes or TASK in node.axes:
                fix = "put a number in place of the column"
                raise error("derive-varies", formula.span, f"`{name}` varies with the data", fix)
            self.nodes.append(node)
            classes = [[label] for label in program.model.classes] if node.axes else [[]]
            self.names += [entry_name(name, labels + label) for label in classes]
        self._case = population.cases(self.nodes, distinct=True)

    def __call__(self, thetas: Array) -> Array:
        """As [parameters, name]."""
        found = Batch(self._case, self.nodes, len(thetas), interpreted=True)(thetas)
        return np.hstack([x[:, 0, : None if node.axes else 1] for x, node in zip(found, self.nodes, strict=True)])


def check(population: Evaluator) -> None:
    Derived(population)


def figures(fitted: Fitted) -> dict[str, dict[str, DerivedValue]]:
    derived, result = Derived(fitted.population), fitted.result
    estimates = derived(result.values[None])[0]
    # Beside WTP they take its draws, so that a ratio which both report has one Krinsky-Robb interval.
    draws = draws_in_fit(result) if "price" in fitted.model.roles else draws_in_fit(result, DRAWS)
    if draws is None:
        return {"derived": dict(zip(derived.names, map(DerivedValue, estimates), strict=True))}
    sampled = drawn_figures(derived, result, draws)
    if result.posterior:
        each = zip(derived.names, estimates, sampled.T, strict=True)
        return {"derived": {name: _from_posterior(value, own, result, draws) for name, value, own in each}}
    errors = delta_method(derived, result)
    hessian, robust = (
        np.full(len(estimates), np.nan) if covariance is None else delta_method(derived, result, covariance)
        for covariance in (result.covariances["hessian"], result.covariances["robust"])
    )
    through_parameter = intervals_through_parameters(derived, result, draws, sampled)
    found = {}
    for at, name in enumerate(derived.names):
        drawn = Interval(**interval(sampled[:, at], result, draws))
        low, high = result.interval(estimates[at], errors[at])
        if not np.isnan(through_parameter[at]).any():
            low, high = through_parameter[at]
        elif drawn.low is not None and drawn.high is not None and _passes_all(low, high, sampled[:, at]):
            low, high = drawn.low, drawn.high
        found[name] = DerivedValue(
            estimate=estimates[at],
            se=hessian[at],
            se_robust=robust[at],
            error=errors[at],
            low=low,
            high=high,
            krinsky_robb=drawn,
        )
    return {"derived": found}


def _passes_all(low: float, high: float, draws: Array) -> bool:
    """Whether an interval reaches past every draw, as it does where it leaves the figure's range."""
    return bool(low < np.nanmin(draws) or high > np.nanmax(draws))


def _from_posterior(estimate: float, draws: Array, result: Result, thetas: Array) -> DerivedValue:
    spread, ends = float(draws.std(ddof=1)), Interval(**interval(draws, result, thetas))
    return DerivedValue(
        estimate=posterior_centre(estimate, draws, result, thetas),
        se=spread,
        error=spread,
        low=ends.low,
        high=ends.high,
    )
