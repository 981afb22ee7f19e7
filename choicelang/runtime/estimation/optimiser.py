"""A quasi-Newton climb within bounds. Every quantity in it is free of the parameters' units."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from choicelang.runtime.estimation.curvature import curvature, positive
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.integration.sequences import Floats

MOST_ITERATIONS = 500
MOST_TRIALS = 30
MEMORY = 12
RIDGE = 1e-11
COLLAPSE = 1e-8
DOUBT = 0.5  # in the gradient, in standard errors
# On a bound the model is often undefined, or at a saddle that it could not leave, so a step goes only part of the way.
APPROACH = 0.8
NEAR = 1e-4  # from a bound, in squared standard errors: close enough to step onto it


@dataclass
class Memory:
    """What is known of the curvature. It stays useful when the points change, so climbs may share it."""

    secants: deque[tuple[Floats, Floats]] = field(default_factory=lambda: deque(maxlen=MEMORY))
    hessian: Floats | None = None  # negative, and made positive definite
    damping: Floats | float = 0.0  # added to the diagonal of BHHH

    def learn(self, before: Position, after: Position) -> None:
        step, change = after.x - before.x, before.gradient - after.gradient
        if step @ change > 0:
            self.secants.append((step, change))

    def matrix(self, objective: Objective, position: Position, moving: np.ndarray) -> Floats:
        """The Hessian if one is known, or else BHHH at this position, corrected by BFGS for the latest steps."""
        if self.hessian is None and not objective.has_enough_people:
            self.hessian = positive(curvature(objective, position, moving))
        matrix = self._outer_product(objective, position) if self.hessian is None else self.hessian.copy()
        for step, change in self.secants:
            expected = matrix @ step
            if (bend := step @ expected) > 0:
                matrix += change[:, None] * (change / (step @ change)) - expected[:, None] * (expected / bend)
        return matrix

    def _outer_product(self, objective: Objective, position: Position) -> Floats:
        matrix, coordinates = objective.outer_product(position), objective.coordinates
        penalty = 0 if objective.penalty is None else objective.penalty
        if self.secants:  # scores overstate the curvature where the model leaves out what a person's tasks share
            step, change = self.secants[-1]
            if (bend := step @ matrix @ step) > 0 and objective.penalty is None:
                matrix *= min(float(step @ change / bend), 1.0)
        # Scores vanish as a spread nears zero, though the curvature does not.
        room = np.minimum(position.x - coordinates.low, coordinates.high - position.x)
        floor = np.where(room > 0, np.abs(position.gradient) / room, 0)
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), floor) + self.damping)
        return matrix + penalty


def climb(
    objective: Objective,
    position: Position,
    tolerance: float,
    moving: np.ndarray | None = None,
    memory: Memory | None = None,
    iterations: int = MOST_ITERATIONS,
) -> Position:
    """Go uphill until the scaled gradient is under `tolerance`, or no step helps. The caller judges the result."""
    moving = objective.coordinates.free if moving is None else moving
    memory = memory or Memory()
    if not moving.any() or not np.isfinite(position.value):
        return position
    tolerance *= objective.importance.mean()
    for iteration in range(iterations):
        step, longest = newton_step(objective, position, memory.matrix(objective, position, moving), moving)
        promise = position.gradient @ step
        if 0 <= promise < tolerance:
            break
        reached = _line_search(objective, position, step, longest, tolerance) if promise > 0 else position
        if reached is position:
            if not memory.secants or promise < 30 * tolerance:
                break
            memory.secants.clear()
            memory.hessian = None
            continue
        memory.learn(position, reached)
        if memory.hessian is not None and iteration % MEMORY == MEMORY - 1:  # stale by now
            memory.hessian = None
            memory.secants.clear()
        position = reached
        objective.tally.iterations += 1
        objective.report(position)
    return position


def newton_step(objective: Objective, position: Position, matrix: Floats, moving: np.ndarray) -> tuple[Floats, float]:
    """The step to the top of the quadratic model within the bounds, and how many times it would fit in them."""
    coordinates, gradient, diagonal = objective.coordinates, position.gradient, matrix.diagonal()
    down, up = coordinates.low - position.x, coordinates.high - position.x
    free = moving & (diagonal > 0) & ~((down >= 0) & (gradient <= 0)) & ~((up <= 0) & (gradient >= 0))
    down, up = (np.where(gap**2 * diagonal > NEAR, APPROACH * gap, gap) for gap in (down, up))
    step, longest = np.zeros_like(gradient), np.inf
    while len(index := np.flatnonzero(free)):
        scale = np.sqrt(diagonal[index])
        scaled = matrix[index][:, index] / scale / scale[:, None]
        scaled.flat[:: len(index) + 1] += RIDGE
        further = np.linalg.solve(scaled, (gradient - matrix @ step)[index] / scale) / scale
        room = np.where(further > 0, up[index], down[index]) - step[index]
        fractions = np.where(further != 0, room / further, np.inf)
        first = fractions.argmin()
        step[index] += min(fractions[first], 1.0) * further
        longest = min(longest, max(fractions[first], 1.0))
        if not fractions[first] < 1:
            break
        step[index[first]] = (up if further[first] > 0 else down)[index[first]]
        free[index[first]] = False
    return step, longest


def distance(before: Position, after: Position) -> float:
    """In squared standard errors, times the mean weight of a person."""
    return abs(float((after.x - before.x) @ (before.gradient - after.gradient)))


def moved(objective: Objective, position: Position, step: Floats) -> Position:
    low, high, x = objective.coordinates.low, objective.coordinates.high, position.x
    within = np.where(step <= low - x, low, np.where(step >= high - x, high, x + step))
    return objective.at(np.where(step == 0, x, within))


def _overshot(objective: Objective, start: Position, trial: Position) -> bool:
    """Whether a parameter has leapt to where it has no effect, and so could never come back."""
    collapsed = (trial.effects < COLLAPSE * start.effects) & (np.abs(trial.x) > np.abs(start.x))
    on_bound = (trial.x == objective.coordinates.low) | (trial.x == objective.coordinates.high)
    return bool(collapsed.any() and not (on_bound & (trial.x != start.x)).any())


def _line_search(objective: Objective, start: Position, step: Floats, longest: float, tolerance: float) -> Position:
    """A point that is enough higher, and where the slope has eased. `start` if there is none."""
    slope = float(start.gradient @ step)
    # Where the points move with the parameters, values and slopes disagree by the simulation error. Slopes lead.
    doubt = DOUBT * np.sqrt(slope * objective.importance.mean()) * callable(objective.points)
    best, highest, length = start, 0.0, 1.0
    for _ in range(MOST_TRIALS):
        trial = moved(objective, start, length * step)
        remaining, gain = float(trial.gradient @ step) / slope, trial.value - start.value
        if np.isfinite(gain) and _overshot(objective, start, trial):
            gain = -np.inf
        if np.isfinite(gain):
            slack = doubt * length + 1e-13 * abs(start.value)
            gain = min(max(length * slope * (1 + remaining) / 2, gain - slack), gain + slack)
        if gain >= max(1e-4 * length * slope, highest):
            best, highest = trial, gain
            if remaining < 0.7 or length >= longest:
                break
            length = min(length * (min(1 / (1 - remaining), 10) if remaining < 1 else 4), longest)
        elif best is not start or length * slope < tolerance / 10:
            break
        else:
            longest = length = length * max(0.1, 0.5 * length * slope / (length * slope - gain))
    return best
