"""Builders for the statements about data."""

import itertools
import re
from typing import Any

from lark import Token

from choicelang.dsl import syntax
from choicelang.dsl.builders.clauses import Clause, require_word
from choicelang.dsl.builders.expressions import ExpressionBuilder, Words, flattened
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.limits import MAX_RANGE
from choicelang.dsl.syntax import Argument, Coded, Expression, Name, Syntax, Word

Options = tuple[Argument, ...] | None


class DataBuilder(ExpressionBuilder):
    def data(self, span: Span, path: Word, options: Options) -> Syntax:
        return syntax.Data(span, path, options or ())

    def join(self, span: Span, path: Word, options: Options, *keys: Coded) -> Syntax:
        ours = tuple(key.label for key in keys)
        return syntax.Join(span, path, options or (), ours, tuple(key.code or key.label for key in keys))

    def stack(self, span: Span, *parts: Any) -> Syntax:
        *columns, value, key, inner = parts
        if inner is None:
            return syntax.Stack(span, flattened(columns), value, (key,))
        return syntax.Stack(span, flattened([self._grid(run) for run in columns]), value, (key, inner))

    def _grid(self, run: Syntax) -> tuple[syntax.GridCell, ...]:
        """The columns from `C1_1` to `C8_4`, each with the two numbers in its name."""
        fix = "name the first column and the last, as in `C1_1 to C8_4`, or stack by one key"
        refusal = error("stack-keys", run.span, "two keys need names with two numbers that count from 1", fix)
        if not isinstance(run, syntax.ColumnRun) or run.keys:
            raise refusal
        starts, ends = (re.split("([0-9]+)", word.text) for word in (run.first, run.last))
        differing = [at for at, (start, end) in enumerate(zip(starts, ends, strict=False)) if start != end]
        if len(starts) != len(ends) or [at % 2 and float(starts[at]) for at in differing] != [1, 1]:
            raise refusal
        outer, inner = (self._range(run.span, 1.0, float(ends[at])) for at in differing)
        self._range(run.span, 1.0, float(len(outer) * len(inner)))  # the limit on a range holds for the whole grid
        cells = []
        for numbers in itertools.product(outer, inner):
            parts = list(starts)
            for at, number in zip(differing, numbers, strict=True):
                parts[at] = f"{number:0{len(starts[at])}}"
            cells.append(syntax.GridCell(run.span, *(Word(run.span, str(x)) for x in ("".join(parts), *numbers))))
        return tuple(cells)

    def coded(self, span: Span, label: Word, code: Word | None) -> Coded:
        return Coded(span, label, code)

    def column_run(self, span: Span, first: Word, last: Word, keys: Words | None) -> Syntax:
        numbered = self._numbered_names(span, first, last)
        if keys is None:
            keys = tuple(Word(span, str(number)) for number in numbered) if 1 in list(numbered)[:1] else ()
        return syntax.ColumnRun(span, first, last, keys, tuple(numbered.values()))

    def _numbered_names(self, span: Span, first: Word, last: Word) -> dict[int, Word]:
        """The names from `Q01_a` to `Q12_a`, by their number. Empty unless just one number differs, and it rises."""
        starts, ends = (re.split("([0-9]+)", word.text) for word in (first, last))
        differing = [index for index, (start, end) in enumerate(zip(starts, ends, strict=False)) if start != end]
        if len(starts) != len(ends) or len(differing) != 1 or differing[0] % 2 == 0:
            return {}
        at = differing[0]
        low, high = float(starts[at]), float(ends[at])
        if not low < high < low + MAX_RANGE:
            return {}
        before, width, after = "".join(starts[:at]), len(starts[at]), "".join(starts[at + 1 :])
        return {number: Word(span, f"{before}{number:0{width}}{after}") for number in self._range(span, low, high)}

    def missing(self, span: Span, codes: Words, columns: Words) -> Syntax:
        return syntax.Missing(span, codes, columns)

    def role(self, span: Span, keyword: Token, column: Name) -> Syntax:
        return syntax.RoleStatement(span, keyword.value, column)

    def task(self, span: Span, keyword: Token, columns: tuple[Name, ...]) -> Syntax:
        whole = Span(self.source, columns[0].span.start, span.end)
        joint = syntax.JointKey(whole, ", ".join(column.text for column in columns), columns=columns)
        return self.role(span, keyword, joint if len(columns) > 1 else columns[0])

    def formula(self, span: Span, keyword: Token, value: Expression) -> Syntax:
        return syntax.Formula(span, keyword.value, value)

    def levels(self, span: Span, columns: Words, values: Expression, each: Clause | None) -> Syntax:
        if each:
            require_word(each.value, "each", "person")
        return syntax.Levels(span, columns, values, each is not None)
