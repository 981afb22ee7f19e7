"""Correlations as users read them, and the Cholesky factor that a kernel reads in their place."""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Correlation, Parameters


def kernel_values(parameters: Parameters, theta: Array) -> Array:
    """`theta` with each group of correlations replaced by its factor below the diagonal; NaN if it has none."""
    values = np.array(theta, float) if np.size(theta) else np.zeros((*np.shape(theta)[:-1], 1))
    for group in parameters.correlations:
        values[..., list(group.entries)] = _factor(group, theta)[..., *np.tril_indices(len(group.dimensions), -1)]
    return values


def reported_scores(parameters: Parameters, theta: Array, scores: Array) -> Array:
    """Scores with respect to `kernel_values`, turned into scores with respect to `theta`."""
    for group in parameters.correlations:
        factor, entries, size = _factor(group, theta), list(group.entries), len(group.dimensions)
        rows, columns = np.tril_indices(size, -1)
        inverse = np.linalg.inv(factor).T if np.isfinite(factor).all() else factor
        # dL = L * lower(inverse(L) dC inverse(L)'), with the diagonal of the lower part halved.
        inner = inverse[rows, :, None] * inverse[columns, None, :]
        slopes = factor @ ((inner + inner.mT) * (np.tri(size) - np.eye(size) / 2))
        scores[:, entries] = scores[:, entries] @ slopes[:, rows, columns].T
    return scores[:, : len(theta)]


def _factor(group: Correlation, theta: Array) -> Array:
    size = len(group.dimensions)
    matrix = np.zeros((*np.shape(theta)[:-1], size, size)) + np.eye(size)
    matrix[..., *np.tril_indices(size, -1)] = np.asarray(theta)[..., list(group.entries)]
    try:
        return np.asarray(np.linalg.cholesky(matrix))
    except np.linalg.LinAlgError:
        return matrix * np.nan
