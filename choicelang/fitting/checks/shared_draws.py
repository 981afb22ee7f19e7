"""A random variable with a spread for each level of a category, but only one draw for them all."""

import re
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
from choicelang.fitting.checks.usage import argument, unused_name

MOST_LEVELS_WRITTEN = 6  # in a fix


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
    """A variable for each level that is not zero, and a `let` that picks among them."""
    variable = program.model.randoms[name]
    if index.name == "alternative" and not variable.each:
        return "add `each alternative` to its line"
    call = variable.distribution
    indexed = [
        part
        for part in syntax.walk(call)
        if isinstance(part, syntax.Name)
        and _is_family(program, part)
        and any(own.name == index.name for own in program.registry.families[part.text].indexes)
    ]
    written = {level for part in indexed for level in _nonzero_levels(program.registry.families[part.text], index)}
    base_is_zero = call.function.text != "lognormal" and [given.value for given in call.arguments] == indexed
    levels = [level for level in index.labels if level in written or not base_is_zero or len(indexed) == 1]
    suffix = " per class" * variable.per_class + " each task" * bool(variable.each)
    subject = "{alt}" if index.name == "alternative" else quoted_name(index.name)
    lines, terms = [], []
    for level in levels[:MOST_LEVELS_WRITTEN]:
        own = unused_name(program, re.sub(r"\W", "_", f"{name}_{level}"))
        distribution = _at_level(call, indexed, quoted_label(level))
        lines.append(f"`random {own} ~ {'-' * variable.negated}{distribution}{suffix}`")
        terms.append(f'{own} * ({subject} == "{level}")')
    more = ["..."] * (len(levels) > MOST_LEVELS_WRITTEN)
    return (
        f"give each level its own draw: write {', '.join(lines + more)} and `let {name} = {' + '.join(terms + more)}`"
    )


def _at_level(call: syntax.Call, families: list[syntax.Name], label: str) -> str:
    """The text of a distribution, with one entry in place of each of these families."""
    text = call.span.text
    for end in sorted((family.span.end - call.span.start for family in families), reverse=True):
        text = f"{text[:end]}[{label}]{text[end:]}"
    return " ".join(text.split())
