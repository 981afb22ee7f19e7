"""Multinomial probit: normal errors with a full covariance, given for their differences from the first alternative.

An alternative is chosen if no rival's error exceeds its own by more than its lead in utility. That is an orthant
probability, with a dimension for each rival in the largest choice set.
"""

from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.algebra import (
    apply,
    at_most,
    barrier,
    both,
    element,
    exp,
    logsumexp,
    maximum,
    minimum,
    position,
    sqrt,
    total,
    where,
)
from choicelang.compiler.graph.node import ZERO, Axis, Node, array
from choicelang.compiler.models.orthants import LEAST_VARIANCE, Orthant
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import NormalErrors, Situation

NO_BOUND = 1e3  # in standard deviations, for a rival that is not available


def log_probability(situation: Situation, picks: Sequence[Node]) -> Node:
    errors = _errors(situation)
    place = situation.at(errors.place, picks[0])
    if situation.alternatives.target not in picks[0].axes:
        return _log_chosen(situation, place)
    places, log_chances = _of_all(situation)
    return element(log_chances, places, minimum(place, places.size - 1))


def inclusive_value(situation: Situation) -> Node:
    """The expected maximum utility, by Stein's lemma.

    It is the mean utility of what is chosen, and for each pair the variance of their difference times the density
    with which they tie for the best.
    """
    errors = _errors(situation)
    places, log_chances = _of_all(situation)
    utility, offered = _at_place(situation, position(places))
    size = errors.places.size
    orders = [(i, j, *(k for k in range(size) if k not in (i, j))) for i in range(size) for j in range(i)]
    pairs, rivals = Axis("tie", len(orders)), Axis("rival", size - 1)
    first, second = (array([order[at] for order in orders], (pairs,)) for at in (0, 1))
    orthant, spreads = _against(situation, first, array([order[1:] for order in orders], (pairs, rivals)), rivals)
    others_lose = exp(orthant.given_first().log_probability(fineness=1))  # there are many, and each is small
    tie = element(spreads, rivals, 0) * apply("normal_density", orthant.bounds[0], ZERO) * others_lose
    both_offered = both(_at_place(situation, first)[1], _at_place(situation, second)[1])
    return total(places, exp(log_chances) * barrier(utility), offered) + total(pairs, tie, both_offered)


def _errors(situation: Situation) -> NormalErrors:
    assert situation.errors
    return situation.errors


def _of_all(situation: Situation) -> tuple[Axis, Node]:
    """The log-probability at each place. They are rescaled to sum to 1, which simulated ones do only on average."""
    errors = _errors(situation)
    tried, places = (Axis(name, errors.places.size) for name in ("tried", "place"))
    stored = element(barrier(_log_chosen(situation, position(tried))), tried, position(places))
    return places, barrier(stored - logsumexp(places, stored, _at_place(situation, position(places))[1]))


def _log_chosen(situation: Situation, place: Node) -> Node:
    errors = _errors(situation)
    rivals = Axis("rival", errors.places.size - 1)
    orthant, _ = _against(situation, place, position(rivals) + at_most(place, position(rivals)), rivals)
    return orthant.log_probability(errors.fineness, errors.shifts)


def _at_place(situation: Situation, place: Node) -> tuple[Node, Node]:
    """The utility of the alternative at a place, which is 0 if it is not available, and whether it is."""
    slot = _errors(situation).slot_at(place)
    return situation.at(where(situation.available, situation.utility, 0), slot), situation.at(situation.available, slot)


def _against(situation: Situation, place: Node, others: Node, rivals: Axis) -> tuple[Orthant, Node]:
    """The event that the alternative at `place` beats the `others`, and the spread of its difference from each."""
    errors = _errors(situation)
    own, theirs = (situation.alternatives.held_in(errors.slot_at(at)) for at in (minimum(place, rivals.size), others))

    def covariance(first: Node, second: Node) -> Node:
        """Of two rivals' differences from the alternative itself."""
        of_first, of_own = (barrier(errors.between(x, second) - errors.between(x, own)) for x in (first, own))
        return barrier(of_first - of_own)

    utility, offered = _at_place(situation, others)
    spreads = sqrt(maximum(LEAST_VARIANCE, covariance(theirs, theirs)))
    scales = barrier(where(offered, 1 / spreads, 0))
    lead = barrier(_at_place(situation, minimum(place, rivals.size))[0] - utility)
    bounds = barrier(where(offered, barrier(lead * scales), NO_BOUND))
    entries = Axis("entry", rivals.size * (rivals.size - 1) // 2)
    rows, columns = (array(indexes, (entries,)) for indexes in np.tril_indices(rivals.size, -1))
    covariances = covariance(element(theirs, rivals, rows), element(theirs, rivals, columns))
    correlations = barrier(covariances * element(scales, rivals, rows) * element(scales, rivals, columns))
    triangle = [
        [element(correlations, entries, at * (at - 1) // 2 + to) for to in range(at)] for at in range(rivals.size)
    ]
    return Orthant([element(bounds, rivals, at) for at in range(rivals.size)], triangle), spreads


FORMULAS = (
    "U[j] = V[j] + e[j]",
    "P[i] = Pr(U[i] == max(U))",
    "e = normal(0, cov)",
    "cov[j,k] = sd[j] * sd[k] * corr[j,k]",
)

RULES = [Rule("probit", "multinomial probit", log_probability, inclusive_value, normal_errors=True, formulas=FORMULAS)]
