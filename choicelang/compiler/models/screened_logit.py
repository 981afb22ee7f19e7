"""Logit after screening. The sum over all sets is one integral, so its cost is linear in the number of alternatives.

With a = exp(utility), and q the probability of being considered, alternative i is considered and chosen with
probability q_i a_i times the integral over t > 0 of exp(-t a_i) times the product over its rivals of
(1 - q + q exp(-t a)). It is found by the trapezoid rule in s = log t, with utilities measured from an anchor.
"""

import math
from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.algebra import (
    apply,
    at_most,
    barrier,
    both,
    deferred,
    exp,
    largest,
    less,
    log,
    maximum,
    minimum,
    negation,
    position,
    stop_gradient,
    total,
    where,
)
from choicelang.compiler.graph.node import ONE, Axis, Node, array
from choicelang.compiler.models.situation import Situation

STEP, HIGHEST, MARGIN = 0.375, 3.5, 11.5  # each leaves a relative error below 1e-10
WIDEST_GAP = 300.0  # a rival this far above the anchor is as good as infinitely better
POINTS = 1024  # enough for the widest gap
TAIL = 1 / math.expm1(STEP)  # the points beyond the last form a geometric series; this is its sum over that point

Factor = Callable[[Node, Node], Node]  # from the maximum utility at a point, and the weight of the tail there


def log_joint(situation: Situation, slot: Node) -> Node:
    """The log of the probability that the slot is considered and chosen."""
    anchor, integral = _anchored(situation, slot, lambda best, tail: 1 + tail)
    return _log_scale(situation, slot, anchor) + log(integral)


def mean_logsum(situation: Situation, log_not_empty: Node) -> Node:
    """The mean over the sets of the log-sum, which is the mean of the maximum utility less Euler's constant."""
    target = situation.alternatives.target
    slot = position(target)
    anchor, integral = _anchored(situation, slot, lambda best, tail: best + tail * (best + STEP * (1 + TAIL)))
    parts = exp(_log_scale(situation, slot, anchor) - log_not_empty) * integral
    return total(target, parts, situation.at(situation.available, slot)) - np.euler_gamma


def _log_scale(situation: Situation, slot: Node, anchor: Node) -> Node:
    return situation.at(situation.consideration.log_probability + situation.utility, slot) - anchor


def _anchored(situation: Situation, slot: Node, factor: Factor) -> tuple[Node, Node]:
    """The anchor is the best utility that is sure to be in the set. Nothing is left of the integrand far below it."""
    alternatives, utility, available = situation.alternatives, situation.utility, situation.available
    sure = largest(alternatives.axis, utility, both(available, at_most(1, situation.consideration.probability)))
    own = maximum(sure, stop_gradient(situation.at(utility, slot)))
    alone = Axis("point", POINTS, open=True)
    if not alternatives.worth_sharing(slot):
        return own, _integral(situation, slot, own, alone, ONE, factor)
    common = maximum(sure, -largest(alternatives.axis, -utility, available))
    fits = less(largest(alternatives.axis, utility, available) - common, WIDEST_GAP)
    shared = _integral(situation, slot, common, Axis("point", POINTS), fits, factor)
    return where(fits, common, own), where(fits, shared, _integral(situation, slot, own, alone, negation(fits), factor))


def _integral(situation: Situation, slot: Node, anchor: Node, points: Axis, needed: Node, factor: Factor) -> Node:
    slots, available, considered = situation.alternatives.axis, situation.available, situation.consideration.probability
    grid = HIGHEST - STEP * np.arange(POINTS)
    s, t = deferred(array(grid, (points,))), deferred(array(np.exp(grid), (points,)))
    strength = exp(minimum(situation.utility - anchor, WIDEST_GAP))
    lowest = -stop_gradient(log(total(slots, strength, available))) - MARGIN
    inside = both(needed, less(lowest - STEP, s))

    def survival(q: Node, a: Node) -> Node:
        """The probability that an alternative has not been chosen by time t."""
        return barrier(1 - q) + q * exp(-(t * a))

    mask = available if points.open else both(available, inside)
    product = exp(total(slots, apply("log_factor", survival(considered, strength)), mask))
    own_q, own_strength = situation.at(considered, slot), situation.at(strength, slot)
    density = t * exp(-(t * own_strength)) * (product / survival(own_q, own_strength))
    return STEP * total(points, density * factor(anchor - s, TAIL * at_most(s, lowest)), inside)
