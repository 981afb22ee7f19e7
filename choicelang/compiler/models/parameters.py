"""What the driver is told about a model's parameters. It needs to know nothing else about the model."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

from choicelang.dsl.diagnostics import Span


class Role(StrEnum):
    """What a parameter does, as far as it matters for finding a start."""

    COEFFICIENT = "coefficient"
    SPREAD = "spread"  # multiplies a standard draw, so zero gives the simpler model, and a saddle
    SCALE = "scale"  # must be positive, and its default gives the simpler model: a lambda, an error's sigma
    CORRELATION = "correlation"
    THRESHOLD = "threshold"
    SCREEN = "screen"  # where a screen cuts: it can stand in for the utilities, so they are fitted first
    MEMBERSHIP = "membership"


@dataclass
class Parameter:
    name: str
    span: Span
    start: float | None = None  # the user's own
    default: float = 0.0  # a value at which the model is defined, for when the user gave none
    low: float = -math.inf
    high: float = math.inf
    fixed: bool = False
    role: Role = Role.COEFFICIENT
    in_class: int | None = None  # the class it belongs to, if it is `per class`
    stem: str = ""  # shared by its counterparts in the other classes

    @property
    def value(self) -> float:
        """Where it starts, or stays if it is fixed."""
        return min(max(self.default, self.low), self.high) if self.start is None else self.start


@dataclass(frozen=True)
class Correlation:
    """Dimensions of the draws that are correlated. `entries` index the lower triangle, row by row."""

    dimensions: tuple[int, ...]
    entries: tuple[int, ...]


@dataclass(frozen=True)
class Mirror:
    """Negating `parameters` and one dimension of the draws may leave the likelihood as it is.

    Where it does, the fit is reported with the first of them positive.
    """

    dimension: int
    parameters: tuple[int, ...]


@dataclass(frozen=True)
class Penalty:
    """A spline's roughness: `smoothing * b' matrix b` is added to the deviance, b being `parameters`."""

    name: str
    parameters: tuple[int, ...]
    matrix: tuple[tuple[float, ...], ...]
    smoothing: float | str


@dataclass
class Parameters:
    """All parameters, fixed ones too, in the order of every vector of values, and the ties between them."""

    items: list[Parameter] = field(default_factory=list)
    correlations: list[Correlation] = field(default_factory=list)
    increasing: list[tuple[int, ...]] = field(default_factory=list)  # each must stay in order
    shares: list[tuple[int, ...]] = field(default_factory=list)  # each is positive and sums to at most 1
    mirrors: list[Mirror] = field(default_factory=list)
    penalties: list[Penalty] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.items]
