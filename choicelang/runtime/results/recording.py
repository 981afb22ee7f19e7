"""From the driver's estimates to a result."""

from choicelang.compiler.models.parameters import Parameter
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.constants_only import constants_only_loglik
from choicelang.runtime.results.constraints import constraints
from choicelang.runtime.results.counts import sample_size
from choicelang.runtime.results.inference import covariances, degrees_of_freedom, kind_of_errors, with_tests
from choicelang.runtime.results.result import (
    Estimate,
    Origin,
    Result,
    SearchSummary,
    SimulationSummary,
    Timing,
    limit_text,
)
from choicelang.runtime.results.sample import SampleSummary


def record(problem: Problem, estimates: Estimates, origin: Origin, sample: SampleSummary) -> Result:
    """Make the result of a fit, with the tests and intervals of its parameters."""
    likelihood = problem.likelihood
    parameters = likelihood.parameters
    size = sample_size(problem)
    errors = kind_of_errors(problem, size)
    freedom = degrees_of_freedom(errors, size)
    null = problem.program.null_logliks()
    penalised = sum(len(penalty.parameters) for penalty in parameters.penalties)
    effective = sum(found.edf for found in estimates.smooths.values()) if estimates.smooths else penalised
    untested = Result(
        model=origin,
        settings=problem.program.model.settings,
        coding=problem.sample.coding,
        converged=estimates.converged,
        reason=estimates.reason,
        loglik=estimates.loglik,
        loglik_null=None if null is None else float(likelihood.importance @ null),
        loglik_constants=constants_only_loglik(problem),
        n_persons=size.people,
        n_tasks=size.tasks,
        n_parameters=sum(not item.fixed for item in parameters.items) - penalised + effective,
        weighted=likelihood.weighted,
        errors=errors,
        degrees_of_freedom=freedom,
        parameters={
            item.name: _estimate(item, float(value), estimates)
            for item, value in zip(parameters.items, estimates.values, strict=True)
        },
        covariances=covariances(problem, estimates, size, corrected=freedom is not None),
        sample=sample,
        search=SearchSummary(
            iterations=estimates.iterations,
            evaluations=estimates.evaluations,
            scaled_gradient=estimates.scaled_gradient,
            start_logliks=list(estimates.start_logliks),
            starts_at_best=estimates.starts_at_best,
            flat=[list(group) for group in estimates.flat],
            open_steps=None if estimates.open_steps is None else estimates.open_steps.tolist(),
        ),
        simulation=_simulation(problem, estimates),
        constraints=constraints(parameters),
        timing=Timing(likelihood.kernel.compiled.compile_s, estimates.fit_s, estimates.evaluation_s),
    )
    return with_tests(untested)


def _estimate(item: Parameter, value: float, estimates: Estimates) -> Estimate:
    return Estimate(
        value,
        fixed=item.fixed,
        at_bound=item.name in estimates.at_bound,
        limit=limit_text(estimates.limits[item.name]) if item.name in estimates.limits else None,
        undetermined=item.name in estimates.undetermined or None,
    )


def _simulation(problem: Problem, estimates: Estimates) -> SimulationSummary | None:
    task_draws = problem.program.points_in_task or None
    if not (estimates.scheme or task_draws):
        return None
    return SimulationSummary(estimates.scheme, round(estimates.draws), estimates.loglik_error, task_draws)
