"""Rules with several picks in a task: rankings, and the best and worst of a set."""

from collections.abc import Sequence
from dataclasses import replace

from choicelang.compiler.graph.algebra import (
    at_most,
    both,
    deferred,
    equal,
    exp,
    less,
    log,
    maximum,
    missing,
    negation,
    position,
    stack,
    total,
    where,
)
from choicelang.compiler.graph.node import Axis, Node, add, constant
from choicelang.compiler.models.rules import Rule, logit
from choicelang.compiler.models.situation import Situation

SMALLEST = 1e-300  # stands in for a probability that rounds to zero


def exploded(situation: Situation, picks: Sequence[Node]) -> Node:
    """One loop serves all the steps. A pick that is missing ends the ranking."""
    alternatives, utility = situation.alternatives, situation.utility
    if len(picks) == 1:
        return logit.log_probability(situation, picks)
    if alternatives.target in picks[-1].axes:
        rest = replace(situation, available=_left(situation, picks[:-1]))
        return exploded(situation, picks[:-1]) + logit.log_probability(rest, picks[-1:])
    if situation.root:
        return _exploded_in_nests(situation, picks)
    steps, rank = Axis("step", len(picks)), _rank(situation, picks)
    step, count = deferred(position(steps)), add(*(negation(missing(pick)) for pick in picks))
    logsum = situation.logsum(utility, both(situation.available, at_most(step, rank)))
    return total(alternatives.axis, utility, less(rank, len(picks))) - total(steps, logsum, less(step, count))


def _exploded_in_nests(situation: Situation, picks: Sequence[Node]) -> Node:
    """A nested logit at each step. Past the end of a ranking the first step stands in, so that all is defined."""
    steps = Axis("step", len(picks))
    pick = stack(steps, picks)
    made = negation(missing(pick))
    left = both(situation.available, at_most(made * position(steps), _rank(situation, picks)))
    return total(steps, logit.log_probability(replace(situation, available=left), [where(made, pick, picks[0])]), made)


def max_difference(situation: Situation, picks: Sequence[Node]) -> Node:
    """The sum over all pairs is the product of two sums over items, less the pairs of an item with itself."""
    utility, available = situation.utility, situation.available
    items = total(situation.alternatives.axis, available)
    of_worst = situation.logsum(-utility, available)
    of_all = situation.logsum(utility, available) + of_worst
    # With n items the product is at least n^2, so the subtraction loses no precision.
    of_pairs = of_all + log(1 - where(less(1, items), items, 0) * exp(-of_all))
    best = situation.at(utility, picks[0])
    if len(picks) == 1:
        with_any = best + of_worst
        found = with_any + log(maximum(1 - exp(-with_any), SMALLEST)) - of_pairs
        return where(less(1, items), found, 0)
    worst = situation.at(utility, where(missing(picks[1]), picks[0], picks[1]))  # missing only beside a lone item
    return best - worst - of_pairs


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
MAXDIFF = ("P[best, worst] = exp(V[best] - V[worst]) / sum(j, sum(k != j, exp(V[j] - V[k])))",)

RULES = [
    Rule(
        "ranked",
        "exploded logit",
        exploded,
        logit.inclusive_value,
        answer="ranking",
        nesting="normalised",
        formulas=RANKED,
    ),
    Rule("best_worst", "best-worst logit", best_then_worst, logit.inclusive_value, answer="pair", formulas=BEST_WORST),
    Rule("maxdiff", "MaxDiff", max_difference, logit.inclusive_value, answer="pair", formulas=MAXDIFF),
]
