"""Making the inner integrals, over a task's own variables and a probit's errors, as accurate as the outer one."""

import math
from collections.abc import Callable
from dataclasses import replace

from choicelang.compiler.lowering.normal_errors import EARLIER_ESTIMATES
from choicelang.compiler.lowering.program import lower
from choicelang.runtime.estimation import Estimates, estimate
from choicelang.runtime.likelihood import Likelihood
from choicelang.runtime.problem import Problem

TARGET = 0.005  # for the error of the log-likelihood, times the square root of the number of tasks
GHK_TARGET = 0.002  # the same for a probit, whose error falls faster
MOST_POINTS = 2_000  # in each task; a rule with more is used only to measure the error


def with_enough_task_draws(
    problem: Problem, estimates: Estimates, threads: int | None, progress: Callable[[str], None]
) -> tuple[Problem, Estimates]:
    """Fit again with a finer rule while that changes the log-likelihood. What change is left joins the error."""
    is_simulated = any(block.is_simulated for block in problem.program.blocks)
    is_rough = is_simulated  # GHK's first points are so few that they may be why a fit has not converged
    while problem.program.points_in_task:
        finer = _with_finer_task_draws(problem, estimates, threads)
        likelihood = finer.likelihood
        coarse, fine = (one.likelihood.logliks(estimates.values, estimates.points) for one in (problem, finer))
        changes = likelihood.importance * (fine - coarse)
        # Where people's errors are independent their sum may be small by luck, but the sum of their squares cannot.
        gap = max(abs(changes.sum()), math.sqrt(changes @ changes) if is_simulated else 0)
        target = GHK_TARGET if is_simulated else TARGET
        enough = gap < target * likelihood.importance.mean() * math.sqrt(likelihood.n_tasks)
        is_hopeless = not estimates.converged and not is_rough
        if enough and estimates.converged or is_hopeless or finer.program.points_in_task > MOST_POINTS:
            return problem, replace(estimates, loglik_error=math.hypot(estimates.loglik_error, gap))
        is_rough = False
        problem = finer
        first = estimates
        again = estimate(likelihood, finer.program.model.settings, progress, start=first.values)
        searched = {name: getattr(first, name) for name in ("start_logliks", "starts_at_best", "search_doubt")}
        spent = {name: getattr(first, name) + getattr(again, name) for name in ("fit_s", "iterations", "evaluations")}
        estimates = replace(again, **searched, **spent)
    return problem, estimates


def _with_finer_task_draws(problem: Problem, estimates: Estimates, threads: int | None) -> Problem:
    sample = problem.sample.with_finer_task_points()
    if any(block.is_simulated for block in problem.program.blocks):
        names = problem.program.parameters.names
        sample.record(EARLIER_ESTIMATES, dict(zip(names, estimates.values.tolist(), strict=True)))
    program = lower(problem.program.model, sample)
    finer = replace(problem, sample=sample, program=program, likelihood=Likelihood(program, sample, threads))
    return finer.with_parameters(problem.program.parameters)
