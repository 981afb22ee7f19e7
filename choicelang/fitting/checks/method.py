"""What depends on the method of estimation: priors, and what a posterior can and cannot stand for."""

from dataclasses import replace

import numpy as np

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, error
from choicelang.runtime.problem import Problem

MOST_REPEATED_TASKS = 2_000_000  # once each person is repeated as often as `frequency` says


def under_method(problem: Problem, found: list[Diagnostic]) -> list[Diagnostic]:
    """What the checks `found`, as it stands under the model's method. It raises what that method cannot do."""
    model = problem.program.model
    stated = [*model.priors, *(group for group in model.correlations if group.prior)]
    if stated:
        from choicelang.compiler.lowering.priors import written_priors

        written_priors(problem.program)
    if model.settings.method != "bayes":
        message = "maximum likelihood does not use priors"
        fix = "add `method bayes` to use them"
        return found + [Diagnostic("prior-unused", one.span, message, fix, severity="warning") for one in stated[:1]]
    _refuse_what_cannot_be_sampled(problem)
    fix = "the data bound this on one side only, so its estimate rests on its prior; state one with `prior`"
    return [replace(one, severity="warning", fix=fix) if one.code == "perfect-prediction" else one for one in found]


def _refuse_what_cannot_be_sampled(problem: Problem) -> None:
    model, parameters = problem.program.model, problem.program.parameters
    for keyword in ("frequency", "errors", "cluster", "weight"):
        if why := _why_refused(keyword, problem):
            span = next((one.span for one in model.statements if _keyword(one) == keyword), None)
            if span or keyword == "errors" and model.settings.errors:
                fix = "leave it out, or fit with `method likelihood`"
                raise error("not-bayesian", span, f"`method bayes` cannot use this `{keyword}`: {why}", fix)
    if all(item.fixed for item in parameters.items):
        raise error("not-bayesian", None, "no parameter is free, so there is nothing to sample")


def _keyword(statement: object) -> str:
    return "errors" if isinstance(statement, syntax.Errors) else getattr(statement, "keyword", "")


def _why_refused(keyword: str, problem: Problem) -> str:
    from choicelang.runtime.bayes.sandwich import FEWEST_CLUSTERS, design_of, needs_sandwich

    likelihood, errors = problem.likelihood, problem.program.model.settings.errors
    if keyword == "frequency":
        if likelihood.dimensions and (likelihood.frequencies % 1).any():
            return "each person's random variables are sampled, so it must count whole people"
        if likelihood.dimensions and likelihood.frequencies @ likelihood.tasks_per_person > MOST_REPEATED_TASKS:
            return f"each person's random variables are sampled, and they would have over {MOST_REPEATED_TASKS:,} tasks"
        return ""
    if keyword == "errors" and errors == "bhhh":
        return "intervals come from the posterior, as it is (`hessian`) or stretched (`robust`)"
    if keyword == "errors" and errors == "hessian" and likelihood.weighted:
        return "a weighted likelihood is not that of the answers, so its posterior has the wrong spread"
    if needs_sandwich(problem):
        count = design_of(likelihood).cluster_totals(np.ones((likelihood.n_persons, 1)))[1].sum()
        if count < FEWEST_CLUSTERS:
            return (
                f"the posterior's spread would be measured on {count:g} people or clusters, and needs {FEWEST_CLUSTERS}"
            )
    return ""
