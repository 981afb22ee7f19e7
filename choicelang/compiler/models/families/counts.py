"""Counts: Poisson and negative binomial, with extra zeros, without zeros, or sampled on site.

The usual formulas subtract terms of the size of y log y, and divide by the dispersion. These are Loader's saddle-point
forms instead, in which nothing cancels: a count in the millions keeps its digits, and a dispersion of 0 is the Poisson.
"""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from choicelang.compiler.graph.algebra import (
    absolute,
    apply,
    barrier,
    both,
    equal,
    exp,
    less,
    log,
    maximum,
    minimum,
    negation,
    where,
)
from choicelang.compiler.graph.node import ONE, ZERO, Array, Node
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.error_terms import log_one_minus_exp
from choicelang.compiler.models.families import AnswerDistribution, BadAnswer, Evaluate, Family
from choicelang.compiler.models.gamma import stirling_error
from choicelang.compiler.models.parameters import Role
from choicelang.frozen import frozen

INDEX_RANGE = 300.0  # beyond it a mean would overflow or vanish, as it may at a far draw
SERIES_RANGE = 0.02  # within it, SERIES_TERMS terms of (x - log(1 + x)) / x² are exact to rounding
SERIES_TERMS = 9
LARGEST_DRAWN = 1e15  # of a simulated count's mean: a float holds every whole number below it


@frozen
class CountDistribution(AnswerDistribution):
    """A count with the mean exp(`index`), and the variance mean + `dispersion` * mean².

    Where `least` is 1 it is truncated at zero, and where `on_site` is 1 it is sampled in proportion to its size.
    Extra zeros, with the probability `zero`, join after truncation, so that the two together are a hurdle model.
    Nobody with a zero is met on site, and there `zero` cancels.
    """

    index: Node
    dispersion: Node
    zero: Node
    least: Node
    on_site: Node

    def log_probability(self, answer: Node) -> Node:
        plain = self._log_plain(answer)
        by_size = plain + log(maximum(answer, 1)) - self._index
        truncated = where(self.least, plain - log_one_minus_exp(self._hazard), plain)
        found = where(self.on_site, by_size, self._with_extra_zeros(truncated, answer))
        return where(self._out_of_range, -math.inf, found)

    def mean(self) -> Node:
        """That of the answers as they are sampled."""
        truncated = self._rate / exp(log_one_minus_exp(self._hazard))
        by_size = 1 + (1 + self.dispersion) * self._rate
        return where(self.on_site, by_size, (1 - self.zero) * where(self.least, truncated, self._rate))

    def variance(self) -> Node:
        """That of the answers as they are sampled."""
        mean, spread = self.mean(), (1 + self.dispersion) * self._rate
        return where(self.on_site, spread * (1 + self.dispersion * self._rate), mean * (1 + spread - mean))

    def demand(self) -> Node:
        """The mean in the whole population, of which a truncated or on-site sample misses a part."""
        is_hurdle = ZERO if self.zero is ZERO else both(self.least, negation(self.on_site))
        return where(is_hurdle, self.mean(), (1 - self.zero) * self._rate)

    def sample(self, evaluate: Evaluate, random: "np.random.Generator") -> Array:
        """Count the events up to the time exp(index), of a Poisson process whose speed has a gamma distribution.

        A truncated count starts from its first event, given that there is one. On site, that event is at time 0.
        """
        is_defined = both(less(self._rate, LARGEST_DRAWN), negation(self._out_of_range))
        rate = evaluate(where(is_defined, self._rate, math.inf))  # which is refused, with its place
        dispersion, zero, hazard = (evaluate(node) for node in (self.dispersion, self.zero, self._hazard))
        on_site = evaluate(self.on_site) == 1
        has_first = on_site | (evaluate(self.least) == 1)
        spent = -np.log1p(random.random(len(rate)) * np.expm1(-hazard)) * (has_first & ~on_site)
        varies = dispersion > 0
        divisor = np.where(varies, dispersion, 1)
        first = np.where(varies, np.expm1(divisor * spent) / divisor, spent)
        speed = np.where(varies, random.gamma(1 / divisor + has_first, divisor / (1 + divisor * first)), 1)
        counts = has_first + random.poisson(speed * (rate - first).clip(0))
        return np.where(~on_site & (random.random(len(rate)) < zero), 0.0, counts)

    def positive(self) -> Sequence[Node]:
        return [self.dispersion]

    def impossible(self, answer: Node) -> Sequence[BadAnswer]:
        none, fix = equal(answer, 0), "drop such rows with `keep`, or remove the argument"
        truncated = self.least if self.zero is ZERO else ZERO
        return [
            BadAnswer(both(none, self.on_site), "is 0, which `on_site` rules out", f"count this visit too, or {fix}"),
            BadAnswer(both(none, truncated), "is 0, which `least` rules out", fix),
        ]

    @property
    def _out_of_range(self) -> Node:
        """Where an expression takes an argument out of its range, the formulas go on but are no distribution."""
        bad_zero = where(self.on_site, 0, less(self.zero, 0) + less(1, self.zero))
        return less(0, less(self.dispersion, 0) + bad_zero)

    @property
    def _index(self) -> Node:
        return barrier(maximum(-INDEX_RANGE, minimum(INDEX_RANGE, self.index)))  # in this order, NaN stays NaN

    @property
    def _rate(self) -> Node:
        return exp(self._index)

    @property
    def _hazard(self) -> Node:
        """Minus the log-probability of a zero, before inflation or truncation."""
        if self.dispersion is ZERO:
            return self._rate
        excess = barrier(self.dispersion * self._rate)
        log_ratio = apply("log1p", excess)
        return self._rate * where(
            less(excess, SERIES_RANGE), 1 - excess * _remainder_series(excess), log_ratio / excess
        )

    def _log_plain(self, answer: Node) -> Node:
        """Half the deviance from a mean equal to the answer, taken from the log-probability at that mean."""
        size, is_positive = maximum(answer, 1), less(0, answer)
        log_ratio = barrier(self._index - log(size))
        ratio = exp(log_ratio)
        gap = barrier(ratio - is_positive)  # the mean less the answer, over `size`
        peak = where(is_positive, -0.5 * log(2 * math.pi * size) - stirling_error(1 / size), 0)
        if self.dispersion is ZERO:
            return peak - size * _shortfall(gap, log_ratio, is_positive)
        dispersion = barrier(self.dispersion)
        at_answer, at_mean = barrier(1 + dispersion * answer), barrier(1 + dispersion * barrier(size * ratio))
        widening = barrier(log(at_answer / at_mean))
        gap = barrier(gap / at_mean)
        peak += stirling_error(dispersion / at_answer) - stirling_error(dispersion) - 0.5 * log(at_answer)
        distance = barrier(size * gap)
        step = barrier(-(dispersion * distance))  # exp(widening) - 1
        is_small = less(absolute(step), SERIES_RANGE)
        of_speed = where(is_small, -(step * distance) * _remainder_series(step), barrier(step - widening) / dispersion)
        return peak - size * _shortfall(gap, barrier(log_ratio + widening), is_positive) - of_speed

    def _with_extra_zeros(self, log_probability: Node, answer: Node) -> Node:
        if self.zero is ZERO:
            return log_probability
        of_zero = self.zero + (1 - self.zero) * where(self.least, 0, exp(-self._hazard))
        # Without extra zeros the chance of a zero may underflow, although its log is known.
        log_of_zero = where(both(negation(self.least), equal(of_zero, 0)), -self._hazard, log(of_zero))
        return where(equal(answer, 0), log_of_zero, apply("log1p", -self.zero) + log_probability)


def _remainder_series(x: Node) -> Node:
    """(x - log(1 + x)) / x², for a small x."""
    series: Node = ZERO
    for power in reversed(range(SERIES_TERMS)):
        series = barrier((-1) ** power / (power + 2) + x * series) if series is not ZERO else ONE / (power + 2)
    return series


def _shortfall(x: Node, log_of_sum: Node, is_positive: Node) -> Node:
    """x - log(1 + x), given that log. For an answer of zero it is x alone."""
    found = where(less(absolute(x), SERIES_RANGE), x * x * _remainder_series(x), barrier(x - log_of_sum))
    return barrier(where(is_positive, found, x))


class CountFamily(Family):
    is_count = True

    def distribution(self, arguments: Mapping[str, Node], cuts: tuple[Node, ...]) -> CountDistribution:
        dispersion = arguments.get("dispersion", ZERO)
        return CountDistribution(arguments["index"], dispersion, *(arguments[slot.name] for slot in SAMPLING_SLOTS))

    def bad_answers(self, name: str, answer: Node) -> Sequence[BadAnswer]:
        fix = "for a rate, explain the count itself and add the log of its exposure to the index"
        return [
            BadAnswer(
                less(answer, 0), "is negative, and so is not a count", "declare codes for no answer with `missing`"
            ),
            BadAnswer(less(apply("floor", answer), answer), "is not a whole number, and so is not a count", fix),
        ]

    def starts(self, answers: Array) -> Mapping[str, float]:
        return {"index": math.log(answers.mean())} if answers.any() else {}

    def equations(self, interval: bool) -> Sequence[str]:
        if all(slot.name != "dispersion" for slot in self.slots):
            return ["m = exp(index)", "f(y) = m ^ y * exp(-m) / Gamma(y + 1)"]
        chance = "f(y) = Gamma(y + r) / (Gamma(r) * Gamma(y + 1)) * (r / (r + m)) ^ r * (m / (r + m)) ^ y"
        return ["m = exp(index)", "r = 1 / dispersion", chance]

    def further_equations(self, given: Collection[str]) -> Sequence[str]:
        chance = "(if y < least then 0 else f(y) / (1 - least * f(0)))" if "least" in given else "f(y)"
        if "zero" in given:
            chance = f"zero * (y == 0) + (1 - zero) * {chance}"
        return [f"Pr(y) = if on_site then y * f(y) / m else {chance}" if "on_site" in given else f"Pr(y) = {chance}"]

    def glossary(self) -> Sequence[str]:
        return ["f is the probability of a count whose mean is m."]


SAMPLING_SLOTS = (
    Slot("zero", default=0, domain="probability"),
    Slot("least", default=0, domain="switch"),
    Slot("on_site", default=0, domain="switch"),
)

FAMILIES = [
    CountFamily("poisson", "Poisson regression", (Slot("index"), *SAMPLING_SLOTS)),
    CountFamily(
        "negative_binomial",
        "negative binomial regression",
        (Slot("index"), Slot("dispersion", Role.DISPERSION), *SAMPLING_SLOTS),
    ),
]
