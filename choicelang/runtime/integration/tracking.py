"""Keeping each person's proposal on their posterior as the parameters change."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.least_noise import least_noise_transport
from choicelang.runtime.integration.modes import Modes
from choicelang.runtime.integration.proposal import Proposal
from choicelang.runtime.integration.rules import LATTICE_DIMENSIONS, MANY_DIMENSIONS, Cubature
from choicelang.runtime.integration.sequences import Floats, Integers, pseudo_random
from choicelang.runtime.integration.slope_matching import mean_slope_and_precision
from choicelang.runtime.integration.transport import Transport

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

WIDER = 1.1  # than the curvature at the mode says, since posteriors are skewed
POINTS_PER_MOMENT = 2  # with fewer for each entry of a covariance, the curvature at the mode is the better guide
PILOT_PER_DIMENSION = 4  # the fewest points from which to find a person's shift
SURVEYED_DIMENSIONS = 12  # beyond this, draws from the prior find nothing that the proposals miss
HARDLY_MOVED = 0.05  # the log of how far the points have been stretched
LEAST_SURVEY = 64  # points
WORTH_OF_SLOPES = 4  # such a fit is as good as so many effective points for each entry of a covariance
SLOPE_PASSES = 4
SETTLED = 0.7  # a step, in posterior standard deviations


class Tracker:
    """Each call draws points that no earlier one has used, from variant 1 on."""

    def __init__(self, likelihood: Likelihood, seed: int, rules: dict[int, Cubature]) -> None:
        self.likelihood = likelihood
        self.proposal = Proposal(likelihood, seed, rules)
        self._modes = Modes(likelihood)
        self._transport: Transport | None = None  # the latest, which starts where the proposals were then
        self._pilot = 0  # the number of points that it came from
        self._theta: Floats | None = None
        self._variants = count(1)
        self._by_slopes = likelihood.dimensions >= MANY_DIMENSIONS and likelihood.smooth and likelihood.n_classes == 1
        if self._by_slopes:
            self.proposal.steadiness = WORTH_OF_SLOPES * likelihood.dimensions**2

    def fresh_points(self, counts: Integers | int) -> Points:
        return self.proposal.points(counts, next(self._variants))

    def match(self, theta: Floats, counts: Integers | int) -> Floats:
        """Move the proposals towards the posteriors' moments. Returns the log-likelihoods before, [person, class]."""
        return self.proposal.match(theta, counts, next(self._variants))

    def follow(self, theta: Floats, points: Integers | int) -> None:
        """Carry the proposals to `theta` and correct them by their moments. A person who is lost starts at a mode."""
        before, self._theta = self._theta, theta
        if before is not None and np.array_equal(theta, before):
            return
        likelihood, proposal, transport = self.likelihood, self.proposal, self._transport
        carried = (
            transport and np.array_equal(transport.origin, np.asarray(before)) and proposal.carry(transport, theta)
        )
        if self._by_slopes:
            self._follow_slopes(theta, afresh=before is None)
            return
        informative = np.min(points) >= POINTS_PER_MOMENT * likelihood.dimensions**2
        lost: np.ndarray = np.ones(likelihood.n_persons, bool)
        loglik = np.array(-np.inf)
        if carried and informative:
            loglik = self.match(theta, points)
            lost = proposal.effective.min(axis=1) < 1 + likelihood.dimensions
        if lost.any():
            self._modes.start_at(proposal.centre, proposal.factor)
            self._modes.follow(theta, 1.0, only=lost)
            # Weight on a few points may also mean that they found mass which the mode does not show.
            lost &= (self._modes.log_mass() > loglik - 1).any(axis=1)
            proposal.place(self._modes, WIDER, lost)
            if informative and lost.any():
                self.match(theta, np.where(lost, points, 0))

    def _follow_slopes(self, theta: Floats, afresh: bool) -> None:
        """Whoever does not settle from where they are starts at their mode, and failing that stays there."""
        proposal, modes = self.proposal, self._modes
        lost = np.ones(self.likelihood.n_persons, bool)
        if afresh or (lost := self._unsettled(theta, lost)).any():
            modes.start_at(proposal.centre, proposal.factor)
            modes.follow(theta, 1.0, only=lost)
            proposal.place(modes, WIDER, lost)
            proposal.place(modes, WIDER, self._unsettled(theta, lost))

    def _unsettled(self, theta: Floats, people: np.ndarray) -> np.ndarray:
        """Match some people's proposals to their posteriors' slopes. Returns those whose steps are still long."""
        proposal, moving, failed = self.proposal, people.copy(), np.zeros_like(people)
        for _ in range(SLOPE_PASSES):
            points = self.fresh_points(moving * PILOT_PER_DIMENSION * self.likelihood.dimensions)
            slope, precision = mean_slope_and_precision(self.likelihood, theta, points)
            is_known = np.isfinite(slope.sum(axis=(1, 2)) + precision.sum(axis=(1, 2, 3)))
            failed[moving] = ~is_known
            moving &= ~failed
            step, factor, distance = self._modes.towards_peak(slope[is_known, :, None], precision[is_known])
            proposal.centre[moving] += step
            proposal.factor[moving] = WIDER * factor
            moving[moving] = distance[:, 0] > SETTLED
            if not moving.any():
                break
        return moving | failed

    def survey(self, theta: Floats, counts: Integers) -> np.ndarray:
        """Widen the proposals to take in what they miss, such as a second mode. Returns whose were widened."""
        proposal, modes, dimensions = self.proposal, self._modes, self.likelihood.dimensions
        if dimensions > SURVEYED_DIMENSIONS:
            return np.zeros(len(counts), bool)
        if dimensions <= LATTICE_DIMENSIONS:
            modes.start_at(proposal.centre, proposal.factor)
            modes.follow(theta, 0.1)
            for others in modes.rivals(theta, 5 * pseudo_random(proposal.keys, dimensions, 1)[..., 0] - 2.5):
                proposal.span(modes, others)
        counts = np.maximum(counts, LEAST_SURVEY)
        return np.asarray(proposal.widen(theta, counts, self.match(theta, counts)) | proposal.spanning)

    def new_transport(self, theta: Floats, pilot: int = 0) -> Transport:
        """How the points should move from `theta`, found from about `pilot` of them for each person."""
        whole_blocks = capacity(max(1, pilot // capacity(1)))
        points = self.fresh_points(max(whole_blocks, PILOT_PER_DIMENSION * self.likelihood.dimensions))
        self._transport = least_noise_transport(self.likelihood, theta, points)
        self._pilot = pilot
        return self._transport

    def current_transport(self, theta: Floats, pilot: int = 0) -> Transport:
        """The latest transport if it came from as good a pilot and has hardly moved the points, or else a new one."""
        known = self._transport and pilot <= self._pilot and self._transport.stretching(theta) < HARDLY_MOVED
        return self.continued_transport(theta) if known else self.new_transport(theta, pilot)

    def continued_transport(self, theta: Floats) -> Transport:
        """The latest transport, from `theta` on."""
        self._transport = self._transport.starting_at(theta) if self._transport else self.new_transport(theta)
        return self._transport
