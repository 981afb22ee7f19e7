"""A model's expressions as sums of coefficients times Python expressions in `df`, a pandas frame, and `np`."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import Block, Context, Index, evaluate
from choicelang.dsl import syntax
from choicelang.dsl.arguments import bind_names
from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.labels import is_number, label_text
from choicelang.dsl.model import ALT

MOST_CHARACTERS = 20_000  # in one expression, since each `let` is written out wherever it is used
FUNCTIONS = {
    "exp": "np.exp({})",
    "log": "np.log({})",
    "sqrt": "np.sqrt({})",
    "abs": "np.abs({})",
    "logistic": "(1 / (1 + np.exp(-{})))",
    "missing": "(pd.isna({}) * 1)",
}


class Term(NamedTuple):
    """A parameter, or None, times an expression."""

    parameter: str | None
    text: str = "1"


def inexpressible(span: Span | None, what: str, fix: str = "") -> ChoiceError:
    return error("cannot-export", span, f"ActivitySim cannot express this: {what}", fix)


class Translator:
    """Writes expressions for one alternative by its `label`, or with None for a frame with a row for each.

    `column` then holds the alternatives. A parameter that is no plain factor of a term is written as its value.
    """

    def __init__(
        self, evaluator: Evaluator, block: Block, values: Mapping[str, float], label: str | None, column: str = ""
    ) -> None:
        self._evaluator = evaluator
        self._model = evaluator.model
        self._block = block
        self._values = values
        self._label = label
        self._column = column

    def text(self, written: syntax.Expression, inside: str = "") -> str:
        """The whole expression, with values for its parameters. `inside` is the `let` that is being written out."""
        return self._summed(self.terms(written, inside))

    def terms(self, written: syntax.Expression, inside: str = "") -> list[Term]:
        match written:
            case syntax.Number(value=value):
                found = [Term(None, number(value))]
            case syntax.Text(value=text):
                found = [Term(None, literal(label_text(text)))]
            case syntax.Name():
                found = self._name(written, inside)
            case syntax.Operation():
                found = self._operation(written, inside)
            case syntax.Call():
                found = [Term(None, self._call(written, inside))]
            case _:
                raise inexpressible(written.span, "a list stands where one value is needed")
        if sum(len(term.text) for term in found) > MOST_CHARACTERS * max(1, len(found)):
            raise inexpressible(written.span, f"written out, it is longer than {MOST_CHARACTERS:,} characters")
        return found

    def is_among(self, labels: list[str]) -> str:
        """1 in the rows of these alternatives. The data may write each as its label or as its code."""
        alternatives = self._block.alternatives
        codes = [code for code, at in alternatives.codes.items() if alternatives.labels[at] in labels]
        held = self._evaluator.sample.all_labels(self._column).texts if self._model.long else alternatives.labels
        written = [text for text in held if text in labels or is_number(text) and float(text) in codes] or labels
        return f"({column(self._column)}.isin([{', '.join(map(literal, written))}]) * 1)"

    def _summed(self, terms: list[Term]) -> str:
        texts = [times(number(self._values[name]), text) if name else text for name, text in terms]
        return texts[0] if len(texts) == 1 else f"({' + '.join(texts) or 0})"

    def _name(self, name: syntax.Name, inside: str) -> list[Term]:
        if name.text == ALT:
            return [Term(None, column(self._column) if self._label is None else literal(self._label))]
        if ALT in name.text:
            if self._label is None:
                raise inexpressible(name.span, "with a row for each alternative, no column is picked by its name")
            name = syntax.Name(name.span, name.text.replace(ALT, self._label), name.labels)
        if found := self._evaluator.program.registry.find(name):
            family, pinned = found
            free = [(at, index) for at, index in enumerate(family.indexes) if at not in pinned]
            tests = {
                key: [self._at_level(index, index.labels[key[at]], name.span) for at, index in free]
                for key in family.keys(pinned)
            }
            entries = ((family.entries[key].name, own) for key, own in tests.items() if "0" not in own)
            return [Term(entry, reduce(times, own, "1")) for entry, own in entries]
        if name.text != inside and (definition := (self._model.lets | self._model.derived).get(name.text)):
            if name.labels:
                raise inexpressible(name.span, "a definition at one level", "write it out with that level's entries")
            return self.terms(definition.value, name.text)
        return [Term(None, column(self._evaluator.sample.find(name.text) or name.text))]

    def _at_level(self, index: Index, label: str, span: Span) -> str:
        if index.name != "alternative":
            return f"(({self.text(syntax.Name(span, index.name))} == {literal(label)}) * 1)"
        return self.is_among([label]) if self._label is None else str(int(label == self._label))

    def _operation(self, written: syntax.Operation, inside: str) -> list[Term]:
        operator, operands = written.operator, written.operands
        if operator == "in":
            subject = self.text(operands[0], inside)
            tests = [f"({subject} == {item})" for item in self._items(operands[1], inside)]
            return [Term(None, f"(({' | '.join(tests)}) * 1)")]
        parts = [self.terms(operand, inside) for operand in operands]
        texts = list(map(self._summed, parts))
        match operator:
            case "+":
                return [term for part in parts for term in part]
            case "neg":
                return scaled(parts[0], "(-1)")
            case "inverse":
                return [Term(None, f"(1 / {texts[0]})")]
            case "*":
                return self._product(operands, parts, texts)
            case "if":
                chosen = [Term(name, f"np.where({texts[0]}, {text}, 0)") for name, text in parts[1]]
                others = [Term(name, f"np.where({texts[0]}, 0, {text})") for name, text in parts[2]]
                is_data = not any(term.parameter for term in chosen + others)
                return [Term(None, f"np.where({', '.join(texts)})")] if is_data else chosen + others
            case "^":
                return [Term(None, f"np.float_power({texts[0]}, {texts[1]})")]
            case "not":
                return [Term(None, f"(({texts[0]} == 0) * 1)")]
            case "and" | "or":
                joint = " & " if operator == "and" else " | "
                return [Term(None, f"(({joint.join(f'({text} != 0)' for text in texts)}) * 1)")]
            case "==" | "!=" | "<" | "<=" | ">" | ">=":
                return [Term(None, f"(({texts[0]} {operator} {texts[1]}) * 1)")]
        raise inexpressible(written.span, f"the operator `{operator}` has no counterpart")

    def _product(self, operands: Sequence[syntax.Expression], parts: list[list[Term]], texts: list[str]) -> list[Term]:
        """The first factor with parameters keeps its terms. A division stays one, since thresholds may test it."""
        at = next((at for at, part in enumerate(parts) if any(term.parameter for term in part)), 0)
        terms = parts[at] if any(term.parameter for term in parts[at]) else [Term(None, texts[at])]
        for other, (operand, text) in enumerate(zip(operands, texts, strict=True)):
            if other != at and isinstance(operand, syntax.Operation) and operand.operator == "inverse":
                terms = [Term(name, f"({own}{text.removeprefix('(1')}") for name, own in terms]
            elif other != at:
                terms = scaled(terms, text)
        return terms

    def _items(self, written: syntax.Expression, inside: str) -> list[str]:
        if isinstance(written, syntax.Items):
            return [self.text(item, inside) for item in written.items]
        if isinstance(written, syntax.Name) and written.text in self._model.lets:
            return self._items(self._model.lets[written.text].value, written.text)
        raise inexpressible(written.span, "a list that is worked out from the data", "make a column of the test")

    def _call(self, call: syntax.Call, inside: str) -> str:
        name = call.function.text
        if name in ("mean", "sd") and len(call.arguments) == 1:  # of the sample that was fitted
            expressions = self._evaluator.program.expressions
            return number(float(evaluate(expressions.node(call, Context(inside=inside)), self._evaluator.panel)))
        if name not in (*FUNCTIONS, "min", "max", "boxcox"):
            fix = "work it out as a column of the data, and fit again" if name != "spline" else "use `piecewise`"
            raise inexpressible(call.span, f"`{name}` is no part of its expressions", fix)
        if name == "boxcox":
            given = bind_names(call, ("x", "power"), ("x", "power"))
            x, power = (self.text(given[argument], inside) for argument in ("x", "power"))
            return f"np.log({x})" if power == "0" else f"((np.float_power({x}, {power}) - 1) / {power})"
        texts = [self.text(argument.value, inside) for argument in call.arguments]
        if name in FUNCTIONS:
            return FUNCTIONS[name].format(*texts)
        return reduce(lambda first, second: f"np.{name}imum({first}, {second})", texts)


def scaled(terms: list[Term], factor: str) -> list[Term]:
    return [Term(name, times(text, factor)) for name, text in terms]


def times(first: str, second: str) -> str:
    return second if first == "1" else first if second == "1" else f"({first} * {second})"


def number(value: float) -> str:
    text = repr(value).removesuffix(".0") if math.isfinite(value) else f"float('{value}')"
    return f"({text})" if value < 0 else text


def literal(label: str) -> str:
    return number(float(label)) if is_number(label) else _quoted(label)


def column(header: str) -> str:
    return f"df[{_quoted(header)}]"


def _quoted(text: str) -> str:
    """A Python string without `#`, at which ActivitySim's reader would end the line."""
    return ascii(text).replace("#", r"\x23")
