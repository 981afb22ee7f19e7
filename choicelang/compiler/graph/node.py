"""The expression graph. Each node knows the axes along which it varies, and that decides where it is computed."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from choicelang.compiler.graph.operators import HELD, REDUCTIONS
from choicelang.dsl.diagnostics import error
from choicelang.frozen import frozen
from choicelang.recursion import allow_depth

Array = NDArray[np.float64]

MAX_OPERATIONS = 4_000  # in a chain, each on the result of the last. The passes recurse along it.


@frozen(eq=False)
class Axis:
    """Something to loop over. `name` becomes a variable in generated code, so it is never a user's text.

    An `open` axis is as long as it needs to be: a reduction over it ends where its mask first fails.
    Along a `large` one, data are looked up and never held for every task: see `lookups.py`.
    """

    name: str
    size: int = 0
    open: bool = False
    rank: int = field(default_factory=itertools.count().__next__)
    large: bool = False


# The lengths of these three come from the sample and the points. A task implies its person.
PERSON = Axis("person", rank=-4)
TASK = Axis("task", rank=-3)
DRAW = Axis("draw", rank=-2)
CLASS_RANK = -1
GROUP_RANK = -5  # of the axis along the rows of a table that tasks look up


@frozen(eq=False)
class Values:
    """The numbers behind an `array` leaf, and the column they came from, if any.

    Whole numbers of one byte each stay so, to spare memory. `evaluate` gives them as floats.
    """

    numbers: np.ndarray
    column: str | None = None


@dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class Node:
    """`known` nodes depend on data alone and are computed before fitting; `active` ones carry a gradient.

    A node is never changed. It is not declared frozen only because it would then take twice as long to make.
    """

    op: str
    args: tuple["Node", ...]
    detail: Any
    axes: tuple[Axis, ...]
    known: bool
    active: bool
    depth: int

    def differentiable_args(self) -> list[tuple[int, "Node"]]:
        """The arguments that a derivative passes through, with their positions."""
        return [(at, arg) for at, arg in enumerate(self.args) if at not in HELD[self.op]]

    def __add__(self, other: "Node | float") -> "Node":
        return add(self, other)

    def __sub__(self, other: "Node | float") -> "Node":
        return add(self, multiply(-1, other))

    def __rsub__(self, other: float) -> "Node":
        return add(other, -self)

    def __mul__(self, other: "Node | float") -> "Node":
        return multiply(self, other)

    def __neg__(self) -> "Node":
        return multiply(-1, self)

    def __truediv__(self, other: "Node | float") -> "Node":
        return divide(self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return divide(other, self)

    __radd__ = __add__
    __rmul__ = __mul__


_existing: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()
_rank = attrgetter("rank")


def in_order(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    present = set(axes)
    return tuple(sorted(present - {PERSON} if TASK in present else present, key=_rank))


def leaf(op: str, detail: Hashable, axes: Iterable[Axis] = (), active: bool = False) -> Node:
    """A `constant`, an `array`, or an `input` that is supplied for each evaluation."""
    axes = tuple(axes)
    key = op, detail, axes, active
    return _existing.get(key) or _existing.setdefault(key, Node(op, (), detail, axes, op != "input", active, 0))


def make(op: str, args: Iterable[Node], detail: Any = None) -> Node:
    """The one node with this operator and these arguments. Nothing is simplified."""
    args = tuple(args)
    if (found := _existing.get((op, detail, args))) is not None:
        return found
    known, active, depth, held = op != "deferred", False, 0, HELD[op]
    for at, arg in enumerate(args):
        known = known and arg.known
        active = active or arg.active and at not in held
        depth = max(depth, arg.depth + 1)
    if depth > MAX_OPERATIONS:
        message = f"the model has a chain of more than {MAX_OPERATIONS:,} operations, each on the result of the last"
        raise error("too-deep", None, message, "shorten the longest product, `min` or `max`, or move it into the data")
    allow_depth(depth)
    node = Node(op, args, detail, _axes_of(op, args, detail), known, active, depth)
    return _existing.setdefault((op, detail, args), node)


def _axes_of(op: str, args: tuple[Node, ...], detail: Any) -> tuple[Axis, ...]:
    axes: set[Axis] = set()
    for arg in args:
        axes.update(arg.axes)
    if op in REDUCTIONS:
        axes = axes - {detail} | ({PERSON} if detail in (TASK, DRAW) else set())
    elif op == "element":
        axes = set(args[0].axes) - {detail} | set(args[1].axes)
    elif op == "cholesky":
        axes = axes - {detail.source} | {detail.target}
    elif op in ("stack", "previous"):
        assert isinstance(detail, Axis)
        axes.add(detail)
    return in_order(axes)


def constant(value: "Node | float") -> Node:
    return value if isinstance(value, Node) else leaf("constant", float(value))


def array(numbers: ArrayLike, axes: Iterable[Axis], column: str | None = None) -> Node:
    """Known numbers, with one dimension for each of `axes`."""
    axes = tuple(axes)
    ordered = in_order(axes)
    held = numbers if isinstance(numbers, np.ndarray) and numbers.dtype == np.int8 else np.asarray(numbers, float)
    arranged = held.transpose([axes.index(axis) for axis in ordered])
    return leaf("array", Values(arranged, column), ordered)


ZERO, ONE = constant(0), constant(1)


def add(*terms: Node | float) -> Node:
    offset = 0.0
    counts: dict[Node, int] = {}
    for term in map(constant, terms):
        for part in term.args if term.op == "add" else (term,):
            if part.op == "constant":
                offset += part.detail
            else:
                counts[part] = counts.get(part, 0) + 1
    parts = [multiply(count, part) for part, count in counts.items()] + [constant(offset)] * (offset != 0)
    return make("add", parts) if len(parts) > 1 else parts[0] if parts else ZERO


def multiply(first: Node | float, second: Node | float) -> Node:
    left, right = constant(first), constant(second)
    if right.op == "constant":
        left, right = right, left
    if left is ONE:
        return right
    if left.op == "constant":
        if right.op == "constant":
            return constant(left.detail * right.detail)
        if left.detail == -1 and right.op == "add":
            return add(*(-term for term in right.args))
        if left.detail == -1 and right.op == "multiply" and right.args[0].op == "constant":
            return multiply(-right.args[0].detail, right.args[1])
    return make("multiply", (left, right))


def divide(first: Node | float, second: Node | float) -> Node:
    top, bottom = constant(first), constant(second)
    if bottom is ONE:
        return top
    if top.op == bottom.op == "constant" and bottom.detail:
        return constant(top.detail / bottom.detail)
    # Data are divided exactly, since users compare the result with thresholds.
    if top is ONE or (top.known and bottom.known):
        return make("divide", (top, bottom))
    return top * divide(ONE, bottom)


def nodes(*roots: Node, enter: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Each node once, after its arguments. The arguments of a node that fails `enter` are passed over."""
    found: dict[Node, None] = {}
    for root in roots:
        _collect(root, enter, found)
    return iter(found)


def _collect(node: Node, enter: Callable[[Node], bool] | None, found: dict[Node, None]) -> None:
    if enter is None or enter(node):
        for arg in node.args:
            if arg not in found:
                _collect(arg, enter, found)
    found[node] = None


def axes_in(graph: Iterable[Node]) -> tuple[Axis, ...]:
    """Every axis that some nodes vary or loop along."""
    found: set[Axis] = set()
    for node in graph:
        found.update(node.axes, [node.detail] if isinstance(node.detail, Axis) else [])
    return in_order(found)


def spans_tasks(root: Node) -> bool:
    """Whether a graph holds data that are worked out from several of a person's tasks, as `previous` is."""
    return any(node.known and node.detail is TASK for node in nodes(root))


def rewrite(root: Node, replacement: Callable[[Node], Node | None]) -> Node:
    """The graph with each outermost node for which `replacement` gives one replaced."""
    return _rewritten(root, replacement, {})


def _rewritten(node: Node, replacement: Callable[[Node], Node | None], done: dict[Node, Node]) -> Node:
    if (found := replacement(node)) is None:
        args = tuple([done.get(arg) or _rewritten(arg, replacement, done) for arg in node.args])
        found = node if args == node.args else make(node.op, args, node.detail)
    done[node] = found
    return found


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    return rewrite(root, replacements.get)
