"""One place on several independent sets of points, which show how noisy its gradient is, and for whom."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.secants import LEAP, MOST_HALVINGS, Place, principal_axes
from choicelang.runtime.integration import Integration
from choicelang.runtime.integration.sequences import Floats

REPLICATES = 4
VANISHED = 1e-3  # the scores' information over the Hessian's
STEEPER = 1.5  # times the Hessian's curvature
NEGLIGIBLE = 1e-4  # a step, in squared standard errors


class Undefined(ArithmeticError):
    """The model is not defined at some point of a new set. The argument is the position there."""


class ReplicatedPlace:
    """`places` begin with the most typical set, of `objective` and `position`. `mean` has the scores of all the sets.

    A point on a sharp edge gives a leap in a score that is gone a hair further on, so such leaps are cut down.
    Sizes are in the standard errors of `hessian`, which may be replaced.
    """

    def __init__(self, places: Sequence[Place], hessian: Floats) -> None:
        objective, position = places[0]
        self.hessian = hessian
        # Towards a limit, scores vanish faster than the curvature. A step of a standard error means nothing there.
        runs_off = objective.importance @ position.scores**2 < VANISHED * np.abs(hessian.diagonal())
        self.inside = objective.coordinates.is_interior(position.x) & ~(runs_off & objective.has_enough_people)
        self._weights = objective.importance[:, None] / np.sqrt(objective.mean_importance)
        scores = np.array([position.scores for _, position in places])
        usual = np.median(scores, axis=0)
        sizes = np.linalg.norm((scores - usual) * self._weights @ self._axes().T, axis=2)
        self.places = [places[at] for at in np.vecdot(sizes, sizes).argsort()]
        self.objective, self.position = objective, position = self.places[0]

        scores = usual + (scores - usual) / np.maximum(sizes / LEAP, 1)[..., None]
        mean = scores.mean(axis=0)
        gradient = position.gradient + objective.importance @ (mean - position.scores)
        self.mean = replace(position, scores=mean, gradient=gradient)
        self._deviations = (scores - mean) * self._weights / np.sqrt(len(places) - 1)
        rows = np.concatenate(self._deviations)
        self.noise = rows.T @ rows  # the covariance of the gradient on one set

    @classmethod
    def fresh(cls, objective: Objective, integration: Integration, x: Floats, hessian: Floats) -> ReplicatedPlace:
        inputs = objective.coordinates.inputs(x)
        objectives = (objective.over(integration.replicate(inputs)) for _ in range(REPLICATES))
        places = [(each, each.at(x)) for each in objectives]
        for _, position in places:
            if not np.isfinite(position.value):
                raise Undefined(position)
        return cls(places, hessian)

    def variances(self) -> tuple[Floats, Floats]:
        """Those of the maximum on one set: along each of its principal directions, and each person's part in them."""
        axes = self._axes()
        return np.linalg.eigvalsh(axes @ self.noise @ axes.T), ((self._deviations @ axes.T) ** 2).sum(axis=(0, 2))

    @property
    def gap(self) -> float:
        """The squared standard errors from here to the maximum."""
        return float(np.sum((self._axes() @ self.mean.gradient) ** 2)) / self.objective.mean_importance

    def is_contradicted(self, other: Objective, position: Position, allowed: float) -> bool:
        """Whether `other` points put the maximum over `allowed` from this `position`, and a step there does gain."""
        axes = self._axes()
        step, least = axes @ position.gradient @ axes, allowed * other.mean_importance
        if not step @ position.gradient > least:
            return False
        return any(other.moved(position, step / part).value > position.value + least / 4 for part in (1, 2, 4))

    def stepped(self) -> ReplicatedPlace:
        """The same sets after Newton's step on their mean, or as much of it as they gain by.

        A step that falls short of its promise shows a curvature that the Hessian missed, which is then added.
        """
        axes, here = self._axes(), self
        step = axes @ self.mean.gradient @ axes
        for _ in range(MOST_HALVINGS if self.gap > NEGLIGIBLE else 0):
            places = [(objective, objective.moved(position, step)) for objective, position in self.places]
            if np.isfinite(_total(places)):
                there = ReplicatedPlace(places, self.hessian)
                here = there if _total(places) > _total(self.places) else self
                here.hessian = _steepened(self.hessian, step, self.mean.gradient - there.mean.gradient)
                if here is there:
                    break
            step = step / 2
        return here

    def _axes(self) -> Floats:
        return principal_axes(self.hessian, self.inside)[0]


def _total(places: Sequence[tuple[Objective, Position]]) -> float:
    return sum(position.value for _, position in places)


def _steepened(hessian: Floats, step: Floats, fall: Floats) -> Floats:
    """The Hessian with the curvature that a `fall` of the gradient over a `step` shows, if that is much greater."""
    expected = hessian @ step
    if not step @ fall > STEEPER * (bend := step @ expected) > 0:
        return hessian
    return np.asarray(hessian + np.outer(expected, expected) * (step @ fall - bend) / bend**2)
