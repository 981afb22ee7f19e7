"""Valleys along which parameters grow in proportion, until an answer is a step function of the draws.

Each draw then gives an edge. On draws that stay still, their ripples hold up the steps and pass for curvature, so
only the value at the far end can tell whether the valley leads to a limit.
"""

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.covariance import outer_product_along
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.spectra import NIL, spectrum
from choicelang.runtime.integration.sequences import Floats

RIPPLED = 0.25  # the scores' information over the Hessian's, under which curvature may come from the draws
LEVEL = 0.01  # a change of the log-likelihood that counts as none
STEEP_SIDES = 25.0  # the squared size of some member, in the standard errors that it has if the others are known
END = 1e12  # times the parameters, where no draw is left on an edge


def valley_end(objective: Objective, position: Position, hessian: Floats) -> Position | None:
    """The far end of the valley that `position` is in, if there is one and it fits as well."""
    ray = _valley(objective, position, hessian)
    if not ray.any():
        return None
    end = objective.at(position.x + END * ray)
    return end if end.value > position.value - LEVEL * objective.mean_importance else None


def _valley(objective: Objective, position: Position, hessian: Floats) -> Floats:
    """The step that doubles the parameters of a valley, or else zero. It takes no evaluation.

    They owe most of their variance to directions that the scores miss. Doubling them together is less than a standard
    error, and doubling one alone is many.
    """
    coordinates, x, unit = objective.coordinates, position.x, objective.mean_importance
    inside = coordinates.is_interior(x) & (hessian.diagonal() != 0)
    scale, values, vectors = spectrum(hessian[np.ix_(inside, inside)])
    steps = np.zeros((len(x), len(scale)))
    steps[inside] = vectors / np.sqrt(np.abs(values).clip(NIL)) / scale[:, None]
    scored, turn = np.linalg.eigh(outer_product_along(steps, position.scores, objective.importance))
    variances = (steps @ turn) ** 2
    members = 2 * variances[:, scored < RIPPLED].sum(axis=1) > variances.sum(axis=1)

    sizes = np.abs(hessian.diagonal()) * x**2 / unit
    members &= np.isinf(np.where(x > 0, coordinates.high, coordinates.low))
    members &= (sizes > 1) | (coordinates.roles != Role.SPREAD)  # the scores also miss a spread near zero
    ray = x * members
    return ray * (abs(ray @ hessian @ ray) < unit and sizes[members].max(initial=0) > STEEP_SIDES)
