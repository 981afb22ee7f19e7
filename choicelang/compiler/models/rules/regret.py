"""Random regret minimisation, in its classical form. The utility's additive terms are the attributes."""

from collections import defaultdict
from collections.abc import Sequence

from choicelang.compiler.graph.algebra import barrier, element, log_logistic, position, stack, total, where
from choicelang.compiler.graph.node import ZERO, Axis, Node, add, nodes
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Situation


def log_probability(situation: Situation, picks: Sequence[Node]) -> Node:
    slots, found = situation.alternatives.axis, _attributes(situation)
    attributes, rivals = Axis("attribute", len(found)), Axis("rival", slots.size)
    own = stack(attributes, found)
    theirs, offered = (element(x, slots, position(rivals)) for x in (own, situation.available))
    # Minus the regret. Comparing an alternative with itself adds the same to all, which cancels.
    ease = total(rivals, total(attributes, log_logistic(barrier(own - theirs))), offered)
    return situation.log_share(ease, situation.available, picks[0])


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
                return [common * term for term in _terms(varying, slots)]
    return [node]


FORMULAS = (
    "R[i] = sum(j != i, sum(term in V, log(1 + exp(term[j] - term[i]))))",
    "P[i] = exp(-R[i]) / sum(j, exp(-R[j]))",
)

RULES = [Rule("regret", "random regret minimisation", log_probability, formulas=FORMULAS)]
