"""A motion and a metric that all people share, which a few sweeps determine however many dimensions there are."""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.density import JointDensity, by_person

RIDGE = 0.03  # a rotation of normals that answers say nothing about is free, and would follow the noise
CENTRE_RIDGE = 1e-3  # likewise for a direction in which people's centres hardly differ


class PeopleMoments:
    """Over a window of draws: where each person's normals lie, and how they and their slopes vary on average."""

    def __init__(self, density: JointDensity) -> None:
        self.density = density
        self._draws = 0
        self._sums = np.zeros((3 * density.dimensions, density.n_persons))
        self._products = np.zeros((len(self._sums),) * 2)

    def add(self) -> None:
        density, state = self.density, self.density.state
        rows = np.empty((3, density.dimensions, *density.counts.shape), np.float32)
        people = rows.reshape(len(self._sums), -1)[:, : density.n_persons]
        for chain in range(density.chains):
            for row, values in zip(rows, (state.normals, state.slopes, state.answer_slopes), strict=True):
                row[:] = values[chain].swapaxes(0, 1)
            self._sums += people
            self._products += people @ people.T
        self._draws += density.chains

    def covariances(self) -> Array:
        """Within people, as [kind, kind, dimension, dimension] for normals, slopes and the answers' slopes."""
        dimensions = self.density.dimensions
        within = (self._products - self._sums @ self._sums.T / self._draws) / (self._draws - 1) / self.density.n_persons
        return np.nan_to_num(within).reshape(3, dimensions, 3, dimensions).swapaxes(1, 2)

    def centres(self) -> Array:
        """[person, dimension]. The slopes' true mean is zero, so theirs here shows the error in that of the normals."""
        normals, slopes, _ = np.split(self._sums / self._draws, 3)
        return (normals + np.linalg.solve(_positive(self.covariances()[1, 1], 1), slopes).clip(-1, 1)).T

    def axes(self) -> tuple[Array, Array]:
        """A root of the normals' covariance along whose axes the mean curvature is diagonal, and that diagonal.

        It is all ones if people's posteriors are normal and alike in shape, and otherwise larger.
        """
        covariances = self.covariances()
        lower = np.linalg.cholesky(_positive(covariances[0, 0], 1e-9))
        values, vectors = np.linalg.eigh(lower.T @ covariances[1, 1] @ lower)
        return lower @ vectors, values.clip(1e-9)

    def root(self) -> Array:
        """That of the inverse of the mean curvature, for a metric."""
        return np.linalg.cholesky(np.linalg.inv(_positive(self.covariances()[1, 1], 1)))


class PooledRegression:
    """People's scores on the change in their log density as their normals move by rules that all share.

    One rule stretches each person about their centre, and the other shifts them by a linear function of that centre.
    With slopes p by the normals, the changes are p u' + I for the offset u from the centre, and p c' for the centre c.
    Their covariances are taken as if each posterior were normal, and so is the score for an entry of a root. The
    regression then needs no matrix larger than the dimensions.
    """

    def __init__(self, moments: PeopleMoments, inputs: np.ndarray) -> None:
        density = self.density = moments.density
        self._moments = moments
        self._read = np.intersect1d(inputs, density.inputs.read)
        self._roots = np.setdiff1d(inputs, self._read)
        self.centres = np.column_stack([moments.centres(), np.ones(density.n_persons)])  # with a 1 for the intercept
        self._cases = 0
        self._products = np.zeros((len(self._read), density.dimensions, 2 * density.dimensions + 1))

    def add(self) -> None:
        density, state, centres = self.density, self.density.state, self.centres.astype(np.float32)
        self._cases += density.n_persons * density.chains
        if not len(self._read):
            return
        parts = [by_person(part.astype(np.float32)) for part in (state.normals, state.slopes)]
        parts.append(density.person_scores(self._read))
        for chain in range(density.chains):
            normals, slopes, scores = (part[: density.n_persons, chain] for part in parts)
            features = np.hstack([normals - centres[:, :-1], centres])
            scores = scores - scores.mean(axis=0)
            for at in range(density.dimensions):
                self._products[:, at] += scores.T @ (slopes[:, at, None] * features)

    def motion(self, origin: Array) -> np.ndarray:
        """The `shared` part of a `Centring`. It is zero for other inputs."""
        inputs, dimensions, covariances = self.density.inputs, self.density.dimensions, self._moments.covariances()
        by_offsets, by_centres = np.split(self._products / self._cases, [dimensions], axis=2)
        squares = self.centres.T @ self.centres / len(self.centres) + CENTRE_RIDGE * np.eye(dimensions + 1)
        stretched, shifted = (
            np.zeros((inputs.size, dimensions, dimensions)),
            np.zeros((inputs.size, *squares[1:].shape)),
        )
        stretched[self._read] = by_offsets
        shifted[self._read] = by_centres @ np.linalg.inv(squares)

        steps = inputs.root(np.eye(inputs.size)[self._roots]) - inputs.root(np.zeros((1, inputs.size)))
        pulls = covariances[1, 2] @ steps
        stretched[self._roots] = pulls @ covariances[0, 0] - (covariances[0, 2] @ steps).mT
        shifted[self._roots, :, :-1] = pulls - steps @ np.linalg.pinv(inputs.root(origin[None])[0])

        # With the curvature G and the covariance C, the stretch S solves G S C + S' = -stretched, in pairs of entries.
        axes, values = self._moments.axes()
        values, inverse = values.clip(1) + RIDGE, np.linalg.inv(axes)
        turned = axes.T @ stretched @ inverse.T
        stretch = axes @ ((turned.mT - turned * values) / (np.outer(values, values) - 1)) @ inverse
        shift = -np.linalg.inv(_positive(covariances[1, 1], 1)) @ shifted
        shift[..., :-1] -= stretch
        return np.concatenate([stretch, shift], axis=2, dtype=np.float32)


def _positive(matrix: Array, least: float) -> Array:
    """A symmetric matrix with its eigenvalues raised to at least this."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values.clip(least)) @ vectors.T
