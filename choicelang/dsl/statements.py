"""Building statements. Each public method is a rule of the grammar, given its span and parts."""

import re
from typing import Any, NamedTuple

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span, did_you_mean, error
from choicelang.dsl.expressions import ExpressionBuilder, flattened, numeric
from choicelang.dsl.limits import MAX_CLASSES, MAX_COUNT, MAX_RANGE
from choicelang.dsl.syntax import Argument, Call, Coded, Definition, Expression, Member, Name, Syntax, Word
from choicelang.dsl.tokens import Token

Words = tuple[Word, ...]
Options = tuple[Argument, ...] | None


class Clause(NamedTuple):
    """A part of a statement that may come in any order."""

    keyword: str
    span: Span
    value: Any = None


class StatementBuilder(ExpressionBuilder):
    def model(self, span: Span, *statements: Syntax) -> tuple[Syntax, ...]:
        return statements

    def data(self, span: Span, path: Word, options: Options) -> Syntax:
        return syntax.Data(span, path, options or ())

    def join(self, span: Span, path: Word, options: Options, keys: Words) -> Syntax:
        return syntax.Join(span, path, options or (), keys)

    def stack(self, span: Span, *parts: Any) -> Syntax:
        *columns, value, key = parts
        return syntax.Stack(span, flattened(columns), value, key)

    def coded(self, span: Span, label: Word, code: Word | None) -> Coded:
        return Coded(span, label, code)

    def uncoded(self, span: Span, labels: Words) -> tuple[Coded, ...]:
        return tuple(Coded(span, label, None) for label in labels)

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
        return syntax.Role(span, keyword.text, column)

    def formula(self, span: Span, keyword: Token, value: Expression) -> Syntax:
        return syntax.Formula(span, keyword.text, value)

    def levels(self, span: Span, columns: Words, values: Expression, each: Clause | None) -> Syntax:
        if each:
            _require(each.value, "each", "person")
        return syntax.Levels(span, columns, values, each is not None)

    def definition(self, span: Span, keyword: Token, name: Word, value: Expression) -> Syntax:
        return Definition(span, keyword.text, name, value)

    def param(self, span: Span, names: tuple[Name, ...], *clauses: Clause) -> Syntax:
        given = _once_each(tuple(clause for clause in clauses if clause.keyword != "per"))
        low, high = given.get("between", (None, None))
        per = tuple(clause.value for clause in clauses if clause.keyword == "per")
        return syntax.Param(span, names, given.get("="), low, high, per, "fixed" in given)

    def starting(self, span: Span, value: Expression) -> Clause:
        return Clause("=", span, value)

    def bounds(self, span: Span, low: Expression, high: Expression) -> Clause:
        return Clause("between", span, (low, high))

    def per(self, span: Span, index: Word, base: Word | None) -> Clause:
        return Clause("per", span, syntax.Per(span, index, base))

    def fixed(self, span: Span) -> Clause:
        return Clause("fixed", span)

    def each(self, span: Span, unit: Word) -> Clause:
        return Clause("each", span, unit)

    def random(
        self, span: Span, keyword: Token, names: Words, minus: Token | None, distribution: Call, *clauses: Clause
    ) -> Syntax:
        given = _once_each(clauses)
        if per := given.get("per"):
            _require(per.index, "per", "class")
            if per.base:
                raise error("bad-clause", per.base.span, "a random variable has no base class", "remove `base`")
        if each := given.get("each"):
            _require(each, "each", "task", "alternative")
        return syntax.Random(span, keyword.text, names, minus is not None, distribution, per is not None, each)

    def correlate(self, span: Span, names: Words) -> Syntax:
        return syntax.Correlate(span, names)

    def classes(self, span: Span, labels: Words) -> Syntax:
        is_count = len(labels) == 1 and labels[0].span.text[0] in "-.0123456789"
        count = numeric(labels[0].text) if is_count else len(labels)
        if count not in range(1, MAX_CLASSES + 1):
            message = f"the number of classes must be a whole number from 1 to {MAX_CLASSES}"
            raise error("bad-class-count", span, message, "write `classes 3`, or name them: `classes thrifty, hurried`")
        if is_count:
            labels = tuple(Word(labels[0].span, str(index + 1)) for index in range(int(count)))
        return syntax.Classes(span, labels)

    def choice(
        self, span: Span, columns: tuple[Name, ...], rule: Call | None, when: Expression | None, *body: Any
    ) -> Syntax:
        return syntax.Choice(span, columns, rule, when, body)

    def alternatives(self, span: Span, *items: Coded | tuple[Coded, ...]) -> Syntax:
        return syntax.Alternatives(span, flattened(items))

    def line(self, span: Span, keyword: Token, labels: Words | None, sign: Token, value: Expression) -> Syntax:
        return syntax.Line(span, keyword.text, labels or (), sign.text == "+=", value)

    def nest(self, span: Span, head: Call, *members: tuple[Member, ...]) -> Syntax:
        return syntax.Nest(span, head, flattened(members))

    def member(self, span: Span, labels: Word | Words, share: Expression | None) -> tuple[Member, ...]:
        return tuple(Member(span, label, share) for label in flattened([labels]))

    def screen(self, span: Span, labels: Words | None, value: Expression, sign: Token, threshold: Expression) -> Syntax:
        if sign.text not in (">=", "<="):
            message = f"a screen compares with `>=` or `<=`, not `{sign.text}`"
            raise error("bad-screen", Span(self.source, sign.start, sign.end), message, "write `screen cost <= limit`")
        if not isinstance(threshold, Name):
            fix = "declare one, as in `threshold limit ~ normal`; for a known cut-off, use `available`"
            raise error("bad-screen", threshold.span, "the right side of a screen must be the name of a threshold", fix)
        return syntax.Screen(span, labels or (), value, sign.text == ">=", threshold)

    def answer(
        self, span: Span, keyword: Token, name: Name, bounds: Clause | None, family: Call, when: Expression | None
    ) -> Syntax:
        low, high = bounds.value if bounds else (None, None)
        return syntax.Answer(span, keyword.text, name, low, high, family, when)

    def count(self, span: Span, digits: Token) -> int:
        is_exact = digits.text.isdigit() and len(digits.text) <= len(str(MAX_COUNT))  # A float would round a long seed.
        value = int(digits.text) if is_exact else float(digits.text)
        if value > MAX_COUNT or value != int(value):
            raise error("bad-number", span, "this must be a whole number below 2^63", "write a number like `500`")
        return int(value)

    def setting(self, span: Span, keyword: Token, count: int | None, scheme: Word | None = None) -> Syntax:
        return syntax.Setting(span, keyword.text, count, scheme)

    def errors(self, span: Span, kind: Word) -> Syntax:
        return syntax.Errors(span, kind)

    def scenario(self, span: Span, name: Word, changes: tuple[Definition, ...]) -> Syntax:
        return syntax.Scenario(span, "scenario", name, None, changes)

    def state(self, span: Span, name: Word, baseline: Word | None, changes: tuple[Definition, ...]) -> Syntax:
        return syntax.Scenario(span, "state", name, baseline, changes)

    def change(self, span: Span, column: Word, value: Expression) -> Syntax:
        return Definition(span, "", column, value)


def _once_each(clauses: tuple[Clause, ...]) -> dict[str, Any]:
    given = {}
    for keyword, span, value in clauses:
        if keyword in given:
            raise error("bad-clause", span, f"this statement has `{keyword}` twice", "remove one of them")
        given[keyword] = value
    return given


def _require(word: Word, keyword: str, *allowed: str) -> None:
    if word.text not in allowed:
        choices = " or ".join(f"`{keyword} {option}`" for option in allowed)
        message = f"this statement takes {choices}, not `{keyword} {word.text}`"
        raise error("bad-clause", word.span, message, did_you_mean(word.text, allowed, f"write {choices}, or omit it"))
