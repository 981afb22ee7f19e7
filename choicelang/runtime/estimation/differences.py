"""The negative Hessian by differences of the gradient, where those are cheaper, or see kinks that derivatives miss."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.estimation.objective import Objective, Position

STEP = 1e-5  # in standard errors, the other parameters being known
STEP_OVER_KINKS = 0.3
ROUNDING = 1e-14  # of squared scores that should be zero, as those of a spread at zero
MOST_TRIES = 8


def hessian_by_differences(objective: Objective, position: Position) -> Floats:
    free = objective.coordinates.free
    rows = np.zeros((len(free),) * 2)
    guesses = objective.importance @ position.scores**2
    for index in np.flatnonzero(free).tolist():
        rows[index] = _row(objective, position, index, guesses[index]) * free
    return (rows + rows.T) / 2


def _row(objective: Objective, position: Position, index: int, guess: float) -> Floats:
    """The right step depends on the curvature that it is to measure, so a poor guess is tried again."""
    smooth = objective.likelihood.differentiable
    wanted = (STEP if smooth else STEP_OVER_KINKS) * np.sqrt(objective.mean_importance)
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
