"""Giving a parameter an effect of natural size where it has none, so that the optimiser can get a grip on it."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.integration.sequences import Floats

SMALL_CHANGE = 1e-6  # in people's log-likelihoods
NUDGES = 4.0 ** np.arange(-14, 15)
NOTICEABLE = 1e-4  # in the log-likelihood of a task
EXTREME = 4.0  # the log of how much too large or small a score is
NATURAL = -1.0  # the log of a task's score
TINY_DRAWS = 1e-7
ODD = 1e4  # how many times the squared part of a score that turns with the draws exceeds the rest, on a saddle
MOST_LOSS = 3.0  # of log-likelihood per task, at one draw, from releasing spreads
MOST_SHORTENINGS = 40


def with_effect(objective: Objective, position: Position, candidates: np.ndarray) -> np.ndarray:
    """Those `candidates` that have a score. It is mere rounding if a small step does not do what it foretells."""
    scored = np.asarray(candidates & (position.effects > 0))
    if not scored.any():
        return scored
    steps = np.where(scored, SMALL_CHANGE / np.sqrt(position.effects), 0)

    def is_foretold(step: Floats) -> bool:
        trial = objective.moved(position, step)
        foretold = position.loglik + position.scores @ (trial.x - position.x)
        return bool(np.isfinite(trial.value) and np.linalg.norm(trial.loglik - foretold) < SMALL_CHANGE / 2)

    if not is_foretold(steps):
        for index in np.flatnonzero(scored).tolist():
            scored[index] = is_foretold(_along(index, steps[index], steps))
    return scored


def nudged(objective: Objective, position: Position, candidates: np.ndarray) -> Position:
    """Move each candidate that has no score: just far enough to change the likelihood, or by 1 if nothing would.

    The first is for a spread within tasks, whose score averages to zero. The second is for `a` in `a * b * x`.
    """
    for index in np.flatnonzero(candidates & ~with_effect(objective, position, candidates)).tolist():
        if not with_effect(objective, position, np.arange(len(candidates)) == index).any():
            trial = _nudged(objective, position, index)
            position = trial if np.isfinite(trial.value) else position
    return position


def rescaled(objective: Objective, position: Position, candidates: np.ndarray) -> Position:
    """Shift a parameter inside `exp` whose column is in extreme units, until its effect is of a natural size."""
    coordinates, tasks = objective.coordinates, max(objective.likelihood.n_tasks, 1)

    def excess(position: Position, index: int) -> float:
        return float(np.log(position.effects[index] / tasks) / 2 - NATURAL)

    for index in np.flatnonzero(candidates & np.isinf(coordinates.low) & np.isinf(coordinates.high)).tolist():
        if np.isfinite(position.value) and EXTREME < abs((before := excess(position, index)) + NATURAL) < np.inf:
            trial = objective.at(position.x - _along(index, before, position.x))
            is_natural = np.isfinite(trial.value) and abs(excess(trial, index)) < EXTREME / 2
            if is_natural and (before < 0 or trial.value > position.value):
                position = trial
    return position


def released(probe: Callable[[float], Objective], x: Floats, idle: np.ndarray) -> Floats:
    """Move spreads and loadings off their saddle, by as much as changes a task's utility by about one.

    They are the parameters whose scores change sign with the draws. `probe` gives the objective at draws of a size.
    """
    objective = probe(1.0)
    coordinates, importance = objective.coordinates, objective.importance
    if not objective.likelihood.dimensions:
        return x
    spreads = coordinates.roles == Role.SPREAD
    waiting = idle & (spreads | (x == 0))
    # A loading acts on the answers of a person, where a spread acts on those of each task.
    sizes = np.where(spreads, np.sqrt(_tasks(objective)), np.sqrt(importance.sum()) / 2)
    while waiting.any():  # releasing some may show others
        # Tiny draws keep everyone at the simpler model, even if another spread is already far too large.
        ahead, behind = probe(TINY_DRAWS).at(x), probe(-TINY_DRAWS).at(x)
        if not np.isfinite(ahead.value + behind.value):
            break
        odd = (ahead.scores - behind.scores) / (2 * TINY_DRAWS)
        even = (ahead.scores + behind.scores) / (2 * TINY_DRAWS)
        information = odd.T @ (odd * importance[:, None])
        saddled = waiting & (information.diagonal() > ODD * (importance @ even**2) * ~spreads)
        saddled &= ~spreads | with_effect(objective, objective.at(x), saddled & spreads)  # else it is rounding
        if not saddled.any():
            break
        steps = _signed(objective, np.where(saddled, sizes / np.sqrt(information.diagonal()), 0), information)
        x = x + _tamed(objective, x, np.clip(steps, (coordinates.low - x) / 2, (coordinates.high - x) / 2) * saddled)
        waiting &= ~saddled
    return x


def _nudged(objective: Objective, position: Position, index: int) -> Position:
    x, coordinates = position.x, objective.coordinates
    up, down = coordinates.high[index] - x[index], x[index] - coordinates.low[index]

    def moved(size: float) -> Position:
        return objective.at(x + _along(index, min(size, up / 2) if up > 0 else -min(size, down / 2), x))

    def is_noticed(size: float) -> bool:
        return not abs(moved(size).value - position.value) < NOTICEABLE * _tasks(objective)

    return moved(NUDGES[bisect_left(NUDGES, True, key=is_noticed)] if is_noticed(NUDGES[-1]) else 1.0)


def _signed(objective: Objective, lengths: Floats, information: Floats) -> Floats:
    """Steps of these lengths, in which loadings whose scores agree get the same sign."""
    coordinates, steps = objective.coordinates, np.zeros_like(lengths)
    loadings = coordinates.roles != Role.SPREAD
    for index in np.flatnonzero(lengths):
        disagrees = information[index] @ (steps * loadings) < 0
        downward = coordinates.high[index] <= 0 or (disagrees and coordinates.low[index] < 0)
        steps[index] = -lengths[index] if downward else lengths[index]
    return steps


def _tamed(objective: Objective, x: Floats, steps: Floats) -> Floats:
    """Shorten any step that does far more than its score foretold, as one inside `exp` may."""
    floor = objective.at(x).value - MOST_LOSS * _tasks(objective)
    if objective.at(x + steps).value >= floor:
        return steps
    for index in np.flatnonzero(steps).tolist():
        for _ in range(MOST_SHORTENINGS):
            if objective.at(x + _along(index, steps[index], x)).value >= floor:
                break
            steps[index] /= 4
    return steps


def _tasks(objective: Objective) -> float:
    """Their weighted number."""
    return float(objective.importance @ np.maximum(objective.likelihood.tasks_per_person, 1))


def _along(index: int, length: float, x: Floats) -> Floats:
    return np.where(np.arange(len(x)) == index, length, 0.0)
