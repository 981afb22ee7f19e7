"""Amounts, seen exactly or within an interval."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from choicelang.compiler.graph.algebra import FAR, at_most, exp, less, log, maximum, minimum, where
from choicelang.compiler.graph.node import ZERO, Array, Node, constant
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.error_terms import LOGISTIC, MINIMUM_GUMBEL, NORMAL, ErrorTerm
from choicelang.compiler.models.families import BadAnswer, Evaluate, Family, Response
from choicelang.compiler.models.gamma import log_gamma
from choicelang.compiler.models.parameters import Role
from choicelang.frozen import frozen


class AmountResponse(Response):
    def log_probability(self, answer: Node) -> Node:
        amount = self._on_scale(answer)
        standard = (amount - self.location) / self.spread
        return self.error.log_density(standard) - log(self.spread) - (amount if self.logged else ZERO)

    def log_between(self, low: Node, high: Node) -> Node:
        return self.error.log_interval(self._on_scale(low), self._on_scale(high), self.location, self.spread)

    def mean(self) -> Node:
        location, spread = self.location, self.spread
        if not self.logged:
            return location
        if self.error is NORMAL:
            return exp(location + 0.5 * (spread * spread))
        mean = exp(location + log_gamma(1 + spread))
        if self.error is LOGISTIC:  # whose tail is too heavy for a mean unless the spread is below 1
            return where(less(spread, 1), mean * exp(log_gamma(1 - spread)), constant(math.inf) * exp(location))
        return mean

    def sample(self, evaluate: Evaluate, random: "np.random.Generator") -> Array:
        amounts = self.unobserved(evaluate, random)
        return np.exp(amounts) if self.logged else amounts

    def _on_scale(self, amount: Node) -> Node:
        """An amount on the scale of the error term, and finite."""
        return minimum(maximum(log(maximum(amount, 0)) if self.logged else amount, -FAR), FAR)


@frozen
class AmountFamily(Family):
    """Its two slots are the location and the spread of the amount, or of its log if `logged`."""

    error: ErrorTerm
    logged: bool

    has_density = True

    def distribution(self, arguments: Mapping[str, Node], cuts: tuple[Node, ...]) -> AmountResponse:
        location, spread = (arguments[slot.name] for slot in self.slots)
        return AmountResponse(self.error, location, spread, logged=self.logged)

    def bad_answers(self, name: str, answer: Node) -> Sequence[BadAnswer]:
        return [BadAnswer(at_most(answer, 0), f"is not positive, as `{self.name}` needs")] if self.logged else []

    def starts(self, answers: Array) -> Mapping[str, float]:
        seen = np.log(answers[answers > 0]) if self.logged else answers
        middle, sd = (float(seen.mean()), float(seen.std()) or 1.0) if seen.size else (0.0, 1.0)
        location, spread = self.slots
        return {location.name: middle, spread.name: sd / self.error.sd}

    def equations(self, interval: bool) -> Sequence[str]:
        location, spread = self.slots

        def below(value: str) -> str:
            return f"F(({f'log({value})' if self.logged else value} - {location.name}) / {spread.name})"

        return [
            f"Pr(y in [low, high]) = {below('high')} - {below('low')}" if interval else f"Pr(y <= v) = {below('v')}"
        ]

    def glossary(self) -> Sequence[str]:
        return [f"F is the standard {self.error.name} distribution function."]


def _amount(name: str, error: ErrorTerm, location: str, spread: str, logged: bool = False) -> AmountFamily:
    return AmountFamily(name, f"{name} regression", (Slot(location), Slot(spread, Role.SCALE)), error, logged)


FAMILIES = [
    _amount("normal", NORMAL, "mean", "sd"),
    _amount("logistic", LOGISTIC, "mean", "sigma"),
    _amount("lognormal", NORMAL, "mu", "sigma", logged=True),
    _amount("loglogistic", LOGISTIC, "mu", "sigma", logged=True),
    _amount("weibull", MINIMUM_GUMBEL, "mu", "sigma", logged=True),
]
