"""Heteroskedastic extreme value: each alternative's Gumbel error has a scale of its own.

Probabilities are integrals over the maximum utility u, by the trapezoid rule. The narrower an alternative's error, the
nearer to the lower end of the range it acts, so the steps grow geometrically from there. The number of points then
grows only with the log of the ratio between the scales, and not at all with the utilities.
"""

import math
from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.algebra import (
    barrier,
    both,
    deferred,
    exp,
    largest,
    less,
    log,
    logsumexp,
    sqrt,
    stop_gradient,
    total,
)
from choicelang.compiler.graph.node import Axis, Node, array
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.parameters import Role
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Situation
from choicelang.frozen import frozen

POINTS = 1024  # enough for scales that differ by a factor of 1e9
GROWTH = 0.05  # of the steps, for few alternatives
OFFSET = 4.0  # the first step is this many growths of the smallest scale


@frozen
class UtilityGrid:
    """Along `axis`, while `inside` holds, u is `lowest + rise`."""

    axis: Axis
    lowest: Node
    rise: Node
    log_weight: Node
    inside: Node

    def standardised(self, situation: Situation) -> Node:
        """(utility - u) / sigma, for each slot."""
        return barrier(barrier(situation.utility - self.lowest) - self.rise) * barrier(1 / situation.arguments["sigma"])

    def hazard(self, situation: Situation, weight: Node | float = 1) -> Node:
        """With a weight of 1, minus the log of the probability that no utility exceeds u."""
        mask = situation.available if self.axis.open else both(situation.available, self.inside)
        return total(situation.alternatives.axis, exp(self.standardised(situation)) * weight, mask)


def _grid(situation: Situation, reference: Node, stored: bool = False) -> UtilityGrid:
    """Points that hold the integral for an alternative whose scale is `reference`, however unlikely it is."""
    slots, available, sigma = situation.alternatives.axis, situation.available, situation.arguments["sigma"]
    ratio = sigma / reference
    # Against one rival, the integrand is a gamma density of shape `ratio` in that rival's hazard.
    lowest = largest(slots, situation.utility - sigma * log(ratio + 7 * sqrt(ratio) + 30), available)
    highest = largest(slots, situation.utility + sigma * log(10 * slots.size / ratio), available) + 26 * reference
    unit = -OFFSET * largest(slots, deferred(-sigma), available)
    growth, axis = GROWTH / (1 + math.log(slots.size) / 7.5), Axis("point", POINTS, open=not stored)
    exponents = growth * np.arange(POINTS)
    rise = barrier(unit * deferred(array(np.expm1(exponents), (axis,))))
    log_weight = log(growth * unit) + deferred(array(exponents, (axis,)))
    return UtilityGrid(axis, lowest, rise, log_weight, less(rise, stop_gradient(highest - lowest)))


def _widest(situation: Situation) -> Node:
    return largest(situation.alternatives.axis, situation.arguments["sigma"], situation.available)


def log_probability(situation: Situation, picks: Sequence[Node]) -> Node:
    sigma = situation.at(situation.arguments["sigma"], picks[0])
    shared = situation.alternatives.worth_sharing(picks[0])
    grid = _grid(situation, _widest(situation) if shared else sigma, shared)
    log_density = situation.at(grid.standardised(situation), picks[0]) - grid.hazard(situation)
    return logsumexp(grid.axis, grid.log_weight + log_density, grid.inside) - log(sigma)


def inclusive_value(situation: Situation) -> Node:
    """The expected maximum utility less Euler's constant, which is the log-sum when every scale is 1."""
    grid = _grid(situation, _widest(situation))
    mass = exp(grid.log_weight - grid.hazard(situation)) * grid.hazard(situation, 1 / situation.arguments["sigma"])
    return grid.lowest + total(grid.axis, grid.rise * mass, grid.inside) - np.euler_gamma


RULES = [
    Rule(
        "hev",
        "heteroskedastic extreme value",
        log_probability,
        inclusive_value,
        (Slot("sigma", Role.SCALE, per_alternative=True),),
        formulas=(
            "h[j] = exp((V[j] - u) / sigma[j])",
            "P[i] = integral(h[i] / sigma[i] * exp(-sum(j, h[j])), u)",
        ),
    )
]
