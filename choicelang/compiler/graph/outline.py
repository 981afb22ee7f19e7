"""Recognising a graph that was met before, with other people's data."""

from collections.abc import Hashable

from choicelang.compiler.graph.lookups import by_people
from choicelang.compiler.graph.node import Axis, Node, Values, in_order, leaf, nodes


class Outline:
    """Two graphs have the same `key` if they differ only in `data`: the arrays that vary by person or task.

    Each lowering makes axes of its own, so those are compared by their order and kind.
    """

    def __init__(self, root: Node) -> None:
        graph = list(nodes(root))
        self.data = [node for node in graph if node.op == "array" and by_people(node)]
        bound = (node.detail for node in graph if isinstance(node.detail, Axis))
        self.axes = in_order({axis for node in graph for axis in node.axes}.union(bound))
        places: dict[Axis | Node, Hashable] = {axis: at for at, axis in enumerate(self.axes)}
        places |= {node: at for at, node in enumerate(graph)}

        def detail(node: Node) -> Hashable:
            if isinstance(node.detail, Values):
                return None if by_people(node) else node.detail.numbers.tobytes()
            return places.get(node.detail) if isinstance(node.detail, Axis) else node.detail

        def line(node: Node) -> Hashable:
            # `in_order` leaves people out beside tasks, so those two are known by their names.
            axes = tuple(places.get(axis, axis.name) for axis in node.axes)
            return node.op, detail(node), node.active, axes, tuple(places[arg] for arg in node.args)

        kinds = tuple((axis.name, axis.size, axis.open, axis.large, min(axis.rank, 0)) for axis in self.axes)
        self.key: Hashable = (kinds, tuple(map(line, graph)))

    def replacements(self, other: "Outline") -> dict[Node, Node]:
        """For each of this graph's data, the numbers that another with the same key has in its place."""
        return {own: leaf("array", new.detail, own.axes) for own, new in zip(self.data, other.data, strict=True)}
