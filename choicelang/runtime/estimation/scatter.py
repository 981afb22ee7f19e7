"""Starts scattered around one, by amounts that do not depend on units."""

from __future__ import annotations

from itertools import chain, cycle

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.explorer import End, Start
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.profiles import breakpoints
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.integration.sequences import Floats

SIZES = (0.5, 1.0, 0.25, 2.0)  # in natural steps
LEAST_EIGENVALUE = 0.01  # keeps steps along a nearly flat direction short
APPROACH = 0.8  # the share of the way to a bound that a start may go
NARROW = 10.0  # natural steps between two bounds
MOST_HALVINGS = 12
SCALE_SPREAD = 0.9  # of its log
MOST_LOSS = 4.0  # in squared natural steps, which is a log-likelihood of 1 for each task
FADED = 1e-6  # of a parameter's effect
EDGE_VISITS = 2  # to each end of a share's range: one to find a maximum, and one to confirm it
EDGE = 1e-8  # how near to the end, as a part of the range
EDGE_FACTORS = (6.0, 10.0)  # the least and the most by which scales grow there


class Scatter:
    """Starts for any model. Every parameter moves, but for those of class membership.

    Most take a random step whose size comes from their scores. But scores at one point say little of how far a scale,
    a share or a breakpoint can go, and these give a model its shape. So a scale is multiplied by a random factor, and
    the others are drawn from their whole range, as is any coefficient between narrow bounds.
    """

    def __init__(self, objective: Objective, origin: Position, random: np.random.Generator) -> None:
        coordinates, roles = objective.coordinates, objective.coordinates.roles
        self.objective = objective
        self.origin = origin
        self._random = random
        self._scales = coordinates.free & (roles == Role.SCALE)
        is_narrow = (coordinates.high - coordinates.low) * np.sqrt(origin.effects) < NARROW * objective.natural_step
        self._bounded = coordinates.free & (roles == Role.COEFFICIENT) & is_narrow
        self._breakpoints = coordinates.free & breakpoints(coordinates.parameters)
        shaping = self._scales | self._bounded | self._breakpoints
        self._moved = coordinates.free & (roles != Role.MEMBERSHIP) & (origin.effects > 0) & ~shaping
        self._steps = natural_steps(objective, origin.scores[:, self._moved])
        self._sizes = cycle(SIZES)
        shares = np.flatnonzero(self._bounded & objective.likelihood.estimates_shares).tolist()
        edges = [(at, side) for at in shares for side in (0, 1)] * EDGE_VISITS
        self._edges = chain.from_iterable((edge, None) for edge in edges)  # they take turns with fresh starts

    def fresh(self) -> Floats:
        """A random start, brought nearer while it fits absurdly or a parameter has lost its effect there."""
        objective, origin, step = self.objective, self.origin, np.zeros_like(self.origin.x)
        step[self._moved] = next(self._sizes) * self._random.normal(size=len(self._steps)) @ self._steps
        step = within_bounds(objective, origin.x, origin.x + step) - origin.x
        shape = self._shape() - origin.x
        for halvings in range(MOST_HALVINGS):
            trial = objective.at(origin.x + step + shape)
            is_sane = trial.value > origin.value - MOST_LOSS * objective.natural_step**2
            if is_sane and (trial.effects > FADED * origin.effects)[self._moved].all():
                break
            step, shape = step / 2, shape / (2 if halvings >= MOST_HALVINGS / 3 else 1)
        return origin.x + step + shape

    def _shape(self) -> Floats:
        """The origin, with only the parameters that give the model its shape changed."""
        coordinates, random, x = self.objective.coordinates, self._random, self.origin.x.copy()
        x[self._scales] *= random.lognormal(sigma=SCALE_SPREAD, size=self._scales.sum())
        x = within_bounds(self.objective, self.origin.x, x)
        x[self._bounded] = random.uniform(coordinates.low[self._bounded], coordinates.high[self._bounded])
        for at in np.flatnonzero(self._breakpoints):
            x[at] = random.choice(coordinates.parameters.items[at].places)
        return x

    def varied(self, end: End) -> Start:
        """Without classes, one maximum says little of where another may lie, so most of these starts are fresh."""
        edge = next(self._edges, None)
        return Start(self.fresh() if edge is None else self._at_edge(end.x, *edge))

    def _at_edge(self, x: Floats, at: int, side: int) -> Floats:
        """`x` with one share next to its lower or upper bound, and with large scales.

        A share acts through its power 1 / lambda. So under a lambda above 1 even a millionth counts, and there may be a
        maximum among such shares, which starts from their whole range seldom reach.
        """
        coordinates = self.objective.coordinates
        grown = self.origin.x * self._random.uniform(*EDGE_FACTORS, len(x))
        x = np.where(self._scales, within_bounds(self.objective, self.origin.x, grown), x)
        x[at] = coordinates.low[at] + abs(side - EDGE) * (coordinates.high[at] - coordinates.low[at])
        return x


def natural_steps(objective: Objective, scores: Floats) -> Floats:
    """Independent steps, one in each row, that each change a task's utility by about one."""
    scale, values, vectors = spectrum(scores.T @ (scores * objective.importance[:, None]))
    return 2 * objective.natural_step * (vectors / np.sqrt(values.clip(LEAST_EIGENVALUE))).T / scale


def within_bounds(objective: Objective, origin: Floats, x: Floats) -> Floats:
    """`x`, kept clear of the bounds on its way from `origin`."""
    coordinates = objective.coordinates
    step = np.clip(x - origin, APPROACH * (coordinates.low - origin), APPROACH * (coordinates.high - origin))
    return np.where(coordinates.free, origin + step, origin)
