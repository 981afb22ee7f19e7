"""The points for variables that are drawn in each task. All tasks share them."""

import math

import numpy as np

from choicelang.runtime.integration.prior import standard_normals
from choicelang.runtime.integration.rules import gauss_hermite
from choicelang.runtime.integration.sequences import Floats

SPACING, RADIUS = 0.3, 7.2  # of the grid for one variable, at first
NODES = {2: 16, 3: 8}  # Gauss-Hermite nodes for each of two or three
DRAWS = 1024  # for more


def task_rule(dimensions: int, fineness: int) -> tuple[Floats, Floats]:
    """Standard normal points [point, dimension] and their log weights."""
    points: Floats
    if dimensions == 1:  # an even grid resolves the steep logistic of a large spread better than nodes do
        reach = round(RADIUS / SPACING) * fineness
        points = np.arange(-reach, reach + 1, dtype=float)[:, None] * (SPACING / fineness)
        weights = np.exp(-(points[:, 0] ** 2) / 2)
    elif dimensions in NODES:
        points, weights = gauss_hermite(NODES[dimensions] * fineness, dimensions)
        points, weights = points[weights > 1e-12], weights[weights > 1e-12]
    else:
        half = standard_normals(DRAWS * fineness // 2, dimensions, seed=1)
        return np.concatenate([half, -half]), np.full(2 * len(half), -math.log(2 * len(half)))
    return points, np.log(weights / weights.sum())
