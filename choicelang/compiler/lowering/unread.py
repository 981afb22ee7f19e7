"""The entries of a family that the likelihood never reads, such as a level that only the "none" row has."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from choicelang.compiler.graph.algebra import where
from choicelang.compiler.graph.distinct import values_taken
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.lookups import is_crossed
from choicelang.compiler.graph.node import ONE, Node, nodes, substitute
from choicelang.compiler.lowering.dataset import first_where
from choicelang.compiler.lowering.demands import where_needed
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.registry import ParameterFamily
from choicelang.dsl import syntax

UNREAD = "unread entries"  # their key in a fit's coding


def leave_out_unread(expressions: Expressions) -> None:
    """Drop the entries that the fit found to be unread, before the parameters are numbered."""
    if unread := set(expressions.data.recall(UNREAD) or ()):
        for family in expressions.registry.families.values():
            family.leave_out(unread)


def find_unread(expressions: Expressions) -> list[str]:
    """The names of the entries that no row reads, other than a base and those that the model names.

    A fixed family is left whole, since it costs nothing. So is one that is not read at all, for the checks to report.
    """
    registry = expressions.registry
    families = [family for family in registry.families.values() if _has_levels(family) and not family.pattern.fixed]
    candidates = {registry.numbers[entry.name] for family in families for entry in family.entries.values()}
    read = _read_among(expressions, candidates) if candidates else set()
    is_read = {name for name, at in registry.numbers.items() if at in read} | _random_levels_read(expressions)
    unread = []
    for family in (*families, *expressions.random_families.values()):
        keys = [key for key, entry in family.entries.items() if entry.name in is_read]
        if 0 < len(keys) < len(family.entries):
            kept = {_level(family, key) for key in (*keys, *_named(expressions, family))}
            unread += [entry.name for key, entry in family.entries.items() if _level(family, key) not in kept]
    return unread


def _random_levels_read(expressions: Expressions) -> set[str]:
    """The variables of random families that some row reads."""
    terms, read = expressions.level_terms, set[str]()
    for root, asked in dict.fromkeys(expressions.needed) if terms else ():
        for term, mask in where_needed(root, asked, terms):
            if terms[term] not in read and first_where(expressions.data, where(mask, term.args[1], 0)) is not None:
                read.add(terms[term])
    return read


def _has_levels(family: ParameterFamily) -> bool:
    return any(index.name != "class" for index in family.indexes)


def _level(family: ParameterFamily, key: tuple[int, ...]) -> tuple[int, ...]:
    """An entry's labels without its class, since every class has the same entries."""
    return tuple(at for at, index in zip(key, family.indexes, strict=True) if index.name != "class")


def _named(expressions: Expressions, family: ParameterFamily) -> Iterator[tuple[int, ...]]:
    """The keys of the entries at a base, and of those that the model writes with a label."""
    bases = {at: index for at, index in enumerate(family.indexes) if not index.base_is_last}
    pins = [{at: index.labels.index(index.base)} for at, index in bases.items() if index.base]
    for node in (node for statement in expressions.model.statements for node in syntax.walk(statement)):
        if isinstance(node, syntax.Name) and node.labels and node.text == family.pattern.name:
            pins.append(family.pinned(node))
    for pinned in pins:
        if any(family.indexes[at].name != "class" for at in pinned):
            yield from family.keys(pinned)


def _read_among(expressions: Expressions, candidates: set[int]) -> set[int]:
    """The parameters that some row reads, in a branch that it takes and an alternative that is available."""
    registry, panel = expressions.registry, expressions.data.panel

    @cache
    def occurring(level: Node, mask: Node) -> set[int]:
        read = where(mask, level, np.nan)
        values = values_taken(read, panel) if is_crossed(read) else evaluate(read, panel)
        return set(np.flatnonzero(np.bincount(values[values >= 0].astype(int))).tolist())

    @cache
    def numbers(index: Node) -> set[int]:
        return candidates & occurring(index, ONE)

    def entry_in(node: Node) -> Node | None:
        """The entry that a node is, or multiplies by its dummy."""
        entry = node.args[0] if node.op == "multiply" and node.args[1] in registry.dummies else node
        return entry if entry.op == "element" and entry.args[0] is registry.vector else None

    read: set[int] = set()
    for root, asked in dict.fromkeys(expressions.needed):
        # An effects-coded base is made of all the other entries, but reading it does not make them needed.
        root = substitute(root, registry.implied) if registry.implied else root
        graph = nodes(root, enter=lambda node: not node.known)
        uses = {node: entry for node in graph if (entry := entry_in(node)) and numbers(entry.args[1]) - read}
        for node, mask in where_needed(root, asked, uses, nested=False):
            if node is uses[node]:
                read |= occurring(node.args[1], mask)
            elif (dummy := node.args[1]).args[1].detail in occurring(dummy.args[0], mask):
                read |= numbers(uses[node].args[1])
    return read
