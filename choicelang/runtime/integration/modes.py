"""The mode and curvature of each person's posterior in each class, by Newton's method on finite differences."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.execution.blocks import capacity, packed
from choicelang.runtime.execution.points import Points
from choicelang.runtime.execution.threads import share_out
from choicelang.runtime.integration.sequences import Floats, Integers

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

TRACE_NUMBERS = 2**19
MOST_PASSES = 30
FLATTEST = 0.5  # precision, the prior's being 1: where a posterior is not concave, its points spread widely


class Modes:
    """They change smoothly with the parameters and are found in a pass or two, however sharp a posterior is."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        shape, dimensions = (likelihood.n_persons, likelihood.n_classes), likelihood.dimensions
        self.centre = np.zeros((*shape, dimensions))
        self.factor = np.tile(np.eye(dimensions), (*shape, 1, 1))  # triangular
        self.step = 1e-3 if likelihood.smooth else 0.7
        self.rows, self.columns = np.tril_indices(dimensions, -1)
        axes = np.eye(dimensions)
        stencil = np.vstack([np.zeros(dimensions), axes, -axes, axes[self.rows] + axes[self.columns]])
        self.pool = packed(self.step * stencil.T[None], 0.0)[0]
        self.stride = 3.0  # the longest step, in prior standard deviations
        self.size = len(stencil)
        self.concave = True  # as far as has been seen, so that there is no second mode
        self.height = np.full(shape, -np.inf)

    def copy(self) -> Modes:
        other = copy(self)
        other.centre, other.factor = self.centre.copy(), self.factor.copy()
        return other

    def start_at(self, centre: Floats, factor: Floats) -> None:
        self.centre, self.factor = centre.copy(), factor.copy()

    def follow(
        self, theta: Floats, tolerance: float, passes: int = MOST_PASSES, only: np.ndarray | None = None
    ) -> None:
        """Move everyone, or `only` some, until their last step is under `tolerance` posterior standard deviations."""
        shape = self.centre.shape[:2]
        active = np.ones(shape[0], bool) if only is None else only.copy()
        height, origin = np.full(shape, -np.inf), np.zeros_like(self.centre)

        def stepped(people: Integers, trace: Floats) -> None:
            values, centre = trace[..., : self.size], self.centre[people]
            good = np.isfinite(values.sum(axis=2)) & (values[..., 0] > height[people] - 0.1)
            step, factor, distance = self._newton(np.where(good[..., None], values, 0), self.factor[people])
            back = (origin[people] - centre) * np.where(np.isfinite(height[people]), 0.7, 1)[..., None]
            unseen = ~good & ~np.isfinite(height[people])  # nothing is known yet, so go back to the prior
            factor[unseen] = np.eye(centre.shape[-1])
            height[people] = np.where(good, values[..., 0], height[people])
            origin[people] = np.where(good[..., None], centre, origin[people])
            self.centre[people] = centre + np.where(good[..., None], step, back)
            self.factor[people] = np.where((good | unseen)[..., None, None], factor, self.factor[people])
            active[people] = np.where(good, distance > tolerance, np.abs(back).max(axis=2) > 1e-4).any(axis=1)

        for _ in range(passes):
            points = Points(
                self.pool,
                np.zeros(shape[0], np.int64),
                active * len(self.pool),
                np.zeros(shape),
                self.centre,
                self.factor,
            )
            each_trace(self.likelihood, theta, points, stepped)
            if not active.any():
                break
        self.height = height

    def stepped(self, theta: Floats) -> Modes:
        """A copy after one pass, which is a smooth function of `theta`."""
        other = self.copy()
        other.follow(theta, np.inf, passes=1)
        return other

    def rivals(self, theta: Floats, anywhere: Floats) -> Iterator[Modes]:
        """The modes that are reached from far out on either side, unless the posteriors are concave `anywhere` too."""
        probe = self.copy()
        probe.centre[:] = anywhere[:, None]
        for side in () if probe.stepped(theta).concave else (-1, 1):
            other = self.copy()
            other.centre = side * (self.centre + 1.5 * np.where(self.centre < 0, -1, 1))
            other.stride = 0.4  # so as not to leap over the nearest
            other.follow(theta, 0.1)
            yield other

    def log_mass(self) -> Floats:
        """Laplace's approximation to the likelihood around each mode, [person, class]."""
        return self.height + log_volume(self.factor)

    def _newton(self, values: Floats, factor: Floats) -> tuple[Floats, Floats, Floats]:
        """The step, the new factor, and the step's length in the posterior's own measure."""
        dimensions = factor.shape[-1]
        rises = values[..., 1:] - values[..., :1]
        ahead, behind, both = np.split(rises, [dimensions, 2 * dimensions], axis=2)
        bend = np.zeros_like(factor)
        bend[..., self.rows, self.columns] = ahead[..., self.rows] + ahead[..., self.columns] - both
        bend += bend.mT
        np.einsum("...ii->...i", bend)[:] = -ahead - behind
        inverse = triangular_inverse(factor)
        precision = inverse.mT @ bend @ inverse / self.step**2
        slope = (ahead - behind)[..., None, :] @ inverse / (2 * self.step)
        return self.towards_peak(slope, precision)

    def towards_peak(self, slope: Floats, precision: Floats) -> tuple[Floats, Floats, Floats]:
        """Newton's step from a `slope` [person, class, 1, dimension], with the factor and length as above."""
        factor = triangular_inverse(self._floored_root(precision))
        whitened = slope @ factor
        step = (whitened @ factor.mT)[..., 0, :]
        step *= self.stride / np.maximum(np.abs(step).max(axis=2, keepdims=True), self.stride)
        return step, factor, np.sqrt((whitened**2).sum(axis=(2, 3)))

    def _floored_root(self, precision: Floats) -> Floats:
        """The lower triangular R with R'R = `precision`, whose eigenvalues are first kept above `FLATTEST`."""
        flipped: np.ndarray = precision[..., ::-1, ::-1]
        try:
            np.linalg.cholesky(flipped - FLATTEST * np.eye(flipped.shape[-1]))
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(np.nan_to_num(flipped, posinf=0, neginf=0))
            if values.min() < -FLATTEST:
                self.concave = False
            flipped = (vectors * values.clip(FLATTEST, 1e12)[..., None, :]) @ vectors.mT
        return np.linalg.cholesky(flipped).mT[..., ::-1, ::-1]


def log_volume(lower: Floats) -> Floats:
    return np.log(np.einsum("...ii->...i", lower)).sum(axis=-1)


def triangular_inverse(lower: Floats) -> Floats:
    """Row by row over a whole stack, which for small matrices is several times faster than LAPACK."""
    inverse = np.zeros(lower.shape)
    for row in range(lower.shape[-1]):
        inverse[..., row, :row] = -np.einsum("...k,...kj->...j", lower[..., row, :row], inverse[..., :row, :row])
        inverse[..., row, row] = 1
        inverse[..., row, :] /= lower[..., row, row, None]
    return inverse


def each_trace(likelihood: Likelihood, theta: Floats, points: Points, use: Callable[[Integers, Floats], None]) -> None:
    """Call `use` on batches of the people who have points, with their log terms [person, class, point].

    Batches run side by side, so `use` must change only what belongs to its own people.
    """
    everyone = np.flatnonzero(points.blocks)
    each = capacity(int(points.blocks.max())) * likelihood.n_classes * likelihood.dimensions
    step = max(1, min(TRACE_NUMBERS // max(each, 1), -(-len(everyone) // 2)))

    @np.errstate(all="ignore")  # another thread does not inherit the caller's
    def run(_: int, first: int, last: int) -> None:
        people = everyone[first:last]
        use(people, likelihood.trace(theta, points, int(people[0]), int(people[-1]) + 1))

    share_out(run, [(first, first + step) for first in range(0, len(everyone), step)], likelihood.threads)


def cholesky_root(covariance: Floats) -> Floats:
    """The Cholesky factor, of a matrix that rounding may have left a little short of positive."""
    size = np.einsum("...ii->...", covariance)[..., None, None]
    return np.linalg.cholesky(covariance + 1e-13 * (1 + size) * np.eye(covariance.shape[-1]))


def normalised_trace(trace: Floats) -> tuple[Floats, Floats]:
    """The log of the total over points, and their shares of it. A class that cannot give the answers has none."""
    peak = trace.max(axis=2)
    known = np.isfinite(peak)
    weights = np.exp(trace - np.where(known, peak, 0)[..., None])
    weights[~known] = 0
    mass = np.where(known, weights.sum(axis=2), 1)
    weights /= mass[..., None]
    return peak + np.log(mass), weights
