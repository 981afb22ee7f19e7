"""The one way from a problem to its result. A fit, a class count, a study, a bootstrap and a validation all take it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from choicelang.compiler.graph.node import Array
from choicelang.dsl.diagnostics import Diagnostic
from choicelang.fitting.checks import CheckReport
from choicelang.fitting.checks.after_fit import implausible_estimates
from choicelang.fitting.checks.failed_fit import explain_failed_fit
from choicelang.fitting.start_values import started_at
from choicelang.fitting.task_draws import with_enough_task_draws
from choicelang.frozen import frozen
from choicelang.runtime.estimation import Estimates, estimate
from choicelang.runtime.estimation.interruption import INTERRUPTED, SearchInterrupted
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.recording import record
from choicelang.runtime.results.result import Origin, Result


@frozen
class FitOptions:
    """How to go about a fit. `warn` hears each warning as soon as it is known, and the result keeps them all."""

    start: Mapping[str, float] | None = None  # by the names of parameters
    threads: int | None = None
    scheduler: object = None  # of a Dask cluster, on which to explore the starts
    allow_unidentified: bool = False
    progress: Callable[[str], None] = lambda message: None
    warn: Callable[[Diagnostic], None] = lambda warning: None
    estimates: Estimates | None = None  # the maximum, if a worker has found it already
    brief: bool = False  # nobody reads this fit, so it needs no simulation error and no warnings about its estimates
    go_on: bool = False  # with an interrupted search, so that `start` is only its first


@frozen
class Solution:
    """`problem` is the one that was solved, which may have finer task draws than the one that was given."""

    problem: Problem
    estimates: Estimates
    result: Result
    converged: bool  # as the optimiser found, which it may for a model that the checks found not identified


class FitInterrupted(KeyboardInterrupt):
    """Ctrl-C during a fit. `result` is the best point so far: it has not converged, and serves as a `start`.

    That of a Bayesian fit has the draws so far.
    """

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = replace(result, converged=False, reason=INTERRUPTED)

    def __str__(self) -> str:
        if self.result.posterior:
            return f"{INTERRUPTED}; this exception's `result` has the draws so far"
        return f"{INTERRUPTED}; to go on from its best point, give this exception's `result` as `start`"


def solve(problem: Problem, checks: CheckReport, origin: Origin, options: FitOptions) -> Solution:
    """Act on the checks, maximise the likelihood, explain any failure, and record the result."""
    if not options.allow_unidentified:
        checks.enforce()
    before = [*(replace(mistake, severity="warning") for mistake in checks.errors), *checks.warnings]
    for warning in before:
        options.warn(warning)
    if problem.program.model.settings.method == "bayes":
        return _sample(problem, checks, origin, options, before)
    try:
        problem, estimates = _maximise(problem, options)
    except SearchInterrupted as interrupt:
        raise FitInterrupted(record(problem, interrupt.estimates, origin, checks.sample)) from None
    converged = estimates.converged
    if checks.errors:
        estimates = _without_errors(estimates, checks.errors[0])
    result = record(problem, estimates, origin, checks.sample)
    after: list[Diagnostic] = []
    if not checks.errors and not options.brief:
        after += explain_failed_fit(problem, estimates)
        after += implausible_estimates(problem, estimates.values, result.loglik, result.loglik_null)
    for warning in after:
        options.warn(warning)
    result = replace(result, warnings=[str(warning) for warning in before + after])
    return Solution(problem, estimates, result, converged)


def _sample(
    problem: Problem, checks: CheckReport, origin: Origin, options: FitOptions, warnings: list[Diagnostic]
) -> Solution:
    """Sample the posterior in place of maximising. The maximum is only where the chains start."""
    from choicelang.fitting.bayes import sample_posterior

    maximise = partial(_maximise, options=options)
    problem, estimates, result = sample_posterior(problem, maximise, origin, checks.sample, options.progress)
    if estimates.reason == INTERRUPTED:
        raise FitInterrupted(result)
    after = list(implausible_estimates(problem, estimates.values, result.loglik, result.loglik_null))
    for warning in after:
        options.warn(warning)
    result = replace(result, warnings=[str(warning) for warning in warnings + after])
    return Solution(problem, estimates, result, estimates.converged)


def refit(problem: Problem, frequencies: Array, start: Array) -> Estimates:
    """Maximise a solved problem again with people counted otherwise, as resampling and holding out do.

    It keeps the kernel and the task draws, and from `start` the signs and the order of classes.
    """
    likelihood = problem.likelihood.with_frequencies(frequencies)
    return estimate(likelihood, problem.program.model.settings, start=start, with_error=False)


def _maximise(problem: Problem, options: FitOptions) -> tuple[Problem, Estimates]:
    problem, start = started_at(problem, options.start or {})
    start = None if options.go_on else start
    settings = problem.program.model.settings
    if options.estimates is not None:
        estimates = options.estimates
    elif options.scheduler is None or start is not None:
        estimates = estimate(problem.likelihood, settings, options.progress, start, with_error=not options.brief)
    else:
        from choicelang.fitting.remote_starts import estimate_on_cluster

        estimates = estimate_on_cluster(problem, options.scheduler, options.progress)
    try:
        return with_enough_task_draws(problem, estimates, options.threads, options.progress)
    except KeyboardInterrupt as interrupt:
        raise interrupt if isinstance(interrupt, SearchInterrupted) else SearchInterrupted(estimates) from None


def _without_errors(estimates: Estimates, mistake: Diagnostic) -> Estimates:
    """Mark a fit as not identified. Rounding or simulation can lend a flat likelihood some curvature."""
    return replace(
        estimates,
        converged=False,
        reason=mistake.message,
        covariance=None,
        covariance_bhhh=None,
        covariance_robust=None,
        open_steps=None,
    )
