"""The `cholesky` node: the parameters as users read them, with each correlation matrix replaced by its factor."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.node import Array, Axis, Node, leaf, make, nodes, rewrite
from choicelang.frozen import frozen

ROUNDING = 1e-13  # a variance that earlier variables leave unexplained is zero below this


@frozen
class Factoring:
    """Maps a vector along `source` to a longer one along `target`.

    Each of `groups` lists where a matrix's correlations are, below the diagonal and row by row. The factor's entries
    take those places, and its diagonal is appended. Every other parameter is copied.
    """

    source: Axis
    target: Axis
    groups: tuple[tuple[int, ...], ...]

    def places(self) -> Iterator[np.ndarray]:
        """For each group, where the entries of its factor are, as a matrix. Those above the diagonal repeat it."""
        appended = self.source.size
        for group in self.groups:
            size = matrix_size(len(group))
            table = np.repeat(appended + np.arange(size), size).reshape(size, size)
            table[np.tril_indices(size, -1)] = group
            appended += size
            yield table

    def __call__(self, theta: Array) -> Array:
        """Works along the last axis. A matrix that is not one of correlations gets a factor of NaN."""
        values = np.empty((*np.shape(theta)[:-1], self.target.size))
        values[..., : self.source.size] = theta
        for group, table in zip(self.groups, self.places(), strict=True):
            lower = np.tril_indices(len(table))
            values[..., table[lower]] = correlation_factor(values[..., list(group)])[..., *lower]
        return values

    def pulled_back(self, theta: Array, scores: Array) -> Array:
        """Scores [person, target] as scores [person, source]."""
        result = scores[:, : self.source.size].copy()
        for group, table in zip(self.groups, self.places(), strict=True):
            size = len(table)
            factor = correlation_factor(np.asarray(theta)[list(group)])
            rows, columns = np.tril_indices(size, -1)
            inverse = np.linalg.pinv(factor).T if np.isfinite(factor).all() else factor
            # dL = L * lower(inverse(L) dC inverse(L)'), with the diagonal of the lower part halved.
            inner = inverse[rows, :, None] * inverse[columns, None, :]
            slopes = factor @ ((inner + inner.mT) * (np.tri(size) - np.eye(size) / 2))
            lower = np.tril_indices(size)
            result[:, list(group)] = scores[:, table[lower]] @ slopes[:, *lower].T
        return result


def cholesky(theta: Node, source: Axis, groups: tuple[tuple[int, ...], ...]) -> Node:
    appended = sum(matrix_size(len(group)) for group in groups)
    return make("cholesky", (theta,), Factoring(source, Axis("parameter", source.size + appended), groups))


def factored_outside(*roots: Node) -> tuple[list[Node], Factoring | None]:
    """The graphs with an input `factored` in place of their `cholesky` node, and the map that gives that input.

    A factor is the same for everyone, so a kernel's caller finds it once.
    """
    found = next((node for node in nodes(*roots) if node.op == "cholesky" and not node.known), None)
    if found is None:
        return list(roots), None
    given = {found: leaf("input", "factored", found.axes, found.active)}
    return [rewrite(root, given.get) for root in roots], found.detail


def matrix_size(correlations: int) -> int:
    return round((1 + (1 + 8 * correlations) ** 0.5) / 2)


def correlation_factor(correlations: Array) -> Array:
    """The lower Cholesky factor of each matrix, which may be singular. It is NaN where there is none.

    Complex numbers pass through, which gives exact derivatives.
    """
    size = matrix_size(correlations.shape[-1])
    rest = np.zeros((*correlations.shape[:-1], size, size), correlations.dtype) + np.eye(size)
    rest[..., *np.tril_indices(size, -1)] = correlations
    factor = np.zeros_like(rest)
    for at in range(size):
        column = rest[..., at:, at] - (factor[..., at:, :at] @ factor[..., at, :at, None])[..., 0]
        pivot = column[..., :1]
        positive = pivot.real > ROUNDING
        factor[..., at:, at] = positive * column / np.sqrt(np.where(positive, pivot, 1))
    whole = np.abs(np.tril(factor @ factor.mT) - rest).max(axis=(-2, -1)) < 10 * ROUNDING**0.5
    return np.where(whole[..., None, None], factor, np.nan)
