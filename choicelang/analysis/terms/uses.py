"""How the utilities use each coefficient, as far as their text shows: with which sign, and in which classes."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from choicelang.analysis.terms.kinds import index_expressions
from choicelang.dsl import syntax
from choicelang.dsl.definitions import bodies_of, meanings
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import CLASS, CheckedModel

Sign = int | None  # 1 or -1, 0 for what is zero, and None where it cannot be told


class Signs(NamedTuple):
    """The sign of an expression if every name were positive, and that with which each declared name enters it."""

    own: Sign
    names: Mapping[str, Sign]


def subtracted_names(model: CheckedModel) -> set[str]:
    """The names that enter every utility with a minus sign, as `b` does in `- b * price`."""
    return {name for name, sign in _SignReader(model, None).of_utilities().items() if sign == -1}


def subtracted_sizes(model: CheckedModel) -> set[str]:
    """Those of `subtracted_names` that are lognormal or a `let`: they are the size of an effect, without its sign."""
    lognormal = {name for name, one in model.randoms.items() if one.distribution.function.text == "lognormal"}
    return subtracted_names(model) & (lognormal | model.lets.keys())


def classes_using(model: CheckedModel) -> dict[str, list[str]]:
    """For each name that the utilities of some classes leave out, by a test of `{class}`, the classes that use it."""
    users: dict[str, list[str]] = {}
    for label in model.classes:
        for name in _SignReader(model, label).of_utilities():
            users.setdefault(name, []).append(label)
    return {name: labels for name, labels in users.items() if len(labels) < len(model.classes)}


class _SignReader:
    """Reads the utilities of one class, or with None those of all."""

    def __init__(self, model: CheckedModel, in_class: str | None) -> None:
        self.model, self.in_class = model, in_class
        self.bodies = bodies_of(model)
        self.known: dict[str, Signs] = {}

    def of_utilities(self) -> Mapping[str, Sign]:
        return _sum(map(self._read, index_expressions(self.model))).names

    def _read(self, expression: syntax.Syntax) -> Signs:
        match expression:
            case syntax.Number(value=value):
                return Signs((value > 0) - (value < 0), {})
            case syntax.Name(text=text):
                names = meanings(text.replace(CLASS, self.in_class or CLASS), self.model.declared)
                return _sum(map(self._declared, names)) if names else Signs(1, {})
            case syntax.Operation(operator="neg", operands=(inner,)):
                return _product([Signs(-1, {}), self._read(inner)])
            case syntax.Operation(operator="+", operands=terms):
                return _sum(map(self._read, terms))
            case syntax.Operation(operator="*", operands=factors):
                return _product([self._read(factor) for factor in factors])
            case syntax.Operation(operator="if", operands=(test, then, otherwise)):
                holds = self._holds(test)
                branches = (then, otherwise) if holds is None else (then if holds else otherwise,)
                either = _sum(map(self._read, branches))
                return Signs(either.own, _sum([either, _unsigned([self._read(test)])]).names)
            case syntax.Operation(operands=operands):
                return Signs(0, {}) if self._holds(expression) is False else _unsigned(map(self._read, operands))
            case syntax.Items(items=items):
                return _unsigned(map(self._read, items))
            case syntax.Call(arguments=arguments):
                return _unsigned(self._read(argument.value) for argument in arguments)
        return Signs(1, {})

    def _declared(self, name: str) -> Signs:
        if name not in self.known:
            self.known[name] = Signs(1, {})  # a `let` may read the column that it hides
            body = self._read(self.bodies[name]) if name in self.bodies else Signs(1, {})
            self.known[name] = Signs(body.own, {**body.names, name: 1})
        return self.known[name]

    def _holds(self, test: syntax.Syntax) -> bool | None:
        """The outcome of a test of `{class}`. It is None for any other expression."""
        match test:
            case syntax.Operation(operator="not", operands=(inner,)):
                holds = self._holds(inner)
                return None if holds is None else not holds
            case syntax.Operation(operator="==" | "!=" | "in", operands=(syntax.Name(text=text), other)):
                labels = [*map(_label, other.items if isinstance(other, syntax.Items) else [other])]
                if text == CLASS and self.in_class and None not in labels:
                    return (self.in_class in labels) != (test.operator == "!=")
        return None


def _label(value: syntax.Expression) -> str | None:
    return label_text(str(value.value)) if isinstance(value, syntax.Number | syntax.Text) else None


def _sum(terms: Iterable[Signs]) -> Signs:
    own: set[Sign] = set()
    names: dict[str, Sign] = {}
    for term in terms:
        own |= {term.own} - {0}
        for name, sign in term.names.items():
            names[name] = sign if names.get(name, sign) == sign else None
    return Signs(None if len(own) > 1 else next(iter(own), 0), names)


def _product(factors: list[Signs]) -> Signs:
    signs = [factor.own for factor in factors]
    if 0 in signs:
        return Signs(0, {})
    n_unknown, known = signs.count(None), math.prod(filter(None, signs))

    def times_the_others(factor: Signs) -> Signs:
        if n_unknown > (factor.own is None):
            return _unsigned([factor])
        others = known * (factor.own or 1)
        return Signs(1, {name: sign and sign * others for name, sign in factor.names.items()})

    return Signs(None if n_unknown else known, _sum(map(times_the_others, factors)).names)


def _unsigned(operands: Iterable[Signs]) -> Signs:
    """A function or a test. Like a column it counts as positive, and its operands enter with no known sign."""
    return Signs(1, {name: None for operand in operands for name in operand.names})
