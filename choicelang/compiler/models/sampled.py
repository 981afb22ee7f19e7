"""The probability of a choice, given the sample of alternatives that was drawn beside it.

For logit this is exact (McFadden, 1978). With nests, each nest's log-sum is estimated from a second sample that does
not depend on the choice (Guevara and Ben-Akiva, 2013).
"""

from collections.abc import Sequence

from choicelang.compiler.graph.algebra import at_most, deferred, element, logsumexp, maximum, stack, where
from choicelang.compiler.graph.node import ONE, Axis, Node
from choicelang.compiler.models.nest_layers import usable_lambda
from choicelang.compiler.models.situation import Nest, Situation
from choicelang.frozen import frozen


@frozen(eq=False)
class DrawnSlots:
    """Slots drawn with replacement along `axis`. Each slot's chance in a draw is proportional to exp(`log_weight`)."""

    axis: Axis
    slots: Node
    log_weight: Node


@frozen(eq=False)
class DrawnMembers:
    """Along `axis`, a sample of slots from each of the `nests`. One that `exists` stands for exp(`log_expansion`).

    `nest_of` gives each slot's position along `nest_axis`, or -1 if it is in no nest.
    """

    nests: Sequence[Nest]
    nest_axis: Axis
    nest_of: Node
    axis: Axis
    slots: Node
    exists: Node
    log_expansion: Node


def log_probability_in_sample(
    situation: Situation, pick: Node, drawn: DrawnSlots, members: DrawnMembers | None = None, normalised: bool = True
) -> Node:
    """A logit among the chosen slot and the drawn ones, each less the log of its chance of being drawn."""

    def index(slot: Node) -> Node:
        utility = situation.at(situation.utility, slot)
        if members:
            utility = _within_nests(situation, members, normalised, slot, utility)
        return utility - situation.at(drawn.log_weight, slot)

    return -logsumexp(drawn.axis, index(drawn.slots) - index(pick), plus_one=True)


def _within_nests(situation: Situation, members: DrawnMembers, normalised: bool, slot: Node, utility: Node) -> Node:
    """The log of a slot's probability under nested logit, up to a term that all slots share."""
    nests = members.nest_axis
    dissimilarity = usable_lambda(stack(nests, [nest.dissimilarity for nest in members.nests]))
    sharpness = 1 / dissimilarity if normalised else ONE
    terms = sharpness * situation.at(situation.utility, members.slots) + members.log_expansion
    gain = (dissimilarity - 1) * logsumexp(members.axis, terms, members.exists)
    gain += stack(nests, [nest.utility for nest in members.nests])
    nest = situation.at(members.nest_of, slot)
    own_sharpness, own_gain = (element(x, nests, maximum(nest, 0)) for x in (sharpness, gain))
    # A plain condition would become a factor of 0 or 1, which cannot hide an empty nest's infinite gain.
    return where(deferred(at_most(0, nest)), own_sharpness * utility + own_gain, utility)
