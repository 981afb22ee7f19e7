"""The mean and standard deviation of each random coefficient, in its own units and with its own sign."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from choicelang.analysis.evaluator.coefficients import arguments_of
from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.averaged import averaged_terms
from choicelang.analysis.terms.kinds import transformed_variables
from choicelang.analysis.terms.parameters import NamedParameters, Place, scaled
from choicelang.analysis.terms.term import MOMENTS, TableTerm, TermKind
from choicelang.dsl import syntax
from choicelang.runtime.results.result import Estimate

# The standard deviation of each symmetric distribution whose spread is 1
DEVIATIONS = {"normal": 1.0, "uniform": 3**-0.5, "triangular": 6**-0.5, "logistic": math.pi * 3**-0.5}
NEVER_NEGATIVE = ("exp", "abs", "sqrt", "logistic", "Phi")

# An argument at each place is a parameter's name or a number. It has no places if it is any other expression.
Values = dict[Place, str | float]


def variable_terms(fitted: Fitted, parameters: NamedParameters) -> Iterator[TableTerm]:
    """The terms of every `random` line. Where a `let` transforms a variable, the `let` is the coefficient."""
    transformed = transformed_variables(fitted)
    for name in (name for name, one in fitted.model.randoms.items() if one.keyword == "random"):
        variable = RandomCoefficient(fitted, parameters, name)
        if name in transformed:
            distribution = f"transformed {variable.shape}"
            yield from averaged_terms(fitted, parameters, transformed[name], variable.parameter_names, distribution)
            yield from variable.argument_terms(but=())
        else:
            yield from variable.moment_terms()
            yield from variable.argument_terms(but=("mean", "sd"))


class RandomCoefficient:
    """One name of a `random` line. It may be a family, and may differ by class."""

    def __init__(self, fitted: Fitted, parameters: NamedParameters, name: str) -> None:
        self.fitted, self.parameters, self.name = fitted, parameters, name
        variable = fitted.model.randoms[name]
        self.shape = variable.distribution.function.text
        self.sign = -1 if variable.negated else 1
        self.distribution = "negative " * (variable.negated and self.shape not in DEVIATIONS) + self.shape
        self.arguments = dict(arguments_of(variable))
        self.location, self.spread = (self._values(*pair) for pair in self.arguments.items())
        self.parameter_names = _names(*self.location.values(), *self.spread.values())

    def _values(self, argument: str, given: syntax.Expression | None) -> Values:
        match given:
            case None:
                return dict(self.parameters.families.get(f"{self.name}.{argument}", {}))
            case syntax.Name(labels=()):
                return dict(self.parameters.families.get(given.text, {}))
            case syntax.Number():
                return {("", None): given.value}
            case syntax.Operation(operator="neg", operands=(syntax.Number(value=size),)):
                return {("", None): -size}
        return {}

    def direction(self, levels: str) -> int | None:
        """1 if the coefficient rises with its normal draw and -1 if it falls, or None if that cannot be told."""
        given = list(self.arguments.values())[1]
        if isinstance(given, syntax.Call) and given.function.text in NEVER_NEGATIVE:
            return self.sign
        spreads = [self._estimate(one).estimate for (own, _), one in self.spread.items() if own in ("", levels)]
        signs = {-1 if spread < 0 else 1 for spread in spreads}
        return self.sign * signs.pop() if len(signs) == 1 else None

    def moment_terms(self) -> Iterator[TableTerm]:
        """The mean and the standard deviation."""
        if self.shape in DEVIATIONS:
            return self._symmetric()
        if self.shape == "lognormal" and self.location and self.spread:
            return self._lognormal()
        return averaged_terms(self.fitted, self.parameters, self.name, self.parameter_names, self.distribution)

    def argument_terms(self, but: Collection[str]) -> Iterator[TableTerm]:
        """The parameters that stand for the distribution's arguments, as they were estimated."""
        for argument, values in zip(self.arguments, (self.location, self.spread), strict=True):
            for (levels, in_class), one in values.items():
                if argument not in but and isinstance(one, str):
                    name = f"{self.name}.{argument}{levels}"
                    yield TableTerm(TermKind.DISTRIBUTION, name, in_class, self.parameters.tested(one), (one,))

    def _estimate(self, value: str | float) -> Estimate:
        return self.parameters.tested(value) if isinstance(value, str) else Estimate(value, fixed=True)

    def _term(self, kind: TermKind, place: Place, value: Estimate, names: tuple[str, ...]) -> TableTerm:
        return TableTerm(kind, self.name + place[0], place[1], value, names or self.parameter_names, self.distribution)

    def _symmetric(self) -> Iterator[TableTerm]:
        for place, one in self.location.items():
            if one != 0:  # an error component has no mean to report
                yield self._term(TermKind.COEFFICIENT, place, scaled(self._estimate(one), self.sign), _names(one))
        for place, one in self.spread.items():
            spread = self._estimate(one)
            deviation = scaled(spread, math.copysign(DEVIATIONS[self.shape], spread.estimate))
            if deviation.low is not None:
                deviation = replace(deviation, low=max(deviation.low, 0))
            yield self._term(TermKind.SPREAD, place, deviation, _names(one))

    def _lognormal(self) -> Iterator[TableTerm]:
        places = [*self.location, *self.spread]
        all_levels = [*dict.fromkeys(levels for levels, _ in places if levels)] or [""]
        classes: list[str | None] = [*dict.fromkeys(label for _, label in places if label)] or [None]
        for place in product(all_levels, classes):
            mu, sigma = _at(self.location, place), _at(self.spread, place)
            if mu is not None and sigma is not None:
                for kind, value in zip(MOMENTS, self._lognormal_moments(mu, sigma), strict=True):
                    yield self._term(kind, place, value, _names(mu, sigma))

    def _lognormal_moments(self, mu: str | float, sigma: str | float) -> list[Estimate]:
        def moments(thetas: Array) -> Array:
            centre, spread = (
                thetas[:, self.parameters.positions[one]] if isinstance(one, str) else np.full(len(thetas), one)
                for one in (mu, sigma)
            )
            with np.errstate(all="ignore"):
                mean = np.exp(centre + spread**2 / 2)
                return np.stack([self.sign * mean, mean * np.sqrt(np.expm1(spread**2))], axis=1)

        return self.parameters.of_function(moments, _names(mu, sigma), keep_sign=[True, True])


def _at(values: Values, place: Place) -> str | float | None:
    """An argument's value at a place, where it may be the same for all levels or all classes."""
    return next((values[key] for key in product((place[0], ""), (place[1], None)) if key in values), None)


def _names(*values: str | float) -> tuple[str, ...]:
    return tuple(value for value in values if isinstance(value, str))
