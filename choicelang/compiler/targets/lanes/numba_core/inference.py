"""numba's type inference, with the table of operations in place of its own registries."""

import operator
from collections.abc import Hashable
from contextlib import nullcontext
from typing import Any

from numba.core import ir, typeinfer, types, typing

from choicelang.compiler.targets.lanes.numba_core.types import INTEGERS, Integer, Lanes, Nothing, Truth, converts
from choicelang.compiler.targets.lanes.operations import resolve

ARGUMENTS = (INTEGERS[0], Integer, Integer)
CONSTANTS = {bool: Truth, int: Integer, float: Lanes, type(None): Nothing}


class RoutineType(types.Opaque):
    """The type of a function or operator."""

    def __init__(self, function: Hashable) -> None:
        self.function = function
        super().__init__(getattr(function, "__name__", str(function)))

    @property
    def key(self) -> Hashable:
        return self.function


class TypingContext(typing.BaseContext):
    def resolve_value_type(self, value: Any) -> types.Type:
        if isinstance(value, tuple):
            return types.Tuple([self.resolve_value_type(item) for item in value])
        return CONSTANTS.get(type(value)) or RoutineType(value)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> typing.Signature | None:
        overload = resolve(function.key if isinstance(function, RoutineType) else function, tuple(arguments))
        return typing.signature(overload.result, *overload.parameters) if overload and not keywords else None

    def resolve_setitem(self, target: types.Type, index: types.Type, value: types.Type) -> typing.Signature | None:
        return self.resolve_function_type(operator.setitem, (target, index, value), {})

    def unify_pairs(self, first: types.Type, second: types.Type) -> types.Type | None:
        return second if converts(first, second) else first if converts(second, first) else None


class Inferer(typeinfer.TypeInferer):
    """Gives constants plain types. LLVM folds them anyway, and literal types would cost further rounds."""

    def typeof_const(self, statement: ir.Assign, target: ir.Var, constant: Any) -> None:
        self.add_type(target.name, self.context.resolve_value_type(constant), loc=statement.loc)

    def typeof_global(self, statement: ir.Assign, target: ir.Var, name: ir.Global) -> None:
        self.typeof_const(statement, target, name.value)

    def typeof_expr(self, statement: ir.Assign, target: ir.Var, expression: ir.Expr) -> None:
        if expression.op == "inplace_binop":  # no value is mutable, so `a += b` is `a = a + b`
            self.typeof_intrinsic_call(statement, target, expression.immutable_fn, expression.lhs, expression.rhs)
        else:
            super().typeof_expr(statement, target, expression)


class NoWarnings:
    """No operation warns, and numba's way of catching warnings is slow and changes them for every thread."""

    def catch_warnings(self, filename: str, lineno: int) -> nullcontext[None]:
        return nullcontext()


def infer_types(context: TypingContext, function: ir.FunctionIR) -> tuple[dict, types.Type, dict]:
    """The types of a kernel's variables, of its result and of its calls."""
    inferer = Inferer(context, function, NoWarnings())
    for position, (name, kind) in enumerate(zip(function.arg_names, ARGUMENTS, strict=True)):
        inferer.seed_argument(name, position, kind)
    inferer.build_constraint()
    inferer.propagate()
    return inferer.unify()
