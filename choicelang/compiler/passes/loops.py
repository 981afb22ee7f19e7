"""The tree of loops and statements that the passes build and a target prints.

A real number in it stands for one number in each lane. How many lanes there are, and where buffers live, is the
target's affair.
"""

from __future__ import annotations

from choicelang.compiler.graph.node import Axis
from choicelang.compiler.passes.signature import Signature
from choicelang.frozen import frozen


@frozen
class Variable:
    name: str


@frozen
class Subscript:
    """An entry of a port or a buffer. With `by_lane`, the last index is a real number that differs between lanes."""

    array: str
    indexes: tuple[Expression, ...]
    by_lane: bool = False


@frozen
class Apply:
    """One of the routines of `graph/routines.py`, or one of these:

    look_up(array, i, ...) the entry of a shared port at indexes that differ between lanes
    negate(x)
    maximum(x, y)          the larger, in each lane
    multiply_no_nan(x, y)  x * y, but zero where x is, even if y is infinite or NaN
    lane_sum(x)            the sum over the lanes, in every lane
    lane_max(x)            likewise the largest
    any_lane(x)            a condition: whether any lane is not zero
    outside(x, low, high)  a condition: whether any lane is out of the range
    not(condition)
    round_down(count, step)  the greatest multiple of the step that is no more than the count
    """

    routine: str
    args: tuple[Expression, ...]


# An int is an index or a count, and a float is the same real number in every lane.
Expression = int | float | Variable | Subscript | Apply


@frozen
class Assign:
    target: Variable | Subscript
    value: Expression


@frozen
class Accumulate:
    """Add to the target."""

    target: Variable | Subscript
    value: Expression


@frozen
class Clear:
    """Set a buffer to zero, as far as `count` along its first axis."""

    array: str
    count: Expression


@frozen
class ForLoop:
    """The counter runs from `start` up to `count`."""

    counter: Variable
    count: Expression
    body: list[Statement]
    start: Expression = 0
    step: int = 1


@frozen
class Repeat:
    """Run the body until a `Break`."""

    body: list[Statement]


@frozen
class IfThen:
    """All lanes take the same path."""

    condition: Expression
    body: list[Statement]


@frozen
class Break:
    """Leave the nearest loop."""


Statement = Assign | Accumulate | Clear | ForLoop | Repeat | IfThen | Break
Counters = dict[Axis, Expression]  # the current position along each axis

# The target gives these their values. The caller chooses the flags for each run.
CURRENT_PERSON = Variable("person")
VALUES_ONLY = Variable("values_only")
TRACING = Variable("tracing")
BY_LANE = Variable("by_lane")


@frozen
class Store:
    """A variable, or a buffer with one index for each of `axes`.

    A `uniform` one holds the same in all lanes. A `lasting` one outlives loops that need all the registers.
    """

    name: str
    axes: tuple[Axis, ...] = ()
    uniform: bool = False
    lasting: bool = False

    def at(self, counters: Counters, by_lane: bool = False) -> Variable | Subscript:
        if not self.axes:
            return Variable(self.name)
        return Subscript(self.name, tuple(counters[axis] for axis in self.axes), by_lane)


@frozen
class Procedure:
    """What a kernel does for one person, or for one block of people if there are no draws.

    `extents` has the room that each axis takes in an array: a number, or a variable that the caller supplies.
    `lists` has the name of each list of positions that is part of the code.
    """

    signature: Signature
    extents: dict[Axis, int | Variable]
    buffers: list[Store]
    lists: dict[tuple[int, ...], str]
    body: list[Statement]


def applied(routine: str, *args: Expression) -> Apply:
    return Apply(routine, args)


def negated(value: Expression) -> Expression:
    return -value if isinstance(value, float) else applied("negate", value)


def summed(terms: list[Expression]) -> Expression:
    return terms[0] if len(terms) == 1 else applied("add", *terms)
