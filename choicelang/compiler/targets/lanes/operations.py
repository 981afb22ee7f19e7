"""The table of everything a kernel may do. It is our own, so numba's registries are neither searched nor changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache, wraps
from inspect import signature
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir

from choicelang.compiler.targets.lanes.numba_core import helpers
from choicelang.compiler.targets.lanes.numba_core.types import Lanes, converts
from choicelang.compiler.targets.lanes.vector import DOUBLES, Vector

Formula = TypeVar("Formula", bound=Callable[..., Vector])


class Overload(NamedTuple):
    parameters: tuple[helpers.Type, ...]
    result: helpers.Type
    emit: Callable[..., ir.Value | None]  # takes a builder, then an LLVM value for each parameter


OVERLOADS: dict[Hashable, list[Overload]] = defaultdict(list)


def define(key: Hashable, parameters: list[helpers.Type], result: helpers.Type, emit: Callable[..., Any]) -> None:
    OVERLOADS[key].append(Overload(tuple(parameters), result, emit))


@cache
def resolve(key: Hashable, arguments: tuple[helpers.Type, ...]) -> Overload | None:
    """The overload that takes these arguments; one on integers is preferred to one on lanes."""
    fitting = [
        overload
        for overload in OVERLOADS.get(key, [])
        if len(overload.parameters) == len(arguments) and all(map(converts, arguments, overload.parameters))
    ]
    return min(fitting, key=lambda overload: overload.parameters.count(Lanes), default=None)


def lanewise(formula: Formula) -> Formula:
    """Let kernels call a function from lanes to lanes."""

    def emit(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
        return formula(*(Vector(builder, value) for value in values)).value

    define(formula, [Lanes] * len(signature(formula).parameters), Lanes, emit)
    return formula


def emitted_once(formula: Callable[..., Vector]) -> Callable[..., Vector]:
    """Emit a long formula as an LLVM function, which LLVM inlines far sooner than Python could repeat it."""

    @wraps(formula)
    def call(*arguments: Vector) -> Vector:
        builder, name = arguments[0].builder, f"lanes.{formula.__name__}"
        function = builder.module.globals.get(name)
        if function is None:
            function = ir.Function(builder.module, ir.FunctionType(DOUBLES, [DOUBLES] * len(arguments)), name)
            function.linkage = "internal"
            function.attributes.add("alwaysinline")
            body = ir.IRBuilder(function.append_basic_block())
            body.ret(formula(*(Vector(body, value) for value in function.args)).value)
        return Vector(builder, builder.call(function, [argument.value for argument in arguments]))

    return call
