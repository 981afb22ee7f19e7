"""Multinomial logit, and with nests its two nested forms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from choicelang.compiler.graph.algebra import barrier, element, exp, largest, maximum, minimum, total
from choicelang.compiler.graph.node import DRAW, Node
from choicelang.compiler.models.grouping import GroupedNesting
from choicelang.compiler.models.nesting import Nesting
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Nest, Situation

WIDEST_GAP = 1e6  # between utilities


def log_probability(situation: Situation, picks: Sequence[Node], normalised: bool = True) -> Node:
    if root := situation.root:
        if normalised and DRAW in situation.utility.axes:
            situation = _measured_from_best(situation)
        return _nesting(situation, root, normalised).log_probability(picks[0])
    return situation.log_share(situation.utility, situation.available, picks[0])


def probability(situation: Situation, slot: Node) -> Node:
    """Without nests, and without a log. To try every slot then takes one exponential for each, and not two."""
    axis, utility, available = situation.alternatives.axis, barrier(situation.utility), situation.available
    weights = exp(utility - largest(axis, utility, available))
    return element(weights, axis, slot) / total(axis, weights, available)


def inclusive_value(situation: Situation, normalised: bool = True) -> Node:
    if situation.root:
        return _nesting(situation, situation.root, normalised).logsums[0]
    return situation.logsum(situation.utility, situation.available)


def _nesting(situation: Situation, root: Nest, normalised: bool) -> Nesting | GroupedNesting:
    if (nest := root.grouped) and nest.groups:
        return GroupedNesting(situation, nest, nest.groups, normalised)
    return Nesting(situation, root, normalised)


def _measured_from_best(situation: Situation) -> Situation:
    """A far draw of a lognormal makes utilities so large that rounding would give probabilities above 1."""
    utility = situation.stored(situation.utility)
    gaps = utility - largest(situation.alternatives.axis, utility, situation.available)
    return replace(situation, utility=maximum(minimum(gaps, WIDEST_GAP), -WIDEST_GAP))


FORMULAS = ("P[i] = exp(V[i]) / sum(j, exp(V[j]))",)

RULES = [
    Rule("logit", "logit", log_probability, inclusive_value, nesting="normalised", formulas=FORMULAS),
    Rule(
        "nonnormalized",
        "non-normalised nested logit",
        partial(log_probability, normalised=False),
        partial(inclusive_value, normalised=False),
        caveat="The non-normalised form's log-sum is consistent with utility maximisation only with equal lambdas.",
        nesting="non-normalised",
        formulas=FORMULAS,
    ),
]
