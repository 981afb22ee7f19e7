"""Nested and cross-nested logit of any depth. The nests at one depth share a loop, so more nests need no more code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from choicelang.compiler.algebra import both, element, late, less, log, logsumexp, position, stack, total, where
from choicelang.compiler.graph import ONE, ZERO, Axis, Node, add, array, constant
from choicelang.compiler.situation import Alternatives, Nest, Situation

LEAST_SHARE = 1e-300  # added to each share, so that an estimate of zero has a finite log and the right slope
NONE = -1


@dataclass(frozen=True)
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
        given = stack(self.axis, [nest.dissimilarity for nest in nests])
        self.dissimilarity = given if given.known else where(less(0, given), given, np.nan)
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

    def contents(self, alternatives: Alternatives) -> tuple[Axis, Links, Node]:
        """An axis along each nest's members, the links to them, and the slots of those that are alternatives."""
        own: list[list[int]] = [[] for _ in range(self.axis.size)]
        by_label = np.full((self.axis.size, len(alternatives.labels)), NONE)
        for link, (nest, member) in enumerate(zip(self.parents, self.members, strict=True)):
            if alternatives.positional or isinstance(member, Nest):
                own[nest].append(link)
            else:
                by_label[nest, member] = link
        table, row = _padded(own), position(self.axis) if self.axis.size > 1 else ZERO
        if (by_label == NONE).all():
            axis = Axis("member", table.shape[1])
            slots = np.array([0 if isinstance(member, Nest) else member for member in self.members])[table]
            return axis, self.links(table, row, position(axis)), _entries(slots, row, position(axis))
        # Any slot may hold a member, so each nest looks at them all, after its inner nests.
        inner = table.shape[1]
        axis = Axis("member", inner + alternatives.axis.size)
        slot = array((np.arange(axis.size) - inner).clip(0), (axis,))
        column = where(less(position(axis), inner), position(axis), inner + _label(alternatives, slot))
        return axis, self.links(np.hstack([table, by_label]), row, column), slot


class Nesting:
    """`logsums[depth]` runs along that layer's nests. The first is the root's, which is the inclusive value."""

    def __init__(self, situation: Situation, root: Nest, normalised: bool) -> None:
        self.situation, self.layers = situation, [Layer([root], normalised)]
        while children := self.layers[-1].children:
            self.layers.append(Layer(children, normalised))
        self.logsums: dict[int, Node] = {}
        inhabited, below = ZERO, self.layers[-1].axis
        for depth, layer in reversed(list(enumerate(self.layers))):
            members, links, slot = layer.contents(situation.alternatives)
            available = where(
                links.is_nest, element(inhabited, below, links.child), situation.at(situation.available, slot)
            )
            mask = both(layer.carries(links), available)
            self.logsums[depth] = logsumexp(members, layer.sharpness * self._worth(depth, links, slot), mask)
            inhabited, below = less(0, total(members, mask)), layer.axis

    def log_probability(self, slot: Node) -> Node:
        """The sum, over the paths to an alternative, of the product of the conditional probabilities along each."""
        tables, label = self._paths(), _label(self.situation.alternatives, slot)
        paths = Axis("path", tables.shape[2])
        steps, passable = [], ONE
        for depth, (layer, table) in enumerate(zip(self.layers, tables, strict=True)):
            links = layer.links(table, label, position(paths) if paths.size > 1 else ZERO)
            sharpness, logsum = (element(x, layer.axis, links.nest) for x in (layer.sharpness, self.logsums[depth]))
            steps.append(where(late(links.exists), sharpness * self._worth(depth, links, slot) - logsum, 0))
            passable = both(passable, where(links.exists, layer.carries(links), depth > 0))
        return logsumexp(paths, add(*steps), passable) if paths.size > 1 else add(*steps)

    def _worth(self, depth: int, links: Links, slot: Node) -> Node:
        """What a member brings to its nest: its utility or inclusive value, and the log of its share."""
        layer, situation = self.layers[depth], self.situation
        worth = element(situation.utility, situation.alternatives.axis, slot)
        if layer.children:
            below = self.layers[depth + 1]
            parts = below.dissimilarity, self.logsums[depth + 1], below.utility
            dissimilarity, logsum, utility = (element(part, below.axis, links.child) for part in parts)
            # A plain condition would become a factor of 0 or 1, which cannot hide an empty nest's -inf.
            worth = where(late(links.is_nest), dissimilarity * logsum + utility, worth)
        return worth + element(layer.log_shares, layer.share_axis, links.share)

    def _paths(self) -> np.ndarray:
        """The link taken at each depth, as [depth, alternative, path]."""
        found: list[list[list[int]]] = [[] for _ in self.situation.alternatives.labels]
        routes: list[list[int]] = [[]]
        for layer in self.layers:
            above, routes = routes, []
            for link, (nest, member) in enumerate(zip(layer.parents, layer.members, strict=True)):
                (routes if isinstance(member, Nest) else found[member]).append([*above[nest], link])
        tables = np.full((len(self.layers), len(found), max(map(len, found))), NONE)
        for alternative, paths in enumerate(found):
            for at, path in enumerate(paths):
                tables[: len(path), alternative, at] = path
        return tables


def _label(alternatives: Alternatives, slot: Node) -> Node:
    return element(alternatives.index, alternatives.axis, slot)


def _padded(rows: list[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([row + [NONE] * (width - len(row)) for row in rows], int)


def _entries(table: np.ndarray, rows: Node, columns: Node) -> Node:
    """`table[rows, columns]`, for known indexes. It is a constant if it can be, so that it leaves no code."""
    if (table == table.flat[0]).all():
        return constant(table.flat[0])
    cells = Axis("entry", table.size)
    return element(array(table.ravel(), (cells,)), cells, rows * table.shape[1] + columns)
