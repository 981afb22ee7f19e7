"""Writing the statements that compute a node, and those that carry its adjoint back to the parameters."""

import math
from abc import ABC, abstractmethod

from choicelang.compiler.graph.node import DRAW, ONE, REDUCTIONS, Node
from choicelang.compiler.graph.operators import OPERATORS
from choicelang.compiler.passes.derivatives import partial
from choicelang.compiler.passes.scopes import Place, Scope, Store
from choicelang.compiler.passes.writer import Writer


class Sweeps(Writer, ABC):
    """A value is written when it is first asked for, in the scope where it belongs."""

    @abstractmethod
    def reduce(self, scope: Scope, node: Node) -> str:
        """Write the loop of a reduction, and give the name of its result."""

    @abstractmethod
    def slopes(self, scope: Scope, node: Node) -> dict[Place, Store]:
        """The derivatives that a reduction's loop left behind."""

    def value(self, scope: Scope, node: Node) -> str:
        if node.op == "constant":
            return _literal(node.detail)
        if node.op == "input":
            return self.port(self.signature.ports[node.detail], scope.counters)
        return self._stored(self._place(scope, node)).at(scope.counters)

    def _place(self, scope: Scope, node: Node) -> Place:
        return scope.locate(node, node.detail if node.op == "stack" else None)

    def _stored(self, place: Place) -> Store:
        node, home = place.node, place.home
        if place not in home.values:
            if not place.axes:
                home.values[place] = Store(self._compute(home, node))
                return home.values[place]
            store = self.store("buffer", place.axes)
            with self.loops(home, place.inner if node.op == "stack" else place.axes) as scope:
                for counters, item in self._entries(scope, node):
                    scope.write(f"{store.at(counters)} = {self.value(scope, item)}")
            home.values[place] = store
        return home.values[place]

    def _entries(self, scope: Scope, node: Node) -> list[tuple[dict, Node]]:
        """What fills a buffer inside its loops: the node, or each item of a stack."""
        if node.op != "stack":
            return [(scope.counters, node)]
        return [(scope.counters | {node.detail: str(at)}, item) for at, item in enumerate(node.args)]

    def _compute(self, scope: Scope, node: Node) -> str:
        if node.op in REDUCTIONS:
            return self.reduce(scope, node)
        if node.op == "shift":
            return f"{self.value(scope, node.args[0])}_shift"
        if node.op == "element":
            return self.assign(scope, "v", self._element(scope, node))
        args = [self.value(scope, arg) for arg in node.args]
        if node.op == "multiply" and args[0] == "-1.0":
            return self.assign(scope, "v", f"-{args[1]}")
        text = " + ".join(args) if node.op == "add" else OPERATORS[node.op].in_kernel.format(*args)
        name = self.assign(scope, "v", text)
        if node.op == "traced":
            scope.write("if tracing:", f"    {self.port(self.signature.ports['trace'], scope.counters)} = {name}")
        return name

    def _index(self, scope: Scope, node: Node) -> tuple[str, bool]:
        """An element's index, and whether it differs between lanes."""
        index = node.args[1]
        if index.op == "constant":
            return str(int(index.detail)), False
        return self.value(scope, index), self.signature.ports[index.detail].kind == "packed"

    def _element(self, scope: Scope, node: Node) -> str:
        source, (index, by_lane) = node.args[0], self._index(scope, node)
        counters = scope.counters | {node.detail: index}
        if source.op != "input":
            store = self._stored(scope.locate(source, node.detail))
            return f"gather({store.line(counters)}, {index})" if by_lane else store.at(counters)
        port = self.signature.ports[source.detail]
        return f"gather({port.name}, {index})" if by_lane else self.port(port, counters)

    def push(self, scope: Scope, node: Node, amount: str) -> None:
        """Add to a node's adjoint."""
        if node.active:
            self._deposit(scope, self._place(scope, node), amount, scope.counters)

    def _deposit(self, scope: Scope, place: Place, amount: str, counters: dict) -> None:
        if place.home is scope and not place.axes:
            scope.adjoints.setdefault(place, []).append(amount)
        else:
            scope.write(f"{self._collector(scope, place).at(counters)} += {amount}")

    def _collector(self, scope: Scope, place: Place) -> Store:
        """Where an adjoint for `place` goes: into the slopes of the nearest reduction on the way, or else home."""
        owner = next(outer for outer in scope.outward() if outer is place.home or outer.slopes is not None)
        if owner is place.home:
            if place not in owner.collectors:
                store = owner.collectors[place] = self.store("adjoint", place.axes)
                owner.write(self.cleared(store))
                owner.adjoints.setdefault(place, []).append(store.name)
            return owner.collectors[place]
        assert owner.slopes is not None and owner.parent
        if place not in owner.slopes:
            outside = owner.parent.counters
            axes = tuple(axis for axis in place.axes if axis is place.indexed or axis not in outside)
            owner.slopes[place] = self.store("slope", axes)
        return owner.slopes[place]

    def sweep(self, scope: Scope) -> None:
        """Pass on every adjoint that belongs to this scope, each after all the nodes that add to it."""
        while scope.adjoints:
            place = max(scope.adjoints, key=lambda place: place.node.depth)
            amounts = scope.adjoints.pop(place)
            if place.axes:
                self._reverse_buffer(place, scope.collectors[place])
            elif amounts == ["1.0"]:
                self._reverse(scope, place.node, "1.0")
            else:
                self._reverse(scope, place.node, self.assign(scope, "d", " + ".join(amounts)))

    def _reverse_buffer(self, place: Place, adjoint: Store) -> None:
        node = place.node
        with self.loops(place.home, place.inner if node.op == "stack" else place.axes, self.sweep) as inner:
            if node.op == "input":
                inner.write(
                    f"{self.port(self.signature.ports['score'], inner.counters)} = {adjoint.at(inner.counters)}"
                )
                return
            for counters, item in self._entries(inner, node):
                self.push(inner, item, adjoint.at(counters))

    def _reverse(self, scope: Scope, node: Node, adjoint: str) -> None:
        if node.op == "dot":
            with self.loops(scope, [node.detail], self.sweep) as inner:
                self.push(inner, node.args[0], adjoint)
        elif node.op in REDUCTIONS:
            for place, slope in self.slopes(scope, node).items():
                with self.loops(scope, slope.axes) as inner:
                    entry = slope.at(inner.counters)
                    amount = _chained(adjoint, f"across({entry})" if node.detail is DRAW else entry)
                    self._deposit(inner, place, amount, inner.counters)
        elif node.op == "element":
            place, (index, by_lane) = scope.locate(node.args[0], node.detail), self._index(scope, node)
            if by_lane:
                scope.write(f"scatter({self._collector(scope, place).line(scope.counters)}, {index}, {adjoint})")
            else:
                self._deposit(scope, place, adjoint, scope.counters | {node.detail: index})
        else:
            for at, arg in enumerate(node.args):
                if arg.active and (node.op, at) != ("where", 0):
                    self.push(scope, arg, self._chain(scope, node, at, adjoint))

    def _chain(self, scope: Scope, node: Node, at: int, adjoint: str) -> str:
        if node.op == "where":
            branches = f"{adjoint}, 0.0" if at == 1 else f"0.0, {adjoint}"
            return f"where({self.value(scope, node.args[0])}, {branches})"
        slope = partial(node, at)
        if slope is ONE:
            return adjoint
        if slope.op == "constant" and slope.detail == -1:
            return f"-{adjoint}"
        source = slope.args[0] if slope.op == "element" else slope
        return _chained(adjoint, self.value(scope, slope), finite=not source.args)


def _chained(adjoint: str, slope: str, finite: bool = False) -> str:
    """`times` keeps a zero adjoint zero, so that a branch not taken cannot poison the gradient."""
    return slope if adjoint == "1.0" else f"{adjoint} * {slope}" if finite else f"times({adjoint}, {slope})"


def _literal(value: float) -> str:
    return repr(value) if math.isfinite(value) else repr(value).replace("inf", "INFINITY").replace("nan", "NAN")
