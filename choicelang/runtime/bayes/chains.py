"""The chains: a sweep moves every person and then the parameters, and warm-up tunes both moves."""

import math
from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.density import JointDensity
from choicelang.runtime.bayes.parameter_moves import TRAJECTORY, ParameterMoves
from choicelang.runtime.bayes.people_window import PeopleWindow, has_own_metrics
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
MANY_PARAMETERS = 100  # for which a curvature costs more than a short window


class Chains:
    """`draw` tunes nothing, so each of its sweeps leaves the exact posterior as it is."""

    def __init__(self, density: JointDensity, space: Space, x: Array, errors: Array, seed: int) -> None:
        """All chains begin at `x`. `errors` is a first guess at each coordinate's standard deviation."""
        self.density, self.space = density, space
        random = np.random.default_rng(seed)
        self.parameters = ParameterMoves(density, space, np.tile(x, (density.chains, 1)), np.diag(errors), random)
        self.people = PersonMoves(density, random, has_own_metrics(density)) if density.dimensions else None
        self.warm_up_sweeps = 0
        self._kept: list[Array] = []
        self.on_sweep: Callable[[], None] = lambda: None
        self._shortest = math.ceil((32 + 2 * density.dimensions if self.people else 80) / density.chains)

    @property
    def shortest_warm_up(self) -> int:
        """In sweeps, if the chains do not drift."""
        return (1 + SHORT_WINDOW + LONG_WINDOW) * self._shortest + SETTLING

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
            window = PeopleWindow(self.density, self.space)
            for _ in range(self._shortest):
                people.move(gain=1.0)
                window.add()
                self.on_sweep()
            people.metric.adopt(window.roots())
        self.parameters.adopt(window.centring(self.parameters, lambda: people.move(gain=0.5)))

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
        window = PeopleWindow(self.density, self.space) if self.people else None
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
            parameters.adopt(window.centring(parameters, lambda: self._sweep(_gain(sweeps)), sweeps // 4))
        parameters.fit_metric(parameters.curvature(), np.concatenate(gradients[sweeps // 4 :]))
        later = np.concatenate(visited[sweeps // 4 :])
        if not self.people:  # a long tail is wider than its curvature says
            widths = later.std(axis=0) / np.linalg.norm(parameters.root, axis=1)
            parameters.trajectory = float(np.clip(0.85 * TRAJECTORY * widths.max(), TRAJECTORY, LONGEST_TRAJECTORY))
        return later


def _gain(sweep: int) -> float:
    return 2 / math.sqrt(sweep + 2)
