"""A fit from beginning to end: check, estimate, and add the figures that follow."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from choicelang.analysis.figures import all_figures
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import Diagnostic
from choicelang.dsl.model import CheckedModel
from choicelang.fitting.checks import check_problem
from choicelang.fitting.checks.failed_fit import explain_failed_fit
from choicelang.fitting.task_draws import with_enough_task_draws
from choicelang.runtime.estimation import Estimates, estimate
from choicelang.runtime.problem import prepare
from choicelang.runtime.results.recording import record
from choicelang.runtime.results.result import Origin


def fit(
    model: CheckedModel,
    data: object = None,
    threads: int | None = None,
    allow_unidentified: bool = False,
    progress: Callable[[str], None] = lambda message: None,
    warn: Callable[[Diagnostic], None] = lambda warning: None,
    scheduler: object = None,
) -> Fitted:
    """`warn` hears each warning as soon as it is known. The result keeps them all."""
    progress("reading the data")
    problem = prepare(model, data, threads)
    progress("compiling")
    verdict = check_problem(problem, data)
    if not allow_unidentified:
        verdict.enforce()
    before = [*(replace(mistake, severity="warning") for mistake in verdict.errors), *verdict.warnings]
    for warning in before:
        warn(warning)
    if scheduler is None:
        estimates = estimate(problem.likelihood, model.settings, progress)
    else:
        from choicelang.fitting.remote_starts import estimate_on_cluster

        estimates = estimate_on_cluster(problem, scheduler, progress)
    problem, estimates = with_enough_task_draws(problem, estimates, threads, progress)
    if verdict.errors:
        estimates = unidentified(estimates, verdict.errors[0])
    after = [] if verdict.errors else list(explain_failed_fit(problem.program, estimates))
    for warning in after:
        warn(warning)
    result = record(problem, estimates, _origin(model, data))
    result = replace(result, sample=verdict.sample, warnings=[*result.warnings, *map(str, before + after)])
    fitted = Fitted(result, problem, estimates.points, threads=threads)
    fitted.estimates = estimates
    fitted.result = replace(fitted.result, figures=all_figures(fitted))
    return fitted


def unidentified(estimates: Estimates, mistake: Diagnostic) -> Estimates:
    """Rounding or simulation can lend a flat likelihood some curvature, but no standard error follows from that."""
    return replace(
        estimates,
        converged=False,
        reason=mistake.message,
        covariance=None,
        covariance_bhhh=None,
        covariance_robust=None,
    )


def _origin(model: CheckedModel, data: object) -> Origin:
    source = model.source
    path = str(Path(fspath(data)).absolute()) if isinstance(data, str | PathLike) else None
    file, folder = str(Path(source.name).absolute()), source.folder and str(source.data_folder.absolute())
    return Origin(source.text, file, source.first_line, path, data is not None and not path, folder)
