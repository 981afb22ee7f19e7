"""Means and standard deviations that have no formula of their own, and so are averaged over the sample."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from choicelang.analysis.evaluator import Average
from choicelang.analysis.evaluator.coefficients import random_coefficients
from choicelang.analysis.evaluator.tastes import ROUGH, quadrature
from choicelang.analysis.evaluator.vocabulary import ONE, Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.parameters import NamedParameters
from choicelang.analysis.terms.term import MOMENTS, TableTerm
from choicelang.runtime.results.model_parts import Taste
from choicelang.runtime.results.result import Estimate


def averaged_terms(
    fitted: Fitted, parameters: NamedParameters, name: str, sources: tuple[str, ...], distribution: str
) -> Iterator[TableTerm]:
    """The moments of a random variable or a `let`, as the fit saved them. Their errors need the data."""
    for member, taste in (fitted.result.figures.tastes or {}).items():
        if member.partition("[")[0] != name or taste.mean is None or taste.sd is None:
            continue
        parts: dict[str | None, Taste] = dict(taste.classes.items()) if taste.classes else {None: taste}
        saved = np.array([(part.mean, part.sd) for part in parts.values()], float).ravel()
        values = [*map(Estimate, saved.tolist())] if fitted.without_data else _tested(fitted, parameters, member, saved)
        for (in_class, kind), value in zip(product(parts, MOMENTS), values, strict=True):
            yield TableTerm(kind, member, in_class, value, sources, distribution)


def _tested(fitted: Fitted, parameters: NamedParameters, member: str, saved: Array) -> list[Estimate]:
    """A rough grid is enough to tell how far the `saved` means and deviations move with the parameters."""
    population, taste = fitted.population, (fitted.result.figures.tastes or {})[member]
    program = population.program
    coefficient = random_coefficients(program)[member]
    read = [coefficient, program.log_membership()]
    cases = population.cases(read, weights=population.shared_among_tasks(), distinct=True)
    average = Average(cases.crossed(quadrature(program, read, ROUGH)), [ONE, coefficient, coefficient * coefficient])

    def rough(theta: Array) -> Array:
        mass, first, second = (sums[0] if taste.classes else sums.sum(axis=1) for sums in average(theta[None]))
        return np.stack([first / mass, np.sqrt(np.maximum(second / mass - (first / mass) ** 2, 0))], axis=1).ravel()

    def moments(thetas: Array) -> Array:
        return np.array([rough(theta) for theta in thetas]) + shortfall

    shortfall = saved - rough(fitted.result.values)
    names = [program.parameters.names[at] for at in program.registry.used(coefficient, population.panel)]
    one_sign = taste.percentiles[0] * taste.percentiles[-1] >= 0
    return parameters.of_function(moments, names, keep_sign=[one_sign, True] * (len(saved) // 2))
