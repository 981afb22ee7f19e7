"""Making the inner integrals, over a task's own variables and a probit's errors, as accurate as the outer one."""

import math
from collections.abc import Callable
from dataclasses import replace

from choicelang.compiler.lowering.program import lower
from choicelang.runtime.estimation import Estimates, estimate
from choicelang.runtime.likelihood import Likelihood
from choicelang.runtime.problem import Problem

TARGET = 0.005  # for the error of the log-likelihood, times the square root of the number of tasks
MOST_POINTS = 2_000  # in each task; a rule with more is used only to measure the error


def with_enough_task_draws(
    problem: Problem, estimates: Estimates, threads: int | None, progress: Callable[[str], None]
) -> tuple[Problem, Estimates]:
    """Fit again with a finer rule while that changes the log-likelihood. What change is left joins the error."""
    while problem.program.points_in_task:
        finer = _with_finer_task_draws(problem, threads)
        likelihood = finer.likelihood
        logliks = likelihood.evaluate(estimates.values, estimates.points)[0]
        gap = abs(likelihood.importance @ logliks - estimates.loglik)
        enough = gap < TARGET * likelihood.importance.mean() * math.sqrt(likelihood.n_tasks)
        if enough or not estimates.converged or finer.program.points_in_task > MOST_POINTS:
            return problem, replace(estimates, loglik_error=math.hypot(estimates.loglik_error, gap))
        problem = finer
        first = estimates
        again = estimate(likelihood, finer.program.model.settings, progress, start=first.values)
        searched = {name: getattr(first, name) for name in ("start_logliks", "starts_at_best", "search_doubt")}
        spent = {name: getattr(first, name) + getattr(again, name) for name in ("fit_s", "iterations", "evaluations")}
        estimates = replace(again, **searched, **spent)
    return problem, estimates


def _with_finer_task_draws(problem: Problem, threads: int | None) -> Problem:
    sample = problem.sample.with_finer_task_points()
    program = lower(problem.program.model, sample)
    finer = replace(problem, sample=sample, program=program, likelihood=Likelihood(program, sample, threads))
    return finer.with_parameters(problem.program.parameters)
