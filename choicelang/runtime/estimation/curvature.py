"""The negative Hessian by differences of the gradient, and what its eigenvalues say."""

from dataclasses import replace

import numpy as np

from choicelang.runtime.draws.sequences import Floats
from choicelang.runtime.estimation.objective import Objective, Position

STEP = 1e-5  # in standard errors, the other parameters being known
STEP_OVER_KINKS = 0.3
MOST_TRIES = 8


def curvature(objective: Objective, position: Position, moving: np.ndarray) -> Floats:
    """Zero outside the `moving` rows and columns."""
    if objective.penalty is not None:
        plain = replace(objective, penalty=None)
        return curvature(plain, plain.at(position.x), moving) + objective.penalty * np.outer(moving, moving)
    matrix = np.zeros((len(moving),) * 2)
    guesses = np.diag(objective.outer_product(position))
    for index in np.flatnonzero(moving):
        matrix[index] = _row(objective, position, index, guesses[index]) * moving
    return (matrix + matrix.T) / 2


def _row(objective: Objective, position: Position, index: int, guess: float) -> Floats:
    """The right step depends on the curvature that it is to measure, so a poor guess is tried again."""
    smooth = objective.likelihood.smooth
    wanted = (STEP if smooth else STEP_OVER_KINKS) * np.sqrt(objective.importance.mean())
    step = wanted / np.sqrt(guess) if guess > 0 else STEP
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
