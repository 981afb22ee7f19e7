"""Where each person's points lie: a centre and a factor for each class, matched to the posterior's moments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.draws.rules import Rule, randomised_rule
from choicelang.runtime.draws.sequences import Floats, Integers, mixed, numbered_keys, pseudo_random
from choicelang.runtime.points import Points

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

SETS = 64
RULE_NUMBERS = 2**20  # large rules get fewer sets, to keep within this
TRACE_NUMBERS = 2**21
MOST_PASSES = 40
NEGLIGIBLE_CLASS = 1e-4
WIDEST = 2.0  # in prior standard deviations


class Proposal:
    """People share a few randomised sets of points, but each sees theirs in a mirror of their own.

    A `variant` is one deal of sets and mirrors; different variants have independent errors. A count of 0 leaves a
    person out.
    """

    def __init__(self, likelihood: Likelihood, seed: int) -> None:
        self.likelihood, self.seed = likelihood, seed
        shape, dimensions = (likelihood.n_persons, likelihood.n_classes), likelihood.dimensions
        self.centre = np.zeros((*shape, dimensions))
        self.factor = np.tile(np.eye(dimensions), (*shape, 1, 1))  # lower triangular
        self.keys = mixed(likelihood.person_keys, seed)
        self.fewest = dimensions + 3  # effective points from which a covariance can be told
        self._rules: dict[int, Rule] = {}
        self._mirrors: tuple[int, Floats] | None = None

    def rule(self, count: int) -> Rule:
        if count not in self._rules:
            dimensions = self.likelihood.dimensions
            sets = int(np.clip(RULE_NUMBERS // (count * dimensions), 4, SETS))
            self._rules[count] = randomised_rule(mixed(numbered_keys(sets, self.seed), count), dimensions, count)
        return self._rules[count]

    def points(self, counts: Integers, variant: int = 0) -> Points:
        first, blocks = np.zeros((2, len(counts)), np.int64)
        pools, used = [], 0
        for count in np.unique(counts[counts > 0]).tolist():
            sets, people = self.rule(count).blocks, counts == count
            first[people] = used + self.dealt(len(sets), variant)[people] * sets.shape[1]
            blocks[people] = sets.shape[1]
            pools.append(sets.reshape(-1, *sets.shape[2:]))
            used += len(pools[-1])
        pool = pools[0] if len(pools) == 1 else np.concatenate(pools)
        return Points(pool, first, blocks, self._log_volume(), self.centre.copy(), self.factor @ self.mirrors(variant))

    def shared(self, rule: Rule) -> Points:
        """Everyone on the first set of `rule`, as it stands."""
        first = np.zeros(len(self.keys), np.int64)
        pool = rule.blocks[0]
        return Points(pool, first, first + len(pool), self._log_volume(), self.centre.copy(), self.factor.copy())

    def dealt(self, sets: int, variant: int) -> Integers:
        return ((self.keys >> np.uint64(1)).astype(np.int64) % sets + variant) % sets

    def mirrors(self, variant: int) -> Floats:
        """A Householder reflection for each person, [person, 1, dimension, dimension]."""
        if self._mirrors is None or self._mirrors[0] != variant:
            dimensions = self.likelihood.dimensions
            normal = pseudo_random(mixed(self.keys, variant), dimensions, 1) - 0.5
            self._mirrors = variant, (np.eye(dimensions) - 2 * normal * normal.mT / (normal.mT @ normal))[:, None]
        return self._mirrors[1]

    def follow(self, theta: Floats, counts: Integers, tolerance: float) -> None:
        """Match moments until nobody's posterior is further than `tolerance` from their points."""
        for _ in range(MOST_PASSES):
            counts = np.where(self.match(theta, counts)[1] > tolerance, counts, 0)
            if not counts.any():
                break

    def match(self, theta: Floats, counts: Integers, variant: int = 0) -> tuple[Floats, Floats]:
        """Move once towards the posteriors. Returns each person's log-likelihood and distance before the move."""
        loglik, distance = np.zeros((2, len(counts)))
        for people, trace, points in self.traces(theta, counts, variant):
            peak = trace.max(axis=2, keepdims=True)
            known = np.isfinite(peak)  # a class that cannot give the answers has no posterior
            trace = np.where(known, trace - peak, 0.0) if not known.all() else trace - peak
            weights = np.exp(trace)
            mass = weights.sum(axis=2)
            by_class = np.where(known[..., 0], peak[..., 0] + np.log(mass), -np.inf)
            loglik[people] = np.logaddexp.reduce(by_class, axis=1)
            mean, covariance = self._moments(weights / mass[..., None], trace, points)
            excess = covariance - np.eye(mean.shape[-1])
            gap = np.sqrt((mean**2).mean(axis=2) + (excess**2).sum(axis=(2, 3)) / (4 * mean.shape[-1]))
            distance[people] = (gap * (by_class - loglik[people, None] > np.log(NEGLIGIBLE_CLASS))).max(axis=1)
            turned = self.factor[people] @ self.mirrors(variant)[people]
            centre = self.centre[people] + (turned @ mean[..., None])[..., 0]
            self.place(people, centre * known, np.where(known[..., None], turned @ covariance @ turned.mT, 0), known)
        return loglik, distance

    def place(self, people: Integers, centre: Floats, covariance: Floats, known: np.ndarray) -> None:
        identity = np.eye(centre.shape[-1])
        spread = np.sqrt(np.einsum("...ii->...i", covariance))
        shrink = WIDEST / np.maximum(spread, WIDEST)
        covariance = covariance * shrink[..., None] * shrink[..., None, :]
        self.centre[people] = centre
        self.factor[people] = np.linalg.cholesky(covariance + identity * np.where(known[..., None], 1e-12, 1.0))

    def traces(self, theta: Floats, counts: Integers, variant: int) -> Iterator[tuple[Integers, Floats, Floats]]:
        """Batches of people, with their log terms [person, class, point] and points [person, dimension, point]."""
        for count in np.unique(counts[counts > 0]).tolist():
            rule, included = self.rule(count), counts == count
            points = self.points(included * count, variant)
            sets = self.dealt(len(rule.points), variant)
            step = max(1, TRACE_NUMBERS // (count * self.likelihood.n_classes * self.likelihood.dimensions))
            for first in range(0, len(counts), step):
                if len(people := first + np.flatnonzero(included[first : first + step])):
                    trace = self.likelihood.trace(theta, points, int(people[0]), int(people[-1]) + 1)
                    yield people, trace[people - people[0], :, :count], rule.points[sets[people]]

    def _moments(self, weights: Floats, trace: Floats, points: Floats) -> tuple[Floats, Floats]:
        effective = 1 / np.einsum("pcr,pcr->pc", weights, weights)
        lost = effective < min(self.fewest, weights.shape[2] / 8)
        if lost.any():  # a few points hold all the weight, so level the best ones
            cap = np.partition(trace[lost], -self.fewest, axis=1)[:, -self.fewest, None].clip(-1e300)
            levelled = np.exp(np.minimum(trace[lost] - cap, 0))
            weights[lost] = levelled / levelled.sum(axis=1, keepdims=True)
            effective[lost] = self.fewest
        mean = weights @ points.mT
        second = (weights[:, :, None] * points[:, None]) @ points.mT[:, None]
        # For the lost, the way travelled stays in the spread, so that a distant posterior is reached in growing strides.
        covariance = second - mean[..., None] * mean[..., None, :] * ~lost[..., None, None]
        doubt = (self.fewest / (self.fewest + 3 * effective))[..., None, None]
        return mean, (1 - doubt) * covariance + doubt * np.eye(mean.shape[-1])

    def _log_volume(self) -> Floats:
        return np.log(np.einsum("...ii->...i", self.factor)).sum(axis=2)
