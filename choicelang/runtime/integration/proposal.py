"""Where each person's points lie: a centre and a factor for each class, matched to the posterior's moments."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.execution.blocks import capacity, packed_shape
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.mixtures import Mixtures
from choicelang.runtime.integration.modes import (
    Modes,
    cholesky_root,
    each_trace,
    log_volume,
    normalised_trace,
    triangular_inverse,
)
from choicelang.runtime.integration.rules import Cubature, random_rotations, randomised_rule
from choicelang.runtime.integration.sequences import Floats, Integers, mixed, numbered_keys
from choicelang.runtime.integration.transport import Transport

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

SETS = 64
TURNS = 256
PILOT = -1  # the variant that finds the centres is not the one that is used with them
RULE_NUMBERS = 2**20  # large rules get fewer sets, to keep within this
REACH = 3.5  # standard deviations past the typical radius
WORTH_REACHING = 0.01  # of a person's likelihood


class Proposal:
    """People share a few randomised sets of points, but each sees theirs turned in a way of their own.

    A `variant` is one deal of sets and turns; different variants have independent errors. A count of 0 leaves a
    person out.
    """

    def __init__(self, likelihood: Likelihood, seed: int, rules: dict[int, Cubature]) -> None:
        self.likelihood, self.seed = likelihood, seed
        shape, dimensions = (likelihood.n_persons, likelihood.n_classes), likelihood.dimensions
        self.centre = np.zeros((*shape, dimensions))
        self.factor = np.tile(np.eye(dimensions), (*shape, 1, 1))  # lower triangular
        self.spanning = np.zeros(likelihood.n_persons, bool)  # over several modes, which moments would lose again
        self.keys = mixed(likelihood.person_keys, seed)
        # At the latest match: the effective sample size, and the variance that independent draws would have had.
        self.effective = np.ones(shape)
        self.unevenness = np.zeros(likelihood.n_persons)
        self.steadiness = 3 * dimensions
        self.rules = rules  # those made so far, by count
        self._joined: tuple[list[int], Floats] = [], np.empty(0)  # the latest pool of several rules, with their counts
        self._mixtures = Mixtures(likelihood, self.keys, seed) if Mixtures.suit(likelihood) else None

    def place(self, modes: Modes, widening: float, people: np.ndarray) -> None:
        self.centre[people] = modes.centre[people]
        self.factor[people] = modes.factor[people] * widening
        self.spanning[people] = False
        if self._mixtures:
            self._mixtures.fitted[people] = False

    def carry(self, transport: Transport, theta: Floats) -> bool:
        """Move along with the parameters, unless they have gone too far for that."""
        centre, factor = transport.carried(self.centre, self.factor, theta)
        if possible := bool(np.isfinite(centre.sum() + factor.sum())):
            self.centre, self.factor = centre, cholesky_root(factor @ factor.mT)
            if self._mixtures:
                self._mixtures.carry(transport, theta)
        return possible

    def rule(self, count: int) -> Cubature:
        if count not in self.rules:
            dimensions = self.likelihood.dimensions
            sets = int(np.clip(RULE_NUMBERS // (count * dimensions), 4, SETS))
            keys = mixed(numbered_keys(sets, self.seed), count)
            self.rules[count] = randomised_rule(keys, dimensions, count, self.likelihood.regular)
        return self.rules[count]

    def points(self, counts: Integers | int, variant: int = 0) -> Points:
        """From a person's mixture, where they have one and many points, and else from their one normal."""
        counts = np.broadcast_to(counts, len(self.keys))
        if not self._mixtures or not (own := self._mixtures.serving(counts) & self._mixtures.fitted).any():
            return self._normal_points(counts, variant)
        others, sizes = self._normal_points(counts * ~own, variant), counts * own // capacity(1)
        first = np.where(own, len(others.pool) + np.cumsum(sizes) - sizes, others.first)
        pool = np.empty((len(others.pool) + sizes.sum(), *others.pool.shape[1:]))
        pool[: len(others.pool)] = others.pool
        self._mixtures.fill(pool, first, counts * own, variant)
        assert others.factor is not None
        return Points(
            pool,
            first,
            sizes + others.blocks,
            others.log_scale * ~own[:, None],
            self.centre * ~own[:, None, None],
            np.where(own[:, None, None, None], np.eye(self.likelihood.dimensions), others.factor),
        )

    def _normal_points(self, counts: Integers, variant: int) -> Points:
        first, blocks = np.zeros((2, len(counts)), np.int64)
        wanted, used = np.unique(counts[counts > 0]).tolist(), 0
        for count in wanted:
            sets, people = self.rule(count).blocks, counts == count
            first[people] = used + self.dealt(len(sets), variant)[people] * sets.shape[1]
            blocks[people] = sets.shape[1]
            used += len(sets) * sets.shape[1]
        pool = self._pool_of(wanted)
        return Points(
            pool, first, blocks, log_volume(self.factor), self.centre.copy(), self.factor @ self.turns(variant)
        )

    def _pool_of(self, counts: list[int]) -> Floats:
        """The blocks of the rules with these counts, one after another."""
        shape = packed_shape(self.likelihood.dimensions, 1)[1:]
        parts = [self.rule(count).blocks.reshape(-1, *shape) for count in counts]
        if len(parts) < 2:
            return parts[0] if parts else np.empty((0, *shape))
        if self._joined[0] != counts:
            self._joined = counts, np.concatenate(parts)
        return self._joined[1]

    def shared(self, rule: Cubature) -> Points:
        """Everyone on the first set of `rule`, as it stands."""
        first = np.zeros(len(self.keys), np.int64)
        pool = rule.blocks[0]
        return Points(pool, first, first + len(pool), log_volume(self.factor), self.centre.copy(), self.factor.copy())

    def dealt(self, sets: int, variant: int) -> Integers:
        return ((self.keys >> np.uint64(1)).astype(np.int64) % sets + variant) % sets

    def turns(self, variant: int) -> Floats:
        """A random rotation for each person, [person, 1, dimension, dimension]."""
        bank = random_rotations(self.seed, TURNS, self.likelihood.dimensions)
        return bank[(mixed(self.keys, variant) % np.uint64(TURNS)).astype(np.int64), None]

    def match(self, theta: Floats, counts: Integers | int, variant: int) -> Floats:
        """Move towards the posteriors' means and covariances. Returns the log-likelihoods before, [person, class]."""
        loglik = np.zeros(self.centre.shape[:2])
        turns = self.turns(variant)

        def matched(people: Integers, trace: Floats, points: Floats, nominal: Floats) -> None:
            loglik[people], weights = normalised_trace(trace)
            concentration = np.einsum("pcr,pcr->pc", weights, weights)
            self.effective[people] = 1 / np.where(concentration > 0, concentration, 1)
            uneven = concentration - 2 * np.einsum("pcr,pr->pc", weights, nominal) + (nominal**2).sum(axis=1)[:, None]
            self.unevenness[people] = (uneven * normalised_trace(loglik[people, None])[1][:, 0] ** 2).sum(axis=1)
            # The old proposal counts as some points too, which steadies a person whose weight fell on a few.
            share = 1 / (1 + self.steadiness * concentration)
            share = np.where(np.isfinite(loglik[people]) & ~self.spanning[people, None], share, 0)
            self._blend(people, self.factor[people] @ turns[people], weights, points, share)

        counts = np.broadcast_to(counts, len(self.keys))
        if self._mixtures and (own := self._mixtures.serving(counts)).any():
            found, concentration = self._mixtures.match(theta, counts * own, variant, self.centre, self.factor)[:, own]
            loglik[own, 0], self.effective[own, 0] = found, 1 / np.where(concentration > 0, concentration, 1)
            self.unevenness[own] = (concentration - 1 / counts[own]).clip(0)
            counts = counts * ~own
        self._each_batch(theta, counts, variant, matched)
        return loglik

    def widen(self, theta: Floats, counts: Integers, loglik: Floats) -> np.ndarray:
        """Look over the whole prior for what lies out of reach, such as a second mode. Returns who had any."""
        survey = Proposal(self.likelihood, self.seed, self.rules)
        found = np.zeros(len(counts), bool)
        turns = survey.turns(PILOT)

        def widened(people: Integers, trace: Floats, points: Floats, _: Floats) -> None:
            inverse = triangular_inverse(self.factor[people])
            standard = inverse @ turns[people] @ points - inverse @ self.centre[people, ..., None]
            beyond = np.einsum("pcdr,pcdr->pcr", standard, standard) > (math.sqrt(points.shape[2]) + REACH) ** 2
            missed, weights = normalised_trace(np.where(beyond, trace, -np.inf))
            share = np.nan_to_num(1 / (1 + np.exp(loglik[people] - missed)))
            total = np.logaddexp.reduce(loglik[people], axis=1, keepdims=True)
            found[people] = (missed - total > math.log(WORTH_REACHING)).any(axis=1)
            some = found[people]
            self._blend(people[some], self.factor[people[some]], weights[some], standard[some], share[some])

        survey._each_batch(theta, counts, PILOT, widened)
        return found

    def span(self, modes: Modes, others: Modes) -> None:
        """Take in `others` where they are distinct modes of some weight."""
        inverse = triangular_inverse(self.factor)
        offset = inverse @ (others.centre - self.centre)[..., None]
        share = np.nan_to_num(1 / (1 + np.exp(modes.log_mass() - others.log_mass())))
        share *= ((offset**2).sum(axis=(2, 3)) > REACH**2) & (share > WORTH_REACHING / 50)
        people = np.flatnonzero(share.any(axis=1))
        dimensions = self.likelihood.dimensions
        axes = math.sqrt(dimensions) * (inverse @ others.factor)[people]
        points = offset[people] + np.concatenate([axes, -axes], axis=3)  # they have the other mode's moments
        weights = np.full((*points.shape[:2], 2 * dimensions), 1 / (2 * dimensions))
        self._blend(people, self.factor[people], weights, points, np.where(share > 0, share.clip(0.1, 0.9), 0)[people])
        self.spanning[people] = True

    def _blend(self, people: Integers, axes: Floats, weights: Floats, points: Floats, share: Floats) -> None:
        """Take the moments of a mixture: `share` of the weighted points, along `axes`, and the rest as it was."""
        identity, weights = np.eye(axes.shape[-1]), weights * share[..., None]
        mean = (points @ weights[..., None])[..., 0]
        second = (weights[:, :, None] * points) @ points.mT
        covariance = second - mean[..., None] * mean[..., None, :] + identity * (1.000001 - share[..., None, None])
        self.centre[people] += (axes @ mean[..., None])[..., 0]
        self.factor[people] = cholesky_root(axes @ covariance @ axes.mT)

    def _each_batch(
        self, theta: Floats, counts: Integers, variant: int, use: Callable[[Integers, Floats, Floats, Floats], None]
    ) -> None:
        """Call `use` on batches of people, side by side.

        It gets their log terms [person, class, point], their points [person, 1, dimension, point], and the weights
        that those would have under a standard normal [person, point].
        """
        points = self._normal_points(counts, variant)
        for count in np.unique(counts[counts > 0]).tolist():
            rule = self.rule(count)
            dealt = self.dealt(len(rule.points), variant)

            def with_points(people: Integers, trace: Floats, rule: Cubature = rule, dealt: Integers = dealt) -> None:
                sets = dealt[people]
                use(people, trace[..., : rule.points.shape[2]], rule.points[sets, None], rule.weights[sets])

            each_trace(self.likelihood, theta, replace(points, blocks=points.blocks * (counts == count)), with_points)
