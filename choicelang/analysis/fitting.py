"""A fit from beginning to end: check, estimate, and add the figures that follow."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from choicelang.analysis.figures import all_figures
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.estimation import estimate
from choicelang.runtime.problem import prepare
from choicelang.runtime.recording import record
from choicelang.runtime.result import Origin


def fit(
    model: CheckedModel,
    data: object = None,
    threads: int | None = None,
    allow_unidentified: bool = False,
    progress: Callable[[str], None] = lambda message: None,
) -> Fitted:
    progress("reading the data")
    problem = prepare(model, data, threads)
    progress("compiling")
    estimates = estimate(problem.likelihood, model.settings, progress)
    fitted = Fitted(record(problem, estimates, _origin(model, data)), problem, estimates.points, threads=threads)
    fitted.estimates = estimates
    fitted.result = replace(fitted.result, figures=all_figures(fitted))
    return fitted


def _origin(model: CheckedModel, data: object) -> Origin:
    source = model.source
    path = str(Path(fspath(data)).absolute()) if isinstance(data, str | PathLike) else None
    return Origin(
        source.text, str(Path(source.name).absolute()), source.first_line, path, data is not None and not path
    )
