"""The coordinates that the optimiser moves in, where every tie between parameters has become a simple bound."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from choicelang.compiler.models.parameters import Parameters, Penalty, Role
from choicelang.runtime.integration.sequences import Floats

RIGHT_ANGLE = np.pi / 2 - 0.01  # a partial correlation of 0.99995
MARGIN = 1e-9


@dataclass(frozen=True)
class Chart:
    """New coordinates for a group of parameters. `values` takes a batch of them, which may be complex."""

    members: list[int]
    values: Callable[[np.ndarray], np.ndarray]
    coordinates: Callable[[Floats], Floats]
    low: Floats | float
    high: float


class Coordinates:
    """One for each parameter. A group with a fixed or bounded member keeps its own, and `allows` guards it."""

    def __init__(self, parameters: Parameters) -> None:
        items = parameters.items
        self.parameters = parameters
        self.initial = np.array([item.value for item in items], float)
        self.free = np.array([not item.fixed and item.low < item.high for item in items], bool)
        self.roles = np.array([item.role for item in items], str)
        self.lowest = np.array([item.low for item in items], float)
        self.highest = np.array([item.high for item in items], float)
        spreads = (self.roles == Role.SPREAD) & (self.initial >= 0)
        self.lowest[spreads | (self.roles == Role.SCALE) & (self.initial > 0)] = 0
        self.lowest = np.maximum(self.lowest, [item.low for item in items])
        self.low, self.high = self.lowest.copy(), self.highest.copy()
        self.charts: list[Chart] = []
        for group in parameters.increasing:
            low = np.array([-np.inf] + [0.0] * (len(group) - 1))
            self._add(Chart(list(group), _from_gaps, _to_gaps, low, np.inf), -np.inf, np.inf)
        for group in parameters.shares:
            self._add(Chart(list(group), _from_fractions, _to_fractions, MARGIN, 1 - MARGIN), 1e-3, 1 - 1e-3)
        for tie in parameters.correlations:
            self._add(Chart(list(tie.entries), _from_angles, _to_angles, -RIGHT_ANGLE, RIGHT_ANGLE), -0.99, 0.99)
        self.roughness = np.array([self._roughness(penalty) for penalty in parameters.penalties])  # each by x
        charted = [chart.members for chart in self.charts]
        self._ordered = [list(group) for group in parameters.increasing if list(group) not in charted]
        self._shares = [list(group) for group in parameters.shares if list(group) not in charted]
        self._correlated = [list(tie.entries) for tie in parameters.correlations if list(tie.entries) not in charted]

    def _add(self, chart: Chart, low: float, high: float) -> bool:
        """Use `chart` if its members are free to range from `low` to `high`."""
        members = chart.members
        taken = any(set(members) & set(other.members) for other in self.charts)
        unhindered = self.free[members] & (self.lowest[members] <= low) & (self.highest[members] >= high)
        if members and not taken and unhindered.all():
            self.charts.append(chart)
            self.low[members], self.high[members] = chart.low, chart.high
            return True
        return False

    def _roughness(self, penalty: Penalty) -> Floats:
        """On its own axes a penalty is diagonal, and does no harm to the conditioning however heavy it is."""
        members, matrix = list(penalty.parameters), np.array(penalty.matrix, float)
        values, axes = np.linalg.eigh(matrix)
        values[: len(values) - np.linalg.matrix_rank(matrix, hermitian=True)] = 0
        chart = Chart(members, partial(_turned, axes.T), partial(_turned, axes), -np.inf, np.inf)
        roughness = np.zeros((len(self.free),) * 2)
        roughness[np.ix_(members, members)] = np.diag(values) if self._add(chart, -np.inf, np.inf) else matrix
        return roughness

    def of(self, theta: Floats) -> Floats:
        x = theta.astype(float)
        for chart in self.charts:
            x[chart.members] = chart.coordinates(theta[chart.members])
        return np.where(self.free, np.clip(x, self.low, self.high), x)

    def values(self, x: Floats) -> Floats:
        theta = x.copy()
        for chart in self.charts:
            theta[chart.members] = chart.values(x[None, chart.members])[0]
        return theta

    def jacobian(self, x: Floats) -> Floats:
        """d values / d x, by complex steps, which are exact."""
        jacobian = np.eye(len(x))
        for chart in self.charts:
            stepped = chart.values(x[chart.members] + 1e-30j * np.eye(len(chart.members)))
            jacobian[np.ix_(chart.members, chart.members)] = stepped.imag.T * 1e30
        return jacobian

    @property
    def guarded(self) -> bool:
        """Whether `allows` can refuse anything."""
        return bool(self._ordered or self._shares or self._correlated)

    def allows(self, theta: Floats) -> bool:
        return (
            all((np.diff(theta[group]) >= 0).all() for group in self._ordered)
            and all(theta[group].min() >= 0 and theta[group].sum() <= 1 for group in self._shares)
            and all(np.linalg.eigvalsh(_matrix(theta[group]))[0] > 0 for group in self._correlated)
        )


def _turned(axes: Floats, values: np.ndarray) -> np.ndarray:
    return values @ axes


def _from_gaps(gaps: np.ndarray) -> np.ndarray:
    return np.cumsum(gaps, axis=1)


def _to_gaps(values: Floats) -> Floats:
    return np.diff(values, prepend=0.0)


def _left_before(factors: np.ndarray) -> np.ndarray:
    """The product of the factors before each one."""
    return np.cumprod(np.concatenate([np.ones_like(factors[..., :1]), factors[..., :-1]], axis=-1), axis=-1)


def _from_fractions(fractions: np.ndarray) -> np.ndarray:
    """Each share is a fraction of what the earlier ones left."""
    return fractions * _left_before(1 - fractions)


def _to_fractions(shares: Floats) -> Floats:
    return shares / np.maximum(1 - np.cumsum(shares) + shares, MARGIN)


def _triangle(entries: int) -> tuple[int, np.ndarray, np.ndarray]:
    size = round((1 + (1 + 8 * entries) ** 0.5) / 2)
    rows, columns = np.nonzero(np.tri(size, k=-1))
    return size, rows, columns


def _matrix(correlations: Floats) -> Floats:
    size, rows, columns = _triangle(len(correlations))
    matrix = np.eye(size)
    matrix[rows, columns] = matrix[columns, rows] = correlations
    return matrix


def _from_angles(angles: np.ndarray) -> np.ndarray:
    """The sine of each angle is a partial correlation."""
    size, rows, columns = _triangle(angles.shape[1])
    sines = np.tile(np.eye(size, dtype=angles.dtype), (len(angles), 1, 1))
    cosines = np.ones_like(sines)
    sines[:, rows, columns], cosines[:, rows, columns] = np.sin(angles), np.cos(angles)
    factor = sines * _left_before(cosines)
    return (factor @ factor.mT)[:, rows, columns]


def _to_angles(correlations: Floats) -> Floats:
    _, rows, columns = _triangle(len(correlations))
    matrix = _matrix(correlations)
    # Starts that no variables could have are drawn towards zero until some could.
    factor = np.linalg.cholesky(matrix + np.eye(len(matrix)) * max(0, -1.5 * np.linalg.eigvalsh(matrix)[0] + 1e-14))
    remaining = np.sqrt(np.cumsum(factor[:, ::-1] ** 2, axis=1)[:, ::-1])
    return np.arcsin(np.clip(factor[rows, columns] / remaining[rows, columns], -1, 1))
