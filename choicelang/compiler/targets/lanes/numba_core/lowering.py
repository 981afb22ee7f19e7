"""From a kernel's Python function to LLVM IR, through numba's front end, type inference and lowering.

This is a small numba target of its own, like those for GPUs. It loads none of the support for NumPy and containers,
and emits a bare C function, with no wrappers, exceptions or reference counts.
"""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from llvmlite import ir as llvm
from numba.core import base, bytecode, callconv, cgutils, compiler, funcdesc, interpreter, ir, lowering, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.targetconfig import ConfigStack

from choicelang.compiler.targets.lanes.numba_core.inference import TypingContext, infer_types
from choicelang.compiler.targets.lanes.numba_core.types import Integer, Lanes, Truth
from choicelang.compiler.targets.lanes.operations import resolve
from choicelang.compiler.targets.lanes.vector import CACHE_LINE, DOUBLE, DOUBLES, INT64, Module, broadcast
from choicelang.compiler.targets.llvmlite_private import keep_loops, repeated, unrolled_only_in_full


class CConvention(callconv.MinimalCallConv):
    """`void kernel(int64_t *arguments, int64_t first, int64_t last)`"""

    function_type = llvm.FunctionType(llvm.VoidType(), [INT64.as_pointer(), INT64, INT64])

    def decode_arguments(self, builder: llvm.IRBuilder, kinds: Any, function: llvm.Function) -> list[llvm.Value]:
        arguments, first, last = function.args
        return [cgutils.pack_struct(builder, [arguments]), first, last]

    def return_value(self, builder: llvm.IRBuilder, value: llvm.Value) -> None:
        builder.ret_void()


class TargetContext(base.BaseContext):
    @property
    def call_conv(self) -> CConvention:
        return CConvention(self)

    def codegen(self) -> None:
        """There is none: `native` turns the IR into machine code."""

    def declare_function(self, module: Module, descriptor: funcdesc.FunctionDescriptor) -> llvm.Function:
        function = llvm.Function(module, CConvention.function_type, descriptor.qualname)
        function.attributes.add("nounwind")
        function.attributes.alignstack = CACHE_LINE  # or spilled registers may straddle two lines
        keep_loops(function)  # a call empties all the vector registers
        return function

    def get_abi_sizeof(self, kind: llvm.Type) -> int:
        return 0  # asked only for debugging information, which kernels do not have

    def get_constant_generic(self, builder: llvm.IRBuilder, kind: types.Type, value: Any) -> llvm.Value:
        if kind == Lanes:
            return repeated(DOUBLES, float(value))
        if isinstance(kind, types.Opaque):
            return self.get_dummy_value()
        return self.get_value_type(kind)(value)

    def cast(self, builder: llvm.IRBuilder, value: llvm.Value, source: types.Type, target: types.Type) -> llvm.Value:
        if source == target:
            return value
        if source == Truth:
            return self.cast(builder, builder.zext(value, INT64), Integer, target)
        return broadcast(builder, builder.sitofp(value, DOUBLE))

    def pair_first(self, builder: llvm.IRBuilder, pair: llvm.Value, kind: types.Pair) -> llvm.Value:
        return builder.extract_value(pair, 0)

    def pair_second(self, builder: llvm.IRBuilder, pair: llvm.Value, kind: types.Pair) -> llvm.Value:
        return builder.extract_value(pair, 1)


class Lower(lowering.Lower):
    """numba lowers the variables and control flow; operations come straight from the table."""

    def lower_expr(self, result: types.Type, expression: ir.Expr) -> llvm.Value:
        match expression.op:
            case "binop":
                key, operands = expression.fn, [expression.lhs, expression.rhs]
            case "inplace_binop":
                key, operands = expression.immutable_fn, [expression.lhs, expression.rhs]
            case "unary":
                key, operands = expression.fn, [expression.value]
            case "getitem":
                key, operands = operator.getitem, [expression.value, expression.index]
            case "getiter" | "iternext":
                key, operands = expression.op, [expression.value]
            case "call":
                key, operands = self.typeof(expression.func.name).key, expression.args
            case _:
                return super().lower_expr(result, expression)
        return self.apply(key, operands, result)

    def lower_setitem(self, target: ir.Var, index: ir.Var, value: ir.Var, signature: Any) -> None:
        self.apply(operator.setitem, [target, index, value], types.none)

    def apply(self, key: Hashable, operands: Sequence[ir.Var], result: types.Type) -> llvm.Value:
        overload = resolve(key, tuple(self.typeof(operand.name) for operand in operands))
        assert overload, "type inference has checked every operation"
        value = overload.emit(self.builder, *map(self._cast_var, operands, overload.parameters))
        if value is None:
            return self.context.get_dummy_value()
        return self.context.cast(self.builder, value, overload.result, result)


class Library:
    """All that lowering asks of a numba code library."""

    def __init__(self, module: Module) -> None:
        self.module = module

    def create_ir_module(self, name: str) -> Module:
        return self.module


@global_compiler_lock
def llvm_text(kernel: Callable[..., None], features: Sequence[str]) -> str:
    identity = bytecode.FunctionIdentity.from_function(kernel)
    function = interpreter.Interpreter(identity).interpret(bytecode.ByteCode(identity))
    typing_context = TypingContext()
    descriptor = funcdesc.PythonFunctionDescriptor.from_specialized_function(
        function, *infer_types(typing_context, function), mangler=None, inline=False, noalias=False, abi_tags=()
    )
    module = Module(features)
    with ConfigStack().enter(compiler.Flags()):
        lower = Lower(TargetContext(typing_context, "cpu"), Library(module), descriptor, function)
        lower.lower_normal_function(descriptor)
    _spare_unrolling(lower.function)
    return str(module)


def _spare_unrolling(function: llvm.Function) -> None:
    """One step in lanes already fills the processor, so copies of it would only take longer to compile."""
    places = {block: at for at, block in enumerate(function.blocks)}
    for block, at in places.items():
        if any(places.get(target, at + 1) <= at for target in block.terminator.operands):
            unrolled_only_in_full(block.terminator)
