"""A fit as users ask for it: from a model and its data to a result with all its figures."""

from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from choicelang.analysis.figures import all_figures, check_figures
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.model import CheckedModel
from choicelang.fitting.checks import CheckReport, check_problem
from choicelang.fitting.pipeline import FitInterrupted, FitOptions, Solution, solve
from choicelang.fitting.start_values import matched, was_searching
from choicelang.runtime.problem import Problem, prepare
from choicelang.runtime.results.figures import Figures
from choicelang.runtime.results.records import typed
from choicelang.runtime.results.result import Origin, Result


def fit_model(model: CheckedModel, data: object, options: FitOptions, earlier: Result | None = None) -> Fitted:
    """Read the data, check, estimate, and add the figures. The fit starts from the estimates of an `earlier` one."""
    options.progress("reading the data")
    problem = prepare(model, data, options.threads)
    if earlier is not None:
        options = replace(options, start=matched(earlier, problem.program.parameters), go_on=was_searching(earlier))
    options.progress("compiling")
    return fit_checked(problem, check_all(problem, data), data, options)


def fit_checked(problem: Problem, checks: CheckReport, data: object, options: FitOptions) -> Fitted:
    """Estimate a problem that has been checked, and add the figures."""
    model = problem.program.model
    fitted = as_fitted(solve(problem, checks, origin(model, data), options), options.threads, data)
    options.progress("figures from the estimates")
    try:
        fitted.result = replace(fitted.result, figures=typed(Figures, all_figures(fitted)))
    except KeyboardInterrupt:
        raise FitInterrupted(fitted.result) from None
    return fitted


def check_all(problem: Problem, data: object = None) -> CheckReport:
    """Check the statements that ask for figures, and then the model on its data."""
    check_figures(problem)
    return check_problem(problem, data)


def as_fitted(solution: Solution, threads: int | None, data: object = None) -> Fitted:
    """Make a fresh solution ready for analysis."""
    fitted = Fitted(solution.result, solution.problem, solution.estimates.points, data, threads)
    fitted.estimates = solution.estimates
    return fitted


def origin(model: CheckedModel, data: object) -> Origin:
    """Say where a model and its data came from. `data` is what replaced the model's own, if anything did."""
    source = model.source
    path = str(Path(fspath(data)).absolute()) if isinstance(data, str | PathLike) else None
    return Origin(
        text=source.text,
        file=str(Path(source.name).absolute()),
        first_line=source.first_line,
        data=path,
        frame=data is not None and not path,
        folder=source.folder and str(source.data_folder.absolute()),
        included=dict(source.included or {}) or None,
        options={name: str(value) for name, value in (source.options or {}).items()} or None,
    )
