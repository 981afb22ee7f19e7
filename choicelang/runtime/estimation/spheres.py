"""Coordinates for the factor of a correlation matrix, each of whose rows is a point on a sphere.

A fixed correlation holds a row at an angle to an earlier one. That leaves it a smaller sphere, with no edge either.
"""

import numpy as np

from choicelang.compiler.graph.cholesky import correlation_factor, matrix_size
from choicelang.runtime.integration.sequences import Floats


def onto_sphere(plane: np.ndarray) -> np.ndarray:
    """The inverse stereographic projection. The origin goes to the last axis, which is no correlation."""
    square = (plane * plane).sum(axis=-1, keepdims=True)
    return np.concatenate([2 * plane, 1 - square], axis=-1) / (1 + square)


def onto_plane(row: Floats) -> Floats:
    return row[:-1] / (1 + row[-1])


class PartlyFixedFactor:
    """The factor of a matrix with the `correlations` below its diagonal, row by row, of which some are `fixed`.

    A fixed correlation is its own coordinate.
    """

    def __init__(self, correlations: Floats, fixed: np.ndarray) -> None:
        self._size = matrix_size(len(correlations))
        self._below, self._lower = np.tril_indices(self._size, -1), np.tril_indices(self._size)
        self._matrix, self._fixed = self._square(correlations), self._square(fixed)
        self._partners = [np.flatnonzero(row).tolist() for row in self._fixed]

    @property
    def has_no_edge(self) -> bool:
        """Whether each row can meet its fixed correlations wherever the earlier rows are.

        It can if they are all zero, or if its partners' correlations are fixed too, at values that agree with them.
        """
        for at, partners in enumerate(self._partners):
            if self._matrix[at, partners].any():
                among, below = np.ix_([*partners, at], [*partners, at]), np.tril_indices(len(partners) + 1, -1)
                is_possible = correlation_factor(self._matrix[among][below]).diagonal().min() > 0
                if not (self._fixed[among][below].all() and is_possible):
                    return False
        return True

    def entries(self, x: np.ndarray) -> np.ndarray:
        """The factor's lower triangle. It works along the last axis, and on complex numbers."""
        given = self._square(x)
        factor = np.zeros_like(given)
        for at in range(self._size):
            axes, row = self._held_part(factor, given[..., at, :], at)
            free = self._free_axes(at)
            radius = np.sqrt(1 - (row * row).sum(axis=-1, keepdims=True))
            row[..., free] = radius * onto_sphere(given[..., at, free[:-1]])
            factor[..., at, :] = (row[..., None, :] @ axes)[..., 0, :]
        return factor[..., *self._lower]

    def coordinates(self, entries: Floats) -> Floats:
        """The inverse of `entries`. A factor that misses the fixed correlations gives a near one that has them."""
        factor, x = np.zeros_like(self._matrix), self._matrix.copy()
        factor[self._lower] = entries
        for at in range(self._size):
            free = self._free_axes(at)
            own = (self._held_part(factor, x[at], at)[0] @ factor[at])[free]
            x[at, free[:-1]] = onto_plane(own / length) if (length := np.linalg.norm(own)) else 0
        return x[self._below]

    def _held_part(self, factor: np.ndarray, correlations: np.ndarray, at: int) -> tuple[np.ndarray, np.ndarray]:
        """Axes, of which those of the row's partners span their rows; and what its correlations fix of it on them."""
        axes, held = np.zeros_like(factor) + np.eye(self._size), np.zeros_like(correlations)
        for done, partner in enumerate(self._partners[at]):
            row = (axes @ factor[..., partner, :, None])[..., 0]
            wanted = correlations[..., partner] - (held * row).sum(axis=-1)
            row[..., self._partners[at][:done]] = 0
            length = row[..., partner]
            if partner > done:  # otherwise what is left of the row lies on its own axis already
                length = np.sqrt((row * row).sum(axis=-1))
                axes = _turning(row / length[..., None], partner) @ axes
            held[..., partner] = wanted / np.where(length == 0, 1, length)
        return axes, held

    def _free_axes(self, at: int) -> list[int]:
        return np.flatnonzero(~self._fixed[at, : at + 1]).tolist()

    def _square(self, entries: np.ndarray) -> np.ndarray:
        matrix = np.zeros((*entries.shape[:-1], self._size, self._size), entries.dtype)
        matrix[..., *self._below] = entries
        return matrix


def _turning(direction: np.ndarray, axis: int) -> np.ndarray:
    """The least rotation that takes a unit vector onto an axis. It is smooth but where the two are opposite."""
    identity = np.eye(direction.shape[-1])
    between = direction + identity[axis]
    reflection = identity - between[..., :, None] * between[..., None, :] / between[..., axis, None, None]
    return reflection * (1 - 2 * identity[axis])[:, None]
