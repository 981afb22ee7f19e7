"""Eigenvalues of an information matrix, in units that do not depend on those of the parameters."""

import numpy as np

from choicelang.runtime.integration.sequences import Floats

NIL = 1e-12  # a share of some information that is only rounding


def spectrum(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The scale of each coordinate, and the eigenvalues and vectors of `matrix` in those units."""
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    return scale, values, vectors


def positive(matrix: Floats) -> Floats:
    """`matrix` with its negative eigenvalues turned round, so that Newton's step goes uphill."""
    scale, values, vectors = spectrum(matrix)
    if values.min(initial=0) >= 0:
        return matrix
    used = np.diag(matrix) != 0
    return (vectors * np.abs(values)) @ vectors.T * np.outer(scale * used, scale * used)
