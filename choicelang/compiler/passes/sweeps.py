"""The forward sweep, which computes a node, and the reverse sweep, which carries its adjoint back to the parameters."""

from abc import ABC, abstractmethod
from dataclasses import replace

from choicelang.compiler.graph.lookups import is_crossed, is_table_row
from choicelang.compiler.graph.node import DRAW, ONE, TASK, ZERO, Node, make, nodes
from choicelang.compiler.graph.operators import REDUCTIONS
from choicelang.compiler.graph.terms import Term, derived, instantiate
from choicelang.compiler.passes.derivatives import partial
from choicelang.compiler.passes.loop_builder import LoopBuilder
from choicelang.compiler.passes.loops import (
    BY_LANE,
    Accumulate,
    Assign,
    Counters,
    Expression,
    Store,
    Variable,
    applied,
    negated,
    summed,
)
from choicelang.compiler.passes.reuse import reused_nodes
from choicelang.compiler.passes.scopes import Place, Scope
from choicelang.compiler.passes.signature import Signature
from choicelang.frozen import frozen

Mask = Variable | None  # 1 in the lanes that count, or None if they all do


@frozen
class Logs:
    """The sum of the `plain` terms and of the logs of `factors`, each of which has a power of 1 or -1."""

    plain: list[Expression]
    factors: list[tuple[float, Expression]]

    @property
    def total(self) -> Expression:
        log = derived("log_factor").value
        return summed([*self.plain, *(scaled(power, as_code(log, factor)) for power, factor in self.factors)])


@frozen
class Reduced:
    """What the loop of a reduction leaves behind."""

    result: Expression
    slopes: dict[Place, Store]  # the derivatives of the result by what the loop read from outside
    shift: Variable | None = None  # of a `sumexp`
    terms: Store | None = None  # the derivatives of the result by each step's body, if kept in place of `slopes`
    parts: Logs | None = None  # of a `sum`, for a reader that has no need to take its logs


class Sweeps(LoopBuilder, ABC):
    """A value is computed when it is first asked for, in the scope where it belongs."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(signature)
        self._reduced: dict[Place, Reduced] = {}
        self._early = reused_nodes(signature) if signature.reuse else set()
        self._sums_by_term = {partial(node, 0): node for node in self._early if node.op == "sumexp"}
        self._kept_slopes: dict[Place, dict[Place, Store]] = {}  # by buffer
        self._scores: dict[Node, Store] = {}

    @abstractmethod
    def reduce(self, scope: Scope, node: Node) -> Reduced:
        """Append the loop of a reduction to the scope."""

    @abstractmethod
    def sum_into(self, scope: Scope, node: Node, store: Store) -> None:
        """Append loops that fill a buffer with a sum over an open axis, in one pass along that axis."""

    @abstractmethod
    def mask(self, inner: Scope, node: Node) -> Mask:
        """Skip the steps of a reduction's loop that no lane needs, and give the mask for the others."""

    def value(self, scope: Scope, node: Node) -> Expression:
        """An expression that reads a node's value inside the scope."""
        if node.op == "constant":
            return float(node.detail)
        if node.op == "input":
            return self.port(node.detail, scope.counters)
        if node.op == "element" and node.args[0].op == "input" and TASK in node.args[0].axes:
            return self._element(scope, node)  # tasks' data are read where they are, not copied into lanes
        if self.signature.draws and is_crossed(node) and self._table_of(node):
            return self._element(scope, node)
        store = self._kept_terms(scope, node) or self._tabled(scope, node) or self._stored(self._place(scope, node))
        return store.at(scope.counters)

    def reduced(self, home: Scope, node: Node) -> Reduced:
        """What a reduction leaves behind. Its loop is appended when this is first asked for."""
        place = Place(node, home)
        if place not in self._reduced:
            self._reduced[place] = self.reduce(home, node)
        return self._reduced[place]

    def is_computed_in(self, scope: Scope, node: Node) -> bool:
        """Whether a node is a plain variable of this very loop."""
        return self._place(scope, node) == Place(node, scope)

    def _place(self, scope: Scope, node: Node) -> Place:
        return scope.locate(node, node.detail if node.op == "stack" else None, early=node in self._early)

    def _stored(self, place: Place) -> Store:
        node, home = place.node, place.home
        if place in home.values:
            return home.values[place]
        if place.axes and node in self._early and not place.indexed:
            self._store_early(place)
            return home.values[place]
        if _is_table_of_sums(place):
            store = self._store_with_slopes(place)
        elif place.axes:
            store = self._buffer(place)
            with self.loops(home, place.looped) as scope:
                for counters, item in _entries(scope, place):
                    scope.append(Assign(store.at(counters), self.value(scope, item)))
        else:
            store = Store(self._computed(home, node).name)
        home.values[place] = store
        return store

    def _kept_terms(self, scope: Scope, node: Node) -> Store | None:
        """The terms that a sum of exponentials has kept, if they are this node, which is then that sum's slope."""
        if not (total := self._sums_by_term.get(node)) or (place := self._place(scope, total)).axes:
            return None
        return self.reduced(place.home, total).terms

    def _tabled(self, scope: Scope, node: Node) -> Store | None:
        """The table of an exponential along an open axis, if an outer loop would otherwise compute it again.

        Only its value leaves the loops. Its adjoint is passed on where it is read, and so needs no table.
        """
        reduction = next((outer.reduction for outer in scope.outward() if outer.reduction), None)
        if node.op != "exp" or not reduction or not set(reduction.args[1].axes) <= set(node.axes):
            return None
        place = scope.locate(node, tabled=True)
        if [axis for axis in place.axes if axis.open] != [reduction.detail]:
            return None
        if place not in place.home.values:
            at = place.axes.index(reduction.detail)
            before, after = place.axes[:at], place.axes[at + 1 :]
            # With the open axis first, the part that is in use lies together.
            table = place.home.values[place] = self._buffer(replace(place, inner=(reduction.detail, *before, *after)))
            with self.loops(place.home, [*before, reduction.detail]) as along:
                self.mask(along, reduction)
                with self.loops(along, after) as inner:
                    inner.append(Assign(table.at(inner.counters), self._computed(inner, node)))
        return place.home.values[place]

    def _buffer(self, place: Place) -> Store:
        """Room for a node's values. What is the same at all draws takes one number, and so less of the cache."""
        return self.store("buffer", place.axes, uniform=self.signature.draws and DRAW not in place.node.axes)

    def _store_with_slopes(self, place: Place) -> Store:
        """Fill a buffer and keep each entry's slopes, so that the reverse sweep need not compute the entry again."""
        store = self._buffer(place)
        inner = self.enter(place.home, place.axes[0], swept=True)
        inner.slopes = self._kept_slopes[place] = {}
        inner.keeps_each_step = True
        inner.append(Assign(store.at(inner.counters), self.value(inner, place.node)))
        self.push(inner, place.node, 1.0)
        self.sweep(inner)
        place.home.append(*map(self.cleared, inner.slopes.values()), self.loop(inner))
        return store

    def _store_early(self, place: Place) -> None:
        """Fill the buffer of a node that would otherwise be computed again in each loop that reads it."""
        node, home = place.node, place.home
        if node.op == "shift":  # it is stored with its sum
            self._stored(replace(place, node=node.args[0]))
            return
        store = home.values[place] = self._buffer(place)
        if node.op == "sum" and node.detail.open:
            self.sum_into(home, node, store)
            return
        with self.loops(home, place.axes) as scope:
            result = self._computed(scope, node)
            scope.append(Assign(store.at(scope.counters), result))
            if node.op == "sumexp" and (shift := self.reduced(scope, node).shift):
                shifts = home.values[replace(place, node=make("shift", (node,)))] = self.store("shifts", place.axes)
                scope.append(Assign(shifts.at(scope.counters), shift))

    def _computed(self, scope: Scope, node: Node) -> Variable:
        if node.op in REDUCTIONS:
            return self.named(scope, "v", self.reduced(scope, node).result)
        if node.op == "shift":
            shift = self.reduced(scope, node.args[0]).shift
            assert shift
            return shift
        if node.op == "element":
            return self.named(scope, "v", self._element(scope, node))
        if node.op == "linearised":
            return self.named(scope, "v", self.value(scope, node.args[0]))
        args = [self.value(scope, arg) for arg in node.args]
        return self.named(scope, "v", summed(args) if node.op == "add" else as_code(derived(node.op).value, *args))

    def _position(self, scope: Scope, element: Node) -> tuple[Counters, bool]:
        """The counters at which an element is read, and whether its index differs between lanes."""
        index = element.args[1]
        if index.op == "constant":
            return scope.counters | {element.detail: int(index.detail)}, False
        if index.op == "listed":
            return scope.counters | {element.detail: self.listed(index).at(scope.counters)}, False
        by_lane = self.signature.ports[index.detail].kind == "packed"
        return scope.counters | {element.detail: self.value(scope, index)}, by_lane

    def _table_of(self, node: Node) -> Node | None:
        """The input that a node reads, if it is an entry of one that all lanes share, or of such a table's row."""
        if node.op != "element":
            return None
        source = node.args[0].args[0] if is_table_row(node.args[0]) else node.args[0]
        return source if source.op == "input" and self.signature.ports[source.detail].kind == "shared" else None

    def _element(self, scope: Scope, node: Node) -> Expression:
        source = node.args[0]
        counters, by_lane = self._position(scope, node)
        if table := self._table_of(node):
            if source is not table:
                row, row_by_lane = self._position(scope, source)
                counters = counters | {source.detail: row[source.detail]}
                by_lane = by_lane or row_by_lane
            entry = self.port(table.detail, counters)
            return applied("look_up", Variable(entry.array), *entry.indexes) if by_lane else entry
        if source.op == "input":
            return self.port(source.detail, counters, by_lane)
        return self._stored(scope.locate(source, node.detail)).at(counters, by_lane)

    def push(self, scope: Scope, node: Node, amount: Expression) -> None:
        """Add to a node's adjoint."""
        if node.active:
            self._deposit(scope, self._place(scope, node), amount, scope.counters)

    def _deposit(self, scope: Scope, place: Place, amount: Expression, counters: Counters) -> None:
        if place.home is scope and not place.axes and place.node.op != "input":
            scope.adjoints.setdefault(place, []).append(amount)
        else:
            scope.append(Accumulate(self._collector(scope, place).at(counters), amount))

    def _collector(self, scope: Scope, place: Place) -> Store:
        """Where an adjoint for `place` goes: into the slopes of the nearest reduction on the way, or else home."""
        owner = next(outer for outer in scope.outward() if outer is place.home or outer.slopes is not None)
        if owner is place.home and place.node.op == "input":
            return self.score(owner, place.node)
        if owner is place.home:
            if place not in owner.collectors:
                store = owner.collectors[place] = self.store("adjoint", place.axes)
                owner.append(self.cleared(store))
                owner.adjoints.setdefault(place, []).append(Variable(store.name))
            return owner.collectors[place]
        assert owner.slopes is not None and owner.parent
        if place not in owner.slopes:
            outside = owner.parent.counters
            axes = tuple(axis for axis in place.axes if axis is place.indexed or axis not in outside)
            if owner.keeps_each_step and owner.axis and owner.axis not in axes:
                axes = (owner.axis, *axes)
            owner.slopes[place] = self.store("slope", axes, lasting=owner.axis is DRAW)
        return owner.slopes[place]

    def score(self, person: Scope, node: Node) -> Store:
        """Where the adjoint of an input collects."""
        if node not in self._scores:
            self._scores[node] = self.store("adjoint", person.locate(node).axes)
            person.append(self.cleared(self._scores[node]))
        return self._scores[node]

    def sweep(self, scope: Scope) -> None:
        """Pass on every adjoint that belongs to this scope, each after all the nodes that add to it."""
        while scope.adjoints:
            place = max(scope.adjoints, key=lambda place: place.node.depth)
            adjoint = summed(scope.adjoints.pop(place))
            if place.axes:
                self._reverse_buffer(place, scope.collectors[place])
            elif isinstance(adjoint, float):  # left unnamed, so that `scaled` sees it
                self._reverse(scope, place.node, adjoint)
            else:
                self._reverse(scope, place.node, self.named(scope, "d", adjoint))

    def _reverse_buffer(self, place: Place, adjoint: Store) -> None:
        if place in self._kept_slopes:
            for source, slope in self._kept_slopes[place].items():
                with self.loops(place.home, slope.axes) as inner:
                    amount = scaled(adjoint.at(inner.counters), slope.at(inner.counters))
                    self._deposit(inner, source, amount, inner.counters)
            return
        with self.loops(place.home, place.looped, self.sweep) as inner:
            if place.node.op == "exp" and place in place.home.values:  # it is its own slope, and already known
                inner.values[Place(place.node, inner)] = place.home.values[place]
            for counters, item in _entries(inner, place):
                self.push(inner, item, adjoint.at(counters))

    def _reverse(self, scope: Scope, node: Node, adjoint: Expression) -> None:
        if node.op == "dot":
            with self.loops(scope, [node.detail], self.sweep) as inner:
                self.push(inner, node.args[0], self._chain(inner, partial(node, 0), adjoint))
        elif node.op in REDUCTIONS:
            self._reverse_reduction(scope, node, adjoint)
        elif node.op == "linearised":
            self.push(scope, node.args[1], adjoint)
        elif node.op == "element":
            place = scope.locate(node.args[0], node.detail)
            counters, by_lane = self._position(scope, node)
            scope.append(Accumulate(self._collector(scope, place).at(counters, by_lane), adjoint))
        else:
            for at, arg in node.differentiable_args():
                if arg.active:
                    self.push(scope, arg, self._chain(scope, partial(node, at), adjoint))

    def _reverse_reduction(self, scope: Scope, node: Node, adjoint: Expression) -> None:
        reduced = self.reduced(scope, node)
        if reduced.terms:
            with self.loops(scope, [node.detail], self.sweep) as inner:
                self.mask(inner, node)
                self.push(inner, node.args[0], scaled(adjoint, reduced.terms.at(inner.counters)))
        for place, slope in reduced.slopes.items():
            with self.loops(scope, slope.axes) as inner:
                entry = slope.at(inner.counters)
                amount = scaled(adjoint, _over_draws(entry) if node.detail is DRAW else entry)
                self._deposit(inner, place, amount, inner.counters)

    def _chain(self, scope: Scope, slope: Node, adjoint: Expression) -> Expression:
        """The adjoint times a slope."""
        if slope.op == "where" and set(slope.args[1:]) == {ONE, ZERO}:  # a branch not taken gets nothing, not even NaN
            branches = (adjoint if branch is ONE else 0.0 for branch in slope.args[1:])
            return applied("where", self.value(scope, slope.args[0]), *branches)
        source = slope.args[0] if slope.op == "element" else slope
        return scaled(adjoint, self.value(scope, slope), finite=not source.args)


def as_code(term: Term, *args: Expression) -> Expression:
    """A term of the table of operators, applied to expressions."""
    return instantiate(term, args, float, _operation)


def _operation(routine: str, *args: Expression) -> Expression:
    return negated(args[1]) if (routine, args[0]) == ("multiply", -1.0) else applied(routine, *args)


def scaled(adjoint: Expression, slope: Expression, finite: bool = False) -> Expression:
    """Their product. A zero adjoint stays zero unless the slope is `finite`, so a branch not taken does no harm."""
    for sign, other in ((adjoint, slope), (slope, adjoint)):
        if sign in (1.0, -1.0):
            return other if sign == 1.0 else negated(other)
    return applied("multiply" if finite else "multiply_no_nan", adjoint, slope)


def _is_table_of_sums(place: Place) -> bool:
    """Whether a buffer holds sums that need a gradient, are read by index, and do not read each other's terms."""
    node, axis = place.node, place.indexed
    if node.op != "sum" or place.axes != (axis,) or axis in place.home.counters:
        return False
    by_index = any(part.op == "element" and part.detail is axis and part.active for part in nodes(node))
    return node.active and place.home.swept and not by_index


def _over_draws(slope: Expression) -> Expression:
    """The sum of a slope over the lanes. For scores by lane, it is left as numbers whose mean is that sum."""
    return applied("where", BY_LANE, applied("multiply", slope, applied("lane_sum", 1.0)), applied("lane_sum", slope))


def _entries(scope: Scope, place: Place) -> list[tuple[Counters, Node]]:
    """What fills a buffer inside its loops: the node, or each item of a stack."""
    node = place.node
    if not place.itemised:
        return [(scope.counters, node)]
    return [(scope.counters | {node.detail: at}, item) for at, item in enumerate(node.args)]
