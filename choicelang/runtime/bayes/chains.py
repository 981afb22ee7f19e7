"""The chains: a sweep moves every person and then the parameters, and warm-up tunes both moves."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.centring import Centring
from choicelang.runtime.bayes.density import JointDensity, in_lanes
from choicelang.runtime.bayes.own_motion import ShiftRegression, StretchRegression
from choicelang.runtime.bayes.parameter_moves import TRAJECTORY, ParameterMoves
from choicelang.runtime.bayes.person_moves import PersonMoves
from choicelang.runtime.bayes.pooled_motion import PeopleMoments, PooledRegression
from choicelang.runtime.bayes.space import Space

# Windows of warm-up, in units of the first. Short ones repeat while the chains drift, and a long one ends it.
SHORT_WINDOW = 2
LONG_WINDOW = 6
MOST_SHORT_WINDOWS = 6
DRIFT = 1.5  # standard deviations, between the means of two windows
SETTLING = 20  # sweeps that tune the step sizes to the last metric
SCATTER = 2.0  # standard deviations between the start and each chain's
LONGEST_TRAJECTORY = 8.0
STRETCH_CASES = 60  # people times draws, for each entry of the stretch
MANY_PARAMETERS = 100  # for which a curvature costs more than a short window
OWN_DIMENSIONS = 24  # beyond which a metric and shifts for each person cost more than they save
ALL_SHIFTS = 2**21  # numbers: beyond this, correlations have only the motion that everyone shares
MOST_SHIFTS = 2**25  # and beyond this, so have all parameters


class Chains:
    """`draw` tunes nothing, so each of its sweeps leaves the exact posterior as it is."""

    def __init__(self, density: JointDensity, space: Space, x: Array, errors: Array, seed: int) -> None:
        """All chains begin at `x`. `errors` is a first guess at each coordinate's standard deviation."""
        self.density, self.space = density, space
        random = np.random.default_rng(seed)
        self.parameters = ParameterMoves(density, space, np.tile(x, (density.chains, 1)), np.diag(errors), random)
        self._own = 0 < density.dimensions <= OWN_DIMENSIONS
        self.people = PersonMoves(density, random, self._own) if density.dimensions else None
        self._shifted = _with_own_shifts(density, space) if self._own else space.single[:0]
        self.warm_up_sweeps = 0
        self._kept: list[Array] = []
        self.on_sweep: Callable[[], None] = lambda: None
        self._shortest = math.ceil((32 + 2 * density.dimensions if self.people else 80) / density.chains)

    def start(self) -> None:
        """Find each person's posterior with the parameters held, and then set the chains apart."""
        if self.people:
            self._settle_people(self.people)
        for _ in range(2 if self.space.size < MANY_PARAMETERS else 1):
            self.parameters.fit_metric(self.parameters.curvature())
        self.parameters.scatter(SCATTER)

    def _settle_people(self, people: PersonMoves) -> None:
        for _ in range(SETTLING // 2):
            people.move(gain=1.5)
        for _ in range(2):
            window = self._window()
            for _ in range(self._shortest):
                people.move(gain=1.0)
                window.add()
                self.on_sweep()
            people.metric.adopt(window.roots())
        self._centre(window, lambda: people.move(gain=0.5))

    def _window(self) -> "PeopleWindow":
        shared = len(self._shifted) < len(self.space.moving)
        return PeopleWindow(
            ShiftRegression(self.density, self._shifted) if self._own else None,
            PeopleMoments(self.density) if shared else None,
        )

    def warm_up(self) -> None:
        """What is learnt on the way to the posterior fits it badly, so the long window waits for the drift to end."""
        earlier = self._tune(self._shortest)
        for _ in range(MOST_SHORT_WINDOWS):
            later = self._tune(SHORT_WINDOW * self._shortest)
            if (np.abs(later.mean(axis=0) - earlier.mean(axis=0)) < DRIFT * later.std(axis=0)).all():
                break
            earlier = later
        self.tune_again(LONG_WINDOW)

    def tune_again(self, window: int) -> None:
        """Any draws so far become part of the warm-up."""
        self.warm_up_sweeps += len(self._kept)
        self._kept = []
        self._tune(window * self._shortest)
        sizes = []
        for sweep in range(SETTLING):
            self._sweep(_gain(sweep + 4))
            sizes.append(math.log(self.parameters.size))
        self.parameters.size = math.exp(np.mean(sizes[SETTLING // 4 :]))

    def draw(self, count: int) -> None:
        for _ in range(count):
            self._sweep()
            self._kept.append(self.space.values(self.parameters.place.inputs))

    def draws(self) -> Array:
        """The values of the parameters since the warm-up, [chain, draw, parameter]."""
        return np.array(self._kept).reshape(-1, self.density.chains, len(self.space.low)).swapaxes(0, 1)

    def _sweep(self, gain: float = 0.0) -> None:
        if self.people:
            self.people.move(gain)
        self.parameters.move(gain)
        self.warm_up_sweeps += bool(gain)
        self.on_sweep()

    def _tune(self, sweeps: int) -> Array:
        """Run one window, and fit the metrics and the centring to it. Return where its later part went."""
        parameters = self.parameters
        window = self._window() if self.people else None
        visited, gradients = [], []
        for sweep in range(sweeps):
            self._sweep(_gain(sweep))
            visited.append(parameters.place.x)
            gradients.append(parameters.gradient)
            if window:
                window.add()
        if self.people and window:
            self.people.choose_steps()
            self.people.metric.adopt(window.roots())
            self._centre(window, lambda: self._sweep(_gain(sweeps)), least=sweeps // 4)
        parameters.fit_metric(parameters.curvature(), np.concatenate(gradients[sweeps // 4 :]))
        later = np.concatenate(visited[sweeps // 4 :])
        if not self.people:  # a long tail is wider than its curvature says
            widths = later.std(axis=0) / np.linalg.norm(parameters.root, axis=1)
            parameters.trajectory = float(np.clip(0.85 * TRAJECTORY * widths.max(), TRAJECTORY, LONGEST_TRAJECTORY))
        return later

    def _centre(self, window: "PeopleWindow", move: Callable[[], None], least: int = 0) -> None:
        """Watch a few more moves, and fit the centring to them."""
        density = self.density
        pooled = window.moments and PooledRegression(window.moments, np.setdiff1d(self.space.moving, self._shifted))
        own = StretchRegression(window.shifts) if window.shifts and len(self._shifted) else None
        sweeps = int(np.clip(STRETCH_CASES * density.dimensions**2 / (density.n_persons * density.chains), 2, 25))
        for _ in range(max(sweeps, min(least, 2 * sweeps))):
            move()
            for regression in filter(None, (pooled, own)):
                regression.add()
        origin = self.parameters.place.inputs.mean(axis=0)
        if pooled:
            shared, centres = pooled.motion(origin), pooled.centres
        else:
            shared = np.zeros((len(origin), density.dimensions, density.dimensions), np.float32)
            centres = np.empty((density.n_persons, 0))
        centres = np.pad(centres, ((0, density.counts.size - len(centres)), (0, 0)))
        centring = Centring(origin, shared, in_lanes(centres, len(density.counts)).copy(), self._shifted, np.empty(0))
        self.parameters.adopt(own.added_to(centring) if own else centring)


class PeopleWindow(NamedTuple):
    """What a window of warm-up learns about people: each one's own motion, that which they share, or both."""

    shifts: ShiftRegression | None
    moments: PeopleMoments | None

    def add(self) -> None:
        for part in filter(None, (self.shifts, self.moments)):
            part.add()

    def roots(self) -> Array:
        """For the metric of the people's moves."""
        if self.shifts:
            return self.shifts.roots()
        assert self.moments
        return self.moments.root()


def _with_own_shifts(density: JointDensity, space: Space) -> np.ndarray:
    """The inputs for which it is worth keeping a shift for each person."""
    numbers = density.n_persons * density.dimensions
    if len(space.moving) * numbers <= ALL_SHIFTS:
        return space.moving
    read = np.intersect1d(space.moving, density.inputs.read)
    return read if len(read) * numbers <= MOST_SHIFTS else read[:0]


def _gain(sweep: int) -> float:
    return 2 / math.sqrt(sweep + 2)
