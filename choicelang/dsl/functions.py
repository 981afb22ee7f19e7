"""Functions defined by `let NAME(ARGUMENT, ...) = ...`. Each call is written out, so later layers never meet one."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from choicelang.dsl import syntax
from choicelang.dsl.arguments import bind_names
from choicelang.dsl.diagnostics import error
from choicelang.dsl.limits import MAX_DEPTH, MAX_WRITTEN_OUT
from choicelang.dsl.rewriting import rewritten

FORMAL = "`"  # marks a function's own arguments in its body. No name can hold it, so no column is taken for one.


class Size(NamedTuple):
    nodes: int
    depth: int


def with_calls_written_out(statements: Sequence[syntax.Syntax]) -> tuple[syntax.Syntax, ...]:
    """Replace each call of a function by its body. A function hides a built-in one of its name."""
    functions = {one.name.text: one for one in statements if isinstance(one, syntax.Function)}
    writer = _CallExpander(functions)
    return tuple(one if isinstance(one, syntax.Function) else rewritten(one, writer.write_out) for one in statements)


class _CallExpander:
    def __init__(self, functions: dict[str, syntax.Function]) -> None:
        self.functions = functions
        self.bodies: dict[str, syntax.Expression] = {}
        self.sizes: dict[syntax.Syntax, Size] = {}
        self.written = 0
        for name in _callees_first(functions):
            self.bodies[name] = rewritten(_marked_body(functions[name]), self.write_out)

    def write_out(self, node: syntax.Syntax) -> syntax.Syntax:
        """The body of a call with its arguments put in. Any other node is returned as it is."""
        if not isinstance(node, syntax.Call) or node.function.text not in self.functions:
            return node
        names = [word.text for word in self.functions[node.function.text].arguments]
        given = {FORMAL + name: value for name, value in bind_names(node, names, required=names).items()}

        def filled(part: syntax.Syntax) -> syntax.Syntax:
            return _argument(part, given[part.text]) if isinstance(part, syntax.Name) and part.text in given else part

        body = rewritten(self.bodies[node.function.text], filled)
        size = self._size(body)
        self.written += size.nodes
        if size.depth > MAX_DEPTH:
            message = f"this call is nested more than {MAX_DEPTH} levels deep once its functions are written out"
            raise error("too-deep", node.span, message, "name a part of it with `let`")
        if self.written > MAX_WRITTEN_OUT:
            message = f"written out, the calls of this model's functions have more than {MAX_WRITTEN_OUT:,} parts"
            raise error("functions-too-large", node.span, message, "name an argument that is used often with `let`")
        return replace(body, span=node.span) if isinstance(body, syntax.Operation) else body

    def _size(self, node: syntax.Syntax) -> Size:
        """Parts that are shared count each time, but are measured once."""
        if node not in self.sizes:
            inner = [self._size(part) for part in syntax.operands(node)]
            deepest = max((size.depth for size in inner), default=0)
            self.sizes[node] = Size(1 + sum(size.nodes for size in inner), 1 + deepest)
        return self.sizes[node]


def _callees_first(functions: dict[str, syntax.Function]) -> list[str]:
    calls = {
        name: [call.function.text for call in syntax.calls(function.value, functions)]
        for name, function in functions.items()
    }
    try:
        return list(TopologicalSorter(calls).static_order())
    except CycleError as problem:
        cycle = problem.args[1][::-1]
        message = f"`{cycle[0]}` is defined in terms of itself: {' calls '.join(f'`{name}`' for name in cycle)}"
        raise error("cycle", functions[cycle[0]].name.span, message, "define one of them without the others") from None


def _marked_body(function: syntax.Function) -> syntax.Expression:
    own = {word.text for word in function.arguments}

    def marked(node: syntax.Syntax) -> syntax.Syntax:
        return replace(node, text=FORMAL + node.text) if isinstance(node, syntax.Name) and node.text in own else node

    return rewritten(function.value, marked)


def _argument(formal: syntax.Name, value: syntax.Expression) -> syntax.Expression:
    """What stands in the place of an argument's name. `b[bus]` picks an entry of the family that is given as `b`."""
    if not formal.labels:
        return value
    if not isinstance(value, syntax.Name) or value.labels:
        message = f"the function reads `{formal.span.text}`, so this must be the name of a family of parameters"
        raise error("wrong-arguments", value.span, message)
    return replace(formal, text=value.text)
