"""Two-stage choice: each alternative is considered with some probability, and a rule chooses among those that are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from choicelang.compiler.graph.algebra import (
    apply,
    both,
    deferred,
    exp,
    less,
    logsumexp,
    lookup,
    position,
    total,
    where,
)
from choicelang.compiler.graph.node import Axis, Node
from choicelang.compiler.models import screened_logit
from choicelang.compiler.models.error_terms import log_one_minus_exp
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Situation

MOST_ENUMERATED = 12  # screened alternatives, under any rule but plain logit
ALMOST_ONE = 1 - 2**-53  # keeps the slope of log(1 - q) finite where q is 1
REMOTE_CHANCE = 1e-30  # that any alternative passes the screens


def screened(rule: Rule, plain_logit: bool) -> Rule:
    """The rule applied to the set that was considered, given that this set is not empty."""
    log_joint = screened_logit.log_joint if plain_logit else partial(_log_joint, rule)

    def log_probability(situation: Situation, picks: Sequence[Node]) -> Node:
        return log_joint(situation, picks[0]) - _log_not_empty(situation)

    def inclusive_value(situation: Situation) -> Node:
        assert rule.inclusive_value
        mean = screened_logit.mean_logsum if plain_logit else partial(_mean_over_sets, rule.inclusive_value)
        return mean(situation, _log_not_empty(situation))

    return replace(rule, log_probability=log_probability, inclusive_value=rule.inclusive_value and inclusive_value)


def _log_not_empty(situation: Situation) -> Node:
    considered, available = situation.consideration, situation.available
    log_empty = total(situation.alternatives.axis, _log_passed_over(situation), available)
    remote = less(-REMOTE_CHANCE, log_empty)  # so remote that the probabilities add up, and may underflow
    summed = situation.logsum(considered.log_probability, both(available, remote))
    return where(remote, summed, log_one_minus_exp(-log_empty))


def _log_passed_over(situation: Situation) -> Node:
    return apply("log1p", -ALMOST_ONE * situation.consideration.probability)


def _sets(situation: Situation) -> tuple[Axis, Situation, Node, Node]:
    """An axis over the sets, the situation within each, its log-probability, and whether it can occur."""
    alternatives, considered = situation.alternatives, situation.consideration
    sets = Axis("subset", 2 ** len(considered.screened))
    bits = {member: 0.5**at for at, member in enumerate(considered.screened)}
    shifted = deferred(position(sets)) * lookup(alternatives.index, [bits.get(at, 0) for at in alternatives.everyone])
    # An alternative is left out where its bit of the set's number is 1.
    left_out = apply("floor", shifted) - 2 * apply("floor", 0.5 * shifted)
    within = both(situation.available, less(left_out, 1))
    factors = where(left_out, _log_passed_over(situation), considered.log_probability)
    # Each set counts once: its number has no bits but those of available alternatives.
    values = lookup(alternatives.index, [1 / bits[at] if at in bits else 0 for at in alternatives.everyone])
    distinct = less(position(sets) - 1, total(alternatives.axis, where(left_out, values, 0), situation.available))
    log_weight = total(alternatives.axis, factors, situation.available)
    return sets, replace(situation, available=within), log_weight, distinct


def _log_joint(rule: Rule, situation: Situation, slot: Node) -> Node:
    sets, within, log_weight, distinct = _sets(situation)
    holds_pick = both(distinct, within.at(within.available, slot))
    return logsumexp(sets, log_weight + rule.log_probability(within, [slot]), holds_pick)


def _mean_over_sets(value: Callable[[Situation], Node], situation: Situation, log_not_empty: Node) -> Node:
    sets, within, log_weight, distinct = _sets(situation)
    inhabited = both(distinct, less(0, total(situation.alternatives.axis, within.available)))
    return total(sets, exp(log_weight - log_not_empty) * value(within), inhabited)
