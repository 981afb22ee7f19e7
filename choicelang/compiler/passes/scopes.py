"""The loops of a kernel, and staging: in which loop each node is computed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from choicelang.compiler.graph.node import DRAW, Axis, Node


@dataclass(frozen=True)
class Place:
    """A node's value lives in `home`: as a plain variable, or as a buffer along the axes of loops further in."""

    node: Node
    home: "Scope"
    inner: tuple[Axis, ...] = ()
    indexed: Axis | None = None  # read at any position, not only that of the current loop

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (*self.inner, self.indexed) if self.indexed else self.inner


@dataclass(frozen=True)
class Store:
    """A variable, or a buffer with one index for each of `axes`."""

    name: str
    axes: tuple[Axis, ...] = ()

    def at(self, counters: dict[Axis, str]) -> str:
        return f"{self.name}[{', '.join(counters[axis] for axis in self.axes)}]" if self.axes else self.name

    def line(self, counters: dict[Axis, str]) -> str:
        """All the entries along the last axis, for an index that differs between lanes."""
        outer = [counters[axis] for axis in self.axes[:-1]]
        return f"line({self.name}, {', '.join(outer)})" if outer else self.name


@dataclass(eq=False)
class Scope:
    """The body of one loop. The outermost is the body of the loop over people."""

    parent: "Scope | None" = None
    axis: Axis | None = None
    counters: dict[Axis, str] = field(default_factory=dict)
    swept: bool = False  # whether a reverse sweep will follow here
    lines: list[str] = field(default_factory=list)
    indent: str = ""
    values: dict[Place, Store] = field(default_factory=dict)
    adjoints: dict[Place, list[str]] = field(default_factory=dict)  # what the sweep has still to pass on
    collectors: dict[Place, Store] = field(default_factory=dict)  # adjoints that inner loops add to
    # A reduction's loop finds its slopes, the derivatives of its result with respect to what it reads from outside.
    slopes: dict[Place, Store] | None = None

    def write(self, *lines: str) -> None:
        self.lines += [self.indent + line for line in lines]

    def guard(self, condition: str) -> None:
        """The rest of the body runs only if the condition holds."""
        self.write(f"if {condition}:")
        self.indent += "    "
        self.write("pass")  # there is no rest when nothing is estimated

    def outward(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def locate(self, node: Node, indexed: Axis | None = None) -> Place:
        """A node is computed outside the first loop that it does not vary with.

        It stays inside the draws and open axes that it does vary with, since nothing is stored along those.
        """
        home, inner, passed = self, list[Axis](), list[Axis]()
        for scope in self.outward():
            if not scope.parent or not scope.axis:
                break
            if scope.axis is indexed or scope.axis not in node.axes:
                home, inner = scope.parent, passed.copy()
            elif scope.axis is DRAW or scope.axis.open:
                break
            else:
                passed.insert(0, scope.axis)
        return Place(node, home, tuple(inner), indexed)


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
