"""What the driver is told about a model's parameters. It needs to know nothing else about the model."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from enum import StrEnum
from typing import Any

from choicelang.dsl.diagnostics import Span
from choicelang.frozen import frozen


class Role(StrEnum):
    """What a parameter does, as far as it matters for finding a start."""

    COEFFICIENT = "coefficient"
    SPREAD = "spread"  # multiplies a standard draw, so zero gives the simpler model, and a saddle
    SCALE = "scale"  # must be positive, and its default gives the simpler model: a lambda, an error's sigma
    DISPERSION = "dispersion"  # starts as a scale does, but may be zero, which gives the simpler model
    CORRELATION = "correlation"
    THRESHOLD = "threshold"
    SCREEN = "screen"  # where a screen cuts: it can stand in for the utilities, so they are fitted first
    MEMBERSHIP = "membership"


@frozen
class Breakpoint:
    """The range of the data that a parameter is compared with, as `k` is in `max(0, x - k)`."""

    least: float
    greatest: float
    places: tuple[float, ...]  # where to try it: among those data, and within its bounds


@frozen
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
    implied_by: tuple[tuple[str, int], ...] = ()  # an effects-coded base is the sum of these, with these signs
    breakpoint: Breakpoint | None = field(default=None, compare=False)  # known only on the fit's data

    @property
    def places(self) -> tuple[float, ...]:
        return self.breakpoint.places if self.breakpoint else ()

    @property
    def value(self) -> float:
        """Where it starts, or stays if it is fixed."""
        return min(max(self.default, self.low), self.high) if self.start is None else self.start


@frozen
class Correlation:
    """Dimensions of the draws that are correlated. `entries` index the lower triangle, row by row.

    Among a person's draws they stand at each of `offsets`: several if they are drawn for each alternative, and none
    if in each task.
    """

    dimensions: tuple[int, ...]
    entries: tuple[int, ...]
    offsets: tuple[int, ...] = (0,)


@frozen
class Mirror:
    """Negating `parameters` and one dimension of the draws may leave the likelihood as it is.

    Where it does, the fit is reported with the first of them positive.
    """

    dimension: int
    parameters: tuple[int, ...]


@frozen
class Penalty:
    """A spline's roughness: `smoothing * b' matrix b` is added to the deviance, b being `parameters`."""

    name: str
    parameters: tuple[int, ...]
    matrix: tuple[tuple[float, ...], ...]
    smoothing: float | str


@frozen
class Parameters:
    """All parameters, fixed ones too, in the order of every vector of values, and the ties between them."""

    items: tuple[Parameter, ...] = ()
    correlations: tuple[Correlation, ...] = ()
    increasing: tuple[tuple[int, ...], ...] = ()  # each must stay in order
    shares: tuple[tuple[int, ...], ...] = ()  # each is positive and sums to at most 1
    mirrors: tuple[Mirror, ...] = ()
    penalties: tuple[Penalty, ...] = ()

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.items]

    def changing(self, numbers: Iterable[int], **fields: Any) -> "Parameters":
        """A copy in which the parameters with these numbers have other fields."""
        items = list(self.items)
        for at in numbers:
            items[at] = replace(items[at], **fields)
        return replace(self, items=tuple(items))

    def starting(self, values: Mapping[str, float]) -> "Parameters":
        """A copy that starts at these values, by name. Fixed parameters stay where they are."""
        items = (
            replace(item, start=values[item.name]) if item.name in values and not item.fixed else item
            for item in self.items
        )
        return replace(self, items=tuple(items))

    def fixing(self, values: Mapping[str, float]) -> "Parameters":
        """A copy with these parameters fixed at these values, by name. A fixed one can no longer change sign."""
        items = (
            replace(item, start=values[item.name], fixed=True) if item.name in values else item for item in self.items
        )
        held = {at for at, item in enumerate(self.items) if item.name in values}
        mirrors = (mirror for mirror in self.mirrors if held.isdisjoint(mirror.parameters))
        return replace(self, items=tuple(items), mirrors=tuple(mirrors))
