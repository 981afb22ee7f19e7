"""An LLVM vector of doubles with Python's operators, so that the code which emits a formula looks like it."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from choicelang.compiler.targets.llvmlite_private import repeated
from choicelang.compiler.targets.width import LANES
from choicelang.frozen import frozen

CACHE_LINE = 64
DOUBLE = ir.DoubleType()
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
DOUBLES = ir.VectorType(DOUBLE, LANES)
WORDS = ir.VectorType(INT64, LANES)


class Module(ir.Module):
    """An LLVM module that knows which vector instructions it may name."""

    def __init__(self, features: Sequence[str]) -> None:
        super().__init__("kernel")
        self.has_avx512 = "+avx512f" in features
        self.has_avx2 = "+avx2" in features


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic, declaring it on first use."""
    function = builder.module.globals.get(name)
    if function is None:
        function = ir.Function(builder.module, ir.FunctionType(result, [each.type for each in arguments]), name)
    return builder.call(function, arguments)


def shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, order: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(list(order)))


def broadcast(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    single = builder.insert_element(DOUBLES(ir.Undefined), number, INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(INT32, LANES)(None))


@frozen
class Vector:
    """Each operator rounds once and is never fused with another: `fused` asks for that."""

    builder: ir.IRBuilder
    value: ir.Value

    def of(self, value: Vector | float | ir.Value) -> Vector:
        if isinstance(value, Vector):
            return value
        return Vector(self.builder, value if isinstance(value, ir.Value) else repeated(DOUBLES, float(value)))

    def __add__(self, other: Vector | float) -> Vector:
        return self.of(self.builder.fadd(self.value, self.of(other).value))

    def __sub__(self, other: Vector | float) -> Vector:
        return self.of(self.builder.fsub(self.value, self.of(other).value))

    def __mul__(self, other: Vector | float) -> Vector:
        return self.of(self.builder.fmul(self.value, self.of(other).value))

    def __truediv__(self, other: Vector | float) -> Vector:
        return self.of(self.builder.fdiv(self.value, self.of(other).value))

    def __neg__(self) -> Vector:
        return self.of(self.builder.fneg(self.value))

    def compare(self, relation: str, other: Vector | float) -> ir.Value:
        """A mask. As in Python, only `!=` holds for NaN."""
        compare = self.builder.fcmp_unordered if relation == "!=" else self.builder.fcmp_ordered
        return compare(relation, self.value, self.of(other).value)

    def replaced(self, mask: ir.Value, other: Vector | float) -> Vector:
        return self.of(self.builder.select(mask, self.of(other).value, self.value))

    def at_most(self, limit: Vector | float) -> Vector:
        """NaN stays NaN."""
        return self.replaced(self.compare(">", limit), limit)

    def intrinsic(self, name: str, *others: Vector | float) -> Vector:
        values = [self.of(each).value for each in (self, *others)]
        return self.of(call(self.builder, f"llvm.{name}.v{LANES}f64", DOUBLES, *values))

    def fused(self, factor: Vector | float, addend: Vector | float) -> Vector:
        """`self * factor + addend`, rounded once wherever the processor can."""
        return self.intrinsic("fmuladd", factor, addend)

    def bits(self) -> ir.Value:
        return self.builder.bitcast(self.value, WORDS)

    def from_bits(self, bits: ir.Value) -> Vector:
        return self.of(self.builder.bitcast(bits, DOUBLES))

    def polynomial(self, coefficients: Sequence[Vector | float]) -> Vector:
        """Horner's rule, from the constant term up."""
        total = self.of(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = total.fused(self, coefficient)
        return total

    def long_polynomial(self, coefficients: Sequence[float]) -> Vector:
        """Horner's rule on pairs of terms, which halves the chain of dependent instructions."""
        pairs = [self.polynomial(coefficients[i : i + 2]) for i in range(0, len(coefficients), 2)]
        return (self * self).polynomial(pairs)
