"""Points that move with the parameters, so as to hold people's coefficients nearly still.

With the standard normal points held still, a change of a mean or a spread drags each draw across the person's choices.
Scores are then large and all but cancel, and at a sharp edge a single draw can outweigh a whole sample. Any smooth
motion of the points leaves the integral as it is, so we take the one that leaves the least noise in the scores. It
holds coefficients still where the answers say much about them, and the standard normals where they say little, as at
a spread of zero. `least_noise.py` finds it, and needs to know nothing of the model.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.frozen import frozen
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

DENSE_DIMENSIONS = 12  # beyond this, second derivatives along a whole stretch cost more than the noise that they save


@frozen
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

    def stretching(self, inputs: Floats) -> float:
        """The log of the most that the points are stretched or squeezed in any direction."""
        magnification = self.magnification(inputs)
        if not np.isfinite(magnification).all():
            return math.inf
        return float(np.abs(np.log(np.linalg.svd(magnification, compute_uv=False))).max())

    def starting_at(self, inputs: Floats) -> Transport:
        """The same motion, for points that have already been carried to `inputs`."""
        magnification = self.magnification(inputs)
        return Transport(inputs, magnification @ self.shift, np.einsum("cik,ckjq->cijq", magnification, self.stretch))

    def carried(self, centre: Floats, factor: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        magnification = self.magnification(inputs)
        moved = centre + np.tensordot(self.shift, inputs - self.origin, 1)
        return np.einsum("cij,pcj->pci", magnification, moved), magnification @ factor


@frozen
class MovingPoints:
    """`points` are where they are at the transport's origin."""

    points: Points
    transport: Transport
    reach: float = math.inf  # the log of the most stretching under which they can be trusted

    def strain(self, inputs: Floats) -> float:
        """How much the points are stretched or squeezed, as a share of their `reach`."""
        return self.transport.stretching(inputs) / self.reach

    def at(self, inputs: Floats) -> Points:
        points = self.points
        assert points.centre is not None and points.factor is not None
        centre, factor = self.transport.carried(points.centre, points.factor, inputs)
        growth = np.linalg.slogdet(self.transport.magnification(inputs))[1]
        return replace(points, centre=centre, factor=factor, log_scale=points.log_scale + growth)

    def hessian(self, likelihood: Likelihood, inputs: Floats, held: tuple[int, ...] = ()) -> tuple[Floats, Floats]:
        """The gradient and Hessian of the weighted total, as the points move along."""
        local = self.transport.starting_at(inputs)
        points, shift, stretch = self.at(inputs), local.shift, local.stretch
        if likelihood.dimensions > DENSE_DIMENSIONS:  # each person's points all move as their centre does
            assert points.centre is not None
            for label, by_column in enumerate(stretch.swapaxes(1, 2)):
                shift[:, label] += np.tensordot(points.centre[:, label], by_column, 1)
            stretch = np.zeros_like(stretch)
        return likelihood.hessian(inputs, points, (shift, stretch), held)

    def evaluate(self, likelihood: Likelihood, inputs: Floats) -> tuple[Floats, Floats, Points]:
        """Each person's log-likelihood, its total derivatives as the points move along, and the points."""
        points, transport = self.at(inputs), self.transport
        assert points.centre is not None and points.factor is not None
        found = likelihood.slopes(inputs, points)
        magnification = transport.magnification(inputs)
        by_shift = np.einsum("pci,cij->pcj", found.by_centre, magnification)
        scores = found.scores + (by_shift.reshape(len(by_shift), 1, -1) @ _by_person(transport.shift))[:, 0]
        spreading = found.by_factor @ points.factor.mT
        np.einsum("pcii->pci", spreading)[:] += found.shares[..., None]
        by_stretch = magnification.mT @ spreading + by_shift[..., None] * points.centre[..., None, :]
        scores += np.tensordot(by_stretch, transport.stretch, 3)
        return found.loglik, scores, points


def _by_person(shift: Floats) -> Floats:
    return shift.reshape(len(shift), shift.shape[1] * shift.shape[2], shift.shape[3])
