"""The names, buffers and loop headers of one kernel."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from choicelang.compiler.graph.node import DRAW, PERSON, TASK, Axis, Node
from choicelang.compiler.passes.loops import (
    CURRENT_PERSON,
    VALUES_ONLY,
    Assign,
    Clear,
    Counters,
    Expression,
    ForLoop,
    Statement,
    Store,
    Subscript,
    Variable,
    applied,
    negated,
)
from choicelang.compiler.passes.scopes import Scope
from choicelang.compiler.passes.signature import Signature

# Where the current person's tasks and draws are among everyone's.
_FIRST_ROW = Variable("first_row")
_TASKS = Variable("tasks")
_ROW = Variable("row")
_BLOCK = Variable("block")


class LoopBuilder:
    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.buffers: list[Store] = []
        self.lists: dict[tuple[int, ...], str] = {}
        self._used: Counter[str] = Counter()
        self._counters = {axis: self.fresh(axis.name, first="") for axis in signature.axes}
        self.extents: dict[Axis, int | Variable] = {
            axis: axis.size if axis in signature.fixed else Variable(f"n_{counter.name}")
            for axis, counter in self._counters.items()
        }

    def fresh(self, stem: str, first: str = "1") -> Variable:
        """A variable that is not yet in use: the stem and a number."""
        self._used[stem] += 1
        return Variable(f"{stem}{self._used[stem] if self._used[stem] > 1 else first}")

    def named(self, scope: Scope, stem: str, value: Expression) -> Variable:
        """A variable that holds the value."""
        if isinstance(value, Variable):
            return value
        variable = self.fresh(stem)
        scope.append(Assign(variable, value))
        return variable

    def store(self, stem: str, axes: tuple[Axis, ...], uniform: bool = False, lasting: bool = False) -> Store:
        store = Store(self.fresh(stem).name, axes, uniform, lasting)
        if axes:
            self.buffers.append(store)
        return store

    def listed(self, index: Node) -> Store:
        """The list of positions that a `listed` node stands for."""
        return Store(self.lists.setdefault(index.detail, f"positions{len(self.lists) + 1}"), index.axes)

    def cleared(self, store: Store) -> Statement:
        return Clear(store.name, self.length(store.axes[0])) if store.axes else Assign(Variable(store.name), 0.0)

    def unless_values_only(self, scope: Scope) -> None:
        """Skip the rest of a scope in a run that needs no gradient, such as a trace."""
        if "trace" in self.signature.ports:
            scope.guard(applied("not", VALUES_ONLY))

    def length(self, axis: Axis) -> Expression:
        """How far a loop runs for the current person."""
        return _TASKS if axis is TASK else _of_person("blocks") if axis is DRAW else self.extents[axis]

    def port(self, name: str, counters: Counters, by_lane: bool = False) -> Subscript:
        """The current entry of an array that holds all people's values."""
        axes = self.signature.ports[name].axes
        positions = counters | {PERSON: CURRENT_PERSON, TASK: _ROW} | ({} if PERSON in axes else {DRAW: _BLOCK})
        return Subscript(name, tuple(positions[axis] for axis in axes) or (0,), by_lane)

    def person_scope(self) -> Scope:
        """The outermost scope."""
        scope = Scope(swept=self.signature.gradient)
        next_first_row = Subscript("first_task", (applied("add", CURRENT_PERSON, 1),))
        scope.append(Assign(_FIRST_ROW, _of_person("first_task")))
        scope.append(Assign(_TASKS, applied("add", next_first_row, negated(_FIRST_ROW))))
        return scope

    def enter(self, parent: Scope, axis: Axis, swept: bool = False) -> Scope:
        """The scope of a new loop. It joins its parent's body only when `loop` is appended there."""
        counter = self._counters[axis] if axis not in parent.counters else self.fresh("other")
        scope = Scope(parent, axis, parent.counters | {axis: counter}, swept)
        if axis is TASK:
            scope.append(Assign(_ROW, applied("add", _FIRST_ROW, counter)))
        elif axis is DRAW:
            scope.append(Assign(_BLOCK, applied("add", _of_person("first_block"), counter)))
        return scope

    def loop(self, scope: Scope) -> ForLoop:
        assert scope.axis
        counter = scope.counters[scope.axis]
        assert isinstance(counter, Variable)
        return ForLoop(counter, self.length(scope.axis), scope.body)

    @contextmanager
    def loops(
        self, parent: Scope, axes: Sequence[Axis], sweep: Callable[[Scope], None] | None = None
    ) -> Iterator[Scope]:
        """The innermost of nested loops. Each is appended last, after whatever was hoisted out of it."""
        scopes = [parent]
        for axis in axes:
            scopes.append(self.enter(scopes[-1], axis, swept=bool(sweep)))
        yield scopes[-1]
        for outer, inner in zip(scopes[-2::-1], scopes[:0:-1], strict=True):
            if sweep:
                sweep(inner)
            outer.append(self.loop(inner))


def _of_person(port: str) -> Subscript:
    return Subscript(port, (CURRENT_PERSON,))
