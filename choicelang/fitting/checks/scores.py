"""The scores at generic values, from which every check of identification starts."""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Parameters
from choicelang.fitting.checks.generic_values import GenericValues, Recipe
from choicelang.fitting.checks.subsample import Subsample
from choicelang.frozen import frozen
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.execution.points import Points

# Full rank at one set of values proves that a model is identified. It is refused only if it is flat at all four.
RECIPES = (Recipe(1), Recipe(2, quantile=1.0, near=True), Recipe(3, quantile=0.5, amplitude=3.0), Recipe(4, 1.0))
GENERIC_SHARES = (1.0, 0.3, 0.03)  # of the way from the starts to generic values, tried until the model is defined


@frozen
class ScoreMatrix:
    """`scores` has a row for each record, and a column, in natural `units`, for each parameter that is `examined`."""

    subsample: Subsample
    examined: np.ndarray
    theta: Array
    units: Array
    points: Points | None
    loglik: Array
    scores: Array

    def step(self, direction: Array) -> Array:
        """A direction among the columns of `scores`, as a change in all the parameters."""
        change = np.zeros_like(self.theta)
        change[self.examined] = direction * self.units
        return change


def generic_scores(
    subsample: Subsample, coordinates: Coordinates, examined: np.ndarray, recipe: Recipe
) -> ScoreMatrix | None:
    """The scores at generic values, moved towards the starts if the model is undefined there, or else None."""
    generic, points = GenericValues(subsample, coordinates, recipe), subsample.single_draws(recipe.seed)
    for share in GENERIC_SHARES:
        theta = share * generic.theta + (1 - share) * coordinates.initial
        if coordinates.allows(theta):
            loglik, scores = subsample.evaluate(theta, points)
            scores = scores[:, examined] * generic.units[examined]
            if len(loglik) and np.isfinite(loglik.sum() + scores.sum()):
                return ScoreMatrix(subsample, examined, theta, generic.units[examined], points, loglik, damped(scores))
    return None


def penalised(parameters: Parameters) -> list[list[int]]:
    """For each spline, the coefficients that its penalty holds back."""
    penalties = [penalty for penalty in parameters.penalties if penalty.smoothing != 0]
    groups = [[at for row, at in enumerate(p.parameters) if p.matrix[row][row] > 0] for p in penalties]
    return list(filter(None, groups))


def damped(scores: Array) -> Array:
    """Scale rows down so that none outweighs the rest. Small ones stay small: they may be only rounding error."""
    scores /= np.maximum(np.abs(scores).max(axis=1, keepdims=True), 1.0)
    return scores
