"""The coordinates that the optimiser moves in, where every tie between parameters has become a simple bound or none.

Three vectors stand for one model: the `values` that users read, the `inputs` that a kernel reads, in which
correlations have become their Cholesky factor, and the coordinates `x`.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np

from choicelang.compiler.graph.cholesky import Factoring, correlation_factor, matrix_size
from choicelang.compiler.graph.node import Axis
from choicelang.compiler.models.parameters import Parameter, Parameters, Penalty, Role
from choicelang.frozen import frozen
from choicelang.runtime.estimation.spheres import PartlyFixedFactor, onto_plane, onto_sphere
from choicelang.runtime.integration.sequences import Floats

MARGIN = 1e-9  # that shares keep from 0 and 1
LEAST_SCALE = 3e-5  # of a scale's default
FARTHEST_BREAKPOINT = 1e3  # times the size of its data, or of its start
IMAGINARY_STEP = 1e-30  # a complex step gives an exact derivative
REAL_STEP = 1e-5


@frozen
class Chart:
    """Coordinates `members` for the inputs at `outputs`. `forward` takes a batch of them, which may be complex."""

    members: list[int]
    outputs: list[int]
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[Floats], Floats] | None = None  # None if the coordinates are the values themselves
    linear: bool = False

    def jacobian(self, x: Floats) -> Floats:
        """[member, output], given the members' coordinates."""
        return self.forward(x + 1j * IMAGINARY_STEP * np.eye(len(x))).imag / IMAGINARY_STEP


@frozen
class FactorRow:
    """Coordinates `members` for the factor's entries at `outputs`. The last, on the diagonal, is in a spread's place.

    A spread and its correlations are polar coordinates of this row. As the spread nears zero they bend ever more, and
    at zero they make a false maximum of any point whose correlations have the wrong signs.
    """

    members: list[int]
    outputs: list[int]

    @property
    def spread(self) -> int:
        return self.members[-1]


class Coordinates:
    """One for each parameter. A group that no chart suits, as with bounds, keeps its values, which `allows` guards.

    With a likelihood's `row_spreads`, a variable's spread and its correlations with earlier ones become one of `rows`:
    a row of the covariance's Cholesky factor. The kernel is given that row, and a spread of 1. Unless
    `signed`, its last entry stays positive; that bound can hold a search back, so it is only for the last steps.
    """

    def __init__(
        self, parameters: Parameters, row_spreads: Mapping[int, int] | None = None, signed: bool = True
    ) -> None:
        items = parameters.items
        self.parameters = parameters
        self.initial = np.array([item.value for item in items], float)
        self.free = np.array([not item.fixed and item.low < item.high for item in items], bool)
        self.roles = np.array([item.role for item in items], str)
        positive = (self.roles == Role.SPREAD) & (self.initial >= 0) | (self.roles == Role.SCALE) & (self.initial > 0)
        # `lowest` and `highest` bound the values, and `low` and `high` the coordinates.
        self.lowest = np.maximum([item.low for item in items], np.where(positive, 0, -np.inf))
        self.highest = np.array([item.high for item in items], float)
        self.low = self.lowest.copy()
        self.high = self.highest.copy()

        self.charts: list[Chart] = []
        self._ordered = [list(group) for group in parameters.increasing if not self._chart_gaps(list(group))]
        self._shares = [list(group) for group in parameters.shares if not self._chart_fractions(list(group))]
        groups = tuple(tie.entries for tie in parameters.correlations)
        self.n_inputs = len(items) + sum(matrix_size(len(group)) for group in groups)
        self._factoring = Factoring(Axis("value", len(items)), Axis("input", self.n_inputs), groups)
        self._correlated: list[list[int]] = []
        self.rows: list[FactorRow] = []
        self.factors = [table for table in self._factoring.places() if self._chart_factor(table, row_spreads or {})]
        self._spreads = [row.spread for row in self.rows]
        self.low[self._spreads] = -np.inf if signed else 0
        self._diagonals = [row.outputs[-1] for row in self.rows]
        self.roughness = np.array([self._roughness(penalty) for penalty in parameters.penalties])  # each by x
        # Steps end at the `floor` and the `ceiling`, past which the likelihood or its Hessian would be rounding.
        self.vanishing = (self.roles == Role.SCALE) & (self.low == 0)
        self.reach = least, greatest = np.reshape([_reach(item) for item in items], (-1, 2)).T
        self.floor = np.where(self.vanishing, [LEAST_SCALE * item.default for item in items], self.low.clip(least))
        self.ceiling = self.high.clip(max=greatest)

    @cached_property
    def held(self) -> tuple[int, ...]:
        """The inputs that no free coordinate moves."""
        moves = np.pad(self.free, (0, self.n_inputs - len(self.free)))
        for chart in self.charts:
            moves[chart.outputs] = self.free[chart.members].any()
        moves[self._diagonals], moves[self._spreads] = True, False
        return tuple(np.flatnonzero(~moves).tolist())

    def of(self, values: Floats) -> Floats:
        x = values.astype(float)
        for group in self._factoring.groups:
            x[list(group)] = _possible(x[list(group)])
        inputs = self._factoring(x)
        for chart in self.charts:
            x[chart.members] = chart.inverse(inputs[chart.outputs]) if chart.inverse else values[chart.members]
        for row in self.rows:
            x[row.members] = inputs[row.outputs] * max(inputs[row.spread], 0)
        return np.where(self.free, np.clip(x, self.low, self.high), x)

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """Works along the last axis."""
        inputs = np.ones((*x.shape[:-1], self.n_inputs), x.dtype)  # the first entry of a factor stays 1
        inputs[..., : x.shape[-1]] = x
        for chart in self.charts:
            inputs[..., chart.outputs] = chart.forward(x[..., chart.members])
        if self.rows:
            inputs[..., self._diagonals] = x[..., self._spreads]
            inputs[..., self._spreads] = 1
        return inputs

    def values(self, x: np.ndarray) -> np.ndarray:
        """Works along the last axis."""
        inputs = self.inputs(x)
        for row in self.rows:
            inputs[..., row.spread], inputs[..., row.outputs] = _polar(x[..., row.members])
        values = inputs[..., : x.shape[-1]].copy()
        for group in self._correlated:
            values[..., group] = x[..., group]
        for table in self.factors:
            factor, below = np.tril(inputs[..., table]), np.tril_indices(len(table), -1)
            members = table[below]
            values[..., members] = np.where(self.free[members], (factor @ factor.mT)[..., *below], x[..., members])
        return values

    def reflected(self, x: Floats) -> list[int]:
        """The dimensions of the draws whose sign differs between `inputs(x)` and the factors of `values(x)`."""
        inputs = self.inputs(x)
        return [
            dimension + offset
            for tie, table in zip(self.parameters.correlations, self._factoring.places(), strict=True)
            for dimension, diagonal in zip(tie.dimensions, inputs[table.diagonal()], strict=True)
            for offset in tie.offsets * bool(diagonal < 0)
        ]

    def jacobian(self, x: Floats) -> Floats:
        """d values / d x."""
        return self.values(x + 1j * IMAGINARY_STEP * np.eye(len(x))).imag.T / IMAGINARY_STEP

    def chained(self, x: Floats, slopes: Floats) -> Floats:
        """Derivatives by the inputs, along the last axis, as derivatives by `x`."""
        if not self.charts and not self.rows:
            return slopes
        result = slopes[..., : len(x)].copy()
        result[..., self._spreads] = slopes[..., self._diagonals]
        for chart in self.charts:
            result[..., chart.members] = slopes[..., chart.outputs] @ chart.jacobian(x[chart.members]).T
        return result

    def chained_hessian(self, x: Floats, gradient: Floats, hessian: Floats) -> Floats:
        """The second derivatives by `x`, from the first and second by the inputs."""
        result = self.chained(x, self.chained(x, hessian).T)
        for chart in (chart for chart in self.charts if not chart.linear):
            own = x[chart.members]
            for member, step in zip(chart.members, REAL_STEP * np.eye(len(own)), strict=True):
                change = chart.jacobian(own + step) - chart.jacobian(own - step)
                result[member, chart.members] += change @ gradient[chart.outputs] / (2 * REAL_STEP)
        return (result + result.T) / 2

    def scaled_by(self, *spreads: int) -> np.ndarray:
        """Whether each coordinate grows in proportion to one of these spreads."""
        in_rows = [at for row in self.rows if row.spread in spreads for at in row.members]
        return np.isin(np.arange(len(self.free)), [*spreads, *in_rows])

    def is_interior(self, x: Floats) -> np.ndarray:
        """A row of zeros counts as on a bound, as its spread is."""
        interior = self.free & (self.low < x) & (x < self.high)
        for row in self.rows:
            interior[row.members] &= x[row.members].any()
        return interior

    @property
    def has_guards(self) -> bool:
        """Whether `allows` can ever refuse a point."""
        return bool(self._ordered or self._shares or self._correlated)

    def allows(self, point: Floats) -> bool:
        """Whether the groups that keep their own values are valid. `point` may be values or coordinates."""
        return (
            all((np.diff(point[group]) >= 0).all() for group in self._ordered)
            and all(point[group].min() >= 0 and point[group].sum() <= 1 for group in self._shares)
            and all(np.diagonal(correlation_factor(point[group])).min() > 0 for group in self._correlated)
        )

    def _is_unhindered(self, members: list[int], low: float, high: float) -> bool:
        """Whether the members are free to range from `low` to `high`, and in no chart yet."""
        taken = any(set(members) & set(chart.members) for chart in self.charts)
        ranging = self.free[members] & (self.lowest[members] <= low) & (self.highest[members] >= high)
        return bool(members and not taken and ranging.all())

    def _add(self, chart: Chart, low: Floats | float = -np.inf, high: float = np.inf) -> None:
        self.charts.append(chart)
        self.low[chart.members] = low
        self.high[chart.members] = high

    def _chart_gaps(self, members: list[int]) -> bool:
        """Thresholds become the first of them and the gaps between the rest."""
        if unhindered := self._is_unhindered(members, -np.inf, np.inf):
            low = np.array([-np.inf] + [0.0] * (len(members) - 1))
            self._add(Chart(members, members, _from_gaps, _to_gaps, linear=True), low)
        return unhindered

    def _chart_fractions(self, members: list[int]) -> bool:
        if unhindered := self._is_unhindered(members, 1e-3, 1 - 1e-3):
            self._add(Chart(members, members, _from_fractions, _to_fractions), MARGIN, 1 - MARGIN)
        return unhindered

    def _chart_factor(self, table: np.ndarray, row_spreads: Mapping[int, int]) -> bool:
        """Each row of a correlation matrix's factor is a point on a sphere, which has no edge.

        So a singular matrix, whose factor has a zero on its diagonal, is an ordinary point.
        """
        members = table[np.tril_indices(len(table), -1)].tolist()
        outputs = table[np.tril_indices(len(table))].tolist()
        if self._is_unhindered(members, -0.99, 0.99):
            for at, row in enumerate(table.tolist()):
                spread = row_spreads.get(row[at])
                if spread is not None and self._is_unhindered([spread], 0, np.inf) and self.lowest[spread] == 0:
                    self.rows.append(FactorRow([*row[:at], spread], row[: at + 1]))
                    self.low[self.rows[-1].members] = -np.inf
                    self.high[self.rows[-1].members] = np.inf
                elif at:
                    self._add(Chart(row[:at], row[: at + 1], onto_sphere, onto_plane))
            return True
        factor = PartlyFixedFactor(self.initial[members], ~self.free[members])
        if self._is_unhindered([at for at in members if self.free[at]], -0.99, 0.99) and factor.has_no_edge:
            self._add(Chart(members, outputs, factor.entries, factor.coordinates))
            return True
        self._correlated.append(members)
        self.charts.append(Chart(members, outputs, _factor_entries))
        return False

    def _roughness(self, penalty: Penalty) -> Floats:
        """On its own axes a penalty is diagonal, and does no harm to the conditioning however heavy it is."""
        members, matrix = list(penalty.parameters), np.array(penalty.matrix, float)
        if self._is_unhindered(members, -np.inf, np.inf):
            values, axes = np.linalg.eigh(matrix)
            values[: len(values) - np.linalg.matrix_rank(matrix, hermitian=True)] = 0
            if not np.array_equal(axes, np.eye(len(axes))):
                self._add(Chart(members, members, partial(_turned, axes.T), partial(_turned, axes), linear=True))
            matrix = np.diag(values)
        roughness = np.zeros((len(self.free),) * 2)
        roughness[np.ix_(members, members)] = matrix
        return roughness


def _reach(item: Parameter) -> tuple[float, float]:
    """Outside its data nothing holds a breakpoint back, and far enough out `x - k` loses every digit of `x`."""
    if not (data := item.breakpoint):
        return -np.inf, np.inf
    margin = FARTHEST_BREAKPOINT * max(abs(data.least), abs(data.greatest), abs(item.value))
    return data.least - margin, data.greatest + margin


def _polar(row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row's length and direction. One of no length lies along the diagonal, which is no correlation."""
    length = np.sqrt((row * row).sum(axis=-1, keepdims=True))
    is_nil = length.real == 0
    return length[..., 0], np.where(is_nil, np.eye(row.shape[-1])[-1], row / np.where(is_nil, 1, length))


def _turned(axes: Floats, values: np.ndarray) -> np.ndarray:
    return values @ axes


def _from_gaps(gaps: np.ndarray) -> np.ndarray:
    return np.cumsum(gaps, axis=-1)


def _to_gaps(values: Floats) -> Floats:
    return np.diff(values, prepend=0.0)


def _from_fractions(fractions: np.ndarray) -> np.ndarray:
    """Each share is a fraction of what the earlier ones left."""
    left = np.concatenate([np.ones_like(fractions[..., :1]), 1 - fractions[..., :-1]], axis=-1)
    return fractions * np.cumprod(left, axis=-1)


def _to_fractions(shares: Floats) -> Floats:
    return shares / np.maximum(1 - np.cumsum(shares) + shares, MARGIN)


def _factor_entries(correlations: np.ndarray) -> np.ndarray:
    size = matrix_size(correlations.shape[-1])
    return correlation_factor(correlations)[..., *np.tril_indices(size)]


def _possible(correlations: Floats) -> Floats:
    """Starts that no variables could have are drawn towards zero until some could."""
    while np.isnan(correlation_factor(correlations)).any() and np.isfinite(correlations).all():
        correlations = 0.9 * correlations
    return correlations
