"""`param` statements: new parameters, and refinements of those that other statements estimate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.registry import Index
from choicelang.compiler.models.parameters import Parameter
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import did_you_mean, error


def refuse_column_names(expressions: Expressions) -> None:
    """Refuse a declared name that is also a column. New data may have such a column, which is then not read."""
    model, data = expressions.model, expressions.data
    for name in data.names if data.fitting else ():
        if name in model.declared and name not in model.lets:
            message = f"`{name}` is declared here, but is also a column of {data.name}"
            raise error("name-is-column", model.declared[name].span, message, "give it another name")


def declare_params(expressions: Expressions, index_for: Callable[[syntax.Word], Index]) -> None:
    """Declare or refine what `param` lines name: whole names, then single entries. All else is declared by then."""
    registry = expressions.registry
    pairs = [(name, statement) for statement in expressions.model.params for name in statement.names]
    for name, statement in sorted(pairs, key=lambda pair: len(pair[0].labels)):
        if name.text in registry.error_correlations and not name.labels:
            for entries in (registry.families[member].entries for member in registry.error_correlations[name.text]):
                entries[()] = _refined(expressions, entries[()], statement)
            continue
        found = registry.find(name)
        if "{" in name.text or name.labels and (statement.per or not found):
            message = f"`{name.span.text}` is not an entry of any parameter"
            fix = did_you_mean(name.span.text, registry.families, "declare the plain name, followed by `per ...`")
            raise error("unknown-label", name.span, message, fix)
        if found and name.labels:
            family, pinned = found
            for key in family.keys(pinned):
                family.entries[key] = _refined(expressions, family.entries[key], statement)
            continue
        old = registry.families.pop(name.text) if found else None
        pattern = _refined(expressions, old.pattern if old else Parameter(name.text, name.span), statement)
        registry.declare(pattern, indexes_of(statement.per, index_for) or (old.indexes if old else ()))


def refuse_refined_bases(expressions: Expressions) -> None:
    """An effects-coded base follows from the other entries, so `param` cannot start, bound or fix it."""
    for name in (name for statement in expressions.model.params for name in statement.names if name.labels):
        family, pinned = expressions.registry.find(name) or (None, {})
        for at, place in pinned.items():
            if family and (index := family.indexes[at]).effects and index.labels[place] == index.base:
                message = f"`{name.span.text}` is the base of an effects coding, so it is minus the sum of the others"
                raise error("bad-clause", name.span, message, "make another level the `base`")


def indexes_of(clauses: Sequence[syntax.Per], index_for: Callable[[syntax.Word], Index]) -> list[Index]:
    """The indexes that `per` clauses stand for, with their bases."""
    indexes: list[Index] = []
    for clause in clauses:
        index = index_for(clause.index)
        if any(earlier.name == index.name for earlier in indexes):
            raise error("repeated", clause.span, f"`per {index.name}` appears twice", "remove one of them")
        if clause.base:
            index = replace(index, base=index.labels[index.position(clause.base)], effects=clause.effects)
        elif clause.effects:
            index = replace(index, base=index.labels[-1], effects=True, base_is_last=True)
        indexes.append(index)
    return indexes


def _refined(expressions: Expressions, parameter: Parameter, statement: syntax.Param) -> Parameter:
    if statement.low and statement.high:
        low, high = expressions.number(statement.low), expressions.number(statement.high)
        parameter = replace(parameter, low=max(low, parameter.low), high=min(high, parameter.high))
        if not parameter.low < parameter.high:
            message = f"no value of `{parameter.name}` lies between {parameter.low:g} and {parameter.high:g}"
            raise error("empty-bounds", statement.low.span, message, "put the lower bound first, or use `fixed`")
    if statement.start:
        start = expressions.number(statement.start)
        parameter = replace(parameter, start=start)
        if not (math.isfinite(start) and parameter.low <= start <= parameter.high):
            message = f"`{parameter.name}` must lie between {parameter.low:g} and {parameter.high:g}, not at {start:g}"
            raise error("start-out-of-bounds", statement.start.span, message)
    return replace(parameter, fixed=True, start=parameter.value) if statement.fixed else parameter
