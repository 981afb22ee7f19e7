"""Points centred on each person, and as many of them as that person needs."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.accuracy import person_variances, raised_counts, simulation_error
from choicelang.runtime.integration.integration import REPLICATES, Integration
from choicelang.runtime.integration.least_noise import least_noise_transport
from choicelang.runtime.integration.modes import Modes
from choicelang.runtime.integration.proposal import SETS, Proposal
from choicelang.runtime.integration.rules import (
    LATTICE_DIMENSIONS,
    Cubature,
    default_nodes,
    hermite_rule,
    require_few_nodes,
)
from choicelang.runtime.integration.sequences import Floats, Integers, pseudo_random
from choicelang.runtime.integration.transport import MovingPoints, Transport

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

MOST_RAISES = 4
LARGE = 100_000  # people times parameters: such a model begins with fewer draws
SEARCH_THRIFT = 16.0  # the price of draws for the search, over that for the report
USUAL_PEOPLE = 400  # with more, the search has about as many draws in all
ROUGH_REACH, FINE_REACH = 1.4, 0.35
MOST_SHARPENINGS = 2
PILOT_POINTS = 100_000  # over all people, to find the transport for fine points
WIDER = 1.1  # than the curvature at the mode says, since posteriors are skewed
POINTS_PER_MOMENT = 2  # with fewer for each entry of a covariance, the curvature at the mode is the better guide
SURVEYED_DIMENSIONS = 12  # beyond this, draws from the prior find nothing that the proposals miss
# How far fresh draws may put the maximum, in squared standard errors: on a lattice, and else for each parameter.
LATTICE_DISAGREEMENT = 1e-3
DISAGREEMENT, LEAST_DISAGREEMENT, MOST_DISAGREEMENT = 0.008, 0.3, 2.0
ROUGH = 0  # the variant that all rough points share. Every other use of the points has a new one.


class AdaptiveDraws(Integration):
    """The proposals follow the parameters from call to call. `counts` are raised until the error is small."""

    moves = True

    def __init__(self, likelihood: Likelihood, settings: Settings, rules: dict[int, Cubature] | None = None) -> None:
        super().__init__(likelihood, settings)
        dimensions = likelihood.dimensions
        self.rough_count = {1: 16, 2: 32}.get(dimensions, max(96, 4 * dimensions))
        parameters = len(likelihood.parameters.items)
        large = likelihood.n_persons * parameters > LARGE
        self.first_count = {1: 16, 2: 64}.get(dimensions, max(128, 10 * dimensions) if large else 256)
        self.counts = np.full(likelihood.n_persons, self.first_count)
        # Great accuracy is cheap on a lattice, but of no use beside the error of an integral within each task.
        self.precise = dimensions <= LATTICE_DIMENSIONS and not likelihood.task_dimensions
        self.disagreement = min(max(DISAGREEMENT * parameters, LEAST_DISAGREEMENT), MOST_DISAGREEMENT)
        if self.precise and likelihood.smooth:
            self.disagreement = LATTICE_DISAGREEMENT
        self.proposal = Proposal(likelihood, settings.seed, {} if rules is None else rules)
        self.transport: Transport | None = None
        self._modes = Modes(likelihood)
        self._placed_at: Floats | None = None
        self._surveyed = False
        self._sharpenings = 0
        self._fine_counts: Integers | None = None
        self._replicates = np.empty((0, likelihood.n_persons))  # log-likelihoods with the latest `counts`
        self._variants = count(ROUGH + 1)

    def restarted(self) -> Integration:
        return type(self)(self.likelihood, self.settings, self.proposal.rules)

    def rough(self, theta: Floats) -> MovingPoints:
        self._follow(theta, self.rough_count)
        return MovingPoints(self.proposal.points(self.rough_count, ROUGH), self._transport(theta, 0), ROUGH_REACH)

    def fine(self, theta: Floats) -> MovingPoints:
        self._follow(theta, self.first_count)
        if self._fine_counts is None:
            crowd = max(1, self.likelihood.n_persons / USUAL_PEOPLE)
            self._calibrate(theta, 1.0 if self.precise else SEARCH_THRIFT * crowd**2)
            self._fine_counts = self.counts
        pilot = min(PILOT_POINTS // self.likelihood.n_persons, self.first_count, 64) << self._sharpenings
        transport = self._transport(theta, capacity(pilot // capacity(1)))
        return MovingPoints(self.proposal.points(self._fine_counts, next(self._variants)), transport, FINE_REACH)

    def accurate(self, theta: Floats) -> Points:
        self._follow(theta, self.first_count)
        self._calibrate(theta, 1.0)
        return self.proposal.points(self.counts, next(self._variants))

    def final(self, theta: Floats) -> MovingPoints:
        points, known = self.accurate(theta), self.transport
        self.transport = known.starting_at(theta) if known else self._transport(theta, 0)
        return MovingPoints(points, self.transport)

    def sharpen(self) -> bool:
        if self.settings.draws or self._fine_counts is None or self._sharpenings == MOST_SHARPENINGS:
            return False
        self._sharpenings += 1
        self._fine_counts = np.clip(self.counts, 2 * self._fine_counts, 4 * self._fine_counts)
        self.counts = np.maximum(self.counts, self._fine_counts)
        return True

    def error(self, theta: Floats, loglik: Floats) -> float:
        replicates = np.vstack([self._replicates, loglik])
        return simulation_error(replicates, self.likelihood.importance, self.proposal.dealt(SETS, 0))

    def _follow(self, theta: Floats, counts: int) -> None:
        """Move the proposals to the posteriors at `theta`."""
        before, self._placed_at = self._placed_at, theta
        if before is not None and np.array_equal(theta, before):
            return
        likelihood, proposal, transport = self.likelihood, self.proposal, self.transport
        carried = transport and transport.origin is before and proposal.carry(transport, theta)
        informative = counts >= POINTS_PER_MOMENT * likelihood.dimensions**2
        lost: np.ndarray = np.ones(likelihood.n_persons, bool)
        loglik = np.array(-np.inf)
        if carried and informative:
            loglik = self._match(theta, counts)
            lost = proposal.effective.min(axis=1) < 1 + likelihood.dimensions
        if lost.any():
            self._modes.start_at(proposal.centre, proposal.factor)
            self._modes.follow(theta, 1.0, only=lost)
            # Weight on a few points may also mean that they found mass which the mode does not show.
            lost &= (self._modes.log_mass() > loglik - 1).any(axis=1)
            proposal.place(self._modes, WIDER, lost)
            if informative and lost.any():
                self._match(theta, np.where(lost, counts, 0))

    def _survey(self, theta: Floats) -> None:
        """Look once for what the proposals miss, such as a second mode."""
        proposal, modes, dimensions = self.proposal, self._modes, self.likelihood.dimensions
        if self._surveyed or dimensions > SURVEYED_DIMENSIONS:
            return
        self._surveyed = True
        if dimensions <= LATTICE_DIMENSIONS:
            modes.start_at(proposal.centre, proposal.factor)
            modes.follow(theta, 0.1)
            for others in modes.rivals(theta, 5 * pseudo_random(proposal.keys, dimensions, 1)[..., 0] - 2.5):
                proposal.span(modes, others)
        pilot = np.maximum(self.counts, 64)
        wide = proposal.widen(theta, pilot, self._match(theta, pilot)) | proposal.spanning
        self.counts = np.where(wide, np.maximum(self.counts, min(16 * self.first_count, 1024)), self.counts)

    def _calibrate(self, theta: Floats, thrift: float) -> None:
        """Measure each person's variance by replicates, and raise their count while that is worth it."""
        likelihood, proposal = self.likelihood, self.proposal
        self._survey(theta)
        if self.settings.draws:
            self.counts = np.full_like(self.counts, self.settings.draws)
        self._replicates = np.empty((REPLICATES - 1, likelihood.n_persons))
        changed = np.ones(likelihood.n_persons, bool)
        for raises_left in reversed(range(1 if self.settings.draws else MOST_RAISES + 1)):
            for replicate in self._replicates:
                by_class = self._match(theta, np.where(changed, self.counts, 0))[changed]
                replicate[changed] = np.logaddexp.reduce(by_class, axis=1)
            weights = (likelihood.importance / likelihood.importance.mean()) ** 2
            variances = person_variances(self._replicates, proposal.unevenness) * weights
            counts = raised_counts(self.counts, variances, self.precise, thrift)
            if not raises_left or not (changed := counts != self.counts).any():
                break
            self.counts = counts

    def _match(self, theta: Floats, counts: Integers | int) -> Floats:
        return self.proposal.match(theta, counts, next(self._variants))

    def _transport(self, theta: Floats, pilot_count: int) -> Transport:
        pilot = self.proposal.points(max(pilot_count, 16, 4 * self.likelihood.dimensions), next(self._variants))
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
        return MovingPoints(self.accurate(theta), self._transport(theta, 0))

    def accurate(self, theta: Floats) -> Points:
        self._follow(theta, max(self.first_count, 64))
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
