"""Operators, choices and reductions on lanes."""

import operator
from collections.abc import Callable
from functools import partial

from llvmlite import ir

from choicelang.compiler.lanes.operations import define, lanewise
from choicelang.compiler.lanes.scalars import RELATIONS
from choicelang.compiler.lanes.types import Lanes, Truth
from choicelang.compiler.lanes.vector import INT32, Vector, broadcast, call, shuffle
from choicelang.compiler.width import LANES

CONTRACT = ["contract"]  # the one fast-math flag that leaves infinities and NaN alone


@lanewise
def splat(x: Vector) -> Vector:
    return x


@lanewise
def where(condition: Vector, a: Vector, b: Vector) -> Vector:
    return b.replaced(condition.compare("!=", 0), a)


@lanewise
def times(a: Vector, b: Vector) -> Vector:
    """`a * b`, but zero where `a` is, even if `b` is infinite or NaN.

    The zero is -0, which changes no number it is added to, so `total + times(a, b)` is one masked instruction.
    """
    return a.of(a.builder.fmul(a.value, b.value, flags=CONTRACT)).replaced(a.compare("==", 0), -0.0)


@lanewise
def minimum(a: Vector, b: Vector) -> Vector:
    return a.at_most(b)


@lanewise
def maximum(a: Vector, b: Vector) -> Vector:
    return a.replaced(a.compare("<", b), b)


@lanewise
def absolute(x: Vector) -> Vector:
    return x.intrinsic("fabs")


@lanewise
def sqrt(x: Vector) -> Vector:
    return x.intrinsic("sqrt")


@lanewise
def floor(x: Vector) -> Vector:
    return x.intrinsic("floor")


@lanewise
def across(x: Vector) -> Vector:
    """The sum of the lanes, added in the same order on every processor."""
    return _folded(x, operator.add)


@lanewise
def highest(x: Vector) -> Vector:
    return _folded(x, maximum)


def anywhere(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return _any(builder, Vector(builder, x).compare("!=", 0))


def outside(builder: ir.IRBuilder, x: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
    return _any(builder, builder.or_(builder.fcmp_ordered("<", x, low), builder.fcmp_ordered(">", x, high)))


def _folded(x: Vector, combine: Callable[[Vector, Vector], Vector]) -> Vector:
    """Combine the upper half of the lanes with the lower until one is left, and broadcast it."""
    half = LANES // 2
    while half:
        x = combine(x, x.of(shuffle(x.builder, x.value, x.value, [lane ^ half for lane in range(LANES)])))
        half //= 2
    return x.of(broadcast(x.builder, x.builder.extract_element(x.value, INT32(0))))


def _any(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    return call(builder, f"llvm.vector.reduce.or.v{LANES}i1", ir.IntType(1), mask)


def _compare(relation: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    left = Vector(builder, a)
    return left.of(0).replaced(left.compare(relation, b), 1).value


for key, instruction in {
    operator.add: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
}.items():
    define(key, [Lanes, Lanes], Lanes, partial(instruction, flags=CONTRACT))
for key, relation in RELATIONS.items():
    define(key, [Lanes, Lanes], Lanes, partial(_compare, relation))
define(operator.neg, [Lanes], Lanes, partial(ir.IRBuilder.fneg, flags=CONTRACT))
define(anywhere, [Lanes], Truth, anywhere)
define(outside, [Lanes] * 3, Truth, outside)
