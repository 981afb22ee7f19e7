"""The nests at one depth of a tree, as tables that a loop can read."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from choicelang.compiler.graph.algebra import both, element, less, log, maximum, position, stack, where
from choicelang.compiler.graph.node import DRAW, ONE, ZERO, Axis, Node, array, constant
from choicelang.compiler.models.situation import FEW, Alternatives, Nest
from choicelang.frozen import frozen

LEAST_SHARE = 1e-40  # added to each share, so that an estimate of zero has a finite log and slope
LEAST_DRAWN_LAMBDA = 1e-8  # a far draw of a smaller one would magnify rounding into probabilities above 1
NONE = -1


@frozen
class Links:
    """Known nodes that describe links from nests to members. Where there is no such link, they describe the first."""

    exists: Node
    nest: Node
    is_nest: Node  # whether the member is one
    child: Node  # if so, its place in the next layer
    share: Node  # its place among the layer's distinct shares


class Layer:
    """The nests at one depth, and the links to their members. A nest with several parents has a copy under each."""

    def __init__(self, nests: Sequence[Nest], normalised: bool) -> None:
        self.axis = Axis("nest", len(nests))
        self.parents = [at for at, nest in enumerate(nests) for _ in nest.members]
        self.members = [member for nest in nests for member in nest.members]
        self.children = [member for member in self.members if isinstance(member, Nest)]
        self.dissimilarity = usable_lambda(stack(self.axis, [nest.dissimilarity for nest in nests]))
        self.sharpness = 1 / self.dissimilarity if normalised else ONE
        self.utility = stack(self.axis, [nest.utility for nest in nests])
        shares = [share for nest in nests for share in nest.shares]
        distinct = {share: at for at, share in enumerate(dict.fromkeys(shares))}
        self.share_axis, self.share_places = Axis("share", len(distinct)), [distinct[share] for share in shares]
        self.log_shares = log(stack(self.share_axis, list(distinct)) + LEAST_SHARE)
        self.positive_shares = stack(self.share_axis, [less(0, share) if share.known else ONE for share in distinct])

    def links(self, table: ArrayLike, rows: Node, columns: Node) -> Links:
        """The links whose numbers stand at these places of a table."""
        numbers = np.asarray(table)
        is_nest = np.array([isinstance(member, Nest) for member in self.members])
        facts = self.parents, is_nest, (is_nest.cumsum() - 1).clip(0), self.share_places
        found = (np.asarray(fact)[np.where(numbers == NONE, numbers.max(), numbers)] for fact in facts)
        return Links(*(_entries(fact, rows, columns) for fact in (numbers != NONE, *found)))

    def carries(self, links: Links) -> Node:
        """Whether the links exist, and have a share that the data do not make zero."""
        return both(links.exists, element(self.positive_shares, self.share_axis, links.share))

    def contents(self, alternatives: Alternatives, row: Node) -> tuple[Axis, Links, Node]:
        """For the nest at `row`: an axis along its members, the links to them, and the alternatives' slots."""
        own: list[list[int]] = [[] for _ in range(self.axis.size)]
        by_label = np.full((self.axis.size, len(alternatives.labels)), NONE)
        for link, (nest, member) in enumerate(zip(self.parents, self.members, strict=True)):
            if alternatives.positional or isinstance(member, Nest):
                own[nest].append(link)
            else:
                by_label[nest, member] = link
        if row.op == "constant":
            at = int(row.detail)
            own, by_label, row = own[at : at + 1], by_label[at : at + 1], ZERO
        table = _padded(own)
        if (by_label == NONE).all():
            axis = Axis("member", table.shape[1], large=alternatives.axis.large and table.size > FEW)
            slots = np.array([0 if isinstance(member, Nest) else member for member in self.members])[table]
            return axis, self.links(table, row, position(axis)), _entries(slots, row, position(axis))
        # Any slot may hold a member, so each nest looks at them all, after its inner nests.
        inner = table.shape[1]
        axis = Axis("member", inner + alternatives.axis.size)
        slot = array((np.arange(axis.size) - inner).clip(0), (axis,))
        column = where(less(position(axis), inner), position(axis), inner + alternatives.held_in(slot))
        return axis, self.links(np.hstack([table, by_label]), row, column), slot


def usable_lambda(given: Node) -> Node:
    """A lambda as formulas may divide by it. It is missing where it is not positive."""
    floored = maximum(given, LEAST_DRAWN_LAMBDA) if DRAW in given.axes else given
    return given if given.known else where(less(0, given), floored, np.nan)


def _padded(rows: list[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([row + [NONE] * (width - len(row)) for row in rows], int)


def _entries(table: np.ndarray, rows: Node, columns: Node) -> Node:
    """`table[rows, columns]`, for known indexes. It is a constant if it can be, so that it leaves no code."""
    if (table == table.flat[0]).all():
        return constant(table.flat[0])
    cells = Axis("entry", table.size)
    return element(array(table.ravel(), (cells,)), cells, rows * table.shape[1] + columns)
