"""Of the estimates that fit equally well, the ones to report: loadings positive, and the largest class first."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from choicelang.compiler.models.parameters import Parameters
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.starts import counterparts, single_points
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.sequences import Floats


def conventional(objective: Objective, theta: Floats, shares: Floats, seed: int) -> Floats:
    """Each change is kept only if it leaves every person's likelihood as it was."""
    parameters = objective.coordinates.parameters
    points = single_points(objective, 1.0, seed)
    shares = shares.copy()
    for first, second in combinations(range(len(shares)), 2):
        if shares[second] > shares[first]:
            swapped = swapped_classes(parameters, theta, first, second, len(shares))
            if is_equivalent(objective, theta, points, swapped, points):
                theta, shares[[first, second]] = swapped, shares[[second, first]]
    for mirror in parameters.mirrors:
        if points and mirror.parameters and theta[mirror.parameters[0]] < 0:
            negated, pool = theta.copy(), points.pool.copy()
            negated[list(mirror.parameters)] *= -1
            pool[:, mirror.dimension] *= -1
            if is_equivalent(objective, theta, points, negated, replace(points, pool=pool)):
                theta = negated
    return theta


def swapped_classes(parameters: Parameters, theta: Floats, first: int, second: int, n_classes: int) -> Floats:
    """Exchange two classes. Where one class is a base, fixed or left out, the others are measured from it again."""
    swapped = theta.copy()
    for members in counterparts(parameters):
        before = np.zeros(n_classes)
        before[list(members)] = theta[list(members.values())]
        after = before.copy()
        after[[first, second]] = before[[second, first]]
        free = {label: index for label, index in members.items() if not parameters.items[index].fixed}
        if bases := [label for label in range(n_classes) if label not in free]:
            after += before[bases[0]] - after[bases[0]]
        swapped[list(free.values())] = after[list(free)]
    return swapped


def is_equivalent(
    objective: Objective, theta: Floats, points: Points | None, other: Floats, other_points: Points | None
) -> bool:
    coordinates, evaluate = objective.coordinates, objective.likelihood.evaluate
    within = (coordinates.lowest <= other) & (other <= coordinates.highest)
    if not (np.where(coordinates.free, within, other == theta).all() and coordinates.allows(other)):
        return False
    return np.allclose(evaluate(theta, points)[0], evaluate(other, other_points)[0], rtol=1e-8, atol=1e-8)
