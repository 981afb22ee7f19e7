"""Multiple discrete-continuous extreme value (MDCEV): how much of each good is consumed, within a budget.

The situation's arguments have `gamma` and `price` at 1 for the outside good, and also `is_outside`, which marks it.
"""

import math
from collections.abc import Sequence

from choicelang.compiler.graph.algebra import apply, less, log, lookup, total, where
from choicelang.compiler.graph.node import Node
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.parameters import Role
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Situation


def log_density(situation: Situation, answers: Sequence[Node]) -> Node:
    """The log of the density of the amounts that are consumed, times the probability that the others are zero."""
    (amounts,), given, slots = answers, situation.arguments, situation.alternatives.axis
    consumed = less(0, amounts)
    count = total(slots, consumed)
    log_factorial = lookup(count, [math.lgamma(max(goods, 1)) for goods in range(slots.size + 1)])
    # How far each amount must rise for the log of its marginal utility to fall by 1.
    reach = (amounts + where(given["is_outside"], 0, given["gamma"])) / (1 - given["alpha"])
    log_jacobian = log(total(slots, given["price"] * reach, consumed)) - total(slots, _log(reach), consumed)
    appeal = log_marginal_utility(situation, amounts) / given["sigma"]
    log_shares = total(slots, appeal, consumed) - count * situation.logsum(appeal, situation.available)
    return log_jacobian + log_shares - (count - 1) * log(given["sigma"]) + log_factorial


def log_marginal_utility(situation: Situation, amounts: Node) -> Node:
    """The log of the utility of one more unit of money spent on each good, without its error term."""
    gamma, alpha, price, is_outside = (situation.arguments[name] for name in ("gamma", "alpha", "price", "is_outside"))
    satiation = where(is_outside, log(where(is_outside, amounts, 1)), apply("log1p", amounts / gamma))
    found = situation.utility + (alpha - 1) * satiation - log(price)
    # At an amount of zero nothing above would notice an argument that is out of its range.
    for margin in (margin for margin in (gamma, 1 - alpha) if margin.active):
        found = where(less(0, margin), found, math.nan)
    return found


def _log(x: Node) -> Node:
    return log(x) if x.known else apply("log_factor", x)


FORMULAS = (
    "U = sum(j, gamma[j] / alpha[j] * exp(V[j] + sigma * e[j]) * ((x[j] / gamma[j] + 1)^alpha[j] - 1))",
    "W[j] = V[j] + (alpha[j] - 1) * log(x[j] / gamma[j] + 1) - log(price[j])",
    "f[j] = (1 - alpha[j]) / (x[j] + gamma[j])",
    "P[i] = exp(W[i] / sigma) / sum(j, exp(W[j] / sigma))",
    "Pr(x) = factorial(M - 1) / sigma^(M - 1) * sum(i in C, price[i] / f[i]) * prod(i in C, f[i] * P[i])",
)

SLOTS = (
    Slot("gamma", Role.SCALE, per_alternative=True),
    Slot("alpha", default=0, per_alternative=True),
    Slot("sigma", Role.SCALE, default=1),
    Slot("price", Role.SCALE, default=1, per_alternative=True),
    Slot("budget", Role.SCALE, default=math.nan),  # left out, it is what was spent
)

RULES = [
    Rule(
        "mdcev",
        "multiple discrete-continuous extreme value (MDCEV)",
        log_density,
        slots=SLOTS,
        answer="amounts",
        formulas=FORMULAS,
    )
]
