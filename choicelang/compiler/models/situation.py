"""What a choice rule is given: the alternatives of a task, with their utilities and availability."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property

from choicelang.compiler.graph.algebra import at_most, barrier, element, logsumexp, lookup, position, take
from choicelang.compiler.graph.node import ONE, ZERO, Axis, Node, add, constant, nodes
from choicelang.frozen import frozen

FEW = 16


@frozen(eq=False)
class Alternatives:
    """`axis` runs over a task's slots. `index` says which alternative is in each, and `present` if any is."""

    labels: tuple[str, ...]
    codes: dict[float, int]  # from how the data write an alternative to its index
    axis: Axis
    index: Node
    present: Node = ONE
    positional: bool = False  # whether slot and alternative are the same, as they are in wide layout
    outside: int | None = None  # the alternative with no row and no attributes, if there is one

    @property
    def everyone(self) -> tuple[int, ...]:
        return tuple(range(len(self.labels)))

    @property
    def inside(self) -> tuple[int, ...]:
        """All but the outside alternative: those that a line without labels applies to."""
        return tuple(at for at in self.everyone if at != self.outside)

    def among(self, members: Iterable[int]) -> Node:
        """1 in the slots that hold one of these alternatives."""
        chosen = set(members)
        return ONE if len(chosen) == len(self.labels) else lookup(self.index, [at in chosen for at in self.everyone])

    @cached_property
    def target(self) -> Axis:
        """A second axis over the slots, along which prediction tries each as the one chosen."""
        return Axis("target", self.axis.size, large=self.axis.large)

    @cached_property
    def copy(self) -> Axis:
        """A second axis over the slots, along which values are stored."""
        return Axis("slot", self.axis.size)

    @cached_property
    def rivals(self) -> Axis:
        return Axis("rival", self.axis.size - 1)

    def held_in(self, slot: Node) -> Node:
        return take(self.index, self.axis, slot)

    def worth_sharing(self, slot: Node) -> bool:
        """Whether so many slots are tried in turn that their integrals should share one stored grid."""
        return self.target in slot.axes and self.axis.size > FEW


@frozen(eq=False)
class Groups:
    """Each slot's `rank` among `count` groups. A nest holds a group and the `width` groups before it."""

    rank: Node
    count: int
    width: int = 0

    @property
    def share(self) -> Node:
        """Of an alternative in each of its nests."""
        return constant(1 / (self.width + 1))


@frozen(eq=False)
class Nest:
    """A member is a nest, or the index of an alternative. Shares, lambda and utility have one value in each task.

    A nest with `groups` has no members of its own: it stands for many nests, and is the root's only member.
    """

    name: str
    members: tuple["Nest | int", ...]
    shares: tuple[Node, ...]
    dissimilarity: Node = ONE  # lambda, relative to the root
    utility: Node = ZERO
    groups: Groups | None = None

    @property
    def grouped(self) -> "Nest | None":
        """The member with `groups`, if there is one."""
        first = self.members[0]
        return first if isinstance(first, Nest) and first.groups else None


@frozen(eq=False)
class Consideration:
    """The probability that each slot is considered. It is 1 for all but the `screened` alternatives."""

    screened: tuple[int, ...] = ()
    probability: Node = ONE
    log_probability: Node = ZERO


@frozen(eq=False)
class NormalErrors:
    """The covariance of a probit's errors, and the means to integrate over them.

    A task's available alternatives take the first `places`, in an order of their own. So the integral has no more
    dimensions than the largest choice set needs, and does not depend on the order of rows.
    """

    covariance: Node  # of each pair of alternatives, row by row
    pairs: Axis
    places: Axis
    slots: Node  # the slot at each place
    place: Node  # of each slot
    fineness: int  # multiplies the number of points
    shifts: Sequence[Node] | None = None  # uniform numbers that give each task simulated points of its own

    def between(self, first: Node, second: Node) -> Node:
        """The covariance of two alternatives, given by their indexes."""
        return element(self.covariance, self.pairs, first * math.isqrt(self.pairs.size) + second)

    def slot_at(self, place: Node) -> Node:
        return element(self.slots, self.places, place)


@frozen(eq=False)
class Situation:
    alternatives: Alternatives
    utility: Node
    available: Node  # 1 or 0
    arguments: Mapping[str, Node] = field(default_factory=dict)  # the rule's
    root: Nest | None = None  # if there are nests
    consideration: Consideration = field(default_factory=Consideration)
    groups: Groups | None = None  # of the rule's argument `by`
    errors: NormalErrors | None = None  # if the rule has normal ones

    def at(self, x: Node, slot: Node) -> Node:
        return take(x, self.alternatives.axis, slot)

    def stored(self, x: Node) -> Node:
        """`x`, computed once for each of a few slots, and not again in each loop that reads it."""
        axis, copy = self.alternatives.axis, self.alternatives.copy
        return element(self.at(x, position(copy)), copy, position(axis)) if axis.size <= FEW else x

    def logsum(self, x: Node, mask: Node) -> Node:
        return logsumexp(self.alternatives.axis, x, mask)

    def others(self, slot: Node) -> Node:
        """The slots other than `slot`, along the axis of rivals."""
        place = position(self.alternatives.rivals)
        return place + at_most(slot, place)

    def log_share(self, x: Node, mask: Node, slot: Node) -> Node:
        """The log of exp(x) at `slot` over the sum of exp(x) under `mask`, which must hold at `slot`."""
        alternatives = self.alternatives
        if alternatives.target in slot.axes or alternatives.axis.size < 2 or alternatives.axis.large:
            return self.at(x, slot) - self.logsum(x, mask)
        # Differences from the chosen alternative are formed in the data, and save one exponential.
        others = self.others(slot)
        return -logsumexp(alternatives.rivals, self._gap(x, others, slot), self.at(mask, others), plus_one=True)

    def _gap(self, x: Node, others: Node, slot: Node) -> Node:
        """`x` at `others` less `x` at `slot`, with each estimated power of an attribute taken from its like first.

        Such a power can grow so large that it would round away the other terms, even where its two values cancel.
        """
        axis = self.alternatives.axis
        inside = nodes(x, enter=lambda node: node.active and axis in node.axes)
        if not any(node.op in ("exp", "power") and node.active and axis in node.axes for node in inside):
            return self.at(x, others) - self.at(x, slot)
        if x.op == "add":
            return add(*(self._gap(term, others, slot) for term in x.args))
        for common, own in (x.args, x.args[::-1]) if x.op == "multiply" else ():
            if axis not in common.axes:
                return common * self._gap(own, others, slot)
        return barrier(self.at(x, others) - self.at(x, slot))
