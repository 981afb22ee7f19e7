"""The negative Hessian by differences of the gradient, and what its eigenvalues say."""

from dataclasses import replace

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.integration.integration import Source
from choicelang.runtime.integration.sequences import Floats

STEP = 1e-5  # in standard errors, the other parameters being known
STEP_OVER_KINKS = 0.3
ROUNDING = 1e-14  # of squared scores that should be zero, as those of a spread at zero
MOST_TRIES = 8
MOST_ASYMMETRY = 0.04
RIPPLED = 3.0  # times the curvature that the scores imply
LEAST_OVER_RIPPLES = 0.2  # of the same: any less is noise, since the hill was seen to fall along every axis
STEP_OVER_RIPPLES = 1.5  # in standard errors, the other parameters following


def curvature(objective: Objective, position: Position, moving: np.ndarray, cheaper: Source = None) -> Floats:
    """Zero outside the `moving` rows and columns.

    `cheaper` points are tried first. Their noise shows as asymmetry, and they are given up if there is much of it.
    """
    if objective.penalty is not None:
        plain = replace(objective, penalty=None)
        return curvature(plain, plain.at(position.x), moving) + objective.penalty * np.outer(moving, moving)
    if cheaper is not None and cheaper is not objective.points:
        rows = _rows(cheap := objective.over(cheaper), cheap.at(position.x), moving)
        if _asymmetry(rows[np.ix_(moving, moving)]) < MOST_ASYMMETRY:
            return (rows + rows.T) / 2
    rows = _rows(objective, position, moving)
    return (rows + rows.T) / 2


def over_ripples(objective: Objective, position: Position, hessian: Floats, interior: np.ndarray) -> Floats:
    """A few draws on a steep slope can make a crest far sharper than the hill. Long steps measure the hill."""
    block = np.ix_(interior, interior)
    scale, values, vectors = spectrum(objective.outer_product(position)[block])
    if not objective.has_enough_people or objective.penalty is not None or values.min(initial=1) < 1e-6:
        return hessian
    axes = vectors / np.sqrt(values) / scale[:, None]
    if np.linalg.eigvalsh(axes.T @ hessian[block] @ axes).max(initial=0) < RIPPLED:
        return hessian
    low, high, step = objective.coordinates.low, objective.coordinates.high, np.zeros_like(position.x)
    room = np.minimum(position.x - low, high - position.x)[interior]
    rows = []
    for axis in axes.T:
        length = min(STEP_OVER_RIPPLES * np.sqrt(objective.importance.mean()), 0.9 * (room / np.abs(axis)).min())
        step[interior] = length * axis
        behind, ahead = objective.at(position.x - step), objective.at(position.x + step)
        if not -np.inf < (behind.value + ahead.value) / 2 < position.value:
            return hessian
        rows.append((behind.gradient - ahead.gradient)[interior] @ axes / (2 * length))
    values, vectors = np.linalg.eigh((np.array(rows) + np.array(rows).T) / 2)
    back, broad = vectors.T @ np.linalg.inv(axes), hessian.copy()
    broad[block] = back.T * values.clip(LEAST_OVER_RIPPLES) @ back
    return broad


def _rows(objective: Objective, position: Position, moving: np.ndarray) -> Floats:
    rows = np.zeros((len(moving),) * 2)
    guesses = np.diag(objective.outer_product(position))
    for index in np.flatnonzero(moving).tolist():
        rows[index] = _row(objective, position, index, guesses[index]) * moving
    return rows


def _asymmetry(rows: Floats) -> float:
    """Relative to the curvature, in the direction where that is worst."""
    scale, values, vectors = spectrum((rows + rows.T) / 2)
    whitening = vectors / np.sqrt(np.abs(values).clip(1e-12)) / scale[:, None]
    return float(np.linalg.norm(whitening.T @ (rows - rows.T) @ whitening, axis=0).max(initial=0) / 2)


def _row(objective: Objective, position: Position, index: int, guess: float) -> Floats:
    """The right step depends on the curvature that it is to measure, so a poor guess is tried again."""
    smooth = objective.likelihood.differentiable
    wanted = (STEP if smooth else STEP_OVER_KINKS) * np.sqrt(objective.importance.mean())
    step = wanted / np.sqrt(guess) if guess * max(abs(position.x[index]), 1) ** 2 > ROUNDING else STEP
    row = np.zeros_like(position.x)
    for _ in range(MOST_TRIES):
        ahead = _stepped(objective, position, index, step)
        behind = position if smooth and ahead is not position else _stepped(objective, position, index, -step)
        if ahead is behind:
            step /= 100
            continue
        row = (behind.gradient - ahead.gradient) / (ahead.x[index] - behind.x[index])
        size = step * np.sqrt(abs(row[index])) / wanted
        if (1 / 30 < size < 30) if smooth else (1 / 3 < size < 3):
            break
        step /= np.clip(size, 1e-3, 1e3)
    return row


def _stepped(objective: Objective, position: Position, index: int, step: float) -> Position:
    """`position` itself, if the step leads nowhere or out of the model."""
    x = position.x.copy()
    x[index] += step
    if (
        x[index] == position.x[index]
        or not objective.coordinates.low[index] <= x[index] <= objective.coordinates.high[index]
    ):
        return position
    moved = objective.at(x)
    return moved if np.isfinite(moved.value) else position


def spectrum(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The scale of each coordinate, and the eigenvalues and vectors of `matrix` in those units."""
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    return scale, values, vectors


def positive(matrix: Floats) -> Floats:
    """`matrix` with its negative eigenvalues turned round, so that Newton's step goes uphill."""
    scale, values, vectors = spectrum(matrix)
    used = np.diag(matrix) != 0
    return (vectors * np.abs(values)) @ vectors.T * np.outer(scale * used, scale * used)
