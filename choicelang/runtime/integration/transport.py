"""Points that move with the parameters, so as to hold people's coefficients nearly still.

With the standard normal points held still, a change of a mean or a spread drags each draw across the person's choices.
Scores are then large and all but cancel, and at a sharp edge a single draw can outweigh a whole sample. Any smooth
motion of the points leaves the integral as it is, so we take the one that leaves the least noise in the scores. It
holds coefficients still where the answers say much about them, and the standard normals where they say little, as at
a spread of zero. A regression finds it, and needs to know nothing of the model.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

STRETCHED_DIMENSIONS = 12  # beyond this, a stretch costs more to find than it saves
ROWS_PER_UNKNOWN = 200  # in the regression for the stretch
STEEP = 1000.0  # times the usual squared slope of a log posterior: a point that is steeper counts no more
LEAST_SHARE = 1e-250  # of a person's likelihood, below which a point's scores have lost their precision
RIDGE = 1e-3
COST_OF_MOTION = 0.01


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

    def carried(self, centre: Floats, factor: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        magnification = self.magnification(inputs)
        moved = centre + (self.shift.reshape(-1, len(inputs)) @ (inputs - self.origin)).reshape(centre.shape)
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
        transport, magnification = self.transport, self.transport.magnification(inputs)
        stretch = np.einsum("cik,ckjq->cijq", magnification, transport.stretch)
        return likelihood.hessian(inputs, self.at(inputs), (magnification @ transport.shift, stretch))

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
    assert pilot.factor is not None
    shifts, stretches = [], []
    for label in range(likelihood.n_classes):
        weights, z, slopes, scores = _pilot_sample(likelihood, inputs, pilot, label)
        dimensions = z.shape[2]
        weighted = ((slopes - weights[:, None] @ slopes) * weights[..., None]).mT
        precision = weighted @ slopes + RIDGE * np.eye(dimensions)
        solver = np.linalg.inv(precision) @ weighted  # each person's regression on their slopes
        shift, stretch = -solver @ scores, np.zeros((dimensions**2, len(inputs)))
        if dimensions <= STRETCHED_DIMENSIONS:
            products = (slopes[..., None] * z[..., None, :]).reshape(*z.shape[:2], -1)
            explained = solver @ products
            some = slice(None, None, max(1, weights.size // (ROWS_PER_UNKNOWN * max(len(stretch), 50))))
            rest = products[some] - slopes[some] @ explained[some]
            stretch = _stretch(weights[some], rest, scores[some], precision[some], pilot.factor[some, label])
            shift -= (explained.reshape(-1, len(stretch)) @ stretch).reshape(shift.shape)
        shifts.append(shift)
        stretches.append(stretch.reshape(dimensions, dimensions, -1))
    return Transport(inputs, np.stack(shifts, axis=1), np.stack(stretches))


def _stretch(weights: Floats, regressors: Floats, scores: Floats, precision: Floats, factor: Floats) -> Floats:
    """One regression over all people. A rotation within a round posterior changes no score, so motion has a cost."""
    regressors = (regressors - weights[:, None] @ regressors).reshape(weights.size, -1)
    weighted = regressors.T * weights.ravel()
    motion = np.tensordot(precision, factor @ factor.mT, (0, 0)).swapaxes(1, 2).reshape(len(weighted), -1)
    gram = weighted @ regressors + COST_OF_MOTION * motion
    return np.asarray(-np.linalg.solve(gram, weighted @ scores.reshape(weights.size, -1)), float)


def _pilot_sample(
    likelihood: Likelihood, inputs: Floats, pilot: Points, label: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """In one class, [person, point, ...]: weights that sum to 1, z, and the log posterior's slopes in z and inputs.

    The weights are the proposal's, so points beyond an edge count too. They are the ones that show how sharp it is.
    """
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
    return weights, pilot.centre[:, label, None] + standard @ factor.mT, slopes, scores


def _by_person(shift: Floats) -> Floats:
    return shift.reshape(len(shift), -1, shift.shape[-1])
