"""Keeping the labels of classes, and the signs of latent variables, the same in every draw."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.priors import Priors
from choicelang.compiler.models.priors import PRIORS
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.starts import single_points
from choicelang.runtime.estimation.symmetry import is_equivalent, swapped_classes
from choicelang.runtime.likelihood import Likelihood

FORBIDDEN = 1e12  # what a value that a prior rules out takes from its log density
LEAST_GAIN = 1e-6
ROUNDS = 3  # of labelling the draws, and moving the pivot to their middle


class Symmetries:
    """The exchanges of two classes, and the changes of a latent variable's sign, that leave the likelihood as it is."""

    def __init__(self, likelihood: Likelihood, written: Priors, somewhere: Array) -> None:
        """Each is tried at `somewhere`: valid values of the parameters, of which no two are equal."""
        self._written = written
        self._maps = list(_maps(likelihood, somewhere))  # each a matrix, with its offset as a last row
        # Where the model's own priors tell two labels apart, those labels have a meaning, and must stay.
        here = self._log_prior(somewhere)
        self._neutral = [one for one in self._maps if abs(self._log_prior(_image(somewhere, one)) - here) < LEAST_GAIN]

    def favoured(self, values: Array) -> Array:
        """The labelling of these values that the model's own priors favour. No chain would find it from another."""
        return _best(values, self._maps, self._log_prior)

    def nearest(self, draws: Array, pivot: Array, errors: Array) -> Array:
        """The labelling of each draw that is nearest to a `pivot` in units of `errors`, and then to the others.

        Putting the classes in order of size would mix two that are about as large as each other.
        """
        for _ in range(ROUNDS if self._neutral else 0):
            draws = _best(draws, self._neutral, partial(_nearness, pivot, errors))
            low, pivot, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=(0, 1))
            errors = np.where(high > low, (high - low) / 2, errors)
        return draws

    def _log_prior(self, values: Array) -> Array:
        total = np.zeros(())
        for at, prior in self._written.parameters.items():
            allowed = prior.support[0] < values[at] < prior.support[1]
            total += PRIORS[prior.family].terms(values[at], *prior.arguments)[0] if allowed else -FORBIDDEN
        return total


def _maps(likelihood: Likelihood, somewhere: Array) -> Iterator[Array]:
    parameters, count = likelihood.parameters, likelihood.n_classes
    objective = Objective(likelihood, Coordinates(parameters))
    points = single_points(objective, 1.0, 0)
    corners = np.eye(len(somewhere) + 1, len(somewhere))
    for first, second in combinations(range(count), 2):
        swapped = swapped_classes(parameters, somewhere, first, second, count)
        if is_equivalent(objective, somewhere, points, swapped, points):
            images = np.array([swapped_classes(parameters, corner, first, second, count) for corner in corners])
            images[:-1] -= images[-1]
            yield images
    for mirror in parameters.mirrors:
        assert points
        signs, pool = np.ones(len(somewhere)), points.pool.copy()
        signs[list(mirror.parameters)] = -1
        pool[:, mirror.dimension] *= -1
        if is_equivalent(objective, somewhere, points, signs * somewhere, replace(points, pool=pool)):
            yield corners * signs


def _nearness(pivot: Array, errors: Array, values: Array) -> Array:
    """It falls off slowly, so that one parameter with a long tail, as in a separated class, cannot decide alone."""
    return -np.log1p(((values - pivot) / errors) ** 2 / 4).sum(axis=-1)


def _image(values: Array, affine: Array) -> Array:
    return values @ affine[:-1] + affine[-1]


def _best(values: Array, maps: list[Array], merit: Callable[[Array], Array]) -> Array:
    """Apply the maps to each row of values, for as long as one raises its merit."""
    changed = True
    while changed:
        changed = False
        for affine in maps:
            other = _image(values, affine)
            better = np.asarray(merit(other) - merit(values) > LEAST_GAIN)
            values = np.where(better[..., None], other, values)
            changed |= bool(better.any())
    return values
