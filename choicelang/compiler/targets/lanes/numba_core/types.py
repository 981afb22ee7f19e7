"""The numba types of a kernel's values, and how LLVM holds them."""

from llvmlite import ir
from numba.core import types
from numba.core.datamodel import DataModelManager, models, register_default

from choicelang.compiler.targets.lanes.vector import DOUBLE, DOUBLES, INT64


class LlvmValue(types.Type):
    """A numba type that is one LLVM value."""

    def __init__(self, name: str, held_as: ir.Type) -> None:
        super().__init__(name)
        self.held_as = held_as


class KernelArray(LlvmValue):
    """Memory in C order, held as its address and then every extent but the first."""

    def __init__(self, kind: str, element: ir.Type, rank: int) -> None:
        super().__init__(f"{kind}[{rank}d]", ir.LiteralStructType([element.as_pointer(), *[INT64] * (rank - 1)]))
        self.rank = rank


@register_default(LlvmValue)
@register_default(KernelArray)
class LlvmValueModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, held: LlvmValue) -> None:
        super().__init__(manager, held, held.held_as)


Truth = types.boolean
Integer = types.int64
Nothing = types.none
Lanes = LlvmValue("Lanes", DOUBLES)
WIDENING = (Truth, Integer, Lanes)  # each converts to those after it

RANKS = range(1, 7)
INTEGERS = [KernelArray("integers", INT64, rank) for rank in RANKS]
TEXT = KernelArray("text", ir.IntType(8), 1)
SHARED = [KernelArray("shared", DOUBLE, rank) for rank in RANKS]
OUTPUT = [KernelArray("output", DOUBLE, rank) for rank in RANKS]
PACKED = [KernelArray("packed", DOUBLES, rank) for rank in RANKS]


def converts(source: types.Type, target: types.Type) -> bool:
    if source in WIDENING and target in WIDENING:
        return WIDENING.index(source) <= WIDENING.index(target)
    return bool(source == target)
