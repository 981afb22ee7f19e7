"""Points that move with the parameters, so as to hold people's coefficients nearly still.

With the standard normal points held still, a change of a mean or a spread drags each draw across the person's choices.
Scores are then large and all but cancel, and at a sharp edge a single draw can outweigh a whole sample. Any smooth
motion of the points leaves the integral as it is, so we take the one that leaves the least noise in the scores. It
holds coefficients still where the answers say much about them, and the standard normals where they say little, as at
a spread of zero. A regression finds it, and needs to know nothing of the model.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

STRETCHED_DIMENSIONS = 12  # beyond this, a stretch costs more to find than it saves
ROWS_PER_UNKNOWN = 200  # in the regression for the stretch
STEEP = 1e5  # times the usual squared slope of a log posterior: a point that is steeper counts no more
LEAST_SHARE = 1e-250  # of a person's likelihood, below which a point's scores have lost their precision
RIDGE = 1e-3
COST_OF_MOTION = 0.002
NUMBERS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Transport:
    """After a step d from `origin`, the point that was z is at the z' with z' = z + shift d + (stretch d) z'."""

    origin: Floats  # input
    shift: Floats  # person, class, dimension, input
    stretch: Floats  # class, dimension, dimension, input

    def magnification(self, inputs: Floats) -> Floats:
        """dz' / dz, [class, dimension, dimension]. It is NaN after a step so long that the points would cross."""
        shrinking = np.eye(self.stretch.shape[1]) - self.stretch @ (inputs - self.origin)
        possible = np.isfinite(shrinking).all() and (np.linalg.det(shrinking) > 0).all()
        return np.asarray(np.linalg.inv(shrinking) if possible else shrinking * np.nan, float)

    def starting_at(self, inputs: Floats) -> Transport:
        """The same motion, for points that have already been carried to `inputs`."""
        magnification = self.magnification(inputs)
        return Transport(inputs, magnification @ self.shift, np.einsum("cik,ckjq->cijq", magnification, self.stretch))

    def carried(self, centre: Floats, factor: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        magnification = self.magnification(inputs)
        moved = centre + np.tensordot(self.shift, inputs - self.origin, 1)
        return np.einsum("cij,pcj->pci", magnification, moved), magnification @ factor


@dataclass(frozen=True)
class MovingPoints:
    """`points` are where they are at the transport's origin."""

    points: Points
    transport: Transport

    def at(self, inputs: Floats) -> Points:
        points = self.points
        assert points.centre is not None and points.factor is not None
        centre, factor = self.transport.carried(points.centre, points.factor, inputs)
        growth = np.linalg.slogdet(self.transport.magnification(inputs))[1]
        return replace(points, centre=centre, factor=factor, log_scale=points.log_scale + growth)

    def hessian(self, likelihood: Likelihood, inputs: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of the weighted total, as the points move along."""
        local = self.transport.starting_at(inputs)
        return likelihood.hessian(inputs, self.at(inputs), (local.shift, local.stretch))

    def evaluate(self, likelihood: Likelihood, inputs: Floats) -> tuple[Floats, Floats, Points]:
        """Each person's log-likelihood, its total derivatives as the points move along, and the points."""
        points, transport = self.at(inputs), self.transport
        assert points.centre is not None and points.factor is not None
        found = likelihood.slopes(inputs, points)
        magnification = transport.magnification(inputs)
        by_shift = np.einsum("pci,cij->pcj", found.by_centre, magnification)
        scores = found.scores + (by_shift.reshape(len(by_shift), 1, -1) @ _by_person(transport.shift))[:, 0]
        if transport.stretch.any():
            spreading = found.by_factor @ points.factor.mT
            np.einsum("pcii->pci", spreading)[:] += found.shares[..., None]
            by_stretch = magnification.mT @ spreading + by_shift[..., None] * points.centre[..., None, :]
            scores += by_stretch.reshape(len(scores), -1) @ transport.stretch.reshape(-1, len(inputs))
        return found.loglik, scores, points


def least_noise_transport(likelihood: Likelihood, inputs: Floats, pilot: Points) -> Transport:
    """Regress the scores at the `pilot` points on the slopes of the log posterior there, and on those times z.

    Each person has a shift of their own, and all share the stretch.
    """
    people, dimensions = likelihood.n_persons, likelihood.dimensions
    shift = np.zeros((people, likelihood.n_classes, dimensions, len(inputs)))
    stretch = np.zeros((likelihood.n_classes, dimensions**2, len(inputs)))
    for label in range(likelihood.n_classes if len(inputs) else 0):
        sample = _pilot_sample(likelihood, inputs, pilot, label)
        if stretched := dimensions <= STRETCHED_DIMENSIONS:
            stride = max(1, sample.weights.size // (ROWS_PER_UNKNOWN * max(dimensions**2, 50)))
            stretch[label] = _stretch(sample.of(slice(None, None, stride)))
        step = max(1, NUMBERS_AT_ONCE // (sample.weights.shape[1] * dimensions**2))
        for some in (slice(first, first + step) for first in range(0, people, step)):
            part = sample.of(some)
            solver = part.regression()[1]
            shift[some, label] = -solver @ part.scores
            if stretched:
                shift[some, label] -= np.tensordot(solver @ part.products(), stretch[label], 1)
    return Transport(inputs, shift, stretch.reshape(likelihood.n_classes, dimensions, dimensions, len(inputs)))


class _PilotSample(NamedTuple):
    """The log posterior's `slopes` in z and `scores` in the inputs, at some points of each person in one class."""

    weights: Floats  # person, point; they sum to 1
    z: Floats  # person, point, dimension
    slopes: Floats  # person, point, dimension
    scores: Floats  # person, point, input
    factor: Floats  # person, dimension, dimension; of the points' covariance

    def of(self, people: slice) -> _PilotSample:
        return _PilotSample(*(part[people] for part in self))

    def regression(self) -> tuple[Floats, Floats]:
        """Each person's covariance of slopes, and the matrix that regresses anything on those slopes."""
        weighted = ((self.slopes - self.weights[:, None] @ self.slopes) * self.weights[..., None]).mT
        precision = weighted @ self.slopes + RIDGE * np.eye(self.z.shape[2])
        return precision, np.linalg.inv(precision) @ weighted

    def products(self) -> Floats:
        """What a unit of each entry of the stretch adds to the scores, up to a constant."""
        return np.einsum("pri,prj->prij", self.slopes, self.z).reshape(*self.weights.shape, -1)


def _stretch(sample: _PilotSample) -> Floats:
    """One regression over all people, on what their own shifts leave of the products.

    A rotation within a round posterior changes no score, so motion itself is given a cost.
    """
    (precision, solver), products, weights = sample.regression(), sample.products(), sample.weights
    products -= sample.slopes @ (solver @ products)
    products -= weights[:, None] @ products
    regressors = (products * np.sqrt(weights)[..., None]).reshape(weights.size, -1)
    targets = (sample.scores * np.sqrt(weights)[..., None]).reshape(weights.size, -1)
    motion = np.tensordot(precision, sample.factor @ sample.factor.mT, (0, 0)).swapaxes(1, 2)
    gram = regressors.T @ regressors + COST_OF_MOTION * motion.reshape(regressors.shape[1], -1)
    return np.asarray(-np.linalg.solve(gram, regressors.T @ targets), float)


def _pilot_sample(likelihood: Likelihood, inputs: Floats, pilot: Points, label: int) -> _PilotSample:
    """The weights are the proposal's, so points beyond an edge count too. They show how sharp it is."""
    assert pilot.centre is not None and pilot.factor is not None
    alone = np.where(np.arange(likelihood.n_classes) == label, pilot.log_scale, -np.inf)
    blocks = int(pilot.blocks.max())
    shape = (likelihood.n_persons, capacity(blocks))
    weights, slopes, scores = (
        np.empty(shape),
        np.empty((*shape, likelihood.dimensions)),
        np.empty((*shape, len(inputs))),
    )
    standard = np.empty_like(slopes)
    for block in range(blocks):
        first, here = pilot.first + block, slice(capacity(block), capacity(block + 1))
        one = replace(pilot, first=first, blocks=np.ones_like(first), log_scale=alone)
        found = likelihood.slopes(inputs, one, by_point=True)
        share = found.shares[:, label]
        per_share = np.where(share > LEAST_SHARE, 1 / share, 0)[:, None]
        slopes[:, here] = (found.by_centre[:, label] * per_share).mT
        scores[:, here] = (found.scores * per_share).mT
        standard[:, here] = pilot.pool[first, :-1].mT
        weights[:, here] = np.exp(pilot.pool[first, -1] - (standard[:, here] ** 2).sum(axis=2) / 2) * (
            share > LEAST_SHARE
        )
    for values in (slopes, scores):
        if not np.isfinite(values.sum()):
            values[~np.isfinite(values)] = 0
    factor = pilot.factor[:, label]
    weights = np.nan_to_num(weights / (1 + ((slopes @ factor) ** 2).mean(axis=2) / STEEP))
    weights /= weights.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    return _PilotSample(weights, pilot.centre[:, label, None] + standard @ factor.mT, slopes, scores, factor)


def _by_person(shift: Floats) -> Floats:
    return shift.reshape(len(shift), shift.shape[1] * shift.shape[2], shift.shape[3])
