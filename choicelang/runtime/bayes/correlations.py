"""A correlation matrix from coordinates without bounds, its prior, and the root by which it multiplies the normals.

A Cholesky factor would serve badly as either. Where the matrix is near singular, as one of dozens of part-worths is,
its later entries swing widely for small changes of the matrix, which those of a symmetric root do not.
"""

from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.cholesky import correlation_factor
from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.priors import MatrixPrior

Pull = Callable[[Array], Array]  # from slopes by a function's result to slopes by its argument

BEND = 1.5  # over the root of the number of people: where an eigenvalue of the root turns away from zero


class Triangle:
    """Where a symmetric matrix's entries are among the inputs. The correlations themselves are its `members`."""

    def __init__(self, table: np.ndarray) -> None:
        self.size = len(table)
        self.below = np.tril_indices(self.size, -1)
        self.lower = np.tril_indices(self.size)
        self.members = table[self.below]
        self.entries = table[self.lower]
        self.table = np.tril(table) + np.tril(table, -1).T
        self.identity = np.eye(self.size)
        self._counts = (2 - self.identity)[self.lower]  # of each entry's places in the matrix

    def by_entries(self, slopes: Array) -> Array:
        """Slopes by a symmetric matrix's places, as slopes by its entries."""
        return slopes[:, *self.lower] * self._counts

    def by_places(self, scores: Array) -> Array:
        """The reverse, from slopes by all inputs."""
        return scores[:, self.table] / (2 - self.identity)


class FreeMatrix:
    """A whole matrix of free correlations: the square of a positive definite matrix, scaled to a diagonal of ones.

    The coordinates are a symmetric matrix, whose eigenvalues a hyperbola bends away from zero. The diagonal that the
    scaling removes means nothing. A gamma prior keeps it near 1, and the more so the narrower the posterior.
    """

    def __init__(self, triangle: Triangle, people: float) -> None:
        self.triangle = triangle
        self.coordinates = triangle.entries
        self._bend = BEND**2 / (people + 2 * triangle.size + 10)
        self._tightness = 2 * people**0.5 + triangle.size
        self.errors = np.where(triangle.identity, 0.5 / self._tightness**0.5, self._bend**0.5)[triangle.lower]

    def correlations(self, inputs: Array, log_prior: Array) -> tuple[Array, Pull]:
        """The matrix of each chain. The log of its Jacobian is added to `log_prior`."""
        triangle, bend, tightness = self.triangle, self._bend, self._tightness
        unbent, vectors = _eigh(inputs[:, triangle.table])
        roots = (unbent + np.sqrt(unbent * unbent + 4 * bend)) / 2
        square = (vectors * (roots * roots)[:, None]) @ vectors.mT
        diagonal = square.diagonal(axis1=1, axis2=2)
        scaling = 1 / np.sqrt(diagonal[:, None] * diagonal[..., None])
        matrix = square * scaling
        sums, products = roots[:, None] + roots[..., None], roots[:, None] * roots[..., None]
        differences = sums * products / (products + bend)  # divided, of the squares' eigenvalues by the coordinates'
        shares = (1 + triangle.identity) / 2  # so that a sum over all places counts each pair once
        log_prior += (shares * np.log(differences)).sum(axis=(1, 2))
        log_prior += tightness * (np.log(diagonal) - diagonal).sum(axis=1)

        def pulled_back(slopes: Array) -> Array:
            by_diagonal = (tightness - (slopes * matrix).sum(axis=2)) / diagonal - tightness
            by_square = slopes * scaling + by_diagonal[..., None] * triangle.identity
            by_roots = 2 * (shares * (1 / sums + bend / (products + bend) / roots[..., None])).sum(axis=2)
            by_unbent = by_roots * roots * roots / (roots * roots + bend)
            inner = (vectors.mT @ by_square @ vectors) * differences + by_unbent[..., None] * triangle.identity
            return triangle.by_entries(vectors @ inner @ vectors.mT)

        return matrix, pulled_back

    def of(self, matrix: Array) -> Array:
        """The coordinates of a positive definite matrix."""
        values, vectors = np.linalg.eigh(matrix)
        roots = np.sqrt(values)
        return ((vectors * (roots - self._bend / roots)) @ vectors.T)[self.triangle.lower]


class Correlations:
    """One `correlate`. Unless the matrix is `free`, its members are parameters like any other, some of them fixed."""

    def __init__(self, triangle: Triangle, prior: MatrixPrior, free: FreeMatrix | None, of_people: bool) -> None:
        self.triangle = triangle
        self.free = free
        self.spreads = np.array(prior.spreads, int)
        self._of_people = of_people
        self._freedom, self._scale = prior.prior.arguments if prior.spreads else (0.0, 0.0)
        self._power = -(self._freedom + triangle.size + 1) / 2 if prior.spreads else prior.prior.arguments[0] - 1

    def fill(self, inputs: Array, log_prior: Array, by_inputs: Array) -> Callable[[Array], None]:
        """Put the matrix's root in `inputs`, and add the prior and its slopes by the spreads.

        The result turns slopes by the root, in place, into slopes by what `inputs` held, with the rest of the prior's.
        """
        triangle = self.triangle
        if self.free:
            matrix, to_coordinates = self.free.correlations(inputs, log_prior)
        else:
            matrix, to_coordinates = from_members(triangle, inputs), triangle.by_entries
        values, vectors = _eigh(matrix)
        log_prior[~(values[:, 0] > 0)] = -np.inf
        log_prior += self._power * np.log(values).sum(axis=1)
        inverse = (vectors / values[:, None]) @ vectors.mT
        by_matrix = self._power * inverse
        if len(self.spreads):  # an inverse Wishart also has a term in the spreads, and one in the trace of the inverse
            spreads = inputs[:, self.spreads]
            scaled = self._scale * inverse / spreads[:, None] ** 2
            precisions = scaled.diagonal(axis1=1, axis2=2)
            log_prior -= (precisions / 2 + (self._freedom + 1) * np.log(spreads)).sum(axis=1)
            by_inputs[:, self.spreads] += (precisions - self._freedom - 1) / spreads
            by_matrix += scaled @ inverse / 2
        if self._of_people:
            root, to_matrix = _symmetric_root(triangle, values, vectors)
        else:
            root, to_matrix = _cholesky_root(triangle, matrix)
        inputs[:, triangle.entries] = root[:, *triangle.lower]

        def pull_back(scores: Array) -> None:
            scores[:, triangle.entries] = to_coordinates(to_matrix(scores) + by_matrix)

        return pull_back

    def members(self, inputs: Array) -> Array:
        """The correlations, from inputs that hold the root."""
        root = inputs[:, self.triangle.table]
        root = root if self._of_people else np.tril(root)
        return (root @ root.mT)[:, *self.triangle.below]


def from_members(triangle: Triangle, values: Array) -> Array:
    """The matrix for each row of values."""
    matrix = np.zeros((len(values), triangle.size, triangle.size))
    matrix[:, *triangle.below] = values[:, triangle.members]
    return matrix + matrix.mT + triangle.identity


def symmetric_root(matrix: Array) -> Array:
    """Of each positive semi-definite matrix."""
    values, vectors = _eigh(matrix)
    return (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.mT


def _symmetric_root(triangle: Triangle, values: Array, vectors: Array) -> tuple[Array, Pull]:
    roots = np.sqrt(values)

    def pulled_back(scores: Array) -> Array:
        inner = vectors.mT @ triangle.by_places(scores) @ vectors
        return vectors @ (inner / (roots[:, None] + roots[..., None])) @ vectors.mT

    return (vectors * roots[:, None]) @ vectors.mT, pulled_back


def _cholesky_root(triangle: Triangle, matrix: Array) -> tuple[Array, Pull]:
    """The root for variables that are drawn in each task, which the kernel integrates as under maximum likelihood."""
    root = correlation_factor(matrix[:, *triangle.below])

    def pulled_back(scores: Array) -> Array:
        inner = np.tril(root.mT @ np.tril(scores[:, triangle.table])) * (1 - triangle.identity / 2)
        inverse = inverses(root)
        return inverse.mT @ (inner + inner.mT) @ inverse / 2

    return root, pulled_back


def _eigh(matrices: Array) -> tuple[Array, Array]:
    """A matrix that is not finite gets eigenvalues of NaN, which reject that chain's move alone."""
    finite = np.asarray(np.isfinite(matrices).all(axis=(1, 2)))
    if finite.all():
        return np.linalg.eigh(matrices)
    values, vectors = np.linalg.eigh(np.where(finite[:, None, None], matrices, 0))
    return np.where(finite[:, None], values, np.nan), vectors


def inverses(matrices: Array) -> Array:
    """The inverse of each chain's matrix, or NaN where it has none, which rejects that chain's move alone."""
    try:
        return np.asarray(np.linalg.inv(matrices), float)
    except np.linalg.LinAlgError:
        return matrices * np.nan if len(matrices) == 1 else np.concatenate([inverses(one[None]) for one in matrices])
