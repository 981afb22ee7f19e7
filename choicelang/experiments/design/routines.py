"""Compiling a handwritten routine for the lanes target, which has no calls: its inner functions are written out."""

import ast
import threading
from copy import deepcopy
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from choicelang.compiler.targets.cache import KernelSource, cached_kernel
from choicelang.runtime.execution.kernel import address

CONSTRUCTORS = {"Integers": "integers", "Numbers": "output", "Vectors": "packed"}  # by a parameter's annotation
_parsing = threading.Lock()  # Python 3.11 cannot parse in two threads at once


class Routine:
    """The last function of a file, bound to its arguments. It changes arrays in place."""

    def __init__(self, path: Path, arguments: dict[str, int | np.ndarray]) -> None:
        with _parsing:
            text, kinds = _read(path)
        self._arrays = arguments  # kept alive
        words: list[int] = []
        bindings = []
        for name, kind in kinds.items():
            value, first = arguments[name], len(words)
            if isinstance(value, np.ndarray):
                assert value.flags.c_contiguous and value.dtype == (np.int64 if kind == "Integers" else float), name
                words += [address(value), *value.shape[1 : -1 if kind == "Vectors" else None]]
            else:
                words.append(value)
            places = ", ".join(f"arguments[{at}]" for at in range(first, len(words)))
            bindings.append(f"{name} = {CONSTRUCTORS.get(kind, '')}({places})")
        self._words = np.array(words, np.int64)
        self._compiled = cached_kernel(repr((text, bindings)), lambda: KernelSource(_kernel_source(path, bindings), []))

    def __call__(self) -> None:
        """Other threads run meanwhile."""
        self._compiled.run(address(self._words), 0, 0)


@cache
def _read(path: Path) -> tuple[str, dict[str, str]]:
    """All the text that shapes the routine, and the annotation of each of its parameters."""
    text = path.read_text(encoding="utf-8")
    function = ast.parse(text).body[-1]
    assert isinstance(function, ast.FunctionDef)
    kinds = {one.arg: ast.unparse(one.annotation) for one in function.args.args if one.annotation}
    return text + Path(__file__).read_text(encoding="utf-8"), kinds


def _kernel_source(path: Path, bindings: list[str]) -> str:
    module = ast.parse(path.read_text(encoding="utf-8"))
    function = module.body.pop()
    assert isinstance(function, ast.FunctionDef)
    inliner = _Inliner({one.name: one for one in function.body if isinstance(one, ast.FunctionDef)})
    body = inliner.expanded([one for one in function.body[1:] if not isinstance(one, ast.FunctionDef)])
    kernel = ast.parse("def kernel(arguments, first, last):\n    " + "\n    ".join(bindings)).body[0]
    assert isinstance(kernel, ast.FunctionDef)
    kernel.body += body
    imports = ast.parse(f"from choicelang.compiler.targets.lanes import {', '.join(CONSTRUCTORS.values())}").body
    return ast.unparse(ast.fix_missing_locations(ast.Module([*module.body, *imports, kernel], [])))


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
