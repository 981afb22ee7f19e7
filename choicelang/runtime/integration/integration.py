"""One interface over the ways to integrate, so that the driver need not know which it has."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.runtime.execution.blocks import blocks_for
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.accuracy import simulation_error
from choicelang.runtime.integration.prior import DEFAULT_DRAWS, prior_points
from choicelang.runtime.integration.sequences import Floats
from choicelang.runtime.integration.transport import MovingPoints

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

REPLICATES = 3
SEARCH_DRAWS = 128

AnyPoints = Points | MovingPoints | None


class Integration:
    """The interface, and all there is to it for a model without random variables.

    `theta` may be the parameters' values or a kernel's inputs.
    """

    moves = False  # whether the points depend on the parameters, so that they are chosen afresh from time to time
    disagreement = math.inf  # in squared standard errors: how far the `final` points may put the maximum

    def __init__(self, likelihood: Likelihood, settings: Settings) -> None:
        self.likelihood = likelihood
        self.settings = settings

    def restarted(self) -> Integration:
        """The same, without what was learnt at other parameters."""
        return self

    def rough(self, theta: Floats) -> AnyPoints:
        """Cheap points, good enough to search with near `theta`."""
        return None

    def fine(self, theta: Floats) -> AnyPoints:
        """Points good enough to find the maximum with, near `theta`."""
        return self.accurate(theta)

    def accurate(self, theta: Floats) -> Points | None:
        """The points that define the log-likelihood at `theta`."""
        return None

    def final(self, theta: Floats) -> AnyPoints:
        """The accurate points, ready to give scores too. If the points move, the search has seen none of these."""
        return self.accurate(theta)

    def replicate(self, theta: Floats) -> AnyPoints:
        """Points like the latest `fine` ones, with other errors."""
        return self.fine(theta)

    def sharpen(self, theta: Floats, variances: Floats, factor: float) -> bool:
        """Give people more `fine` points, if it can, so that the sum of their `variances` falls by this factor."""
        return False

    def search_as_finely(self) -> None:
        """From now on, give nobody fewer `fine` points than they had `final` ones."""

    def error(self, theta: Floats, loglik: Floats) -> float:
        """The root mean squared error of the total, given each person's log-likelihood at the accurate points."""
        return 0.0


class PriorDraws(Integration):
    """The user's own draws define the log-likelihood, so that another program's can be reproduced."""

    def __init__(self, likelihood: Likelihood, settings: Settings) -> None:
        super().__init__(likelihood, settings)
        self.count = settings.draws or DEFAULT_DRAWS
        self.points = prior_points(likelihood, settings.scheme, self.count, settings.seed)

    def rough(self, theta: Floats) -> Points:
        if self.count < 2 * SEARCH_DRAWS:
            return self.points
        blocks = np.full_like(self.points.blocks, blocks_for(SEARCH_DRAWS))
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
        replicates = np.array([loglik, *(self.likelihood.logliks(theta, other) for other in others)])
        return simulation_error(replicates, self.likelihood.importance, points.first // points.blocks)
