"""Nests whose members the data decide: one for each group of alternatives, or for each window of adjacent groups."""

import math

from choicelang.compiler.graph.algebra import (
    at_most,
    both,
    deferred,
    element,
    less,
    logsumexp,
    position,
    total,
    where,
)
from choicelang.compiler.graph.node import ZERO, Axis, Node
from choicelang.compiler.models.nest_layers import usable_lambda
from choicelang.compiler.models.situation import Groups, Nest, Situation


class GroupedNesting:
    """As `Nesting`, for one `nest` that stands for many. Nest m holds the groups from m - width to m."""

    def __init__(self, situation: Situation, nest: Nest, groups: Groups, normalised: bool) -> None:
        alternatives, dissimilarity = situation.alternatives, usable_lambda(nest.dissimilarity)
        self._situation, self._width, self._dissimilarity = situation, groups.width, dissimilarity
        self._nests = Axis("nest", groups.count + groups.width + (alternatives.outside is not None))
        inside = alternatives.among(alternatives.inside)
        # The outside alternative is alone in the last nest, where lambda cancels.
        self._first = where(inside, groups.rank, self._nests.size - 1)
        self._last = where(inside, groups.rank + groups.width, self._nests.size - 1)
        worth = situation.utility - inside * math.log(groups.width + 1) if groups.width else situation.utility
        self._worth = worth / dissimilarity if normalised else where(inside, worth, worth / dissimilarity)

        def holds(nest: Node) -> Node:
            return both(situation.available, both(at_most(self._first, nest), at_most(nest, self._last)))

        self._inner = situation.logsum(self._worth, holds(deferred(position(self._nests))))
        inhabited = less(0, total(alternatives.axis, holds(position(self._nests))))
        self.logsums = {0: logsumexp(self._nests, dissimilarity * self._inner, inhabited)}

    def log_probability(self, slot: Node) -> Node:
        """The sum, over the nests that hold an alternative, of the nest's probability times its own there."""
        first, last, worth = (self._situation.at(x, slot) for x in (self._first, self._last, self._worth))
        paths = Axis("path", self._width + 1)
        nest = first + (position(paths) if self._width else ZERO)
        exists = at_most(nest, last)
        inner = element(self._inner, self._nests, where(exists, nest, last) if self._width else first)
        gain = (self._dissimilarity - 1) * inner
        return worth + (logsumexp(paths, gain, exists) if self._width else gain) - self.logsums[0]
