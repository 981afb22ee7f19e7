"""Random regret minimisation, in its classical form. The utility's additive terms are the attributes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.algebra import (
    apply,
    at_most,
    barrier,
    element,
    exp,
    less,
    log_logistic,
    lookup,
    position,
    stack,
    total,
    where,
)
from choicelang.compiler.graph.node import ZERO, Axis, Node, add, array, nodes
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Situation

MOST_PAIRED = 12  # alternatives; beyond it, differences for each pair would take much more memory than the data


def log_probability(situation: Situation, picks: Sequence[Node]) -> Node:
    found = _attributes(situation)
    attributes = Axis("attribute", len(found))
    minus_regret = _by_pairs if 1 < situation.alternatives.axis.size <= MOST_PAIRED else _by_rivals
    ease = minus_regret(situation, attributes, stack(attributes, found))
    return situation.log_share(ease, situation.available, picks[0])


def _by_rivals(situation: Situation, attributes: Axis, own: Node) -> Node:
    """Minus the regret. Comparing an alternative with itself adds the same to all, which cancels."""
    slots = situation.alternatives.axis
    rivals = Axis("rival", slots.size)
    theirs, offered = (element(x, slots, position(rivals)) for x in (own, situation.available))
    return total(rivals, total(attributes, log_logistic(barrier(own - theirs))), offered)


def _by_pairs(situation: Situation, attributes: Axis, own: Node) -> Node:
    """The same up to a constant, with one exponential for both alternatives of a pair.

    The regret log(1 + exp(d)) is d / 2 plus log(2 cosh(d / 2)). The second part is the same for d and -d, and the first
    adds up to a multiple of the utility.
    """
    slots, available = situation.alternatives.axis, situation.available
    members = np.triu_indices(slots.size, 1)
    pairs = Axis("pair", len(members[0]))
    first, second = (situation.at(own, array(member, (pairs,))) for member in members)
    difference = barrier(first - second)
    distance = barrier(where(less(difference, 0), -1, 1) * difference)
    log_cosh = total(attributes, distance / 2 + apply("log_factor", 1 + exp(-distance)))

    numbers = np.zeros((slots.size, slots.size))
    numbers[members] = numbers[members[::-1]] = np.arange(pairs.size)
    opponents = Axis("opponent", slots.size - 1)
    opponent = position(opponents) + at_most(position(slots), position(opponents))
    pair = lookup(position(slots) * slots.size + opponent, numbers.ravel().tolist())
    shared = total(opponents, element(log_cosh, pairs, pair), situation.at(available, opponent))
    return total(slots, available) / 2 * situation.utility - shared


def _attributes(situation: Situation) -> list[Node]:
    """Terms with the same coefficients are one attribute, even if they stand in different `utility` lines."""
    groups = defaultdict(list)
    for term in _terms(situation.utility, situation.alternatives.axis):
        parts = nodes(term, enter=lambda node: not node.known and node.op != "element")
        groups[frozenset(part for part in parts if part.op == "element" and not part.known)].append(term)
    return [add(*terms) for terms in groups.values()]


def _terms(node: Node, slots: Axis) -> list[Node]:
    if node.known:
        return [node]
    if node.op == "add":
        return [term for arg in node.args for term in _terms(arg, slots)]
    if node.op == "where" and node.args[2] is ZERO:
        return [where(node.args[0], term, 0) for term in _terms(node.args[1], slots)]
    if node.op == "multiply":
        for common, varying in (node.args, node.args[::-1]):
            if slots in varying.axes and slots not in common.axes:
                return [_whole(common) * term for term in _terms(varying, slots)]
    return [node]


def _whole(coefficient: Node) -> Node:
    """Keep a coefficient in one piece, to be computed once for all of a person's tasks."""
    return coefficient if coefficient.known else barrier(coefficient)


FORMULAS = (
    "R[i] = sum(j != i, sum(term in V, log(1 + exp(term[j] - term[i]))))",
    "P[i] = exp(-R[i]) / sum(j, exp(-R[j]))",
)

RULES = [Rule("regret", "random regret minimisation", log_probability, formulas=FORMULAS)]
