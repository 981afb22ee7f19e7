"""Nested and cross-nested logit of any depth. Many nests at one depth share a loop, and so need no more code."""

import numpy as np

from choicelang.compiler.graph.algebra import both, deferred, element, less, logsumexp, position, stack, total, where
from choicelang.compiler.graph.node import ONE, ZERO, Axis, Node, add, constant, make
from choicelang.compiler.models.nest_layers import NONE, Layer, Links
from choicelang.compiler.models.situation import Nest, Situation

WRITTEN_OUT, MANY = 3, 16  # numbers of nests in a layer


class Nesting:
    """`logsums[depth]` runs along that layer's nests. The first is the root's, which is the inclusive value."""

    def __init__(self, situation: Situation, root: Nest, normalised: bool) -> None:
        self.situation, self.layers = situation, [Layer([root], normalised)]
        while children := self.layers[-1].children:
            self.layers.append(Layer(children, normalised))
        self.logsums: dict[int, Node] = {}
        self._inhabited: dict[int, Node] = {}
        for depth, layer in reversed(list(enumerate(self.layers))):
            # A loop over nests is run again in the reverse sweep, so a few nests are faster written out.
            rows = map(constant, range(layer.axis.size)) if layer.axis.size <= WRITTEN_OUT else [position(layer.axis)]
            logsums, inhabited = zip(*(self._logsum(depth, row) for row in rows), strict=True)
            self.logsums[depth] = make("stack", logsums, layer.axis) if len(logsums) > 1 else logsums[0]
            self._inhabited[depth] = stack(layer.axis, inhabited)

    def _logsum(self, depth: int, row: Node) -> tuple[Node, Node]:
        """That of the nest at `row` of a layer, and whether anything in the nest is available."""
        layer, situation = self.layers[depth], self.situation
        members, links, slot = layer.contents(situation.alternatives, row)
        available = situation.at(situation.available, slot)
        if layer.children:
            inner = element(self._inhabited[depth + 1], self.layers[depth + 1].axis, links.child)
            available = inner if inner is available else where(links.is_nest, inner, available)
        mask = both(layer.carries(links), available)
        # Reading stored utilities costs each nest a slope for every slot, so many nests compute their own.
        apart = (
            layer.axis in slot.axes
            and layer.axis.size > MANY
            and layer.axis.size * members.size < 2 * len(layer.members)
        )
        utility = situation.at(situation.utility, slot) if apart else self._utility(slot)
        sharpness = layer.sharpness if row.axes else element(layer.sharpness, layer.axis, row)
        logsum = logsumexp(members, sharpness * self._worth(depth, links, utility), mask)
        return logsum, ONE if mask is ONE else less(0, total(members, mask))

    def _utility(self, slot: Node) -> Node:
        return element(self.situation.utility, self.situation.alternatives.axis, slot)

    def log_probability(self, slot: Node) -> Node:
        """The sum, over the paths to an alternative, of the product of the conditional probabilities along each."""
        tables, label = self._paths(), self.situation.alternatives.held_in(slot)
        paths = Axis("path", tables.shape[2])
        steps, passable = [], ONE
        for depth, (layer, table) in enumerate(zip(self.layers, tables, strict=True)):
            links = layer.links(table, label, position(paths) if paths.size > 1 else ZERO)
            step = element(layer.sharpness, layer.axis, links.nest) * self._worth(depth, links, self._utility(slot))
            logsum = element(self.logsums[depth], layer.axis, links.nest)
            steps.append(where(deferred(links.exists), step - logsum, 0) if depth else step)
            carries = layer.carries(links)
            passable = both(passable, where(links.exists, carries, 1) if depth else carries)
        return (logsumexp(paths, add(*steps), passable) if paths.size > 1 else add(*steps)) - self.logsums[0]

    def _worth(self, depth: int, links: Links, utility: Node) -> Node:
        """What a member brings to its nest: its utility or inclusive value, and the log of its share."""
        layer, worth = self.layers[depth], utility
        if layer.children:
            below = self.layers[depth + 1]
            parts = below.dissimilarity, self.logsums[depth + 1], below.utility
            dissimilarity, logsum, own = (element(part, below.axis, links.child) for part in parts)
            # A plain condition would become a factor of 0 or 1, which cannot hide an empty nest's -inf.
            worth = where(deferred(links.is_nest), dissimilarity * logsum + own, utility)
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
