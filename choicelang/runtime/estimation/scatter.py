"""Starts scattered around one, by amounts that do not depend on units."""

from __future__ import annotations

from itertools import cycle

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.explorer import End, Start
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.integration.sequences import Floats

SIZES = (0.5, 1.0, 0.25, 2.0)  # in natural steps
LEAST_EIGENVALUE = 0.01  # keeps steps along a nearly flat direction short
APPROACH = 0.8  # the share of the way to a bound that a start may go
MOST_HALVINGS = 12
FADED = 1e-6  # of a parameter's effect


class Scatter:
    """Starts for any model. Every parameter moves, but for those of class membership."""

    def __init__(self, objective: Objective, origin: Position, random: np.random.Generator) -> None:
        coordinates = objective.coordinates
        self.objective = objective
        self.origin = origin
        self._random = random
        self._moved = coordinates.free & (coordinates.roles != Role.MEMBERSHIP) & (origin.effects > 0)
        self._steps = natural_steps(objective, origin.scores[:, self._moved])
        self._sizes = cycle(SIZES)

    def fresh(self) -> Floats:
        """The step is shortened until the model is defined, and no parameter has lost its effect."""
        origin, step = self.origin, np.zeros_like(self.origin.x)
        step[self._moved] = next(self._sizes) * self._random.normal(size=len(self._steps)) @ self._steps
        step = within_bounds(self.objective, origin.x, origin.x + step) - origin.x
        for _ in range(MOST_HALVINGS):
            trial = self.objective.at(origin.x + step)
            if np.isfinite(trial.value) and (trial.effects > FADED * origin.effects)[self._moved].all():
                break
            step /= 2
        return origin.x + step

    def varied(self, end: End) -> Start:
        """Without classes, one maximum says nothing of where another may lie."""
        return Start(self.fresh())


def natural_steps(objective: Objective, scores: Floats) -> Floats:
    """Independent steps, one in each row, that each change a task's utility by about one."""
    scale, values, vectors = spectrum(scores.T @ (scores * objective.importance[:, None]))
    return 2 * objective.natural_step * (vectors / np.sqrt(values.clip(LEAST_EIGENVALUE))).T / scale


def within_bounds(objective: Objective, origin: Floats, x: Floats) -> Floats:
    """`x`, kept clear of the bounds on its way from `origin`."""
    coordinates = objective.coordinates
    step = np.clip(x - origin, APPROACH * (coordinates.low - origin), APPROACH * (coordinates.high - origin))
    return np.where(coordinates.free, origin + step, origin)
