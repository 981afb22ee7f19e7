"""The loops of a kernel as they are being built, and in which of them each node is computed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from choicelang.compiler.graph.node import CLASS_RANK, DRAW, PERSON, Axis, Node, in_order
from choicelang.compiler.passes.loops import Counters, Expression, IfThen, Statement, Store
from choicelang.frozen import frozen


@frozen
class Place:
    """A node's value lives in `home`: as a plain variable, or as a buffer along the axes of loops further in."""

    node: Node
    home: "Scope"
    inner: tuple[Axis, ...] = ()
    indexed: Axis | None = None  # read at any position, not only that of the current loop

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (*self.inner, self.indexed) if self.indexed else self.inner

    @property
    def itemised(self) -> bool:
        """Whether its buffer runs along the items of a stack, which are written one by one."""
        return self.node.op == "stack" and self.indexed is self.node.detail

    @property
    def looped(self) -> tuple[Axis, ...]:
        """The axes of the loops that fill its buffer."""
        return self.inner if self.itemised else self.axes


@dataclass(eq=False)
class Scope:
    """The body of one loop. The outermost is the body of the loop over people."""

    parent: "Scope | None" = None
    axis: Axis | None = None
    counters: Counters = field(default_factory=dict)
    swept: bool = False  # whether a reverse sweep will follow here
    body: list[Statement] = field(default_factory=list)
    values: dict[Place, Store] = field(default_factory=dict)
    adjoints: dict[Place, list[Expression]] = field(default_factory=dict)  # what the sweep has still to pass on
    collectors: dict[Place, Store] = field(default_factory=dict)  # adjoints that inner loops add to
    # A reduction's loop finds its slopes, the derivatives of its result with respect to what it reads from outside.
    slopes: dict[Place, Store] | None = None
    reduction: Node | None = None  # along an open axis, that whose mask ends the loop
    keeps_each_step: bool = False  # whether the slopes run along the loop's own axis, and are not added up over it

    def __post_init__(self) -> None:
        self._tail = self.body  # the innermost guarded part of the body

    def append(self, *statements: Statement) -> None:
        self._tail += statements

    def guard(self, condition: Expression) -> None:
        """Run the rest of the body only if the condition holds."""
        guarded = IfThen(condition, [])
        self.append(guarded)
        self._tail = guarded.body

    def outward(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def locate(self, node: Node, indexed: Axis | None = None, early: bool = False, tabled: bool = False) -> Place:
        """Find where a node is computed: outside the first loop that it does not vary with.

        It stays inside the draws and open axes that it does vary with, since nothing is stored along those, unless
        it is `tabled` along an open one.
        If `early`, it also leaves the loops that it varies with, as far as the tasks or classes, so that all share it.
        An input belongs to the outermost scope, where its adjoint ends up.
        """
        if node.op == "input":
            *_, outermost = self.outward()
            return Place(node, outermost, tuple(axis for axis in node.axes if axis not in (PERSON, indexed)), indexed)
        home = self
        inner: list[Axis] = []
        passed: list[Axis] = []
        for scope in self.outward():
            if not scope.parent or not scope.axis:
                break
            if scope.axis is indexed or scope.axis not in node.axes or early and scope.axis in passed:
                home, inner = scope.parent, passed.copy()
            elif scope.axis is DRAW or scope.axis.open and not tabled:
                break
            else:
                passed.insert(0, scope.axis)
                if early and scope.axis.rank > CLASS_RANK:
                    home, inner = scope.parent, passed.copy()
        return Place(node, home, in_order(inner) if early else tuple(inner), indexed)
