"""Keeping the labels of classes, and the signs of latent variables, the same in every draw."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.starts import single_points
from choicelang.runtime.estimation.symmetry import is_equivalent, swapped_classes
from choicelang.runtime.likelihood import Likelihood


class Relabelling:
    """Of the draws that have the same likelihood, it gives the one nearest to a `pivot`, in units of `errors`.

    Putting the classes in order of size would mix two that are about as large as each other.
    """

    def __init__(self, likelihood: Likelihood, pivot: Array, errors: Array, elsewhere: Array) -> None:
        """Each exchange is tried on the likelihood at `elsewhere`, a draw at which no two parameters are equal."""
        self._pivot, self._errors = pivot, errors
        self._maps: list[Array] = []  # each a matrix, with its offset as a last row
        parameters, count = likelihood.parameters, likelihood.n_classes
        if count == 1 and not parameters.mirrors:
            return
        objective = Objective(likelihood, Coordinates(parameters))
        points = single_points(objective, 1.0, 0)
        for first, second in combinations(range(count), 2):
            if is_equivalent(
                objective, elsewhere, points, swapped_classes(parameters, elsewhere, first, second, count), points
            ):
                corners = np.eye(len(pivot) + 1, len(pivot))
                images = np.array([swapped_classes(parameters, corner, first, second, count) for corner in corners])
                images[:-1] -= images[-1]
                self._maps.append(images)
        for mirror in parameters.mirrors if points else ():
            assert points
            signs, pool = np.ones(len(pivot)), points.pool.copy()
            signs[list(mirror.parameters)] = -1
            pool[:, mirror.dimension] *= -1
            if is_equivalent(objective, elsewhere, points, signs * elsewhere, replace(points, pool=pool)):
                self._maps.append(np.eye(len(pivot) + 1, len(pivot)) * signs)

    def __call__(self, draws: Array) -> Array:
        changed = True
        while changed:
            changed = False
            for matrix in self._maps:
                other = draws @ matrix[:-1] + matrix[-1]
                nearer = self._distance(other) < 0.999999 * self._distance(draws)
                draws = np.where(nearer[..., None], other, draws)
                changed |= bool(nearer.any())
        return draws

    def _distance(self, draws: Array) -> Array:
        return (((draws - self._pivot) / self._errors) ** 2).sum(axis=-1)
