"""The gamma function, as a formula."""

import math

from choicelang.compiler.graph.algebra import barrier, less, log, where
from choicelang.compiler.graph.node import ONE, Node, constant

STEPS = 8  # by which the argument is raised, so that Stirling's series is good to about 1e-10
STIRLING_TERMS = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)  # to 1e-15


def log_gamma(x: Node) -> Node:
    """log Gamma(x), for x > 0."""
    return _stirling(x + STEPS) - log(_rising(x))


def stirling_error(inverse: Node) -> Node:
    """log x! less Stirling's formula for it, given 1 / x. It falls smoothly to 0 as x grows without limit."""
    is_large = less(inverse, 1 / STEPS)
    x = barrier(1 / where(is_large, 1, inverse))
    raised = barrier(x + STEPS)
    small = barrier(where(is_large, inverse, 1 / raised))
    series = constant(STIRLING_TERMS[-1])
    for term in STIRLING_TERMS[-2::-1]:
        series = barrier(term + (small * small) * series)
    lowered = (raised - 0.5) * log(raised) - (x - 0.5) * log(x) - STEPS - log(_rising(x))
    return barrier(small * series + where(is_large, 0, lowered))


def _stirling(x: Node) -> Node:
    inverse = 1 / x
    series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse * (1 / 1260)))
    return (x - 0.5) * log(x) - x + series + math.log(2 * math.pi) / 2


def _rising(x: Node) -> Node:
    return math.prod((x + step for step in range(STEPS)), start=ONE)
