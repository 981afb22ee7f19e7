"""Operators, choices and reductions on lanes."""

import operator
from collections.abc import Callable
from functools import partial

from llvmlite import ir

from choicelang.compiler.targets.lanes.numba_core.types import Lanes, Truth
from choicelang.compiler.targets.lanes.operations import define, lanewise
from choicelang.compiler.targets.lanes.scalars import RELATIONS
from choicelang.compiler.targets.lanes.vector import INT32, Vector, broadcast, call, shuffle
from choicelang.compiler.targets.width import LANES

CONTRACT = ["contract"]  # the one fast-math flag that leaves infinities and NaN alone


@lanewise
def where(condition: Vector, a: Vector, b: Vector) -> Vector:
    return b.replaced(condition.compare("!=", 0), a)


@lanewise
def multiply_no_nan(a: Vector, b: Vector) -> Vector:
    """`a * b`, but zero where `a` is, even if `b` is infinite or NaN."""
    product = a.of(0).replaced(a.compare("!=", 0), a * b)
    product.value.factors = a, b  # for `_add`
    return product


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
def lane_sum(x: Vector) -> Vector:
    """The sum of the lanes, added in the same order on every processor."""
    return _folded(x, operator.add)


@lanewise
def lane_max(x: Vector) -> Vector:
    return _folded(x, maximum)


def any_lane(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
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


def _add(builder: ir.IRBuilder, total: ir.Value, term: ir.Value) -> ir.Value:
    """Adding `multiply_no_nan(a, b)` is one masked multiply-add, a form that LLVM seldom finds by itself."""
    if not hasattr(term, "factors"):
        total, term = term, total
    if not hasattr(term, "factors"):
        return builder.fadd(total, term, flags=CONTRACT)
    a, b = term.factors
    if builder.module.has_avx512:
        return a.of(total).replaced(a.compare("!=", 0), a.fused(b, a.of(total))).value
    return a.fused(a.of(0).replaced(a.compare("!=", 0), b), a.of(total)).value  # zeroing is cheaper than blending


def _compare(relation: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    left = Vector(builder, a)
    return left.of(0).replaced(left.compare(relation, b), 1).value


for key, instruction in {
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
}.items():
    define(key, [Lanes, Lanes], Lanes, partial(instruction, flags=CONTRACT))
for key, relation in RELATIONS.items():
    define(key, [Lanes, Lanes], Lanes, partial(_compare, relation))
define(operator.add, [Lanes, Lanes], Lanes, _add)
define(operator.neg, [Lanes], Lanes, partial(ir.IRBuilder.fneg, flags=CONTRACT))
define(any_lane, [Lanes], Truth, any_lane)
define(outside, [Lanes] * 3, Truth, outside)
