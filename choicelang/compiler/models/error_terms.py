"""Standard error terms, with probabilities that keep their precision far into the tails."""

import math
from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.algebra import (
    absolute,
    apply,
    barrier,
    exp,
    expm1_ratio,
    less,
    log,
    log_logistic,
    log_normal_cdf,
    maximum,
    minimum,
    normal_cdf,
    stop_gradient,
    where,
)
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import PERSON, Array, Node, array
from choicelang.frozen import frozen


@frozen
class ErrorTerm:
    """`log_between` takes two finite ends and their distance. `from_normal` transforms a standard normal draw."""

    name: str
    sd: float
    log_density: Callable[[Node], Node]
    log_below: Callable[[Node], Node]
    log_above: Callable[[Node], Node]
    log_between: Callable[[Node, Node, Node], Node]
    from_normal: Callable[[Node], Node]

    def log_interval(self, low: Node, high: Node, location: Node, spread: Node) -> Node:
        """The log-probability that `location + spread * error` lies between two finite ends."""
        low, high, location = barrier(low), barrier(high), barrier(location)
        below, above = (barrier((end - location) / spread) for end in (low, high))
        return self.log_between(below, above, (high - low) / spread)

    def sample(self, count: int, random: "np.random.Generator") -> Array:
        normals = array(random.standard_normal(count), (PERSON,))
        return evaluate(self.from_normal(normals), Panel(np.arange(count + 1)))


def _normal_between(low: Node, high: Node, width: Node) -> Node:
    # Mirror the interval into the upper tail, and lift both tail areas so that neither underflows.
    mirrored = less(low + high, 0)
    near, far = where(mirrored, -high, low), where(mirrored, -low, high)
    gap = stop_gradient(maximum(near, 0))
    lift = 0.5 * (gap * gap)
    return apply("log_factor", maximum(apply("normal_tail", near, lift) - apply("normal_tail", far, lift), 0)) - lift


def log_one_minus_exp(x: Node) -> Node:
    """log(1 - exp(-x)), for x > 0."""
    return log(where(less(x, 1), x * expm1_ratio(-x), 1 - exp(-x)))


def _logistic_between(low: Node, high: Node, width: Node) -> Node:
    # F(high) F(-low) (1 - exp(-width)). The last factor is usually the same for all draws.
    both_tails = (1 + exp(-absolute(high))) * (1 + exp(-absolute(low)))
    # At a tie `maximum` takes its second argument, and so 0 must count as positive, as it does for `absolute`.
    return minimum(high, 0) - maximum(0, low) - apply("log_factor", both_tails) + log_one_minus_exp(width)


def _gumbel_below(x: Node) -> Node:
    return where(less(x, -40), x, log_one_minus_exp(exp(minimum(x, 40))))


def _gumbel_between(low: Node, high: Node, width: Node) -> Node:
    return _gumbel_below(high + log_one_minus_exp(width)) - exp(low)


NORMAL = ErrorTerm(
    "normal",
    1.0,
    lambda x: -0.5 * (x * x) - math.log(2 * math.pi) / 2,
    log_normal_cdf,
    lambda x: log_normal_cdf(-x),
    _normal_between,
    lambda z: z,
)
LOGISTIC = ErrorTerm(
    "logistic",
    math.pi / math.sqrt(3),
    lambda x: 2 * log_logistic(x) - x,
    log_logistic,
    lambda x: log_logistic(-x),
    _logistic_between,
    lambda z: log_normal_cdf(z) - log_normal_cdf(-z),
)
MINIMUM_GUMBEL = ErrorTerm(
    "minimum Gumbel",
    math.pi / math.sqrt(6),
    lambda x: x - exp(x),
    _gumbel_below,
    lambda x: -exp(x),
    _gumbel_between,
    lambda z: log(-log(normal_cdf(-z))),
)
