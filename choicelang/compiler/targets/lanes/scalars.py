"""Integers, truth values and `range`: what a kernel's loops and indices need."""

import operator
from functools import partial

from llvmlite import ir

from choicelang.compiler.targets.lanes.numba_core import helpers
from choicelang.compiler.targets.lanes.numba_core.types import Integer, LlvmValue, Nothing, Truth
from choicelang.compiler.targets.lanes.operations import define
from choicelang.compiler.targets.lanes.vector import INT64, call

RELATIONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
    operator.ne: "!=",
}
Range = LlvmValue("range", ir.ArrayType(INT64, 3))
Counter = LlvmValue("counter", ir.LiteralStructType([INT64.as_pointer(), INT64, INT64]))


def run(builder: ir.IRBuilder, code: ir.Value, arguments: ir.Value, first: ir.Value, last: ir.Value) -> None:
    """Call another kernel, given the addresses of its code and of its arguments."""
    kernel = builder.inttoptr(code, ir.FunctionType(ir.VoidType(), [INT64] * 3).as_pointer())
    builder.call(kernel, [arguments, first, last])


def _compare(relation: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.icmp_signed(relation, a, b)


def _remainder(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The remainder of a division, with the sign of the divisor, as in Python."""
    return builder.srem(builder.add(builder.srem(a, b), b), b)


def _quotient(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.sdiv(builder.sub(a, _remainder(builder, a, b)), b)


def _range(builder: ir.IRBuilder, start: ir.Value, stop: ir.Value, step: ir.Value | None = None) -> ir.Value:
    return helpers.pack_array(builder, [start, stop, step or INT64(1)])


def _start_counting(builder: ir.IRBuilder, numbers: ir.Value) -> ir.Value:
    start, stop, step = helpers.unpack_tuple(builder, numbers)
    position = helpers.alloca_once_value(builder, start)
    return helpers.pack_struct(builder, [position, stop, step])


def _count(builder: ir.IRBuilder, counter: ir.Value) -> ir.Value:
    """The next number, and whether it is still in the range."""
    position, stop, step = helpers.unpack_tuple(builder, counter)
    number = builder.load(position)
    builder.store(builder.add(number, step, flags=["nsw"]), position)
    rising = builder.icmp_signed(">", step, INT64(0))
    within = builder.select(rising, builder.icmp_signed("<", number, stop), builder.icmp_signed(">", number, stop))
    return helpers.pack_struct(builder, [number, within])


for key, emit in {
    operator.add: partial(ir.IRBuilder.add, flags=["nsw"]),
    operator.sub: partial(ir.IRBuilder.sub, flags=["nsw"]),
    operator.mul: partial(ir.IRBuilder.mul, flags=["nsw"]),
    operator.floordiv: _quotient,
    operator.mod: _remainder,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.xor: ir.IRBuilder.xor,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.ashr,
    min: lambda builder, a, b: call(builder, "llvm.smin.i64", INT64, a, b),
    max: lambda builder, a, b: call(builder, "llvm.smax.i64", INT64, a, b),
}.items():
    define(key, [Integer, Integer], Integer, emit)
for key, relation in RELATIONS.items():
    define(key, [Integer, Integer], Truth, partial(_compare, relation))
define(operator.neg, [Integer], Integer, ir.IRBuilder.neg)
define(operator.not_, [Integer], Truth, lambda builder, a: _compare("==", builder, a, INT64(0)))
define(bool, [Integer], Truth, lambda builder, a: _compare("!=", builder, a, INT64(0)))

define(run, [Integer] * 4, Nothing, run)

define(range, [Integer], Range, lambda builder, stop: _range(builder, INT64(0), stop))
define(range, [Integer] * 2, Range, _range)
define(range, [Integer] * 3, Range, _range)
define("getiter", [Range], Counter, _start_counting)
define("iternext", [Counter], helpers.Pair(Integer, Truth), _count)
