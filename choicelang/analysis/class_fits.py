"""Fitting a model with several numbers of classes, side by side."""

from collections.abc import Mapping
from dataclasses import replace

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.whole_fit import check_all, fit_checked
from choicelang.dsl.model import CheckedModel
from choicelang.fitting.pipeline import FitOptions
from choicelang.fitting.workers import PackedProblem
from choicelang.runtime.estimation import Estimates, estimate
from choicelang.runtime.execution.pools import pool
from choicelang.runtime.problem import Problem, prepare


def fit_class_counts(models: Mapping[int, CheckedModel], data: object, options: FitOptions) -> dict[int, Fitted]:
    """Check each model here, find the maxima wherever there are cores, and add the figures here."""
    each = {number: _for_count(options, number) for number in models}
    problems, checks = {}, {}
    for number, model in models.items():
        each[number].progress("compiling")
        problems[number] = prepare(model, data, options.threads)
        checks[number] = check_all(problems[number], data)
        checks[number].enforce()
    if any(model.settings.method == "bayes" for model in models.values()):  # a sampler uses the cores itself
        return {number: fit_checked(problems[number], checks[number], data, each[number]) for number in models}
    fits = {}
    with pool(options.scheduler, cores=options.threads) as workers:
        packed = [(number, PackedProblem.of(problem)) for number, problem in problems.items()]
        found = workers.map(_on_worker, packed, here=lambda job: _maximum(problems[job[0]], each[job[0]]))
        for number in models:
            each[number].progress("estimating")
            fits[number] = fit_checked(
                problems[number], checks[number], data, replace(each[number], estimates=next(found))
            )
    return fits


def _for_count(options: FitOptions, number: int) -> FitOptions:
    return replace(options, scheduler=None, progress=lambda text: options.progress(f"classes {number}: {text}"))


def _maximum(problem: Problem, options: FitOptions) -> Estimates:
    return estimate(problem.likelihood, problem.program.model.settings, options.progress)


def _on_worker(job: tuple[int, PackedProblem]) -> Estimates:
    return job[1].bind(_maximum)(FitOptions())
