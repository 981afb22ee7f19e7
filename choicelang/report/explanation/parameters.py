"""A model's parameters, and what is normalised so that the rest can be estimated."""

import math
from collections.abc import Iterator, Sequence

from choicelang.analysis.explanation.specification import Specification
from choicelang.analysis.explanation.trees import names_in
from choicelang.analysis.figures.labels import labels_of
from choicelang.compiler.models.arguments import bind
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.compiler.models.parameters import Parameter
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import listed
from choicelang.report.document import Heading, Item
from choicelang.report.labels import shown_name
from choicelang.report.table import Cell, ReportTable
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.result import Result


def parameter_items(specification: Specification, problem: Problem | None, result: Result | None) -> Iterator[Item]:
    yield Heading("Parameters")
    yield _table(specification, problem, result)
    yield Heading("What is normalised")
    yield from dict.fromkeys(normalisations(specification))


def _table(specification: Specification, problem: Problem | None, result: Result | None) -> ReportTable:
    rows: list[list[Cell]]
    if problem:
        items = problem.program.parameters.items
        headers = ["Parameter", "Role", "Line", "Constraint"]
        rows = [[item.name, str(item.role), item.span.line, _constraint(item)] for item in items]
        implied = sum(bool(item.implied_by) for item in items)
        fixed = sum(item.fixed and not item.implied_by for item in items)
        labels = labels_of(problem.program)
    elif result:
        headers = ["Parameter", "Constraint"]
        rows = [
            [name, "implied" if found.implied else "fixed" * found.fixed] for name, found in result.parameters.items()
        ]
        implied = sum(bool(found.implied) for found in result.parameters.values())
        fixed = sum(found.fixed for found in result.parameters.values())
        labels = result.figures.labels or {}
    else:
        rows = [[name, " and ".join(indexes)] for name, indexes in specification.names.per.items()]
        note = "The data decide how many entries, thresholds and spline coefficients there are."
        return ReportTable(
            "Declared, or standing for an argument left out", ("Parameter", "One for each"), rows, [note]
        )
    if result:
        headers = [*headers, "Estimate"]
        rows = [[*row, found.shown] for row, found in zip(rows, result.parameters.values(), strict=True)]
    if labels:  # The equations keep the names, so this table is the key to both.
        headers = [*headers, "Label"]
        rows = [[*row, label if (label := shown_name(str(row[0]), labels)) != row[0] else None] for row in rows]
    counts = f"{len(rows) - fixed - implied:,} estimated" + f", {implied:,} implied" * bool(implied)
    return ReportTable(f"{counts} and {fixed:,} fixed", headers, rows)


def _constraint(parameter: Parameter) -> str:
    if parameter.implied_by:
        return "implied by the other levels"
    if parameter.fixed:
        return f"fixed at {parameter.value:g}"
    ends = (("at least", parameter.low), ("at most", parameter.high))
    return ", ".join(f"{side} {end:g}" for side, end in ends if math.isfinite(end))


def _codings(names: str, clauses: Sequence[syntax.Per], value: str) -> Iterator[str]:
    for clause in clauses:
        base = f"{clause.index.text} `{clause.base.text}`" if clause.base else f"the last {clause.index.text}"
        if clause.effects:
            yield f"For {names}, {base} is the base: its entry is minus the sum of the others (effects coding)."
        elif clause.base:
            yield f"For {names}, {base} is the base: its entry is {value}, and the others are relative to it."


def normalisations(specification: Specification) -> Iterator[str]:
    model = specification.model
    for choice in specification.choices:
        if choice.statement.has_amounts:
            yield "Only differences in V matter. Only prices tell the common scale of V, `sigma` and 1 - `alpha`."
            continue
        yield "Only differences in utility matter. Utility has no unit of its own: the error term's spread sets it."
        if choice.nests:
            yield "The root's lambda is 1, and each nest's lambda is relative to that."
        if choice.rule.normal_errors:
            yield (
                f"The errors e of `{choice.name}` are differences from that of the first alternative, whose own e is "
                f"therefore 0. `{choice.name}.sd` is 1 for the second alternative, which sets the scale."
            )
        for slot in choice.rule.slots:
            if slot.per_alternative and f"{choice.name}.{slot.name}" in specification.names.per:
                yield f"`{choice.name}.{slot.name}` is {slot.start:g} for the first alternative."
    for statement in model.params:
        names = listed(name.span.text.strip("`") for name in statement.names)
        value = statement.start.span.text if statement.start else ""
        if statement.fixed:
            yield f"Fixed{f' at {value}' * bool(value)}: {names}."
        yield from _codings(names, statement.per, value or "0")
    for name, variable in model.randoms.items():
        yield from _codings(f"`{name}`", variable.per, "0")
        slots = DISTRIBUTIONS[variable.distribution.function.text].slots
        given = bind(variable.distribution, slots)
        for slot, what in zip(slots, ("origin", "scale"), strict=True):
            if slot.name in given and not names_in(given[slot.name]):
                yield f"The {slot.name} of `{name}` is {given[slot.name].span.text}, which sets its {what}."
        if slots[1].name not in given:
            yield "The sign of a spread means nothing, so it is reported as positive."
    if model.classes and "membership" not in model.formulas:
        yield f"The last class, `{model.classes[-1]}`, is the base: its membership constant is 0."
    for answer in specification.answers:
        yield from answer.family.normalisations(bind(answer.statement.family, answer.family.slots))
