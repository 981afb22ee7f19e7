"""Recognising a graph that was met before, with other people's data.

On a small sample the passes take as long as the kernels do, and a study fits the same models again and again.
"""

import threading
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Generic, TypeVar

from choicelang.compiler.graph.lookups import by_people
from choicelang.compiler.graph.node import Axis, Node, Values, axes_in, leaf, make, nodes

Made = TypeVar("Made")

MOST_KEPT = 48
MOST_NUMBERS = 2**17  # in the data of a graph that is kept, since it holds on to them


class Outline:
    """Two graphs have the same `key` if they differ only in the arrays that vary by person or task.

    Each lowering makes axes of its own, so those are compared by their order and kind.
    """

    def __init__(self, *roots: Node) -> None:
        self._roots, self._graph = roots, list(nodes(*roots))
        self.axes = axes_in(self._graph)
        numbers = sum(node.detail.numbers.size for node in self._graph if node.op == "array")
        self.is_small = numbers <= MOST_NUMBERS and not any(axis.large for axis in self.axes)

    @cached_property
    def key(self) -> Hashable:
        places: dict[Axis | Node, Hashable] = {axis: at for at, axis in enumerate(self.axes)}
        places |= {node: at for at, node in enumerate(self._graph)}

        def detail(node: Node) -> Hashable:
            if isinstance(node.detail, Values):
                return None if by_people(node) else node.detail.numbers.tobytes()
            if isinstance(node.detail, Axis):
                return places[node.detail]
            return node.detail.groups if node.op == "cholesky" else node.detail

        # `in_order` leaves people out beside tasks, so they alone have no place.
        lines = [
            (node.op, detail(node), node.active, *map(places.get, node.axes), "of", *map(places.get, node.args))
            for node in self._graph
        ]
        kinds = [(axis.name, axis.size, axis.open, min(axis.rank, 0)) for axis in self.axes]
        return (*kinds, *lines, *map(places.get, self._roots))

    def carried_over(self, derived: Iterable[Node], other: "Outline") -> dict[Node, Node]:
        """For the data that passes `derived` from this graph, what they would derive from another with its key."""
        new_nodes = dict(zip(self._graph, other._graph, strict=True))
        new_axes = dict(zip(self.axes, other.axes, strict=True))
        reached = nodes(*derived, enter=lambda node: node not in new_nodes)
        added = [node for node in reached if node not in new_nodes]
        for axis in axes_in(added):  # an axis that a pass made must again come after the model's own
            if axis not in new_axes:
                new_axes[axis] = Axis(axis.name, axis.size, axis.open) if axis.rank >= 0 else axis
        for node in added:
            if node.args:
                detail = new_axes[node.detail] if isinstance(node.detail, Axis) else node.detail
                new_nodes[node] = make(node.op, [new_nodes[arg] for arg in node.args], detail)
            else:
                new_nodes[node] = leaf(node.op, node.detail, [new_axes.get(axis, axis) for axis in node.axes])
        return new_nodes


class Precedents(Generic[Made]):
    """What was made from the latest small graphs."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Outline, Made]] = {}  # the one used last comes last
        self._lock = threading.Lock()

    def find(self, outline: Outline, options: Hashable) -> tuple[Outline, Made] | None:
        """An earlier graph with this outline, and what was made from it with the same `options`."""
        if not outline.is_small:
            return None
        key = outline.key, options
        with self._lock:
            if found := self._kept.pop(key, None):
                self._kept[key] = found
        return found

    def keep(self, outline: Outline, options: Hashable, made: Made) -> None:
        if outline.is_small:
            with self._lock:
                self._kept[outline.key, options] = outline, made
                for stale in list(self._kept)[:-MOST_KEPT]:
                    del self._kept[stale]
