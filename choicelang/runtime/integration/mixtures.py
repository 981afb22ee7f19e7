"""Proposals that are mixtures of normals, for people whose posterior one normal covers badly.

Under a lognormal scale a posterior is a funnel, wide where the person may have chosen at random and narrow where they
chose without error, and the narrow part may lie apart. A rare point there can outweigh thousands. The first component
is the prior, which bounds every weight. The others are fitted by EM to the weighted points (Cappé and others, 2008).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from choicelang.runtime.execution.blocks import capacity, in_blocks, pooled
from choicelang.runtime.execution.points import Points
from choicelang.runtime.execution.routines import Routine
from choicelang.runtime.execution.threads import share_out
from choicelang.runtime.integration.modes import cholesky_root, log_volume, normalised_trace, triangular_inverse
from choicelang.runtime.integration.rules import LATTICE_DIMENSIONS, random_rotations
from choicelang.runtime.integration.sequences import (
    Floats,
    Integers,
    Keys,
    mixed,
    normal_pairs,
    numbered_keys,
    pseudo_random,
    sobol,
)
from choicelang.runtime.integration.transport import Transport

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

LEAST_COUNT = 1024  # a person with fewer points keeps one normal
MOST_DIMENSIONS = 8
MOST_NUMBERS = 2**25  # each person's points are their own, so they must be stored
POINTS_AT_ONCE = 2**16

COMPONENTS = 4
PRIOR_SHARE = 0.12
LEAST_ODDS = 0.03  # added to the root of each fitted component's mass, so that a small one keeps some points
SURVEY = 2  # times a person's count, half from the prior, to find where their one normal falls short
NEW_WIDTH = 0.5  # of a new component, beside that normal
FIRST_PASSES = 2
EMPHASIS = 1.3  # the power of the weights in EM: above 1, it minds variance more than likeness
WIDER = 1.2  # than the fitted variances

SETS, TURNS, SET_NUMBERS = 32, 256, 2**19


ROUTINES = Path(__file__).with_name("mixture_routines.py")


class _Drawn(NamedTuple):
    """Some people's points, and what their answers make of them."""

    blocks: Floats  # person, block, dimension + 1, lane
    membership: Floats  # person, block, component, lane
    loglik: Floats  # person
    weights: Floats  # person, point: shares of the likelihood. A person whose answers cannot be has none.


class Mixtures:
    """For a model with one class. A person's mixture is made when they first need it."""

    def __init__(self, likelihood: Likelihood, keys: Keys, seed: int) -> None:
        people, dimensions = likelihood.n_persons, likelihood.dimensions
        self._likelihood, self._keys, self._seed = likelihood, keys, seed
        self._centre = np.zeros((people, COMPONENTS, dimensions))
        self._factor = np.tile(np.eye(dimensions), (people, COMPONENTS, 1, 1))
        self._shares = np.zeros((people, COMPONENTS))
        self.fitted = np.zeros(people, bool)

    @staticmethod
    def suit(likelihood: Likelihood) -> bool:
        is_few = LATTICE_DIMENSIONS < likelihood.dimensions <= MOST_DIMENSIONS
        return is_few and likelihood.curved and likelihood.n_classes == 1

    def serving(self, counts: Integers) -> np.ndarray:
        """Who is to have a mixture: those with the most points, as far as there is room."""
        least = LEAST_COUNT
        while counts[counts >= least].sum() * (self._likelihood.dimensions + 1) > MOST_NUMBERS:
            least *= 2
        return counts >= least

    def carry(self, transport: Transport, theta: Floats) -> None:
        centre, factor = transport.carried(self._centre[:, 1:], self._factor[:, 1:], theta)
        self._centre[:, 1:], self._factor[:, 1:] = centre, cholesky_root(factor @ factor.mT)

    def fill(self, pool: Floats, firsts: Integers, counts: Integers, variant: int) -> None:
        """Put the points of everyone who has a count into a pool, from their first block on."""
        self._in_batches(counts, lambda people, count: self._draw(people, count, variant, pool, firsts[people]))

    def match(self, theta: Floats, counts: Integers, variant: int, centre: Floats, factor: Floats) -> Floats:
        """Take one step of EM. Returns each person's log-likelihood before it, and the sum of their squared weights.

        `centre` and `factor` are those of people's single normals, from which new mixtures begin.
        """
        found = np.zeros((2, len(counts)))

        def begin(people: Integers, count: int) -> None:
            self._begin(theta, people, count, variant, centre[people], factor[people])
            for each in range(FIRST_PASSES):
                self._improve(theta, people, LEAST_COUNT, -1 - each)

        def improve(people: Integers, count: int) -> None:
            found[:, people] = self._improve(theta, people, count, variant)

        self._in_batches(np.where((counts > 0) & ~self.fitted, LEAST_COUNT, 0), begin)
        self._in_batches(counts, improve)
        self.fitted |= counts > 0
        return found

    def _begin(self, theta: Floats, people: Integers, count: int, variant: int, centre: Floats, factor: Floats) -> None:
        """Put the new components at points of great weight, away from each other."""
        self._centre[people, 1:], self._factor[people, 1:] = centre, factor
        self._shares[people] = np.where(np.arange(COMPONENTS) < 2, 0.5, 0)
        drawn = self._weighed(theta, people, SURVEY * count, -1 - FIRST_PASSES - variant)
        z, odds = drawn.blocks[:, :, :-1].swapaxes(1, 2).reshape(len(people), -1, SURVEY * count), drawn.weights**2
        picks = pseudo_random(mixed(self._keys[people], variant), COMPONENTS, 1)
        for component in range(2, COMPONENTS):
            running = np.cumsum(odds, axis=1)
            picked = z[np.arange(len(people)), :, (running < picks[:, component] * running[:, -1:]).sum(axis=1)]
            self._centre[people, component], self._factor[people, component] = picked, NEW_WIDTH * factor[:, 0]
            odds = odds * -np.expm1(-((z - picked[..., None]) ** 2).sum(axis=1) / 2)
        self._shares[people] = np.where(np.arange(COMPONENTS), (1 - PRIOR_SHARE) / (COMPONENTS - 1), PRIOR_SHARE)

    def _improve(self, theta: Floats, people: Integers, count: int, variant: int) -> tuple[Floats, Floats]:
        """The old components count as some points too, which steadies one whose weight fell on a few."""
        drawn = self._weighed(theta, people, count, variant)
        moments, squares = _moments(drawn)
        mass = moments[..., -1, -1] + np.finfo(float).tiny ** 0.25
        moments /= mass[..., None, None]
        effective = moments[..., -1, -1] / (squares / mass**2 + np.finfo(float).eps)
        trust = (effective / (effective + 2 * self._likelihood.dimensions))[..., None]
        centre, factor = self._centre[people, 1:], self._factor[people, 1:]
        mean = moments[..., -1, :-1]
        spread = moments[..., :-1, :-1] - _outer(mean)
        kept = factor @ factor.mT + trust[..., None] * _outer(mean - centre)
        self._centre[people, 1:] = centre + trust * (mean - centre)
        self._factor[people, 1:] = cholesky_root(kept + trust[..., None] * (WIDER * spread - kept))
        odds = np.sqrt(mass / mass.sum(axis=1, keepdims=True)) + LEAST_ODDS
        self._shares[people, 1:] = (1 - PRIOR_SHARE) * odds / odds.sum(axis=1, keepdims=True)
        return drawn.loglik, np.vecdot(drawn.weights, drawn.weights)

    def _draw(
        self, people: Integers, count: int, variant: int, pool: Floats, firsts: Integers, kept: Floats | None = None
    ) -> None:
        """Put points into the pool from `firsts` on, and if it is to be `kept`, their membership of each component."""
        keys, dimensions, factor = mixed(self._keys[people], variant), self._likelihood.dimensions, self._factor[people]
        sets = _normal_sets(self._seed, dimensions, count)
        ends = np.rint(np.cumsum(self._shares[people], axis=1) * sets.shape[1]).astype(np.int64)
        arguments: dict[str, int | np.ndarray] = {
            "n_blocks": sets.shape[1],
            "n_dimensions": dimensions,
            "n_components": COMPONENTS,
            "keeps_membership": kept is not None,
            "normals": sets,
            "dealt": (keys // np.uint64(TURNS) % np.uint64(len(sets))).astype(np.int64),
            "ends": ends,
            "centres": self._centre[people],
            "axes": factor @ random_rotations(self._seed, TURNS, dimensions)[keys % np.uint64(TURNS), None],
            "inverses": triangular_inverse(factor),
            "heights": capacity(1) * np.diff(ends, prepend=0) * np.exp(-log_volume(factor)),
            "first_block": firsts,
            "pool": pool,
            "membership": pool if kept is None else kept,
        }
        Routine(ROUTINES, "draw", arguments)(0, len(people))

    def _weighed(self, theta: Floats, people: Integers, count: int, variant: int) -> _Drawn:
        everyone, dimensions, size = len(self._keys), self._likelihood.dimensions, count // capacity(1)
        first, sizes = np.zeros((2, everyone), np.int64)
        first[people], sizes[people] = size * np.arange(len(people)), size
        blocks, membership = (np.empty((len(people), size, rows, capacity(1))) for rows in (dimensions + 1, COMPONENTS))
        self._draw(people, count, variant, pooled(blocks), first[people], pooled(membership))
        centre, factor = self._centre[:, :1], np.broadcast_to(np.eye(dimensions), (everyone, 1, dimensions, dimensions))
        points = Points(pooled(blocks), first, sizes, np.zeros((everyone, 1)), centre, factor)
        trace = self._likelihood.trace(theta, points, int(people[0]), int(people[-1]) + 1)[:, 0]
        loglik, weights = normalised_trace(trace[:, None])
        return _Drawn(blocks, membership, loglik[:, 0], weights[:, 0])

    def _in_batches(self, counts: Integers, use: Callable[[Integers, int], None]) -> None:
        """Call `use` on batches of people with one count, side by side."""
        batches = []
        for count in np.unique(counts[counts > 0]).tolist():
            people, step = np.flatnonzero(counts == count), max(1, POINTS_AT_ONCE // count)
            batches += [(people[first : first + step], count) for first in range(0, len(people), step)]

        @np.errstate(all="ignore")  # another thread does not inherit the caller's
        def run(_: int, number: int, __: int) -> None:
            use(*batches[number])

        share_out(run, [(number, number) for number in range(len(batches))], self._likelihood.threads)


def _moments(drawn: _Drawn) -> tuple[Floats, Floats]:
    """Each fitted component's weighted sums of products of the coordinates and a last 1, and of squared weights."""
    people, size, rows, lanes = drawn.blocks.shape
    moments, squares = np.empty((people, COMPONENTS - 1, rows, rows)), np.empty((people, COMPONENTS - 1))
    arguments: dict[str, int | np.ndarray] = {
        "n_blocks": size,
        "n_dimensions": rows - 1,
        "n_fitted": COMPONENTS - 1,
        "pool": drawn.blocks,
        "membership": drawn.membership,
        "weights": in_blocks(drawn.weights**EMPHASIS),
        "moments": moments,
        "squares": squares,
        "sums": np.empty((rows, rows, lanes)),
    }
    Routine(ROUTINES, "sum_moments", arguments)(0, people)
    return moments, squares


@lru_cache(8)
def _normal_sets(seed: int, dimensions: int, count: int) -> Floats:
    """Scrambled Sobol normals as [set, block, dimension, lane]. Each block holds opposite pairs."""
    sets, blocks = int(np.clip(SET_NUMBERS // (count * dimensions), 2, SETS)), count // capacity(1)
    uniform = sobol(mixed(numbered_keys(sets, seed), count), dimensions + dimensions % 2, capacity(blocks) // 2)
    half = np.concatenate(normal_pairs(uniform[:, ::2], uniform[:, 1::2]), axis=1)[:, :dimensions]
    half = half.reshape(sets, dimensions, blocks, -1)
    return np.ascontiguousarray(np.concatenate([half, -half], axis=3).swapaxes(1, 2))


def _outer(vectors: Floats) -> Floats:
    return vectors[..., None] * vectors[..., None, :]
