"""The Bayesian way through the pipeline: a rough maximum to start from, the draws, and their result."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.priors import written_priors
from choicelang.compiler.lowering.random_families import correlated_members
from choicelang.fitting.rough_maximum import Maximise, rough_maximum
from choicelang.runtime.bayes.criterion import predictive_logliks
from choicelang.runtime.bayes.sampler import Sampled, sample
from choicelang.runtime.bayes.sandwich import needs_sandwich, with_sandwich_spread
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.estimation.classes import class_probabilities, empty_classes, relative_entropy
from choicelang.runtime.estimation.interruption import INTERRUPTED
from choicelang.runtime.execution.blas import one_blas_thread
from choicelang.runtime.integration import integration_for
from choicelang.runtime.integration.pool import mean_count
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.posterior import Posterior, StatedPrior
from choicelang.runtime.results.recording import record
from choicelang.runtime.results.result import Covariances, Estimate, Origin, Result
from choicelang.runtime.results.sample import SampleSummary

SAVED_NUMBERS = 400_000  # beyond which the saved draws are thinned
LEAST_SAVED = 1_000


def sample_posterior(
    problem: Problem, maximise: Maximise, origin: Origin, summary: SampleSummary, progress: Callable[[str], None]
) -> tuple[Problem, Estimates, Result]:
    """The problem that was sampled, which may have finer task draws, with the posterior's means and its result.

    After Ctrl-C the result has the draws so far and no likelihood, and its `reason` says so.
    """
    began = perf_counter()
    problem, found, sampled = draw_posterior(problem, maximise, progress)
    likelihood = problem.likelihood
    estimates = replace(_of_draws(problem, sampled, found), converged=False, reason=INTERRUPTED)
    terms = estimates.person_loglik, estimates.person_loglik
    if sampled.reason != INTERRUPTED:
        with suppress(KeyboardInterrupt), np.errstate(all="ignore"), one_blas_thread():
            progress("the likelihood at the posterior mean")
            at_mean = _at_mean(problem, sampled, found)
            progress("WAIC")  # before any stretch, which would count a design effect twice in its penalty
            found_terms = predictive_logliks(likelihood, sampled, at_mean.values, at_mean.points, at_mean.person_loglik)
            if needs_sandwich(problem):
                draws = with_sandwich_spread(sampled.draws, sampled.space, likelihood, at_mean.points)
                sampled = replace(sampled, draws=draws, stretched=True)
                estimates = replace(_of_draws(problem, sampled, found), converged=False, reason=INTERRUPTED)
                at_mean = _at_mean(problem, sampled, found)
            estimates, terms = at_mean, found_terms
    estimates = replace(estimates, fit_s=perf_counter() - began)
    result = _with_posterior(record(problem, estimates, origin, summary), problem, sampled, *terms)
    return problem, estimates, result


def draw_posterior(
    problem: Problem, maximise: Maximise, progress: Callable[[str], None]
) -> tuple[Problem, Estimates, Sampled]:
    """The problem that was sampled, the rough maximum, and the draws."""
    written = written_priors(problem.program)
    problem, found = rough_maximum(problem, maximise)
    with np.errstate(all="ignore"), one_blas_thread():
        return problem, found, sample(problem, written, found, problem.program.model.settings, progress)


def _of_draws(problem: Problem, sampled: Sampled, found: Estimates) -> Estimates:
    """The posterior's mean and covariance, with nothing that needs the likelihood."""
    likelihood = problem.likelihood
    draws, free = sampled.draws.reshape(-1, sampled.draws.shape[2]), sampled.space.free
    mean, covariance = draws[0].copy(), np.zeros((draws.shape[1],) * 2)
    mean[free] = draws[:, free].mean(axis=0)
    covariance[np.ix_(free, free)] = np.cov(draws[:, free].T)
    return Estimates(
        values=mean,
        loglik=math.nan,
        person_loglik=np.full(likelihood.n_persons, np.nan),
        converged=not sampled.reason,
        reason=sampled.reason,
        scaled_gradient=found.scaled_gradient,
        iterations=found.iterations,
        evaluations=found.evaluations,
        covariance=covariance,
        points=None,
        scheme=None,
        draws=0.0,
        loglik_error=math.nan,
        start_logliks=found.start_logliks,
        starts_at_best=found.starts_at_best,
        class_shares=np.full(likelihood.n_classes, np.nan),
        class_probabilities=np.full((likelihood.n_persons, likelihood.n_classes), np.nan),
        smooths=found.smooths,
        fit_s=0.0,
        evaluation_s=0.0,
    )


def _at_mean(problem: Problem, sampled: Sampled, found: Estimates) -> Estimates:
    """What a fit by maximum likelihood knows at its estimates, at the posterior mean."""
    likelihood, settings = problem.likelihood, problem.program.model.settings
    estimates = _of_draws(problem, sampled, found)
    mean, integration = estimates.values, integration_for(likelihood, settings)
    points = integration.accurate(mean)
    began = perf_counter()
    loglik = likelihood.evaluate(sampled.space.inputs.factoring(mean), points)[0]  # timed with its gradient
    seconds = perf_counter() - began
    probabilities = class_probabilities(likelihood, mean, points)
    return replace(
        estimates,
        loglik=float(likelihood.importance @ loglik),
        person_loglik=loglik,
        points=points,
        scheme=settings.scheme if points else None,
        draws=mean_count(points) if points else 0.0,
        loglik_error=integration.error(mean, loglik),
        class_shares=np.average(probabilities, axis=0, weights=likelihood.importance),
        class_probabilities=probabilities,
        entropy=relative_entropy(probabilities, likelihood.importance),
        empty_classes=empty_classes(probabilities),
        evaluation_s=seconds,
    )


def _with_posterior(result: Result, problem: Problem, sampled: Sampled, logliks: Array, variances: Array) -> Result:
    """Put the posterior's spreads, quantiles and diagnostics in the place of tests."""
    chains, iterations, _ = sampled.draws.shape
    draws = result.with_implied(sampled.draws)
    diagnostics = dict(zip(sampled.space.free.tolist(), np.transpose(sampled.mixing).tolist(), strict=True))
    parameters = dict(result.parameters)
    for at, (name, found) in enumerate(result.parameters.items()):
        if at in diagnostics or (found.implied and not found.fixed):
            low, high = np.quantile(draws[..., at], [0.025, 0.975]).tolist()
            spread = float(draws[..., at].std(ddof=1))
            rhat, ess, ess_tail = diagnostics.get(at, (None, None, None))
            found = Estimate(found.estimate, se=spread, error=spread, low=low, high=high, implied=found.implied)
            parameters[name] = replace(found, rhat=rhat, ess=ess, ess_tail=ess_tail)
    thinning = max(1, min(math.ceil(sampled.draws.size / SAVED_NUMBERS), chains * iterations // LEAST_SAVED))
    importance = problem.likelihood.importance
    posterior = Posterior(
        chains=chains,
        warm_up=sampled.warm_up,
        iterations=iterations,
        thinning=thinning,
        priors=_stated(sampled, problem),
        waic=float(-2 * importance @ logliks),
        waic_parameters=float(importance @ variances),
        person_waic=-2 * importance * logliks,
        draws=draws[:, ::thinning].copy(),
        stretched=sampled.stretched,
    )
    return replace(
        result,
        errors="posterior",
        degrees_of_freedom=None,
        parameters=parameters,
        covariances=Covariances(None, None, None, posterior=result.covariances.hessian),
        posterior=posterior,
    )


def _stated(sampled: Sampled, problem: Problem) -> list[StatedPrior]:
    priors = sampled.priors
    items = problem.program.parameters.items
    lines = [group.span.text.partition("~")[0] for group in correlated_members(problem.program.expressions)]
    of_errors = problem.program.registry.error_correlations
    matrices = [*(" ".join(line.split()) for line in lines), *(name for name, entries in of_errors.items() if entries)]
    stated = []
    for at, prior in priors.parameters.items():
        low, high = float(sampled.space.low[at]), float(sampled.space.high[at])
        cut = f" above {low:g}" * (low > prior.support[0]) + f" below {high:g}" * (high < prior.support[1])
        stated.append(StatedPrior(items[at].name, f"{prior}{cut}", prior.default))
    for at, matrix in priors.matrices.items():
        stated.append(StatedPrior(matrices[at], str(matrix.prior), matrix.prior.default))
    return stated
