"""Why a fit failed, was flat or ended on a bound, in the model's own terms."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.lowering.program import Program
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, listed, warning
from choicelang.fitting.checks.usage import first_use
from choicelang.runtime.estimation import Estimates


def explain_failed_fit(program: Program, estimates: Estimates) -> Iterator[Diagnostic]:
    numbers, items, model = program.registry.numbers, program.parameters.items, program.model
    for name in estimates.at_bound:
        is_share = any(numbers[name] in group for group in program.parameters.shares)
        yield _at_bound(items[numbers[name]], float(estimates.values[numbers[name]]), is_share)
    if estimates.empty_classes:
        span = next(statement.span for statement in model.statements if isinstance(statement, syntax.Classes))
        labels = listed(model.classes[at] for at in estimates.empty_classes)
        message = f"almost nobody belongs to class {labels}, so its parameters rest on no data"
        yield warning("empty-class", span, message, "use fewer classes, or more `starts`")
    for group in estimates.flat:
        members = [numbers[name] for name in group]
        yield (_diverged if group == estimates.diverging else _flat)(program, members, estimates)
    if not estimates.converged and not estimates.flat:
        span = (model.choices[0].columns[0] if model.choices else model.answers[0].name).span
        fix = "fit a simpler model first and start from its estimates, as in `param b = -0.5`; or try more `starts`"
        yield warning("not-converged", span, f"these estimates are not a maximum: {estimates.reason}", fix)


def _at_bound(item: Parameter, value: float, is_share: bool) -> Diagnostic:
    meaning, fix = "the data would take it further", f"widen the bound, or write `param {item.name} = {value:g} fixed`"
    if item.role is Role.SPREAD and np.isclose(value, 0):
        meaning, fix = "the data show no variation between people here", "replace the random term by a plain `param`"
    elif is_share:
        meaning, fix = "the member has no share left in one of its nests", "take it out of that nest"
    elif item.role is Role.CORRELATION:
        meaning, fix = "one variable is a combination of the others", "correlate fewer variables, or share one draw"
    elif item.role is Role.THRESHOLD:
        meaning, fix = "no answers fall between it and its neighbour", "merge the two levels"
    message = f"`{item.name}` ended on its bound, at {value:.4g}, and has no standard error: {meaning}"
    return warning("at-bound", item.span, message, fix)


def _diverged(program: Program, members: list[int], estimates: Estimates) -> Diagnostic:
    items = [program.parameters.items[at] for at in members]
    cause, fix = "some answers are predicted perfectly", "remove or bound a parameter, or merge rare levels"
    if any(item.name.endswith(".mu") and item.name[:-3] in program.model.randoms for item in items):
        cause, fix = "a lognormal coefficient may have the wrong sign", "swap `lognormal` and `-lognormal`"
    elif any(item.in_class is not None for item in items):
        cause, fix = "within a class, some answers are predicted perfectly", "use fewer classes, or bound the parameter"
    elif any(item.role in (Role.SCALE, Role.SPREAD) for item in items):
        cause, fix = "the data do not limit a scale or a spread", "bound it with `between`, or fix it"
    message = f"no finite value of {listed(item.name for item in items)} is best: {cause}"
    return warning("no-maximum", first_use(program, members[-1]), message, fix)


def _flat(program: Program, members: list[int], estimates: Estimates) -> Diagnostic:
    items = [program.parameters.items[at] for at in members]
    fix = f"fix one of them, such as `{items[-1].name}`, or simplify the model"
    if any(item.in_class is not None for item in items):
        fix = "use fewer classes: two of them may have become alike"
    message = (
        f"at the estimates, the data do not pin down {listed(item.name for item in items)}: other values fit as well"
    )
    return warning("flat-at-estimates", first_use(program, members[-1]), message, fix)
