"""Points centred on each person, and as many of them as that person needs."""

from __future__ import annotations

import math
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.accuracy import converges_fast, raised_counts, simulation_error, target_error
from choicelang.runtime.integration.integration import REPLICATES, Integration
from choicelang.runtime.integration.modes import Modes
from choicelang.runtime.integration.proposal import SETS, Proposal
from choicelang.runtime.integration.rules import Cubature, default_nodes, hermite_rule, require_few_nodes
from choicelang.runtime.integration.sequences import Floats, Integers, pseudo_random
from choicelang.runtime.integration.transport import MovingPoints, Transport, least_noise_transport

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

MOST_RAISES = 5
MOST_SHARPENINGS = 2
WIDER = 1.1  # than the curvature at the mode says, since posteriors are skewed
POINTS_PER_MOMENT = 2  # with fewer for each entry of a covariance, the curvature at the mode is the better guide
RIVAL_DIMENSIONS = 2
HESSIAN_POINTS = 100_000  # over all people
# Each use of the points has a randomisation of its own. The rest serve, once each, to place and to report.
ROUGH, FINE, FOR_HESSIAN, FIRST_SPARE = range(4)


class AdaptiveDraws(Integration):
    """The proposals follow the parameters from call to call. `counts` are raised until the error is small."""

    moves = True

    def __init__(self, likelihood: Likelihood, settings: Settings, rules: dict[int, Cubature] | None = None) -> None:
        super().__init__(likelihood, settings)
        dimensions = likelihood.dimensions
        self.few = {1: 16, 2: 64}.get(dimensions, max(64, 4 * dimensions))
        self.counts = np.full(likelihood.n_persons, self.few if converges_fast(likelihood) else 256)
        self.fine_counts = self.counts
        self.disagreement = 1e-4 if converges_fast(likelihood) else 1e-2 if dimensions == 1 else 0.4
        self.proposal = Proposal(likelihood, settings.seed, {} if rules is None else rules)
        self.transport: Transport | None = None
        self.modes = Modes(likelihood)
        self.measured = math.nan
        self._placed_at: Floats | None = None
        self._surveyed = False
        self._sharpenings = 0
        self._variants = count(FIRST_SPARE)

    def restarted(self) -> Integration:
        return type(self)(self.likelihood, self.settings, self.proposal.rules)

    def rough(self, theta: Floats) -> MovingPoints:
        self._follow(theta, self.few)
        return MovingPoints(self.proposal.points(self.few, ROUGH), self._transport(theta))

    def fine(self, theta: Floats) -> MovingPoints:
        self._follow(theta, np.minimum(self.fine_counts, 512))
        self._survey(theta)
        counts = self.settings.draws or self.fine_counts
        fewer = np.minimum(counts, max(self.few, HESSIAN_POINTS // self.likelihood.n_persons) * 4**self._sharpenings)
        points = self.proposal.points(counts, FINE)
        same = converges_fast(self.likelihood) or 2 * np.mean(fewer) > np.mean(counts)
        return MovingPoints(points, self._transport(theta), None if same else self.proposal.points(fewer, FOR_HESSIAN))

    def accurate(self, theta: Floats) -> Points:
        self._follow(theta, self.counts)
        self._survey(theta)
        if self.settings.draws:
            self.counts = np.full_like(self.counts, self.settings.draws)
        target = target_error(self.likelihood)
        for raises in range(MOST_RAISES + 1):
            replicates = np.array([self._match(theta, self.counts) for _ in range(REPLICATES)])
            replicates = np.logaddexp.reduce(replicates, axis=2)
            self.measured = simulation_error(replicates, self.likelihood.importance, self.proposal.dealt(SETS, 0))
            if not self.measured > target or raises == MOST_RAISES or self.settings.draws:
                break
            variances = replicates.var(axis=0, ddof=1) * self.likelihood.importance**2
            counts = raised_counts(self.counts, variances, (target / self.measured) ** 2, self.likelihood)
            if (counts == self.counts).all():
                break
            self.counts = counts
        return self.proposal.points(self.counts, next(self._variants))

    def final(self, theta: Floats) -> MovingPoints:
        return MovingPoints(self.accurate(theta), self._transport(theta))

    def sharpen(self) -> bool:
        if self.settings.draws or self._sharpenings == MOST_SHARPENINGS:
            return False
        self._sharpenings += 1
        self.fine_counts = self.counts = np.maximum(self.counts, 4 * self.fine_counts.min())
        return True

    def error(self, theta: Floats, loglik: Floats) -> float:
        return self.measured

    def _follow(self, theta: Floats, counts: Integers | int) -> None:
        """Move the proposals to the posteriors at `theta`."""
        if self._placed_at is not None and np.array_equal(theta, self._placed_at):
            self._placed_at = theta
            return
        proposal, carried = self.proposal, False
        if self.transport and self.transport.origin is self._placed_at:
            carried = proposal.carry(self.transport, theta)
        informative = np.min(counts) >= POINTS_PER_MOMENT * self.likelihood.dimensions**2
        lost: np.ndarray = np.ones(self.likelihood.n_persons, bool)
        loglik = np.array(-np.inf)
        if carried and informative:
            loglik = self._match(theta, counts)
            lost = proposal.effective.min(axis=1) < 1 + self.likelihood.dimensions
        if lost.any():
            self.modes.start_at(proposal.centre, proposal.factor)
            self.modes.follow(theta, 1.0, only=lost)
            # Weight on a few points may also mean that they found mass which the mode does not show.
            lost &= (self.modes.log_mass() > loglik - 1).any(axis=1)
            proposal.place(self.modes, WIDER, lost)
            if informative and lost.any():
                self._match(theta, np.where(lost, counts, 0))
        self._placed_at = theta

    def _survey(self, theta: Floats) -> None:
        """Look once for what the proposals miss, such as a second mode."""
        if self._surveyed or self.likelihood.dimensions > 12:
            return
        self._surveyed = True
        proposal, modes = self.proposal, self.modes
        if self.likelihood.dimensions <= RIVAL_DIMENSIONS:
            modes.start_at(proposal.centre, proposal.factor)
            modes.follow(theta, 0.1)
            anywhere = 5 * pseudo_random(proposal.keys, self.likelihood.dimensions, 1)[..., 0] - 2.5
            for others in modes.rivals(theta, anywhere):
                proposal.span(modes, others)
        pilot = np.maximum(self.counts, 64)
        wide = proposal.widen(theta, pilot, self._match(theta, pilot)) | proposal.spanning
        self.counts = np.where(wide, np.maximum(self.counts, 16 * self.few), self.counts)
        self.fine_counts = np.maximum(self.fine_counts, self.counts)

    def _match(self, theta: Floats, counts: Integers | int) -> Floats:
        return self.proposal.match(theta, counts, next(self._variants))

    def _transport(self, theta: Floats) -> Transport:
        pilot = self.proposal.points(max(16, 4 * self.likelihood.dimensions), next(self._variants))
        self.transport = least_noise_transport(self.likelihood, theta, pilot)
        return self.transport


class Quadrature(AdaptiveDraws):
    """Gauss-Hermite nodes, centred as adaptive draws are."""

    def __init__(self, likelihood: Likelihood, settings: Settings, rules: dict[int, Cubature] | None = None) -> None:
        nodes = settings.draws or default_nodes(likelihood.dimensions)
        require_few_nodes(nodes, likelihood.dimensions)
        super().__init__(likelihood, settings, rules)
        self.nodes = hermite_rule(nodes, likelihood.dimensions)

    def fine(self, theta: Floats) -> MovingPoints:
        return self.final(theta)

    def accurate(self, theta: Floats) -> Points:
        self._follow(theta, np.maximum(self.counts, 64))
        self._survey(theta)
        for _ in range(REPLICATES):
            self._match(theta, np.maximum(self.counts, 64))
        return self.proposal.shared(self.nodes)

    def sharpen(self) -> bool:
        return False

    def error(self, theta: Floats, loglik: Floats) -> float:
        """Nodes have no randomisation, so their error is the distance from an adaptive rule that is accurate."""
        check = adapted_points(self.likelihood, theta, self.settings.seed)
        return abs(float(self.likelihood.importance @ (self.likelihood.evaluate(theta, check)[0] - loglik)))


@np.errstate(all="ignore")
def adapted_points(likelihood: Likelihood, theta: Floats, seed: int) -> Points:
    """Accurate points for a likelihood that is `centred`."""
    return AdaptiveDraws(likelihood, Settings(seed=seed)).accurate(theta)
