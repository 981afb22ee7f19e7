"""`piecewise(x, knots)`: written out as a sum of slopes, each times the part of `x` that lies in its piece."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from choicelang.dsl import syntax
from choicelang.dsl.arguments import bind_names
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.limits import MAX_KNOTS
from choicelang.dsl.rewriting import rewritten
from choicelang.dsl.syntax import Expression, Operation


def with_pieces_written_out(statements: Sequence[syntax.Syntax]) -> tuple[syntax.Syntax, ...]:
    """Replace each `piecewise`, and declare those of its slopes that the model does not declare itself."""
    writer = _PiecewiseExpander(statements)
    written = [one if isinstance(one, syntax.Function) else rewritten(one, writer.write_out) for one in statements]
    return (*written, *writer.added)


class _PiecewiseExpander:
    def __init__(self, statements: Sequence[syntax.Syntax]) -> None:
        self.lets = {one.name.text: one.value for one in statements if isinstance(one, syntax.Definition)}
        declarations = [one for one in statements if isinstance(one, syntax.Param | syntax.Random)]
        self.declared = {*self.lets, *(name.text for one in declarations for name in one.names)}
        self.owners = Counter[str]()
        self.added: list[syntax.Param] = []

    def write_out(self, node: syntax.Syntax) -> syntax.Syntax:
        if not isinstance(node, syntax.Call) or node.function.text != "piecewise":
            return node
        given = bind_names(node, ("x", "knots", "slopes"), required=("x", "knots"))
        x, span = given["x"], node.span
        if any(isinstance(part, _Sum) for part in syntax.walk(node)):
            raise error("wrong-arguments", span, "one `piecewise` cannot hold another", "name the inner one with `let`")
        knots = self._knots(given["knots"])
        slopes = self._items(given["slopes"]) if "slopes" in given else self._left_out(x, len(knots) + 1, span)
        if len(slopes) != len(knots) + 1:
            message = f"these knots make {len(knots) + 1} pieces, but the list has {len(slopes)} slopes"
            raise error("wrong-arguments", given["slopes"].span, message, "give one slope for each piece")
        capped = [*(_call("min", span, x, knot) for knot in knots[1:]), x]
        beyond = (_call("max", span, _minus(*pair), syntax.Number(span, 0)) for pair in zip(capped, knots, strict=True))
        pieces = [_call("min", span, x, knots[0]), *beyond]
        return _Sum(span, "+", tuple(Operation(span, "*", pair) for pair in zip(slopes, pieces, strict=True)))

    def _items(self, written: Expression) -> tuple[Expression, ...]:
        found = self.lets.get(written.text) if isinstance(written, syntax.Name) else written
        if not isinstance(found, syntax.Items):
            raise error("list-needed", written.span, "a list is needed here", "write it as `[10, 30]`")
        return found.items

    def _knots(self, written: Expression) -> tuple[Expression, ...]:
        knots = self._items(written)
        if len(knots) > MAX_KNOTS:
            raise error("bad-knots", written.span, f"`piecewise` takes at most {MAX_KNOTS} knots", "or use `spline`")
        for first, second in pairwise(knots):
            if self._number(first) >= self._number(second):
                message = f"knots must rise, but `{second.span.text}` follows `{first.span.text}`"
                raise error("bad-knots", second.span, message, "list them from the smallest to the largest")
        return knots

    def _number(self, knot: Expression) -> float:
        """A knot's value, or NaN if only the data or the fit can tell."""
        return syntax.number_in(self.lets.get(knot.text, knot) if isinstance(knot, syntax.Name) else knot)

    def _left_out(self, x: Expression, count: int, span: Span) -> tuple[Expression, ...]:
        """The slopes `OWNER.slope1`, ..., where the owner is the first name in `x` without its placeholders."""
        names = (part.text for part in syntax.walk(x) if isinstance(part, syntax.Name))
        owner = re.sub(r"\{\w+\}", "", next(names, "")).strip("._") or "piecewise"
        self.owners[owner] += 1
        if self.owners[owner] > 1:
            owner += f".{self.owners[owner]}"
        slopes = tuple(syntax.Name(span, f"{owner}.slope{at + 1}") for at in range(count))
        if new := tuple(slope for slope in slopes if slope.text not in self.declared):
            self.added.append(syntax.Param(span, new, None, None, None, (), False))
        return slopes


class _Sum(Operation):
    """A `piecewise` that has been written out. It repeats `x`, so nesting would multiply the size of the model."""


def _call(function: str, span: Span, *values: Expression) -> syntax.Call:
    return syntax.Call(span, syntax.Word(span, function), tuple(syntax.Argument(span, None, one) for one in values))


def _minus(first: Expression, second: Expression) -> Operation:
    return Operation(first.span, "+", (first, Operation(second.span, "neg", (second,))))
