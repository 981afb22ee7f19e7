"""The gamma function, as a formula."""

import math

from choicelang.compiler.graph.algebra import log
from choicelang.compiler.graph.node import ONE, Node

STEPS = 8  # by which the argument is raised, so that Stirling's series is good to about 1e-10


def log_gamma(x: Node) -> Node:
    """log Gamma(x), for x > 0."""
    return _stirling(x + STEPS) - log(_rising(x))


def _stirling(x: Node) -> Node:
    inverse = 1 / x
    series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse * (1 / 1260)))
    return (x - 0.5) * log(x) - x + series + math.log(2 * math.pi) / 2


def _rising(x: Node) -> Node:
    return math.prod((x + step for step in range(STEPS)), start=ONE)
