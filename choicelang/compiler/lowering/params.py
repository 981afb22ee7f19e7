"""`param` statements: new parameters, and refinements of those that other statements estimate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.registry import Index
from choicelang.compiler.models.parameters import Parameter
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import did_you_mean, error


def declare_params(expressions: Expressions, index_for: Callable[[syntax.Word], Index]) -> None:
    """This comes after all other declarations. Whole names go first, then single entries."""
    registry = expressions.registry
    pairs = [(name, statement) for statement in expressions.model.params for name in statement.names]
    for name, statement in sorted(pairs, key=lambda pair: len(pair[0].labels)):
        found = registry.find(name)
        if "{" in name.text or name.labels and (statement.per or not found):
            message = f"`{name.span.text}` is not an entry of any parameter"
            fix = did_you_mean(name.span.text, registry.families, "declare the plain name, followed by `per ...`")
            raise error("unknown-label", name.span, message, fix)
        if found and name.labels:
            for entry in found[0].matching(found[1]):
                _refine(expressions, entry, statement)
            continue
        old = registry.families.pop(name.text) if found else None
        pattern = old.pattern if old else Parameter(name.text, name.span)
        _refine(expressions, pattern, statement)
        registry.declare(pattern, _indexes(statement.per, index_for) or (old.indexes if old else ()))


def _indexes(clauses: Sequence[syntax.Per], index_for: Callable[[syntax.Word], Index]) -> list[Index]:
    indexes: list[Index] = []
    for clause in clauses:
        index = index_for(clause.index)
        if any(earlier.name == index.name for earlier in indexes):
            raise error("repeated", clause.span, f"`per {index.name}` appears twice", "remove one of them")
        indexes.append(replace(index, base=index.labels[index.position(clause.base)]) if clause.base else index)
    return indexes


def _refine(expressions: Expressions, parameter: Parameter, statement: syntax.Param) -> None:
    if statement.low and statement.high:
        low, high = expressions.number(statement.low), expressions.number(statement.high)
        parameter.low, parameter.high = max(low, parameter.low), min(high, parameter.high)
        if not parameter.low < parameter.high:
            message = f"no value of `{parameter.name}` lies between {parameter.low:g} and {parameter.high:g}"
            raise error("empty-bounds", statement.low.span, message, "put the lower bound first, or use `fixed`")
    if statement.start:
        start = parameter.start = expressions.number(statement.start)
        if not (math.isfinite(start) and parameter.low <= start <= parameter.high):
            message = f"`{parameter.name}` must lie between {parameter.low:g} and {parameter.high:g}, not at {start:g}"
            raise error("start-out-of-bounds", statement.start.span, message)
    if statement.fixed:
        parameter.fixed, parameter.start = True, parameter.value
