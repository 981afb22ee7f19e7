"""The chains: a sweep moves every person and then the parameters, and warm-up tunes both moves."""

import math
from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.centring import ShiftRegression, StretchRegression
from choicelang.runtime.bayes.density import JointDensity
from choicelang.runtime.bayes.information import information, information_draws, prior_curvature
from choicelang.runtime.bayes.parameter_moves import TRAJECTORY, ParameterMoves
from choicelang.runtime.bayes.person_moves import PersonMoves
from choicelang.runtime.bayes.space import Space

# Windows of warm-up, in units of the first. Short ones repeat while the chains drift, and a long one ends it.
SHORT_WINDOW = 2
LONG_WINDOW = 6
MOST_SHORT_WINDOWS = 6
DRIFT = 1.5  # standard deviations, between the means of two windows
SETTLING = 20  # sweeps that tune the step sizes to the last metric
SCATTER = 2.0  # standard deviations between the start and each chain's
LONGEST_TRAJECTORY = 8.0


class Chains:
    """`draws` tunes nothing, so each of its sweeps leaves the exact posterior as it is."""

    def __init__(self, density: JointDensity, space: Space, x: Array, errors: Array, seed: int) -> None:
        """All chains begin at `x`. `errors` is a first guess at each coordinate's standard deviation."""
        self.density, self.space = density, space
        random = np.random.default_rng(seed)
        self.parameters = ParameterMoves(density, space, np.tile(x, (density.chains, 1)), np.diag(errors), random)
        self.people = PersonMoves(density, random) if density.dimensions else None
        self.warm_up_sweeps = 0
        self.on_sweep: Callable[[], None] = lambda: None
        self._shortest = math.ceil((32 + 2 * density.dimensions if self.people else 80) / density.chains)

    def start(self) -> None:
        """Find each person's posterior with the parameters held, and then set the chains apart."""
        if self.people:
            self._settle_people(self.people)
        for _ in range(2):
            self.parameters.fit_metric(self._curvature())
        self.parameters.scatter(SCATTER)

    def _settle_people(self, people: PersonMoves) -> None:
        for _ in range(SETTLING // 2):
            people.move(gain=1.5)
        people.adopt(self._watch_people(people).roots())
        shifts = self._watch_people(people)
        people.adopt(shifts.roots())
        self._centre(shifts, lambda: people.move(gain=0.5))

    def _watch_people(self, people: PersonMoves) -> ShiftRegression:
        shifts = ShiftRegression(self.density, self.space)
        for _ in range(self._shortest):
            people.move(gain=1.0)
            shifts.add()
            self.on_sweep()
        return shifts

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
        self._tune(window * self._shortest)
        sizes = []
        for sweep in range(SETTLING):
            self._sweep(_gain(sweep + 4))
            sizes.append(math.log(self.parameters.size))
        self.parameters.size = math.exp(np.mean(sizes[SETTLING // 4 :]))

    def draws(self, count: int) -> Array:
        """The next values of the parameters, [chain, draw, parameter]."""
        draws = np.empty((self.density.chains, count, len(self.space.low)))
        for sweep in range(count):
            self._sweep()
            draws[:, sweep] = self.space.values(self.parameters.place.inputs)
        return draws

    def _sweep(self, gain: float = 0.0) -> None:
        if self.people:
            self.people.move(gain)
        self.parameters.move(gain)
        self.warm_up_sweeps += bool(gain)
        self.on_sweep()

    def _tune(self, sweeps: int) -> Array:
        """Run one window, and fit the metrics and the centring to it. Return where its later part went."""
        parameters = self.parameters
        shifts = ShiftRegression(self.density, self.space) if self.people else None
        visited, gradients = [], []
        for sweep in range(sweeps):
            self._sweep(_gain(sweep))
            visited.append(parameters.place.x)
            gradients.append(parameters.gradient)
            if shifts:
                shifts.add()
        if self.people and shifts:
            self.people.choose_steps()
            self.people.adopt(shifts.roots())
            self._centre(shifts, lambda: self._sweep(_gain(sweeps)), least=sweeps // 4)
        parameters.fit_metric(self._curvature(), np.concatenate(gradients[sweeps // 4 :]))
        later = np.concatenate(visited[sweeps // 4 :])
        if not self.people:  # a long tail is wider than its curvature says
            widths = later.std(axis=0) / np.linalg.norm(parameters.root, axis=1)
            parameters.trajectory = float(np.clip(0.85 * TRAJECTORY * widths.max(), TRAJECTORY, LONGEST_TRAJECTORY))
        return later

    def _curvature(self) -> Array:
        parameters = self.parameters
        if not (self.people and (draws := information_draws(parameters))):
            return parameters.curvature()
        total = prior_curvature(parameters)
        for _ in range(draws):
            self.people.move()
            total += information(parameters) / draws
        return total

    def _centre(self, shifts: ShiftRegression, move: Callable[[], None], least: int = 0) -> None:
        stretch = StretchRegression(shifts)
        for _ in range(max(stretch.sweeps, min(least, 3 * stretch.sweeps))):
            move()
            stretch.add()
        self.parameters.centring = stretch.centring(self.parameters.place.inputs.mean(axis=0))


def _gain(sweep: int) -> float:
    return 2 / math.sqrt(sweep + 2)
