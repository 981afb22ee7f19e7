"""Which covariance a fit's tests and intervals rest on, and each parameter's test and interval."""

import math
from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Parameters
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.estimation.covariance import (
    SamplingDesign,
    bhhh_covariance,
    jackknife_covariance,
    robust_covariance,
)
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.constraints import ranges
from choicelang.runtime.results.counted_choices import CountedChoices, counts_separate_people
from choicelang.runtime.results.counts import SampleSize
from choicelang.runtime.results.result import Covariances, Estimate, Result

FEW_CLUSTERS = 50  # below which the sandwich and the normal distribution give intervals that are too short
# The usual factor G / (G - 1) mends that only where the clusters are fairly many and fairly alike.
JACKKNIFE_CLUSTERS = 30  # below which the jackknife is used in its place
HIGH_LEVERAGE = 1 / 3  # or where one cluster holds this share of the information in some direction


def kind_of_errors(problem: Problem, size: SampleSize) -> str:
    """The model's `errors`. By default they are robust wherever the likelihood may overstate the information."""
    if asked := problem.program.model.settings.errors:
        return asked
    likelihood = problem.likelihood
    panel = size.most_tasks > 1 and size.clusters > 1  # one person's tasks can only be taken as independent
    shares = any(block.tally and not block.has_counts for block in problem.program.model.choices)
    shares |= any(answer.family.is_quasi_likelihood for answer in problem.program.answers)
    sampled = any(block.sampling and not block.sampling.is_exact for block in problem.program.blocks)
    grouped = likelihood.clusters is not None or panel
    return "robust" if likelihood.weighted or grouped or shares or sampled else "hessian"


def degrees_of_freedom(errors: str, size: SampleSize) -> float | None:
    """Those of Student's t, where tests need the correction for few clusters."""
    return size.clusters - 1 if errors == "robust" and 2 <= size.clusters < FEW_CLUSTERS else None


def covariances(problem: Problem, estimates: Estimates, size: SampleSize, corrected: bool) -> Covariances:
    """Gather the fit's covariances. If they are to be `corrected` for few clusters, that may add the jackknife."""
    likelihood = problem.likelihood
    hessian = estimates.covariance
    robust, bhhh = estimates.covariance_robust, estimates.covariance_bhhh
    design = SamplingDesign(likelihood.weights, likelihood.frequencies, likelihood.clusters)
    singly = CountedChoices(problem) if counts_separate_people(problem) else None

    def scores_after(step: Array | float) -> Array:
        theta = estimates.values + step
        return singly.scores(theta) if singly else likelihood.evaluate(theta, estimates.points)[1]

    if singly and hessian is not None:
        design, scores = singly.design, scores_after(0)
        robust = robust_covariance(hessian, scores, design)
        bhhh = bhhh_covariance(hessian, scores, design, _penalty(likelihood.parameters, estimates))
    robust = robust if size.clusters > 1 else None
    jackknife = None
    if corrected and hessian is not None and robust is not None and hessian.any():
        with np.errstate(all="ignore"):
            jackknife, leverage = jackknife_covariance(hessian, scores_after, design)
        if size.clusters >= JACKKNIFE_CLUSTERS and leverage < HIGH_LEVERAGE:
            jackknife = None
    if hessian is not None and likelihood.parameters.penalties:
        # The inverse Hessian holds the expected squared bias from the penalties, but a sandwich does not.
        bias = hessian @ _penalty(likelihood.parameters, estimates) @ hessian
        robust, jackknife = (None if matrix is None else matrix + bias for matrix in (robust, jackknife))
    return Covariances(hessian, robust, bhhh, jackknife)


def _penalty(parameters: Parameters, estimates: Estimates) -> Array:
    """The Hessian of the splines' penalties."""
    curvature = np.zeros((len(parameters.items),) * 2)
    for penalty in parameters.penalties:
        members = np.ix_(penalty.parameters, penalty.parameters)
        curvature[members] += estimates.smooths[penalty.name].smoothing * np.array(penalty.matrix)
    return curvature


def with_tests(result: Result) -> Result:
    """Give each parameter its standard errors, its test against zero and its interval."""
    result = _with_implied_estimates(result)
    lows, highs = ranges(result)
    chosen, hessian, robust, bhhh = (
        None if matrix is None else result.with_implied(result.with_implied(matrix).T)
        for matrix in (result.covariance, *(result.covariances[kind] for kind in ("hessian", "robust", "bhhh")))
    )

    def tested(at: int, found: Estimate) -> Estimate:
        if found.undetermined or found.at_bound:
            return found
        error = _standard_error(chosen, at)
        found = replace(
            found,
            se=_standard_error(hessian, at),
            se_robust=_standard_error(robust, at),
            se_bhhh=_standard_error(bhhh, at),
        )
        if error is None:
            return found
        z = found.estimate / error
        low, high = result.interval(found.estimate, error, float(lows[at]), float(highs[at]))
        return replace(found, error=error, z=z, p=result.p_value(z), low=low, high=high)

    named = enumerate(result.parameters.items())
    return replace(result, parameters={name: tested(at, found) for at, (name, found) in named})


def _with_implied_estimates(result: Result) -> Result:
    """The driver holds an effects-coded base still. Give it its value, which is fixed only if its terms are."""
    parameters = dict(result.parameters)
    values = dict(zip(parameters, result.with_implied(result.values).tolist(), strict=True))
    for name, terms in (result.constraints.implied or {}).items():
        fixed = all(parameters[term].fixed for term in terms)
        undetermined = any(parameters[term].undetermined for term in terms) or None
        parameters[name] = Estimate(values[name], fixed=fixed, undetermined=undetermined, implied=True)
    return replace(result, parameters=parameters)


def _standard_error(covariance: Array | None, at: int) -> float | None:
    return math.sqrt(covariance[at, at]) if covariance is not None and covariance[at, at] > 0 else None
