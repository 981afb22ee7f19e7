"""A lognormal coefficient has one sign. This asks whether the data want the other."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.dsl.diagnostics import Diagnostic, warning
from choicelang.fitting.checks.generic_values import GenericValues, Recipe
from choicelang.fitting.checks.subsample import Subsample
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.optimiser import maximise
from choicelang.runtime.problem import Problem

CLEARLY = 3.0  # standard errors
ROUGH_TOLERANCE = 0.1  # only the signs are wanted
MOST_ITERATIONS = 30


def contradicted_signs(problem: Problem) -> Iterator[Diagnostic]:
    """In the model without draws, such a coefficient shrinks towards zero, and its score still points that way."""
    program, likelihood = problem.program, problem.likelihood
    model, numbers = program.model, program.registry.numbers
    lognormals = [name for name, v in model.randoms.items() if v.distribution.function.text == "lognormal"]
    locations = {name: numbers[f"{name}.mu"] for name in lognormals if f"{name}.mu" in numbers}
    if not locations or program.classes or program.parameters.penalties:
        return
    subsample, coordinates = Subsample(problem), Coordinates(program.parameters)
    importance = likelihood.importance
    zeros = subsample.points(np.zeros((1, likelihood.dimensions, 1)))
    objective = Objective(likelihood, coordinates, zeros)
    start = objective.at(coordinates.of(GenericValues(subsample, coordinates, Recipe(1)).theta))
    moving = coordinates.free & ~np.isin(coordinates.roles, [Role.SPREAD, Role.CORRELATION])
    end = maximise(objective, start, ROUGH_TOLERANCE, moving, iterations=MOST_ITERATIONS)
    for name, at in locations.items():
        scores = end.scores[:, at] if np.isfinite(end.value) and moving[at] else 0 * importance
        if importance @ scores < -CLEARLY * np.sqrt(importance @ (likelihood.weights * scores**2)):
            is_, wants, fix = (
                ("negative", "positive", "") if model.randoms[name].negated else ("positive", "negative", "-")
            )
            message = f"`{name}` can only be {is_}, but the data point to a {wants} coefficient"
            yield warning("wrong-sign", model.declared[name].span, message, f"write `random {name} ~ {fix}lognormal`")
