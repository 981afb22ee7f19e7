"""Exponentials, logarithms and powers of lanes. The polynomials are minimax fits, with errors below 1e-17."""

import math
import struct
import sys

from llvmlite import ir

from choicelang.compiler.targets.lanes.arithmetic import absolute, floor, multiply_no_nan
from choicelang.compiler.targets.lanes.operations import emitted_once, lanewise
from choicelang.compiler.targets.lanes.vector import DOUBLE, INT32, WORDS, Vector, call, shuffle
from choicelang.compiler.targets.llvmlite_private import repeated
from choicelang.compiler.targets.width import LANES

# log 2 in two parts. The first ends in zeros, so its product with an exponent is exact.
LN2_HIGH = float.fromhex("0x1.62e42feep-1")
LN2_LOW = 1.9082149292705877e-10
UNDERFLOW = -707.0  # exp gives 0 below this, as denormal numbers are slow
OVERFLOW = 710.0
MANTISSA = 52
BIAS = 1023
TO_SIXTEENTHS = 1.5 * 2 ** (MANTISSA - 4)  # adding it rounds a number, and leaves its sixteenths in the lowest bits
REGISTER = ir.VectorType(DOUBLE, 8)  # of AVX-512
AROUND_ONE = 0b1111  # has `getmant` give a number from 3/4 to 3/2, or NaN for a negative one

# (exp(r) - 1) / r for |r| <= log(2) / 32
EXP_NARROW = (
    1.0000000000000022,
    0.49999999999999906,
    0.1666666666282772,
    0.04166666667037588,
    0.008333496569144257,
    0.0013888963331483027,
)
# The same for |r| <= log(2) / 16
EXP_MIDDLE = (
    1.0,
    0.500000000000018,
    0.16666666666666866,
    0.041666666590195474,
    0.008333333324836587,
    0.001388970364318532,
    0.0001984217511953015,
)
# (exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2
EXP_WIDE = (
    0.5000000000000013,
    0.16666666666666613,
    0.041666666666514716,
    0.008333333333362333,
    0.0013888888947199568,
    0.0001984126979647067,
    2.4801489734100107e-05,
    2.7557325306267775e-06,
    2.7631361091956193e-07,
    2.5083146376483547e-08,
)
# (log(1 + r) - r) / r^2 for -1/26 <= r <= 1/24
LOG_NARROW = (
    -0.49999999999999994,
    0.3333333333333136,
    -0.25000000000080463,
    0.20000000016521266,
    -0.1666666637297545,
    0.14285676636517686,
    -0.1250032696369768,
    0.11143078857891506,
    -0.09899510865136132,
)
# (2 atanh(s) / s - 2) / s^2 as a polynomial in s^2, for |s| <= 3 - sqrt(8)
ATANH = (
    0.6666666666666735,
    0.3999999999941234,
    0.2857142874310499,
    0.22222198480295424,
    0.18183570100339277,
    0.15313879904030006,
    0.14797874834126573,
)


@lanewise
@emitted_once
def exp(x: Vector) -> Vector:
    """Within 2 ulp; 0 where the result would be below 1e-307."""
    module = x.builder.module
    method = _exp_by_sixteenths if module.has_avx512 else _exp_by_eighths if module.has_avx2 else _exp_by_polynomial
    return method(x.at_most(OVERFLOW)).replaced(x.compare("<", UNDERFLOW), 0)


def _reduced(x: Vector, rounder: float) -> tuple[Vector, Vector, ir.Value]:
    """Split x into `k log(2) + r`. Adding `rounder` rounds k, and leaves it in the low bits that are also returned."""
    shifted = x.fused(1 / math.log(2), rounder)
    k = shifted - rounder
    return k, k.fused(-LN2_LOW, k.fused(-LN2_HIGH, x)), shifted.bits()


def _exp_by_polynomial(x: Vector) -> Vector:
    # 2^k would overflow before the result does, so build 2^(k - 1) and double the polynomial.
    _, r, bits = _reduced(x, 1.5 * 2**MANTISSA + BIAS - 1)
    doubled = r.polynomial([2, 2, r.long_polynomial([2 * coefficient for coefficient in EXP_WIDE])])
    return doubled * x.from_bits(x.builder.shl(bits, repeated(WORDS, MANTISSA)))


def _exp_by_eighths(x: Vector) -> Vector:
    """Round k to eighths, and look up the power of its fraction. Each half of its bits has an AVX2 register."""
    builder, register = x.builder, ir.VectorType(INT32, 8)
    _, r, bits = _reduced(x, 1.5 * 2 ** (MANTISSA - 3) + BIAS - 1)
    doubled = [_bits(2 * 2 ** (i / 8)) for i in range(8)]  # as in `_exp_by_polynomial`
    tables = [register([word >> shift & 0xFFFFFFFF for word in doubled]) for shift in (0, 32)]
    halves = builder.bitcast(bits, ir.VectorType(INT32, 2 * LANES))
    parts = []
    for first in range(0, 2 * LANES, 8):
        index = shuffle(builder, halves, halves, [first + at - at % 2 for at in range(8)])
        low, high = (call(builder, "llvm.x86.avx2.permd", register, table, index) for table in tables)
        parts.append(shuffle(builder, low, high, [at + 8 * (at % 2) for at in range(8)]))
    fraction = x.from_bits(_joined(builder, parts))
    mantissa = (fraction * r).fused(r.polynomial(EXP_MIDDLE), fraction)
    return mantissa * x.from_bits(builder.shl(builder.lshr(bits, repeated(WORDS, 3)), repeated(WORDS, MANTISSA)))


def _exp_by_sixteenths(x: Vector) -> Vector:
    """Round k to sixteenths, and look up the power of its fraction."""
    k, r, bits = _reduced(x, TO_SIXTEENTHS)
    fraction = _looked_up(x, bits, [2 ** (i / 16) for i in range(16)])
    mantissa = (fraction * r).fused(r.polynomial(EXP_NARROW), fraction)
    return _avx512("scalef", mantissa, k)


def _looked_up(x: Vector, bits: ir.Value, table: list[float]) -> Vector:
    """The entry that the lowest four `bits` name, of a table that two AVX-512 registers hold."""
    low, high = REGISTER(table[:8]), REGISTER(table[8:])
    name = "llvm.x86.avx512.vpermi2var.pd.512"
    return x.of(_joined(x.builder, [call(x.builder, name, REGISTER, low, at, high) for at in _halves(x.builder, bits)]))


def _avx512(instruction: str, x: Vector, *others: Vector | int) -> Vector:
    """An instruction on each half of the lanes. An integer is part of the instruction."""
    builder, name = x.builder, f"llvm.x86.avx512.mask.{instruction}.pd.512"
    operands = [[INT32(each)] * 2 if isinstance(each, int) else _halves(builder, each.value) for each in (x, *others)]
    every_lane, usual_rounding = ir.IntType(8)(-1), INT32(4)
    halves = [
        call(builder, name, REGISTER, *half, half[0], every_lane, usual_rounding)
        for half in zip(*operands, strict=True)
    ]
    return x.of(_joined(builder, halves))


def _joined(builder: ir.IRBuilder, parts: list[ir.Value]) -> ir.Value:
    """Registers side by side, as one vector."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, first, second, range(2 * first.type.count)) for first, second in pairs]
    return parts[0]


def _halves(builder: ir.IRBuilder, value: ir.Value) -> list[ir.Value]:
    return [shuffle(builder, value, value, range(start, start + 8)) for start in (0, 8)]


@lanewise
@emitted_once
def log(x: Vector) -> Vector:
    return _log_by_sixteenths(x) if x.builder.module.has_avx512 else _log_by_series(x)


def _log_by_sixteenths(x: Vector) -> Vector:
    """Split x into `2^k c (1 + r)`, where c is a whole number of sixteenths whose inverse and log are looked up."""
    mantissa, k = _avx512("getmant", x, AROUND_ONE), _avx512("getexp", x)
    k = k.replaced(mantissa.compare("<", 1), k + 1)
    bits = (mantissa + TO_SIXTEENTHS).bits()
    inverses = [16 / (i if i >= 12 else 16 + i) for i in range(16)]
    r = mantissa.fused(_looked_up(x, bits, inverses), -1)
    whole = k.fused(math.log(2), _looked_up(x, bits, [-math.log(inverse) for inverse in inverses]))
    return whole + (r * r).fused(r.long_polynomial(LOG_NARROW), r)


def _log_by_series(x: Vector) -> Vector:
    denormal = x.compare("<", sys.float_info.min)
    k, mantissa = _exponent_and_mantissa(x * x.of(1).replaced(denormal, 2**MANTISSA))
    k = k.replaced(denormal, k - MANTISSA)
    # log(1 + f) = 2 atanh(s), arranged so that the exact f carries most of it.
    f = mantissa - 1
    s = f / (f + 2)
    square = s * s
    rest = s.fused(square.fused(square.long_polynomial(ATANH), -f), k * LN2_LOW)
    result = k.fused(LN2_HIGH, f + rest)
    result = x.replaced(x.compare("<", math.inf), result)
    return result.replaced(x.compare("==", 0), -math.inf).replaced(x.compare("<", 0), math.nan)


def _exponent_and_mantissa(x: Vector) -> tuple[Vector, Vector]:
    """k and m with `x = 2^k m` and m between sqrt(1/2) and sqrt(2)."""
    builder, lowest = x.builder, _bits(math.sqrt(0.5))
    bits = builder.add(x.bits(), repeated(WORDS, _bits(1.0) - lowest))
    mantissa = builder.add(builder.and_(bits, repeated(WORDS, 2**MANTISSA - 1)), repeated(WORDS, lowest))
    # AVX2 cannot convert 64-bit integers, so write the exponent into the low bits of 2^52.
    exponent = builder.or_(builder.lshr(bits, repeated(WORDS, MANTISSA)), repeated(WORDS, _bits(2.0**MANTISSA)))
    return x.from_bits(exponent) - (2**MANTISSA + BIAS), x.from_bits(mantissa)


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack(">d", number))


@lanewise
@emitted_once
def log1p(x: Vector) -> Vector:
    rounded = x + 1
    correction = (x - (rounded - 1)) / rounded  # NaN just where the logarithm is not finite
    return log(rounded) + x.of(0).replaced(correction.compare("==", correction), correction)


@lanewise
@emitted_once
def power(base: Vector, exponent: Vector) -> Vector:
    """The relative error is about 2e-16 times the size of the result's logarithm."""
    size = exp(multiply_no_nan(log(absolute(base)), exponent))
    half = exponent * 0.5
    signed = size.replaced(floor(half).compare("!=", half), -size)
    signed = signed.replaced(floor(exponent).compare("!=", exponent), math.nan)
    return size.replaced(base.compare("<", 0), signed).replaced(exponent.compare("==", 0), 1)
