"""The mean and standard deviation of each random coefficient, in its own units and with its own sign."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from choicelang.analysis.evaluator import Average
from choicelang.analysis.evaluator.coefficients import arguments_of, random_coefficients
from choicelang.analysis.evaluator.tastes import ROUGH, quadrature
from choicelang.analysis.evaluator.vocabulary import ONE, Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.parameters import NamedParameters, Place, scaled
from choicelang.analysis.terms.term import TableTerm, TermKind
from choicelang.dsl import syntax
from choicelang.runtime.results.model_parts import Taste
from choicelang.runtime.results.result import Estimate

# The standard deviation of each symmetric distribution whose spread is 1
DEVIATIONS = {"normal": 1.0, "uniform": 3**-0.5, "triangular": 6**-0.5, "logistic": math.pi * 3**-0.5}
MOMENTS = (TermKind.COEFFICIENT, TermKind.SPREAD)
NEVER_NEGATIVE = ("exp", "abs", "sqrt", "logistic", "Phi")

# An argument at each place is a parameter's name or a number. It has no places if it is any other expression.
Values = dict[Place, str | float]


def variables_of(fitted: Fitted, parameters: NamedParameters) -> list["RandomCoefficient"]:
    return [
        RandomCoefficient(fitted, parameters, name)
        for name, one in fitted.model.randoms.items()
        if one.keyword == "random"
    ]


class RandomCoefficient:
    """One name of a `random` line. It may be a family, and may differ by class."""

    def __init__(self, fitted: Fitted, parameters: NamedParameters, name: str) -> None:
        self.fitted, self.parameters, self.name = fitted, parameters, name
        variable = fitted.model.randoms[name]
        self.shape = variable.distribution.function.text
        self.sign = -1 if variable.negated else 1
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

    def terms(self) -> Iterator[TableTerm]:
        """The mean and standard deviation, and then any arguments that are neither."""
        if self.shape in DEVIATIONS:
            yield from self._symmetric()
        elif self.shape == "lognormal" and self.location and self.spread:
            yield from self._lognormal()
        else:
            yield from self._averaged()
        for argument, values in zip(self.arguments, (self.location, self.spread), strict=True):
            for (levels, in_class), one in values.items() if argument not in ("mean", "sd") else ():
                name = f"{self.name}.{argument}{levels}"
                yield TableTerm(TermKind.DISTRIBUTION, name, in_class, self._estimate(one), _names(one))

    def _estimate(self, value: str | float) -> Estimate:
        return self.parameters.tested(value) if isinstance(value, str) else Estimate(value, fixed=True)

    def _term(self, kind: TermKind, place: Place, value: Estimate, names: tuple[str, ...]) -> TableTerm:
        distribution = "negative " * (self.sign < 0 and self.shape not in DEVIATIONS) + self.shape
        return TableTerm(kind, self.name + place[0], place[1], value, names or self.parameter_names, distribution)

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

        return self.parameters.of_one_sign(moments, _names(mu, sigma))

    def _averaged(self) -> Iterator[TableTerm]:
        """Moments that depend on covariates are averaged over the sample. Without the data they have no errors."""
        for member, taste in (self.fitted.result.figures.tastes or {}).items():
            family, bracket, levels = member.partition("[")
            if family != self.name or taste.mean is None or taste.sd is None:
                continue
            parts: dict[str | None, Taste] = dict(taste.classes.items()) if taste.classes else {None: taste}
            if self.fitted.without_data:
                values = [Estimate(x or 0.0) for part in parts.values() for x in (part.mean, part.sd)]
            else:
                values = self._sample_moments(member, by_class=bool(taste.classes))
            for (in_class, kind), value in zip(product(parts, MOMENTS), values, strict=True):
                yield self._term(kind, (bracket + levels, in_class), value, ())

    def _sample_moments(self, member: str, by_class: bool) -> list[Estimate]:
        """The mean and standard deviation over the sample, or those of each class in turn."""
        population = self.fitted.population
        program = population.program
        coefficient = random_coefficients(program)[member]
        read = [coefficient, program.log_membership()]
        cases = population.cases(read, weights=population.shared_among_tasks(), distinct=True)
        average = Average(
            cases.crossed(quadrature(program, read, ROUGH)), [ONE, coefficient, coefficient * coefficient]
        )

        def moments(theta: Array) -> Array:
            mass, first, second = (sums[0] if by_class else sums.sum(axis=1) for sums in average(theta[None]))
            return np.stack([first / mass, np.sqrt(np.maximum(second / mass - (first / mass) ** 2, 0))], axis=1).ravel()

        names = [program.parameters.names[at] for at in program.registry.used(coefficient, population.panel)]
        return self.parameters.of_one_sign(lambda thetas: np.array([moments(theta) for theta in thetas]), names)


def _at(values: Values, place: Place) -> str | float | None:
    """An argument's value at a place, where it may be the same for all levels or all classes."""
    return next((values[key] for key in product((place[0], ""), (place[1], None)) if key in values), None)


def _names(*values: str | float) -> tuple[str, ...]:
    return tuple(value for value in values if isinstance(value, str))
