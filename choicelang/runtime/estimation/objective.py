"""The weighted, penalised log-likelihood as a function of the optimiser's coordinates."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from choicelang.frozen import frozen
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.differences import hessian_by_differences
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.sequences import Floats
from choicelang.runtime.integration.transport import MovingPoints

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

STEEPEST = 1e100  # a place with a greater slope counts as undefined, since its information would overflow
MOST_REMEMBERED = 2**20  # scores of one evaluation

FEW_PARAMETERS = 14  # on moving points, the exact Hessian costs about as many gradients, and a second kernel
LEAST_EIGENVALUE = 1e-3  # of a Hessian with a unit diagonal: below it, the error of differences would show


@frozen
class Position:
    """One evaluation. Derivatives are by `x`, and `value` is -inf where the model is not defined."""

    x: Floats
    inputs: Floats  # what the likelihood read
    value: float
    gradient: Floats
    loglik: Floats  # person
    scores: Floats  # person, coordinate
    points: Points | None
    seconds: float = 0.0

    @cached_property
    def effects(self) -> Floats:
        """Each coordinate's sum of squared scores."""
        return np.einsum("pk,pk->k", self.scores, self.scores)


@dataclass
class Tally:
    """The work done so far."""

    iterations: int = 0
    evaluations: int = 0

    def add(self, other: Tally) -> None:
        self.iterations += other.iterations
        self.evaluations += other.evaluations


def silent(_: object) -> None:
    pass


@frozen
class Objective:
    likelihood: Likelihood
    coordinates: Coordinates
    points: Points | MovingPoints | None = None
    penalty: Floats | None = None  # x' penalty x / 2 is taken off
    tally: Tally = field(default_factory=Tally)
    report: Callable[[Position], None] = silent  # called after each step
    tied: tuple[list[int], ...] = ()  # parameters that move as one
    _recent: deque[tuple[Likelihood, Coordinates, Position]] = field(default_factory=lambda: deque(maxlen=2))

    @cached_property
    def importance(self) -> Floats:
        return self.likelihood.importance

    @cached_property
    def mean_importance(self) -> float:
        """The unit of log-likelihood: tolerances are multiplied by it."""
        return float(self.importance.mean())

    @cached_property
    def _is_weighted(self) -> bool:
        return bool((self.importance != 1).any())

    @cached_property
    def natural_step(self) -> float:
        """The length, in standard errors, of a step that changes a task's utility by about one."""
        return float(np.sqrt(self.importance @ np.maximum(self.likelihood.tasks_per_person, 1))) / 2

    @property
    def has_enough_people(self) -> bool:
        """Whether the scores of people can stand in for the Hessian."""
        return self.likelihood.n_persons >= 2 * self.coordinates.free.sum() + 5

    @property
    def has_still_draws(self) -> bool:
        """Whether it integrates on points that stay where they are. The single points that find starts do not count."""
        return isinstance(self.points, Points) and self.points.blocks.max() > 1

    def over(self, points: Points | MovingPoints | None) -> Objective:
        return replace(self, points=points)

    def strain(self, inputs: Floats) -> float:
        """Above 1, points that move are too far from where they were chosen, and the objective is not defined."""
        return self.points.strain(inputs) if isinstance(self.points, MovingPoints) else 0.0

    def at(self, x: Floats) -> Position:
        """Each stage of a fit starts where the one before ended, so the last evaluations are remembered."""
        if self.points is not None or self.tied or self.penalty is not None:
            return self._evaluated(x)
        for likelihood, coordinates, known in tuple(self._recent):
            if likelihood is self.likelihood and coordinates is self.coordinates and np.array_equal(known.x, x):
                return known
        position = self._evaluated(x.copy())
        position.x.flags.writeable = False
        if position.scores.size <= MOST_REMEMBERED:
            self._recent.append((self.likelihood, self.coordinates, position))
        return position

    def _evaluated(self, x: Floats) -> Position:
        coordinates = self.coordinates
        inputs = coordinates.inputs(x)
        if not coordinates.allows(x) or self.strain(inputs) > 1:
            return Position(x, inputs, -np.inf, np.zeros_like(x), np.empty(0), np.empty((0, len(x))), None)
        began = perf_counter()
        if isinstance(points := self.points, MovingPoints):
            loglik, scores, points = points.evaluate(self.likelihood, inputs)
        else:
            loglik, scores = self.likelihood.evaluate(inputs, points)
        self.tally.evaluations += 1
        seconds = perf_counter() - began
        scores = coordinates.chained(x, scores)
        for group in self.tied:
            scores[:, group] = scores[:, group].mean(axis=1, keepdims=True)
        value, gradient = float(self.importance @ loglik), self.importance @ scores
        if not np.isfinite(gradient).all():  # the derivative by a fixed parameter need not exist
            scores[:, ~coordinates.free] = gradient[~coordinates.free] = 0
        if self.penalty is not None:
            pull = self.penalty @ x
            value, gradient = value - float(x @ pull) / 2, gradient - pull
        if not np.isfinite(value) or not np.abs(gradient).sum() < STEEPEST:
            value = -np.inf
        return Position(x, inputs, value, gradient, loglik, scores, points, seconds)

    def moved(self, position: Position, step: Floats) -> Position:
        """A step that reaches a bound ends exactly on it."""
        low, high, x = self.coordinates.low, self.coordinates.high, position.x
        ahead = np.clip(x + step, *self.coordinates.reach)
        within = np.where(step <= low - x, low, np.where(step >= high - x, high, ahead))
        return self.at(np.where(step == 0, x, within))

    def outer_product(self, position: Position) -> Floats:
        """The BHHH estimate of the information."""
        scores = position.scores * np.sqrt(self.importance)[:, None] if self._is_weighted else position.scores
        return scores.T @ scores

    def hessian(self, position: Position) -> Floats:
        """The negative Hessian. It is zero in the rows and columns of fixed parameters."""
        hessian = replace(self, penalty=None)._unpenalised_hessian(position)
        if self.penalty is not None:
            hessian = hessian + self.penalty
        return hessian * np.outer(self.coordinates.free, self.coordinates.free)

    def _unpenalised_hessian(self, position: Position) -> Floats:
        """Exact, unless there are kinks, or differences are both cheaper and accurate enough."""
        coordinates, likelihood, points = self.coordinates, self.likelihood, self.points
        if self.tied or not likelihood.differentiable or likelihood.differences_are_cheaper(len(position.x)):
            return hessian_by_differences(self, self.at(position.x))
        if not isinstance(points, MovingPoints):
            gradient, by_inputs = likelihood.hessian(position.inputs, points, held=coordinates.held)
        else:
            if coordinates.free.sum() <= FEW_PARAMETERS:
                quick = hessian_by_differences(self, self.at(position.x))
                if (np.abs(spectrum(quick[np.ix_(coordinates.free, coordinates.free)])[1]) > LEAST_EIGENVALUE).all():
                    return quick
            gradient, by_inputs = points.hessian(likelihood, position.inputs, coordinates.held)
        return -coordinates.chained_hessian(position.x, _finite(gradient), _finite(by_inputs))


def _finite(derivatives: Floats) -> Floats:
    """Zero in place of a derivative that does not exist, as by a parameter that is fixed or on its bound."""
    return np.where(np.isfinite(derivatives), derivatives, 0)
