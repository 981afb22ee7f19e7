"""Builders for choice blocks and other answers."""

from typing import Any

from lark import Token

from choicelang.dsl import syntax
from choicelang.dsl.builders.clauses import Clause
from choicelang.dsl.builders.expressions import ExpressionBuilder, Words, flattened
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.lines import span_of
from choicelang.dsl.syntax import Call, Coded, Expression, Member, Name, Syntax, Word


class ChoiceBuilder(ExpressionBuilder):
    def choice(
        self,
        span: Span,
        columns: tuple[Name, ...],
        tally: Token | None,
        rule: Call | None,
        when: Expression | None,
        *body: Any,
    ) -> Syntax:
        word = Word(span_of(self.source, tally), tally.value) if tally else None
        return syntax.Choice(span, columns, rule, when, body, word)

    def outside(self, span: Span, label: Word, total: Expression | None) -> Syntax:
        return syntax.Outside(span, label, total)

    def alternatives(self, span: Span, *items: Coded | tuple[Coded, ...]) -> Syntax:
        return syntax.AlternativesLine(span, flattened(items))

    def uncoded(self, span: Span, labels: Words) -> tuple[Coded, ...]:
        return tuple(Coded(span, label, None) for label in labels)

    def line(self, span: Span, keyword: Token, labels: Words | None, sign: Token, value: Expression) -> Syntax:
        return syntax.Line(span, keyword.value, labels or (), sign.value == "+=", value)

    def nest(self, span: Span, head: Call, *members: tuple[Member, ...]) -> Syntax:
        return syntax.NestLine(span, head, flattened(members))

    def nest_per(self, span: Span, head: Call, groups: Expression) -> Syntax:
        return syntax.NestLine(span, head, (), groups)

    def sample(self, span: Span, count: Expression, weight: Expression | None) -> Syntax:
        return syntax.SampleLine(span, count, weight)

    def member(self, span: Span, labels: Word | Words, share: Expression | None) -> tuple[Member, ...]:
        return tuple(Member(span, label, share) for label in flattened([labels]))

    def screen(self, span: Span, labels: Words | None, value: Expression, sign: Token, threshold: Expression) -> Syntax:
        if sign.value not in (">=", "<="):
            message = f"a screen compares with `>=` or `<=`, not `{sign.value}`"
            raise error("bad-screen", span_of(self.source, sign), message, "write `screen cost <= limit`")
        if not isinstance(threshold, Name):
            fix = "declare one, as in `threshold limit ~ normal`; for a known cut-off, use `available`"
            raise error("bad-screen", threshold.span, "the right side of a screen must be the name of a threshold", fix)
        return syntax.Screen(span, labels or (), value, sign.value == ">=", threshold)

    def answer(
        self, span: Span, keyword: Token, name: Name, bounds: Clause | None, family: Call, when: Expression | None
    ) -> Syntax:
        low, high = bounds.value if bounds else (None, None)
        return syntax.AnswerStatement(span, keyword.value, name, low, high, family, when)
