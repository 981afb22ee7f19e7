"""Perfect prediction: a direction along which no record's likelihood ever falls, and some rise.

Every score, at any values, must lean along such a direction. So scores rule most models out at once. A direction that
they leave open is followed far out, where it either holds or yields the scores that rule it out.
"""

from contextlib import suppress

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Role
from choicelang.dsl.diagnostics import Span
from choicelang.fitting.checks.scores import ScoreMatrix, penalised
from choicelang.frozen import frozen
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.profiles import breakpoints

NEGLIGIBLE = 1e-9  # in natural units
DISTANCES = (8.0, 300.0, 1e5)  # along a direction, at which no record's likelihood may fall
REAL_GAIN = 1e-6  # in some record's log-likelihood, for a direction to be more than flat
MOST_ROUNDS = 40  # of proposing a direction and finding scores against it
MOST_STEPS = 60  # of Newton's method, in one round
MOST_DROPPED = 40  # parameters that are tried for removal from a direction
MOST_FOUND = 4
MOST_ALONE = 200  # parameters that are tried singly
SEPARATED = 0.5  # the largest shortfall from a margin of 1 at which every row is clearly on one side
BALANCED = 1e-4  # the shortfall above which a row is held back by others
SPANNING = 1e-6  # the least eigenvalue at which balanced rows leave no direction open
WELL_CONDITIONED = 1e-4  # the least ratio within a Cholesky factor's diagonal at which it can be used
SINGULAR = 1e-14  # as a share of the largest singular value


@frozen
class Separation:
    """A `step` in the parameters that predicts perfectly: `jointly`, or each of them on its own."""

    step: Array
    matrix: ScoreMatrix
    jointly: bool = True

    @property
    def members(self) -> list[int]:
        return np.flatnonzero(self.step).tolist()


class DirectionSearch:
    """A cutting-plane search. `rows` are the scores and bounds so far, and `open` marks who may take part."""

    def __init__(self, matrix: ScoreMatrix, coordinates: Coordinates) -> None:
        self.matrix, examined = matrix, matrix.examined
        floor, ceiling = np.isfinite(coordinates.lowest[examined]), np.isfinite(coordinates.highest[examined])
        linear = np.isin(coordinates.roles, [Role.COEFFICIENT, Role.THRESHOLD, Role.SCREEN])
        linear[[at for group in penalised(coordinates.parameters) for at in group]] = False
        linear &= ~breakpoints(coordinates.parameters)
        self.open = linear[examined] & ~(floor & ceiling)
        bounds = np.diag(floor * 1.0 - ceiling)[floor | ceiling]
        self.rows = np.vstack([matrix.scores, bounds])

    def direction(self, allowed: np.ndarray) -> Array | None:
        """A separating direction in the `allowed` parameters, or None if there is none."""
        for _ in range(MOST_ROUNDS if allowed.any() else 0):
            if (found := separating_direction(self.rows[:, allowed])) is None:
                return None
            direction = np.zeros(len(allowed))
            direction[allowed] = found / np.abs(found).max()
            direction[np.abs(direction) < NEGLIGIBLE] = 0
            if (against := self._against(direction)) is None:
                return direction
            if not len(against):
                return None
            self.rows = np.vstack([self.rows, against])
        return None

    def _against(self, direction: Array) -> Array | None:
        """Scores that contradict a direction; none if it fails in another way, and None if it holds."""
        matrix, subsample = self.matrix, self.matrix.subsample
        for points in (matrix.points, subsample.single_draws(0)) if matrix.points else (None,):
            before = first = subsample.evaluate(matrix.theta, points)[0]
            for distance in DISTANCES:
                loglik, scores = subsample.evaluate(matrix.theta + distance * matrix.step(direction), points)
                scores = scores[:, matrix.examined] * matrix.units
                if not (loglik >= before - 10 * NEGLIGIBLE * (distance + np.abs(before))).all():
                    return scores[np.isfinite(scores).all(axis=1) & (scores @ direction < -NEGLIGIBLE)]
                before = loglik
            if not (before > first + REAL_GAIN).any():
                return scores[:0]
        return None


def separations(matrix: ScoreMatrix, coordinates: Coordinates) -> list[Separation]:
    """Find the directions of perfect prediction, each with as few parameters as will do."""
    search, found = DirectionSearch(matrix, coordinates), list[Separation]()
    if alone := _one_at_a_time(search):
        return alone
    allowed = search.open
    while len(found) < MOST_FOUND and (direction := search.direction(allowed)) is not None:
        members = np.flatnonzero(direction)
        for at in members[np.argsort(np.abs(direction[members]))][:MOST_DROPPED]:
            fewer = search.direction((direction != 0) & (np.arange(len(direction)) != at)) if direction[at] else None
            direction = direction if fewer is None else fewer
        found.append(Separation(matrix.step(direction), matrix))
        allowed = allowed & (direction == 0)
    return found


def _one_at_a_time(search: DirectionSearch) -> list[Separation]:
    """Find the parameters that separate with no other. The entries of one declaration are reported together."""
    matrix, rows = search.matrix, search.rows
    one_sided = search.open & ((rows.min(axis=0) > -NEGLIGIBLE) != (rows.max(axis=0) < NEGLIGIBLE))
    items, steps = matrix.subsample.program.parameters.items, dict[Span, Array]()
    for at in np.flatnonzero(one_sided)[:MOST_ALONE]:
        if (direction := search.direction(np.arange(len(one_sided)) == at)) is not None:
            span = items[np.flatnonzero(matrix.examined)[at]].span
            steps[span] = steps.get(span, 0) + matrix.step(direction)
    return [Separation(step, matrix, jointly=False) for step in steps.values()]


def separating_direction(rows: Array) -> Array | None:
    """A direction that no row opposes and some row leans along, if there is one.

    Rows that balance each other must all be at right angles to it. That leaves fewer dimensions to search.
    """
    basis = np.eye(rows.shape[1])
    rows = _unit_length(rows)
    while len(rows) and rows.shape[1]:
        direction = _minimise_squared_hinge(rows)
        shortfall = 1 - rows @ direction
        if shortfall.max() < SEPARATED:
            return basis @ direction
        balanced = rows[shortfall > BALANCED]
        if np.linalg.eigvalsh(balanced.T @ balanced)[0] > SPANNING:
            return None
        _, values, vectors = np.linalg.svd(np.linalg.qr(balanced, mode="r"))
        rest = vectors[np.count_nonzero(values > NEGLIGIBLE) :].T
        basis, rows = basis @ rest, _unit_length(rows @ rest)
    return None


def _unit_length(rows: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows[lengths > NEGLIGIBLE] / lengths[lengths > NEGLIGIBLE, None]


def _minimise_squared_hinge(rows: Array) -> Array:
    """Newton's method for the least sum of squares of max(0, 1 - row . direction)."""
    direction, shortfall = np.zeros(rows.shape[1]), np.ones(len(rows))
    for _ in range(MOST_STEPS):
        short = shortfall > 0
        active = rows[short]
        step = _solve(active.T @ active, shortfall[short] @ active)
        change = rows @ step
        loss = shortfall[short] @ shortfall[short]
        length = 1.0
        while length > NEGLIGIBLE and ((shortfall - length * change).clip(0) ** 2).sum() > loss:
            length /= 2
        direction, shortfall = direction + length * step, shortfall - length * change
        if length <= NEGLIGIBLE or shortfall.max() < SEPARATED or length == 1 and ((shortfall > 0) == short).all():
            break
    return direction


def _solve(gram: Array, target: Array) -> np.ndarray:
    """The shortest least-squares solution. The decomposition that a singular matrix needs is much slower."""
    with suppress(np.linalg.LinAlgError):
        pivots = np.linalg.cholesky(gram).diagonal()
        if pivots.min() > WELL_CONDITIONED * pivots.max():
            return np.linalg.solve(gram, target)
    return np.linalg.lstsq(gram, target, rcond=SINGULAR)[0]
