"""Heteroskedastic extreme value: each alternative's Gumbel error has a scale of its own.

Probabilities are integrals over the maximum utility u, by the trapezoid rule. The narrower an alternative's error, the
nearer to the lower end of the range it acts, so the steps grow geometrically from there. Past the widest error only a
smooth tail is left, and they grow much faster. The number of points then grows only with the log of the ratio between
the scales, and not at all with the utilities.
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
    total,
)
from choicelang.compiler.graph.node import Array, Axis, Node, array
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.parameters import Role
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Situation
from choicelang.frozen import frozen

POINTS = 1024  # enough for scales that differ by a factor of 1e9
# These give the fewest points that keep a log-probability within 2e-10, over random utilities and scales.
STEP = 0.34  # where an alternative acts, in units of its scale
OFFSET = 2.44  # the points would converge this many of the smallest scale below the range
BODY = (
    1.06  # the tail starts this many of the largest scale, plus the log of the number of alternatives, into the range
)
TAIL_SIZE = 0.29
TAIL_GROWTH = 0.42
REACH = 25.0  # where the range ends, measured like BODY
MEAN_REACH = 32.0  # the same for a mean, whose integrand dies away more slowly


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
        at_lowest, change = self._parts(situation)
        return at_lowest + change

    def hazard(self, situation: Situation, weight: Node | float = 1) -> Node:
        """With a weight of 1, minus the log of the probability that no utility exceeds u."""
        mask = situation.available if self.axis.open else both(situation.available, self.inside)
        at_lowest, change = map(exp, self._parts(situation))
        return total(situation.alternatives.axis, at_lowest * change * weight, mask)

    def _parts(self, situation: Situation) -> tuple[Node, Node]:
        """One is the same at all points, and the other for all utilities. Neither's exponential can overflow."""
        precision = barrier(1 / situation.arguments["sigma"])
        return barrier(barrier(situation.utility - self.lowest) * precision), -self.rise * precision


def _grid(situation: Situation, reference: Node, reach: float = REACH, stored: bool = False) -> UtilityGrid:
    """Points that hold the integral for an alternative whose scale is `reference`, however unlikely it is."""
    slots, available, sigma = situation.alternatives.axis, situation.available, situation.arguments["sigma"]
    ratio = sigma / reference
    # Against one rival, the integrand is a gamma density of shape `ratio` in that rival's hazard.
    lowest = largest(slots, situation.utility - sigma * log(ratio + 6 * sqrt(ratio) + 21), available)
    widest = _widest(situation)
    narrowest = -largest(slots, deferred(-sigma), available)
    axis = Axis("point", POINTS, open=not stored)
    heights, steps = _descent(slots.size, reach)
    rise = barrier(widest * deferred(array(heights, (axis,))) - OFFSET * narrowest)
    log_weight = log(widest) + deferred(array(np.log(steps), (axis,)))
    return UtilityGrid(axis, lowest, rise, log_weight, less(0, rise))


def _descent(alternatives: int, reach: float) -> tuple[Array, Array]:
    """Heights that fall from the top of the range towards zero, and their steps, in units of the largest scale."""
    start = OFFSET + math.log(alternatives)
    growth = STEP / (start + BODY)
    top = math.ceil(math.log((start + reach) / TAIL_SIZE) / TAIL_GROWTH)
    places = np.arange(top, -POINTS, -1)
    body = (start + BODY) * np.exp(growth * places)
    tail = TAIL_SIZE * np.exp(TAIL_GROWTH * places)
    first = np.flatnonzero(body + tail > start + reach)[-1]
    kept = slice(first, first + POINTS)
    return (body + tail)[kept], (growth * body + TAIL_GROWTH * tail)[kept]


def _widest(situation: Situation) -> Node:
    return largest(situation.alternatives.axis, situation.arguments["sigma"], situation.available)


def log_probability(situation: Situation, picks: Sequence[Node]) -> Node:
    sigma = situation.at(situation.arguments["sigma"], picks[0])
    shared = situation.alternatives.worth_sharing(picks[0])
    grid = _grid(situation, _widest(situation) if shared else sigma, stored=shared)
    log_density = situation.at(grid.standardised(situation), picks[0]) - grid.hazard(situation)
    return logsumexp(grid.axis, grid.log_weight + log_density, grid.inside) - log(sigma)


def inclusive_value(situation: Situation) -> Node:
    """The expected maximum utility less Euler's constant, which is the log-sum when every scale is 1."""
    grid = _grid(situation, _widest(situation), MEAN_REACH)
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
