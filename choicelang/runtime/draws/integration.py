"""One interface over the ways to integrate, so that the driver need not know which it has."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from choicelang.compiler.parameters import Role
from choicelang.compiler.width import LANES
from choicelang.dsl.settings import Settings
from choicelang.runtime.draws.accuracy import converges_fast, raised_counts, simulation_error, target_error
from choicelang.runtime.draws.modes import Modes, carry
from choicelang.runtime.draws.prior import DEFAULT_DRAWS, prior_points
from choicelang.runtime.draws.proposal import SETS, Proposal
from choicelang.runtime.draws.rules import LATTICE_DIMENSIONS, default_nodes, hermite_rule, require_few_nodes
from choicelang.runtime.draws.sequences import Floats, Integers, pseudo_random
from choicelang.runtime.points import Points

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

REPLICATES = 3
SEARCH_DRAWS = 128
WIDER = 1.1  # than the curvature at the mode says, since posteriors are skewed
MOST_RAISES = 5
REACH = 16.0
MANY_PARAMETERS = 40  # the Hessian costs an evaluation for each

Source = Points | Callable[[Floats], Points | None] | None


class Integration:
    """The interface, and all there is to it for a model without random variables."""

    moves = False  # whether the points depend on the parameters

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


class AdaptiveDraws(Integration):
    moves = True

    @property
    def reach(self) -> float:
        return 1.0 if self.proposal.spanning.any() else REACH

    def __init__(self, likelihood: Likelihood, settings: Settings) -> None:
        super().__init__(likelihood, settings)
        dimensions = likelihood.dimensions
        few = 16 if dimensions == 1 else max(64, 2 ** math.ceil(math.log2(10 * dimensions)))
        self.few = np.full(likelihood.n_persons, few)
        self.proposal = Proposal(likelihood, settings.seed)
        self.restart()

    def restart(self) -> None:
        self.modes = Modes(self.likelihood)
        self.counts = self.few * (4 if self.likelihood.dimensions > LATTICE_DIMENSIONS else 1)
        self.variant = 0
        self.measured = math.nan

    def rough(self, theta: Floats) -> Points:
        self.modes.follow(theta, 1.0)
        self.proposal.place(self.modes, WIDER)
        return self.proposal.points(self.few)

    def accurate(self, theta: Floats) -> Points:
        self._centre(theta)
        target = target_error(self.likelihood)
        for raises in range(0 if self.settings.draws else MOST_RAISES + 1):
            replicates = np.array([self._match(theta, self.counts) for _ in range(REPLICATES)])
            replicates = np.logaddexp.reduce(replicates, axis=2)
            self.measured = simulation_error(replicates, self.importance, self.proposal.dealt(SETS, 0))
            if not self.measured > target or raises == MOST_RAISES:
                break
            variances = replicates.var(axis=0, ddof=1) * self.importance**2
            counts = raised_counts(self.counts, variances, (target / self.measured) ** 2, self.likelihood)
            if (counts == self.counts).all():
                break
            self.counts = counts
        return self._points()

    def carried(self, theta: Floats) -> Points:
        before = self.modes.copy()
        self.modes.follow(theta, 0.3)
        carry(self.proposal.centre, self.proposal.factor, before, self.modes, ~self.wide)
        return self._points()

    def nearby(self, theta: Floats) -> tuple[Source, Source]:
        points = self.carried(theta)
        if converges_fast(self.likelihood) or not self.likelihood.smooth:
            return points, points
        modes, narrow = self.modes.copy(), ~self.wide
        before = modes.stepped(theta)

        def moved(points: Points, to: Floats) -> Points:
            assert points.centre is not None and points.factor is not None
            centre, factor = points.centre.copy(), points.factor.copy()
            growth = carry(centre, factor, before, modes.stepped(to), narrow)
            return replace(points, centre=centre, factor=factor, log_scale=points.log_scale + growth)

        source, fewest = partial(moved, points), 10 * self.likelihood.dimensions
        if len(theta) <= MANY_PARAMETERS or points.blocks.mean() * LANES < 2 * fewest:
            return source, source
        few = self.proposal.points(np.maximum(self.counts // 8, fewest))
        # A threshold hardly moves a posterior, so its steps need not pay for carrying.
        shifting = np.array([item.role != Role.THRESHOLD for item in self.likelihood.parameters.items])
        return source, lambda to: moved(few, to) if (to != theta)[shifting].any() else few

    def _points(self) -> Points:
        return self.proposal.points(
            np.full_like(self.counts, self.settings.draws) if self.settings.draws else self.counts
        )

    def _centre(self, theta: Floats) -> None:
        self.modes.follow(theta, 0.1)
        self.proposal.place(self.modes)
        anywhere = 5 * pseudo_random(self.proposal.keys, self.likelihood.dimensions, 1)[..., 0] - 2.5
        for others in self.modes.rivals(theta, anywhere):
            self.proposal.span(self.modes, others)
        pilot = np.maximum(self.counts, 64)
        self.wide = self.proposal.widen(theta, pilot, self._match(theta, pilot)) | self.proposal.spanning
        self.counts = np.where(self.wide, np.maximum(self.counts, 16 * self.few), self.counts)
        self._match(theta, np.maximum(self.counts, pilot))
        # A mode that is flatter than the prior may slide far at a touch, and says little of where the mass lies.
        self.wide |= ((self.modes.factor**2).sum(axis=3) > 1.2).any(axis=(1, 2))

    def _match(self, theta: Floats, counts: Integers) -> Floats:
        self.variant += 1
        return self.proposal.match(theta, counts, self.variant)

    def error(self, theta: Floats, loglik: Floats) -> float:
        if not self.settings.draws:
            return self.measured
        counts = np.full_like(self.counts, self.settings.draws)
        others = [self.likelihood.evaluate(theta, self.proposal.points(counts, v))[0] for v in range(1, REPLICATES)]
        return simulation_error(np.array([loglik, *others]), self.importance, self.proposal.dealt(SETS, 0))


class Quadrature(AdaptiveDraws):
    """Gauss-Hermite nodes, centred as adaptive draws are."""

    def __init__(self, likelihood: Likelihood, settings: Settings) -> None:
        self.nodes = settings.draws or default_nodes(likelihood.dimensions)
        require_few_nodes(self.nodes, likelihood.dimensions)
        super().__init__(likelihood, settings)

    def accurate(self, theta: Floats) -> Points:
        self._centre(theta)
        return self._points()

    def _points(self) -> Points:
        return self.proposal.shared(hermite_rule(self.nodes, self.likelihood.dimensions))

    def error(self, theta: Floats, loglik: Floats) -> float:
        """Nodes have no randomisation, so their error is the distance from an adaptive rule that is accurate."""
        check = adapted_points(self.likelihood, theta, self.settings.seed)
        return abs(float(self.importance @ (self.likelihood.evaluate(theta, check)[0] - loglik)))


def integration_for(likelihood: Likelihood, settings: Settings) -> Integration:
    if not likelihood.dimensions:
        return Integration(likelihood, settings)
    return {"adaptive": AdaptiveDraws, "quadrature": Quadrature}.get(settings.scheme, PriorDraws)(likelihood, settings)


def adapted_points(likelihood: Likelihood, theta: Floats, seed: int) -> Points:
    """Accurate points for a likelihood that is `centred`."""
    return AdaptiveDraws(likelihood, Settings(seed=seed)).accurate(theta)
