"""Points centred on each person, and as many of them as that person needs."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.compiler.targets.width import LANES
from choicelang.dsl.settings import Settings
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.accuracy import converges_fast, raised_counts, simulation_error, target_error
from choicelang.runtime.integration.integration import REPLICATES, Integration, Source
from choicelang.runtime.integration.modes import Modes, carry
from choicelang.runtime.integration.proposal import SETS, Proposal
from choicelang.runtime.integration.rules import (
    LATTICE_DIMENSIONS,
    Rule,
    default_nodes,
    hermite_rule,
    require_few_nodes,
)
from choicelang.runtime.integration.sequences import Floats, Integers, pseudo_random

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

MOST_RAISES = 5
REACH = 16.0
RUGGED_REACH = 4.0  # new points alone move the estimates by about half of this
MANY_WIDE = 0.2  # of the people
MANY_PARAMETERS = 40  # the Hessian costs an evaluation for each
WIDER = 1.1  # than the curvature at the mode says, since posteriors are skewed


class AdaptiveDraws(Integration):
    """`counts` are raised until the error is small. They also serve to find the centres when the user fixes a count."""

    moves = True

    @property
    def reach(self) -> float:
        return RUGGED_REACH if self.rugged else 1.0 if self.proposal.spanning.any() else REACH

    def __init__(self, likelihood: Likelihood, settings: Settings) -> None:
        super().__init__(likelihood, settings)
        dimensions = likelihood.dimensions
        few = 16 if dimensions == 1 else max(64, 2 ** math.ceil(math.log2(10 * dimensions)))
        self.few = np.full(likelihood.n_persons, few)
        self.rules: dict[int, Rule] = {}
        self.restart()

    def restart(self) -> None:
        self.modes = Modes(self.likelihood)
        self.proposal = Proposal(self.likelihood, self.settings.seed, self.rules)
        self.counts = self.few * (4 if self.likelihood.dimensions > LATTICE_DIMENSIONS else 1)
        self.wide = np.zeros(self.likelihood.n_persons, bool)  # not tied to one mode, so not carried along with it
        self.rugged = False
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
        if not self.rugged:
            before = self.modes.copy()
            self.modes.follow(theta, 0.3)
            carry(self.proposal.centre, self.proposal.factor, before, self.modes, ~self.wide)
        return self._points()

    def nearby(self, theta: Floats) -> tuple[Source, Source]:
        points = self.carried(theta)
        if converges_fast(self.likelihood) or not self.likelihood.smooth or self.rugged:
            return points, points
        modes, narrow = self.modes.copy(), ~self.wide
        before = modes.stepped(theta)

        def moved(points: Points, to: Floats) -> Points:
            assert points.centre is not None and points.factor is not None
            centre, factor = points.centre.copy(), points.factor.copy()
            growth = carry(centre, factor, before, modes.stepped(to), narrow)
            return replace(points, centre=centre, factor=factor, log_scale=points.log_scale + growth)

        source, fewest = partial(moved, points), 4 * self.likelihood.dimensions
        parameters = self.likelihood.parameters
        if len(theta) <= MANY_PARAMETERS or parameters.correlations or points.blocks.mean() * LANES < 2 * fewest:
            return source, source
        few = self.proposal.points(np.maximum(self.counts // 16, fewest))
        # A threshold hardly moves a posterior, so its steps need not pay for carrying.
        shifting = np.array([item.role != Role.THRESHOLD for item in parameters.items])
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
        # Where many posteriors are so irregular, the others' modes are restless too, and following them adds noise.
        irregular = not self.modes.concave and self.wide.mean() > MANY_WIDE
        self.rugged |= bool(irregular) and not converges_fast(self.likelihood)
        self.wide |= self.rugged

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


@np.errstate(all="ignore")
def adapted_points(likelihood: Likelihood, theta: Floats, seed: int) -> Points:
    """Accurate points for a likelihood that is `centred`."""
    return AdaptiveDraws(likelihood, Settings(seed=seed)).accurate(theta)
