"""Trust-region steps uphill, on the Hessian or on secants that stand in for it. No step depends on units."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.spectra import positive
from choicelang.runtime.estimation.trust_region import RIDGE, bounded_step, predicted_gain
from choicelang.runtime.integration.sequences import Floats

MOST_ITERATIONS = 500
MOST_REJECTIONS = 30
SECANTS = 12
FEWEST_PEOPLE = 30  # whose scores can stand in for the Hessian
SHRINKAGE = 0.1
EARLIER = np.tri(SECANTS, k=-1)  # whether one secant came before another
ROUNDING = 1e-13  # of the log-likelihood
POOR, GOOD = 0.25, 0.75  # shares of the predicted gain, past which the region shrinks or grows


@dataclass
class LocalModel:
    """What is known of the likelihood around the current position. Runs of the optimiser may share it.

    The information is a `hessian` if one is known, or else BHHH, corrected by BFGS for the latest `secants`. On draws
    that stay still it is BHHH plus the `excess` that the secants have shown, which may curve either way.
    `scale` is the greatest effect that each coordinate has shown. It shapes the region, so that a parameter
    which loses its effect does not then take wild steps.
    """

    scale: Floats | float = 0.0
    radius: float = 0.0
    hessian: Floats | None = None
    secants: deque[tuple[Floats, Floats]] = field(default_factory=lambda: deque(maxlen=SECANTS))
    excess: Floats | None = None

    def measure(self, objective: Objective, position: Position) -> Floats:
        """Take the Hessian here, in place of what was learnt before."""
        self.hessian = objective.hessian(position)
        self.secants.clear()
        return self.hessian

    def learn(self, objective: Objective, before: Position, after: Position) -> None:
        step, change = after.x - before.x, before.gradient - after.gradient
        if self.hessian is None and objective.has_still_draws and objective.has_enough_people:
            scored = sum((objective.importance * (end.scores @ step)) @ end.scores for end in (before, after)) / 2
            known = scored if objective.penalty is None else scored + objective.penalty @ step
            weights = change if step @ change > 0 else self.scale**2 * step
            self.excess = _updated_excess(self.excess, step, change - known, weights)
            return
        if self.hessian is not None and not self.secants:
            self.hessian = positive(self.hessian)  # an upward curve is followed for one step only
        if self.hessian is not None and len(self.secants) == SECANTS:
            self.hessian = _updated(self.hessian, [self.secants.popleft()])
        if step @ change > 0:
            self.secants.append((step, change))

    def information(self, objective: Objective, position: Position) -> Floats:
        if self.hessian is None and objective.likelihood.n_persons < max(FEWEST_PEOPLE, len(position.x)):
            self.measure(objective, position)
        matrix = self._outer_product(objective, position) if self.hessian is None else self.hessian
        matrix = _updated(matrix, self.secants)
        effects = np.sqrt(np.abs(matrix.diagonal()))
        self.scale = np.maximum(self.scale, np.where((effects == 0) & matrix.any(axis=0), 1, effects))
        return matrix

    def _outer_product(self, objective: Objective, position: Position) -> Floats:
        matrix = objective.outer_product(position)
        if not objective.has_enough_people:  # their scores understate the curvature in many directions
            matrix += SHRINKAGE * np.diag(matrix.diagonal())
        if self.secants and objective.penalty is None:
            # Scores overstate the curvature where the model leaves out what a person's tasks share.
            step, change = self.secants[-1]
            if (bend := step @ matrix @ step) > 0:
                matrix *= min(float(step @ change / bend), 1.0)
        if self.excess is not None:
            matrix += self.excess
        else:  # scores vanish as a spread nears zero, though the curvature does not
            room = np.minimum(position.x - objective.coordinates.low, objective.coordinates.high - position.x)
            floor = np.where(room > 0, np.abs(position.gradient) / room, 0)
            np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), floor))
        return matrix if objective.penalty is None else matrix + objective.penalty


def maximise(
    objective: Objective,
    position: Position,
    tolerance: float,
    moving: np.ndarray | None = None,
    model: LocalModel | None = None,
    iterations: int = MOST_ITERATIONS,
) -> Position:
    """Go uphill until the scaled gradient is under `tolerance`, or no step helps. The caller judges the result."""
    moving = objective.coordinates.free if moving is None else moving
    model = model or LocalModel()
    if not moving.any() or not np.isfinite(position.value):
        return position
    model.radius = max(model.radius, objective.natural_step)
    for _ in range(iterations):
        reached = _step(objective, position, model, moving, tolerance * objective.mean_importance)
        if reached is position:
            break
        model.learn(objective, position, reached)
        position = reached
        objective.tally.iterations += 1
        objective.report(position)
    return position


def newton_step(objective: Objective, position: Position, information: Floats) -> Floats:
    """The step to the top of a concave quadratic model, within the bounds."""
    coordinates = objective.coordinates
    bends = np.abs(information.diagonal())
    # Far out towards a limit, rounding takes the curvature before it takes the slope.
    scale = np.sqrt(bends) * (coordinates.free & (bends > ROUNDING * position.effects))
    return bounded_step(
        position.gradient, information, scale, np.inf, coordinates.low - position.x, coordinates.high - position.x
    )


def scaled_gradient(objective: Objective, position: Position, hessian: Floats) -> float:
    """g' H^-1 g: the distance to the maximum, in squared standard errors."""
    return float(position.gradient @ newton_step(objective, position, positive(hessian))) / objective.mean_importance


def distance(objective: Objective, before: Position, after: Position) -> float:
    """In squared standard errors."""
    return abs(float((after.x - before.x) @ (before.gradient - after.gradient))) / objective.mean_importance


def _step(
    objective: Objective, position: Position, model: LocalModel, moving: np.ndarray, tolerance: float
) -> Position:
    """A higher position, or the same one if the model promises too little. The region shrinks until one is found."""
    information = model.information(objective, position)
    scale = model.scale * moving
    down = np.minimum(objective.coordinates.floor - position.x, 0)
    up = np.maximum(objective.coordinates.ceiling - position.x, 0)
    for _ in range(MOST_REJECTIONS):
        step = bounded_step(position.gradient, information, scale, model.radius, down, up)
        predicted = predicted_gain(position.gradient, information, step)
        if not 2 * predicted > tolerance:
            break
        trial = objective.moved(position, step)
        share = (trial.value - position.value + ROUNDING * abs(position.value)) / predicted
        length = float(np.linalg.norm(scale * step))
        if not share > POOR:
            model.radius = length / (2 if share > -1 else 4)
        elif share > GOOD:
            model.radius = max(model.radius, 2 * length)
        if share > 0:
            return trial
    return position


def _updated(matrix: Floats, secants: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The BFGS updates for all the secants at once, in the compact form of Byrd, Nocedal and Schnabel (1994)."""
    if not secants:
        return matrix
    steps, changes = np.array(secants).swapaxes(0, 1)
    products = steps @ changes.T
    changes_per_bend = changes / products.diagonal()[:, None]
    earlier = products * EARLIER[: len(steps), : len(steps)]
    expected = steps @ matrix + earlier @ changes_per_bend
    bends = steps @ matrix @ steps.T + (earlier / products.diagonal()) @ earlier.T
    bends.flat[:: len(steps) + 1] = bends.diagonal() * (1 + RIDGE) + RIDGE * products.diagonal()
    return matrix + changes.T @ changes_per_bend - expected.T @ np.linalg.solve(bends, expected)


def _updated_excess(excess: Floats | None, step: Floats, change: Floats, weights: Floats) -> Floats:
    """The update of Dennis, Gay and Welsch (1981), which gives a `step` the `change` that BHHH does not explain.

    The excess fades on the way to a maximum, so what was learnt further off is first cut down to size.
    """
    excess = np.zeros((len(step),) * 2) if excess is None else excess
    if (bend := abs(step @ excess @ step)) > abs(step @ change):
        excess = excess * abs(step @ change) / bend
    miss, dual = change - excess @ step, weights / (weights @ step)
    return excess + np.outer(miss, dual) + np.outer(dual, miss) - (miss @ step) * np.outer(dual, dual)
