"""A quick fit by maximum likelihood, for chains to start from and for default priors to take their scale from."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from choicelang.compiler.lowering.program import lower
from choicelang.compiler.models.parameters import Parameters
from choicelang.dsl import syntax
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.settings import Settings
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.integration.rules import LATTICE_DIMENSIONS
from choicelang.runtime.likelihood import Likelihood
from choicelang.runtime.problem import Problem

Maximise = Callable[[Problem], tuple[Problem, Estimates]]

DRAWS = 32  # for each person


def rough_maximum(problem: Problem, maximise: Maximise) -> tuple[Problem, Estimates]:
    """The problem, with finer task draws if it needs them, and estimates of all its parameters.

    Beyond two random variables the fit has few draws and no correlations, which the warm-up finds sooner. Its seed is
    fixed, so that the model's own does not change the priors.
    """
    model, parameters = problem.program.model, problem.program.parameters
    rough = replace(model, settings=Settings(starts=model.settings.starts))
    if problem.likelihood.dimensions > LATTICE_DIMENSIONS:
        starts = model.settings.starts or (None if model.classes else 1)
        rough = replace(model, settings=Settings(DRAWS, "sobol", starts=starts))
        rough = rough if _names_a_correlation(model) else replace(rough, correlations=[])
    solved, found = maximise(_lowered(problem, rough, problem.sample))
    if solved.sample is not problem.sample:
        problem = _lowered(problem, model, solved.sample)
    return problem, _of_all(found, solved.program.parameters.names, parameters)


def _names_a_correlation(model: CheckedModel) -> bool:
    """Whether a correlation is refined or read anywhere but in a figure."""
    statements = (one for one in model.statements if getattr(one, "keyword", "") != "derive")
    return any(
        isinstance(node, syntax.Name) and node.text == "corr"
        for statement in statements
        if not isinstance(statement, syntax.Test)
        for node in syntax.walk(statement)
    )


def _lowered(problem: Problem, model: CheckedModel, sample: Sample) -> Problem:
    """Another model on the problem's data, whose parameters are started and fixed as the problem's are."""
    program, items = lower(model, sample), problem.program.parameters.items
    parameters = program.parameters.starting({item.name: item.start for item in items if item.start is not None})
    free = {item.name for item in parameters.items if not item.fixed}
    parameters = parameters.fixing({item.name: item.value for item in items if item.fixed and item.name in free})
    likelihood = Likelihood(program, sample, problem.likelihood.threads)
    return Problem(sample, problem.dropped, program, likelihood).with_parameters(parameters)


def _of_all(found: Estimates, names: list[str], parameters: Parameters) -> Estimates:
    """Estimates of the parameters with these `names`, with the others at their starts."""
    numbers = {name: at for at, name in enumerate(parameters.names)}
    places = [numbers[name] for name in names]
    values, covariance = np.array([item.value for item in parameters.items], float), np.zeros((len(numbers),) * 2)
    values[places] = found.values
    if found.covariance is not None:
        covariance[np.ix_(places, places)] = found.covariance
    return replace(found, values=values, covariance=covariance, covariance_bhhh=None, covariance_robust=None)
