"""One interface over the ways to integrate, so that the driver need not know which it has."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.compiler.targets.width import LANES
from choicelang.dsl.settings import Settings
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.accuracy import simulation_error
from choicelang.runtime.integration.prior import DEFAULT_DRAWS, prior_points
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

REPLICATES = 3
SEARCH_DRAWS = 128


Source = Points | Callable[[Floats], Points | None] | None


class Integration:
    """The interface, and all there is to it for a model without random variables."""

    moves = False  # whether the points depend on the parameters
    rugged = False  # whether the posteriors are so irregular that simulation leaves ripples in the log-likelihood

    def __init__(self, likelihood: Likelihood, settings: Settings) -> None:
        self.likelihood, self.settings = likelihood, settings
        self.importance = likelihood.weights * likelihood.frequencies

    @property
    def reach(self) -> float:
        """How far the accurate points can be carried, in squared standard errors."""
        return math.inf

    def restart(self) -> None:
        """Forget what was learnt at other parameters."""

    def rough(self, theta: Floats) -> Points | None:
        """Cheap points, good enough to search with."""
        return None

    def accurate(self, theta: Floats) -> Points | None:
        """The points that define the log-likelihood near `theta`."""
        return None

    def carried(self, theta: Floats) -> Points | None:
        """The latest accurate points, moved along with the posteriors."""
        return self.accurate(theta)

    def nearby(self, theta: Floats) -> tuple[Source, Source]:
        """Points for small steps from `theta`, which change smoothly with it; and fewer, to try for the Hessian."""
        points = self.accurate(theta)
        return points, points

    def error(self, theta: Floats, loglik: Floats) -> float:
        """The root mean squared error of the total, given each person's log-likelihood at the accurate points."""
        return 0.0


class PriorDraws(Integration):
    def __init__(self, likelihood: Likelihood, settings: Settings) -> None:
        super().__init__(likelihood, settings)
        self.count = settings.draws or DEFAULT_DRAWS
        self.points = prior_points(likelihood, settings.scheme, self.count, settings.seed)

    def rough(self, theta: Floats) -> Points:
        if self.count < 2 * SEARCH_DRAWS:
            return self.points
        blocks = np.full_like(self.points.blocks, SEARCH_DRAWS // LANES)
        return replace(
            self.points, blocks=blocks, log_scale=self.points.log_scale + math.log(self.count / SEARCH_DRAWS)
        )

    def accurate(self, theta: Floats) -> Points:
        return self.points

    def error(self, theta: Floats, loglik: Floats) -> float:
        points = self.points
        others = (
            replace(points, first=(points.first + turn * points.blocks) % len(points.pool))
            for turn in range(1, REPLICATES)
        )
        replicates = np.array([loglik, *(self.likelihood.evaluate(theta, other)[0] for other in others)])
        return simulation_error(replicates, self.importance, points.first // points.blocks)
