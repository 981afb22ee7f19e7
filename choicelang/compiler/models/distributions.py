"""Mixing distributions. Each is a location plus a spread times a transform of one standard normal variable."""

from collections.abc import Callable

from choicelang.compiler.graph.algebra import absolute, exp, less, normal_cdf, sqrt, where
from choicelang.compiler.graph.node import Node
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.error_terms import LOGISTIC
from choicelang.compiler.models.parameters import Role
from choicelang.frozen import frozen


@frozen
class Distribution:
    location: str
    spread: str
    standard: Callable[[Node], Node] = lambda z: z
    outer: Callable[[Node], Node] = lambda x: x
    draw: str = "standard normal"  # what `standard` gives, in words

    @property
    def slots(self) -> tuple[Slot, Slot]:
        return Slot(self.location), Slot(self.spread, Role.SPREAD)

    def value(self, location: Node, spread: Node, z: Node) -> Node:
        return self.outer(location + spread * self.standard(z))


def _triangular(z: Node) -> Node:
    return where(less(z, 0), -1, 1) * (1 - sqrt(2 * normal_cdf(-absolute(z))))


DISTRIBUTIONS = {
    "normal": Distribution("mean", "sd"),
    "lognormal": Distribution("mu", "sigma", outer=exp),
    "uniform": Distribution("mean", "spread", lambda z: 2 * normal_cdf(z) - 1, draw="uniform between -1 and 1"),
    "triangular": Distribution("mean", "spread", _triangular, draw="triangular between -1 and 1"),
    "logistic": Distribution("mean", "sigma", LOGISTIC.from_normal, draw="standard logistic"),
}
