"""The points for variables that are drawn in each task. All tasks share them."""

import math

import numpy as np

from choicelang.runtime.draws.prior import standard_normals
from choicelang.runtime.draws.sequences import Floats

SPACINGS = {1: 0.3, 2: 0.7, 3: 1.1}  # of the grid at first, by the number of variables
RADII = {1: 7.2, 2: 6.0, 3: 6.0}
DRAWS = 1024  # beyond three variables


def task_rule(dimensions: int, fineness: int) -> tuple[Floats, Floats]:
    """Standard normal points [point, dimension] and their log weights.

    An even grid resolves the steep logistic of a large spread better than Gauss-Hermite nodes do.
    """
    if dimensions not in SPACINGS:
        half = standard_normals(DRAWS * fineness // 2, dimensions, seed=1)
        return np.concatenate([half, -half]), np.full(2 * len(half), -math.log(2 * len(half)))
    spacing, radius = SPACINGS[dimensions] / fineness, RADII[dimensions]
    reach = int(radius / spacing)
    grid = spacing * (np.indices((2 * reach + 1,) * dimensions).reshape(dimensions, -1).T - reach)
    squares = (grid**2).sum(axis=1)
    densities = -squares[squares <= radius**2] / 2
    return grid[squares <= radius**2], densities - np.logaddexp.reduce(densities)
