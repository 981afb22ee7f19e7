"""Why a fit failed, was flat or ended on a bound or at a limit, in the model's own terms."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.models.parameters import Parameters, Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, listed, warning
from choicelang.fitting.checks.counts import runaway_dispersion
from choicelang.fitting.checks.limit_causes import explain_limits
from choicelang.fitting.checks.usage import first_answer, first_use
from choicelang.runtime.estimation.estimates import Estimates, SingularMatrix
from choicelang.runtime.estimation.singular import correlated
from choicelang.runtime.problem import Problem

NO_SHARE = 1e-6


def explain_failed_fit(problem: Problem, estimates: Estimates) -> Iterator[Diagnostic]:
    """Warn of each way in which the estimates are not an ordinary maximum."""
    program = problem.program
    numbers, model = program.registry.numbers, program.model
    perfect = {at for matrix in estimates.singular for at in matrix.perfect}
    for name in (name for name in estimates.at_bound if numbers[name] not in perfect):
        yield _at_bound(program.parameters, numbers[name], estimates.values)
    for matrix in estimates.singular:
        yield _singular(program, matrix)
    yield from explain_limits(problem, estimates)
    if estimates.empty_classes:
        span = next(statement.span for statement in model.statements if isinstance(statement, syntax.Classes))
        labels = listed(model.classes[at] for at in estimates.empty_classes)
        message = f"almost nobody belongs to class {labels}, so its parameters rest on no data"
        yield warning("empty-class", span, message, "use fewer classes, or more `starts`")
    if estimates.converged and estimates.search_doubt:
        message = f"there may be a higher maximum: {estimates.search_doubt}"
        yield warning("local-maximum", first_answer(model), message, "try more `starts`, or another `seed`")
    for group in estimates.flat:
        yield _flat(program, [numbers[name] for name in group])
    if not estimates.converged and not estimates.flat:
        fix = "fit a simpler model first and start from its estimates, as in `param b = -0.5`; or try more `starts`"
        message = f"these estimates are not a maximum: {estimates.reason}"
        if runaway := runaway_dispersion(program, estimates.values):
            cause, fix = runaway
            message += f". {cause}"
        yield warning("not-converged", first_answer(model), message, fix)


def _at_bound(parameters: Parameters, at: int, values: Array) -> Diagnostic:
    item, value = parameters.items[at], float(values[at])
    shares = next((values[list(group)] for group in parameters.shares if at in group), None)
    thresholds = [other for group in parameters.increasing if at in group for other in group if other != at]
    meaning, fix = "the data would take it further", f"widen the bound, or write `param {item.name} = {value:g} fixed`"
    if item.role is Role.SPREAD and np.isclose(value, 0):
        meaning, fix = "the data show no variation between people here", "replace the random term by a plain `param`"
    elif item.role is Role.DISPERSION and value == 0:
        meaning, fix = "the counts vary no more than a Poisson's, which this fit equals", "use `poisson`"
    elif shares is not None and min(value, 1 - shares.sum()) < NO_SHARE:
        meaning, fix = "the member has no share left in one of its nests", "take it out of that nest"
    elif value in values[thresholds]:
        meaning, fix = "no answers fall between it and its neighbour", "merge the two levels"
    message = f"`{item.name}` ended on its bound, at {value:.4g}, and has no standard error: {meaning}"
    return warning("at-bound", item.span, message, fix)


def _singular(program: Program, matrix: SingularMatrix) -> Diagnostic:
    items = [program.parameters.items[at] for at in matrix.entries]
    variables = listed(dict.fromkeys(name for item in items for name in correlated(item)))
    some = "one is a combination" if matrix.size - matrix.rank == 1 else "some are combinations"
    message = (
        f"the correlation matrix is singular, or too nearly so to tell: it has rank {matrix.rank} of {matrix.size}, "
        f"since among {variables}, {some} of the others"
    )
    if matrix.perfect:
        perfect = listed(program.parameters.items[at].name for at in matrix.perfect)
        message += f". There is no standard error for {perfect}, at 1 or -1"
    fix = "none is needed for the estimates; for a simpler model, correlate fewer variables or share one draw"
    if not items[0].name.startswith("corr["):  # a probit's
        stem = items[0].name.partition("corr[")[0]
        fix = (
            "the data say little about this covariance, so its standard errors are rough; "
            f"fix some of it, or all with `param {stem}sd, {stem}corr fixed`"
        )
    return warning("singular-correlations", items[0].span, message, fix)


def _flat(program: Program, members: list[int]) -> Diagnostic:
    items = [program.parameters.items[at] for at in members]
    fix = f"fix one of them, such as `{items[-1].name}`, or simplify the model"
    if any(item.in_class is not None for item in items):
        fix = "use fewer classes, or more `starts`"
    message = (
        f"at the estimates, the data do not pin down {listed(item.name for item in items)}: other values fit as well"
    )
    return warning("flat-at-estimates", first_use(program, members[-1]), message, fix)
