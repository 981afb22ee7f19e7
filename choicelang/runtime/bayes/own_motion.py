"""A shift and a metric for each person, from their own draws, and the stretch that goes with those shifts."""

from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.centring import Centring
from choicelang.runtime.bayes.density import JointDensity, by_person, in_lanes

BATCH_NUMBERS = 2**19  # people are taken in batches, so that no temporary array grows with their number
DRAWS_AT_ONCE = 16  # one product over many draws is far cheaper than one for each
ROUNDING = 1e-9


class ShiftRegression:
    """Each person's scores on the slopes by their normals, over a window of draws.

    Those slopes have mean zero, and their covariance is the mean curvature of the person's posterior.
    """

    def __init__(self, density: JointDensity, shifted: np.ndarray) -> None:
        self.density = density
        self.shifted = shifted
        people, dimensions = len(density.is_person), density.dimensions
        self._draws = 0
        self._waiting: list[tuple[Array, Array, Array]] = []
        self._normals = np.zeros_like(density.state.normals[0])
        self._squares = np.zeros((people, dimensions, dimensions))  # of the normals
        self._products = np.zeros((people, dimensions + 1, dimensions + 1 + len(self.shifted)))
        step = max(1, BATCH_NUMBERS // self._products[0].size)
        self._batches = [slice(first, first + step) for first in range(0, people, step)]

    def add(self) -> None:
        state = self.density.state
        self._draws += self.density.chains
        self._normals += state.normals.sum(axis=0)
        normals, slopes = (by_person(part).copy() for part in (state.normals, state.slopes))
        self._waiting.append((normals, slopes, self.density.person_scores(self.shifted)))
        if len(self._waiting) * self.density.chains >= DRAWS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        if not self._waiting:
            return
        normals, slopes, scores = (np.concatenate(part, axis=1) for part in zip(*self._waiting, strict=True))
        self._waiting = []
        for some in self._batches:
            rows = np.concatenate([np.ones_like(slopes[some, :, :1]), slopes[some], scores[some]], axis=2)
            self._products[some] += rows[..., : self._products.shape[1]].mT @ rows
            self._squares[some] += normals[some].mT @ normals[some]

    def centres(self) -> Array:
        """Each person's mean normals, [person, dimension]."""
        return by_person(self._normals[None])[:, 0] / self._draws

    def roots(self) -> Array:
        """The root of each person's metric: the geometric mean of their covariance and their inverse curvature.

        These differ most where answers bound a coefficient on one side only, and the population on the other. The
        curvature is first drawn a little towards the typical person's, and the covariance towards its inverse.
        """
        self._flush()
        centres, dimensions, draws = self.centres(), self.density.dimensions, self._draws
        identity, own = np.eye(dimensions), self._products[:, 1:, 1 : dimensions + 1]
        sizes = np.trace(own, axis1=1, axis2=2).clip(ROUNDING)
        typical = np.einsum("p,pij->ij", 1 / sizes, own) * np.median(sizes) / (len(sizes) * draws)
        roots = np.empty_like(self._squares)
        for some in self._batches:
            ridge = (1 + ROUNDING * sizes[some, None, None]) * identity
            lower = np.linalg.cholesky((own[some] + dimensions * typical + ridge) / (draws + dimensions + 1))
            scatter = self._squares[some] - draws * centres[some, :, None] * centres[some, None]
            widths = (lower.mT @ scatter @ lower + 2 * dimensions * identity) / (draws + 2 * dimensions)
            values, vectors = np.linalg.eigh(widths)
            roots[some] = np.linalg.solve(lower.mT, vectors * values.clip(1)[:, None] ** 0.25)
        return roots

    def shifts(self) -> np.ndarray:
        """[person, dimension, shifted input], in single precision."""
        self._flush()
        dimensions = self.density.dimensions
        shifts = np.empty((len(self._products), dimensions, len(self.shifted)), np.float32)
        for some in self._batches:
            products = self._products[some]
            about_means = products[:, 1:, 1:] - products[:, 1:, :1] * products[:, :1, 1:] / self._draws
            ridge = 1 + ROUNDING * np.trace(products[:, 1:, 1:], axis1=1, axis2=2)[:, None, None]
            gram = about_means[..., :dimensions] + ridge * np.eye(dimensions)
            shifts[some] = np.linalg.solve(-gram, about_means[..., dimensions:])
        return shifts


class StretchRegression:
    """What the shifts leave of the scores, on the change in log density as people are stretched about their centres."""

    def __init__(self, shifts: ShiftRegression) -> None:
        self.density = shifts.density
        self._centres = shifts.centres().astype(np.float32)
        self._shifts = shifts.shifts()
        self._shifted = shifts.shifted
        self._size = self.density.dimensions**2
        self._products = np.zeros((self._size, self._size + len(self._shifted)))

    def add(self) -> None:
        density, size = self.density, self._size
        normals, slopes = (by_person(part.astype(np.float32)) for part in (density.state.normals, density.state.slopes))
        scores = density.person_scores(self._shifted) + slopes @ self._shifts
        slopes[~density.is_person] = 0
        step = max(1, BATCH_NUMBERS // (size * density.chains))
        for some in (slice(first, first + step) for first in range(0, density.n_persons, step)):
            changes = slopes[some, :, :, None] * (normals[some] - self._centres[some, None])[:, :, None]
            changes += np.eye(density.dimensions, dtype=np.float32) * density.is_person[some, None, None, None]
            changes = changes.reshape(-1, size)
            self._products[:, :size] += changes.T @ changes
            self._products[:, size:] += changes.T @ scores[some].reshape(len(changes), -1)

    def added_to(self, centring: Centring) -> Centring:
        """The centring of the other inputs, with this motion for those that have people's own shifts."""
        shared = centring.shared.copy()
        dimensions, gram = self.density.dimensions, self._products[:, : self._size]
        ridge = np.diag(self._size + 1e-3 * gram.diagonal())
        stretches = -np.linalg.solve(gram + ridge, self._products[:, self._size :]).T.reshape(
            -1, dimensions, dimensions
        )
        shared[self._shifted, :, :dimensions] = stretches
        flat = np.empty((len(self._shifted), self._centres.size), np.float32)
        for at, own in enumerate(stretches):
            flat[at] = in_lanes(self._shifts[..., at] - self._centres @ own.T, len(self.density.counts)).ravel()
        return replace(centring, shared=shared, shift=flat)
