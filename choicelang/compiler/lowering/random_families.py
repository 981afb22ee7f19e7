"""What a `random` line declares: its left-out arguments and, with `per`, a variable for each level."""

import math
from collections.abc import Callable
from dataclasses import replace

from choicelang.compiler.graph.algebra import exp
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.params import indexes_of
from choicelang.compiler.lowering.registry import MOST_PARAMETERS, Index, ParameterFamily
from choicelang.compiler.lowering.unread import UNREAD
from choicelang.compiler.models.arguments import bind, find
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.compiler.models.parameters import Parameter
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error


def declare_variable(expressions: Expressions, name: str, index_for: Callable[[syntax.Word], Index]) -> list[str]:
    """Declare a variable's levels and parameters. Return the names of those that are drawn: itself, or its members."""
    variable, span = expressions.model.randoms[name], expressions.model.declared[name].span
    distribution = find(variable.distribution.function, DISTRIBUTIONS, "distribution")
    indexes = {index.name: index for index in indexes_of(variable.per, index_for)}
    members = [name]
    if levels := tuple(index for index in indexes.values() if index.name != "class"):
        family = expressions.random_families[name] = _family(expressions, Parameter(name, span), levels)
        indexes |= {index.name: index for index in family.indexes}
        members = _drawn(family, {})
    given = bind(variable.distribution, distribution.slots)
    for slot in (slot for slot in distribution.slots if slot.name not in given):
        # Means add up, so the mean of an effects-coded base is implied by those of the others.
        adds_up = slot.name == distribution.location and distribution.outer is not exp
        own = [
            replace(one, base_is_last=False) if one.effects and adds_up else _without_base(one)
            for one in indexes.values()
        ]
        expressions.registry.left_out(name, slot, span, own)
    return members


def correlated_members(expressions: Expressions) -> dict[syntax.Correlate, list[str]]:
    """The variables of each `correlate`, with families written out. A family may have just one, and so no group."""
    groups, taken = {}, set[str]()
    for group in expressions.model.correlations:
        names = []
        for name in group.names:
            family = expressions.random_families.get(name.text) or ParameterFamily(Parameter(name.text, name.span))
            pinned = family.pinned(name)
            members = _drawn(family, pinned) if family.indexes else [name.text]
            if not members:
                message = f"`{name.span.text}` is a base, and so has no draw of its own"
                raise error("correlate-not-random", name.span, message, "leave it out")
            if twice := [member for member in members if member in taken]:
                raise error("repeated", name.span, f"under `correlate`, `{twice[0]}` appears twice", "remove one")
            taken.update(members)
            names += members
        if len(names) > 1:
            groups[group] = names
    return groups


def _family(expressions: Expressions, pattern: Parameter, indexes: tuple[Index, ...]) -> ParameterFamily:
    if math.prod(len(index.labels) for index in indexes) > MOST_PARAMETERS:
        message = f"`{pattern.name}` has more than {MOST_PARAMETERS:,} levels"
        raise error("too-many-dimensions", pattern.span, message, "`per` needs a column with few distinct values")
    family = ParameterFamily(pattern, indexes)
    family.expand()
    family.leave_out(set(expressions.data.recall(UNREAD) or ()))
    if not _drawn(family, {}):
        message = f"`{pattern.name}` has no level but its base, so nothing is left to be random"
        raise error("unused-variable", pattern.span, message, "remove it, or its `base`")
    return family


def _drawn(family: ParameterFamily, pinned: dict[int, int]) -> list[str]:
    keys = (key for key in family.keys(pinned) if not family.is_reference(key) and family.implied_by(key) is None)
    return [family.entries[key].name for key in keys]


def _without_base(index: Index) -> Index:
    plain = replace(index, base=None, effects=False, base_is_last=False)
    return plain.among([label for label in index.labels if label != index.base])
