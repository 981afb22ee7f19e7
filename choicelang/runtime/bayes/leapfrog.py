"""The integrator of both Hamiltonian moves."""

import numpy as np

from choicelang.compiler.graph.node import Array


def kick_and_drift(size: Array | float) -> tuple[Array, Array]:
    """What multiplies the force and the momentum in a leapfrog step of this size.

    In place of the size itself, these make the step an exact turn wherever the density is normal with the metric's
    covariance, whatever its centre. So steps need shrink only with the metric's error, and not with the dimension.
    """
    return 2 * np.tan(size / 2), np.sin(size)
