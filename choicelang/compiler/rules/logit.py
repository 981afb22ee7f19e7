"""Multinomial logit."""

from collections.abc import Sequence

from choicelang.compiler.graph import Node
from choicelang.compiler.rules import Rule
from choicelang.compiler.situation import Situation


def log_probability(situation: Situation, picks: Sequence[Node]) -> Node:
    return situation.log_share(situation.utility, situation.available, picks[0])


def inclusive_value(situation: Situation) -> Node:
    return situation.logsum(situation.utility, situation.available)


RULES = [Rule("logit", "logit", log_probability, inclusive_value, formulas=("P[i] = exp(V[i]) / sum(j, exp(V[j]))",))]
