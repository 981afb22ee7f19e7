"""Builders for the statements about estimation and results."""

from lark import Token

from choicelang.dsl import syntax
from choicelang.dsl.builders.expressions import ExpressionBuilder
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.limits import MAX_COUNT
from choicelang.dsl.syntax import Definition, Expression, Syntax, Word


class SettingBuilder(ExpressionBuilder):
    def count(self, span: Span, digits: Token) -> int:
        is_exact = digits.value.isdigit() and len(digits.value) <= len(
            str(MAX_COUNT)
        )  # A float would round a long seed.
        value = int(digits.value) if is_exact else float(digits.value)
        if value > MAX_COUNT or value != int(value):
            raise error("bad-number", span, "this must be a whole number below 2^63", "write a number like `500`")
        return int(value)

    def setting(self, span: Span, keyword: Token, count: int | None, scheme: Word | None = None) -> Syntax:
        return syntax.Setting(span, keyword.value, count, scheme)

    def method(self, span: Span, kind: Word) -> Syntax:
        return syntax.Method(span, kind)

    def errors(self, span: Span, kind: Word) -> Syntax:
        return syntax.Errors(span, kind)

    def scenario(self, span: Span, name: Word, changes: tuple[Definition, ...]) -> Syntax:
        return syntax.Scenario(span, "scenario", name, None, changes)

    def state(self, span: Span, name: Word, baseline: Word | None, changes: tuple[Definition, ...]) -> Syntax:
        return syntax.Scenario(span, "state", name, baseline, changes)

    def caption(self, span: Span, name: Word, labels: tuple[Word, ...] | None, text: Token) -> Syntax:
        return syntax.Caption(span, name, labels or (), self.text(span, text).value)

    def test(self, span: Span, name: Word, *equations: syntax.Equation) -> Syntax:
        return syntax.Test(span, name, equations)

    def equation(self, span: Span, left: Expression, right: Expression) -> Syntax:
        return syntax.Equation(span, left, right)

    def change(self, span: Span, column: Word, value: Expression) -> Syntax:
        return Definition(span, "", column, value)
