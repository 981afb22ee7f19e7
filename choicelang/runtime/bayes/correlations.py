"""A correlation matrix's Cholesky factor from coordinates without bounds, and its prior."""

from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.priors import MatrixPrior


class CorrelationFactor:
    """The coordinates are the inverse tanh of the partial correlations of Lewandowski, Kurowicka and Joe (2009).

    Under a density proportional to det(R)^(eta - 1) those are independent, each a power of sech. An inverse Wishart on
    the covariance is such a density, times one factor in the spreads and one in the trace of the inverse.
    """

    def __init__(self, table: np.ndarray, matrix: MatrixPrior) -> None:
        size = len(table)
        self._table = table  # where the factor's entries are among the inputs
        self._below, self._lower = np.tril_indices(size, -1), np.tril_indices(size)
        self.members = table[self._below]
        self.entries = table[self._lower]
        self.spreads = np.array(matrix.spreads, int)
        self._triangle = np.tri(size)
        self._earlier = np.tri(size, k=-1).T  # a product with it sums the entries before each one in a row
        self._identity = np.eye(size)
        self._freedom, self._scale = matrix.prior.arguments if matrix.spreads else (0.0, 0.0)
        eta = 1 - (self._freedom + size + 1) / 2 if matrix.spreads else matrix.prior.arguments[0]
        self._powers = (2 * eta + size - 2 - np.arange(size)) * np.tri(size, k=-1)

    def fill(self, inputs: Array, log_prior: Array, by_inputs: Array) -> Callable[[Array], Array]:
        """Replace the coordinates in `inputs` by the factor, and add the prior and its slopes by the inputs.

        The result takes slopes by the inputs, and gives those by the coordinates, with the rest of the prior's.
        """
        angles = inputs[:, self._table] * self._earlier.T
        partial, log_cosh = np.tanh(angles), np.log(np.cosh(angles))
        left = np.exp(-log_cosh @ self._earlier)  # the length that earlier entries leave to the rest of a row
        factor = (partial + self._identity) * left
        inputs[:, self.entries] = factor[:, *self._lower]
        log_prior -= (log_cosh * self._powers).sum(axis=(1, 2))
        by_factor = self._add_wishart(factor, inputs, log_prior, by_inputs) if len(self.spreads) else 0.0

        def pulled_back(scores: Array) -> Array:
            slopes = (scores[:, self._table] + by_factor) * self._triangle
            later = (slopes * factor) @ self._earlier.T
            return (slopes * left * (1 - partial * partial) - partial * (later + self._powers))[:, *self._below]

        return pulled_back

    def _add_wishart(self, factor: Array, inputs: Array, log_prior: Array, by_inputs: Array) -> Array:
        """Add the terms in the spreads and the trace, and return their slopes by the factor."""
        spreads = inputs[:, self.spreads]
        inverse = inverses(factor)
        root = inverse / spreads[:, None]  # of the inverse covariance
        precisions = self._scale * (root * root).sum(axis=1)
        log_prior -= (precisions / 2 + (self._freedom + 1) * np.log(spreads)).sum(axis=1)
        by_inputs[:, self.spreads] += (precisions - self._freedom - 1) / spreads
        return self._scale * inverse.mT @ root @ root.mT

    def correlations(self, inputs: Array) -> Array:
        factor = inputs[:, self._table] * self._triangle
        return (factor @ factor.mT)[:, *self._below]

    def coordinates(self, inputs: Array) -> Array:
        """For one vector of inputs."""
        factor = inputs[self._table] * self._triangle
        left = np.sqrt((1 - factor**2 @ self._earlier)[self._below])
        return np.arctanh(factor[self._below] / left)


def inverses(matrices: Array) -> Array:
    """The inverse of each chain's matrix, or NaN where it has none, which rejects that chain's move alone."""
    try:
        return np.asarray(np.linalg.inv(matrices), float)
    except np.linalg.LinAlgError:
        return matrices * np.nan if len(matrices) == 1 else np.concatenate([inverses(one[None]) for one in matrices])
