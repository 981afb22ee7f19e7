"""Counts that vary more than their family allows, and shares that say less about tastes than a mixture assumes."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.algebra import both, less
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK, ZERO, Array
from choicelang.compiler.lowering.dataset import first_where
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.ranges import at_values
from choicelang.compiler.models.families.counts import CountDistribution
from choicelang.compiler.models.parameters import Role
from choicelang.dsl.diagnostics import Diagnostic, warning
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.counts import sample_size
from choicelang.runtime.results.inference import kind_of_errors

MOST_VARIANCE = 1.5  # as a multiple of the Poisson's, beyond which standard errors are a fifth too small
CLEAR = 4.0  # in standard errors of that multiple
ENDLESS_DISPERSION = 1000.0  # beyond it, counts without zeros have all but the same distribution at any other


def _has_robust_errors(problem: Problem) -> bool:
    if problem.program.model.settings.method != "bayes":
        return kind_of_errors(problem, sample_size(problem)) == "robust"
    from choicelang.runtime.bayes.sandwich import needs_sandwich

    return needs_sandwich(problem)


def overdispersed(problem: Problem, values: Array) -> Iterator[Diagnostic]:
    """Warn where a Poisson's Pearson statistic shows that errors which trust its variance are too small."""
    program = problem.program
    counts = [answer for answer in program.answers if answer.level is TASK and answer.family.is_count]
    is_mixture = program.model.randoms or program.classes
    if not counts or is_mixture or _has_robust_errors(problem):
        return
    for answer in counts:
        response = answer.response(mask=answer.answered)
        assert isinstance(response, CountDistribution)
        if response.dispersion is not ZERO:
            continue
        answered, counted, means, variances = (
            evaluate(at_values(program.expressions, node, values), program.data.panel, (TASK,))
            for node in (answer.answered, answer.observed(), response.mean(), response.variance())
        )
        kept = (answered == 1) & (variances > 0)
        weights = problem.likelihood.task_importance[kept]
        ratio = weights @ ((counted - means)[kept] ** 2 / variances[kept]) / weights.sum()
        error = np.sqrt(weights @ (2 + 1 / variances[kept])) / weights.sum()
        if ratio > max(MOST_VARIANCE, 1 + CLEAR * error):
            message = (
                f"`{answer.name}` has {ratio:.3g} times the variance that `poisson` allows, "
                "so the standard errors are too small"
            )
            fix = "use `negative_binomial`, or keep these estimates and add `errors robust`"
            yield warning("overdispersed", answer.statement.family.span, message, fix)


def runaway_dispersion(program: Program, values: Array) -> tuple[str, str] | None:
    """The cause and the fix, if the dispersion of counts without zeros has run off.

    Their mean then depends only on its product with exp(index), so the constant falls as it grows.
    """
    for answer in program.answers:
        if answer.family.is_count and {"on_site", "least"} & {*answer.given}:
            response = answer.response(mask=answer.answered)
            assert isinstance(response, CountDistribution)
            for at in program.registry.used(response.dispersion, program.data.panel):
                item = program.parameters.items[at]
                if item.role is Role.DISPERSION and not item.fixed and values[at] > ENDLESS_DISPERSION:
                    cause = (
                        f"`{item.name}` had grown to {values[at]:,.0f}, as it does without limit where counts that "
                        "have no zeros vary more than any negative binomial allows"
                    )
                    fix = "explain more of the variation with a random term or classes; or hold the dispersion, "
                    return cause, fix + f"as in `param {item.name} = 1 fixed`, and add `errors robust`"
    return None


def mixed_shares(program: Program) -> Iterator[Diagnostic]:
    """Warn of fractions in a mixture whose quasi-likelihood takes each of them for a single yes or no."""
    for answer in program.answers:
        if answer.family.is_quasi_likelihood and "trials" not in answer.given:
            share = answer.observed()
            mixing = {program.classes, program.variables.person.axis, program.variables.task.axis}
            is_fraction = both(answer.answered, both(less(0, share), less(share, 1)))
            if mixing & {*answer.log_probability()[0].axes} and first_where(program.data, is_fraction) is not None:
                message = (
                    f"each `{answer.name}` counts as one yes or no, though a share varies less than that, "
                    "so the differences between people will be understated"
                )
                fix = "say out of how many it is a share, as in `trials = workers`, or drop the random terms or classes"
                yield warning("mixed-shares", answer.statement.family.span, message, fix)
