"""The weighted, penalised log-likelihood as a function of the optimiser's coordinates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.integration import Source
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood


@dataclass(frozen=True)
class Position:
    """One evaluation. `value` is -inf where the model is not defined."""

    x: Floats
    theta: Floats
    value: float
    gradient: Floats  # by x
    loglik: Floats  # person
    scores: Floats  # person, parameter; by theta
    jacobian: Floats | None  # d theta / d x, unless they are the same
    points: Points | None

    @cached_property
    def effects(self) -> Floats:
        """Each parameter's sum of squared scores."""
        return np.einsum("pk,pk->k", self.scores, self.scores)


@dataclass
class Tally:
    iterations: int = 0
    evaluations: int = 0
    seconds: list[float] = field(default_factory=list)  # of the evaluations since it was last cleared

    def add(self, other: Tally) -> None:
        self.iterations += other.iterations
        self.evaluations += other.evaluations


def silent(_: object) -> None:
    pass


@dataclass(frozen=True)
class Objective:
    likelihood: Likelihood
    coordinates: Coordinates
    importance: Floats  # person
    penalty: Floats | None  # x' penalty x / 2 is taken off
    tally: Tally
    report: Callable[[Position], None]  # called after each step
    points: Source = None
    tied: tuple[list[int], ...] = ()  # parameters that move as one

    def over(self, points: Source) -> Objective:
        return replace(self, points=points)

    def at(self, x: Floats) -> Position:
        theta = self.coordinates.values(x)
        if not self.coordinates.allows(theta):
            return Position(x, theta, -np.inf, np.zeros_like(x), np.empty(0), np.empty((0, len(x))), None, None)
        points = self.points(theta) if callable(self.points) else self.points
        began = perf_counter()
        loglik, scores = self.likelihood.evaluate(theta, points)
        self.tally.evaluations += 1
        self.tally.seconds.append(perf_counter() - began)
        for group in self.tied:
            scores[:, group] = scores[:, group].mean(axis=1, keepdims=True)
        value, gradient = float(self.importance @ loglik), self.importance @ scores
        if not np.isfinite(gradient).all():  # the derivative by a fixed parameter need not exist
            scores[:, ~self.coordinates.free] = gradient[~self.coordinates.free] = 0
        jacobian = self.coordinates.jacobian(x) if self.coordinates.charts else None
        if jacobian is not None:
            gradient = gradient @ jacobian
        if self.penalty is not None:
            pull = self.penalty @ x
            value, gradient = value - float(x @ pull) / 2, gradient - pull
        if not np.isfinite(value + gradient.sum()):
            value = -np.inf
        return Position(x, theta, value, gradient, loglik, scores, jacobian, points)

    def outer_product(self, position: Position) -> Floats:
        """The BHHH estimate of the information, by x."""
        scores = position.scores
        plain = not self.likelihood.weighted and self.importance.max() == 1 == self.importance.min()
        product = scores.T @ (scores if plain else scores * self.importance[:, None])
        return product if position.jacobian is None else position.jacobian.T @ product @ position.jacobian

    @property
    def has_enough_people(self) -> bool:
        """Whether the scores of people can stand in for the Hessian."""
        return self.likelihood.n_persons >= 2 * self.coordinates.free.sum() + 5
