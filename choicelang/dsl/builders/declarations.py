"""Builders for definitions, parameters, random variables and classes."""

from lark import Token

from choicelang.dsl import syntax
from choicelang.dsl.builders.clauses import Clause, once_each, require_word
from choicelang.dsl.builders.expressions import ExpressionBuilder, Words, number_or_nan
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.limits import MAX_CLASSES
from choicelang.dsl.syntax import Call, Definition, Expression, Name, Syntax, Word


class DeclarationBuilder(ExpressionBuilder):
    def definition(self, span: Span, keyword: Token, name: Word, value: Expression) -> Syntax:
        return Definition(span, keyword.value, name, value)

    def function(self, span: Span, keyword: Token, name: Word, arguments: Words, value: Expression) -> Syntax:
        if keyword.value != "let":
            raise error("bad-clause", span, f"`{keyword.value}` takes no arguments", "define a function with `let`")
        return syntax.Function(span, name, arguments, value)

    def include(self, span: Span, path: Word) -> Syntax:
        return syntax.Include(span, path)

    def option(self, span: Span, name: Word, values: Expression) -> Syntax:
        return syntax.Option(span, name, values)

    def param(self, span: Span, names: tuple[Name, ...], *clauses: Clause) -> Syntax:
        given = once_each(tuple(clause for clause in clauses if clause.keyword != "per"))
        low, high = given.get("between", (None, None))
        per = tuple(clause.value for clause in clauses if clause.keyword == "per")
        return syntax.Param(span, names, given.get("="), low, high, per, "fixed" in given)

    def start_value(self, span: Span, value: Expression) -> Clause:
        return Clause("=", span, value)

    def bounds(self, span: Span, low: Expression, high: Expression) -> Clause:
        return Clause("between", span, (low, high))

    def per(self, span: Span, index: Word, *clauses: Clause) -> Clause:
        given = once_each(clauses)
        if "effects" in given and index.text == "class":
            raise error("bad-clause", span, "classes have no effects coding", "remove `effects`")
        return Clause("per", span, syntax.Per(span, index, given.get("base"), "effects" in given))

    def base(self, span: Span, label: Word) -> Clause:
        return Clause("base", span, label)

    def effects(self, span: Span) -> Clause:
        return Clause("effects", span)

    def fixed(self, span: Span) -> Clause:
        return Clause("fixed", span)

    def each(self, span: Span, unit: Word) -> Clause:
        return Clause("each", span, unit)

    def random(
        self, span: Span, keyword: Token, names: Words, minus: Token | None, distribution: Call, *clauses: Clause
    ) -> Syntax:
        given = once_each(tuple(clause for clause in clauses if clause.keyword != "per"))
        per = tuple(clause.value for clause in clauses if clause.keyword == "per")
        for clause in per:
            if keyword.value != "random":
                require_word(clause.index, "per", "class")
            if clause.index.text == "class" and clause.base:
                raise error("bad-clause", clause.base.span, "a random variable has no base class", "remove `base`")
        if each := given.get("each"):
            require_word(each, "each", "task", "alternative")
        return syntax.Random(span, keyword.value, names, minus is not None, distribution, per, each)

    def correlate(self, span: Span, names: tuple[Name, ...], prior: Call | None) -> Syntax:
        return syntax.Correlate(span, names, prior)

    def prior(self, span: Span, names: tuple[Name, ...], distribution: Call) -> Syntax:
        return syntax.PriorStatement(span, names, distribution)

    def attend(self, span: Span, names: Words, probability: Expression | None) -> Syntax:
        return syntax.Attend(span, names, probability)

    def classes(self, span: Span, labels: Words) -> Syntax:
        is_count = len(labels) == 1 and labels[0].span.text[0] in "-.0123456789"
        count = number_or_nan(labels[0].text) if is_count else len(labels)
        if count not in range(1, MAX_CLASSES + 1):
            message = f"the number of classes must be a whole number from 1 to {MAX_CLASSES}"
            raise error("bad-class-count", span, message, "write `classes 3`, or name them: `classes thrifty, hurried`")
        if is_count:
            labels = tuple(Word(labels[0].span, str(index + 1)) for index in range(int(count)))
        return syntax.Classes(span, labels)
