"""Names, buffers and loop headers for the source of one kernel."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from choicelang.compiler.graph.node import DRAW, PERSON, TASK, Axis
from choicelang.compiler.passes.scopes import Scope, Store, indented
from choicelang.compiler.passes.signature import Port, Signature

STACK_LIMIT = 256  # values in a buffer on the stack; larger ones are allocated by the caller


class Writer:
    """The kernel's arguments are the axes' lengths, then the ports' addresses, then the scratch buffers'."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.scratch: list[Store] = []
        self._locals: list[Store] = []
        self._used: Counter[str] = Counter()
        self._axis_names = {axis: self.fresh(axis.name, first="") for axis in signature.axes}

    def fresh(self, stem: str, first: str = "1") -> str:
        self._used[stem] += 1
        return f"{stem}{self._used[stem] if self._used[stem] > 1 else first}"

    def assign(self, scope: Scope, stem: str, expression: str) -> str:
        if expression.isidentifier():
            return expression
        name = self.fresh(stem)
        scope.write(f"{name} = {expression}")
        return name

    def store(self, stem: str, axes: tuple[Axis, ...]) -> Store:
        store, size = Store(self.fresh(stem), axes), 1
        for axis in axes:
            size *= axis.size if axis in self.signature.fixed else STACK_LIMIT + 1
        if axes:
            (self._locals if size <= STACK_LIMIT else self.scratch).append(store)
        return store

    def cleared(self, store: Store) -> str:
        return f"clear({store.name}, {self.length(store.axes[0])})" if store.axes else f"{store.name} = zero"

    def unless_tracing(self, scope: Scope) -> None:
        """A trace needs no gradient. Inner loops find theirs regardless, since a branch there would cost more."""
        if "trace" in self.signature.ports:
            scope.guard("not tracing")

    def extent(self, axis: Axis) -> str:
        """The room that an axis takes in a buffer."""
        return str(axis.size) if axis in self.signature.fixed else f"n_{self._axis_names[axis]}"

    def length(self, axis: Axis) -> str:
        """How far a loop runs for the current person."""
        return "tasks" if axis is TASK else "blocks[person]" if axis is DRAW else self.extent(axis)

    def port(self, port: Port, counters: dict[Axis, str]) -> str:
        """The current entry of an array that holds all people's values."""
        whole = {PERSON: "person", TASK: "row"} | ({} if PERSON in port.axes else {DRAW: "block"})
        return f"{port.name}[{', '.join((counters | whole)[axis] for axis in port.axes) or 0}]"

    def enter(self, parent: Scope, axis: Axis, swept: bool = False) -> Scope:
        counter = self._axis_names[axis] if axis not in parent.counters else self.fresh("other")
        scope = Scope(parent, axis, parent.counters | {axis: counter}, swept)
        if axis is TASK:
            scope.write(f"row = first_row + {counter}")
        elif axis is DRAW:
            scope.write(f"block = first_block[person] + {counter}")
        return scope

    def loop(self, scope: Scope) -> list[str]:
        assert scope.axis
        return [f"for {scope.counters[scope.axis]} in range({self.length(scope.axis)}):", *indented(scope.lines)]

    @contextmanager
    def loops(
        self, parent: Scope, axes: Sequence[Axis], sweep: Callable[[Scope], None] | None = None
    ) -> Iterator[Scope]:
        """The innermost of nested loops. Each is written out last, after whatever was hoisted out of it."""
        scopes = [parent]
        for axis in axes:
            scopes.append(self.enter(scopes[-1], axis, swept=bool(sweep)))
        yield scopes[-1]
        for outer, inner in zip(scopes[-2::-1], scopes[:0:-1], strict=True):
            if sweep:
                sweep(inner)
            outer.write(*self.loop(inner))

    def preamble(self) -> list[str]:
        signature = self.signature
        lines = ["tracing = arguments[0]"] if "trace" in signature.ports else []
        for at, axis in enumerate(signature.axes, 1):
            if axis not in signature.fixed:
                lines.append(f"{self.extent(axis)} = arguments[{at}]")
        grids = [(port.name, port.kind, port.axes) for port in signature.ports.values()]
        grids += [(store.name, "packed", store.axes) for store in self.scratch]
        for at, (name, kind, axes) in enumerate(grids, 1 + len(signature.axes)):
            lines.append(f"{name} = {kind}({', '.join([f'arguments[{at}]', *map(self.extent, axes[1:])])})")
        lines += [f"{store.name} = local({', '.join(map(self.extent, store.axes))})" for store in self._locals]
        return [*lines, "zero = splat(0.0)"]
