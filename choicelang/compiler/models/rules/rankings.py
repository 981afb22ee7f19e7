"""Rules with several picks in a task, each a logit over the alternatives that are left."""

from collections.abc import Sequence

from choicelang.compiler.graph.algebra import (
    at_most,
    both,
    deferred,
    equal,
    less,
    missing,
    negation,
    position,
    total,
    where,
)
from choicelang.compiler.graph.node import Axis, Node, add, constant
from choicelang.compiler.models.rules import Rule, logit
from choicelang.compiler.models.situation import Situation


def exploded(situation: Situation, picks: Sequence[Node]) -> Node:
    """One loop serves all the steps. A pick that is missing ends the ranking."""
    alternatives, utility = situation.alternatives, situation.utility
    if len(picks) == 1:
        return logit.log_probability(situation, picks)
    if alternatives.target in picks[-1].axes:
        return exploded(situation, picks[:-1]) + situation.log_share(utility, _left(situation, picks[:-1]), picks[-1])
    steps, rank = Axis("step", len(picks)), _rank(situation, picks)
    step, count = deferred(position(steps)), add(*(negation(missing(pick)) for pick in picks))
    logsum = situation.logsum(utility, both(situation.available, at_most(step, rank)))
    return total(alternatives.axis, utility, less(rank, len(picks))) - total(steps, logsum, less(step, count))


def best_then_worst(situation: Situation, picks: Sequence[Node]) -> Node:
    best = logit.log_probability(situation, picks)
    if len(picks) == 1:
        return best
    return best + where(
        missing(picks[1]), 0, situation.log_share(-situation.utility, _left(situation, picks[:1]), picks[1])
    )


def _rank(situation: Situation, picks: Sequence[Node]) -> Node:
    """The step at which each slot is picked; for the others, the number of steps."""
    rank, slot = constant(len(picks)), position(situation.alternatives.axis)
    for step, pick in enumerate(picks):
        rank = where(both(negation(missing(pick)), equal(slot, pick)), step, rank)
    return rank


def _left(situation: Situation, picks: Sequence[Node]) -> Node:
    return both(situation.available, equal(_rank(situation, picks), len(picks)))


RANKED = ("P[ranking] = prod(step, exp(V[picked]) / sum(j in unpicked, exp(V[j])))",)
BEST_WORST = (
    "P[best] = exp(V[best]) / sum(j, exp(V[j]))",
    "P[best, worst] = P[best] * (exp(-V[worst]) / sum(j != best, exp(-V[j])))",
)

RULES = [
    Rule("ranked", "exploded logit", exploded, logit.inclusive_value, answer="ranking", formulas=RANKED),
    Rule("best_worst", "best-worst logit", best_then_worst, logit.inclusive_value, answer="pair", formulas=BEST_WORST),
]
