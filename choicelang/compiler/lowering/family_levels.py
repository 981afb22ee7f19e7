"""Expressions that read families, and so have a value for each level: `hour = b_time / b_cost` gives `hour[work]`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.lowering.registry import Index, ParameterFamily
from choicelang.compiler.models.parameters import Parameter
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import error

Levels = dict[str, str]  # a label for each of some indexes


def each_level(expressions: Expressions, root: syntax.Expression) -> Iterator[tuple[list[str], Context]]:
    """The labels of each level for which all the families in `root` have an entry, and the context that reads it.

    An expression without families has one level, with no labels. Classes are no levels, since they are an axis.
    """
    indexes = _open_indexes(expressions, root)
    names = [index.name for index in indexes]
    sparse = [_created(family, names) for family in _families_in(expressions, root) if len(family.indexes) > 1]
    for labels in product(*(index.labels for index in indexes)):
        levels = dict(zip(names, labels, strict=True))
        if all(tuple(levels[name] for name in own) in created for own, created in sparse):
            yield list(labels), PLAIN.at_levels(levels)


def named_levels(expressions: Expressions, name: syntax.Name) -> Levels:
    """What the labels of a random variable, `let` or `derive` settle, as in `b[bolt]`."""
    indexes = _open_indexes(expressions, replace(name, labels=()))
    if not indexes:
        raise error("unknown-label", name.span, f"`{name.span.text}` is not an entry of any family")
    return {indexes[at].name: indexes[at].labels[place] for at, place in _pinned(indexes, name).items()}


def _pinned(indexes: list[Index], name: syntax.Name) -> dict[int, int]:
    return ParameterFamily(Parameter(name.text, name.span), tuple(indexes)).pinned(name)


def _open_indexes(expressions: Expressions, root: syntax.Expression) -> list[Index]:
    """The indexes that no label settles, each with the labels that all its families share."""
    definitions = expressions.model.lets | expressions.model.derived

    @cache
    def of_name(text: str) -> list[Index]:
        if family := _family(expressions, text):
            return list(family.indexes)
        return within(definitions[text].value, text) if text in definitions else []

    def within(expression: syntax.Expression, inside: str = "") -> list[Index]:
        found: dict[str, Index] = {}
        for name in syntax.walk(expression):
            indexes = of_name(name.text) if isinstance(name, syntax.Name) and name.text != inside else []
            pinned = _pinned(indexes, name) if indexes and isinstance(name, syntax.Name) else {}
            for index in (one for at, one in enumerate(indexes) if at not in pinned and one.name != "class"):
                first = found.get(index.name, index)
                found[index.name] = replace(first, labels=tuple(one for one in first.labels if one in index.labels))
        return list(found.values())

    return within(root)


def _family(expressions: Expressions, name: str) -> ParameterFamily | None:
    return expressions.registry.families.get(name) or expressions.random_families.get(name)


def _families_in(expressions: Expressions, root: syntax.Expression) -> list[ParameterFamily]:
    return [one for name in names_in(expressions.model, [root]) if (one := _family(expressions, name.text))]


def _created(family: ParameterFamily, names: list[str]) -> tuple[list[str], set[tuple[str, ...]]]:
    """Those of these indexes that a family has, and the combinations of their labels that have an entry."""
    own = {at: index for at, index in enumerate(family.indexes) if index.name in names}
    created = {tuple(index.labels[key[at]] for at, index in own.items()) for key in family.entries}
    return [index.name for index in own.values()], created
