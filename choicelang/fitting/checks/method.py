"""What depends on the method of estimation: priors, and what a posterior can and cannot stand for."""

from dataclasses import replace
from itertools import zip_longest

from choicelang.compiler.lowering.random_families import correlated_members
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, error
from choicelang.runtime.problem import Problem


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
    for statement in model.statements:
        keyword = "errors" if isinstance(statement, syntax.Errors) else getattr(statement, "keyword", "")
        if why := _why_refused(keyword, problem):
            fix = f"remove the `{keyword}` line, or fit with `method likelihood`"
            raise error("not-bayesian", statement.span, f"`method bayes` cannot use `{keyword}`: {why}", fix)
    if model.settings.errors:
        raise error("not-bayesian", None, f"`method bayes` cannot use `errors`: {_why_refused('errors', problem)}")
    if all(item.fixed for item in parameters.items):
        raise error("not-bayesian", None, "no parameter is free, so there is nothing to sample")
    for tie, group in zip_longest(parameters.correlations, correlated_members(problem.program.expressions)):
        items = [parameters.items[at] for at in tie.entries]
        held = [item for item in items if item.fixed or item.low > -1 or item.high < 1]
        if held and (group and group.prior or not all(item.fixed for item in items)):
            message = f"`method bayes` samples a whole matrix of correlations, but `{held[0].name}` is fixed or bounded"
            fix = "free it, or split the `correlate` line" if group else "free it, or fix them all"
            raise error("not-bayesian", held[0].span, message, fix)


def _why_refused(keyword: str, problem: Problem) -> str:
    if keyword == "frequency" and problem.likelihood.dimensions:
        return "people who share a row do not share their random variables; repeat the rows instead"
    return {
        "weight": "a weighted likelihood is not that of the answers, so its posterior would have the wrong spread",
        "cluster": "a posterior takes people as independent",
        "errors": "intervals come from the posterior",
    }.get(keyword, "")
