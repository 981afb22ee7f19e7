"""Builders for expressions, names and labels, and the limits on nesting and ranges."""

import math
from collections.abc import Iterable
from typing import TypeVar

from lark import Token

from choicelang.dsl.diagnostics import ChoiceError, Source, Span, error
from choicelang.dsl.labels import EXACT_INTEGERS, label_text
from choicelang.dsl.limits import MAX_DEPTH, MAX_RANGE, MAX_RANGES_TOTAL
from choicelang.dsl.lines import span_of, unquoted
from choicelang.dsl.syntax import (
    Argument,
    Call,
    Expression,
    Items,
    Name,
    Number,
    Operation,
    Syntax,
    Text,
    Word,
    number_in,
)

Node = TypeVar("Node", bound=Syntax)
Words = tuple[Word, ...]


def too_deep(span: Span) -> ChoiceError:
    message = f"this expression is nested more than {MAX_DEPTH} levels deep"
    return error("too-deep", span, message, "simplify it, or move the calculation into the data")


def flattened(parts: Iterable[Node | tuple[Node, ...]]) -> tuple[Node, ...]:
    """Join nodes and tuples of nodes into one tuple."""
    return tuple(node for part in parts for node in (part if isinstance(part, tuple) else (part,)))


def number_or_nan(text: str) -> float:
    """The number that a label spells, or NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan


class ExpressionBuilder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._depths: dict[Syntax, int] = {}
        self._range_values = 0

    def lone_expression(self, span: Span, value: Expression) -> Expression:
        return value

    def sequence(self, span: Span, *parts: Syntax) -> tuple[Syntax, ...]:
        return parts

    def word(self, span: Span, token: Token) -> Word:
        return Word(span_of(self.source, token), unquoted(token))

    def negative_label(self, span: Span, digits: Token) -> Word:
        return Word(span, f"-{digits.value}")

    def entry(self, span: Span, name: Token, labels: Words) -> Word:
        """One variable of a family, as a label of `corr`."""
        return Word(span, f"{name.value.strip('`')}[{','.join(label_text(word.text) for word in labels)}]")

    def labels(self, span: Span, *parts: Word | tuple[Word, ...]) -> tuple[Word, ...]:
        return flattened(parts)

    def label_range(self, span: Span, first: Word, last: Word) -> tuple[Word, ...]:
        return tuple(
            Word(span, str(value)) for value in self._range(span, number_or_nan(first.text), number_or_nan(last.text))
        )

    def name(self, span: Span, token: Token, labels: tuple[Word, ...] | None = None) -> Name:
        return Name(span, unquoted(token), labels or ())

    def number(self, span: Span, token: Token) -> Number:
        if math.isinf(value := float(token.value)):
            raise error("bad-number", span, "this number is too large to compute with", "write `inf` for no limit")
        return Number(span, value)

    def infinity(self, span: Span) -> Number:
        return Number(span, math.inf)

    def text(self, span: Span, token: Token) -> Text:
        return Text(span, unquoted(token))

    def items(self, span: Span, *parts: Expression) -> Items:
        """A range among the items, as in `[1..3, 9]`, is written out in place."""
        items = tuple(item for part in parts for item in _written_out(part))
        return self._nested(Items(span, items), items)

    def number_range(self, span: Span, first: Expression, last: Expression) -> Items:
        values = self._range(span, number_in(first), number_in(last))
        return self._nested(Items(span, tuple(Number(span, float(value)) for value in values)), ())

    def argument(self, span: Span, name: Token | None, value: Expression) -> Argument:
        return Argument(span, self.word(span, name) if name is not None else None, value)

    def call(self, span: Span, function: Token, arguments: tuple[Argument, ...] | None) -> Call:
        call = Call(span, self.word(span, function), arguments or ())
        return self._nested(call, (argument.value for argument in call.arguments))

    def conditional(self, span: Span, *operands: Expression) -> Operation:
        return self._operation(span, "if", *operands)

    def disjunction(self, span: Span, *operands: Expression) -> Operation:
        return self._operation(span, "or", *operands)

    def conjunction(self, span: Span, *operands: Expression) -> Operation:
        return self._operation(span, "and", *operands)

    def logical_not(self, span: Span, operand: Expression) -> Operation:
        return self._operation(span, "not", operand)

    def comparison(self, span: Span, left: Expression, sign: Token, right: Expression) -> Operation:
        return self._operation(span, sign.value, left, right)

    def inclusion(self, span: Span, value: Expression, among: Expression) -> Operation:
        return self._operation(span, "in", value, among)

    def exclusion(self, span: Span, value: Expression, among: Expression) -> Operation:
        return self.logical_not(span, self.inclusion(span, value, among))

    def sum(self, span: Span, *terms: Expression) -> Operation:
        return self._operation(span, "+", *terms)

    def negative(self, span: Span, operand: Expression) -> Operation:
        return self._operation(span, "neg", operand)

    def product(self, span: Span, *factors: Expression) -> Operation:
        return self._operation(span, "*", *factors)

    def divisor(self, span: Span, operand: Expression) -> Operation:
        return self._operation(span, "inverse", operand)

    def power(self, span: Span, base: Expression, exponent: Expression) -> Operation:
        return self._operation(span, "^", base, exponent)

    def _operation(self, span: Span, operator: str, *operands: Expression) -> Operation:
        return self._nested(Operation(span, operator, operands), operands)

    def _nested(self, node: Node, children: Iterable[Syntax]) -> Node:
        """Record the node's depth, and refuse it past the limit."""
        self._depths[node] = 1 + max((self._depths.get(child, 0) for child in children), default=0)
        if self._depths[node] > MAX_DEPTH:
            raise too_deep(node.span)
        return node

    def _range(self, span: Span, first: float, last: float) -> range:
        """The whole numbers from `first` to `last`, counted against the limits on ranges."""
        if not (first.is_integer() and last.is_integer() and max(abs(first), abs(last)) < EXACT_INTEGERS):
            message = "both ends of a range must be whole numbers, written as digits"
            raise error("bad-range", span, message, "write a range like `1..5`, or list the values")
        if last < first:
            raise error("bad-range", span, "this range runs backwards", "put the smaller number first")
        values = range(int(first), int(last) + 1)
        if len(values) > MAX_RANGE:
            message = f"this range has {len(values):,} values, and the limit is {MAX_RANGE:,}"
            raise error("range-too-long", span, message, "to test an interval, write `x >= LOW and x <= HIGH`")
        if self._range_values + len(values) > MAX_RANGES_TOTAL:
            message = f"the ranges of this model have more than {MAX_RANGES_TOTAL:,} values in all"
            raise error("range-too-long", span, message, "name a repeated range once, with `let`")
        self._range_values += len(values)
        return values


def _written_out(item: Expression) -> tuple[Expression, ...]:
    return item.items if isinstance(item, Items) and not item.span.text.startswith("[") else (item,)
