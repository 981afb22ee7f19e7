"""A random variable with a spread for each level of a category, but only one draw for them all."""

from collections.abc import Iterator

from choicelang.compiler.graph.node import TASK
from choicelang.compiler.lowering.expressions import PLAIN
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.registry import Index, ParameterFamily
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import Diagnostic, listed, warning
from choicelang.dsl.quoting import quoted_label, quoted_name
from choicelang.fitting.checks.usage import argument


def shared_draws(program: Program) -> Iterator[Diagnostic]:
    """Warn where one draw makes a person's tastes for levels that they compare perfectly correlated."""
    for name, variable in program.model.randoms.items():
        slot = DISTRIBUTIONS[variable.distribution.function.text].slots[1]
        if not (spread := argument(variable.distribution, slot.name, 1)):
            continue
        for family in _families_in(program, spread):
            for index in family.indexes:
                levels = _nonzero_levels(family, index)
                if len(levels) > 1 and _shares_a_draw(program, name, index):
                    message = (
                        f"`{name}` has a spread for each of {listed(levels)} but one draw for them all, "
                        "so a person's tastes for these are perfectly correlated"
                    )
                    yield warning("shared-draw", program.model.declared[name].span, message, _fix(program, name, index))


def _families_in(program: Program, part: syntax.Syntax) -> list[ParameterFamily]:
    families = program.registry.families
    return [families[name.text] for name in names_in(program.model, [part]) if _is_family(program, name)]


def _is_family(program: Program, name: syntax.Syntax) -> bool:
    return isinstance(name, syntax.Name) and name.text in program.registry.families and not name.labels


def _nonzero_levels(family: ParameterFamily, index: Index) -> list[str]:
    at = [own.name for own in family.indexes].index(index.name)
    places = {key[at] for key, entry in family.entries.items() if not entry.fixed or entry.value}
    return [index.labels[place] for place in sorted(places)]


def _shares_a_draw(program: Program, name: str, index: Index) -> bool:
    """Whether a person compares several levels with one draw. A spread by sex or by class is nothing of the kind."""
    each = program.model.randoms[name].each
    if any(clause.index.text == index.name for clause in program.model.randoms[name].per):
        return False
    if index.name == "class" or each and each.text == "alternative":
        return False
    if index.name == "alternative":
        return True
    span = program.model.declared[name].span
    for block in program.blocks:
        if any(used.text == name for used in names_in(program.model, [block.statement])):
            labels = block.alternatives.labels
            columns = {index.name.replace("{alt}", label) for label in labels}
            if len(columns) > 1:
                return True
            level = program.expressions.current(index, name, span, PLAIN.over(block.alternatives))
            return block.alternatives.axis in level.axes
    return not each and "{" not in index.name and TASK in program.expressions.current(index, name, span, PLAIN).axes


def _fix(program: Program, name: str, index: Index) -> str:
    """The clause that gives each level a variable of its own. A base with no spread of its own stays the base."""
    variable = program.model.randoms[name]
    if index.name == "alternative" and not variable.each:
        return "add `each alternative` to its line"
    call = variable.distribution
    # A base is 0 in a family of variables, as it is here only if both arguments are families with that base.
    based = [
        given
        for given in call.arguments
        if isinstance(given.value, syntax.Name)
        and _is_family(program, given.value)
        and index in program.registry.families[given.value.text].indexes
    ]
    is_zero = index.base and call.function.text != "lognormal" and len(based) == len(call.arguments) == 2
    base = f" base {quoted_label(index.base)}" if index.base and is_zero else ""
    return f"give each level its own draw: add `per {quoted_name(index.name)}{base}` to its line"
