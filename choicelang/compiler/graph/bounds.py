"""Bounds on known nodes by interval arithmetic, which spare most checks of the data a pass through every row."""

import math
from functools import reduce
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from choicelang.compiler.graph.interpreter import PIECE, Panel, evaluate, unrepeated
from choicelang.compiler.graph.lookups import by_people, is_table
from choicelang.compiler.graph.node import ONE, TASK, Node, nodes

ROUNDING = 1e-9  # the share by which bounds are widened, where a routine may round its own way


class Bounds(NamedTuple):
    """No value is outside these, and none is missing. They are NaN if that cannot be told."""

    low: float
    high: float

    @property
    def are_known(self) -> bool:
        return self.low <= self.high

    @property
    def are_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def exclude(self, value: float) -> bool:
        return value < self.low or self.high < value


UNKNOWN = Bounds(math.nan, math.nan)
FALSE = Bounds(0, 0)
TRUE = Bounds(1, 1)
EITHER = Bounds(0, 1)

_found = WeakKeyDictionary[Node, Bounds]()


def bounds(root: Node) -> Bounds:
    """Bounds on a known node's values. Each array is read once, and nothing is computed for each row."""
    if root not in _found:
        with np.errstate(all="ignore"):
            for node in nodes(root, enter=lambda node: node not in _found and not _is_read(node)):
                if node not in _found:
                    _found[node] = _of_values(node) if _is_read(node) else _of_operation(node)
    return _found[root]


def is_flag(node: Node) -> bool:
    """Whether a node is sure to hold only 0 and 1, being stored as whole numbers between those bounds."""
    return node.op == "array" and node.detail.numbers.dtype == np.int8 and bounds(node) in (FALSE, TRUE, EITHER)


def taken_branch(node: Node) -> Node:
    """The same values along the same axes, without any outer `where` that surely goes one way."""
    while node.op == "where" and len(branches := _possible_branches(node)) == 1 and branches[0].axes == node.axes:
        node = branches[0]
    return node


def _is_read(node: Node) -> bool:
    """Whether a node's values are at hand, or so few that they are best computed."""
    return not node.args or not (by_people(node) or is_table(node) or any(axis.large for axis in node.axes))


def _of_values(node: Node) -> Bounds:
    if node.op == "constant":
        return Bounds(node.detail, node.detail)
    if node.args and any(by_people(part) or is_table(part) for part in nodes(node)):
        return UNKNOWN
    values = evaluate(node, Panel(np.zeros(1, np.int64))) if node.args else unrepeated(node.detail.numbers)
    if not values.size:
        return UNKNOWN
    # A piece is still in the cache when it is read the second time.
    pieces = np.array_split(values, min(len(values), values.size // PIECE)) if values.size > PIECE else [values]
    lows, highs = zip(*((piece.min(), piece.max()) for piece in pieces), strict=True)
    return Bounds(float(reduce(np.minimum, lows)), float(reduce(np.maximum, highs)))


def _of_operation(node: Node) -> Bounds:
    args = [_found[arg] for arg in node.args]
    if node.op == "missing":
        return FALSE if args[0].are_known else EITHER
    if node.op == "where":
        return _spanning([bounds(branch) for branch in _possible_branches(node)]) if args[0].are_known else UNKNOWN
    if not all(arg.are_known for arg in args):
        return UNKNOWN
    match node.op:
        case "less" | "at_most" | "equal":
            return _compared(node.op, *args)
        case "stack":
            return _spanning(args)
        case "element" | "barrier":
            return args[0]
    return _of_arithmetic(node, args) if all(arg.are_finite for arg in args) else UNKNOWN


def _of_arithmetic(node: Node, args: list[Bounds]) -> Bounds:
    first = args[0]
    match node.op:
        case "add":
            total = reduce(lambda left, right: Bounds(left.low + right.low, left.high + right.high), args)
            return total if total.are_finite else UNKNOWN
        case "multiply":
            return _around([x * y for x in first for y in args[1]])
        case "divide" if args[1].exclude(0):
            return _around([x / y for x in first for y in args[1]])
        case "exp" | "log" | "sqrt":
            return _widened(*getattr(np, node.op)(first).tolist())
        case "sum" | "dot" if node.detail is not TASK:
            term = first if node.args[1] is ONE else _spanning([first, FALSE])
            return _widened(term.low * node.detail.size, term.high * node.detail.size)
    return UNKNOWN


def _possible_branches(node: Node) -> tuple[Node, ...]:
    condition = bounds(node.args[0])
    return node.args[1:2] if condition.exclude(0) else node.args[2:] if condition == FALSE else node.args[1:]


def _compared(op: str, left: Bounds, right: Bounds) -> Bounds:
    if op == "less":
        return TRUE if left.high < right.low else FALSE if right.high <= left.low else EITHER
    if op == "at_most":
        return TRUE if left.high <= right.low else FALSE if right.high < left.low else EITHER
    if left.high < right.low or right.high < left.low:
        return FALSE
    return TRUE if left.low == left.high == right.low == right.high else EITHER


def _spanning(parts: list[Bounds]) -> Bounds:
    return _around([end for part in parts for end in part]) if all(part.are_known for part in parts) else UNKNOWN


def _around(values: list[float]) -> Bounds:
    return Bounds(min(values), max(values))


def _widened(low: float, high: float) -> Bounds:
    found = Bounds(low - ROUNDING * abs(low), high + ROUNDING * abs(high))
    return found if found.are_finite else UNKNOWN
