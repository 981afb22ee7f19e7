"""Compiling a handwritten routine for the lanes target, which has no calls: its inner functions are written out."""

import ast
import threading
from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from choicelang.compiler.targets.cache import Compiled, KernelSource, cached_kernel
from choicelang.runtime.execution.addresses import address

# By a parameter's annotation
CONSTRUCTORS = {"Integers": "integers", "Numbers": "output", "Vectors": "packed", "Text": "text"}
DTYPES = {"Integers": np.int64, "Text": np.uint8}
_parsing = threading.Lock()  # Python 3.11 cannot parse in two threads at once


class Routine:
    """A function of a file, bound to its arguments. It changes arrays in place.

    Its parameters `first` and `last`, if it has them, are given with each call.
    """

    def __init__(self, path: Path, name: str, arguments: Mapping[str, int | np.ndarray]) -> None:
        self._arrays = dict(arguments)  # kept alive
        words: list[int] = []
        bindings = []
        for parameter, kind in _parameters(path, name).items():
            value, first = arguments[parameter], len(words)
            if isinstance(value, np.ndarray):
                assert value.flags.c_contiguous and value.dtype == DTYPES.get(kind, float), parameter
                words += [address(value), *value.shape[1 : -1 if kind == "Vectors" else None]]
            else:
                words.append(value)
            places = ", ".join(f"arguments[{at}]" for at in range(first, len(words)))
            bindings.append(f"{parameter} = {CONSTRUCTORS.get(kind, '')}({places})")
        self._words = np.array(words, np.int64)
        self._address = address(self._words)
        self._compiled = _compiled(path, name, tuple(bindings))

    def __call__(self, first: int = 0, last: int = 0) -> None:
        """Other threads run meanwhile."""
        self._compiled.run(self._address, first, last)


@cache
def _compiled(path: Path, name: str, bindings: tuple[str, ...]) -> Compiled:
    texts = [each.read_text(encoding="utf-8") for each in (path, Path(__file__))]
    return cached_kernel(repr((texts, name, bindings)), lambda: KernelSource(_kernel_source(path, name, bindings), []))


@cache
def _parameters(path: Path, name: str) -> dict[str, str]:
    """The annotation of each parameter that is bound."""
    bound = (one for one in _parsed(path, name)[1].args.args if one.arg not in ("first", "last"))
    return {one.arg: ast.unparse(one.annotation) for one in bound if one.annotation}


def _parsed(path: Path, name: str) -> tuple[list[ast.stmt], ast.FunctionDef]:
    """What a file has besides functions, and the function of this name."""
    with _parsing:
        body = ast.parse(path.read_text(encoding="utf-8")).body
    functions = {one.name: one for one in body if isinstance(one, ast.FunctionDef)}
    return [one for one in body if one not in functions.values()], functions[name]


def _kernel_source(path: Path, name: str, bindings: tuple[str, ...]) -> str:
    preamble, function = _parsed(path, name)
    inliner = _Inliner({one.name: one for one in function.body if isinstance(one, ast.FunctionDef)})
    body = inliner.expanded([one for one in function.body[1:] if not isinstance(one, ast.FunctionDef)])
    with _parsing:
        kernel = ast.parse("def kernel(arguments, first, last):\n    " + "\n    ".join(bindings)).body[0]
        imports = ast.parse(f"from choicelang.compiler.targets.lanes import {', '.join(CONSTRUCTORS.values())}").body
    assert isinstance(kernel, ast.FunctionDef)
    kernel.body += body
    return ast.unparse(ast.fix_missing_locations(ast.Module([*preamble, *imports, kernel], [])))


class _Inliner(ast.NodeTransformer):
    """Writes out `f(...)` and `x = f(...)`. Each function has a docstring, and returns only in its last line."""

    def __init__(self, functions: dict[str, ast.FunctionDef]) -> None:
        self._functions = functions
        self._numbers = count()

    def expanded(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return self.visit(ast.Module(body, [])).body

    def visit_Expr(self, statement: ast.Expr | ast.Assign) -> ast.stmt | list[ast.stmt]:
        call = statement.value
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id in self._functions):
            return statement
        function = deepcopy(self._functions[call.func.id])
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        parameters = [one.arg for one in function.args.args]
        own = {*parameters, *(name.id for name in names if isinstance(name.ctx, ast.Store))}
        suffix = f"_{next(self._numbers)}"
        for name in names:
            name.id += suffix * (name.id in own)
        given = zip(parameters, call.args, strict=True)
        body = [
            *(ast.Assign([ast.Name(name + suffix, ast.Store())], value) for name, value in given),
            *function.body[1:],
        ]
        if isinstance(last := body[-1], ast.Return):
            assert isinstance(statement, ast.Assign) and last.value
            body[-1] = ast.Assign(statement.targets, last.value)
        return self.expanded(body)

    def visit_Assign(self, statement: ast.Assign) -> ast.stmt | list[ast.stmt]:
        return self.visit_Expr(statement)
