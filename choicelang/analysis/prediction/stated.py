"""Results whose parameters are not all estimates: a model with its values written in, or a fit with some changed."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.values import entries, true_values
from choicelang.analysis.evaluator.vocabulary import Array, Program
from choicelang.runtime.results.constraints import constraints
from choicelang.runtime.results.result import Covariances, Estimate, Origin, Result, SearchSummary, Timing
from choicelang.runtime.results.sample import Fingerprint, SampleSummary, TasksPerPerson

NEED = "a value to predict from"


def stated_result(population: Evaluator, values: Mapping[str, float]) -> Result:
    """A result in which nothing was estimated: each parameter has its value from `values`, or else from the model."""
    program, sample, model = population.program, population.sample, population.model
    theta = true_values(program, values, {}, NEED).tolist()
    nothing_fitted = SampleSummary(
        sample.name, 0, [], [], 0, Fingerprint("", None, "", None, {}), 0, 0, TasksPerPerson(0, 0, 0), [], [], []
    )
    return Result(
        model=Origin(model.source.text, model.source.name),
        settings=model.settings,
        coding=sample.coding,
        converged=False,
        reason="nothing was estimated",
        loglik=math.nan,
        loglik_null=None,
        n_persons=0,
        n_tasks=0,
        n_parameters=0,
        weighted=False,
        errors="hessian",
        degrees_of_freedom=None,
        parameters={name: Estimate(x, fixed=True) for name, x in zip(program.parameters.names, theta, strict=True)},
        covariances=Covariances(None, None, None),
        sample=nothing_fitted,
        search=SearchSummary(0, 0, math.nan, [], 0, []),
        simulation=None,
        timing=Timing(0, 0, 0),
        constraints=constraints(program.parameters),
    )


def with_values(result: Result, program: Program, values: Mapping[str, float]) -> Result:
    """The result with some parameters set. They are taken as known, and the others keep their sampling error."""
    saved = {name: found.estimate for name, found in result.parameters.items()}
    theta = true_values(program, values, saved, NEED)
    known = {entry for name in values for entry in entries(program, name)}
    return moved(result, theta, np.diag([float(name not in known) for name in saved]), known)


def moved(result: Result, theta: Array, slopes: Array, names: Collection[str]) -> Result:
    """The result at other values, which follow the estimates with these `slopes` [new, old].

    The parameters with these `names` are no longer estimates, and lose their errors and tests.
    """
    theta = result.with_implied(theta)
    parameters = dict(result.parameters)
    for (name, old), value in zip(result.parameters.items(), theta.tolist(), strict=True):
        if name in names or old.implied and value != old.estimate:
            parameters[name] = Estimate(value, fixed=old.fixed, implied=old.implied)
    matrices = {kind: slopes @ old @ slopes.T for kind, old in result.covariances.items() if old is not None}
    steps, posterior = result.search.open_steps, result.posterior
    if posterior:
        posterior = replace(posterior, draws=theta + (posterior.draws - result.values) @ slopes.T)
    return replace(
        result,
        parameters=parameters,
        posterior=posterior,
        covariances=replace(result.covariances, **matrices),
        search=replace(result.search, open_steps=steps and (np.array(steps) @ slopes.T).tolist()),
    )
